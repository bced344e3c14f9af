import os
import sys

import pytest
from PIL import Image

from support.commands import d4r_install, make_game, run_program
from support.packages import make_package
from support.trees import snapshot

compiles = pytest.mark.skipif(os.name == "nt", reason="builds kernels, which the Linux run covers")


def d4r_run(root, *words, code=0):
    return run_program(next((root / "d4r/runtime").glob("d4r-run*")), *words, "--json", code=code).json


@pytest.mark.parametrize("kind", ["L", "A", "WH"])
def test_it_finds_its_game_after_a_move_and_writes_nothing_there(tmp_path, install, package, kind):
    install(make_game(tmp_path / "Game", kind), package(kind), runtime=True)
    game = (tmp_path / "Game").rename(
        tmp_path / ("Söhne's (2)" if os.name == "nt" else "A: B! 100% & Söhne's")
    )
    root, before = game / "plugins" if kind == "A" else game, snapshot(game)
    chosen = d4r_run(root, "select")
    folder = root / ("d4r/native" if kind == "WH" else "d4r/kernels") / "gfx1101"
    assert (chosen["origin"], chosen["mode"], chosen["directory"]) == ("release", "fast", str(folder))
    assert snapshot(game) == before


def test_it_follows_d4r_ini_and_refuses_a_half_changed_game(game, install, package):
    install(game, package(), "--prefer-accuracy", runtime=True)
    chosen = d4r_run(game, "select", "--gfx", "gfx1201")
    assert (chosen["mode"], chosen["fp8"]) == ("accuracy", True)
    (game / ".d4r/journal").write_bytes(b"")
    assert "--recover" in d4r_run(game, "select", code=1)["error"]


def test_it_says_so_when_its_python_is_gone(tmp_path, game, install, package, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "it's $(gone)" / "python"))
    install(game, package(), runtime=True)
    assert "is gone" in run_program(next((game / "d4r/runtime").glob("d4r-run*")), "select", code=1).err


def test_no_runtime_takes_it_out_again(game, install, package):
    install(game, package(), runtime=True)
    install(game, None)
    assert not (game / "d4r/runtime").exists()


def test_the_runtime_alone_needs_a_target(game, monkeypatch):
    monkeypatch.setenv("D4R_SYSFS", "nowhere")
    assert "--gfx" in d4r_install(game, "--runtime-only", code=1).err


@compiles
def test_our_kernels_lie_beside_a_releases_and_never_over_them(game, vendor, install, package):
    d4r_install(game, "--runtime-only", "--prefer-accuracy")
    assert vendor.requests == []
    assert d4r_run(game, "select")["origin"] == "bundled"
    install(game, package(), "--kernels", "bundled", runtime=True)
    assert (d4r_run(game, "select")["origin"], d4r_run(game, "select")["mode"]) == ("release", "accuracy")
    assert "runtime" in d4r_run(game, "select", "--kernels", "bundled")["directory"]
    assert d4r_install(game, "--runtime-only", "--json").json["changed"] == 0


@compiles
def test_our_objects_give_a_mixed_set_away_by_their_content(game):
    d4r_install(game, "--runtime-only", "--prefer-accuracy")
    kernels, name = game / "d4r/runtime/kernels", "dltss_pwin_dec2_layer.hsaco"
    (kernels / "accuracy/gfx1101" / name).write_bytes((kernels / "gfx1101" / name).read_bytes())
    assert f"{name} uses fast arithmetic" in d4r_run(game, "select", code=1)["error"]


@compiles
def test_the_demo_does_the_whole_job_without_hip_and_says_what_it_left_out(tmp_path):
    said = d4r_install("--demo", tmp_path / "demo").out
    for words in (
        "PreferAccuracy = true",
        "no problems",
        "accuracy kernels for gfx1101",
        "passed",
        "not DLSS",
    ):
        assert words in said
    assert "Not tested: a GPU" in said
    with Image.open(tmp_path / "demo/bicubic-and-open-model.png") as picture:
        assert picture.width >= 1280
    with Image.open(tmp_path / "demo/replayed/frame-000007.png") as frame:
        assert frame.size == (512, 288)
    assert not list((tmp_path / "demo").rglob("__pycache__"))
    assert d4r_install("--all", "--check", "--json").json["games"] == []


def test_the_demo_leaves_a_real_game_alone(game):
    start = snapshot(game)
    assert d4r_install("--demo", game, "--json", code=1).json["error_id"] == "demo.folder"
    assert snapshot(game) == start


def test_the_runtime_alone_does_not_take_over_a_release_that_was_unpacked_by_hand(game, vendor):
    make_package(game, vendor=vendor)
    start = snapshot(game)
    d4r_install(game, "--runtime-only", "--prefer-accuracy")
    assert d4r_run(game, "select")["origin"] == "release"
    d4r_install(game, "--uninstall")
    assert snapshot(game) == start
