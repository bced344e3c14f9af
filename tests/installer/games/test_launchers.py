import sqlite3
from contextlib import closing

import pytest

from d4r_installer.games import launchers
from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.needs import needed
from d4r_installer.games.launch.proton import proton_of
from d4r_installer.games.locate import locate
from d4r_runtime.kinds import KINDS
from support.trees import write_tree

EPIC = "ProgramData/Epic/EpicGamesLauncher/Data/Manifests"
XBOX_MARKER = b"RGBX\1\0\0\0" + "XboxGames\0".encode("utf-16-le")


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "Folder", {"bin/game.exe": b""})


def only_entry():
    scan = launchers.scan()
    assert scan.warnings == []
    [entry] = scan.entries
    return entry.name, entry.launcher, entry.id, entry.root, entry.target


@pytest.mark.parametrize(
    ("folder", "launcher"),
    [
        (".config/heroic/legendaryConfig/legendary", "heroic"),
        (".var/app/com.heroicgameslauncher.hgl/config/heroic/legendaryConfig/legendary", "heroic"),
        ("heroic/legendaryConfig/legendary", "heroic"),
        (".config/legendary", "legendary"),
    ],
)
def test_epic_games_of_heroic_and_legendary_are_listed_without_add_ons(home, root, folder, launcher):
    game = {"title": "Demo", "install_path": str(root), "executable": "bin\\game.exe", "platform": "Windows"}
    write_tree(home / folder, {"installed.json": {"app": game, "dlc": {**game, "is_dlc": True}, "odd": 3}})
    assert only_entry() == ("Demo", launcher, "app", root, root / "bin/game.exe")


def test_heroics_gog_games_take_their_title_from_the_game_or_else_its_folder(home, root):
    game = {
        "appName": "42",
        "install_path": str(root),
        "platform": "windows",
        "executable": "",
        "version": None,
    }
    native = {**game, "appName": "43", "platform": "linux"}
    write_tree(home, {".config/heroic/gog_store/installed.json": {"installed": [game, native]}})
    assert only_entry() == ("Folder", "heroic", "42", root, None)
    tasks = [{"path": "manual.pdf"}, {"path": "bin\\game.exe", "isPrimary": True}]
    write_tree(root, {"goggame-42.info": {"name": "Demo", "playTasks": tasks}})
    assert only_entry() == ("Demo", "heroic", "42", root, root / "bin/game.exe")


def test_a_record_with_no_folder_is_a_warning_that_names_it(home):
    write_tree(home, {".config/legendary/installed.json": {"Sugar": {"title": "Demo"}}})
    [warning] = launchers.scan().warnings
    assert warning.endswith("installed.json names no folder for Sugar.")


def test_heroics_sideloaded_games_are_listed(home, root):
    game = {"app_name": "x1", "title": "Demo", "install": {"executable": str(root / "bin/game.exe")}}
    write_tree(home, {".config/heroic/sideload_apps/library.json": {"games": [game, {"title": "A web app"}]}})
    assert only_entry() == ("Demo", "heroic", "x1", root, root / "bin/game.exe")


def test_heroics_amazon_games_and_their_settings_are_read(home, root):
    settings = {"enviromentOptions": [{"key": "A", "value": "1"}], "autoInstallDxvkNvapi": False}
    files = {
        "nile_config/nile/installed.json": [{"id": "amzn1", "path": str(root)}],
        "GamesConfig/amzn1.json": {"amzn1": {**settings, "wineVersion": {"name": "GE-Proton11-3"}}},
    }
    write_tree(home / ".config/heroic", files)
    game = locate("amzn1")
    assert variables_of(game) == {"A": "1"}
    assert needed(game, KINDS["L"], boots=True).variables == {"PROTON_FORCE_NVAPI": "1"}
    assert proton_of(game) == "GE-Proton11-3"


def test_epic_manifests_are_listed_without_add_ons_and_unfinished_installs(home, root):
    item = {
        "DisplayName": "Demo",
        "AppName": "a",
        "InstallLocation": str(root),
        "LaunchExecutable": "bin/game.exe",
    }
    others = {
        "b.item": {**item, "AppCategories": ["addons"]},
        "c.item": {**item, "bIsIncompleteInstall": True},
    }
    write_tree(home / EPIC, {"a.item": item, **others})
    assert only_entry() == ("Demo", "epic", "a", root, root / "bin/game.exe")


def lutris_database(folder, *rows):
    with closing(sqlite3.connect(write_tree(folder, {}) / "pga.db")) as database, database:
        database.execute("CREATE TABLE games (name, slug, runner, directory, installed, configpath)")
        database.executemany("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?)", rows)


@pytest.mark.parametrize(
    ("data", "config"),
    [
        (".local/share/lutris", ".config/lutris"),
        (".local/share/lutris", ".local/share/lutris"),
        (".var/app/net.lutris.Lutris/data/lutris", ".var/app/net.lutris.Lutris/config/lutris"),
    ],
)
def test_lutris_games_are_found_by_their_exe_and_not_their_prefix(home, root, data, config):
    prefix, exe = str(root.parent), root / "bin/game.exe"
    rows = [("Demo", "demo", "wine", prefix, 1, "d"), ("Gone", "g", "wine", prefix, 0, "d")]
    lutris_database(home / data, *rows, ("Native", "n", "linux", prefix, 1, "d"))
    settings = f"""
script: {{game: {{exe: $GAMEDIR/template.exe}}}}
game: {{exe: '{exe}'}}
system: {{env: {{A: 1}}}}
wine: {{version: GE-Proton10-1, overrides: {{winmm: 'n,b'}}}}
"""
    write_tree(home / config, {"games/d.yml": settings})
    assert only_entry() == ("Demo", "lutris", "demo", root, exe)
    assert variables_of(locate("demo")) == {"A": "1", "WINEDLLOVERRIDES": "winmm=n,b"}
    assert proton_of(locate("demo")) == "GE-Proton10-1"


@pytest.mark.parametrize("damage", ["game: [", "[" * 600])
def test_a_lutris_game_with_damaged_settings_falls_back_on_its_directory(home, root, damage):
    lutris_database(home / ".local/share/lutris", ("Demo", "demo", "wine", str(root), 1, "d"))
    write_tree(home, {".config/lutris/games/d.yml": damage})
    scan = launchers.scan()
    assert [entry.root for entry in scan.entries] == [root]
    assert "d.yml" in scan.warnings[0]


def test_xbox_games_are_found_through_the_drives_marker(home):
    config = """<Game><Identity Name="Studio.Demo"/><ShellVisuals DefaultDisplayName="ms-resource:Title"/>
        <ExecutableList><Executable Name="bin\\game.exe"/></ExecutableList></Game>"""
    files = {"Demo/Content/MicrosoftGame.config": config, "Pack/Content/MicrosoftGame.config": "<Game/>"}
    root = write_tree(home / "drive/XboxGames", {**files, "GameSave/": None}) / "Demo/Content"
    write_tree(home / "drive", {".GamingRoot": XBOX_MARKER})
    assert only_entry() == ("Demo", "xbox", "Studio.Demo", root, root / "bin/game.exe")


@pytest.mark.parametrize("damage", [b"\0\xff" * 40, b'{"a": ', b"[" * 100_000], ids=["binary", "cut", "deep"])
def test_each_launchers_damaged_file_is_named_and_hides_no_other_game(home, steam, damage):
    steam.add_game(10, "Good")
    files = [
        ".config/heroic/gog_store/installed.json",
        ".config/heroic/nile_config/nile/installed.json",
        ".config/heroic/sideload_apps/library.json",
        ".config/legendary/installed.json",
        ".local/share/lutris/pga.db",
        f"{EPIC}/a.item",
        "drive/XboxGames/A/Content/MicrosoftGame.config",
        steam.shortcuts.relative_to(home).as_posix(),
    ]
    write_tree(home, {**dict.fromkeys(files, damage), "drive/.GamingRoot": XBOX_MARKER})
    scan = launchers.scan()
    assert [entry.name for entry in scan.entries] == ["Good"]
    assert sorted(warning.partition(" was skipped")[0] for warning in scan.warnings) == sorted(
        str(home / file) for file in files
    )


@pytest.mark.parametrize("odd", [None, 7, True, [], {"a": 1}, "", "\0", "\ud800"], ids=ascii)
def test_fields_of_the_wrong_type_never_end_a_scan(home, root, odd):
    fields = (
        "title",
        "executable",
        "platform",
        "version",
        "app_name",
        "DisplayName",
        "AppCategories",
        "install",
    )
    record = {**dict.fromkeys(fields, odd), "install_path": str(root), "InstallLocation": str(root)}
    files = {
        ".config/heroic/legendaryConfig/legendary/installed.json": {"a": record, "b": {"install_path": odd}},
        ".config/heroic/gog_store/installed.json": {"installed": odd},
        ".config/heroic/sideload_apps/library.json": {"games": [odd, record]},
        f"{EPIC}/a.item": record,
    }
    write_tree(home, files)
    assert [entry.root for entry in launchers.distinct(launchers.scan().entries)] == [root]
