"""Valve's key-value files as text: `libraryfolders.vdf`, app manifests, `localconfig.vdf`.

The binary form parses to the same tree, whose nodes know where they lie in the file.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

MAX_DEPTH = 64

_SPACE = rb"(?: \s++ | //[^\n]*+ | \[[$!][^\]\n]*+\] | \A\xef\xbb\xbf )*+"  # comments, conditions, a BOM
_QUOTED = rb' " [^"\\]*+ (?: \\. [^"\\]*+ )*+ " '
_BARE = rb' [^\x00-\x20"{}]++ '
_TOKEN = re.compile(
    rb"%b (?: (?P<quoted>%b) | (?P<open>\{) | (?P<close>\}) | (?P<bare>%b)" % (_SPACE, _QUOTED, _BARE)
    + rb"| (?P<end> [\s\x00\x1a]*+ \Z ) | (?P<bad> . ) )",
    re.VERBOSE | re.DOTALL,
)
_SKIPPED_DEPTH = 12
_ESCAPE = re.compile(r'\\([\\"nt])')
_UNESCAPED = {"n": "\n", "t": "\t"}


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
    """The reverse of `decode`."""
    return text.encode("utf-8", "surrogateescape")


def parse(data: bytes, along: tuple[str, ...] = ()) -> Node:
    """The file as a block with no key.

    With keys to go `along`, each run of other entries is passed over as one nameless node. That
    keeps a file of many megabytes quick and small.
    """
    root = Node("", None, 0, end=len(data))
    blocks = [root]
    pending: Node | None = None  # a key that waits for its value
    at = 0
    while True:
        if along and not pending and (others := _entries_besides(along).match(data, at)):
            blocks[-1].children.append(Node("", "", at, end=others.end()))
            at = others.end()
        token = _token_at(data, at)
        kind = token.lastgroup or "bad"
        start, at = token.span(kind)
        if kind in ("quoted", "bare"):
            string = _unquote(token[kind]) if kind == "quoted" else decode(token[kind])
            if pending is None:
                pending = Node(string, None, start)
                blocks[-1].children.append(pending)
            else:
                pending.value, pending.value_start, pending.end = string, start, at
                pending = None
        elif kind == "open" and pending:
            if len(blocks) > MAX_DEPTH:
                raise _error(data, start, f"blocks nest more than {MAX_DEPTH} deep")
            blocks.append(pending)
            pending = None
        elif kind == "close" and not pending and len(blocks) > 1:
            blocks.pop().end = at
        elif kind != "end":
            raise _error(data, start, f"unexpected {chr(data[start])!r}")
        elif pending or len(blocks) > 1:
            raise _error(data, start, "it ends early")
        else:
            return root


@functools.lru_cache(maxsize=1)
def outline(data: bytes, keys: tuple[str, ...]) -> Node:
    """`parse` along one path. An edit asks about the same bytes several times, so the last answer is kept."""
    return parse(data, keys)


def put(data: bytes, keys: Sequence[str], value: str) -> bytes:
    """Set one value, creating the blocks above it in the file's own line endings."""
    root = outline(data, tuple(keys))
    node, missing = root.descend(keys)
    if (node.value is None) != bool(missing):
        raise _error(data, node.start, f"{node.key!r} is not the kind of entry that Steam writes there")
    if not missing:
        return data if node.value == value else data[: node.value_start] + _quote(value) + data[node.end :]
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    lines = _lines(missing, value, len(keys) - len(missing))
    # New lines follow the block's last token, where no comment can be open.
    at = node.children[-1].end if node.children else _after_opening(data, node, root)
    return data[:at] + b"".join(newline + line for line in lines) + data[at:]


def delete(data: bytes, node: Node) -> bytes:
    """Take one entry out, with the line break and indent before it. This undoes an insertion by `put`."""
    before, after = data[: node.start].rstrip(b" \t"), data[node.end :]
    joined = before.removesuffix(b"\n").removesuffix(b"\r")
    in_comment = b"//" in joined.rpartition(b"\n")[2].rpartition(b'"')[2]
    return (before if in_comment else joined) + after


def _token_at(data: bytes, at: int) -> re.Match[bytes]:
    return _TOKEN.match(data, at)  # type: ignore[return-value]  # its last choice matches anything


@functools.cache
def _entries_besides(keys: tuple[str, ...]) -> re.Pattern[bytes]:
    """Matches a run of whole entries that have none of these keys. It stops at anything unusual."""
    string, block = rb"(?: %b | %b )" % (_QUOTED, _BARE), rb"(?!)"
    for _ in range(_SKIPPED_DEPTH):
        block = rb"\{ (?: \s*+ (?: //[^\n]*+ | %b | %b ) )*+ \s*+ \}" % (string, block)
    wanted = b"|".join(re.escape(encode(key)) + b"|" + re.escape(_quote(key)[1:-1]) for key in keys)
    other_key = rb'(?! "? (?i:%b) [\x00-\x20"{}] ) %b' % (wanted, string)
    entry = rb"%b %b %b (?: %b | %b )" % (_SPACE, other_key, _SPACE, string, block)
    return re.compile(rb"(?:%b)++" % entry, re.VERBOSE | re.DOTALL)


def _after_opening(data: bytes, block: Node, root: Node) -> int:
    if block is root:
        return len(data)
    return next(token.end() for token in _TOKEN.finditer(data, block.start) if token.lastgroup == "open")


def _lines(keys: Sequence[str], value: str, depth: int) -> list[bytes]:
    indent = b"\t" * depth
    if len(keys) == 1:
        return [indent + _quote(keys[0]) + b"\t\t" + _quote(value)]
    return [indent + _quote(keys[0]), indent + b"{", *_lines(keys[1:], value, depth + 1), indent + b"}"]


def _quote(text: str) -> bytes:
    return b'"' + encode(text.replace("\\", "\\\\").replace('"', '\\"')) + b'"'


def _unquote(token: bytes) -> str:
    text = decode(token[1:-1])
    return _ESCAPE.sub(lambda match: _UNESCAPED.get(match[1], match[1]), text) if "\\" in text else text


def _error(data: bytes, offset: int, cause: str) -> VdfError:
    line = data.count(b"\n", 0, offset) + 1
    return VdfError(f"line {line}: {cause}")
