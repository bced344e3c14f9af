"""Which C library a Linux program or library asks for."""

import re
from typing import BinaryIO

MAGIC = b"\x7fELF"

_GLIBC = re.compile(r"(?:GLIBC_|glibc )(\d{1,4})\.(\d{1,4})")


def newest_glibc(text: str) -> tuple[int, ...]:
    """The highest version that a text names; empty if it names none."""
    return max((tuple(map(int, version)) for version in _GLIBC.findall(text)), default=())


def needed_versions(file: BinaryIO) -> str:
    """The names in an ELF file's table of needs; empty for a damaged file, or any other."""
    if file.read(len(MAGIC)) != MAGIC:
        return ""
    from elftools.elf.elffile import ELFFile  # this takes as long as the rest of a check

    try:
        tables = ELFFile(file).iter_sections("SHT_GNU_verneed")
        return " ".join(need.name for table in tables for _, needs in table.iter_versions() for need in needs)
    except Exception:  # pyelftools raises many types on damaged input
        return ""


def dotted(version: tuple[int, ...]) -> str:
    """A version as people write it."""
    return ".".join(map(str, version))
