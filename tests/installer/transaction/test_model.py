"""Any order of installs, settings, patches, edits, undos and uninstalls agrees with a simple model."""

import itertools
import os

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from d4r_installer.transaction import NothingToUndo, Remove, drift, edit, holds_edits, read_receipt
from d4r_installer.transaction.plan import UNDO_STEPS
from support import transactions
from support.power_cuts import UnsyncedDisk
from support.trees import read_tree, write_tree

SHIPPED = {"core.dll": b"own core", "data/own.dll": b"own data"}
PATHS = st.sampled_from([*SHIPPED, "dxgi.dll", "mod/a", "mod/sub/b"])
INI = "mod/options.ini"
RELEASES = st.dictionaries(PATHS, st.sampled_from([b"one", b"two", b"own core", None]), min_size=1)


class Game(RuleBasedStateMachine):
    """`tree` is what is on disk. `ours` maps a path to what we put there and what it replaced."""

    def __init__(self, root):
        super().__init__()
        self.folder, self.options = (
            write_tree(root / "game", SHIPPED),
            {"store": root / "store", "disk": UnsyncedDisk()},
        )
        self.tree, self.ours, self.edited, self.history = dict(SHIPPED), None, False, []
        self.serial = itertools.count()

    def put(self, path, data):
        if data is None:
            self.tree.pop(path, None)
        else:
            self.tree[path] = data

    def give_back(self, path):
        written, original = self.ours.pop(path)
        if path not in self.tree or (self.tree[path] == written and not (path == INI and self.edited)):
            self.put(path, original)

    def begin(self):
        """Remember the state ahead of a transaction."""
        if self.ours is None:
            self.history = []
        before = (dict(self.tree), self.ours and dict(self.ours), self.edited)
        self.history = [*self.history, (*before, self.tree)][-UNDO_STEPS:]

    def end(self):
        self.history[-1] = (*self.history[-1][:3], dict(self.tree))

    def set_option(self):
        """An edit of the INI by the installer, in the model and as a wish."""
        current, (written, original) = self.tree.get(INI), self.ours.get(INI, (None, self.tree.get(INI)))
        self.edited = current is not None and (self.edited or current != written)
        assert self.edited == (current is not None and holds_edits(read_receipt(self.folder), INI, current))
        self.put(INI, (current or b"") + b" option%d" % next(self.serial))
        self.ours[INI] = (self.tree[INI], original)
        return {INI: edit(self.tree[INI], current, edited=self.edited)}

    @rule(release=RELEASES, shout=st.booleans())
    def install_or_upgrade(self, release, shout):
        self.begin()
        self.ours = self.ours or {}
        for path in self.ours.keys() - release.keys() - {INI}:
            self.give_back(path)
        for path, data in release.items():
            written, original = self.ours.pop(path, (None, None))
            if self.tree.get(path) not in (None, written):
                original = self.tree[path]
            if data or original:
                self.ours[path] = (data, original)
            self.put(path, data)
        wanted = {path.upper() if shout else path: data or Remove() for path, data in release.items()}
        transactions.install(self.folder, wanted | self.set_option(), **self.options)
        self.end()

    @precondition(lambda self: self.ours)
    @rule()
    def set(self):
        self.begin()
        transactions.amend(self.folder, self.set_option(), **self.options)
        self.end()

    @rule(path=PATHS | st.just(INI), delete=st.booleans())
    def patch_or_edit(self, path, delete):
        if path in self.tree:
            (name,) = (name for name in read_tree(self.folder) if name.lower() == path)
            self.put(path, None if delete else transactions.dll(b"theirs%d" % next(self.serial)))
            (self.folder / name).unlink() if delete else (self.folder / name).write_bytes(self.tree[path])

    @rule()
    def uninstall(self):
        if self.ours:
            self.begin()
            for path in list(self.ours):
                self.give_back(path)
            self.ours = None
            self.end()
        transactions.uninstall(self.folder, **self.options)

    @rule()
    def undo(self):
        if not self.history:
            with pytest.raises(NothingToUndo):
                transactions.undo(self.folder, **self.options)
            return
        before, self.ours, self.edited, after = self.history.pop()
        for path in {*before, *after}:
            if before.get(path) != after.get(path) and self.tree.get(path) in (None, after.get(path)):
                self.put(path, before.get(path))
        transactions.undo(self.folder, **self.options)

    @invariant()
    def the_game_is_as_the_model_says(self):
        assert sorted((name.lower(), data) for name, data in read_tree(self.folder).items()) == sorted(
            self.tree.items()
        )
        assert (self.folder / ".d4r").exists() == bool(self.ours)
        if self.ours:
            drifted = {found.path.key for found in drift(self.folder, read_receipt(self.folder))}
            assert drifted == {
                path for path, (written, _) in self.ours.items() if self.tree.get(path) != written
            }
            originals = {original for _, original in self.ours.values() if original}
            assert originals <= transactions.stored(self.options["store"])


@pytest.mark.skipif(os.name == "nt", reason="hundreds of transactions")
@pytest.mark.parametrize("examples", [15, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.usefixtures("no_process_scan")
def test_any_history_agrees_with_the_model(tmp_path_factory, examples):
    run_state_machine_as_test(
        lambda: Game(tmp_path_factory.mktemp("history")),
        settings=settings(max_examples=examples, stateful_step_count=20),
    )
