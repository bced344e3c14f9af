"""What a released version stored must open in every later one.

`make.py` runs a release and packs its games, stores and cache. Add one for each release; never edit one.
"""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from d4r_installer.transaction import hash_bytes, purge_stores, store
from d4r_installer.transaction.guards import folder_key
from support.checking import read_choices
from support.commands import GAME_FILES, d4r_config, d4r_install
from support.machines import plug_in
from support.packages import make_package
from support.transactions import carried, stored
from support.trees import contents, read_tree, write_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the games have the Linux package")

AS_IT_BEGAN = GAME_FILES | {"d3d12.dll": b"the game's own"}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name[:-7])
def machine(request, tmp_path, vendor, monkeypatch):
    """The player's machine, with its paths and its vendor's address changed to this test's."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="tar")
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        data = path.read_bytes()
        if sealed := re.match(rb"(d4r-\w+ \d+ )\w{64}\n", data):
            body = data[sealed.end() :].replace(b"/tmp/d4r-stored", bytes(tmp_path))
            body = re.sub(rb"http://127\.0\.0\.1:\d+/", vendor.url("").encode(), body)
            path.write_bytes(sealed[1] + hash_bytes(body).encode() + b"\n" + body)
            if path.parent.name == "games":
                claim = json.loads(body)
                path.rename(path.with_name(path.name[:17] + folder_key(Path(claim["folder"]))))
                monkeypatch.setattr(store, "time", _clock_from(claim["time"] + 3600))
        elif path.suffix == ".vdf":
            path.write_bytes(data.replace(b"/tmp/d4r-stored", bytes(tmp_path)))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("D4R_SUITE_HOME", str(tmp_path / "home/d4r-suite"))
    plug_in("gfx1101")
    steam = tmp_path / "home/.local/share/Steam"
    games = {name: tmp_path / name for name in ("custom", "uninstalled", "interrupted")}
    return SimpleNamespace(**games, upgraded=steam / "steamapps/common/Upgraded", steam=steam)


def _clock_from(start):
    ticks = iter(range(10**6))
    return SimpleNamespace(time=lambda: start + next(ticks))


def uninstall(game):
    d4r_install(game, "--uninstall")
    assert contents(game) == AS_IT_BEGAN | {"data": None, "OptiScaler": None}


def launch_options(machine):
    (config,) = machine.steam.glob("userdata/*/config/localconfig.vdf")
    return re.search(r'"LaunchOptions"\s+"(.*)"', config.read_text())[1]


def problems(game, code):
    findings = d4r_install(game, "--check", "--json", code=code).json["findings"]
    return [found["id"] for found in findings if found["severity"] == "problem" or "backup" in found["id"]]


def test_an_install_is_healthy_and_each_of_its_steps_can_be_undone(machine):
    game = machine.upgraded
    assert problems(game, 0) == []
    assert d4r_config(game, "get", "DLSS.Model").out.strip() == "M"
    d4r_install(game, "--undo")
    assert d4r_config(game, "get", "DLSS.Model").out.strip() == "K"
    d4r_install(game, "--undo")
    assert (read_choices(game).version, problems(game, 0)) == ("0.1.3", [])
    d4r_install(game, "--undo")
    assert (read_tree(game), launch_options(machine)) == (AS_IT_BEGAN, "%command% -windowed")


def test_an_install_is_upgraded_and_then_carries_its_originals(machine, tmp_path, vendor):
    game = machine.upgraded
    d4r_install(game, "--release", make_package(tmp_path / "new.zip", "L", "0.1.6", vendor), "--yes")
    assert (read_choices(game).version, problems(game, 0)) == ("0.1.6", [])
    assert d4r_config(game, "get", "DLSS.Model").out.strip() == "M"
    assert b"the game's own" in carried(game)
    shutil.rmtree(store.default_root())
    uninstall(game)
    assert launch_options(machine) == "%command% -windowed"


@pytest.mark.parametrize("name", ["upgraded", "custom"])
def test_an_install_is_repaired_from_the_old_cache_and_uninstalled(machine, vendor, name):
    game = getattr(machine, name)
    installed = read_tree(game)
    write_tree(game, {"dxgi.dll": b"", "d4r/nvngx_dlss.dll": b"", "d3d12.dll": b"MZ"})
    d4r_install(game, "--repair", "--yes")
    assert (read_tree(game), vendor.requests) == (installed, [])
    uninstall(game)


def test_an_interrupted_upgrade_is_rolled_back(machine):
    game = machine.interrupted
    assert problems(game, 1) == ["transaction.unfinished"]
    d4r_install(game, "--recover")
    assert (read_choices(game).version, problems(game, 0)) == ("0.1.3", [])
    uninstall(game)


def test_an_uninstall_can_be_undone(machine):
    d4r_install(machine.uninstalled, "--undo")
    assert (read_choices(machine.uninstalled).version, problems(machine.uninstalled, 0)) == ("0.1.5", [])
    uninstall(machine.uninstalled)


def test_a_copy_and_a_game_without_its_state_folder_both_come_back_whole(machine, tmp_path):
    copy = shutil.copytree(machine.custom, tmp_path / "copy")
    d4r_install(machine.custom, "--undo")
    uninstall(copy)
    shutil.rmtree(machine.upgraded / ".d4r")
    uninstall(machine.upgraded)


def test_a_purge_frees_the_old_store_but_for_the_only_originals_of_a_game_out_of_reach(machine, tmp_path):
    uninstall(machine.interrupted)
    unplugged = machine.upgraded.rename(tmp_path / "unplugged")
    assert purge_stores() > 0
    uninstall(unplugged.rename(machine.upgraded))
    purge_stores()
    assert stored() == set()
