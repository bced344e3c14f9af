"""Reads fields of a Protocol Buffers message by their numbers, for Battle.net's `product.db`."""

import io
from collections.abc import Iterator

_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_LONGEST_VARINT = 10


def messages(message: bytes, *path: int) -> list[bytes]:
    """Every string or message at a path of field numbers. Raises ValueError for a malformed one."""
    found = [message]
    for number in path:
        found = [value for each in found for value in _values(each, number) if isinstance(value, bytes)]
    return found


def text(message: bytes, *path: int) -> str:
    """The string at a path, or "" if there is none."""
    return b"".join(messages(message, *path)[-1:]).decode(errors="replace")


def flag(message: bytes, *path: int) -> bool:
    """The boolean at a path. An absent one is false."""
    return any(value == 1 for parent in messages(message, *path[:-1]) for value in _values(parent, path[-1]))


def _values(message: bytes, wanted: int) -> Iterator[int | bytes]:
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        number, wire_type = divmod(_varint(stream), 8)
        value: int | bytes
        if wire_type == _VARINT:
            value = _varint(stream)
        elif wire_type == _BYTES or wire_type in _FIXED_WIDTHS:
            size = _FIXED_WIDTHS.get(wire_type) or _varint(stream)
            if size > len(message) - stream.tell():
                raise ValueError("it ends early")
            value = stream.read(size)
        else:
            raise ValueError(f"it has a field of unknown type {wire_type}")
        if number == wanted:
            yield value


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for place in range(_LONGEST_VARINT):
        byte = stream.read(1)
        if not byte:
            raise ValueError("it ends early")
        value |= (byte[0] & 0x7F) << 7 * place
        if byte[0] < 0x80:
            return value
    raise ValueError("it has a number that never ends")
