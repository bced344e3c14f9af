"""Upstream's hash of a buffer. It is close to FNV-1a, and is not that function."""

import hashlib
import struct

_BASIS = 1469598103934665603
_PRIME = 1099511628211
_MASK = (1 << 64) - 1


def repeat_hash(data: bytes | bytearray) -> int:
    """Upstream's hash of a buffer, which is not quite FNV-1a."""
    whole = len(data) // 8 * 8
    state = _BASIS
    for (word,) in struct.iter_unpack("<Q", memoryview(data)[:whole]):
        state = (state ^ word) * _PRIME & _MASK
        state ^= state >> 29
    for byte in data[whole:]:
        state = (state ^ byte) * _PRIME & _MASK
    return state


class RepeatHasher:
    """`repeat_hash` is slow in Python. Repeats mostly match, so each content is hashed once."""

    def __init__(self) -> None:
        self._known: dict[bytes, int] = {}

    def __call__(self, data: bytes | bytearray) -> int:
        key = hashlib.sha256(data).digest()
        if key not in self._known:
            self._known[key] = repeat_hash(data)
        return self._known[key]
