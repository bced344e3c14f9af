"""Effective values, with each dialect's quirks."""

import pytest

from d4r_runtime.config import all_effective, effective, kernel_choice, rr_backend


def ini(name, *values):
    section, key = name.split(".")
    return (f"[{section}]\n" + "".join(f"{key} = {value}\n" for value in values)).encode()


@pytest.mark.parametrize(
    ("dialect", "name", "values", "expected"),
    [
        ("shim", "DLSS.Model", [], "K"),
        ("shim", "DLSS.Model", ["dlss4.5"], "M"),
        ("shim", "DLSS.Model", ["12"], "L"),
        ("shim", "DLSS.Model", ["CNN"], "E"),
        ("shim", "DLSS.Model", ["99"], "99"),
        ("shim", "DLSS.Model", ['"M"'], "game"),
        ("shim", "DLSS.Model", ["M", "auto"], "K"),
        ("hip", "DLSS.Model", ["CNN"], "K"),
        ("hip", "DLSS.Model", ["M", "Z"], "M"),
        ("hip", "DLSS.Model", ["M", "E"], "E"),
        ("shim", "Kernels.NativeKernels", ["yes"], "off"),
        ("shim", "Kernels.NativeKernels", ["FAST"], "on"),
        ("shim", "Kernels.PreferAccuracy", ["Yes"], "true"),
        ("shim", "Kernels.NativeFp8", [""], "true"),
        ("hip", "Kernels.NativeFp8", [""], "false"),
        ("hip", "Kernels.NativeFp8", ["true", "perhaps"], "false"),
        ("shim", "RayReconstruction.Backend", ["off"], "dlss"),
        ("hip", "RayReconstruction.Backend", ["dlss"], "off"),
        ("shim", "RayReconstruction.Enable", ["no"], "auto"),
        ("shim", "RayReconstruction.FsrDetail", ["0,5"], "0,5"),
        ("hip", "RayReconstruction.FsrDetail", ["0,5"], "0"),
        ("hip", "RayReconstruction.FsrDetail", ["0.25", "7"], "0.25"),
        ("shim", "Engine.Network", ["HIP"], "vulkan"),
        ("shim", "Engine.Enabled", ["perhaps"], "false"),
        ("hip", "Debug.Log", ["verbose", "normal"], "verbose"),
        ("hip", "Paths.CacheDir", ["D:\\one", "auto"], "D:\\one"),
        ("hip", "Paths.CacheDir", ["D:\\one", "D:\\two"], "D:\\two"),
        ("shim", "Paths.CacheDir", ["/one", "auto"], "auto"),
        ("shim", "Env.NAME", ["auto", "second"], "auto"),
    ],
)
def test_a_value_is_read_as_the_game_reads_it(dialect, name, values, expected):
    assert effective(ini(name, *values), dialect, name).value == expected


def test_each_value_names_its_source():
    data = b"[DLSS]\nModel = M\nShowWatermark = on\n[Env]\nEXTRA = 1\n"
    settings = {s.key: s[1:4] for s in all_effective(data, "shim", {"D4R_DLSS_PRESET": "5"})}
    assert settings["DLSS.Model"] == ("E", "environment", None)
    assert settings["DLSS.ShowWatermark"] == ("true", "file", 3)
    assert settings["Debug.Profile"] == ("false", "default", None)
    assert settings["Env.EXTRA"] == ("1", "file", 5)


def test_the_file_beats_the_environment_in_the_hip_dialect():
    setting = effective(b"", "hip", "Kernels.NativeFp8", {"D4R_ZLUDA_WMMA_FP8_NATIVE": "1"})
    assert (setting.value, setting.source) == ("false", "default")


@pytest.mark.parametrize(
    ("environ", "name", "expected"),
    [
        ({"D4R_PREFER_ACCURACY": "1"}, "Kernels.PreferAccuracy", "true"),
        ({"D4R_PREFER_ACCURACY": "true"}, "Kernels.PreferAccuracy", "false"),
        ({"D4R_SHIM_MAX_IN_FLIGHT": "2"}, "Latency.FrameAge", "0"),
        ({"D4R_SHIM_MAX_IN_FLIGHT": "2", "D4R_SHIM_SPLIT_FRAME": "0"}, "Latency.FrameAge", "2"),
    ],
)
def test_variables_are_read_as_the_shim_reads_them(environ, name, expected):
    assert effective(b"", "shim", name, environ).value == expected


def test_env_section_fills_only_variables_that_no_key_sets():
    data = b"[Env]\nD4R_PREFER_ACCURACY = 1\nD4R_SHIM_MARKER_POLL_US = 50\n"
    assert effective(data, "shim", "Kernels.PreferAccuracy").value == "false"
    assert effective(data, "shim", "Interop.MarkerPollUs").value == "50"
    auto = b"[Interop]\nMarkerPollUs = auto\n"
    assert effective(auto + data, "shim", "Interop.MarkerPollUs").value == "50"


@pytest.mark.parametrize(
    ("data", "cause"),
    [("[DLSS]\nModel = M\n".encode("utf-16"), "UTF-16"), (b"[DLSS]\nModel = M\n".ljust(1 << 20), "1 MiB")],
    ids=["utf-16", "large"],
)
def test_a_file_that_the_game_cannot_read_gives_defaults_and_says_why(data, cause):
    setting = effective(data, "shim", "DLSS.Model")
    assert setting.value == "K"
    assert cause in setting.note


def test_kernel_choice_follows_the_dialect():
    data = b"[Kernels]\nPreferAccuracy = on\nNativeKernels = off\n[Paths]\nNativeDir = mine\n"
    assert kernel_choice(data, "shim") == (True, True, False, None)
    assert kernel_choice(data, "shim", {"D4R_ZLUDA_NATIVE_DIR": "/sets"}) == (True, True, True, "/sets")
    assert kernel_choice(data, "hip") == (False, False, True, "mine")


def test_a_disabled_denoiser_is_off_whatever_its_back_end():
    data = b"[RayReconstruction]\nEnable = false\nBackend = fsr\n"
    assert (rr_backend(data, "shim"), rr_backend(data, "hip")) == ("off", "fsr")
