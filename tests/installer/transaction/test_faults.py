"""Errors, cancellation and other programs' edits in the middle of a transaction."""

import errno
import itertools
import os
import shutil
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import Cancelled, D4rError
from d4r_installer import transaction
from d4r_installer.transaction import Damaged, interrupted, read_receipt, replace_file
from d4r_installer.transaction.records import Receipt, seal, unseal
from d4r_installer.transaction.store import default_root
from support import crashes
from support.errors import refused
from support.power_cuts import RecordingDisk, UnsyncedDisk, Volume, capture, materialise
from support.transactions import HookedDisk, install, recover, stored, uninstall
from support.trees import read_tree, snapshot, write_tree

MOD = {"dxgi.dll": b"proxy", "d3d12core.dll": b"core", "libxess.dll": b"xess", "mod/a.bin": b"a"}


class Killed(BaseException):
    pass


def when(operation, name, action):
    """A disk that calls `action` once, just before the first such operation on a file of that name."""
    actions = [action]

    def hook(called, *arguments):
        if called == operation and actions and name in (getattr(path, "name", None) for path in arguments):
            actions.pop()()

    return HookedDisk(hook)


@pytest.mark.parametrize("batch_bytes", [1, 6, 1000])
def test_every_new_file_is_synced_before_the_journal_in_whichever_batch(game, monkeypatch, batch_bytes):
    monkeypatch.setattr(transaction.disk, "SYNC_BATCH_BYTES", batch_bytes)
    unsynced, journals = set(), []

    def hook(operation, first, *_):
        if operation == "sync_files":
            unsynced.difference_update(first)
        elif operation == "write" and first.parent.name == "stage":
            unsynced.add(first)
        elif operation == "write" and first.name == "journal":
            journals.append(set(unsynced))

    install(game, MOD, disk=HookedDisk(hook))
    assert journals == [set()]


def test_a_sync_that_fails_in_the_background_changes_nothing(game, monkeypatch):
    def hook(operation, first, *_):
        if operation == "sync_files" and any(path.parent.name == "stage" for path in first):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(transaction.disk, "SYNC_BATCH_BYTES", 1)
    start = snapshot(game)
    with refused("transaction.failed"):
        install(game, MOD, disk=HookedDisk(hook))
    assert snapshot(game) == start


def die_before_the_entry_arrives(game):
    dead = []

    def hook(operation, *arguments):
        if dead or (operation == "move" and arguments[1].name == "dxgi.dll"):
            dead.append(operation)
            raise Killed

    with pytest.raises(Killed):
        install(game, MOD, disk=HookedDisk(hook))
    assert interrupted(game)


@pytest.mark.skipif(os.name == "nt", reason="hundreds of transactions")
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("step", ["install", "upgrade", "off", "uninstall"])
@pytest.mark.usefixtures("no_process_scan")
def test_an_error_at_any_operation_is_reported_truthfully(tmp_path, step, lasting):
    crashes.make_game(tmp_path)
    for earlier in crashes.steps_before(step):
        crashes.run_step(tmp_path, earlier, disk=UnsyncedDisk())
    start, old, disk = capture(tmp_path), crashes.observe(tmp_path), RecordingDisk(tmp_path)
    crashes.run_step(tmp_path, step, disk=disk)
    sides = {"old": old, "new": crashes.observe(tmp_path)}
    for failing in range(len(disk.log)):
        materialise(tmp_path, start)

        def hook(name, paths, calls=itertools.count(), failing=failing):  # noqa: B008
            number = next(calls)
            if number == failing or (lasting and number > failing):
                raise OSError(errno.EIO, "Input/output error")

        try:
            said = " ".join(crashes.run_step(tmp_path, step, disk=RecordingDisk(tmp_path, hook)).warnings)
        except (D4rError, OSError) as error:
            said = str(error)
        assert "Input/output error" in said
        assert ("ecover the game" in said) or not interrupted(tmp_path / "game")
        side = crashes.recover_and_judge(tmp_path, sides, UnsyncedDisk())
        assert side == ("new" if "is complete" in said else "old") or "Rolling back failed" in said


def test_an_error_names_the_games_file_and_not_its_stand_in(game):
    def hook(operation, path, *_):
        if operation == "write" and path.parent.name == "stage":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with refused("transaction.failed", r"libxess\.dll: No space left on device\. Nothing was changed"):
        install(game, {"libxess.dll": b"xess"}, disk=HookedDisk(hook))


def test_space_is_checked_before_the_first_write(game, monkeypatch):
    start = snapshot(game)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: (10**9, 0, 1_000_000))
    with refused("disk.full", r"has 1\.0 MB free, and this change needs 2\.1 MB"):
        install(game, {"big.bin": bytes(2_000_000)})
    assert snapshot(game) == start
    assert not default_root().exists()


@pytest.mark.parametrize("label", ["Writing files", "Backing up", "Moving files into place"])
def test_cancelling_at_the_end_of_any_stage_rolls_back(game, label):
    def progress(step):
        if step.label == label and step.done == step.total:
            raise Cancelled("Stopped.")

    start = snapshot(game)
    with pytest.raises(Cancelled):
        install(game, MOD, progress=progress)
    assert (snapshot(game), stored()) == (start, set())


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(("operation", "name"), [("write", "0"), ("move", "a.bin")])
def test_ctrl_c_rolls_back_however_often_it_is_pressed(game, ctrl_c, operation, name):
    start, pressed = snapshot(game), []

    def hook(called, *arguments):
        if pressed or (called == operation and name in (getattr(path, "name", None) for path in arguments)):
            pressed.append(called)
            ctrl_c()

    with pytest.raises(KeyboardInterrupt):
        install(game, MOD, disk=HookedDisk(hook))
    assert snapshot(game) == start


def test_ctrl_c_after_the_commit_lets_the_transaction_finish(game, ctrl_c):
    assert install(game, MOD, disk=when("remove", "journal", ctrl_c)).changed == 4
    assert not interrupted(game)


@pytest.mark.parametrize(
    ("operation", "moment"), [("write", "0"), ("write", "journal"), ("move", "libxess.dll")]
)
def test_a_file_edited_in_mid_install_keeps_the_edit(game, operation, moment):
    start = read_tree(game)
    disk = when(operation, moment, lambda: write_tree(game, {"libxess.dll": b"own edit"}))
    with pytest.raises(transaction.ConcurrentEdit, match=r"libxess\.dll"):
        install(game, MOD, disk=disk)
    assert read_tree(game) == start | {"libxess.dll": b"own edit"}
    assert not (game / ".d4r").exists()


def test_a_file_that_appears_in_mid_install_is_not_overwritten(game):
    start = read_tree(game)
    with refused("transaction.failed", r"Kept, since another program changed them: dxgi\.dll"):
        install(game, MOD, disk=when("move", "dxgi.dll", lambda: write_tree(game, {"dxgi.dll": b"theirs"})))
    assert read_tree(game) == start | {"dxgi.dll": b"theirs"}


def test_recovery_keeps_what_was_changed_after_the_crash(game):
    start = read_tree(game)
    die_before_the_entry_arrives(game)
    changes = {"libxess.dll": b"patch", "mod/notes.txt": b"notes"}
    write_tree(game, changes)
    assert recover(game) == ("rolled back", ("libxess.dll",), (), ())
    assert read_tree(game) == start | changes


def test_recovery_rescues_an_edit_whose_place_is_taken(game):
    die_before_the_entry_arrives(game)
    write_tree(game, {".d4r/old/2": b"first edit", "libxess.dll": b"second edit"})
    (rescued,) = recover(game).rescued
    assert rescued.startswith("libxess.dll.rescued-")
    assert (read_tree(game)[rescued], read_tree(game)["libxess.dll"]) == (b"first edit", b"second edit")


def test_recovery_names_a_file_that_is_gone_from_the_backups_too(game):
    die_before_the_entry_arrives(game)
    (game / ".d4r/old/2").unlink()
    shutil.rmtree(game / ".d4r/backups")
    shutil.rmtree(default_root())
    assert "no backup, so run the launcher's file check: libxess.dll" in recover(game).describe()[1]


def test_a_damaged_receipt_does_not_stand_in_the_way_of_a_rollback(game):
    install(game, {"libxess.dll": b"first"})
    installed = read_tree(game), read_receipt(game)
    die_before_the_entry_arrives(game)
    write_tree(game, {".d4r/receipt-1": b""})
    recover(game)
    assert (read_tree(game), read_receipt(game)) == installed


def test_a_folder_that_cannot_be_removed_does_not_hold_up_an_uninstall(game):
    def refuse():
        raise PermissionError(errno.EACCES, "Permission denied")

    start = snapshot(game)
    install(game, MOD)
    uninstall(game, disk=when("remove_folder", "mod", refuse))
    assert snapshot(game) == start | {"mod": None}


def test_a_game_that_moves_after_a_crash_is_recovered_in_its_new_place(game, tmp_path):
    start = snapshot(game)
    die_before_the_entry_arrives(game)
    moved = game.rename(tmp_path / "moved")
    with refused("transaction.unfinished"):
        transaction.view_game(moved)
    install(moved, MOD)
    uninstall(moved)
    assert snapshot(moved) == start


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)])
def test_without_a_readable_journal_the_files_set_aside_are_not_touched(game, damage):
    die_before_the_entry_arrives(game)
    damage(game / ".d4r/journal")
    crashed = snapshot(game)
    with refused("journal.damaged"):
        recover(game)
    assert snapshot(game) == crashed


@pytest.mark.parametrize(
    ("name", "prepare"),
    [("journal", die_before_the_entry_arrives), ("receipt-1", lambda game: install(game, MOD))],
)
def test_a_newer_format_is_refused_and_not_taken_for_damage(game, name, prepare):
    prepare(game)
    path = game / ".d4r" / name
    path.write_bytes(path.read_bytes().replace(b" 2 ", b" 3 ", 1))
    before = snapshot(game)
    with refused("format.newer"):
        recover(game)
    assert snapshot(game) == before


@pytest.mark.parametrize(
    "row", [["../outside", "00", 0, 0, None], ["a", "00", 0, 0, ["../blob", 0, 0, 0]], 7]
)
def test_a_receipt_cannot_name_anything_outside_the_game_or_the_store(game, row):
    install(game, MOD)
    (game / ".d4r/receipt-1").write_bytes(seal("receipt", {**read_receipt(game).to_json(), "files": [row]}))
    with pytest.raises(Damaged):
        read_receipt(game)


def test_no_torn_or_altered_receipt_passes_for_another(game):
    install(game, MOD)
    path = game / ".d4r/receipt-1"
    data = path.read_bytes()

    @given(st.integers(0, len(data) - 1), st.sampled_from([None, b"\0", b"\n", b" ", b"x"]))
    def check(offset, byte):
        damaged = data[:offset] + (byte + data[offset + 1 :] if byte else b"")
        path.write_bytes(damaged)
        assert (unseal("receipt", path, Receipt.from_json) is None) == (damaged != data)

    check()


@pytest.mark.skipif(os.name == "nt", reason="the model is of POSIX calls")
def test_replace_file_is_old_or_new_at_every_power_cut(tmp_path):
    write_tree(tmp_path, {"config.vdf": b"old options"})
    volume, disk = Volume.holding(capture(tmp_path)), RecordingDisk(tmp_path)
    replace_file(tmp_path / "config.vdf", b"new options", disk)
    seen = [
        {dict(image)["config.vdf"][0] for image in state.power_cuts()} for state in volume.replay(disk.log)
    ]
    assert set().union(*seen) == {b"old options", b"new options"}
    assert seen[-1] == {b"new options"}


@pytest.mark.parametrize("failing", ["write", "sync_files", "replace"])
def test_replace_file_leaves_the_old_file_whole_after_an_error(game, failing):
    def hook(operation, *_):
        if operation == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    start = snapshot(game)
    with pytest.raises(OSError, match=r"libxess\.dll"):
        replace_file(game / "libxess.dll", b"new", HookedDisk(hook))
    assert snapshot(game) == start


@pytest.mark.skipif(os.name == "nt", reason="needs modes and links")
def test_replace_file_keeps_the_mode_and_a_link(game):
    (game / "link").symlink_to("D3D12Core.dll")
    replace_file(game / "link", b"new")
    assert (game / "link").is_symlink()
    assert snapshot(game)["D3D12Core.dll"][:2] == (b"new", 0o750)
