"""Which glibc a library needs, and which this machine has."""

import mmap
import os
import re
import struct
from pathlib import Path

Version = tuple[int, ...]

_VERSION = re.compile(rb"GLIBC_(\d{1,4})\.(\d{1,4})")
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
_VERSION_NEEDS = 0x6FFFFFFE


def needed_glibc(path: Path) -> Version:
    """The newest version that an ELF file names among its needs; empty for any other file."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return ()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = _VERSION.findall(data, *_names_of_needs(data))
    return max((tuple(map(int, version)) for version in found), default=())


def host_glibc() -> Version:
    """Empty where the C library is another."""
    try:
        name, _, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")
        return tuple(map(int, version.split(".")[:2])) if name == "glibc" else ()
    except (AttributeError, OSError, ValueError):
        return ()


def _names_of_needs(data: mmap.mmap) -> tuple[int, int]:
    """The span of the strings that the version table points into; the whole file if it has no sections.

    Only headers are read, since the libraries run to hundreds of megabytes, and importing an ELF
    parser would take longer than the rest of a check.
    """
    try:
        start, count = struct.unpack_from("<40xQ12xH", data)
        sections = [_SECTION.unpack_from(data, start + index * _SECTION.size) for index in range(count)]
        for kind, _, _, link in sections:
            if kind == _VERSION_NEEDS:
                _, offset, size, _ = sections[link]
                return min(offset, len(data)), min(offset + size, len(data))
    except (struct.error, IndexError, OverflowError):
        sections = []
    return 0, 0 if sections else len(data)
