"""Many games: several in one command, favourites, the list, and a player's month."""

import os
import re
import shlex
import shutil

import pytest

from d4r_runtime.config import get_value
from support.commands import d4r_config, d4r_install, make_game
from support.packages import make_package


def value(game, key, ini="d4r/d4r.ini"):
    return get_value((game / ini).read_bytes(), key)


def test_several_games_take_one_consent_and_one_download(tmp_path, vendor, package, answer):
    games = [make_game(tmp_path / name) for name in ("Alpha", "Beta")]
    answer("y\n")
    words = ["--release", package(), games[1], "--no-runtime", "--json", tmp_path / "Nowhere", games[0]]
    ran = d4r_install(games[0], *words, code=1)
    assert ran.err.count("Go on?") == 1
    assert [(game["name"], game["ok"]) for game in ran.json["games"]] == [
        ("Alpha", True),
        ("Beta", True),
        ("Nowhere", False),
    ]
    assert len(vendor.requests) == len({request.path for request in vendor.requests})


def test_favourites_reach_each_first_install_that_can_take_them(tmp_path, install, package):
    for words in (
        ["dlss.model", "m"],
        ["Kernels.PreferAccuracy", "on"],
        ["RayReconstruction.Backend", "off"],
    ):
        d4r_config("--defaults", "set", *words)
    d4r_config("--defaults", "--optiscaler", "set", "Menu.Scale", "2")
    assert d4r_config("--defaults", "get", "DLSS.Model").out == "M\n"
    shim, hip = (make_game(tmp_path / name) for name in ("Shim", "Hip"))
    install(shim, package(), "--set", "DLSS.Model=L")
    keys = ("DLSS.Model", "Kernels.PreferAccuracy", "RayReconstruction.Enable")
    assert [value(shim, key) for key in keys] == ["L", "true", "false"]
    assert value(shim, "Menu.Scale", "OptiScaler.ini") == "2"
    assert "PreferAccuracy" in " ".join(install(hip, package("WH")).json["warnings"])
    assert value(hip, "DLSS.Model") == "M"

    d4r_config("--defaults", "set", "DLSS.Model", "K")
    install(hip, package("WH", "0.1.6"))
    assert value(hip, "DLSS.Model") == "M"
    d4r_config("--defaults", "unset", "dlss.model")
    assert "DLSS.Model" not in d4r_config("--defaults", "list", "--json").json["defaults"]


def test_a_favourite_gives_way_to_what_the_player_set_for_that_game(game, vendor, install):
    make_package(game, vendor=vendor)
    d4r_config(game, "set", "DLSS.Model", "L")
    d4r_config("--defaults", "set", "DLSS.Model", "M")
    install(game)
    assert value(game, "DLSS.Model") == "L"


@pytest.mark.parametrize(
    "words",
    [
        ["--defaults", "set", "DLSS.Modle", "M"],
        ["--defaults", "set", "Latency.FrameAge", "9"],
        ["--defaults", "--optiscaler", "set", "Upscalers.Dx12Upscaler", "xess"],
        ["--all", "set", "DLSS.Modle", "M"],
        ["--all", "game", "list"],
    ],
)
def test_a_setting_that_no_game_could_take_is_refused(home, words):
    d4r_config(*words, code=2)
    assert not (home / "d4r-suite/data/settings").exists()


def test_a_setting_for_all_reaches_held_games_and_names_those_that_cannot_take_it(tmp_path, install, package):
    shim, hip = (make_game(tmp_path / name) for name in ("Shim", "Hip"))
    install(shim, package())
    install(hip, package("WH"))
    d4r_install(shim, "--hold")
    assert "Hip: Passed over" in d4r_config("--all", "set", "Kernels.PreferAccuracy", "true").err
    assert (value(shim, "Kernels.PreferAccuracy"), value(hip, "Kernels.PreferAccuracy")) == ("true", None)


@pytest.mark.skipif(os.name == "nt", reason="splits the command as a POSIX shell does")
def test_a_remedy_names_a_command_that_works_from_here(tmp_path, install, package):
    game = make_game(tmp_path / "It's a game")
    install(game, package())
    (game / "d4r/nvngx.dll").unlink()
    program, *words = shlex.split(re.search("`(.*)`", d4r_install(game, "--check", code=1).out)[1])
    assert shutil.which(program)
    d4r_install(*words)
    assert (game / "d4r/nvngx.dll").exists()
