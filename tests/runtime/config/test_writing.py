"""Validated settings, the installer's option flags and the default file."""

import pytest

from d4r_base.errors import UsageError
from d4r_runtime import config
from d4r_runtime.kinds import KINDS
from support.errors import refused
from support.packages import HIP_INI, SHIM_INI

SHIPPED = {"shim": SHIM_INI.encode(), "hip": HIP_INI.encode()}


def written(data, dialect, settings, package=None):
    return config.edit_settings(data, dialect, settings.items(), package).data


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_offered_value_reads_back(kind):
    for option in config.options_for(kind.dialect, kind.tag):
        numbers = [str(int(option.minimum))] if option.type in ("integer", "number") else []
        for value in (option.default, *option.choices, *numbers):
            data = written(b"", kind.dialect, {option.name.upper(): value}, kind.tag)
            assert config.effective(data, kind.dialect, option.name).value == value
            assert config.validate(data, kind.dialect, kind.tag) == []


@pytest.mark.parametrize(
    ("name", "typed", "spelled"),
    [
        ("Kernels.PreferAccuracy", "YES", "true"),
        ("Kernels.NativeKernels", "false", "off"),
        ("DLSS.Model", " dlss4.5 ", "M"),
        ("DLSS.Model", "", "auto"),
        ("Engine.Network", "HIP", "hip"),
        ("Paths.CacheDir", "~/a b;c", "~/a b;c"),
        ("Env.D4R_CUDA_VERBOSE", "1", "1"),
    ],
)
def test_a_value_is_written_as_every_reader_understands_it(name, typed, spelled):
    assert config.get_value(written(b"", "shim", {name: typed}), name) == spelled


@pytest.mark.parametrize(
    ("tag", "name", "value", "reason"),
    [
        ("L", "DLSS.Modle", "M", "Did you mean DLSS.Model"),
        ("L", "Model", "M", "Did you mean DLSS.Model"),
        ("L", "DLSS.PreferAccuracy", "true", "Did you mean Kernels.PreferAccuracy"),
        ("L", "DLSS.Model", "H", "Use K, M, L, E, game or a number"),
        ("L", "Latency.FrameAge", "4", "from 0 to 3"),
        ("L", "Latency.FrameAge", "\u0661", "from 0 to 3"),
        ("L", "Debug.ProfileLogEvery", "0", "from 1 to 4294967295"),
        ("L", "RayReconstruction.FsrDetail", "1.5", "from 0 to 1"),
        ("L", "RayReconstruction.FsrDetail", "0,5", "decimal comma"),
        *(
            ("L", "RayReconstruction.FsrStabilityBias", bad, "from 0 up")
            for bad in ("nan", "inf", "1e999", "-1")
        ),
        ("L", "Kernels.NativeKernels", "yes", "Write on"),
        ("L", "Debug.Log", "verbose", "a file called verbose"),
        ("L", "Paths.NgxCore", "/home/ngx.dll", "Z:"),
        ("L", "Paths.CacheDir", "/a\n[Env]", "line break"),
        ("L", "Paths.CacheDir", "/a ;b", "begins a comment"),
        ("L", "Paths.CacheDir", "$HOME/cache", "does not expand"),
        ("L", "Env.D4R_PREFER_ACCURACY", "1", "Set Kernels.PreferAccuracy instead"),
        ("L", "Env.A B", "1", "not the name of an environment variable"),
        ("L", "Launch.GameExe", "a.exe", "developer scripts"),
        ("L", "Interop.AsyncInterop", "true", "Linux package ignores"),
        ("A", "Identity.SpoofGpu", "true", "ignores Identity.SpoofGpu"),
        ("WN", "Paths.RocmDir", "D:\\rocm", "Windows native package ignores"),
        ("WH", "Kernels.PreferAccuracy", "true", "no accuracy set"),
        ("WH", "Env.A", "1", "ignores [Env]"),
        ("WH", "RayReconstruction.Backend", "dlss", "off, native, fsr"),
    ],
)
def test_what_the_game_would_ignore_or_misread_is_refused(tag, name, value, reason):
    with pytest.raises(UsageError) as refusal:
        written(b"", KINDS[tag].dialect, {name: value}, tag)
    assert reason in str(refusal.value)


@pytest.mark.parametrize(
    ("dialect", "choice", "old", "new"),
    [
        ("shim", "off", b"Enable = auto", b"Enable = false"),
        ("shim", "fsr", b"Backend = dlss", b"Backend = fsr"),
        ("hip", "fsr", b"Backend = off", b"Backend = fsr"),
        ("hip", "native", b"Backend = off", b"Backend = native"),
    ],
)
def test_rr_backend_is_written_in_the_packages_dialect(dialect, choice, old, new):
    data = written(SHIPPED[dialect], dialect, {config.RR_BACKEND: choice})
    assert data == SHIPPED[dialect].replace(old, new)
    assert config.rr_backend(data, dialect) == choice


def test_choosing_a_back_end_turns_ray_reconstruction_on_again():
    data = b"[RayReconstruction]\nEnable = false\n"
    data = written(data, "shim", {config.RR_BACKEND: "dlss"})
    assert config.rr_backend(data, "shim") == "dlss"


@pytest.mark.parametrize(
    ("dialect", "assignments", "id"),
    [
        ("shim", [(config.RR_BACKEND, "native")], "setting.bad-value"),
        ("hip", [(config.RR_BACKEND, "dlss")], "setting.bad-value"),
        ("hip", [("Kernels.PreferAccuracy", "true")], "setting.unknown"),
        ("shim", [("Kernels.PreferAccuracy", "true"), ("kernels.preferaccuracy", "0")], "setting.two-values"),
    ],
)
def test_what_cannot_be_honoured_is_refused(dialect, assignments, id):
    with pytest.raises(UsageError) as refusal:
        config.edit_settings(b"", dialect, assignments)
    assert refusal.value.id == id


def test_assignments_that_agree_are_accepted():
    edit = config.edit_settings(b"", "shim", [("rayreconstruction.enable", "on"), (config.RR_BACKEND, "fsr")])
    assert edit.values == {"RayReconstruction.Enable": "true", config.RR_BACKEND: "fsr"}


def test_an_assignment_splits_at_its_first_equals_sign():
    assert config.parse_assignment("Env.A = b=c") == ("Env.A", "b=c")
    with refused("setting.no-value", kind=UsageError):
        config.parse_assignment("DLSS.Model")


def test_a_mistyped_key_can_be_unset():
    assert written(b"[DLSS]\nModle = M\n", "shim", {"DLSS.Modle": None}) == b"[DLSS]\n"


def test_a_utf16_file_is_converted_as_it_is_edited():
    edited = written(SHIM_INI.encode("utf-16"), "shim", {"DLSS.Model": "M"})
    assert edited == SHIM_INI.replace("Model = K", "Model = M").encode()


def test_an_edit_may_not_grow_the_file_past_the_games_limit():
    with refused("ini.too-large", "1 MiB"):
        written(b"", "shim", {"Env.A": "x" * (1 << 20)})


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_default_file_is_valid_and_changes_nothing(kind):
    data = config.default_ini(kind.dialect)
    assert config.validate(data, kind.dialect, kind.tag) == []
    values = [[setting.value for setting in config.all_effective(text, kind.dialect)] for text in (data, b"")]
    assert values[0] == values[1]
