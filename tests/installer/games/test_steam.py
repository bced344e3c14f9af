import io
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.games import launchers
from d4r_installer.games.formats.appinfo import read_apps
from d4r_installer.games.launchers.reading import MAX_FILE_BYTES
from d4r_installer.games.launchers.steam import config_folders
from d4r_installer.games.library import list_games
from d4r_installer.games.locate import locate
from support.errors import refused
from support.launchers import Steam, app_info, text_vdf
from support.trees import write_tree

posix = pytest.mark.skipif(os.name == "nt", reason="needs links or pipes")


def names(scan=None):
    return sorted(entry.name for entry in (scan or launchers.scan()).entries)


@pytest.mark.parametrize(
    "place",
    [
        ".local/share/Steam",
        ".steam/steam",
        ".steam/debian-installation",
        ".var/app/com.valvesoftware.Steam/.local/share/Steam",
        ".var/app/com.valvesoftware.Steam/data/Steam",
        "snap/steam/common/.local/share/Steam",
    ],
)
def test_native_flatpak_and_snap_steam_are_found(home, place):
    root = Steam(home, place).add_game(10, "Demo")
    [entry] = launchers.scan().entries
    assert (entry.name, entry.launcher, entry.id, entry.root) == ("Demo", "steam", "10", root)
    assert locate("10").settings == root.parents[2]


@posix
def test_roots_that_link_to_one_folder_are_read_once(home, steam):
    steam.add_game(10, "Demo")
    (home / ".steam").mkdir()
    for name in ("root", "steam"):
        (home / ".steam" / name).symlink_to(steam.root)
    assert names() == ["Demo"]


@pytest.mark.parametrize(
    "damage", [bytes(1000), b"", b'"AppState" {', b"\xff\xfe\x01", b'"AppState" { "appid" "20" }']
)
def test_a_damaged_manifest_is_named_and_the_scan_goes_on(steam, damage):
    steam.add_game(30, "Good")
    write_tree(steam.root, {"steamapps/appmanifest_20.acf": damage})
    scan = launchers.scan()
    assert names(scan) == ["Good"]
    [warning] = scan.warnings
    assert "appmanifest_20.acf" in warning


@posix
def test_a_pipe_a_folder_or_a_huge_file_in_a_manifests_place_is_not_read(steam):
    apps = write_tree(steam.root / "steamapps", {"appmanifest_1.acf/": None, "appmanifest_2.acf": b""})
    os.truncate(apps / "appmanifest_2.acf", MAX_FILE_BYTES + 1)
    os.mkfifo(apps / "appmanifest_3.acf")
    causes = [warning.rpartition(": ")[2] for warning in launchers.scan().warnings]
    assert causes == ["it is not a file.", "it is larger than 64 MiB.", "it is not a file."]


def test_a_manifest_with_no_name_or_id_falls_back_on_its_folder_and_file_name(steam):
    manifest = text_vdf({"appstate": {"InstallDir": "some game"}})
    write_tree(steam.root, {"steamapps/appmanifest_20.acf": manifest, "steamapps/common/Some Game/": None})
    [entry] = launchers.scan().entries
    assert (entry.name.lower(), entry.id) == ("some game", "20")


def test_control_characters_in_a_title_never_reach_the_terminal(steam):
    steam.add_game(10, "Demo\x1b[2J\nTwo", folder="Demo")
    assert names() == ["Demo [2J Two"]


APPS = {
    5: {"type": "Tool", "name": "Workbench"},
    10: {"type": "game", "category": {"category_2": 1, "category_80": 1}},
    20: {"type": "GAME", "category": {"category_8": 1}},
}


@pytest.mark.parametrize("version", [0x28, 0x29])
def test_vac_is_found_in_steams_cache_of_app_data(steam, version):
    write_tree(steam.root, {"appcache/appinfo.vdf": app_info(APPS, version)})
    for app_id in (10, 20, 30):
        steam.add_game(app_id, f"Game {app_id}")
    assert [bool(locate(app_id).anti_cheat) for app_id in ("10", "20", "30")] == [False, True, False]
    assert [game.anti_cheat for game in list_games().games] == [(), ("Valve Anti-Cheat",), ()]


@pytest.mark.parametrize(
    "data", [app_info(APPS, 0x99), app_info(APPS)[:90], b""], ids=["newer", "cut", "empty"]
)
def test_unusable_app_data_is_a_warning_and_valves_own_games_are_still_known(steam, data):
    steam.add_game(730, "Shooter")
    write_tree(steam.root, {"appcache/appinfo.vdf": data})
    for found in (list_games(), locate("730")):
        [warning] = found.warnings
        assert "appinfo.vdf" in warning
    assert locate("730").anti_cheat == (("Valve Anti-Cheat", "Steam app 730"),)


@settings(max_examples=100)
@given(st.sampled_from([0x28, 0x29]), st.integers(0, 450), st.binary(max_size=4))
def test_damaged_app_data_gives_answers_or_a_clear_error(version, at, junk):
    data = app_info(APPS, version)
    try:
        found = dict(read_apps(io.BytesIO(data[:at] + junk + data[at + len(junk) :]), {10, 20}))
    except ValueError:
        found = {}
    assert found.keys() <= {10, 20}
    assert junk or found == {10: ("game", False), 20: ("game", True)}


@pytest.mark.parametrize(("kit", "apps"), [("Workbench", APPS), ("Demo: Creation Kit", {})])
def test_a_kit_in_a_games_folder_is_listed_and_never_stands_for_the_game(steam, kit, apps):
    write_tree(steam.root, {"appcache/appinfo.vdf": app_info(apps)})
    steam.add_game(5, kit, folder="Demo")
    root = steam.add_game(10, "Demo Game", folder="Demo")
    assert sorted(game.id for game in list_games().games) == ["10", "5"]
    assert [locate(query).id for query in (str(root), "demo", "5")] == ["10", "10", "5"]


def test_naming_a_tool_in_a_vac_games_folder_is_no_way_round(steam):
    steam.add_game(730, "Shooter")
    steam.add_game(745, "Shooter SDK", folder="Shooter")
    assert locate("745").anti_cheat == (("Valve Anti-Cheat", "Steam app 730"),)


def test_the_player_says_which_of_two_games_in_one_folder_is_meant(steam):
    steam.add_game(9, "Demo")
    root = steam.add_game(10, "Demo: Episode One", folder="Demo")
    assert locate(str(root), choose=lambda question, options: 1).id == "10"
    assert "share" in locate(str(root)).warnings[0]


def test_a_renamed_card_lists_its_games_once_and_its_old_path_as_unavailable(steam, tmp_path):
    steam.add_game(10, "Demo", library=tmp_path / "new")
    cards = {
        str(n): {"path": tmp_path / name, "contentid": "77"} for n, name in enumerate(("old", "new", "new"))
    }
    listed = write_tree(steam.root, {"steamapps/libraryfolders.vdf": text_vdf({"libraryfolders": cards})})
    before = (listed / "steamapps/libraryfolders.vdf").read_bytes()
    scan = launchers.scan()
    assert names(scan) == ["Demo"]
    [warning] = scan.warnings
    assert f"{tmp_path / 'old'} is unavailable" in warning
    assert (listed / "steamapps/libraryfolders.vdf").read_bytes() == before


def test_one_drive_under_two_letters_is_read_once(steam, tmp_path):
    steam.add_game(10, "Demo", library=tmp_path / "d")
    shutil.copytree(tmp_path / "d", tmp_path / "e")
    drives = {str(n): {"path": tmp_path / name, "contentid": "77"} for n, name in enumerate("de")}
    write_tree(steam.root, {"steamapps/libraryfolders.vdf": text_vdf({"libraryfolders": drives})})
    assert names() == ["Demo"]


def test_an_old_library_list_and_folder_spelling_are_understood(steam, tmp_path):
    steam.add_game(10, "In the root")
    steam.add_game(20, "Elsewhere", library=tmp_path)
    (tmp_path / "steamapps").rename(tmp_path / "SteamApps")
    old = {"LibraryFolders": {"ContentStatsID": "-5", "1": tmp_path, "2": ""}}
    write_tree(steam.root, {"steamapps/libraryfolders.vdf": text_vdf(old)})
    assert names() == ["Elsewhere", "In the root"]


def test_a_damaged_library_list_still_leaves_the_roots_games(steam):
    steam.add_game(10, "Demo")
    write_tree(steam.root, {"steamapps/libraryfolders.vdf": b"}"})
    scan = launchers.scan()
    assert names(scan) == ["Demo"]
    assert "libraryfolders.vdf" in scan.warnings[0]


def test_tools_and_queued_downloads_are_not_games(steam):
    for app_id, name in enumerate(
        ["Proton 9.0", "Proton Experimental", "Steam Linux Runtime 3.0", "Proton Bus"]
    ):
        steam.add_game(app_id, name)
    shutil.rmtree(steam.add_game(50, "Queued", StateFlags=1026))
    scan = launchers.scan()
    assert (names(scan), scan.warnings) == (["Proton Bus"], [])


def test_the_account_that_logged_in_last_comes_first(steam):
    steam.add_account("2002")
    steam.add_account("3003")
    times = {1001: 5, 2002: 9, 3003: 7, 4004: 99}
    users = {str(76561197960265728 + account): {"Timestamp": time} for account, time in times.items()}
    write_tree(steam.root, {"config/loginusers.vdf": text_vdf({"users": users})})
    assert [config.parent.name for config in config_folders(steam.root)] == ["2002", "3003", "1001"]


def shortcut(tmp_path, folder, **fields):
    return {"Exe": f'"{write_tree(tmp_path / folder, {"game.exe": b""}) / "game.exe"}"', **fields}


def test_shortcut_keys_are_read_in_any_letter_case(steam, tmp_path):
    spellings = ["AppName", "appName", "appname"]
    steam.set_shortcuts(*(shortcut(tmp_path, str(n), **{key: key}) for n, key in enumerate(spellings)))
    assert names() == spellings


def test_a_shortcut_to_another_launcher_or_a_native_program_is_not_a_game(steam, tmp_path):
    write_tree(tmp_path, {"powershell.exe": b"", "start.sh": b""})
    steam.set_shortcuts({"Exe": str(tmp_path / "powershell.exe")}, {"Exe": str(tmp_path / "start.sh")}, {})
    scan = launchers.scan()
    assert (scan.entries, scan.warnings) == ([], [])


def test_two_games_of_one_name_are_told_apart_by_id_or_path(steam, tmp_path):
    steam.set_shortcuts(
        *(shortcut(tmp_path, name, AppName="Demo", appid=n) for n, name in ((11, "a"), (22, "b")))
    )
    with refused("game.ambiguous", "matches 2 games") as error:
        locate("demo")
    assert all(str(tmp_path / name) in str(error.value) for name in "ab")
    assert locate("22").root == tmp_path / "b"
    assert locate(str(tmp_path / "a")).id == "11"
