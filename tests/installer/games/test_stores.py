"""Stores inside a Wine prefix, reached through Lutris, Bottles and Steam's shortcuts."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_installer.games import launchers
from d4r_installer.games.formats import protobuf, wine_registry
from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.locate import locate
from support.launchers import add_lutris_game, battle_net_product, proto, update, wine_reg
from support.trees import write_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Wine prefixes are for Linux")

UBISOFT = "Program Files (x86)/Ubisoft/Ubisoft Game Launcher"
INSTALLS = r"Software\Wow6432Node\Ubisoft\Launcher\Installs"
UNINSTALL = r"Software\Microsoft\Windows\CurrentVersion\Uninstall"
CLEANUP = r'"C:\Program Files\Common Files\EAInstaller\Racer\Cleanup.exe" uninstall_game'
FOLDERS = {
    "Far Away": f"{UBISOFT}/games/Far Away",
    "Mirage é": f"{UBISOFT}/games/Mirage é",
    "Racer™": "Program Files/EA Games/Racer",
    "Dungeon IV": "Games/Dungeon IV",
    "Wake": "Epic Games/Wake",
}


def make_prefix(folder):
    keys = {
        rf"{INSTALLS}\11": {"InstallDir": f"C:/{FOLDERS['Far Away'].upper()}/"},
        rf"{INSTALLS}\11\More": {"InstallDir": "C:/windows"},
        rf"{INSTALLS}\22": {"InstallDir": f"C:/{FOLDERS['Mirage é']}/"},
        rf"{UNINSTALL}\{{A}}": {
            "DisplayName": "Racer™",
            "InstallLocation": "C:\\Program Files\\EA Games\\Racer\\",
            "UninstallString": CLEANUP,
        },
        rf"{UNINSTALL}\Other": {"InstallLocation": r"C:\windows", "UninstallString": "unins.exe"},
    }
    products = [("agent", "C:/windows", 1), ("fenris", "C:/Games/Dungeon IV", 1), ("queued", "C:/Games", 0)]
    item = {"DisplayName": "Wake", "AppName": "Heron", "InstallLocation": r"C:\Epic Games\Wake"}
    files = {
        "windows/": None,
        f"{UBISOFT}/UbisoftConnect.exe": b"",
        "ProgramData/Battle.net/Agent/product.db": b"".join(battle_net_product(*each) for each in products),
        "ProgramData/Epic/EpicGamesLauncher/Data/Manifests/a.item": item,
    }
    write_tree(folder / "drive_c", files | {f"{path}/game.exe": b"" for path in FOLDERS.values()})
    return write_tree(folder, {"system.reg": wine_reg(keys)})


@pytest.fixture
def prefix(tmp_path):
    return make_prefix(tmp_path / "ubisoft-connect")


def through_lutris(home, prefix, name, arguments):
    game = {"exe": f"{prefix}/drive_c/{UBISOFT}/UbisoftConnect.exe", "args": arguments, "prefix": str(prefix)}
    return add_lutris_game(home, name, json.dumps({"game": game}), prefix)


def test_every_stores_games_are_read_from_the_prefixs_own_records(home):
    prefix = make_prefix(home / ".wine")
    scan = launchers.scan()
    assert scan.warnings == []
    assert {entry.name: entry.root for entry in scan.entries} == {
        name: prefix / "drive_c" / path for name, path in FOLDERS.items()
    }
    ids = [("epic", "Heron"), ("ubisoft", "11"), ("ubisoft", "22"), ("ea", "{A}"), ("battle.net", "fenris")]
    assert [(entry.launcher, entry.id) for entry in scan.entries] == ids


@pytest.mark.parametrize(
    ("name", "arguments", "game"),
    [
        ("Mine", "uplay://launch/22", "Mirage é"),
        ("Mine", "com.epicgames.launcher://apps/ns%3A12%3AHeron?action=launch", "Wake"),
        ("Mine", '--exec="launch Fenris"', "Dungeon IV"),
        ("Racer", "origin2://game/launch?offerIds=1", "Racer™"),
    ],
)
def test_a_lutris_game_whose_exe_is_its_stores_gets_its_own_folder(home, prefix, name, arguments, game):
    through_lutris(home, prefix, "Ubisoft Connect", "")
    file = through_lutris(home, prefix, name, arguments)
    for query in (name.lower(), str(prefix / "drive_c" / FOLDERS[game])):
        found = locate(query)
        assert (found.folder, found.entry.settings) == (prefix / "drive_c" / FOLDERS[game], file)


def test_where_nothing_names_the_folder_it_is_asked_for_and_no_neighbour_is_taken(home, prefix):
    through_lutris(home, prefix, "Unlisted", "uplay://launch/99")
    refusals = {"Unlisted": "game.folder-unknown"}
    refusals |= dict.fromkeys(map(str, (prefix, prefix / "drive_c" / UBISOFT)), "game.many-in-folder")
    for query, refusal in refusals.items():
        with pytest.raises(D4rError) as error:
            locate(query)
        assert error.value.id == refusal


@pytest.mark.parametrize(
    ("exe", "neighbour"),
    [
        ("Rockstar Games/Launcher/Launcher.exe", "Rockstar Games/Heist/Heist.exe"),
        ("Arcade/ArcadeLauncher.exe", "Arcade/Games/Heist/Heist.exe"),
        ("windows/command/start.exe", "windows/command/other.exe"),
        ("users/me/Start Menu/Western.lnk", "users/me/Start Menu/Heist.exe"),
    ],
)
def test_what_only_starts_a_game_is_not_taken_for_the_games_beside_it(home, prefix, exe, neighbour):
    drive = write_tree(prefix / "drive_c", {exe: b"", neighbour: b""})
    add_lutris_game(home, "Western", json.dumps({"game": {"exe": f"{drive}/{exe}"}}))
    with pytest.raises(D4rError) as error:
        locate("western")
    assert error.value.id == "game.folder-unknown"


def test_games_that_one_shortcut_to_a_store_starts_share_its_launch_options(steam):
    prefix = make_prefix(steam.root / "steamapps/compatdata/77/pfx")
    steam.set_shortcuts(
        {"appid": 77, "AppName": "Ubi", "Exe": f'"{prefix}/drive_c/{UBISOFT}/UbisoftConnect.exe"'}
    )
    first, second = locate("far away"), locate("mirage")
    for game, name in ((first, "A"), (second, "B")):
        (game.folder / ".d4r").mkdir()
        update(game, Needs({name: "1"}))
    assert variables_of(first) == {"A": "1", "B": "1"}
    update(first, Needs())
    assert variables_of(second) == {"B": "1"}


@pytest.mark.parametrize("data", [".local/share", ".var/app/com.usebottles.bottles/data"])
def test_a_bottles_programs_and_stores_are_listed_and_its_settings_only_read(home, tmp_path, data):
    bottle = make_prefix(home / data / "bottles/bottles/Gaming")
    write_tree(bottle, {"drive_c/Solo/bin/solo.exe": b""})
    outside = write_tree(tmp_path / "Outside", {"out.exe": b""})
    saved = f"""
External_Programs:
  a: {{name: Solo, path: 'C:\\solo\\bin\\solo.exe'}}
  b: {{name: Outside, path: {outside}/out.exe}}
  c: {{name: Ubisoft Connect, path: 'C:/{UBISOFT}/UbisoftConnect.exe'}}
Environment_Variables: {{A: '1'}}
"""
    write_tree(bottle, {"bottle.yml": saved})
    assert {entry.name for entry in launchers.scan().entries} == {"Solo", "Outside", *FOLDERS}
    assert locate("solo").root == bottle / "drive_c/Solo"
    assert update(locate("far away"), Needs({"A": "1"})) == []
    [change] = update(locate("solo"), Needs({"A": "1"}, ("winmm",)))
    assert (change.state, change.launcher, (bottle / "bottle.yml").read_text()) == (
        "by hand",
        "Bottles",
        saved,
    )


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.text('\\"[]\nx1é')


@settings(max_examples=60)
@given(NAMES)
def test_any_text_in_a_wine_registry_is_read_as_it_was_written(value):
    data = wine_reg({r"A\b": {"One": value, "Two": "2"}, r"A\b\c": {"Three": "3"}, r"Ab\d": {}})
    assert list(wine_registry.subkeys(data, "a")) == [("b", {"one": value, "two": "2"})]


@settings(max_examples=100)
@given(NAMES, st.integers(0, 40), st.binary(max_size=3))
def test_a_protobuf_message_is_read_back_and_damage_gives_a_value_or_a_clear_error(value, at, junk):
    message = proto(7, 300) + proto(3, proto(2, b"x" * 200) + proto(1, value.encode()))
    assert protobuf.text(message, 3, 1) == value
    try:
        outcome = type(protobuf.text(message[:at] + junk + message[at + 1 :], 3, 1))
    except ValueError as error:
        outcome = str(error).split()[0]
    assert outcome in (str, "it")
