"""What is written down about a game: the receipt of what is ours, and the journal of a change to it.

The rows are named tuples because they are stored as JSON arrays, by the thousand.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from d4r_installer.transaction.content import Digest
from d4r_installer.transaction.names import GamePath

Notes = dict[str, Any]
"""JSON that belongs to the caller."""

UNKNOWN: Digest = ""
"""In a plan, the digest of content that has not been read yet. It is never stored."""

_HEX = re.compile("[0-9a-f]+")


class FileState(NamedTuple):
    digest: Digest
    size: int
    mode: int
    mtime_ns: int | None


class Entry(NamedTuple):
    """A path that is ours. `digest` is None where we took the game's file away and put nothing there."""

    path: GamePath
    digest: Digest | None
    size: int = 0
    mode: int = 0
    original: FileState | None = None
    editable: bool = False
    edited: bool = False
    adopted: bool = False
    entry: bool = False


class Change(NamedTuple):
    """One path before and after a transaction. None is an absent file."""

    path: GamePath
    before: FileState | None
    after: FileState | None
    editable: bool = False
    entry: bool = False

    @property
    def action(self) -> Literal["add", "replace", "remove"]:
        return "add" if self.before is None else "remove" if self.after is None else "replace"

    @property
    def parked(self) -> bool:
        """An entry file that only steps aside while the files behind it change."""
        return self.before == self.after


class UndoStep(NamedTuple):
    """A past transaction, with the entries and notes that it replaced. No notes: there was no receipt."""

    changes: tuple[Change, ...]
    entries: dict[GamePath, Entry | None]
    notes: Notes | None


@dataclass(frozen=True)
class Receipt:
    """Everything that is ours in a game. Writing one commits a transaction."""

    install: str
    """Names the installation to the backup store, wherever the game moves."""
    sequence: int
    store: str | None
    """The backup root, unless it is the default one."""
    closed: bool
    """Commits an uninstall, and then leaves the game itself."""
    files: dict[GamePath, Entry]
    folders: tuple[GamePath, ...]
    notes: Notes
    history: tuple[UndoStep, ...]

    @property
    def installed(self) -> bool:
        return bool(self.files)

    def entry(self, path: str) -> Entry | None:
        """The entry for `path` in any letter case. A file that is there goes before one set aside."""
        return self._by_key.get(GamePath(path).key)

    @cached_property
    def _by_key(self) -> dict[str, Entry]:
        entries = sorted(self.files.values(), key=lambda entry: entry.digest is not None)
        return {entry.path.key: entry for entry in entries}

    def backups(self) -> set[Digest]:
        """What an uninstall, or an undo of any step, would read from the store."""
        entries = [*self.files.values(), *(entry for step in self.history for entry in step.entries.values())]
        changes = [change for step in self.history for change in step.changes]
        states = [entry.original for entry in entries if entry]
        states += [change.before for change in changes]
        states += [change.after for change in changes if change.editable]
        return {state.digest for state in states if state}

    def to_json(self) -> dict[str, Any]:
        return {**_fields(self), "files": list(self.files.values())}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls(
            checked_hex(data["install"]),
            int(data["sequence"]),
            data["store"] and str(data["store"]),
            bool(data["closed"]),
            {entry.path: entry for entry in map(_entry, data["files"])},
            tuple(map(GamePath, data["folders"])),
            dict(data["notes"]),
            tuple(map(_step, data["history"])),
        )


@dataclass(frozen=True, slots=True)
class Journal:
    """A transaction under way. It has committed once the receipt numbered `sequence` is whole."""

    token: str
    sequence: int
    store: str | None
    changes: tuple[Change, ...]
    new_folders: tuple[GamePath, ...]
    spare_folders: tuple[GamePath, ...]
    """Ours, and to be removed after the commit if they are empty."""

    def to_json(self) -> dict[str, Any]:
        return _fields(self)

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls(
            checked_hex(data["token"]),
            int(data["sequence"]),
            data["store"] and str(data["store"]),
            tuple(map(_change, data["changes"])),
            tuple(map(GamePath, data["new_folders"])),
            tuple(map(GamePath, data["spare_folders"])),
        )


def digest_of(state: FileState | None) -> Digest | None:
    return state.digest if state else None


def checked_hex(text: str) -> str:
    """Ids and digests become file names in the store, so nothing else may pass for one."""
    if not _HEX.fullmatch(text):
        raise ValueError(f"not hexadecimal: {text!r}")
    return text


def _fields(record: Receipt | Journal) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _state(row: Any) -> FileState | None:
    if row is None:
        return None
    digest, size, mode, mtime_ns = row
    return FileState(
        checked_hex(digest), int(size), mode & 0o777, None if mtime_ns is None else int(mtime_ns)
    )


def _entry(row: Any) -> Entry:
    path, digest, size, mode, original, *flags = row
    return Entry(
        GamePath(path), digest and checked_hex(digest), int(size), int(mode), _state(original), *flags
    )


def _change(row: Any) -> Change:
    path, before, after, *flags = row
    return Change(GamePath(path), _state(before), _state(after), *flags)


def _step(row: Any) -> UndoStep:
    changes, entries, notes = row
    earlier = {GamePath(path): _entry(entry) if entry else None for path, entry in entries.items()}
    return UndoStep(tuple(map(_change, changes)), earlier, None if notes is None else dict(notes))
