"""While d4r is off the game holds its own files, and everything comes back."""

import os
import shutil
from pathlib import Path

import pytest

from d4r_runtime.config import get_value
from support.commands import d4r_config, d4r_install, make_game
from support.transactions import dll
from support.trees import read_tree, snapshot, write_tree

XESS = "OptiScaler/libxess.dll"


def outside_our_folder(game):
    return {name: details for name, details in snapshot(game).items() if not name.startswith(".d4r")}


def listed():
    [game] = d4r_install("--list", "--json").json["games"]
    return game["state"]


@pytest.mark.parametrize("kind", ["L", "A", "WH"])
def test_off_gives_the_game_back_and_on_needs_no_release(tmp_path, home, install, package, kind):
    game = make_game(tmp_path / "Harbour", kind)
    start = snapshot(game)
    install(game, release := package(kind), runtime=kind == "WH")
    d4r_config(game, "set", "DLSS.Model", "M")
    on = read_tree(game)
    write_tree(game / ("plugins" if kind == "A" else ""), {"d4r/d4r_nvngx.log": b"played"})
    release.unlink()
    shutil.rmtree(home / "d4r-suite/cache")

    assert "Harbour: d4r switched off." in d4r_install(game, "--off").out
    assert outside_our_folder(game) == start
    assert not [path for path in (game / ".d4r").rglob("*") if path.suffix in (".dll", ".asi", ".so")]
    assert "already off" in d4r_install(game, "--off").out
    assert [found["id"] for found in d4r_install(game, "--check", "--json").json["findings"]] == [
        "install.off"
    ]
    assert (listed(), d4r_config(game, "get", "DLSS.Model").out) == ("off", "M\n")

    d4r_install(game, "--on")
    assert (read_tree(game), listed()) == (on, "on")
    d4r_install(game, "--undo")
    assert outside_our_folder(game) == start
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_a_patch_an_upgrade_a_setting_and_a_repair_while_off(game, install, package):
    install(game, package(), "--prefer-accuracy")
    d4r_install(game, "--off")
    write_tree(game, {XESS: dll(b"patched")})
    patched = outside_our_folder(game)
    assert "stays off" in install(game, package(version="0.1.6")).json["advice"][0]
    d4r_config(game, "set", "DLSS.Model", "M")
    max((game / ".d4r").glob("*/" + "?" * 32), key=lambda path: b"0.1.6" in path.read_bytes()).unlink()
    assert listed() == "needs repair"
    d4r_install(game, "--repair")
    assert outside_our_folder(game) == patched

    d4r_install(game, "--on")
    d4r_install(game, "--check")
    ini = (game / "d4r/d4r.ini").read_bytes()
    assert (get_value(ini, "DLSS.Model"), get_value(ini, "Kernels.PreferAccuracy")) == ("M", "true")
    assert b"0.1.6" in (game / "d4r/nvngx.dll").read_bytes()
    d4r_install(game, "--uninstall")
    assert snapshot(game) == patched


@pytest.mark.parametrize("name", ["d4r/nvngx.dll", "d4r/d4r.ini"])
@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(bytes(99))], ids=["gone", "zeros"]
)
def test_on_is_no_success_if_a_file_was_lost_before(game, install, package, name, harm):
    install(game, package())
    harm(game / name)
    d4r_install(game, "--off")
    assert "--repair" in d4r_install(game, "--on", code=1).err
    d4r_install(game, "--repair")


def test_with_a_ban_at_stake_off_warns_and_on_is_refused(game, install, package):
    install(game, package())
    (game / "EasyAntiCheat").mkdir()
    assert "Only an uninstall is safe" in d4r_install(game, "--off").err
    install(game, package(version="0.1.6"))
    d4r_install(game, "--undo")
    for way in ("--on", "--undo"):
        assert d4r_install(game, way, "--json", code=1).json["error_id"] == "game.anti-cheat"
    d4r_install(game, "--on", "--allow-anti-cheat")
    d4r_install(game, "--check")


def test_a_release_unzipped_while_off_is_adopted_before_a_switch(game, vendor, install, package):
    start = snapshot(game)
    install(game, package())
    d4r_install(game, "--off")
    shutil.unpack_archive(package(version="0.1.6"), game)
    assert d4r_install(game, "--on", "--json", code=1).json["error_id"] == "install.by-hand"
    install(game)
    d4r_install(game, "--on")
    assert b"0.1.6" in (game / "d4r/nvngx.dll").read_bytes()
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


@pytest.mark.skipif(os.name == "nt", reason="only Linux has launch options")
def test_an_upgrade_while_off_does_not_repeat_which_launch_options_to_take_out(game, install, package):
    install(game, package(files={"d4r_boot.dll": None}))
    assert "no longer needs PROTON_" in d4r_install(game, "--off").out
    upgrade = package(version="0.1.6", files={"d4r_boot.dll": None})
    said = d4r_install(game, "--release", upgrade, "--yes").out
    assert "0.1.5 to 0.1.6" in said
    assert "no longer needs" not in said
