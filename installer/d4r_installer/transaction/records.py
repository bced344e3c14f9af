"""What is written down about a game: the receipt of what is ours, and the journal of a change to it.

A record's file shows whether it is whole: a line with kind, version and checksum, then JSON. The rows are
named tuples because they are stored as arrays, by the thousand. Version 1 had fewer keys and shorter rows,
and the defaults here say what it meant.
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from d4r_base.errors import D4rError
from d4r_installer.transaction.content import Digest, hash_bytes
from d4r_installer.transaction.disk import plain
from d4r_installer.transaction.errors import BadPath
from d4r_installer.transaction.names import STATE_FOLDER, GamePath

Notes = dict[str, Any]
"""JSON that belongs to the caller."""

Sealed = TypeVar("Sealed")

VERSION = 2
MAX_BYTES = 256 * 2**20
PARKED_FOLDER = f"{STATE_FOLDER}/off"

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
    head: str = ""
    """Checksums of the file's first bytes, by which a cut-off copy is known."""
    mtime_ns: int | None = None
    """The time that the file's source gave it, which any later write would have changed."""


class Change(NamedTuple):
    """One file before and after a transaction. None is an absent file."""

    path: GamePath
    before: FileState | None
    after: FileState | None
    editable: bool = False
    entry: bool = False
    parked: bool = False
    """The file is the one that waits for `path` while the installation is off."""

    @property
    def place(self) -> str:
        """Where the file is, from the game's folder."""
        return parking_place(self.path) if self.parked else self.path

    @property
    def action(self) -> Literal["add", "replace", "remove"]:
        """What becomes of the file, in a word."""
        if self.before is None:
            return "add"
        return "remove" if self.after is None else "replace"

    @property
    def steps_aside(self) -> bool:
        """An entry file that only leaves while the files behind it change."""
        return self.before == self.after


class UndoStep(NamedTuple):
    """A past transaction, with the state that it replaced. No notes: there was no receipt."""

    changes: tuple[Change, ...]
    entries: dict[GamePath, Entry | None]
    notes: Notes | None
    label: str = ""
    off: bool = False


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
    off: bool = False
    """Our files are parked, and the game has its own."""
    superseded: tuple[tuple[GamePath, FileState], ...] = ()
    """Earlier originals. No uninstall brings them back, but the store keeps them."""

    def entry(self, path: str) -> Entry | None:
        """The entry for `path` in any letter case. A file that is there goes before one set aside."""
        return self._by_key.get(GamePath(path).key)

    @cached_property
    def _by_key(self) -> dict[str, Entry]:
        entries = sorted(self.files.values(), key=lambda entry: entry.digest is not None)
        return {entry.path.key: entry for entry in entries}

    @cached_property
    def travelling(self) -> dict[Digest, FileState]:
        """The backups that stay in the game as well as in the store."""
        return travelling(self.files.values(), off=self.off)

    def backups(self) -> set[Digest]:
        """All that the store keeps for this installation."""
        entries = [*self.files.values(), *(entry for step in self.history for entry in step.entries.values())]
        changes = [change for step in self.history for change in step.changes]
        states = [entry.original for entry in entries if entry]
        states += [state for _, state in self.superseded]
        states += [change.before for change in changes]
        states += [change.after for change in changes if change.editable]
        return {state.digest for state in states if state} | self.travelling.keys()

    def to_json(self) -> dict[str, Any]:
        """The stored form."""
        return {**_fields(self), "files": list(self.files.values())}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Read the stored form of any version."""
        return cls(
            checked_hex(data["install"]),
            int(data["sequence"]),
            data["store"] and str(data["store"]),
            bool(data["closed"]),
            {entry.path: entry for entry in map(_entry, data["files"])},
            tuple(map(GamePath, data["folders"])),
            dict(data["notes"]),
            tuple(map(_step, data["history"])),
            bool(data.get("off")),
            tuple((GamePath(path), _state(row)) for path, row in data.get("superseded", ())),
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
        """The stored form."""
        return _fields(self)

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Read the stored form of any version."""
        return cls(
            checked_hex(data["token"]),
            int(data["sequence"]),
            data["store"] and str(data["store"]),
            tuple(map(_change, data["changes"])),
            tuple(map(GamePath, data["new_folders"])),
            tuple(map(GamePath, data["spare_folders"])),
        )


def seal(kind: str, value: Any) -> bytes:
    """The file for a record."""
    body = json.dumps(value, separators=(",", ":")).encode() + b"\n"
    return f"d4r-{kind} {VERSION} {hash_bytes(body)}\n".encode() + body


def unseal(kind: str, path: Path, parse: Callable[[Any], Sealed]) -> Sealed | None:
    """The record in `path`, or None if it is absent, torn or malformed."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    try:
        head, _, body = path.read_bytes().partition(b"\n")
    except FileNotFoundError:  # a reader holds no lock
        return None
    header = re.fullmatch(rf"d4r-{kind} (\d{{1,9}}) (\S+)".encode(), head)
    if header and int(header[1]) > VERSION:
        raise D4rError(
            f"{plain(path)} has format {int(header[1])}, and this installer reads format {VERSION}.",
            id="format.newer",
            remedy="Use the newer installer that wrote it.",
        )
    if not header or header[2] != hash_bytes(body).encode():
        return None
    try:
        return parse(json.loads(body))
    except (AttributeError, BadPath, LookupError, RecursionError, TypeError, ValueError):
        return None


def travelling(entries: Iterable[Entry], *, off: bool) -> dict[Digest, FileState]:
    """Each original, unless it is back in its place, and each editable file as we last wrote it."""
    found: dict[Digest, FileState] = {}
    for entry in entries:
        if entry.editable and entry.digest:
            found.setdefault(entry.digest, FileState(entry.digest, entry.size, 0o644, None))
        if entry.original and not off:
            found[entry.original.digest] = entry.original
    return found


@lru_cache(maxsize=2**14)
def parking_place(path: str) -> str:
    """Where our file for `path` waits while the installation is off, under a name that nothing loads."""
    return f"{PARKED_FOLDER}/{hash_bytes(path.lower().encode())[:32]}"


def digest_of(state: FileState | None) -> Digest | None:
    """The digest of a file that may be absent."""
    return state.digest if state else None


def checked_hex(text: str) -> str:
    """Ids and digests become file names in the store, so nothing else may pass for one."""
    if not _HEX.fullmatch(text):
        raise ValueError(f"not hexadecimal: {text!r}")
    return text


def _fields(record: Receipt | Journal) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _state(row: Any) -> FileState:
    digest, size, mode, mtime_ns = row
    return FileState(checked_hex(digest), int(size), mode & 0o777, mtime_ns and int(mtime_ns))


def _entry(row: Any) -> Entry:
    path, digest, size, mode, original, *rest = row
    original = original and _state(original)
    return Entry(GamePath(path), digest and checked_hex(digest), int(size), int(mode), original, *rest)


def _change(row: Any) -> Change:
    path, before, after, *flags = row
    return Change(GamePath(path), before and _state(before), after and _state(after), *flags)


def _step(row: Any) -> UndoStep:
    changes, entries, notes, *rest = row
    earlier = {GamePath(path): entry and _entry(entry) for path, entry in entries.items()}
    return UndoStep(tuple(map(_change, changes)), earlier, notes and dict(notes), *rest)
