"""The one kind of plan that install, amend, undo and uninstall all produce."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from d4r_installer.transaction.content import Content, Digest, from_file
from d4r_installer.transaction.disk import plain, random_name
from d4r_installer.transaction.errors import Damaged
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
)
from d4r_installer.transaction.survey import Survey

UNDO_STEPS = 3

Backups = dict[Digest, tuple[GamePath, Content]]


class Outcome(NamedTuple):
    changed: int
    files: tuple[str, ...]
    """The paths that were added, replaced or removed."""
    backup: Path | None
    """The backup root, if any file was saved there."""
    kept: tuple[str, ...]
    """Ours once, but edited or patched since, and so left alone."""
    left: tuple[str, ...]
    """After an uninstall: what others put into our folders."""
    patched: tuple[str, ...]
    """Overwritten by someone else since the last install. That version is the original from now on."""
    adopted: tuple[str, ...]
    """Taken as ours by an install, or removed by an uninstall, with no original to bring back."""
    warnings: tuple[str, ...] = ()


@dataclass(slots=True)
class Plan:
    """Planners fill it in, path by path, and then call `settle`."""

    game: GameFolder
    base: Receipt | None
    """The receipt that the plan starts from. To undo an uninstall, it is the store's closed one."""
    notes: Notes
    closes: bool = False
    undoes: bool = False
    survey: Survey = field(init=False)
    earlier: dict[GamePath, Entry] = field(init=False)
    files: dict[GamePath, Entry] = field(init=False)
    changes: list[Change] = field(default_factory=list)
    contents: dict[GamePath, Content] = field(default_factory=dict)
    from_backups: set[GamePath] = field(default_factory=set)
    parked: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    patched: list[str] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    new_folders: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.notes = json.loads(json.dumps(self.notes))  # as they will read back, so that they compare equal
        self.survey = Survey(self.game.state.game)
        self.earlier = self.survey.locate(self.base.files) if self.base else {}
        self.files = dict(self.earlier)

    @property
    def empty(self) -> bool:
        """Whether applying the plan would write nothing to the game."""
        if self.changes or self.undoes:
            return False
        if self.base is None:
            return not self.files and not self.notes
        now = (self.base.files, self.base.notes, self.base.store)
        return not self.closes and (self.files, self.notes, self.game.store.custom_root) == now

    @property
    def spare_folders(self) -> set[str]:
        return self.folders - folders_of(
            path for path, entry in self.files.items() if entry.digest is not None
        )

    def change(self, change: Change, content: Content | None = None) -> None:
        self.changes.append(change)
        if content:
            self.contents[change.path] = content

    def change_to_backup(self, change: Change) -> None:
        """Add a change whose `after`, if it is a file, comes from the store."""
        content = self.game.store.find(change.after.digest) if change.after else None
        if change.after and not content:
            raise Damaged(
                f"The backup of {change.path} is not in {plain(self.game.store.root)}, so nothing was "
                "changed. Name its place with --backup-root, or run the launcher's file check and try again."
            )
        self.change(change, content)
        self.from_backups.add(change.path)

    def settle(self) -> "Plan":
        """Work out what follows from the changes: folders, and entry files that must step aside."""
        self.changes.sort()
        arriving = folders_of(change.path for change in self.changes if change.after)
        self.new_folders = {folder for folder in arriving if not self.survey.is_folder(folder)}
        earlier = self.base.folders if self.base else ()
        self.folders = self.new_folders | set(filter(self.survey.is_folder, earlier))
        self.folders |= folders_of(path for path, entry in self.files.items() if entry.adopted)
        if not all(change.editable for change in self.changes):
            changing = {change.path for change in self.changes}
            for path, entry in self.files.items():
                live = self.survey.state(path) if entry.entry and path not in changing else None
                if live and live.digest == entry.digest:
                    self.parked.append(Change(path, live, live, entry=True))
        return self

    def backups(self) -> Backups:
        """What must be in the store before any file moves, and the path that each is read for."""
        live = {change.path: change.before for change in (*self.changes, *self.parked)}
        for path, entry in self.files.items():
            # A game's file that equals ours stays where it is, and is an original all the same.
            is_new = path not in self.earlier or entry.original != self.earlier[path].original
            if is_new and entry.original and entry.original.digest == digest_of(self.survey.state(path)):
                live[path] = entry.original
        found = {
            state.digest: (path, from_file(self.survey.folder / path, state.digest))
            for path, state in live.items()
            if state
        }
        for change in self.changes:
            if change.editable and change.after:  # the base of the merge that an undo may need
                found[change.after.digest] = (change.path, self.contents[change.path])
        return found

    def resolve(self, digests: Mapping[GamePath, Digest]) -> tuple[tuple[Change, ...], Receipt]:
        """The changes and the receipt, completed with the digests that staging has learned."""
        changes = tuple(
            change._replace(after=change.after._replace(digest=digests[change.path]))
            if change.after
            else change
            for change in self.changes
        )
        files = {
            path: entry._replace(digest=digests[path]) if entry.digest == UNKNOWN else entry
            for path, entry in sorted(self.files.items())
        }
        return changes, Receipt(
            self.base.install if self.base else random_name(),
            self.base.sequence + 1 if self.base else 1,
            self.game.store.custom_root,
            self.closes,
            files,
            () if self.closes else tuple(map(GamePath, sorted(self.folders))),
            self.notes,
            self._history(changes, files),
        )

    def _history(self, changes: tuple[Change, ...], files: Mapping[GamePath, Entry]) -> tuple[UndoStep, ...]:
        history = self.base.history if self.base else ()
        if self.undoes:
            return history[:-1]
        earlier, notes = (self.base.files, self.base.notes) if self.base else ({}, None)
        if not changes and not self.closes and notes == self.notes and files.keys() == earlier.keys():
            return history  # only taking note of a player's edit is no step that they would want to undo
        differing = (path for path in sorted({*earlier, *files}) if earlier.get(path) != files.get(path))
        return (*history, UndoStep(changes, {path: earlier.get(path) for path in differing}, notes))[
            -UNDO_STEPS:
        ]


def preview(plan: Plan) -> Outcome:
    """What `apply` would report."""
    files = tuple(change.path for change in plan.changes)
    saves = any(change.before for change in plan.changes)
    left: list[str] = []
    if plan.closes and not plan.undoes:
        known = {*plan.earlier, *plan.folders}
        left = [path for folder in plan.folders for path in plan.survey.contents(folder) if path not in known]
    lists = (tuple(sorted(paths)) for paths in (plan.kept, left, plan.patched, plan.adopted))
    return Outcome(len(files), files, plain(plan.game.store.root) if saves else None, *lists)


def state_of(content: Content, digest: Digest, mode: int) -> FileState:
    """The file that `content` will become."""
    mtime_ns = None if content.mtime is None else round(content.mtime * 1e6) * 1000
    return FileState(digest, content.size, mode & 0o777, mtime_ns)
