import os
import subprocess
import sys

import pytest

from d4r_base.errors import D4rError
from d4r_installer.games.locate import NoGame, locate, refuse_split_name
from support.errors import refused
from support.pe import pe_file
from support.trees import write_tree

DEEP = "Demo/Binaries/Win64"
UNREAL = {"Demo.exe": b"", f"{DEEP}/Demo-Win64-Shipping.exe": b"", "Demo/Content/Paks/a.pak": b""}
RELEASE = ("d4r/nvngx.dll", "d4r/zluda/libcuda.so")


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "Go, Team! 100% & Söhne's (2)", UNREAL)


@pytest.mark.parametrize("given", ["", "Demo", DEEP, f"{DEEP}/d4r", f"{DEEP}/d4r/runtime"])
def test_the_root_the_exe_folder_and_the_d4r_folder_are_one_game(root, given):
    write_tree(root / DEEP, {"d4r/runtime/d4r-run.exe": b""})
    game = locate(str(root / given))
    assert (game.name, game.root, game.folder, game.warnings) == (root.name, root, root / DEEP, ())


def test_a_relative_folder_gives_absolute_paths(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    assert locate(root.name).folder == root / DEEP


@pytest.mark.parametrize(
    ("given", "id", "message"),
    [("Demo.exe", "game.not-a-folder", "is a file"), ("nowhere", "game.no-folder", "does not exist")],
)
def test_a_file_or_a_missing_folder_is_an_error_that_names_it(root, given, id, message):
    with refused(id, message) as error:
        locate(str(root / given))
    assert str(root / given) in str(error.value)


def test_an_empty_name_is_not_the_working_directory(root, monkeypatch):
    monkeypatch.chdir(root)
    with refused("game.empty-name"):
        locate("")


def test_a_folder_with_no_exe_is_taken_as_given_with_a_warning(tmp_path):
    game = locate(str(tmp_path))
    assert (game.folder, game.exe) == (tmp_path, None)
    assert "no .exe" in game.warnings[0]


def test_a_whole_library_or_home_is_not_one_game(steam, home):
    common = steam.add_game(10, "Demo").parent
    games = write_tree(home / "Games", {"a/a.exe": b"", "b/b.exe": b""})
    for folder in (home, steam.root, common.parent, common, games):
        with refused("game.many-in-folder"):
            locate(str(folder))


@pytest.mark.parametrize(
    ("query", "app_id"),
    [
        ("1091500", "1091500"),
        ("cyberpunk", "1091500"),
        ("2077", "1091500"),
        ("stalker 2", "3"),
        ("RAGNAROK god", "4"),
        ("portal", "5"),
    ],
)
def test_a_game_is_found_by_its_id_or_loosely_by_name(steam, query, app_id):
    titles = {
        1091500: "Cyberpunk 2077",
        3: "S.T.A.L.K.E.R. 2",
        4: "God of War Ragnarök",
        5: "Portal™",
        6: "Portal 2",
    }
    for number, title in titles.items():
        steam.add_game(number, title)
    assert locate(query).id == app_id


@pytest.mark.parametrize("query", ["zelda", "2", "!!"])
def test_an_unknown_name_is_not_taken_for_another_game(steam, query):
    steam.add_game(6, "Portal 2")
    with refused("game.unknown"):
        locate(query)


def test_one_app_id_in_two_libraries_is_ambiguous(steam, tmp_path):
    steam.add_game(10, "Demo")
    steam.add_game(10, "Demo", library=steam.add_library(tmp_path))
    with refused("game.ambiguous", "matches 2 games"):
        locate("10")


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_game_that_steam_reaches_through_a_link_keeps_its_app_id(steam, root):
    link = steam.add_game(10, "Demo", {})
    link.rmdir()
    link.symlink_to(root)
    for query in ("demo", str(link), str(root / DEEP)):
        game = locate(query)
        assert (game.id, game.folder) == ("10", root / DEEP)


@pytest.mark.parametrize(
    "inside", ["", "Demo/Content/Paks", DEEP, "d4r-suite", "d4r-suite/_internal", f"{DEEP}/d4r-suite"]
)
def test_with_no_argument_the_game_is_the_one_around_the_command(root, monkeypatch, inside):
    write_tree(root, {"d4r-suite/d4r-install.exe": b"", f"{inside or '.'}/": None})
    monkeypatch.chdir(root / inside)
    assert locate(None).folder == root / DEEP


def test_a_root_with_no_program_of_its_own_is_recognised_from_inside(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path / "Demo", {"bin/x64/main.exe": b"", "prelauncher.exe": b""}))
    assert locate(None).folder == tmp_path / "Demo/bin/x64"


def test_a_suite_unpacked_in_a_game_finds_it_from_any_directory(root, home, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(
        sys, "executable", str(write_tree(root / "d4r-suite", {"d4r-install.exe": b""}) / "d4r-install.exe")
    )
    monkeypatch.chdir(home)
    assert locate(None).folder == root / DEEP


def test_the_downloads_folder_is_not_a_game_and_a_terminal_user_picks_one(steam, home, monkeypatch):
    monkeypatch.chdir(
        write_tree(home / "Downloads", {"tool.exe": b"", "d4r-suite/d4r-install.exe": b""}) / "d4r-suite"
    )
    steam.add_game(20, "Beta")
    steam.add_game(10, "alpha")
    with pytest.raises(NoGame):
        locate(None)
    assert locate(None, choose=lambda question, options: [o[:4] for o in options].index("Beta")).id == "20"


@pytest.mark.parametrize(
    ("files", "reason"),
    [((".d4r/",), "d4r is installed there"), (RELEASE, "a d4r release is unpacked there")],
)
def test_a_reinstall_stays_where_d4r_is_and_says_when_that_looks_wrong(root, files, reason):
    write_tree(root, dict.fromkeys(files, b""))
    game = locate(str(root))
    assert (game.folder, game.reason) == (root, reason)
    assert "Demo-Win64-Shipping.exe" in game.warnings[0]


def test_a_receipt_settles_close_evidence_and_outranks_an_unpacked_release(tmp_path):
    write_tree(tmp_path / "a", dict.fromkeys(("one.exe", *RELEASE), b""))
    write_tree(tmp_path / "b", {"two.exe": b"", ".d4r/": None})
    game = locate(str(tmp_path))
    assert (game.folder, game.warnings) == (tmp_path / "b", ())


def test_a_release_unpacked_away_from_any_exe_does_not_draw_the_install(root):
    write_tree(root / "d4r-0.1.5", dict.fromkeys(RELEASE, b""))
    game = locate(str(root))
    assert game.folder == root / DEEP
    assert f"unpacked in {root / 'd4r-0.1.5'}" in game.warnings[0]


def test_an_install_whose_exe_is_gone_can_still_be_found(tmp_path):
    assert locate(str(write_tree(tmp_path, {"bin/.d4r/": None}))).folder == tmp_path / "bin"


def test_naming_another_exe_mentions_the_install_that_stays_behind(root):
    game = locate(str(write_tree(root, {".d4r/": None})), exe="Demo-Win64-Shipping.exe")
    assert game.folder == root / DEEP
    assert f"also installed in {root}" in game.warnings[0]


@pytest.mark.parametrize("given", ["", f"{DEEP}/plugins", f"{DEEP}/plugins/d4r"])
def test_an_unpacked_add_on_belongs_to_the_exe_above_it(root, given):
    write_tree(root / DEEP / "plugins", {"d4r.asi": b"", "d4r/d4r-setup.exe": b""})
    game = locate(str(root / given))
    assert (game.folder, game.reason) == (root / DEEP, "a d4r release is unpacked there")


@pytest.mark.parametrize("exe", [f"{DEEP}/Demo.exe", "one/two/three/game.exe"])
@pytest.mark.parametrize("marker", ["EasyAntiCheat/", "start_protected_game.exe"])
def test_anti_cheat_three_levels_above_the_given_folder_is_found(tmp_path, exe, marker):
    root = write_tree(tmp_path / "Game", {exe: b"", marker: b""})
    game = locate(str((root / exe).parent))
    assert game.root == root
    assert [marker.system for marker in game.anti_cheat] == ["Easy Anti-Cheat"]


@pytest.mark.parametrize(
    ("path", "system"),
    [
        ("tools/BATTLEYE/", "BattlEye"),
        ("data/x3.XEM", "XIGNCODE3"),
        ("a/b/gameguard.des", "GameGuard"),
        ("HShield/HSInst.dll", "HackShield"),
        ("equ8_conf.json", "EQU8"),
        ("Randgrid.sys", "Ricochet"),
        ("BlackCall64.aes", "BlackCipher"),
        ("HoYoKProtect.sys", "HoYoverse anti-cheat"),
        ("a/mhypbase.dll", "HoYoverse anti-cheat"),
        ("EAAntiCheat.GameServiceLauncher.exe", "EA anticheat"),
        ("Demo_BE.exe", "BattlEye"),
        ("denuvo-anti-cheat-runtime.dll", "an unnamed anti-cheat"),
        ("Binaries/AntiCheat/", "an unnamed anti-cheat"),
    ],
)
def test_anti_cheat_anywhere_under_a_launchers_root_is_found(steam, path, system):
    root = steam.add_game(10, "Demo", {"game/main.exe": b"", path: b""})
    assert locate(str(root / "game")).anti_cheat == ((system, path.rstrip("/")),)


@pytest.mark.parametrize("parent", ["Program Files (x86)", "Games", "Collection"])
def test_a_neighbours_anti_cheat_and_look_alike_names_do_not_count(tmp_path, parent):
    other = "Other/EasyAntiCheat/" if parent == "Collection" else "EasyAntiCheat/"
    write_tree(tmp_path / parent, {other: None, "Reach/bin/Reach.exe": b"", "Reach/beach/peace.dll": b""})
    game = locate(str(tmp_path / parent / "Reach/bin"))
    assert game.anti_cheat == ()


def test_a_plain_folder_is_located_without_heavy_imports(tmp_path):
    script = (
        "import sys; from d4r_installer.games.locate import locate; locate(sys.argv[1]); print(*sys.modules)"
    )
    folder = str(write_tree(tmp_path, {"game.exe": b"MZ"}))
    loaded = subprocess.run(
        [sys.executable, "-c", script, folder], input="", capture_output=True, text=True, check=True
    )
    assert not {"pefile", "yaml", "sqlite3", "xml", "rich", "numpy"} & set(loaded.stdout.split())


ELF = b"\x7fELF" + bytes(60)


@pytest.mark.parametrize(
    ("files", "unfit"),
    [
        ({"Demo.x86_64": ELF}, "game.linux-build"),
        (
            {"Demo/Binaries/Linux/Demo": ELF, "Engine/CrashReportClient.exe": b"", ".d4r/": None},
            "game.linux-build",
        ),
        ({"Demo.exe": pe_file(bits=32)}, "game.32-bit"),
        ({"Demo.exe": pe_file(bits=32), "Demo64.exe": pe_file(), "server": ELF}, None),
        ({"d4r/runtime/d4r-run": ELF}, None),
    ],
)
def test_only_a_64_bit_windows_game_is_fit_for_d4r(steam, files, unfit):
    game = locate(str(steam.add_game(10, "Demo", files)))
    assert (game.unfit and game.unfit.id) == unfit


@pytest.mark.skipif(os.name == "nt", reason="needs an execute bit")
def test_a_linux_program_is_known_under_any_name(steam):
    root = steam.add_game(10, "Demo", {"demo-1.2.linux64": ELF})
    (root / "demo-1.2.linux64").chmod(0o755)
    assert locate("demo").unfit.id == "game.linux-build"


@pytest.mark.parametrize("state", [None, 1, 2048 | 4])
@pytest.mark.parametrize("left", ["save.dat", "bin/ReShade_Setup.exe"])
def test_our_files_are_no_game_once_steam_has_removed_it(steam, state, left):
    files = {"bin/.d4r/": None, "bin/d4r/runtime/d4r-run": ELF, left: b""}
    root = steam.add_game(10, "Demo", files, StateFlags=state)
    if state is None:
        (steam.root / "steamapps/appmanifest_10.acf").unlink()
    assert locate(str(root)).unfit.id == "game.removed"


@pytest.mark.parametrize(
    ("library", "found"),
    [
        ("a/nvngx_dlss.dll", True),
        ("libxess.dll", True),
        ("ffx_fsr2_api_x64.dll", True),
        ("d4r/nvngx.dll", False),
    ],
)
def test_any_of_the_three_upscalers_counts_but_not_our_own(root, library, found):
    assert locate(str(write_tree(root, {library: b""}))).has_upscaler == found


@pytest.mark.parametrize("second", ["bin-mt", "Multithreaded", "bin/avx2"])
def test_one_program_in_two_folders_is_asked_about(tmp_path, second):
    program = pe_file(imports=["d3d11.dll"])
    root = write_tree(tmp_path / "Sim", {"bin/Sim.exe": program, f"{second}/Sim.exe": program})
    with pytest.raises(D4rError) as error:
        locate(str(root))
    assert error.value.id == "game.which-exe"
    assert locate(str(root), choose=lambda question, options: 1).folder == root / second


def test_words_of_one_title_are_no_list_of_games(steam):
    steam.add_game(10, "The Witcher 3: Wild Hunt")
    steam.add_game(20, "Witcher")
    refuse_split_name(["witcher", "The Witcher 3", "10", "."])
    with refused("game.split-name", "witcher 3"):
        refuse_split_name(["20", "witcher", "3", "wild"])
