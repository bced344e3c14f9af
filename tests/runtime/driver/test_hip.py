"""Finding the HIP library, and choosing among its devices."""

import ctypes.util
import os

import pytest

from d4r_kernels.simulator import build_library
from d4r_kernels.targets import TARGETS
from d4r_runtime.driver import hip
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.binding import Binding, DriverError
from d4r_runtime.driver.device import Description, Identity
from d4r_runtime.driver.hip import GamePlaces, choose_device, library_candidates
from support.errors import refused
from support.simulator import GFX1101
from support.trees import write_tree

BUILT_IN = Description("Radeon Graphics", "gfx1036", Identity(b"XX" * 8, bytes(8), (0, 18, 0)))
CARD = Description("RX 7800 XT", "gfx1101", Identity(b"a" * 16, b"L" * 8, (0, 3, 0)))
SECOND_CARD = Description("RX 7700 XT", "gfx1101", Identity(b"b" * 16, bytes(8), (0, 4, 0)))
DEVICES = [BUILT_IN, CARD, SECOND_CARD]


@pytest.fixture(autouse=True)
def _no_rocm(monkeypatch):
    for name in ("D4R_HIP_LIBRARY", "D4R_ROCM_DIR", "ROCM_PATH", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


def test_on_linux_the_release_s_library_comes_before_rocm_and_the_loader_s_path(tmp_path, monkeypatch):
    files = ["game/d4r/ROCm/lib/libamdhip64.so.7", "sdk/lib/libamdhip64.so.6"]
    write_tree(tmp_path, dict.fromkeys(files, b""))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "sdk"))
    found = library_candidates(GamePlaces(tmp_path / "game"), windows=False)
    assert [os.path.normcase(place) for place in found[:2]] == [os.path.normcase(tmp_path / f) for f in files]
    assert "libamdhip64.so.7" in found[2:]


def test_on_windows_the_release_s_library_comes_before_the_driver_s_newest(tmp_path, monkeypatch):
    files = ["game/d4r/hip/bin/amdhip64_7.dll", "C/System32/amdhip64_7.dll", "C/System32/amdhip64_6.dll"]
    write_tree(tmp_path, dict.fromkeys(files, b""))
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path / "C"))
    assert library_candidates(GamePlaces(tmp_path / "game"), windows=True) == [
        str(tmp_path / file) for file in files
    ]


@pytest.mark.skipif(
    bool(ctypes.util.find_library("amdhip64") or len(library_candidates()) > 3), reason="HIP is installed"
)
def test_a_missing_library_says_what_to_install():
    with refused("hip.missing", r"No HIP library \(.*amdhip64.*\) was found\. (Install|Update)"):
        open_device("hip", GFX1101)


def test_a_release_s_damaged_library_is_an_error_and_no_reason_to_try_another(tmp_path):
    files = ["d4r/rocm/lib/libamdhip64.so.7", "d4r/hip/bin/amdhip64_7.dll"]
    write_tree(tmp_path, dict.fromkeys(files, b"cut off"))
    with refused("hip.unusable", r"HIP library cannot be used: .*amdhip64.* does not load"):
        open_device("hip", GFX1101, game=GamePlaces(tmp_path))


@pytest.mark.parametrize(("folder", "blamed"), [("bin", "amd_comgr.dll"), ("System32", "amdhip64_7.dll")])
def test_the_comgr_beside_a_library_is_loaded_first_unless_it_is_the_system_s(
    tmp_path, monkeypatch, folder, blamed
):
    write_tree(tmp_path / folder, dict.fromkeys(("amdhip64_7.dll", "amd_comgr.dll"), b"cut off"))
    monkeypatch.setenv("D4R_HIP_LIBRARY", str(tmp_path / folder / "amdhip64_7.dll"))
    with refused("hip.unusable", f"{blamed} does not load"):
        open_device("hip", GFX1101)


def test_any_failure_to_start_comes_with_a_next_step(monkeypatch):
    def refuse(_binding, name, *_arguments):
        raise DriverError(f"{name} failed: invalid device ordinal (error 101).", 101)

    monkeypatch.setenv("D4R_HIP_LIBRARY", str(build_library()))
    monkeypatch.setattr(Binding, "call", refuse)
    with refused("hip.no-gpu", r"finds no GPU .*\(error 101\)\. (Check|Update)"):
        open_device("hip", GFX1101)


@pytest.mark.usefixtures("simulated")
def test_the_hip_back_end_opens_the_library_that_the_variable_names(monkeypatch):
    monkeypatch.setenv("D4R_HIP_LIBRARY", str(build_library()))
    with open_device("hip", GFX1101) as device:
        assert (device.backend, device.architecture) == ("hip", "gfx1101")
    with refused("driver.gpu-not-listed", r"does not list the gfx1201 GPU; it has simulator \(gfx1101\)"):
        open_device("hip", TARGETS["gfx1201"])


@pytest.mark.usefixtures("simulated")
def test_the_driver_s_next_library_is_tried_when_the_first_misses_the_card(monkeypatch, tmp_path):
    blind = write_tree(tmp_path / "System32", {"amdhip64_7.dll": build_library().read_bytes()})
    libraries, describe = [str(blind / "amdhip64_7.dll"), str(build_library())], hip.describe_devices
    monkeypatch.setattr(hip, "library_candidates", lambda game: libraries)
    monkeypatch.setattr(
        hip, "describe_devices", lambda lib: describe(lib) if lib.location != libraries[0] else []
    )
    with open_device("hip", GFX1101) as device:
        assert device.architecture == "gfx1101"


@pytest.mark.parametrize(
    ("architecture", "identity", "number"),
    [
        (None, None, 0),
        ("gfx1101", None, 1),
        (None, Identity(uuid=b"b" * 16), 2),
        (None, Identity(uuid=b"vulkan's own one", luid=b"L" * 8), 1),
        ("gfx1101", Identity(uuid=b"vulkan's own one", luid=bytes(8), pci=(0, 4, 0)), 2),
    ],
)
def test_a_device_is_chosen_by_target_and_identity_and_not_by_number(architecture, identity, number):
    assert choose_device(DEVICES, architecture, identity) == number


@pytest.mark.parametrize("fact", [{"uuid": b"a" * 16}, {"luid": b"L" * 8}, {"pci": (0, 3, 0)}])
def test_each_of_vulkan_s_facts_opens_its_gpu(monkeypatch, fact):
    calls = []
    monkeypatch.setenv("D4R_HIP_LIBRARY", str(build_library()))
    monkeypatch.setattr("d4r_runtime.driver.hip.describe_devices", lambda _: DEVICES)
    monkeypatch.setattr(Binding, "call", lambda _, *call: calls.append(call))
    assert open_device(**fact).name == CARD.name
    assert calls == [("hipSetDevice", 1)]


def test_an_unknown_luid_matches_no_other_unknown_one():
    with refused("driver.gpu-not-listed", "does not list the GPU that Vulkan uses"):
        choose_device(DEVICES, None, Identity(luid=bytes(8)))


def test_a_variable_that_may_hide_the_gpu_is_named(monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    with refused("driver.gpu-not-listed", "Unset HIP_VISIBLE_DEVICES"):
        choose_device([BUILT_IN], "gfx1101", None)


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="NVIDIA's driver is installed")
def test_cuda_without_nvidia_s_driver_is_a_clear_error():
    with refused("cuda.unavailable"):
        open_device("cuda")
