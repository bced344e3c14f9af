"""What a caller can want for a path."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass

from d4r_installer.transaction.content import Content, Digest, from_bytes, hash_bytes
from d4r_installer.transaction.records import Receipt


class Adopt(enum.Enum):
    """When a file that is already there counts as ours, and so does not come back on an uninstall."""

    NEVER = enum.auto()
    IF_EQUAL = enum.auto()
    ALWAYS = enum.auto()


@dataclass(frozen=True, slots=True)
class Put:
    """Have this file at the path."""

    content: Content
    adopt: Adopt = Adopt.NEVER
    entry: bool = False
    """The file through which the game loads the others. It leaves first and arrives last."""
    editable: bool = False
    """Players may change it, and the caller has merged their changes. See `edit`."""
    read: Digest | None = None
    """For an editable file, what the caller merged from. None if there was no file."""
    edited: bool = False
    """Whether `content` holds a player's edits, so that an uninstall must keep it."""


@dataclass(frozen=True, slots=True)
class Remove:
    """Take the game's own file away until the uninstall."""

    adopt: bool = False
    """The file is ours, though the receipt does not say so. Only an undo brings it back."""


@dataclass(frozen=True, slots=True)
class Keep:
    """Leave the path, and what the receipt says of it, as they are."""


@dataclass(frozen=True, slots=True)
class Restore:
    """Give the path its original back, unless someone has edited or patched the file."""

    discard: bool = False
    """The file goes even so, because the caller has saved the edits."""


Wish = Put | Remove | Keep | Restore
Wanted = Mapping[str, Wish]


def edit(data: bytes, current: bytes | None, *, edited: bool, adopt: Adopt = Adopt.NEVER) -> Put:
    """New bytes for an editable file, made from its `current` ones. Any change since then is refused."""
    read = None if current is None else hash_bytes(current)
    return Put(from_bytes(data), adopt, editable=True, read=read, edited=edited)


def holds_edits(receipt: Receipt | None, path: str, current: bytes) -> bool:
    """Whether a file's `current` bytes hold anything that a transaction did not write of its own accord."""
    entry = receipt.entry(path) if receipt else None
    return entry is None or entry.edited or entry.digest != hash_bytes(current)
