"""Covers, starting a game, and our own shortcut in Steam."""

import hashlib
import os
import subprocess

import pytest

from d4r_base.errors import D4rError
from d4r_installer.games import starting
from d4r_installer.games.covers import cover_of
from d4r_installer.games.formats import binary_vdf
from d4r_installer.games.library import list_games
from support.launchers import add_lutris_game
from support.trees import write_tree

ART = "https://example.invalid/a.jpg"


@pytest.fixture
def entries(home, steam, tmp_path):
    """A game of each launcher, by the launcher's name."""
    exes = {name: write_tree(tmp_path / name, {"game.exe": b""}) / "game.exe" for name in "abc"}
    steam.add_game(10, "Demo")
    steam.set_shortcuts({"appid": 0x80000001, "Exe": str(exes["a"])})
    sideloaded = {"app_name": "b c", "art_square": ART, "install": {"executable": str(exes["b"])}}
    write_tree(home, {".config/heroic/sideload_apps/library.json": {"games": [sideloaded]}})
    add_lutris_game(home, "Slug", f"game: {{exe: '{exes['c']}'}}")
    return {game.launcher: game.entry for game in list_games().games}


@pytest.mark.parametrize(
    ("launcher", "cover"),
    [
        ("steam", ".local/share/Steam/appcache/librarycache/10_library_600x900.jpg"),
        ("steam", ".local/share/Steam/appcache/librarycache/10/library_600x900.jpg"),
        ("steam", ".local/share/Steam/appcache/librarycache/10/5e1f/library_600x900.jpg"),
        ("steam-shortcut", ".local/share/Steam/userdata/1001/config/grid/2147483649p.png"),
        ("heroic", f".config/heroic/images-cache/{hashlib.sha256(ART.encode()).hexdigest()}"),
        ("lutris", ".local/share/lutris/coverart/slug.jpg"),
    ],
)
def test_a_cover_comes_from_the_launchers_own_cache(home, entries, launcher, cover):
    assert cover_of(entries[launcher]) is None
    write_tree(home, {cover: b"picture"})
    assert cover_of(entries[launcher]).samefile(home / cover)


def test_each_game_is_started_through_its_launchers_link(entries, monkeypatch):
    opened = []
    monkeypatch.setattr(os, "startfile", lambda link, cwd: opened.append(link), raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: opened.append(command[1]))
    for launcher in ("steam", "steam-shortcut", "heroic", "lutris"):
        starting.play(entries[launcher])
    assert opened == [
        "steam://rungameid/10",
        f"steam://rungameid/{0x80000001_02000000}",
        "heroic://launch/b%20c",
        "lutris:rungame/slug",
    ]


def test_our_shortcut_is_added_once_while_steam_is_closed_and_leaves_the_players_alone(steam, running):
    steam.set_shortcuts({"appid": 5, "AppName": "d4r", "Exe": "theirs"})
    original = steam.shortcuts.read_bytes()
    running.start("steam")
    with pytest.raises(D4rError) as error:
        starting.add_steam_shortcut("d4r", ["new", "--gui"])
    assert (error.value.id, steam.shortcuts.read_bytes()) == ("launch.steam-running", original)

    running.clear()
    for program in ("old", "new", "new"):
        starting.add_steam_shortcut("d4r", [program, "--gui"])
    listed = binary_vdf.parse(steam.shortcuts.read_bytes()).find("shortcuts").children
    assert [(node.key, node.text("Exe"), node.text("LaunchOptions")) for node in listed] == [
        ("0", "theirs", ""),
        ("1", '"new"', "--gui"),
    ]
    assert [starting.remove_steam_shortcut("d4r") for _ in range(2)] == [True, False]
    assert steam.shortcuts.read_bytes() == original
