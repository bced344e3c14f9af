import pytest

from d4r_base.userdirs import cache_dir
from d4r_installer.games import library
from d4r_installer.games.library import Listed, list_games
from support.trees import write_tree

FILES = {"bin/game.exe": b"", "Launcher.exe": b"", "deep/er/NVNGX_DLSS.dll": b"", "BattlEye/": None}


def test_each_game_is_listed_with_its_exe_dlss_and_anti_cheat(steam):
    full, bare = steam.add_game(20, "beta", FILES), steam.add_game(10, "Alpha", {})
    assert list_games().games == [
        Listed("Alpha", "steam", "10", bare, None, False, (), ()),
        Listed("beta", "steam", "20", full, full / "bin/game.exe", True, ("BattlEye",), ()),
    ]


def test_a_second_listing_walks_no_game_and_gives_the_same(steam, monkeypatch):
    steam.add_game(10, "Demo", FILES)
    first = list_games()
    monkeypatch.delattr(library, "survey")
    assert list_games() == first


def test_an_update_deep_inside_a_game_is_noticed(steam):
    root = steam.add_game(10, "Demo", FILES)
    list_games()
    (root / "deep/er/NVNGX_DLSS.dll").unlink()
    steam.add_game(10, "Demo", {}, buildid=2)
    assert not list_games().games[0].dlss


def test_an_install_is_seen_at_once_even_if_folder_times_stand_still(steam, monkeypatch):
    monkeypatch.setattr(library, "_stamp", lambda entry, exes: [])
    root = steam.add_game(10, "Demo", FILES)
    list_games()
    (root / ".d4r").mkdir()
    [game] = list_games().games
    assert (game.installs, game.exe) == ((root,), root / "Launcher.exe")
    (root / ".d4r").rmdir()
    assert list_games().games[0].installs == ()


@pytest.mark.parametrize(
    "damage", [lambda data: data[:40], lambda data: b"[]", lambda data: data.replace(b"true", b"0, 0")]
)
def test_a_damaged_cache_is_rebuilt(steam, damage):
    steam.add_game(10, "Demo", FILES)
    first, cache = list_games(), cache_dir() / "games.json"
    cache.write_bytes(damage(cache.read_bytes()))
    assert list_games() == first


def test_installs_that_no_launcher_knows_are_listed_once_by_folder(steam, tmp_path):
    known = steam.add_game(10, "Demo", FILES)
    loose = write_tree(tmp_path / "Loose", {"bin/game.exe": b"", "bin/.d4r/": None})
    games = list_games([known / "bin", loose / "bin", tmp_path / "unplugged"]).games
    assert [(game.name, game.launcher, game.installs) for game in games] == [
        ("Demo", "steam", ()),
        ("Loose", "folder", (loose / "bin",)),
    ]
