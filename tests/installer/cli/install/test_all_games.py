import shutil

import pytest

from d4r_runtime.config import get_value
from support.checking import read_choices
from support.commands import d4r_install, make_game
from support.trees import snapshot


@pytest.fixture
def games(tmp_path, install, package):
    folders = [make_game(tmp_path / name) for name in ("Alpha", "Beta", "Gamma")]
    for folder in folders:
        install(folder, package())
    return folders


def every_game(*words, code=0):
    return d4r_install("--all", "--yes", "--json", *words, code=code).json


def versions(games):
    return [read_choices(game).version for game in games]


def test_all_are_updated_to_the_newest_but_one_that_is_held(games, vendor, package):
    vendor.publish(package(version="0.1.6"), "0.1.6")
    d4r_install(games[1], "--hold")
    every_game("--no-runtime")
    assert versions(games) == ["0.1.6", "0.1.5", "0.1.6"]
    d4r_install(games[1], "--unhold")
    assert [game["changed"] > 0 for game in every_game("--no-runtime")["games"]] == [False, True, False]


def test_setting_an_option_on_all_fetches_no_release(games, vendor):
    vendor.requests.clear()
    every_game("--no-runtime", "--set", "DLSS.Model=M")
    assert {get_value((game / "d4r/d4r.ini").read_bytes(), "DLSS.Model") for game in games} == {"M"}
    assert vendor.requests == []


def test_one_failure_does_not_stop_the_others_and_shows_in_the_exit_code(games, package):
    (games[0] / "EasyAntiCheat").mkdir()
    before = snapshot(games[0])
    reply = every_game("--no-runtime", "--release", package(version="0.1.6"), code=1)
    assert [(game["name"], game["ok"]) for game in reply["games"]] == [
        ("Alpha", False),
        ("Beta", True),
        ("Gamma", True),
    ]
    assert versions(games) == ["0.1.5", "0.1.6", "0.1.6"]
    assert snapshot(games[0]) == before


def test_all_are_checked_repaired_and_uninstalled(games):
    (games[2] / "d4r/nvngx.dll").unlink()
    assert [game["ok"] for game in every_game("--check", code=1)["games"]] == [True, True, False]
    every_game("--repair")
    every_game("--check")
    every_game("--uninstall")
    assert not any((game / "d4r").exists() for game in games)
    assert every_game("--check")["games"] == []


def test_an_unplugged_game_is_a_warning(games):
    shutil.move(games[0], games[0].with_name("away"))
    reply = every_game("--check")
    assert len(reply["games"]) == 2
    assert "not available" in reply["warnings"][0]


def test_a_game_of_another_kind_or_with_a_newer_release_is_left_alone(games, vendor, install, package):
    install(games[0], package("WH"))
    before = snapshot(games[0])
    every_game("--release", package(version="0.1.7"))
    assert snapshot(games[0]) == before
    d4r_install(games[0], "--uninstall")
    vendor.publish(package(version="0.1.6"), "0.1.6")
    assert [game["changed"] for game in every_game()["games"]] == [0, 0]


def test_undoing_all_keeps_a_hold(games, package):
    d4r_install(games[1], "--hold")
    every_game("--release", package(version="0.1.6"))
    every_game("--undo")
    assert versions(games) == ["0.1.5"] * 3
    assert 'undid "held at' in d4r_install(games[1], "--undo").out


def test_a_game_that_has_only_the_runtime_gets_no_release(tmp_path, vendor, package, monkeypatch):
    monkeypatch.setattr("d4r_installer.desired.runtime.bundled_kernel_files", lambda *_: {})
    game = make_game(tmp_path / "Alpha")
    d4r_install(game, "--runtime-only")
    vendor.publish(package(), "0.1.5")
    assert [game["changed"] for game in every_game()["games"]] == [0]


def test_offline_every_game_stays_as_it_is(games):
    assert [game["changed"] for game in every_game("--offline")["games"]] == [0, 0, 0]


@pytest.mark.parametrize("way", ["--frame-generation=off", "--set=FrameGeneration.Backend=off"])
def test_choosing_frame_generation_for_all_is_no_update(games, vendor, package, way):
    vendor.publish(package(version="0.1.6"), "0.1.6")
    every_game(way)
    assert versions(games) == ["0.1.5"] * 3
