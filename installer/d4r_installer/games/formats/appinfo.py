"""Steam's `appcache/appinfo.vdf`. It may have hundreds of megabytes, so entries are skipped by their size."""

import os
import struct
from collections.abc import Collection, Iterator
from typing import BinaryIO, NamedTuple

from d4r_installer.games.formats import binary_vdf
from d4r_installer.games.formats.vdf import decode

MAX_PART_BYTES = 64 << 20  # one entry, or the table of keys

_INLINE_KEYS, _KEY_TABLE = 0x07564428, 0x07564429
_PAIR = struct.Struct("<II")  # the magic and the universe; or an entry's app id and size
_ENTRY_PREAMBLE = 60
_COMMON = ("appinfo", "common")


class SteamApp(NamedTuple):
    """What Steam knows of one app."""

    type: str  # in lower case: game, tool, application, demo...
    vac: bool


def read_apps(file: BinaryIO, ids: Collection[int]) -> Iterator[tuple[int, SteamApp]]:
    """Those of these apps that the file has. Raises ValueError where it is damaged or of another version."""
    magic, _ = _PAIR.unpack(_read(file, _PAIR.size))
    if magic not in (_INLINE_KEYS, _KEY_TABLE):
        raise ValueError(f"its version, {magic:#010x}, is not known")
    keys = _key_table(file) if magic == _KEY_TABLE else None
    wanted = set(ids)
    while wanted and (head := file.read(_PAIR.size))[:4] != bytes(4):
        if len(head) < _PAIR.size:
            raise ValueError("it ends early")
        app_id, size = _PAIR.unpack(head)
        if app_id not in wanted:
            file.seek(size, os.SEEK_CUR)
            continue
        wanted.remove(app_id)
        app = binary_vdf.parse(_read(file, size)[_ENTRY_PREAMBLE:], keys, until=_COMMON)
        vac = app.find(*_COMMON, "category", "category_8") is not None
        yield app_id, SteamApp(app.text(*_COMMON, "type").lower(), vac)


def _key_table(file: BinaryIO) -> list[str]:
    offset = int.from_bytes(_read(file, 8), "little")
    entries = file.tell()
    size = file.seek(0, os.SEEK_END)
    if not entries <= offset <= size - 4:
        raise ValueError("it ends early")
    file.seek(offset + 4)  # past the count, which the NULs give too
    keys = decode(_read(file, size - offset - 4)).split("\0")
    file.seek(entries)
    return keys


def _read(file: BinaryIO, size: int) -> bytes:
    if size > MAX_PART_BYTES:
        raise ValueError(f"a part of it is larger than {MAX_PART_BYTES >> 20} MiB")
    data = file.read(size)
    if len(data) < size:
        raise ValueError("it ends early")
    return data
