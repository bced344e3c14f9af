"""The backup store keeps all that any game may still need, and nothing else."""

import shutil
import time
from types import SimpleNamespace

import pytest

from d4r_base.errors import D4rError
from d4r_installer import transaction
from d4r_installer.transaction import Damaged, hash_bytes, known_games, missing_backups, read_receipt, store
from support.transactions import amend, install, recover, stored, undo, uninstall
from support.trees import snapshot, write_tree

MOD = {"libxess.dll": b"our xess", "mod/a.bin": b"a"}


def blob(data):
    return store.default_root() / "blobs" / hash_bytes(data)


@pytest.fixture
def collect_later(tmp_path, monkeypatch):
    """Run a transaction in another game, once every uninstall's undo has expired."""

    def collect():
        later = time.time() + store.UNINSTALL_KEPT_SECONDS + 1
        monkeypatch.setattr(store, "time", SimpleNamespace(time=lambda: later))
        other = write_tree(tmp_path / "other", {})
        install(other, {"a": b"a"})
        undo(other)

    return collect


def test_a_moved_game_restores_and_gives_up_its_old_claim(game, tmp_path, collect_later):
    start = snapshot(game)
    install(game, MOD)
    moved = shutil.move(game, tmp_path / "elsewhere", shutil.copy2)
    collect_later()
    assert install(moved, MOD).changed == 0
    assert known_games() == [moved]
    uninstall(moved)
    assert snapshot(moved) == start


def test_a_copy_of_a_game_keeps_its_backups_when_the_other_is_uninstalled(game, tmp_path, collect_later):
    install(game, MOD)
    copy = shutil.copytree(game, tmp_path / "copy")
    uninstall(copy)
    collect_later()
    assert (known_games(), stored()) == ([game], {b"own xess"})


def test_an_unplugged_game_keeps_its_backups(game, tmp_path, collect_later):
    install(game, MOD)
    game.rename(tmp_path / "unplugged")
    install(write_tree(game, {}), {"b": b"b"})  # another card, mounted in the same place
    uninstall(game)
    collect_later()
    assert stored() == {b"own xess"}


def test_nothing_stays_in_the_store_once_an_uninstall_has_expired(game, collect_later):
    install(game, MOD)
    uninstall(game)
    assert (known_games(), stored()) == ([], {b"own xess", *MOD.values()})
    collect_later()
    assert [path.name for path in store.default_root().glob("*/*")] == []
    with pytest.raises(transaction.NothingToUndo):
        undo(game)


def test_installing_and_uninstalling_over_and_over_does_not_grow_the_store(game):
    for version in range(4):
        install(game, {"libxess.dll": b"%d" % version})
        uninstall(game)
    assert stored() == {b"own xess", b"3"}
    assert len(list(store.default_root().glob("games/*"))) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-5], lambda data: data.replace(b"claim 1", b"claim 2")]
)
def test_a_claim_that_cannot_be_read_stops_collection(game, collect_later, damage):
    install(game, MOD)
    (claim,) = store.default_root().glob("games/*")
    claim.write_bytes(damage(claim.read_bytes()))
    collect_later()
    assert b"own xess" in stored()


def test_collection_spares_files_that_are_not_the_stores(game, tmp_path):
    foreign = {"blobs/cafe": b"1", "games/save.tmp": b"2", "games/Doom/a": b"3", "games/abc": b"4"}
    root = write_tree(tmp_path / "shared", foreign)
    install(game, MOD, store=root)
    undo(game)
    assert {name: file[0] for name, file in snapshot(root).items() if file and "lock" not in name} == foreign


def test_a_missing_backup_is_named_and_nothing_changes(game):
    install(game, MOD)
    blob(b"own xess").unlink()
    installed = snapshot(game)
    assert missing_backups(game, read_receipt(game)) == ["libxess.dll"]
    with pytest.raises(Damaged, match=r"backup of libxess\.dll is not in"):
        uninstall(game)
    assert snapshot(game) == installed


def test_after_the_launchers_file_check_a_missing_backup_is_not_needed(game):
    install(game, MOD)
    blob(b"own xess").unlink()
    write_tree(game, {"libxess.dll": b"own xess"})
    assert uninstall(game).kept == ()
    assert read_receipt(game) is None


@pytest.mark.parametrize("reverse", [uninstall, undo])
def test_a_corrupted_backup_is_never_restored(game, reverse):
    install(game, MOD)
    blob(b"own xess").write_bytes(b"own mess")
    installed = snapshot(game)
    with pytest.raises(Damaged, match=r"backup of libxess\.dll .* is damaged"):
        reverse(game)
    assert snapshot(game) == installed


def test_a_corrupted_backup_is_written_again_when_the_file_is_at_hand(game):
    write_tree(blob(b"own xess").parent, {hash_bytes(b"own xess"): b"own"})
    install(game, MOD)
    assert stored() == {b"own xess"}


def test_the_receipt_remembers_a_custom_root(game, tmp_path):
    start = snapshot(game)
    assert install(game, MOD, store=tmp_path / "custom").backup == tmp_path / "custom"
    assert missing_backups(game, read_receipt(game)) == []
    uninstall(game)
    assert (snapshot(game), stored()) == (start, set())


def test_a_custom_root_that_has_moved_is_asked_for(game, tmp_path):
    start = snapshot(game)
    install(game, MOD, store=tmp_path / "custom")
    (tmp_path / "custom").rename(tmp_path / "moved")
    with pytest.raises(D4rError, match=r"custom, which is not there.*--backup-root"):
        uninstall(game)
    uninstall(game, store=tmp_path / "moved")
    assert snapshot(game) == start


def test_a_lost_custom_root_that_held_no_original_is_no_obstacle(game, tmp_path):
    install(game, {"new.dll": b"new"}, store=tmp_path / "custom")
    shutil.rmtree(tmp_path / "custom")
    assert uninstall(game).changed == 1


@pytest.mark.parametrize("files", [{}, {"b": b"b"}])
def test_originals_follow_a_change_of_root(game, tmp_path, files):
    start = snapshot(game)
    install(game, MOD)
    amend(game, files, store=tmp_path / "custom")
    shutil.rmtree(store.default_root())
    uninstall(game)
    assert snapshot(game) == start


@pytest.mark.parametrize(
    ("root", "complaint"), [("game/backups", "inside the game"), ("file", "not a folder")]
)
def test_an_unfit_root_is_refused(game, tmp_path, root, complaint):
    start = snapshot(write_tree(tmp_path, {"file": b""}))
    with pytest.raises(D4rError, match=complaint):
        install(game, MOD, store=tmp_path / root)
    assert snapshot(tmp_path) == start


def test_a_damaged_receipt_is_reported_and_then_restored_from_the_store(game):
    install(game, MOD)
    receipt, path = read_receipt(game), game / ".d4r/receipt-1"
    path.write_bytes(path.read_bytes().replace(b"a.bin", b"b.bin"))
    with pytest.raises(Damaged, match="--recover"):
        read_receipt(game)
    assert recover(game).action == "repaired"
    assert read_receipt(game) == receipt
