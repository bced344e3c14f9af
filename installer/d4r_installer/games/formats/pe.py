"""What a Windows program says about itself. It is only evidence, so a malformed file says nothing."""

import contextlib
import mmap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

_IMPORTS, _RESOURCES, _DELAY_IMPORTS, _DOT_NET = 1, 2, 13, 14
_RCDATA = 10
_UNREAL_TARGET = 201
_I386 = 0x14C
_HEADER_OFFSET_AT = 0x3C
_MAX_PATH_BYTES = 2048


@dataclass(frozen=True, slots=True)
class Program:
    """The evidence in one file."""

    imports: frozenset[str] = frozenset()  # lower-case, delay-loaded ones included
    strings: Mapping[str, str] = field(default_factory=dict)  # of the version resource
    starts: str | None = None  # the relative path that an Unreal stub starts
    is_32_bit: bool = False


def read_program(path: Path) -> Program:
    """Reads only the headers and tables, whatever the file's size. Raises OSError if it cannot be opened."""
    with path.open("rb") as file:
        if _machine(file) is None:  # pefile would run a full garbage collection as it gave up
            return Program()
        import pefile  # slow to import, and a game with one program never needs it

        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _describe(pefile.PE(data=data, fast_load=True))
            except Exception:  # pefile lets many kinds of error out of packed and damaged files
                return Program()


def is_32_bit(path: Path) -> bool:
    """False for a file that cannot be read. Two bytes settle it for nearly every game."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _machine(file) == _I386 and read_program(path).is_32_bit
    return False


def _machine(file: BinaryIO) -> int | None:
    """The processor that a program is for, or None if the file is no PE image."""
    file.seek(_HEADER_OFFSET_AT)
    file.seek(int.from_bytes(file.read(4), "little"))
    return int.from_bytes(file.read(2), "little") if file.read(4) == b"PE\0\0" else None


def _describe(image: Any) -> Program:
    image.parse_data_directories([_IMPORTS, _RESOURCES, _DELAY_IMPORTS], import_dllnames_only=True)
    libraries = getattr(image, "DIRECTORY_ENTRY_IMPORT", []) + getattr(
        image, "DIRECTORY_ENTRY_DELAY_IMPORT", []
    )
    strings = {
        key.decode(errors="replace"): value.decode(errors="replace")
        for blocks in getattr(image, "FileInfo", ())
        for block in blocks
        for table in getattr(block, "StringTable", ())
        for key, value in table.entries.items()
    }
    dot_net = any(table.Size for table in image.OPTIONAL_HEADER.DATA_DIRECTORY[_DOT_NET : _DOT_NET + 1])
    return Program(
        imports=frozenset(library.dll.decode(errors="replace").lower() for library in libraries),
        strings=strings,
        starts=_unreal_target(image),
        # A .NET program for any processor has this machine type too, and runs as 64-bit.
        is_32_bit=image.FILE_HEADER.Machine == _I386 and not dot_net,
    )


def _unreal_target(image: Any) -> str | None:
    directory = getattr(image, "DIRECTORY_ENTRY_RESOURCE", None)
    for number in (_RCDATA, _UNREAL_TARGET):
        entries = directory.entries if directory else ()
        directory = next((entry.directory for entry in entries if entry.id == number), None)
    if not directory or not directory.entries:
        return None
    leaf = directory.entries[0].data.struct
    data: bytes = image.get_data(leaf.OffsetToData, min(leaf.Size, _MAX_PATH_BYTES))
    return data.decode("utf-16-le", errors="replace").partition("\0")[0] or None
