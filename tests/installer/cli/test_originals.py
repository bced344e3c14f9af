"""The game's own files come back through the real commands, whatever has happened in between."""

import os
import shutil

import pytest

from d4r_base.userdirs import data_dir
from support.commands import d4r_config, d4r_install
from support.machines import plug_in
from support.packages import make_package
from support.pe import pe_file
from support.trees import read_tree, snapshot, write_tree

KIND = "WN" if os.name == "nt" else "L"
CORE = "OptiScaler/D3D12_OptiScaler/D3D12Core.dll"
OWN = {"Game.exe": b"MZ", CORE: pe_file(dll=True, tail=b"own"), "dxgi.dll": pe_file(dll=True, tail=b"a mod")}


@pytest.fixture
def game(tmp_path):
    return write_tree(tmp_path / "Game", OWN)


@pytest.fixture
def start(game, tmp_path, vendor):
    """The game as it began. It now has d4r."""
    start, files = snapshot(game), {CORE: pe_file(dll=True, tail=b"d4r's")}
    plug_in("gfx1101")
    release = make_package(tmp_path / "d4r.zip", KIND, vendor=vendor, targets=["gfx1101"], files=files)
    d4r_install(game, "--release", release, "--yes", "--no-runtime", "--other-proxy", "replace")
    return start


def test_a_repaired_wreck_does_not_come_back_in_place_of_the_original(game, start):
    os.truncate(game / CORE, 100)
    d4r_install(game, "--repair", "--yes")
    for model in "MKM":
        d4r_config(game, "set", "DLSS.Model", model)
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_an_emptied_proxy_gives_way_to_the_mod_that_it_replaced(game, start):
    os.truncate(game / "dxgi.dll", 0)
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_a_copy_comes_back_whole_after_an_undo_in_the_first(game, start, tmp_path):
    copy = shutil.copytree(game, tmp_path / "Copy")
    d4r_install(game, "--undo")
    d4r_install(copy, "--uninstall")
    assert snapshot(game) == snapshot(copy) == start


@pytest.mark.parametrize("lost", ["user data", ".d4r"])
def test_either_the_game_or_the_user_data_is_enough(game, start, lost):
    shutil.rmtree(game / lost if lost == ".d4r" else data_dir())
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start


def test_with_every_record_lost_an_uninstall_asks_goes_on_and_can_be_undone(game, start):
    for folder in (game / ".d4r", data_dir()):
        shutil.rmtree(folder)
    installed = snapshot(game)
    assert d4r_install(game, "--uninstall", "--json", code=1).json["error_id"] == "consent.needed"
    ran = d4r_install(game, "--uninstall", "--yes")
    assert CORE in ran.out + ran.err
    assert os.listdir(game) == ["Game.exe"]

    (game / "EasyAntiCheat").mkdir()
    assert d4r_install(game, "--undo", "--json", code=1).json["error_id"] == "game.anti-cheat"
    (game / "EasyAntiCheat").rmdir()
    d4r_install(game, "--undo")
    assert snapshot(game) == installed


@pytest.mark.parametrize("then", [[], ["--repair", "--yes"]])
def test_a_release_unzipped_over_ours_leaves_nothing_even_after_a_patch(game, start, vendor, then):
    files = {
        CORE: pe_file(dll=True, tail=b"newer"),
        "d4r/nvngx.dll": pe_file(dll=True),
        "d4r/tools/new": b"1",
    }
    make_package(game, KIND, "0.1.6", vendor, targets=["gfx1101"], files=files)
    write_tree(game, patch := {CORE: pe_file(dll=True, tail=b"patch")})
    if then:
        d4r_install(game, *then)
    d4r_install(game, "--uninstall")
    assert read_tree(game) == OWN | patch
