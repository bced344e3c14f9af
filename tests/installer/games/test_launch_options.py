import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from d4r_base.errors import D4rError
from d4r_base.userdirs import data_dir
from d4r_installer.games.launch import running
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.options import apply_launch, plan_launch, recorded_needs
from d4r_installer.games.launch.store import KEPT_BACKUPS
from d4r_installer.games.locate import locate
from support.launchers import APPS, nested, text_vdf
from support.machines import plug_in
from support.trees import write_tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows needs no launch options")

NEEDS = Needs({"A": "1"}, ("version",), ("PROTON_USE_OPTISCALER",))
LINE = 'A=1 WINEDLLOVERRIDES="version=n,b" %command%'


@pytest.fixture
def game(steam):
    return locate(str(steam.add_game(10, "Demo")))


def change(game, needs, previous=None):
    """The record as a receipt would give it back, and the result."""
    plan = plan_launch(game, needs, previous)
    return json.loads(json.dumps(plan.record)), apply_launch(plan)


def test_escaped_quotes_are_merged_and_given_back_with_no_other_byte_changed(steam, game):
    steam.set_options(10, 'WINEDLLOVERRIDES="winmm=n,b" mangohud %command% -skip')
    original = steam.localconfig.read_bytes().replace(b'"5"', b'"\xff" // odd').replace(b"\n", b"\r\n")
    steam.localconfig.write_bytes(original)
    steam.localconfig.chmod(0o640)
    record, result = change(game, NEEDS)
    assert result.changed
    assert steam.localconfig.read_bytes() == original.replace(rb"n,b\" ", rb"n,b;version=n,b\" A=1 ")
    assert steam.localconfig.stat().st_mode & 0o777 == 0o640
    assert [backup.read_bytes() for backup in data_dir().rglob("*.vdf")] == [original]
    assert change(game, None, record)[0] is None
    assert steam.localconfig.read_bytes() == original


@pytest.mark.parametrize("depth", range(1, len(APPS) + 1))
def test_the_whole_key_path_is_walked_and_what_it_lacks_is_made_and_removed(steam, game, depth):
    document = nested([key.swapcase() for key in APPS[1:depth]], {"other": "1"})
    original = text_vdf({APPS[0]: {"apps": {"10": {"LaunchOptions": "wrong block"}}, **document}})
    steam.localconfig.write_bytes(original)
    record, _ = change(game, NEEDS)
    assert steam.options(10) == LINE
    assert b'"wrong block"' in steam.localconfig.read_bytes()
    change(game, None, record)
    assert steam.localconfig.read_bytes() == original


def test_a_block_of_ours_that_steam_has_since_used_stays(steam, game):
    record, _ = change(game, NEEDS)
    data = steam.localconfig.read_bytes()
    steam.localconfig.write_bytes(data.replace(b'"LaunchOptions"', b'"LastPlayed" "9"\n"LaunchOptions"'))
    change(game, None, record)
    assert b'"LastPlayed" "9"' in steam.localconfig.read_bytes()
    assert b"LaunchOptions" not in steam.localconfig.read_bytes()


def test_a_reinstall_changes_nothing_even_after_the_players_edit(steam, game):
    record, _ = change(game, NEEDS)
    for options in (LINE, f"mine=1 {LINE} -x"):
        steam.set_options(10, options)
        plan = plan_launch(game, NEEDS, record)
        assert (plan.record, plan.writes, plan.summary) == (record, False, None)


def test_an_upgrade_swaps_our_words_and_an_undo_swaps_them_back(steam, game):
    steam.set_options(10, "-skip")
    first, _ = change(game, NEEDS)
    second, _ = change(game, Needs({"B": "2"}), first)
    assert steam.options(10) == "B=2 %command% -skip"
    third, _ = change(game, recorded_needs(first), second)
    assert (steam.options(10), third) == (f"{LINE} -skip", first)
    assert change(game, Needs(), third)[0] is None
    assert steam.options(10) == "-skip"


def test_words_that_the_player_had_already_set_are_not_ours_to_remove(steam, game):
    steam.set_options(10, LINE)
    record, result = change(game, NEEDS)
    change(game, None, record)
    assert (result.changed, steam.options(10)) == (False, LINE)


def test_while_steam_runs_nothing_is_written_and_the_merged_line_is_shown(steam, game, start_process):
    steam.set_options(10, "-skip")
    before = steam.localconfig.read_bytes()
    start_process("steam")
    record, result = change(game, NEEDS)
    assert (result.changed, result.line, steam.localconfig.read_bytes()) == (False, f"{LINE} -skip", before)
    assert "Steam is running" in result.message
    assert change(game, NEEDS, record)[0] == record

    steam.set_options(10, result.line)
    assert change(game, None, record)[1].line == "-skip"
    start_process("steam", state="Z")
    change(game, None, record)
    assert steam.localconfig.read_bytes() == before


def test_words_that_could_not_be_swapped_are_still_taken_out_later(steam, game, start_process):
    before = steam.localconfig.read_bytes()
    first, _ = change(game, NEEDS)
    start_process("steam")
    second, _ = change(game, Needs({"B": "2"}), first)
    start_process("steam-rom-manager")
    change(game, None, second)
    assert steam.localconfig.read_bytes() == before


def test_a_real_process_is_recognised_by_its_name(steam, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_NAMES", ("not) a (steam",))
    monkeypatch.setattr(running, "PROCESSES", Path("/proc"))
    program = tmp_path / "not) a (steam"
    program.symlink_to(shutil.which("sh"))
    with subprocess.Popen(
        [program, "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        assert running.steam_is_running(steam.localconfig)
    assert not running.steam_is_running(steam.localconfig)


@pytest.mark.parametrize("failing", ["steam-backups", "userdata"])
def test_a_full_disk_leaves_steams_file_whole(steam, game, monkeypatch, failing):
    from d4r_installer.transaction.disk import PosixDisk

    write, before = PosixDisk.write, steam.localconfig.read_bytes()

    def fill_up(disk, path, chunks, *rest):
        if failing not in path.parts:
            return write(disk, path, chunks, *rest)
        path.write_bytes(b"".join(chunks)[:20])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(PosixDisk, "write", fill_up)
    _, result = change(game, NEEDS)
    assert steam.localconfig.read_bytes() == before
    assert os.listdir(steam.localconfig.parent) == ["localconfig.vdf"]
    assert (result.changed, result.line) == (False, LINE)
    assert "No space left" in result.message


def test_options_changed_between_plan_and_write_are_not_overwritten(steam, game):
    plan = plan_launch(game, NEEDS, None)
    steam.set_options(10, "-new")
    assert not apply_launch(plan).changed
    assert steam.options(10) == "-new"


@pytest.mark.parametrize(
    "content", [b"", b'"UserLocalConfigStore" { "Software" {', b'"UserLocalConfigStore" "x"']
)
def test_a_damaged_settings_file_is_left_alone(steam, game, content):
    steam.localconfig.write_bytes(content)
    _, result = change(game, NEEDS)
    assert (steam.localconfig.read_bytes(), result.line) == (content, LINE)
    assert "localconfig.vdf" in result.message


def test_an_unusual_line_is_left_alone_and_the_player_is_told_why(steam, game):
    steam.set_options(10, "%command% || %command%")
    _, result = change(game, NEEDS)
    assert (steam.options(10), result.line) == ("%command% || %command%", LINE)
    assert "more than once" in result.message


def test_only_the_account_in_use_is_changed_and_uninstall_finds_the_earlier_one(steam, game):
    def log_in(account):
        write_tree(
            steam.root, {"config/loginusers.vdf": text_vdf({"users": {str(account): {"Timestamp": 9}}})}
        )

    other = steam.add_account("2002")
    before = other.read_bytes()
    log_in(1001)
    record, _ = change(game, NEEDS)
    assert (steam.options(10), other.read_bytes()) == (LINE, before)
    log_in(2002)
    record, _ = change(game, NEEDS, record)
    assert b"A=1" in other.read_bytes()
    change(game, None, record)
    assert steam.localconfig.read_bytes() == other.read_bytes() == before


def test_another_accounts_file_never_stands_in_for_a_missing_one(steam, game):
    steam.add_account("2002").unlink()
    write_tree(steam.root, {"config/loginusers.vdf": text_vdf({"users": {"2002": {"Timestamp": 9}}})})
    assert change(game, NEEDS)[1].line == LINE
    assert steam.options(10) == ""


def test_old_backups_are_pruned(steam, game):
    for number in range(KEPT_BACKUPS + 2):
        change(game, Needs({"A": str(number)}))
    assert len(list(data_dir().rglob("*.vdf"))) == KEPT_BACKUPS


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

    record, _ = change(locate("22"), NEEDS)
    assert steam.shortcuts.read_bytes() == wanted
    change(locate("22"), None, record)
    assert steam.shortcuts.read_bytes() == original


def test_a_game_outside_steam_gets_a_line_to_paste_and_words_to_take_out(tmp_path):
    game = locate(str(tmp_path))
    record, result = change(game, NEEDS)
    assert (result.changed, result.line) == (False, LINE)
    assert LINE.removesuffix(" %command%") in change(game, None, record)[1].message


def test_heroic_is_never_written_and_is_asked_only_for_what_it_lacks(home, tmp_path):
    heroic = write_tree(
        home / ".config/heroic", {"nile_config/nile/installed.json": [{"id": "a", "path": str(tmp_path)}]}
    )
    result = change(locate("a"), Needs({"A": "1"}))[1]
    assert (result.line, "Heroic" in result.message) == ("A=1", True)
    write_tree(heroic, {"GamesConfig/a.json": {"a": {"enviromentOptions": [{"key": "A", "value": "1"}]}}})
    assert change(locate("a"), Needs({"A": "1"}))[1].message is None


def test_conflicting_words_and_a_false_gpu_target_are_warned_of_and_kept(steam, game):
    plug_in("gfx1151", "gfx1201")
    steam.set_options(10, "HSA_OVERRIDE_GFX_VERSION=12.0.1 PROTON_USE_OPTISCALER=1 %command%")
    conflict, override = change(game, NEEDS)[1].warnings
    assert "PROTON_USE_OPTISCALER=1" in conflict
    assert all(word in override for word in ("HSA_OVERRIDE_GFX_VERSION=12.0.1", "gfx1151", "gfx1201"))
    assert steam.options(10) == f"HSA_OVERRIDE_GFX_VERSION=12.0.1 PROTON_USE_OPTISCALER=1 {LINE}"


@pytest.mark.parametrize(
    ("damage", "message"),
    [({"version": 2}, "newer"), ({"merges": [{}]}, "damaged"), ({"variables": {"A": "1; true"}}, "damaged")],
)
def test_a_newer_or_damaged_record_is_refused(game, damage, message):
    record, _ = change(game, NEEDS)
    with pytest.raises(D4rError, match=message):
        plan_launch(game, None, {**record, **damage})
