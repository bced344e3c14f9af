"""The launcher files that other people captured on their machines."""

import shutil
from pathlib import Path

import pytest

from d4r_installer.games import launchers
from d4r_installer.games.formats import binary_vdf
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.proton import proton_of
from d4r_installer.games.launchers.reading import Scan
from d4r_installer.games.launchers.shortcuts import shortcuts_in
from d4r_installer.games.launchers.steam import config_folders, listed_libraries
from d4r_installer.games.locate import locate
from support.launchers import update
from support.needs import reference_data
from support.trees import write_tree

FOUR = ["c/Program Files (x86)/Steam", "d/SteamLibrary", "e/SteamLibrary", "f/SteamLibrary"]
DRIVES = ["C:/Program Files (x86)/Steam", "D:/SteamLibrary", "E:/SteamLibrary", "F:/SteamLibrary"]


def captured(name):
    return reference_data(name).read_bytes()


@pytest.fixture
def recorded(monkeypatch):
    """The entries as the readers make them: the folders that they name are on other machines."""
    entries = []
    monkeypatch.setattr(Scan, "add", lambda scan, entry: entries.append(entry))
    return entries


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("new-windows-many-drives", DRIVES),
        ("new-with-contentstatsid", DRIVES[:2]),
        ("new-four-libraries", FOUR),
        ("old-flat", FOUR),
        ("old-no-extra-library", []),
        ("old-empty-path", []),
        ("marker-libraryfolder", []),
    ],
)
def test_library_lists(tmp_path, name, paths):
    write_tree(tmp_path, {"config/libraryfolders.vdf": captured(f"steam-libraryfolders/{name}.vdf")})
    scan = Scan()
    assert [path.as_posix() for path, _ in listed_libraries(scan, tmp_path)] == paths
    assert bool(scan.warnings) == name.startswith("marker")


def test_app_manifests(steam, tmp_path, recorded):
    source = reference_data("steam-appmanifest")
    write_tree(steam.root / "steamapps", {file.name: file.read_bytes() for file in source.glob("*.acf")})
    for drive in "df":
        shutil.copytree(source / "same-id-twice" / drive, steam.add_library(tmp_path / drive) / "steamapps")
    [warning] = launchers.scan().warnings
    assert str(tmp_path / "d/steamapps/appmanifest_570.acf") in warning
    assert sorted((int(entry.id), entry.name, entry.root.name) for entry in recorded) == [
        (570, "Dota 2", "dota 2 beta"),
        (4000, "Garry's Mod", "GarrysMod"),
        (202970, "Call of Duty: Black Ops II", "Call of Duty Black Ops II"),
        (230410, "Warframe", "Warframe"),
        (599140, "Graveyard Keeper", "Graveyard Keeper"),
        (763890, "Wildermyth", "Wildermyth"),
        (1091500, "Cyberpunk 2077", "Cyberpunk 2077"),
        (1245620, "ELDEN RING", "ELDEN RING"),
        (1902490, "Aperture Desk Job", "Aperture Desk Job"),
        (2519830, "Resonite", "Resonite"),
    ]


@pytest.mark.parametrize(
    ("name", "app_id", "proton"),
    [
        ("compat-tools", 337340, "proton_7"),
        ("compat-tools", 5, "proton_experimental"),
        ("no-compat-tools", 5, ""),
    ],
)
def test_proton_choices(steam, name, app_id, proton):
    steam.add_game(app_id, "Demo")
    write_tree(steam.root, {"config/config.vdf": captured(f"steam-config/config-{name}.vdf")})
    assert proton_of(locate("demo")) == proton


def test_logins(tmp_path):
    logins = {"config/loginusers.vdf": captured("steam-config/loginusers.vdf")}
    write_tree(tmp_path, {**logins, "userdata/1/": None, "userdata/2/": None})
    assert [config.parent.name for config in config_folders(tmp_path)] == ["2", "1"]


def test_settings_with_no_apps_block(steam):
    original = captured("steam-localconfig/no-apps-block.vdf")
    steam.localconfig.write_bytes(original)
    game = locate(str(steam.add_game(10, "Demo")))
    update(game, Needs({"A": "1"}))
    assert steam.options(10) == "A=1 %command%"
    update(game, Needs())
    assert steam.localconfig.read_bytes() == original


SHORTCUTS = {
    "heroic-appimage": (1, "Grand Theft Auto V", "Heroic-2.3.5_cf081abfafbe599bf048594934dab127.AppImage"),
    "linux-one": (1, "Cave Story+", "legendary"),
    "missing-exe": (1, "MyGame", ""),
    "missing-launchoptions": (1, "MyGame", "undefined"),
    "shortcuts": (3, "Anki", "anki"),
    "shortcuts_different_key_case": (1, "Second Life", "Second Life Viewer.app"),
    "shortcuts_different_order": (1, "The Wolf Among Us", "heroic"),
    "shortcuts_just_gog_moonlighter": (1, "Moonlighter", "start.sh"),
    "steam-rom-manager": (4, "Odd Realm", "OddRealm.exe"),
    "three-scripts": (3, "Fall Guys", "FallGuys_Heroic.sh"),
    "windows-escaped-quotes": (5, "State of Decay 2", "UWPHook.exe"),
    "windows-quoted-options": (1, "Fall Guys", "powershell.exe"),
}


@pytest.mark.parametrize(("name", "wanted"), SHORTCUTS.items(), ids=SHORTCUTS)
def test_shortcuts(name, wanted):
    found = list(shortcuts_in(binary_vdf.parse(captured(f"steam-shortcuts/{name}.vdf"))))
    assert (len(found), found[0].name, found[0].exe.name) == wanted
    assert len({shortcut.id for shortcut in found}) == len(found)


def test_epic_manifests(home, recorded):
    shutil.copytree(reference_data("epic"), home / "ProgramData/Epic/EpicGamesLauncher/Data/Manifests")
    assert launchers.scan().warnings == []
    assert [(entry.name, entry.id[:6], entry.target.as_posix()) for entry in recorded] == [
        ("Void Bastards", "595e35", "E:/SlowEpic/VoidBastards/Void Bastards.exe"),
        ("The Spectrum Retreat", "7b8fb4", "E:/SlowEpic/TheSpectrumRetreat/Spectrum.exe"),
    ]


def test_heroics_files(home, recorded):
    files = {
        "legendaryConfig/legendary/installed.json": "legendary-installed-fixture",
        "gog_store/installed.json": "gog-installed-fixture",
        "GamesConfig/app-1.json": "GamesConfig-app",
    }
    write_tree(
        home / ".config/heroic", {path: captured(f"heroic/{name}.json") for path, name in files.items()}
    )
    assert launchers.scan().warnings == []
    root, prefix = Path("/games/game-1"), Path("/prefixes/game-1")
    assert [(entry.name, entry.id, entry.root, entry.target, entry.prefix) for entry in recorded] == [
        ("game-1", "app-1", root, root / "game-1.exe", prefix),
        ("", "app-1", root, None, prefix),
    ]


def test_lutriss_files(home, recorded):
    files = {
        "pga.db": captured("lutris/pga.db"),
        "games/windows-game.yml": captured("lutris/windows-game.yaml"),
    }
    write_tree(home / ".local/share/lutris", files)
    assert launchers.scan().warnings == []
    [entry] = recorded
    root = Path("/home/deck/Games/service/windows-game/drive_c/game")
    assert (entry.name, entry.root, entry.target) == ("Windows Game", root, root / "YookaLaylee64.exe")
