"""The one kind of plan that install, amend, switch, undo and uninstall all produce."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from d4r_installer.transaction.backups import AtHand
from d4r_installer.transaction.content import Content, Digest, from_file
from d4r_installer.transaction.disk import plain, random_name
from d4r_installer.transaction.folder import GameFolder
from d4r_installer.transaction.names import GamePath, folders_of
from d4r_installer.transaction.records import (
    UNKNOWN,
    Change,
    Entry,
    FileState,
    Notes,
    Receipt,
    UndoStep,
    digest_of,
    travelling,
)
from d4r_installer.transaction.survey import Survey

UNDO_STEPS = 10


class Outcome(NamedTuple):
    """What a plan does, in the terms that a player is told."""

    changed: int
    files: tuple[str, ...]
    """The paths that were added, replaced or removed."""
    backup: Path | None
    """The backup root, if any file was saved there."""
    kept: tuple[str, ...]
    """Ours once, but edited or patched since, and so left alone."""
    left: tuple[str, ...]
    """After an uninstall, or when switched off: what others put into our folders."""
    patched: tuple[str, ...]
    """Overwritten by someone else since the last install. That version is the original from now on."""
    adopted: tuple[str, ...]
    """Taken as ours by an install, or removed by an uninstall, with no original to bring back."""
    lost: tuple[str, ...] = ()
    """Paths whose original should come back, but is in no backup. Our file goes all the same."""
    warnings: tuple[str, ...] = ()


class Staged(NamedTuple):
    """What is learned about a new file by writing it."""

    digest: Digest
    head: str


@dataclass(slots=True)
class Plan:
    """Planners fill it in, path by path, and then call `settle`. It describes the game as it will be."""

    game: GameFolder
    base: Receipt | None
    """The receipt that the plan starts from. To undo an uninstall, it is the store's closed one."""
    notes: Notes
    label: str = ""
    """What the step is called. An undo has the label of the step that it reverses."""
    closes: bool = False
    undoes: bool = False
    off: bool = field(init=False)
    history: tuple[UndoStep, ...] = field(init=False)
    """The earlier steps that can still be undone afterwards."""
    survey: Survey = field(init=False)
    earlier: dict[GamePath, Entry] = field(init=False)
    files: dict[GamePath, Entry] = field(init=False)
    changes: list[Change] = field(default_factory=list)
    contents: dict[str, Content] = field(default_factory=dict)
    """The bytes of each arriving file, by its place."""
    sources: dict[str, Path] = field(default_factory=dict)
    """For an arriving file that needs no copying, the file that gives up its own name for it."""
    switched: set[str] = field(default_factory=set)
    """The places that change only because we go off or on. The opposite switch undoes those."""
    aside: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    patched: list[str] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    new_folders: set[str] = field(default_factory=set)
    undoable: bool = True

    def __post_init__(self) -> None:
        self.notes = json.loads(json.dumps(self.notes))  # as they will read back, so that they compare equal
        self.survey = Survey(self.game.state.game)
        self.earlier = self.survey.locate(self.base.files) if self.base else {}
        self.files = dict(self.earlier)
        self.off = self.was_off
        self.history = self.base.history if self.base else ()

    @property
    def was_off(self) -> bool:
        """Whether our files are parked now."""
        return self.base is not None and self.base.off

    @property
    def empty(self) -> bool:
        """Whether applying the plan would write nothing to the game."""
        if self.changes or self.undoes:
            return False
        if self.base is None:
            return not self.files and not self.notes
        now = (self.base.files, self.base.notes, self.base.store, self.base.off)
        return not self.closes and (self.files, self.notes, self.game.store.custom_root, self.off) == now

    @property
    def spare_folders(self) -> set[str]:
        """Our folders that will hold no file of ours."""
        in_use = (path for path, entry in self.files.items() if entry.digest is not None and not self.off)
        return self.folders - folders_of(in_use)

    def is_ours(self, path: GamePath) -> bool:
        """Whether the file at a path of ours is what we wrote, now or in an earlier step, or its wreck."""
        entry, digest = self.earlier.get(path), digest_of(self.survey.state(path))
        if entry is None or digest is None or digest == entry.digest:
            return entry is not None and digest is not None
        if digest == digest_of(entry.original):
            return False
        past = (step.entries.get(path) for step in self.history if not entry.editable)
        return any(old and old.digest == digest for old in past) or self.survey.is_damaged(path, entry)

    def change(self, change: Change, content: Content | None = None) -> None:
        """Add a change, and the bytes of its `after`."""
        self.changes.append(change)
        if content:
            self.contents[change.place] = content

    def change_from(self, change: Change, file: Path, *, moves: bool = False) -> None:
        """Add a change whose `after` is a file on disk. One that `moves` is leaving its present place."""
        self.change(change, from_file(file, digest_of(change.after)))
        if moves or file.parent == self.game.state.backups:
            self.sources[change.place] = file

    def settle(self) -> "Plan":
        """Work out what follows from the changes: folders, moves, and entry files that must step aside."""
        self.changes.sort(key=lambda change: (change.parked, change.path))
        in_game = [change for change in self.changes if not change.parked]
        arriving = folders_of(change.path for change in in_game if change.after)
        self.new_folders = {folder for folder in arriving if not self.survey.is_folder(folder)}
        earlier = self.base.folders if self.base else ()
        self.folders = self.new_folders | set(filter(self.survey.is_folder, earlier))
        self.folders |= folders_of(path for path, entry in self.files.items() if entry.adopted)
        if self.earlier or self.closes:  # an untracked file that goes was ours, and so was its folder
            gone = {change.path for change in in_game if not change.after}
            self.folders |= folders_of(gone - self.earlier.keys() - self.files.keys())
        self._choose_moves()
        if not self.off and not all(change.editable for change in in_game):
            changing = {change.path for change in in_game}
            for path, entry in self.files.items():
                live = self.survey.state(path) if entry.entry and path not in changing else None
                if live and live.digest == entry.digest:
                    self.aside.append(Change(path, live, live, entry=True))
        return self

    def at_hand(self) -> dict[Digest, AtHand]:
        """The bytes that could be backed up, from files in the game and from new editable ones."""
        found = {}
        for path, entry in self.files.items():
            # A game's file that equals ours stays where it is, and is an original all the same.
            if (entry.original or entry.editable) and (live := self.survey.state(path)):
                found[live.digest] = AtHand(path, from_file(self.survey.folder / path, live.digest))
        for change in self.changes:
            if change.editable and change.after:  # the base of the merge that an undo may need
                found[change.after.digest] = AtHand(change.path, self.contents[change.place])
        for change in self.changes:
            if change.before:
                file, digest = self.survey.folder / change.place, change.before.digest
                found[digest] = AtHand(change.path, from_file(file, digest), file)
        return found

    def resolve(self, staged: Mapping[str, Staged]) -> tuple[tuple[Change, ...], Receipt]:
        """The changes and the receipt, completed with what staging has learned."""
        changes, files = [], dict(sorted(self.files.items()))
        for change in self.changes:
            learned, entry = staged.get(change.place), files.get(change.path)
            if learned and change.after:
                if entry and entry.digest in (UNKNOWN, learned.digest) and change.parked == self.off:
                    files[change.path] = entry._replace(
                        digest=learned.digest, head=learned.head, mtime_ns=change.after.mtime_ns
                    )
                change = change._replace(after=change.after._replace(digest=learned.digest))
            changes.append(change)
        return tuple(changes), Receipt(
            self.base.install if self.base else random_name(),
            self.base.sequence + 1 if self.base else 1,
            self.game.store.custom_root,
            self.closes,
            files,
            () if self.closes else tuple(map(GamePath, sorted(self.folders))),
            self.notes,
            self._steps(changes, files) if self.undoable else (),
            self.off,
            self._superseded() if self.undoable else (),
        )

    def _choose_moves(self) -> None:
        """A backup can move into place if it is needed no longer, and has the right mode and time."""
        staying, taken = travelling(self.files.values(), off=self.off), set()
        for change in self.changes:
            file = self.sources.get(change.place)
            if file and change.after and file.parent == self.game.state.backups:
                status = file.stat()
                alike = (status.st_mode & 0o777, status.st_mtime_ns) == change.after[2:]
                if not alike or file.name in staying or file in taken:
                    del self.sources[change.place]
                else:
                    taken.add(file)

    def _steps(self, changes: list[Change], files: Mapping[GamePath, Entry]) -> tuple[UndoStep, ...]:
        if self.undoes:
            return self.history
        earlier, notes = (self.base.files, self.base.notes) if self.base else ({}, None)
        same = (notes, earlier.keys(), self.was_off) == (self.notes, files.keys(), self.off)
        if same and not changes and not self.closes:
            return self.history  # only taking note of a player's edit is no step that they would undo
        differing = [path for path in sorted({*earlier, *files}) if earlier.get(path) != files.get(path)]
        own = tuple(change for change in changes if change.place not in self.switched)
        step = UndoStep(own, {path: earlier.get(path) for path in differing}, notes, self.label, self.was_off)
        return (*self.history, step)[-UNDO_STEPS:]

    def _superseded(self) -> tuple[tuple[GamePath, FileState], ...]:
        """They outlast even an uninstall by as long as its undo does: a copy of the game may want them."""
        known = [*(self.base.superseded if self.base else ())]
        known += [(path, entry.original) for path, entry in self.earlier.items() if entry.original]
        current = {digest_of(entry.original) for entry in self.files.values()}
        by_digest = {state.digest: (path, state) for path, state in known if state.digest not in current}
        return tuple(by_digest.values())


def preview(plan: Plan) -> Outcome:
    """What `apply` would report."""
    files = tuple(sorted({change.path for change in plan.changes}))
    saves = any(change.before and change.place not in plan.switched for change in plan.changes)
    left: list[str] = []
    if (plan.closes and not plan.undoes) or (plan.off and not plan.was_off):
        known = {*plan.earlier, *plan.folders, *files}
        left = [path for folder in plan.folders for path in plan.survey.contents(folder) if path not in known]
    kept, others, patched, adopted, lost = (
        tuple(sorted(paths)) for paths in (plan.kept, left, plan.patched, plan.adopted, plan.lost)
    )
    backup = plain(plan.game.store.root) if saves else None
    return Outcome(len(files), files, backup, kept, others, patched, adopted, lost)
