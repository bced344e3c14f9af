"""The game's own files can always come back: from the game, from the store, and never as a wreck."""

import os
import random
import shutil

import pytest

from d4r_base.userdirs import data_dir
from d4r_installer import transaction
from d4r_installer.transaction import Damaged, Restore, drift, edit, hash_bytes, missing_backups, read_receipt
from d4r_installer.transaction.plan import UNDO_STEPS
from d4r_installer.transaction.store import default_root
from support.pe import pe_file
from support.transactions import amend, carried, dll, install, recover, stored, transact, undo, uninstall
from support.trees import read_tree, snapshot, write_tree

IMAGE = pe_file(dll=True, resources={1: random.Random(0).randbytes(9000)})
DATA = random.Random(1).randbytes(9000)
MOD = {"libxess.dll": IMAGE, "mod/a.bin": DATA, "dxgi.dll": b"proxy"}
WRECKS = {
    "empty": lambda data: b"",
    "zero-filled": lambda data: bytes(len(data)),
    "cut to 1": lambda data: data[:1],
    "cut to 100": lambda data: data[:100],
    "cut by 1": lambda data: data[:-1],
    "zeros after the headers": lambda data: data[:1100].ljust(len(data), b"\0"),
    "zeros at the end": lambda data: data[:5000].ljust(len(data), b"\0"),
}


def copies(game):
    return [folder / hash_bytes(b"own xess") for folder in (game / ".d4r/backups", default_root() / "blobs")]


def test_an_original_is_kept_twice_under_a_name_that_nothing_loads(game):
    install(game, MOD)
    assert carried(game) == stored() == {b"own xess"}
    assert not [name for name in snapshot(game / ".d4r") if "." in name]


def test_an_original_that_another_program_links_to_is_copied(game, tmp_path):
    os.link(game / "libxess.dll", tmp_path / "deployed.dll")
    install(game, MOD)
    (tmp_path / "deployed.dll").write_bytes(b"rewritten in place")
    assert carried(game) == {b"own xess"}


@pytest.mark.parametrize("root", [None, "custom"])
def test_a_game_that_outlives_its_store_uninstalls_byte_for_byte(game, tmp_path, root):
    start = snapshot(game)
    install(game, MOD, store=root and tmp_path / root)
    shutil.rmtree(data_dir())
    shutil.rmtree(tmp_path / "custom", ignore_errors=True)
    moved = shutil.move(game, tmp_path / "other machine")
    assert uninstall(moved).lost == ()
    assert snapshot(moved) == start


@pytest.mark.parametrize("lost", [0, 1], ids=["in the game", "in the store"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_bytes(b"own mess")])
def test_either_copy_is_enough_and_any_later_run_makes_the_other_again(game, lost, harm):
    start = snapshot(game)
    install(game, MOD)
    harm(copies(game)[lost])
    assert missing_backups(game, read_receipt(game)) == []
    assert install(game, MOD).changed == 0
    harm(copies(game)[1 - lost])
    uninstall(game)
    assert snapshot(game) == start


def test_with_both_copies_lost_an_uninstall_goes_on_and_names_the_file(game):
    install(game, MOD)
    for copy in copies(game):
        copy.write_bytes(b"own mess")
    assert missing_backups(game, read_receipt(game)) == ["libxess.dll"]
    with pytest.raises(Damaged, match=r"libxess\.dll"):
        undo(game)
    assert uninstall(game).lost == ("libxess.dll",)
    assert sorted(os.listdir(game)) == ["D3D12Core.dll", "Game.exe"]


def test_after_the_launchers_file_check_no_backup_is_needed(game):
    install(game, MOD)
    for copy in copies(game):
        copy.unlink()
    write_tree(game, {"libxess.dll": b"own xess"})
    outcome = uninstall(game)
    assert (outcome.kept, outcome.lost, read_tree(game)["libxess.dll"]) == ((), (), b"own xess")


@pytest.mark.parametrize("root", [None, "custom"])
def test_a_deleted_state_folder_is_rebuilt_from_the_store(game, tmp_path, root):
    start = snapshot(game)
    install(game, MOD, {"release": 1}, store=root and tmp_path / root)
    receipt = read_receipt(game)
    shutil.rmtree(game / ".d4r")
    assert read_receipt(game) == receipt
    assert not (game / ".d4r").exists()
    assert recover(game).action == "repaired"
    assert carried(game) == {b"own xess"}
    uninstall(game)
    assert snapshot(game) == start


def test_a_game_that_was_downloaded_afresh_does_not_inherit_the_record(game, tmp_path):
    fresh = shutil.copytree(game, tmp_path / "fresh")
    install(game, {**MOD, "D3D12Core.dll": b"own core"})
    shutil.rmtree(game)
    fresh.rename(game)
    assert (read_receipt(game), recover(game)) == (None, None)


@pytest.mark.parametrize("copy", ["in the game", "in the store"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_receipt_is_restored_from_either_copy(game, harm, copy):
    install(game, MOD)
    receipt = read_receipt(game)
    harm(game / ".d4r/receipt-1")
    shutil.rmtree(data_dir()) if copy == "in the game" else harm(game / ".d4r/receipt-copy")
    assert recover(game).action == "repaired"
    assert read_receipt(game) == receipt


def test_with_every_copy_of_the_receipt_lost_the_originals_are_set_aside(game):
    install(game, MOD)
    write_tree(game, {".d4r/receipt-1": b"", ".d4r/receipt-copy": b""})
    shutil.rmtree(data_dir())
    with pytest.raises(Damaged) as raised:
        read_receipt(game)
    assert raised.value.id == "receipt.damaged"
    (rescued,) = recover(game).rescued
    install(game, MOD)
    assert list(read_tree(game / rescued).values()) == [b"own xess"]


@pytest.mark.parametrize("then", ["uninstall", "undo", "repair"])
@pytest.mark.parametrize("wreck", WRECKS)
def test_damage_is_never_an_original(game, wreck, then):
    start = snapshot(game)
    install(game, MOD)
    write_tree(game, {path: WRECKS[wreck](MOD[path]) for path in ("libxess.dll", "mod/a.bin")})
    assert [found.damaged for found in drift(game, read_receipt(game))] == [True, True]
    if then == "repair":
        assert install(game, MOD).patched == ()
    assert (undo if then == "undo" else uninstall)(game).kept == ()
    assert snapshot(game) == start


@pytest.mark.parametrize("size", [*range(0, len(dll(b"")), 61), len(dll(b"")) - 1])
def test_a_patch_that_was_cut_short_is_damage_too(game, size):
    install(game, MOD)
    write_tree(game, {"libxess.dll": dll(b"")[:size]})
    uninstall(game)
    assert read_tree(game)["libxess.dll"] == b"own xess"


def test_our_own_build_with_bytes_after_its_end_is_damage_too(game):
    ours = dll(b"ours" * 2000)
    install(game, {"libxess.dll": ours})
    write_tree(game, {"libxess.dll": ours + b"junk"})
    uninstall(game)
    assert read_tree(game)["libxess.dll"] == b"own xess"


def test_a_smaller_file_that_somebody_meant_is_no_damage(game):
    install(game, MOD)
    theirs = {"libxess.dll": dll(b"patch"), "mod/a.bin": b"the player's own"}
    write_tree(game, theirs)
    assert uninstall(game).kept == tuple(theirs)


def test_a_games_own_empty_file_comes_back(game):
    start = snapshot(write_tree(game, {"dxgi.dll": b""}))
    install(game, MOD)
    uninstall(game)
    assert snapshot(game) == start


def test_an_earlier_version_of_ours_is_no_original(game):
    start = snapshot(game)
    install(game, MOD)
    install(game, {**MOD, "libxess.dll": dll(b"2")})
    write_tree(game, MOD)
    uninstall(game)
    assert snapshot(game) == start


def test_no_original_is_dropped_while_we_are_installed(game):
    install(game, MOD)
    write_tree(game, {"libxess.dll": dll(b"patch")})
    install(game, MOD)
    for step in range(UNDO_STEPS + 1):
        amend(game, {}, {"step": step})
    assert (stored(), carried(game)) == ({b"own xess", dll(b"patch")}, {dll(b"patch")})


def test_an_edited_file_goes_when_the_caller_has_saved_it(game):
    start = snapshot(write_tree(game, {"theirs.ini": b"theirs"}))
    inis = {"theirs.ini": edit(b"1", b"theirs", edited=False), "ours.ini": edit(b"2", None, edited=False)}
    install(game, inis)
    write_tree(game, dict.fromkeys(inis, b"edited"))
    shutil.rmtree(data_dir())
    opened = transaction.view_game(game)
    assert opened.backup(hash_bytes(b"2")) == b"2"
    assert (opened.original("theirs.ini"), opened.original("ours.ini")) == (b"theirs", None)
    transact(game, lambda opened: transaction.plan_uninstall(opened, also=dict.fromkeys(inis, Restore(True))))
    assert snapshot(game) == start


def test_a_strangers_file_in_the_state_folder_stays(game):
    install(game, MOD)
    theirs = {"notes.tmp": b"1", "backups/readme": b"2", "trash-can": b"3"}
    write_tree(game / ".d4r", theirs)
    uninstall(game)
    assert read_tree(game / ".d4r") == theirs
