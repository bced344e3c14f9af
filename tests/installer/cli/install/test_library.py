"""Many games: several in one command, favourites, the list, and a player's month."""

import os
import re
import shlex
import shutil

import pytest

from d4r_base.atomic import file_lock
from d4r_base.userdirs import cache_dir, data_dir
from d4r_runtime.config import get_value
from support.commands import GAME_FILES, d4r_config, d4r_install, make_game
from support.frame_generators import frame_generation_files
from support.launchers import Running, Steam
from support.packages import make_package
from support.transactions import dll
from support.trees import read_tree, snapshot, write_tree

KIND = "WN" if os.name == "nt" else "L"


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


@pytest.mark.parametrize("names", [["Alpha"], ["Alpha", "Beta"]])
def test_one_consent_covers_a_published_release_its_dlls_and_its_builders(
    tmp_path, vendor, package, answer, names
):
    games = [make_game(tmp_path / name) for name in names]
    vendor.publish(package(KIND, builders=os.name != "nt"), "0.1.5")
    answer("n\ny\n")
    asked = d4r_install(*games, "--no-runtime", "--no-fg", code=1).err
    assert all(word in asked for word in ("d4r 0.1.5", "nvngx_dlss.dll", "licences", "builders"))
    assert [request.path for request in vendor.requests] == ["/releases"]
    assert d4r_install(*games, "--no-runtime", "--no-fg").err.count("Go on?") == 1
    assert all((game / "d4r/nvngx_dlss.dll").exists() for game in games)


def test_what_that_consent_did_not_name_is_still_asked(game, vendor, package, answer):
    vendor.publish(package(KIND), "0.1.5")
    d4r_config("--defaults", "set", "RayReconstruction.Backend", "fsr")
    answer("y\nn\n")
    assert d4r_install(game, "--no-runtime", "--no-fg", code=1).err.count("Go on?") == 2
    assert read_tree(game) == GAME_FILES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_favourites_that_were_edited_by_hand_mean_what_they_say(encoding):
    text = '{"format": 1,\r\n"OptiScaler.ini": {"Menu.Scale": 1.5, "Spoofing.Dxgi": false, "Menu.X": null}}'
    write_tree(data_dir(), {"settings/favourites.json": text.encode(encoding)})
    listed = d4r_config("--defaults", "--optiscaler", "list", "--json").json["defaults"]
    assert listed == {"Menu.Scale": "1.5", "Spoofing.Dxgi": "false"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"format": 1, "d4r/d4r.ini": {"Paths.CacheDir": "D:/Zoë"}}'.encode("cp1252"), "UTF-8"),
        (b'{"format": 1, "d4r.ini": {"DLSS.Model": "M"}}', "'d4r.ini'"),
        (b'{"format": 1, "d4r/d4r.ini": {"DLSS.Model": ["M"]}}', "DLSS.Model"),
        (b'{"format": 2}', "format"),
        (b'{"format": 1,\n}', "line 2"),
    ],
)
def test_favourites_that_could_be_misread_are_refused_and_kept(data, cause):
    write_tree(data_dir(), {"settings/favourites.json": data})
    reply = d4r_config("--defaults", "set", "DLSS.Model", "K", "--json", code=1).json
    assert (reply["error_id"], cause in reply["error"]) == ("favourites.unreadable", True)
    assert read_tree(data_dir()) == {"settings/favourites.json": data}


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


def states():
    return {
        game["name"]: (game["d4r"], game["state"]) for game in d4r_install("--list", "--json").json["games"]
    }


def test_a_players_month(home, vendor, package, monkeypatch):
    Running(monkeypatch, home)
    steam, names = Steam(home), ["Alpha", "Beta", "Gamma", "Delta", "Epsilon"]
    games = [steam.add_game(10 + number, name, GAME_FILES) for number, name in enumerate(names)]
    steam.set_options(11, "mangohud %command%")
    began, options = [snapshot(game) for game in games], steam.localconfig.read_bytes()

    def publish(version):
        files = frame_generation_files(KIND, vendor)
        vendor.publish(package(KIND, version, targets=["gfx1101"], files=files), version)

    publish("0.1.5")
    d4r_config("--defaults", "set", "DLSS.Model", "M")
    d4r_install(*names, "--yes", "--no-runtime")
    assert states() == dict.fromkeys(names, ("0.1.5", "on"))

    d4r_install("Alpha", "--frame-generation", "dlssg", "--yes")
    d4r_install("--all", "--off")
    assert states() == dict.fromkeys(names, ("0.1.5", "off"))
    assert steam.localconfig.read_bytes() == options
    d4r_install("--all", "--on")

    patch = {"OptiScaler/libxess.dll": dll(b"patched"), "data/level2.pak": b"level two"}
    began[2] |= {
        name: details for name, details in snapshot(write_tree(games[2], patch)).items() if name in patch
    }
    assert states()["Gamma"] == ("0.1.5", "needs repair")

    publish("0.1.6")
    d4r_install("--releases")
    assert {game["update"] for game in d4r_install("--list", "--json").json["games"]} == {"0.1.6"}
    d4r_install("--all", "--yes")
    d4r_install("Delta", "--release", "0.1.5", "--hold")
    d4r_install("--all", "--yes")
    assert states() == dict.fromkeys(names, ("0.1.6", "on")) | {"Delta": ("0.1.5", "on")}
    assert {value(game, "DLSS.Model") for game in games} == {"M"}

    d4r_install("--clean")
    (games[3] / "d4r/nvngx.dll").unlink()
    d4r_install("--all", "--repair", "--offline")
    d4r_config("Beta", "set", "DLSS.Model", "L")

    d4r_install("--purge", "--yes")
    assert [snapshot(game) for game in games] == began
    assert steam.localconfig.read_bytes() == options
    assert [str(path) for path in (home / "d4r-suite").rglob("*")] == []


def test_a_purge_needs_a_yes_and_spares_what_is_not_ours(tmp_path, game, home, install, package):
    roots = ["--cache-root", tmp_path / "cache", "--backup-root", tmp_path / "backups"]
    places = [tmp_path / "cache", tmp_path / "backups", home / "d4r-suite/cache", home / "d4r-suite/data"]
    names = ["notes.txt", "locks/door", "models/x/a.bin", "kernels/v1/mine.hip", "demo/video.mp4"]
    names += ["settings/0123456789abcdef/d4r.ini", "signer.json", "tuning.json", "update.lock"]
    names += ["frozen/peas/programs.txt", "photo-backups/202612290101-cat.jpg"]
    theirs = dict.fromkeys(names, b"theirs")
    menu = write_tree(home / ".local/share/applications", {"d4r-suite.desktop": b"theirs"})
    for place in places:
        write_tree(place, theirs)
    install(game, package(KIND, builders=True), *roots)
    installed = snapshot(game)
    assert d4r_install("--purge", *roots, "--json", code=1).json["error_id"] == "consent.needed"
    d4r_install("--purge", *roots, "--dry-run")
    assert snapshot(game) == installed
    d4r_install("--purge", *roots, "--yes")
    assert [read_tree(place) for place in places] == [theirs] * 4
    assert read_tree(menu) == {"d4r-suite.desktop": b"theirs"}


def test_a_purge_keeps_nothing_for_a_game_that_was_deleted(game, home, install, package):
    install(game, package())
    shutil.rmtree(game)
    for lock in (data_dir() / "signer.lock", cache_dir() / "tuning.json.lock"):
        with file_lock(lock):
            pass
    d4r_install("--purge", "--yes")
    assert list((home / "d4r-suite").rglob("*")) == []


def test_a_purge_keeps_the_backups_while_a_game_still_has_d4r(game, home, install, package):
    install(game, package())
    (game / ".d4r/stage").write_bytes(b"in the way")
    stored = read_tree(home / "d4r-suite")
    d4r_install("--purge", "--yes", code=1)
    assert stored.items() <= read_tree(home / "d4r-suite").items()
