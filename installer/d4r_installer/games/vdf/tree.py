"""The tree that both forms of VDF parse to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

MAX_DEPTH = 64


class VdfError(ValueError):
    """Malformed VDF. The message gives the cause and the place; the caller adds the file."""


@dataclass(slots=True)
class Node:
    """A key with a value, or with children. Offsets are into the file's bytes."""

    key: str
    value: str | None  # None for a block
    start: int  # of the key, or of its type byte
    value_start: int = 0
    end: int = 0  # just past the value, or the block's closing mark
    children: list["Node"] = field(default_factory=list)

    def find(self, *keys: str) -> "Node | None":
        """The node at a path of keys. Steam's versions spell keys differently, so case is ignored."""
        node, missing = self.descend(keys)
        return None if missing else node

    def descend(self, keys: Sequence[str]) -> tuple["Node", Sequence[str]]:
        """The deepest node that exists on a path, and the keys below it that do not."""
        node = self
        for depth, key in enumerate(keys):
            child = next((child for child in node.children if child.key.lower() == key.lower()), None)
            if child is None:
                return node, keys[depth:]
            node = child
        return node, ()

    def text(self, *keys: str) -> str:
        """The value at a path, or "" if there is none."""
        node = self.find(*keys)
        return (node.value or "") if node else ""


def decode(data: bytes) -> str:
    """Steam's strings are not always UTF-8; `encode` gives any other bytes back."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
