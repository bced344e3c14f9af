"""The backup store keeps all that any game may still need, and nothing else."""

import shutil
import time
from types import SimpleNamespace

import pytest

from d4r_base.errors import D4rError
from d4r_base.userdirs import cache_dir
from d4r_installer import transaction
from d4r_installer.transaction import (
    clean_stores,
    hash_bytes,
    known_games,
    missing_backups,
    purge_stores,
    read_receipt,
    store,
    store_size,
    stored_games,
)
from support.errors import refused
from support.transactions import amend, install, stored, undo, uninstall
from support.trees import read_tree, snapshot, write_tree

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
    "damage", [lambda data: data[:-5], lambda data: data.replace(b"claim 2", b"claim 3")]
)
def test_a_claim_that_cannot_be_read_stops_collection(game, collect_later, damage):
    install(game, MOD)
    (claim,) = store.default_root().glob("games/*")
    claim.write_bytes(damage(claim.read_bytes()))
    collect_later()
    assert b"own xess" in stored()


def test_only_our_own_files_are_ever_deleted_from_a_root(game, tmp_path, collect_later):
    """Many programs keep files by their SHA-256 in a folder named blobs."""
    foreign = {
        f"blobs/{hash_bytes(b'model')}": b"model",
        f"blobs/{hash_bytes(b'own xess')}": b"own xess",
        "pending/0123456789abcdef": b"theirs",
        "games/0123456789abcdef": b"save",
        "games/.save.tmp": b"2",
        "games/Doom/a": b"3",
        "store.lock": b"not ours either",
    }
    root = write_tree(tmp_path / "shared", foreign)
    install(game, MOD, store=root)
    uninstall(game)
    assert stored(root) == {b"model", b"own xess", *MOD.values()}
    collect_later()
    assert clean_stores() > 0
    assert stored(root) == {b"model", b"own xess"}
    purge_stores()
    assert read_tree(root) == foreign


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


def test_a_custom_root_that_has_moved_can_be_named_for_an_undo(game, tmp_path):
    install(game, MOD, store=tmp_path / "custom")
    install(game, {"mod/a.bin": b"a 2"})
    (tmp_path / "custom").rename(tmp_path / "moved")
    with pytest.raises(D4rError) as raised:
        undo(game)
    assert raised.value.id == "backup.missing"
    undo(game, store=tmp_path / "moved")
    assert MOD.items() <= read_tree(game).items()


@pytest.mark.parametrize("files", [{}, {"b": b"b"}])
def test_originals_follow_a_change_of_root(game, tmp_path, files):
    start = snapshot(game)
    install(game, MOD)
    amend(game, files, store=tmp_path / "custom")
    assert clean_stores() > 0
    assert stored() == set()
    shutil.rmtree(game / ".d4r/backups")
    uninstall(game)
    assert snapshot(game) == start


@pytest.mark.parametrize("root", ["game/backups", "file"])
def test_an_unfit_root_is_refused(game, tmp_path, root):
    start = snapshot(write_tree(tmp_path, {"file": b""}))
    with refused("backup.root"):
        install(game, MOD, store=tmp_path / root)
    assert snapshot(tmp_path) == start


def test_the_stores_say_what_they_keep_for_whom(game, tmp_path):
    gone, left = (shutil.copytree(game, tmp_path / name) for name in ("gone", "left"))
    install(game, MOD, {"release": 1}, store=tmp_path / "custom")
    install(game, {**MOD, "mod/a.bin": b"a 2"}, {"release": 2})
    for folder in (gone, left):
        install(folder, {"d3d12core.dll": b"core"}, {"release": 3})
    shutil.rmtree(gone)
    uninstall(left)
    assert stored_games() == [
        (game, "installed", len(b"own xessa"), [{"release": 2}, {"release": 1}], tmp_path / "custom"),
        (gone, "missing", len(b"own core"), [{"release": 3}], store.default_root()),
        (left, "uninstalled", len(b"own corecore"), [{"release": 3}], store.default_root()),
    ]
    assert known_games() == [game, gone]

    size = store_size()
    assert clean_stores() == 0
    assert clean_stores(forget=[gone, left]) == size - store_size() > 0
    assert (stored(), known_games()) == (set(), [game])


def test_a_purge_spares_only_what_an_installed_game_needs(game, tmp_path):
    install(game, MOD, store=tmp_path / "custom")
    purge_stores()
    assert stored(tmp_path / "custom") == {b"own xess"}
    uninstall(game)
    assert purge_stores() > 0
    assert (snapshot(tmp_path / "custom"), store_size()) == ({}, 0)


def test_a_game_whose_backups_are_in_the_cache_is_not_among_the_known_ones(game):
    install(game, MOD, store=cache_dir() / "scratch")
    assert (known_games(), known_games(cache_dir() / "scratch")) == ([], [game])
