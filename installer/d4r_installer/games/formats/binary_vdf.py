"""Binary VDF: `shortcuts.vdf`. An item is a type byte, a NUL-ended key and a value."""

from collections.abc import Mapping, Sequence

from d4r_installer.games.formats.vdf import MAX_DEPTH, Node, VdfError, decode, encode

_BLOCK, _STRING, _NUMBER, _CLOSE = 0x00, 0x01, 0x02, 0x08
# The other types, all read as unsigned numbers: int, float, pointer, colour, and two of 64 bits.
_WIDTHS = {_NUMBER: 4, 0x03: 4, 0x04: 4, 0x06: 4, 0x07: 8, 0x0A: 8}


def parse(data: bytes, key_table: Sequence[str] | None = None, until: Sequence[str] | None = None) -> Node:
    """The file as a block with no key. Every byte must be accounted for, so an edit cannot lose any.

    With a `key_table`, keys are indices into it. Reading stops after the block at the path `until`.
    """
    root = Node("", None, 0, end=len(data))
    blocks = [root]
    at = 0
    while at < len(data):
        if not blocks:
            raise VdfError(f"byte {at}: there is data after the end")
        tag = data[at]
        if tag == _CLOSE:
            at += 1
            if until and [block.key.lower() for block in blocks[1:]] == list(until):
                return root
            blocks.pop().end = at
            continue
        if tag not in (_BLOCK, _STRING, *_WIDTHS):
            raise VdfError(f"byte {at}: unknown type {tag:#04x}")
        key, value_start = _key(data, at + 1, key_table)
        node = Node(key, None, at, value_start)
        blocks[-1].children.append(node)
        if tag == _STRING:
            node.value, node.end = _string(data, value_start)
        elif tag in _WIDTHS:
            node.end = value_start + _WIDTHS[tag]
            node.value = str(int.from_bytes(data[value_start : node.end], "little"))
        elif len(blocks) > MAX_DEPTH:
            raise VdfError(f"byte {at}: blocks nest more than {MAX_DEPTH} deep")
        else:
            blocks.append(node)
        at = node.end or value_start
    if len(blocks) > 1 or at > len(data):
        raise VdfError(f"byte {len(data)}: it ends early")
    return root


def put(data: bytes, keys: Sequence[str], value: str) -> bytes:
    """Set one string in a block that exists."""
    if "\0" in value:
        raise VdfError("a value cannot hold a NUL")
    node, missing = parse(data).descend(keys)
    item = encode(value) + b"\0"
    if not missing and data[node.start] == _STRING:
        return data[: node.value_start] + item + data[node.end :]
    if len(missing) == 1 and len(keys) > 1 and node.value is None:
        close = node.end - 1
        return data[:close] + bytes([_STRING]) + encode(missing[0]) + b"\0" + item + data[close:]
    raise VdfError(f"there is no place for the string {'/'.join(keys)}")


def block_of(fields: Mapping[str, str | int]) -> bytes:
    """What follows a block's key: its strings and numbers, and the closing mark."""
    items = []
    for key, value in fields.items():
        if isinstance(value, int):
            items.append(b"%c%b\0%b" % (_NUMBER, encode(key), value.to_bytes(4, "little")))
        else:
            items.append(b"%c%b\0%b\0" % (_STRING, encode(key), encode(value)))
    return b"".join(items) + bytes([_CLOSE])


def delete(data: bytes, node: Node) -> bytes:
    """Take one entry out."""
    return data[: node.start] + data[node.end :]


def _key(data: bytes, start: int, table: Sequence[str] | None) -> tuple[str, int]:
    if table is None:
        return _string(data, start)
    index = int.from_bytes(data[start : start + 4], "little")
    if index >= len(table):
        raise VdfError(f"byte {start}: unknown key {index}")
    return table[index], start + 4


def _string(data: bytes, start: int) -> tuple[str, int]:
    end = data.find(0, start)
    if end < 0:
        raise VdfError(f"byte {len(data)}: it ends early")
    return decode(data[start:end]), end + 1
