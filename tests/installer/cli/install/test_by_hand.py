"""Players also change an install by hand, and the add-on sets itself up when the game first starts."""

import os
import shutil

import pytest

from d4r_runtime.config import set_values
from support.commands import d4r_install, make_game
from support.packages import make_package
from support.trees import read_tree, snapshot


@pytest.mark.parametrize("name_the_zip", [True, False])
def test_a_release_unpacked_over_ours_keeps_the_games_original(game, vendor, install, package, name_the_zip):
    (game / "d3d12.dll").write_bytes(b"the game's own")
    start = snapshot(game)
    install(game, package())
    make_package(game, "L", "0.1.6", vendor)
    install(game, package(version="0.1.6") if name_the_zip else None)
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


@pytest.mark.parametrize("then", ["nothing", "upgrade", "options"])
def test_a_proxy_renamed_by_hand_is_followed(game, home, install, package, then):
    start = snapshot(game)
    install(game, package())
    (game / "dxgi.dll").rename(game / "version.dll")
    if then == "options":
        package().unlink()
        shutil.rmtree(home / "d4r-suite/cache/releases")
    if then != "nothing":
        install(game, package(version="0.1.6") if then == "upgrade" else None, "--prefer-accuracy")
        assert not (game / "dxgi.dll").exists()
        assert (b"0.1.6" in (game / "version.dll").read_bytes()) == (then == "upgrade")
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


@pytest.mark.parametrize("name", ["d4r/d4r.ini", "OptiScaler.ini"])
def test_a_comment_is_an_edit_even_where_no_manifest_tells(game, vendor, install, package, name):
    make_package(game, vendor=vendor, tamper={"d4r/source/optiscaler.json": None})
    edited = (game / name).read_bytes() + b"; my note\n"
    (game / name).write_bytes(edited)
    install(game)
    d4r_install(game, "--uninstall")
    assert not (game / name).exists()
    install(game, package())
    assert (game / name).read_bytes() == edited


@pytest.mark.parametrize("own", [{}, {"d3d12.dll": b"the game's own"}])
def test_what_the_addons_setup_did_is_uninstalled_too(tmp_path, install, package, own):
    game = make_game(tmp_path / "Game", "A", own)
    start = read_tree(game)
    install(game, package("A"))
    if own:
        os.rename(game / "d3d12.dll", game / "d3d12.dll.d4r-backup.12.1337")
    for name in ("d3d12.dll", "d4r12core.dll"):
        shutil.copy(game / "plugins/d4r" / name, game)
    ini = game / "OptiScaler.ini"
    ini.write_bytes(set_values(ini.read_bytes(), {"Libraries.NvngxPath": r"Z:\game\plugins\d4r.asi"}))
    set_up = read_tree(game)
    d4r_install(game, "--uninstall")
    assert read_tree(game) == start
    d4r_install(game, "--undo")
    assert read_tree(game) == set_up


def test_the_earliest_hip_layout_holds_when_no_release_is_at_hand(game, vendor, install):
    make_package(game, "WH", vendor=vendor, files={"OptiScaler.ini": b"[Libraries]\r\nNvngxDlssPath=d4r\r\n"})
    install(game)
    assert (game / "d4r/nvngx_dlss.dll").is_file()
    assert install(game).json["actions"] == {}
