"""The launchers that Windows knows through its registry."""

import os
import uuid

import pytest

from d4r_installer.games import launchers
from d4r_installer.games.launchers import xbox
from support.launchers import Steam, battle_net_product
from support.trees import write_tree

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs the Windows registry")


@pytest.fixture
def windows_registry(monkeypatch):
    """The real registry, with both hives moved to scratch keys so that no installed launcher is touched."""
    import winreg

    user, scratch = winreg.HKEY_CURRENT_USER, rf"Software\d4r-suite-test-{uuid.uuid4().hex}"
    hives = {"HKEY_CURRENT_USER": None, "HKEY_LOCAL_MACHINE": None}
    for name in hives:
        hives[name] = winreg.CreateKey(user, rf"{scratch}\{name}")
        monkeypatch.setattr(winreg, name, hives[name])

    def write(path, /, **values):
        hive, _, rest = path.partition("\\")
        with winreg.CreateKey(hives[hive], rest) as key:
            for name, value in values.items():
                winreg.SetValueEx(key, name, 0, winreg.REG_SZ, str(value))

    def delete(path):
        with winreg.OpenKey(user, path) as key:
            while winreg.QueryInfoKey(key)[0]:
                delete(rf"{path}\{winreg.EnumKey(key, 0)}")
        winreg.DeleteKey(user, path)

    yield write
    for hive in hives.values():
        hive.Close()
    delete(scratch)


def listed():
    return [(entry.name, entry.launcher, entry.id, entry.root) for entry in launchers.scan().entries]


@pytest.mark.parametrize(
    ("key", "name", "spell"),
    [
        (r"HKEY_CURRENT_USER\Software\Valve\Steam", "SteamPath", lambda path: path.as_posix().lower()),
        (r"HKEY_LOCAL_MACHINE\SOFTWARE\WOW6432Node\Valve\Steam", "InstallPath", str),
    ],
)
def test_steam_is_found_through_either_key(windows_registry, tmp_path, key, name, spell):
    steam = Steam(tmp_path, "Program Files (x86)/Steam")
    root = steam.add_game(10, "Demo", library=steam.add_library(tmp_path / "Library"))
    assert ("Demo", "steam", "10", root) not in listed()
    windows_registry(key, **{name: spell(steam.root)})
    assert ("Demo", "steam", "10", root) in listed()


def test_epics_manifests_are_found_through_its_key(windows_registry, tmp_path):
    root = write_tree(tmp_path / "Demo", {})
    manifests = write_tree(
        tmp_path / "M", {"a.item": {"DisplayName": "Demo", "AppName": "a", "InstallLocation": str(root)}}
    )
    windows_registry(r"HKEY_CURRENT_USER\Software\Epic Games\EOS", ModSdkMetadataDir=manifests.as_posix())
    assert ("Demo", "epic", "a", root) in listed()


def test_gog_games_are_listed_without_their_add_ons(windows_registry, tmp_path):
    root, games = (
        write_tree(tmp_path / "Folder", {}),
        r"HKEY_LOCAL_MACHINE\SOFTWARE\WOW6432Node\GOG.com\Games",
    )
    windows_registry(rf"{games}\1", gameID="1", gameName="Demo", path=root, dependsOn="")
    windows_registry(rf"{games}\2", gameID="2", gameName="Demo's add-on", path=root, dependsOn="1")
    windows_registry(rf"{games}\3", path=write_tree(tmp_path / "Bare", {}))
    windows_registry(rf"{games}\4")
    assert [game for game in listed() if game[1] == "gog"] == [
        ("Demo", "gog", "1", root),
        ("Bare", "gog", "3", tmp_path / "Bare"),
    ]


def test_the_games_of_ubisoft_ea_and_battle_net_are_listed(windows_registry, home, tmp_path):
    far, racer, dungeon = (write_tree(tmp_path / name, {}) for name in ("Far Away", "Racer", "Dungeon IV"))
    machine = r"HKEY_LOCAL_MACHINE\SOFTWARE\WOW6432Node"
    windows_registry(rf"{machine}\Ubisoft\Launcher\Installs\11", InstallDir=f"{far.as_posix()}/")
    for name, program in (("A", r"EAInstaller\Racer\Cleanup.exe"), ("B", "unins000.exe")):
        key = rf"{machine}\Microsoft\Windows\CurrentVersion\Uninstall\{name}"
        windows_registry(key, DisplayName="Racer™", InstallLocation=racer, UninstallString=program)
    write_tree(home, {"ProgramData/Battle.net/Agent/product.db": battle_net_product("fen", str(dungeon), 1)})
    assert [game for game in listed() if game[1] != "xbox"] == [
        ("Far Away", "ubisoft", "11", far),
        ("Racer™", "ea", "A", racer),
        ("Dungeon IV", "battle.net", "fen", dungeon),
    ]


@pytest.mark.usefixtures("windows_registry")
def test_the_system_drive_is_searched_for_xbox_games():
    assert os.environ.get("SYSTEMDRIVE", "C:").upper() in [drive.drive for drive in xbox.drives()]
