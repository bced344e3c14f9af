"""The ledger, on the files of Steam, Heroic, Lutris and Wine."""

import json
import os
import shutil
import subprocess

import pytest

from d4r_base.errors import D4rError
from d4r_base.userdirs import data_dir
from d4r_installer.games import ledger
from d4r_installer.games.formats import vdf
from d4r_installer.games.launch import ledger_store, processes
from d4r_installer.games.launch.environment import overwriting_wrappers, variables_of
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.processes import processes as real_processes
from d4r_installer.games.locate import locate
from support.launchers import APPS, Steam, add_lutris_game, nested, preview, text_vdf, update
from support.trees import write_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows needs no launch options")

NEEDS = Needs({"A": "1"}, ("version",))
NOTHING = Needs()
LINE = 'A=1 WINEDLLOVERRIDES="version=n,b" %command%'
INSTALLED = {"game.exe": b"", ".d4r/": None}


@pytest.fixture
def game(steam):
    return locate(str(steam.add_game(10, "Demo", INSTALLED)))


def states(changes):
    return [change.state for change in changes]


def log_in(steam, account, when=9):
    write_tree(steam.root, {"config/loginusers.vdf": text_vdf({"users": {account: {"Timestamp": when}}})})


def test_escaped_quotes_are_merged_and_given_back_with_no_other_byte_changed(steam, game):
    steam.set_options(10, 'WINEDLLOVERRIDES="winmm=n,b" mangohud %command% -skip')
    original = steam.localconfig.read_bytes().replace(b'"5"', b'"\xff" // odd').replace(b"\n", b"\r\n")
    steam.localconfig.write_bytes(original)
    steam.localconfig.chmod(0o640)
    assert states(preview(game, NEEDS)) == ["planned"]
    assert (steam.localconfig.read_bytes(), data_dir().exists()) == (original, False)

    assert states(update(game, NEEDS)) == ["written"]
    assert steam.localconfig.read_bytes() == original.replace(rb"n,b\" ", rb"n,b;version=n,b\" A=1 ")
    assert steam.localconfig.stat().st_mode & 0o777 == 0o640
    assert [backup.read_bytes() for backup in data_dir().rglob("*.vdf")] == [original]
    update(game, NOTHING)
    assert (steam.localconfig.read_bytes(), ledger_store.read_ledger()) == (original, {})


@pytest.mark.parametrize("depth", range(1, len(APPS) + 1))
def test_the_whole_key_path_is_walked_and_what_it_lacks_is_made_and_removed(steam, game, depth):
    document = nested([key.swapcase() for key in APPS[1:depth]], {"other": "1"})
    original = text_vdf({APPS[0]: {"apps": {"10": {"LaunchOptions": "wrong block"}}, **document}})
    steam.localconfig.write_bytes(original)
    update(game, NEEDS)
    assert steam.options(10) == LINE
    update(game, NOTHING)
    assert steam.localconfig.read_bytes() == original


def test_a_block_of_ours_that_steam_has_since_used_stays(steam, game):
    update(game, NEEDS)
    data = steam.localconfig.read_bytes()
    steam.localconfig.write_bytes(data.replace(b'"LaunchOptions"', b'"LastPlayed" "9"\n"LaunchOptions"'))
    update(game, NOTHING)
    assert b'"LastPlayed" "9"' in steam.localconfig.read_bytes()
    assert b"LaunchOptions" not in steam.localconfig.read_bytes()


def test_a_reinstall_changes_nothing_and_the_players_edit_outlives_d4r(steam, game):
    update(game, NEEDS)
    for options in (LINE, f"{LINE.replace('A=1', 'A=1 mine=1')} -x"):
        steam.set_options(10, options)
        assert update(game, NEEDS) == []
    update(game, NOTHING)
    assert steam.options(10) == "mine=1 %command% -x"


def test_an_upgrade_swaps_our_words(steam, game):
    steam.set_options(10, "-skip")
    for needs, line in (
        (NEEDS, f"{LINE} -skip"),
        (Needs({"B": "2"}), "B=2 %command% -skip"),
        (NOTHING, "-skip"),
    ):
        update(game, needs)
        assert steam.options(10) == line


def test_words_that_the_player_had_already_set_are_not_ours_to_remove(steam, game):
    steam.set_options(10, LINE)
    assert update(game, NEEDS) == update(game, NOTHING) == []
    assert steam.options(10) == LINE


def test_an_edit_waits_while_steam_runs_and_any_later_run_makes_it_from_the_file_as_it_then_is(
    steam, game, running
):
    other = locate(str(steam.add_game(20, "Other")))
    running.start("steam")
    before = steam.localconfig.read_bytes()
    assert states(preview(game, NEEDS)) == states(update(game, NEEDS)) == ["waiting"]
    assert [(change.game, change.line) for change in ledger.waiting()] == [("Demo", LINE)]
    assert (update(other, NOTHING), steam.localconfig.read_bytes()) == ([], before)

    steam.set_options(10, "-typed-since")
    running.clear()
    assert [(change.game, change.state) for change in update(other, None)] == [("Demo", "written")]
    assert (steam.options(10), ledger.waiting()) == (f"{LINE} -typed-since", [])


def test_a_waiting_edit_concerns_its_own_game_and_no_namesake(steam, game, running):
    namesake = locate(str(steam.add_game(20, "Demo", INSTALLED, folder="Other")))
    update(game, NEEDS)
    running.start("steam")
    for needs in (Needs({"B": "1"}), NOTHING):
        [change] = update(game, needs)
        assert [change.concerns(each.folder, each.entry) for each in (game, namesake)] == [True, False]


def test_a_no_to_launch_options_ends_the_wait_for_them(steam, game, running):
    running.start("steam")
    update(game, NEEDS)
    running.clear()
    assert update(game, None) == ledger.apply_waiting() == []
    assert steam.options(10) == ""


def test_words_that_the_player_took_out_are_not_put_back_by_a_run_on_another_game(steam, game):
    update(game, NEEDS)
    steam.set_options(10, "")
    update(locate(str(steam.add_game(20, "Other"))), NEEDS)
    assert steam.options(10) == ""


@pytest.mark.parametrize("pasted", [True, False])
def test_words_leave_with_d4r_whether_or_not_a_waiting_line_was_pasted(steam, game, running, pasted):
    before = steam.localconfig.read_bytes()
    update(game, NEEDS)
    running.start("steamwebhelper")
    [change] = update(game, Needs({"A": "1", "B": "2"}))
    if pasted:
        steam.set_options(10, change.line)
    assert states(update(game, NOTHING)) == ["waiting"]
    running.clear()
    assert states(ledger.apply_waiting()) == ["written"]
    assert steam.localconfig.read_bytes() == before


def test_two_installs_in_one_game_get_the_union_and_each_keeps_its_own(steam):
    root = steam.add_game(
        10, "Demo", {f"{folder}/{name}": b"" for folder in "ab" for name in ("x.exe", ".d4r/")}
    )
    first, second = (locate(str(root / folder)) for folder in "ab")
    update(first, Needs({"A": "1"}, ("winmm",)))
    update(second, NEEDS)
    assert variables_of(first) == {"A": "1", "WINEDLLOVERRIDES": "winmm=n,b;version=n,b"}
    update(first, NOTHING)
    assert steam.options(10) == LINE
    update(second, NOTHING)
    assert steam.options(10) == ""


def test_a_game_that_steam_moved_to_another_library_loses_its_words_there(steam, game, tmp_path):
    update(game, NEEDS)
    shutil.rmtree(game.root)
    (steam.root / "steamapps/appmanifest_10.acf").unlink()
    update(locate(str(steam.add_game(10, "Demo", INSTALLED, steam.add_library(tmp_path)))), NOTHING)
    assert steam.options(10) == ""


@pytest.mark.parametrize("used", [0, 1])
def test_of_two_steams_that_share_a_library_the_one_in_use_gets_the_words(home, tmp_path, used):
    steams = [Steam(home), Steam(home, ".var/app/com.valvesoftware.Steam/.local/share/Steam")]
    for index, steam in enumerate(steams):
        steam.add_library(tmp_path)
        log_in(steam, 1001, 1_800_000_000 if index == used else 1_500_000_000)
    update(locate(str(steams[0].add_game(10, "Demo", library=tmp_path))), NEEDS)
    assert [steam.options(10) == LINE for steam in steams] == [used == 0, used == 1]


def test_only_the_account_in_use_is_changed_and_an_uninstall_finds_the_earlier_one(steam, game):
    other = steam.add_account("2002")
    before = other.read_bytes()
    log_in(steam, 1001)
    update(game, NEEDS)
    assert (steam.options(10), other.read_bytes()) == (LINE, before)
    log_in(steam, 2002)
    update(game, NEEDS)
    assert b"A=1" in other.read_bytes()
    update(game, NOTHING)
    assert steam.localconfig.read_bytes() == other.read_bytes() == before


OLD_RECORD = {
    "version": 1,
    "variables": {"A": "1"},
    "overrides": ["version"],
    "conflicts": [],
    "merges": [{"account": "1001", "before": "", "after": LINE, "created": 2}],
}


@pytest.mark.parametrize("first", [NEEDS, None, NOTHING])
def test_what_an_old_receipt_recorded_is_taken_over(steam, game, first):
    before = steam.localconfig.read_bytes()
    steam.set_options(10, LINE)
    update(game, first, OLD_RECORD)
    assert (steam.options(10) == LINE) == (first != NOTHING)
    update(game, NOTHING)
    assert steam.localconfig.read_bytes() == before


@pytest.mark.parametrize("damage", [{"merges": [{}]}, {"variables": {"A": "1; true"}}])
def test_a_damaged_old_record_puts_nothing_into_a_line(steam, game, damage):
    update(game, None, OLD_RECORD | damage)
    assert (ledger_store.read_ledger(), steam.options(10)) == ({}, "")


def test_a_damaged_ledger_is_read_from_its_twin_and_a_newer_one_is_left_alone(steam, game):
    update(game, NEEDS)
    ledger_store.ledger_file().write_bytes(b'{"version": 2}')
    assert states(update(game, NOTHING)) == ["by hand"]
    assert (steam.options(10), ledger_store.ledger_file().read_bytes()) == (LINE, b'{"version": 2}')
    ledger_store.ledger_file().write_bytes(bytes(100))
    update(game, NOTHING)
    assert steam.options(10) == ""


@pytest.mark.parametrize("failing", range(6))
def test_a_full_disk_at_any_write_leaves_steams_file_whole_and_our_words_removable(
    steam, game, monkeypatch, failing
):
    before, sync, syncs = steam.localconfig.read_bytes(), os.fsync, iter(range(99))

    def fill_up(descriptor):
        if next(syncs) >= failing:
            raise OSError(28, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        [change] = update(game, NEEDS)
    assert "No space left" in change.message
    assert os.listdir(steam.localconfig.parent) == ["localconfig.vdf"]
    assert steam.options(10) in ("", LINE)
    update(game, NOTHING)
    assert steam.localconfig.read_bytes() == before


@pytest.mark.parametrize(
    "content", [b"", b'"UserLocalConfigStore" { "Software" {', b'"UserLocalConfigStore" "x"']
)
def test_a_damaged_settings_file_is_left_alone_until_steam_has_mended_it(steam, game, content):
    steam.localconfig.write_bytes(content)
    [change] = update(game, NEEDS)
    assert (steam.localconfig.read_bytes(), change.state, change.line) == (content, "waiting", LINE)
    assert "localconfig.vdf" in change.message
    steam.add_account("1001")
    ledger.apply_waiting()
    assert steam.options(10) == LINE


def test_an_unusual_line_is_left_alone_and_the_player_is_told_why(steam, game):
    steam.set_options(10, "%command% || %command%")
    [change] = update(game, NEEDS)
    assert (steam.options(10), change.state, ledger.waiting()) == ("%command% || %command%", "by hand", [])
    assert "more than once" in change.message


def test_only_our_own_old_backups_are_pruned(steam, game):
    stranger = write_tree(data_dir(), {"steam-backups/000000000000-1001-localconfig.vdf": b"mine"})
    os.utime(stranger / "steam-backups/000000000000-1001-localconfig.vdf", (0, 0))
    for number in range(ledger_store.KEPT_BACKUPS + 2):
        update(game, Needs({"A": str(number)}))
    kept = [backup.read_bytes() for backup in data_dir().rglob("*.vdf")]
    assert (len(kept), b"mine" in kept) == (ledger_store.KEPT_BACKUPS + 1, True)


def test_a_large_file_is_edited_without_building_a_node_for_each_entry(steam):
    apps = {str(number): {"cloud": {"state": "}"}, "Playtime": "5"} for number in range(5000)}
    data = text_vdf(nested(APPS, apps))
    block = vdf.outline(data, (*APPS, "2500", "LaunchOptions")).find(*APPS)
    assert [node.key for node in block.children] == ["", "2500", ""]


@pytest.mark.parametrize("options", [{}, {"launchOptions": ""}, {"LAUNCHOPTIONS": "-x"}])
def test_one_shortcut_is_edited_and_its_namesake_and_spelling_are_kept(steam, tmp_path, options):
    write_tree(tmp_path, {"a/game.exe": b"", "b/game.exe": b""})
    first = {"appid": 11, "appName": "Demo", "exe": f"{tmp_path}/a/game.exe", "LastPlayTime": 0x08010208}
    second = {
        "appid": 22,
        "appname": "Demo",
        "Exe": f'"{tmp_path}/b/game.exe"',
        "tags": {"0": "x"},
        **options,
    }
    [(key, old)] = options.items() or [("LaunchOptions", "")]
    steam.set_shortcuts(first, {**second, key: f"{LINE} {old}".strip()})
    wanted = steam.shortcuts.read_bytes()
    steam.set_shortcuts(first, second)
    original = steam.shortcuts.read_bytes()

    update(locate("22"), NEEDS)
    assert steam.shortcuts.read_bytes() == wanted
    update(locate("22"), NOTHING)
    assert steam.shortcuts.read_bytes() == original


def test_a_game_of_no_launcher_gets_a_line_to_paste(tmp_path):
    [change] = update(locate(str(tmp_path)), NEEDS)
    assert (change.state, change.line) == ("by hand", LINE)


def pairs(**variables):
    return {"enviromentOptions": [{"key": key, "value": value} for key, value in variables.items()]}


@pytest.mark.parametrize(
    ("saved", "kept"),
    [
        (None, {"HUD": "1"}),
        (json.dumps({"version": "v0"}), {"HUD": "1"}),
        (json.dumps({"a": {"é": 1.0}, "version": "v0"}, indent=2), {"HUD": "1"}),
        (json.dumps({"a": pairs()}, indent=2), {}),
        (
            "\ufeff" + json.dumps({"a": pairs(B="x y", A="0")}, indent="\t"),
            {"B": "x y"},
        ),
        (json.dumps({"a": pairs(WINEDLLOVERRIDES="a=n")}), {"WINEDLLOVERRIDES": "a=n;version=n,b"}),
    ],
)
def test_heroic_gets_our_variables_beside_its_defaults_and_its_file_back(
    home, tmp_path, running, saved, kept
):
    files = {
        "nile_config/nile/installed.json": [{"id": "a", "path": str(write_tree(tmp_path, INSTALLED))}],
        "config.json": {"defaultSettings": pairs(HUD="1")},
    }
    file = write_tree(home / ".config/heroic", files) / "GamesConfig/a.json"
    if saved:
        write_tree(file.parent, {file.name: saved.encode()})
    running.start("heroic")
    assert states(update(locate("a"), NEEDS)) == ["waiting"]
    running.clear()
    assert states(ledger.apply_waiting()) == ["written"]
    written = json.loads(file.read_bytes())["a"]["enviromentOptions"]
    assert {pair["key"]: pair["value"] for pair in written} == {
        "A": "1",
        "WINEDLLOVERRIDES": "version=n,b",
    } | kept
    update(locate("a"), NOTHING)
    assert (file.read_bytes().decode() if file.exists() else None) == saved


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "system: {}\nwine:\n  version: x  # mine\n",
        "system:\r\n  env:\r\n    B: '2'\r\n    WINEDLLOVERRIDES: version=n\r\n#\r\nwine: {a: n}",
        "wine:\n  overrides:\n    Version.dll: b\n    other: n,b\nscript:\n  system: {env: {A: '1'}}\n",
    ],
)
def test_lutris_gets_variables_and_overrides_where_it_reads_them_and_its_file_back(home, tmp_path, rest):
    import yaml

    saved = f"game:\n  exe: {write_tree(tmp_path, INSTALLED)}/game.exe\n{rest}"
    file = add_lutris_game(home, "Demo", saved)
    assert states(update(locate("demo"), NEEDS)) == ["written"]
    written = yaml.safe_load(file.read_bytes())
    assert written["system"]["env"]["A"] == "1"
    assert ("version", "n,b") in [
        (name.lower()[:7], order) for name, order in written["wine"]["overrides"].items()
    ]
    assert preview(locate("demo"), NEEDS) == []
    update(locate("demo"), NOTHING)
    assert file.read_bytes().decode() == saved


def test_the_overrides_of_lutriss_runner_still_hold_once_a_game_has_its_own(home, tmp_path):
    saved = f"game:\n  exe: {tmp_path}/game.exe\n"
    file = add_lutris_game(home, "Demo", saved)
    write_tree(file.parents[1], {"runners/wine.yml": "wine: {overrides: {winmm: n}}"})
    update(locate("demo"), NEEDS)
    assert '{"winmm": "n", "version": "n,b"}' in file.read_text()
    update(locate("demo"), NOTHING)
    assert file.read_text() == saved


def test_a_table_that_lutris_shares_through_an_alias_is_not_edited(home, tmp_path):
    saved = f"game: {{exe: {tmp_path}/game.exe}}\nscript: &s {{env: {{B: '2'}}}}\nsystem: *s\n"
    file = add_lutris_game(home, "Demo", saved)
    [change] = update(locate("demo"), NEEDS)
    assert file.read_text() == saved
    assert "Runner options > DLL overrides" in change.remedy


DRIVERS = "\n[System\\\\ControlSet001\\\\Control\\\\GraphicsDrivers] 17\n#time=1d\n"


@pytest.mark.parametrize("key", ["", DRIVERS, f'{DRIVERS}"A"="b"\n"HwSchMode"=dword:00000001\n\n[Z] 1\n'])
def test_gpu_scheduling_waits_for_an_idle_prefix_and_is_restored(steam, game, running, key):
    needs, prefix = Needs(gpu_scheduling=True), steam.root / "steamapps/compatdata/10/pfx"
    assert states(update(game, needs)) == ["waiting"]
    saved = f'WINE REGISTRY Version 2\n\n[Software] 1\n"HwSchMode"=dword:00000007\n{key}'
    file = write_tree(prefix, {"system.reg": saved}) / "system.reg"
    running.start("wineserver", environment={"WINEPREFIX": f"{prefix}/"})
    assert (states(ledger.apply_waiting()), file.read_text()) == (["waiting"], saved)

    running.clear()
    running.start("wineserver", environment={"WINEPREFIX": "/another"})
    assert states(ledger.apply_waiting()) == ["written"]
    assert '"HwSchMode"=dword:00000002\n' in file.read_text().partition("GraphicsDrivers] ")[2]
    assert (file.read_text().count("HwSchMode"), steam.options(10)) == (2, "")
    update(game, NOTHING)
    assert file.read_text() == saved


def test_gpu_scheduling_reaches_heroics_default_prefix_and_is_explained_where_there_is_none(home, tmp_path):
    needs, root = Needs(gpu_scheduling=True), write_tree(tmp_path / "Demo", INSTALLED)
    [change] = update(locate(str(root)), needs)
    assert (change.state, "HwSchMode" in change.remedy) == ("by hand", True)
    prefix = write_tree(tmp_path / "default", {"pfx/system.reg": "WINE REGISTRY Version 2\n"})
    files = {
        "nile_config/nile/installed.json": [{"id": "a", "path": str(root)}],
        "config.json": {"defaultSettings": {"winePrefix": str(prefix)}},
    }
    write_tree(home / ".config/heroic", files)
    assert states(update(locate("a"), needs)) == ["written"]
    assert '"HwSchMode"=dword:00000002' in (prefix / "pfx/system.reg").read_text()


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("~/fgmod/fgmod %command%", ["~/fgmod/fgmod"]),
        ('A=1 mangohud "$HOME/copy.sh" %command%', ["$HOME/copy.sh"]),
        ("~/harmless.sh %command% ~/fgmod/fgmod", []),
    ],
)
def test_a_wrapper_that_overwrites_the_proxy_is_known_by_what_it_does(home, steam, game, line, found):
    scripts = {
        "copy.sh": '#!/bin/sh\ncp -f ~/mod/a.dll "$1/dxgi.dll"',
        "harmless.sh": "#!/bin/sh\n# cp dxgi.dll",
    }
    write_tree(home, scripts)
    steam.set_options(10, line)
    assert overwriting_wrappers(game) == found


def test_a_real_process_is_found_with_its_environment(tmp_path):
    program = tmp_path / "not) a (steam"
    program.symlink_to(shutil.which("sh"))
    with subprocess.Popen(
        [program, "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"A": "1"}
    ) as process:
        process.stdout.readline()
        assert [found.environment for found in real_processes(program.name)] == [{"A": "1"}]
    assert real_processes(program.name) == []


@pytest.mark.parametrize(
    "programs",
    [
        [("steam", ["steam", "-gamepadui", "-steamos3"])],
        [("steam", []), ("reaper", ["SteamLaunch", "AppId=7"])],
    ],
)
def test_steam_is_never_closed_in_game_mode_or_under_a_game(running, programs):
    for name, arguments in programs:
        running.start(name, arguments)
    asked = running.closable()
    assert not processes.can_close_steam()
    with pytest.raises(D4rError) as error:
        processes.close_steam()
    assert (error.value.id, asked.exists()) == ("launch.steam-running", False)


@pytest.mark.parametrize(
    ("environment", "words"),
    [({}, "-shutdown"), ({"FLATPAK_ID": "x"}, "run com.valvesoftware.Steam -shutdown")],
)
def test_the_steam_that_runs_is_asked_to_exit(running, environment, words):
    running.start("steam", environment=environment)
    asked = running.closable()
    processes.close_steam()
    assert asked.read_text().strip() == words
