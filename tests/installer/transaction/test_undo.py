import shutil

import pytest

from d4r_installer.transaction import Adopt, NothingToUndo, drift, edit, read_receipt
from d4r_installer.transaction.plan import UNDO_STEPS
from support.transactions import amend, dll, install, puts, stored, undo, uninstall
from support.trees import read_tree, snapshot, write_tree

V1 = {"dxgi.dll": b"proxy", "d3d12core.dll": b"core 1", "mod/old/a.bin": b"a"}
V2 = {"dxgi.dll": b"proxy", "libxess.dll": b"xess 2", "mod/new/b.bin": b"b"}


def visible(game):
    return {name: file for name, file in snapshot(game).items() if not name.startswith(".d4r")}


def merge_words(base, theirs, new):
    return b" ".join([*new.split(), *(word for word in theirs.split() if word not in base.split())])


def test_undo_steps_back_through_an_upgrade_and_the_first_install(game):
    start = snapshot(game)
    install(game, V1, {"release": 1})
    first, receipt = visible(game), read_receipt(game)
    install(game, V2, {"release": 2})

    undo(game)
    assert visible(game) == first
    restored = read_receipt(game)  # which now also knows the times of the files that came back
    assert {path: entry._replace(mtime_ns=None) for path, entry in restored.files.items()} == receipt.files
    assert restored.notes == {"release": 1}
    undo(game)
    assert snapshot(game) == start
    assert stored() == {b"own core", b"own xess"}, "a copy of the game may still want them"
    with pytest.raises(NothingToUndo):
        undo(game)


def test_an_uninstall_can_be_undone_and_done_again(game):
    start = snapshot(game)
    install(game, V1, {"release": 1})
    installed = visible(game)
    uninstall(game)
    undo(game)
    assert (visible(game), read_receipt(game).notes) == (installed, {"release": 1})
    uninstall(game)
    assert snapshot(game) == start


def test_an_uninstall_goes_ahead_without_room_for_its_undo(game, monkeypatch):
    start = snapshot(game)
    install(game, {**V1, "big.bin": bytes(500_000)})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: (10**9, 0, 400_000))
    assert "cannot be undone" in uninstall(game).warnings[0]
    assert snapshot(game) == start
    with pytest.raises(NothingToUndo):
        undo(game)


def test_a_change_of_notes_alone_is_a_step(game):
    install(game, V1, {"words": []})
    assert amend(game, {}, {"words": ["a"]}).changed == 0
    assert read_receipt(game).notes == {"words": ["a"]}
    undo(game)
    assert read_receipt(game).notes == {"words": []}


def test_only_the_last_steps_are_kept_but_the_originals_stay(game):
    start = snapshot(game)
    for version in range(14):
        install(game, {"libxess.dll": b"%d" % version})
    assert stored() == {b"own xess", *(b"%d" % version for version in range(13 - UNDO_STEPS, 13))}
    for _ in range(UNDO_STEPS):
        undo(game)
    with pytest.raises(NothingToUndo):
        undo(game)
    uninstall(game)
    assert snapshot(game) == start


def test_undo_leaves_a_file_that_was_patched_since(game):
    install(game, V1)
    install(game, V2)
    write_tree(game, {"libxess.dll": dll(b"patch")})
    assert undo(game).kept == ("libxess.dll",)
    assert read_tree(game)["libxess.dll"] == dll(b"patch")


def test_undoing_an_adoption_gives_back_the_hand_made_install(game):
    start = snapshot(write_tree(game, {"mod/same": b"same", "mod/older": b"older"}))
    install(game, puts({"mod/same": b"same", "mod/older": b"newer"}, adopt=Adopt.ALWAYS))
    undo(game)
    assert snapshot(game) == start


def test_an_edit_in_a_game_with_no_receipt_can_be_undone_and_does_not_become_ours(game):
    start = snapshot(write_tree(game, {"a.ini": b"one"}))
    change = {"A.ini": edit(b"two", b"one", edited=True)}
    amend(game, change)
    assert not read_receipt(game).files
    undo(game)
    assert snapshot(game) == start

    amend(game, change)
    assert uninstall(game).changed == 0
    assert read_tree(game)["a.ini"] == b"two"
    assert not (game / ".d4r").exists()


@pytest.mark.parametrize(
    ("merge", "result", "kept"), [(None, b"two mine", ("a.ini",)), (merge_words, b"one mine", ())]
)
def test_undoing_a_setting_keeps_the_edits_made_since(game, merge, result, kept):
    install(game, {"a.ini": edit(b"one", None, edited=False)})
    amend(game, {"a.ini": edit(b"two", b"one", edited=False)})
    write_tree(game, {"a.ini": b"two mine"})
    assert undo(game, merge).kept == kept
    assert read_tree(game)["a.ini"] == result
    assert [found.kind for found in drift(game, read_receipt(game))] == ["edited"]
    assert uninstall(game).kept == ("a.ini",)


def test_taking_note_of_an_edit_is_no_step_and_undo_keeps_the_edit(game):
    install(game, {**V1, "a.ini": edit(b"one", None, edited=False)})
    write_tree(game, {"a.ini": b"mine"})
    assert install(game, {**V1, "a.ini": edit(b"mine", b"mine", edited=True)}).changed == 0
    assert undo(game, merge_words).kept == ("a.ini",)
    assert (read_receipt(game), read_tree(game)["a.ini"]) == (None, b"mine")
