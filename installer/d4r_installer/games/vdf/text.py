"""Text VDF: `libraryfolders.vdf`, app manifests, `localconfig.vdf`."""

import re
from collections.abc import Sequence

from d4r_installer.games.vdf.tree import MAX_DEPTH, Node, VdfError, decode, encode

_TOKEN = re.compile(
    rb"""
    (?: \s++ | //[^\n]*+ | \[[$!][^\]\n]*+\] | \A\xef\xbb\xbf )*+   # space, comments, conditions, a BOM
    (?: (?P<quoted> "(?: [^"\\]++ | \\. )*+" )
      | (?P<open> \{ )
      | (?P<close> \} )
      | (?P<bare> [^\x00-\x20"{}]++ )
      | (?P<end> [\s\x00\x1a]*+ \Z )
      | (?P<bad> . ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\([\\"nt])')
_UNESCAPED = {"n": "\n", "t": "\t"}


def parse(data: bytes) -> Node:
    """The file as a block with no key."""
    root = Node("", None, 0, end=len(data))
    blocks = [root]
    pending: Node | None = None  # a key that waits for its value
    for token in _TOKEN.finditer(data):
        kind = token.lastgroup or "bad"
        start, end = token.span(kind)
        if kind in ("quoted", "bare"):
            string = _unquote(data[start:end]) if kind == "quoted" else decode(data[start:end])
            if pending is None:
                pending = Node(string, None, start)
                blocks[-1].children.append(pending)
            else:
                pending.value, pending.value_start, pending.end = string, start, end
                pending = None
        elif kind == "open" and pending:
            if len(blocks) > MAX_DEPTH:
                raise _error(data, start, f"blocks nest more than {MAX_DEPTH} deep")
            blocks.append(pending)
            pending = None
        elif kind == "close" and not pending and len(blocks) > 1:
            blocks.pop().end = end
        elif kind != "end":
            raise _error(data, start, f"unexpected {chr(data[start])!r}")
        elif pending or len(blocks) > 1:
            raise _error(data, start, "it ends early")
    return root


def put(data: bytes, keys: Sequence[str], value: str) -> bytes:
    """Set one value, creating the blocks above it in the file's own line endings."""
    root = parse(data)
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


def delete(data: bytes, keys: Sequence[str]) -> bytes:
    """Take one entry out, with the line break and indent before it. This undoes an insertion by `put`."""
    node = parse(data).find(*keys)
    if node is None:
        return data
    before, after = data[: node.start].rstrip(b" \t"), data[node.end :]
    joined = before.removesuffix(b"\n").removesuffix(b"\r")
    in_comment = b"//" in joined.rpartition(b"\n")[2].rpartition(b'"')[2]
    return (before if in_comment else joined) + after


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
