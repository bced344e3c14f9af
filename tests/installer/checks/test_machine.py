"""Checks of the GPU, the host and the environment."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from d4r_installer import installation
from d4r_installer.checks import check_game, machine
from d4r_runtime.config import set_values
from d4r_runtime.gpu.cards import Gpu
from d4r_runtime.gpu.detection import Detection
from support.checking import by_hand, installed, new_findings, problems
from support.elf import code_object, shared_library
from support.machines import plug_in
from support.trees import write_tree

linux_only = pytest.mark.skipif(os.name == "nt", reason="checks a Linux host")


def ids(findings):
    return [(finding.id, finding.severity) for finding in findings]


@pytest.mark.parametrize(
    ("kind", "variable", "value", "expected"),
    [
        ("L", "HSA_OVERRIDE_GFX_VERSION", "11.0.0", ("env.false-target", "note")),
        ("WH", "HSA_OVERRIDE_GFX_VERSION", "11.0.0", ("env.false-target", "problem")),
        ("L", "HIP_VISIBLE_DEVICES", "1", ("env.hidden-gpu", "problem")),
        ("WH", "D4R_HIP_ROOT", "C:\\hip", ("env.developer-mode", "problem")),
        ("WN", "D4R_GPU_ARCH", "gfx1100", ("env.wrong-arch", "problem")),
        ("L", "D4R_DLSS_PRESET", "13", ("env.override", "note")),
    ],
)
def test_an_overriding_variable_is_named(tmp_path, vendor, monkeypatch, kind, variable, value, expected):
    found = new_findings(by_hand(tmp_path, vendor, kind), lambda _: monkeypatch.setenv(variable, value))
    assert ids(found) == [expected]
    assert variable in found[0].message


def test_the_card_is_checked_and_not_the_built_in_gpu_listed_before_it(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "WH")
    (finding,) = new_findings(game, lambda _: plug_in("gfx1036", "gfx1201"))
    assert (finding.id, finding.severity) == ("gpu.several", "note")
    assert finding.message.index("gfx1201") < finding.message.index("gfx1036")


@pytest.mark.parametrize(("kind", "severity"), [("L", "note"), ("WH", "problem")])
def test_a_new_gpu_that_the_release_has_no_kernels_for(tmp_path, vendor, kind, severity):
    found = new_findings(installed(tmp_path, vendor, kind), lambda _: plug_in("gfx1100"))
    assert ids(found) == [("kernels.missing", severity)]
    assert "gfx1100" in found[0].message


def test_gfx_names_the_target_to_check_for(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "WH", targets=["gfx1101", "gfx1201"])
    found = {finding.id: finding.message for finding in check_game(game, gfx="gfx1101")}
    assert "gfx1101" in found["kernels.selected"]
    assert "gfx1101" in found["gpu.little-tested"]


def test_with_no_gpu_the_installs_target_is_checked(tmp_path, vendor, monkeypatch):
    game = installed(tmp_path, vendor)
    (finding,) = new_findings(game, lambda _: monkeypatch.setenv("D4R_SYSFS", str(tmp_path / "none")))
    assert (finding.id, finding.severity) == ("gpu.none", "note")
    assert "gfx1201" in finding.message


def test_with_no_gpu_every_set_of_a_hand_made_install_is_looked_at(tmp_path, vendor, monkeypatch):
    game = by_hand(tmp_path, vendor, targets=["gfx1100", "gfx1101"])
    monkeypatch.setenv("D4R_SYSFS", str(tmp_path / "none"))
    stray = {"d4r/kernels/gfx1101/stray.hsaco": code_object("gfx1100")}
    assert ids(new_findings(game, lambda _: write_tree(game, stray))) == [("kernels.invalid", "problem")]


def test_what_detection_says_of_the_driver_is_passed_on(tmp_path, vendor, monkeypatch):
    game = by_hand(tmp_path, vendor)
    detection = replace(installation.detect_gpus(), notes=("HIP 7 cannot use this card.",))
    (finding,) = new_findings(
        game, lambda _: monkeypatch.setattr(installation, "detect_gpus", lambda: detection)
    )
    assert (finding.id, finding.message) == ("gpu.driver", "HIP 7 cannot use this card.")


def test_a_gpu_that_is_too_old(tmp_path, vendor):
    node = Path(os.environ["D4R_SYSFS"], "class/kfd/kfd/topology/nodes/1/properties")
    found = new_findings(
        installed(tmp_path, vendor), lambda _: node.write_text("simd_count 256\ngfx_target_version 90000\n")
    )
    assert ids(found) == [("gpu.unsupported", "problem")]


def test_a_package_that_lacks_its_shim_for_this_gpu(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "WH", files={"d4r/_nvngx_gfx1201.dll": None})
    assert [(finding.id, finding.file) for finding in problems(game)] == [
        ("kernels.no-build", "d4r/_nvngx_gfx1201.dll")
    ]


@linux_only
def test_the_compute_device_must_exist_and_be_open_to_the_user(tmp_path, vendor, monkeypatch, home):
    game, device = by_hand(tmp_path, vendor), home / "dev" / "kfd"
    device.parent.mkdir()
    assert ids(problems(game)) == [("host.no-kfd", "problem")]
    device.touch()
    # File modes do not stop root, who may be running this test.
    deny = lambda _: monkeypatch.setattr(machine.os, "access", lambda path, mode: path != device)  # noqa: E731
    assert ids(new_findings(game, deny)) == [("host.kfd-access", "problem")]


@linux_only
def test_a_library_that_needs_a_newer_glibc_is_named_with_both_versions(tmp_path, vendor, monkeypatch):
    monkeypatch.setattr(machine, "host_glibc", lambda: (2, 41))
    game = by_hand(tmp_path, vendor, files={"d4r/nvcuda.dll": shared_library("2.9", b"GLIBC_2.99")})
    (finding,) = new_findings(
        game, lambda _: (game / "d4r/zluda/libcuda.so").write_bytes(shared_library("2.44"))
    )
    assert (finding.id, finding.file) == ("host.glibc", "d4r/zluda/libcuda.so")
    assert "2.44" in finding.message
    assert "2.41" in finding.message


def test_any_part_of_a_library_has_a_glibc_need_or_none(tmp_path):
    library = shared_library("2.44")
    for size in range(0, len(library), 7):
        (tmp_path / "part.so").write_bytes(library[:size])
        assert machine.needed_glibc(tmp_path / "part.so") in ((), (2, 4), (2, 44))


@linux_only
def test_a_real_program_needs_no_newer_glibc_than_the_host_has():
    if not machine.host_glibc():
        pytest.skip("the C library is not glibc")
    assert (2,) < machine.needed_glibc(Path("/bin/sh")) <= machine.host_glibc()


@linux_only
def test_rocm_dir_must_hold_a_hip_runtime(tmp_path, vendor, monkeypatch):
    monkeypatch.setattr(machine, "_HIP_FOLDERS", ())
    ini = by_hand(tmp_path, vendor) / "d4r/d4r.ini"
    elsewhere = set_values(ini.read_bytes(), {"Paths.RocmDir": str(tmp_path)})
    assert ids(new_findings(ini.parents[1], lambda _: ini.write_bytes(elsewhere))) == [
        ("host.no-hip", "problem")
    ]


def test_the_native_windows_package_needs_the_drivers_hip(tmp_path, vendor, monkeypatch):
    monkeypatch.setattr(machine, "HOST_SYSTEM", "windows")
    game, library = by_hand(tmp_path, vendor, "WN"), tmp_path / "System32" / "amdhip64_7.dll"
    write_tree(library.parent, {library.name: b"MZ"})
    gpus = [Gpu("gfx1201", listed_by=library.name)]
    monkeypatch.setattr(installation, "detect_gpus", lambda: Detection(tuple(gpus[-1:])))
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.delenv("D4R_SYSFS")
    found = new_findings(game, lambda _: gpus.append(Gpu("gfx1201", listed_by="amdhip64_6.dll")))
    assert ids(found) == [("host.no-hip", "problem")]
    gpus.pop()
    found = new_findings(game, lambda _: library.unlink())
    assert ids(found) == [("host.no-hip", "problem")]


def test_a_package_for_the_other_system_is_noted(tmp_path, vendor):
    game = by_hand(tmp_path, vendor, "L" if os.name == "nt" else "WH")
    assert ("host.other-system", "note") in ids(check_game(game))
