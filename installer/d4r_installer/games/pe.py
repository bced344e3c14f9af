"""What a Windows program says about itself. It is only evidence, so a malformed file says nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_IMPORTS, _RESOURCES, _DELAY_IMPORTS = 1, 2, 13
_RCDATA = 10
_UNREAL_TARGET = 201
_I386 = 0x14C
_MAX_PATH_BYTES = 2048


@dataclass(frozen=True, slots=True)
class Program:
    imports: frozenset[str] = frozenset()  # lower-case, delay-loaded ones included
    strings: Mapping[str, str] = field(default_factory=dict)  # of the version resource
    starts: str | None = None  # the relative path that an Unreal stub starts
    is_32_bit: bool = False


def read_program(path: Path) -> Program:
    """Reads only the headers and tables, whatever the file's size. Raises OSError if it cannot be opened."""
    with path.open("rb") as file:
        if file.read(2) != b"MZ":
            return Program()
        import mmap

        import pefile

        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _describe(pefile.PE(data=data, fast_load=True))
            except Exception:  # pefile lets many kinds of error out of packed and damaged files
                return Program()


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
    return Program(
        imports=frozenset(library.dll.decode(errors="replace").lower() for library in libraries),
        strings=strings,
        starts=_unreal_target(image),
        is_32_bit=image.FILE_HEADER.Machine == _I386,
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
