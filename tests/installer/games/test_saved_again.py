"""The launchers' files, saved again as editors and Windows save them."""

import json
import os

import pytest

from d4r_installer.games import launchers
from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.locate import locate
from support.launchers import add_lutris_game, update, wine_reg
from support.trees import read_tree, write_tree

linux = pytest.mark.skipif(os.name == "nt", reason="Wine and launch options are for Linux")

FILES = {"game.exe": b"", ".d4r/": None}
NEEDS = Needs({"A": "1"}, ("version",), gpu_scheduling=True)
SAVES = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "padded": lambda text: text.replace("\n", " \n").rstrip("\n").encode(),
}


def as_json(document):
    return json.dumps(document, indent=2, ensure_ascii=False)


@pytest.fixture(params=SAVES)
def save_all(request, home):
    def save():
        for file in home.rglob("*"):
            if file.suffix in (".vdf", ".acf", ".json", ".yml", ".item", ".reg"):
                file.write_bytes(SAVES[request.param](file.read_text("utf-8")))

    return save


def test_steams_heroics_and_epics_games_are_found(home, steam, save_all):
    roots = {name: write_tree(home / name, FILES) for name in ("Héros™", "Épique")}
    roots["Ragnarök™"] = steam.add_game(10, "Ragnarök™", library=steam.add_library(home / "Bücherei"))
    heroic = {"h": {"title": "Héros™", "install_path": str(roots["Héros™"])}}
    epic = {"DisplayName": "Épique", "AppName": "e", "InstallLocation": str(roots["Épique"])}
    files = {
        ".config/heroic/legendaryConfig/legendary/installed.json": as_json(heroic),
        "ProgramData/Epic/EpicGamesLauncher/Data/Manifests/e.item": as_json(epic),
    }
    write_tree(home, files)
    save_all()
    scan = launchers.scan()
    assert ({entry.name: entry.root for entry in scan.entries}, scan.warnings) == (roots, [])
    assert locate(str(roots["Ragnarök™"])).id == "10"


@linux
def test_a_bottles_programs_and_the_games_in_its_registry_are_found(home, save_all):
    files = {
        "bottle.yml": "External_Programs:\n  a:\n    name: Café\n    path: C:/Café/game.exe\n",
        "system.reg": wine_reg({r"Software\Ubisoft\Launcher\Installs\5": {"InstallDir": "C:/Über/"}}),
        "drive_c/Café/game.exe": b"",
        "drive_c/Über/game.exe": b"",
    }
    write_tree(home / ".local/share/bottles/bottles/b", files)
    save_all()
    scan = launchers.scan()
    assert ([entry.root.name for entry in scan.entries], scan.warnings) == (["Café", "Über"], [])


@linux
def test_our_settings_go_in_and_leave_every_byte_as_it_was(home, steam, save_all):
    steam.add_game(10, "Demo", FILES)
    steam.set_options(10, "MINE=1 %command% -name Zoë")
    prefix = write_tree(steam.root / "steamapps/compatdata/10/pfx", {"system.reg": wine_reg({"A": {}})})
    own = {"launcherArgs": "Zoë", "enviromentOptions": [{"key": "MINE", "value": "1"}]}
    files = {
        "nile_config/nile/installed.json": [{"id": "h", "path": str(write_tree(home / "H", FILES))}],
        "GamesConfig/h.json": as_json({"h": own | {"winePrefix": str(prefix)}}),
    }
    write_tree(home / ".config/heroic", files)
    exe = write_tree(home / "L", FILES) / "game.exe"
    lutris = f"game:\n  exe: {exe}\n  prefix: {prefix}\nsystem:\n  name: Zoë\n  env:\n    MINE: '1'\n"
    add_lutris_game(home, "Other", lutris)
    save_all()
    before = read_tree(home)
    for game in map(locate, ("10", "h", "other")):
        assert [change.state for change in update(game, NEEDS)] == ["written"] * 2
        assert variables_of(game) == {"MINE": "1", "A": "1", "WINEDLLOVERRIDES": "version=n,b"}
        for name, data in read_tree(home).items():
            assert data[:2] == before.get(name, data)[:2]
        update(game, Needs())
        assert before.items() <= read_tree(home).items()


def save_in_a_code_page(home):
    for file in home.rglob("*"):
        if file.suffix in (".vdf", ".acf", ".json", ".yml"):
            file.write_bytes(file.read_text("utf-8").encode("cp1252"))


@linux
def test_a_path_in_a_code_page_is_not_guessed_and_the_warning_says_why(home, steam):
    steam.add_game(10, "Demo", library=steam.add_library(home / "Bücherei"))
    heroic = {"h": {"title": "Hero", "install_path": str(write_tree(home / "Héros", FILES))}}
    files = {
        ".config/heroic/legendaryConfig/legendary/installed.json": as_json(heroic),
        ".local/share/bottles/bottles/b/bottle.yml": "Name: Café\n",
    }
    save_in_a_code_page(write_tree(home, files))
    scan = launchers.scan()
    assert (scan.entries, ["UTF-8" in warning for warning in scan.warnings]) == ([], [True] * 3)


@linux
def test_other_text_in_a_code_page_hides_no_game_and_keeps_its_bytes(home, steam):
    root = steam.add_game(10, "Demo", FILES)
    manifest = steam.root / "steamapps/appmanifest_10.acf"
    manifest.write_text(manifest.read_text().replace("Demo", "Demo™", 1), "utf-8")
    steam.set_options(10, "%command% -name Zoë")
    save_in_a_code_page(home)
    before = read_tree(home)
    assert [(entry.name, entry.root) for entry in launchers.scan().entries] == [("Demo\ufffd", root)]
    game = locate("10")
    assert [change.state for change in update(game, Needs({"A": "1"}))] == ["written"]
    update(game, Needs())
    assert before.items() <= read_tree(home).items()
