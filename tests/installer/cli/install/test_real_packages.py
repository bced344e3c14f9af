"""Upstream's packages as they really are: their logs, their layouts and their early releases."""

import io
import os
import shutil
import sys
from functools import partial

import pytest

from d4r_installer.checks import machine
from d4r_runtime.config import get_value, set_values
from support.checking import quick_vendor
from support.commands import GAME_FILES, d4r_config, d4r_install, make_game
from support.machines import plug_in
from support.packages import HIP_INI, early_files, make_package, shim_log
from support.trees import contents, write_tree

__all__ = ["quick_vendor"]

STARTED = r"portable install in Z:\games\Harbour\d4r"
V10_FOLDER = {"OptiScaler/libxess.dll": GAME_FILES["OptiScaler/libxess.dll"]}


@pytest.fixture
def package(package):
    """With kernels for this machine's GPU alone, which is a third of the files."""
    return partial(package, targets=["gfx1101"])


def findings(game, code=0):
    return {
        found["id"]: found for found in d4r_install(game, "--check", "--json", code=code).json["findings"]
    }


def optiscaler(game, key):
    return get_value((game / "OptiScaler.ini").read_bytes(), key)


def edit_optiscaler(game, values):
    path = game / "OptiScaler.ini"
    path.write_bytes(set_values(path.read_bytes(), values))


@pytest.mark.parametrize(("kind", "pid"), [("L", 7), ("A", None), ("WN", 31416)])
def test_every_line_of_a_real_log_is_understood(tmp_path, install, package, kind, pid):
    game = make_game(tmp_path / "Game", kind)
    install(game, package(kind))
    log = game / ("plugins" if kind == "A" else "") / "d4r/d4r_nvngx.log"
    for line in (
        "nvcuda bridge: no library",
        r"loading D4R_NGX_CORE=Z:\d4r\ngx\_nvngx.dll failed",
        "LdrLoadDll(_nvngx.dll) returned c0000135",
        "D4R_NGX_CORE is not set",
        "NGX core load returned an incompatible module",
        "LoadLibraryA(nvcuda.dll) failed: 126",
    ):
        log.write_bytes(shim_log(kind, STARTED, line, pid=pid))
        found = findings(game, code=1)
        assert found["log.disabled"]["message"].endswith(f": {line}")
        assert "log.started" not in found
    log.write_bytes(shim_log(kind, STARTED, "engine: model k has no HIP layers", "frame 1", pid=pid))
    assert {"log.started", "log.remark"} <= findings(game).keys()


def test_only_the_last_launch_in_a_log_that_is_never_reset_counts(game, install, package):
    install(game, package(), "--set", "Debug.Log=mine.log")
    (game / "d4r/mine.log").write_bytes(shim_log("L", STARTED, "nvcuda bridge: no library", STARTED))
    assert "log.started" in findings(game)


@pytest.mark.parametrize(
    ("keys", "plugins"),
    [
        ({}, "OptiScaler/plugins"),
        ({"Plugins.Path": "gone", "Libraries.OptiDllPath": "AUTO"}, "OptiScaler/plugins"),
        ({"Libraries.OptiDllPath": ".\\data\\"}, "data/plugins"),
        ({"Plugins.Path": "data"}, "data"),
    ],
)
def test_the_add_on_goes_where_optiscaler_10_looks(tmp_path, install, package, keys, plugins):
    game = make_game(tmp_path / "Game", "A", V10_FOLDER)
    edit_optiscaler(game, keys)
    before = contents(game)
    install(game, package("A"))
    assert [path.parent for path in game.rglob("d4r.asi")] == [game / plugins]
    findings(game)
    d4r_install(game, "--uninstall")
    assert contents(game) == before


@pytest.mark.parametrize("how", ["installed", "by hand", "adopted"])
def test_an_add_on_that_optiscaler_no_longer_sees_is_moved(tmp_path, vendor, install, package, how):
    game = make_game(tmp_path / "Game", "A")
    if how == "installed":
        install(game, package("A", builders=os.name != "nt"))
    else:
        make_package(game / "plugins", "A", vendor=vendor)
    if how == "adopted":
        install(game)
    d4r_config(game, "set", "DLSS.Model", "M")
    held = {path.relative_to(game / "plugins") for path in (game / "plugins").rglob("*")}
    write_tree(game, V10_FOLDER)
    assert "addon.wrong-folder" in findings(game, code=1)
    if how == "by hand":
        install(game)
    else:
        d4r_install(game, "--repair")
    findings(game)
    root = game / "OptiScaler/plugins"
    assert held <= {path.relative_to(root) for path in root.rglob("*")}
    assert get_value((root / "d4r/d4r.ini").read_bytes(), "DLSS.Model") == "M"
    assert not [path for path in (game / "plugins").rglob("*") if path.is_file()]


def test_an_upgrade_by_hand_takes_the_new_releases_library_folder(game, install, package):
    make_package(game, version="0.1.3", tamper=early_files("0.1.3"))
    edit_optiscaler(game, {"Menu.Scale": "1.5"})
    install(game, package())
    assert [optiscaler(game, key) for key in ("Libraries.OptiDllPath", "Menu.Scale")] == ["OptiScaler", "1.5"]
    edit_optiscaler(game, {"Libraries.OptiDllPath": "d4r"})
    assert "OptiDllPath" in findings(game, code=1)["optiscaler.routing"]["message"]
    d4r_install(game, "--repair")
    assert optiscaler(game, "Libraries.OptiDllPath") == "OptiScaler"


def test_an_upgrade_of_an_early_windows_package_takes_the_new_dlss_folder(game, install, package):
    keys = ("Libraries.NvngxDlssPath", "Libraries.NvngxFeaturePath")
    make_package(game, "WH", "0.1.4")
    edit_optiscaler(game, dict.fromkeys(keys, "d4r"))
    install(game, package("WH"))
    assert [optiscaler(game, key) for key in keys] == [r"d4r\dlss"] * 2
    findings(game)


@pytest.mark.parametrize(
    ("kind", "options", "answers"),
    [
        ("WH", {"builders": True, "targets": ["gfx1101"]}, ["None", "FSR", "model D", "model E"]),
        ("WH", {"builders": True}, ["None", "FSR"]),
        ("WH", {"files": {"d4r/fsr/amdxc64.dll": None}}, []),
        ("WH", {"files": {"d4r/d4r.ini": HIP_INI.replace("FsrDenoiser", "; ").encode()}}, []),
        ("L", {}, ["NVIDIA's denoiser", "FSR", "None"]),
        ("L", {"tamper": early_files("0.1.3", bundled=False)}, []),
    ],
)
def test_the_first_question_offers_only_answers_that_work(game, vendor, monkeypatch, kind, options, answers):
    make_package(game, kind, vendor=vendor, **options)
    monkeypatch.chdir(game)
    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    monkeypatch.setattr("d4r_installer.cli.prompts.interactive", lambda: True)
    asked = d4r_install(code=1).err.partition("Ray Reconstruction backend")[2].partition("Type 1")[0]
    offered = asked.splitlines()[1:]
    assert len(offered) == len(answers)
    assert all(word in line for word, line in zip(answers, offered, strict=True))


def test_model_l_is_refused_where_it_crashes(game, install, package):
    plug_in("gfx1030")
    release = package("WN", targets=["gfx1030"])
    assert install(game, release, "--set", "DLSS.Model=12", code=2).json["error_id"] == "setting.unfit-gpu"
    d4r_config("--defaults", "set", "DLSS.Model", "L")
    install(game, release)
    d4r_config(game, "set", "DLSS.Model", "L", code=2)
    ini = game / "d4r/d4r.ini"
    assert get_value(ini.read_bytes(), "DLSS.Model") == "K"
    assert "model M" in d4r_config(game, "set", "DLSS.Model", "M").err
    ini.write_bytes(set_values(ini.read_bytes(), {"DLSS.Model": "L"}))
    assert findings(game, code=1)["gpu.unfit-model"]["severity"] == "problem"


def test_a_stray_ngx_core_is_named_and_left_alone(game, install, package):
    write_tree(game, {"_NVNGX.dll": b"MZ from a guide"})
    assert any(
        "_nvngx.dll lies" in warning.lower() for warning in install(game, package("WH")).json["warnings"]
    )
    assert "dll.stray-core" in findings(game, code=1)
    assert (game / "_NVNGX.dll").read_bytes() == b"MZ from a guide"


def test_the_native_windows_package_takes_its_newest_options(game, install, package):
    settings = {"Paths.CacheDir": r"D:\d4r cache", "FrameGeneration.MultiFrameCountMax": "3"}
    install(game, package("WN"), *(f"--set={key}={value}" for key, value in settings.items()))
    assert {key: get_value((game / "d4r/d4r.ini").read_bytes(), key) for key in settings} == settings
    findings(game)


@pytest.mark.skipif(os.name == "nt", reason="ROCm is for Linux")
def test_the_first_release_needs_the_systems_rocm(game, tmp_path, install, package, monkeypatch):
    monkeypatch.setattr(machine, "_HIP_FOLDERS", [tmp_path / "rocm"])
    warnings = install(game, package(version="0.1.0", tamper=early_files("0.1.0"))).json["warnings"]
    assert any("ROCm 7" in warning for warning in warnings)
    remedy = findings(game, code=1)["host.no-hip"]["remedy"]
    assert "ROCm 7" in remedy
    assert "--repair" not in remedy
    write_tree(tmp_path / "rocm", {"libamdhip64.so.7": b""})
    findings(game)


@pytest.mark.parametrize(("bundled", "fetched"), [(True, set()), (False, {"/dlss", "/driver"})])
def test_a_release_from_before_ray_reconstruction_fetches_no_denoiser(
    game, vendor, install, package, bundled, fetched
):
    release = package(version="0.1.3", tamper=early_files("0.1.3", bundled))
    assert install(game, release, "--rr-backend", "dlss", code=2).json["error_id"] == "setting.too-new"
    install(game, release, "--rr-backend", "off")
    assert not {"dll.no-denoiser", "dll.missing"} & findings(game).keys()
    d4r_install(game, "--repair", "--yes")
    assert {request.path for request in vendor.requests} == fetched


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot make such a folder without its long-path prefix")
def test_a_path_that_is_too_long_for_the_shim_is_a_problem(tmp_path, install, package):
    game = make_game(tmp_path / ("x" * 120) / ("y" * 120))
    install(game, package())
    assert "file.path-too-long" in findings(game, code=1)


def test_an_early_release_by_hand_is_adopted_with_its_own_dlls(game, vendor, install):
    before, own = contents(game), {"d4r/ngx/_nvngx.dll": b"MZ the core of another driver"}
    make_package(game, version="0.1.3", tamper=early_files("0.1.3") | own)
    install(game)
    assert not vendor.requests
    d4r_install(game, "--uninstall")
    assert contents(game) == before


def test_an_old_ini_that_unpacking_spared_is_put_right(game, vendor, install):
    make_package(game, vendor=vendor)
    edit_optiscaler(game, {"Libraries.OptiDllPath": "d4r"})
    install(game)
    assert optiscaler(game, "Libraries.OptiDllPath") == "OptiScaler"


def test_what_keeps_the_add_on_from_working_in_a_stock_optiscaler_is_seen_to(tmp_path, install, package):
    game = make_game(tmp_path / "Game", "A", V10_FOLDER)
    edit_optiscaler(game, {"fakenvapi.UseFakenvapi": "auto"})
    install(game, package("A"))
    assert optiscaler(game, "fakenvapi.UseFakenvapi") == "false"
    with (game / "OptiScaler.ini").open("ab") as ini:
        ini.write(b"[plugins]\r\n")
    assert "[Plugins] twice" in findings(game, code=1)["addon.setup-blocked"]["message"]


@pytest.mark.skipif(os.name != "nt", reason="the paths are Windows' own")
def test_a_release_whose_installer_writes_full_paths_gets_them_also_in_a_copy(game, install, package):
    install(game, package("WH", files={"install-dependencies.py": b"KEYS = ['NvngxFeaturePath']"}))
    copy = shutil.copytree(game, game.with_name("Copy"))
    assert "optiscaler.routing" in findings(copy, code=1)
    d4r_install(copy, "--repair")
    for folder in (game, copy):
        assert optiscaler(folder, "Libraries.NvngxPath") == str(folder / "d4r")
        assert optiscaler(folder, "Libraries.NvngxDlssPath") == str(folder / "d4r/dlss")
