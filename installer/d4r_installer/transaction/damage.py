"""Tells a wreck from a file that somebody meant to put there. A wreck is never taken for an original."""

import struct
import zlib
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from d4r_installer.transaction.content import file_chunks
from d4r_installer.transaction.records import Entry

HEAD_BYTES = 4096
_IMAGE_SUFFIXES = (".dll", ".exe", ".asi")


def head_of(path: Path | str) -> str:
    """Four hexadecimal digits for each of a file's first 1, 2, 4 ... 4096 bytes."""
    with open(path, "rb", buffering=0) as file:
        return _checksums(file.read(HEAD_BYTES))


def is_damaged(file: Path, entry: Entry) -> bool:
    """Judge a file at a path of ours that is neither what we wrote nor the original."""
    if not any(chunk.strip(b"\0") for chunk in file_chunks(file)):
        return True
    if entry.editable:
        return False
    size, head = file.stat().st_size, head_of(file)
    is_remnant = entry.head.startswith(head) and (size < entry.size or size == entry.size >= HEAD_BYTES)
    if size == entry.size and _lost_its_end(file, entry):
        return True
    if not entry.path.key.endswith(_IMAGE_SUFFIXES):
        return is_remnant
    with file.open("rb") as image:
        try:
            declared = _declared_size(image)
        except (struct.error, ValueError):
            return True
    if declared > size or (head == entry.head and entry.size >= HEAD_BYTES):
        return True  # it was cut, or it is our own build with something wrong further on
    # Tiny images differ only in what follows them, which the head may not reach.
    return is_remnant and size >= min(2 * declared, HEAD_BYTES)


def _checksums(start: bytes) -> str:
    return "".join(
        f"{zlib.crc32(start[: 1 << power]) & 0xFFFF:04x}" for power in range(len(start).bit_length())
    )


def _lost_its_end(file: Path, entry: Entry) -> bool:
    """Whether it begins as ours did, and is zeros from a point that its head still covers."""
    with closing(file_chunks(file)) as chunks:
        start = next(chunks).rstrip(b"\0")
        if len(start) > min(HEAD_BYTES, entry.size * 2 // 3) or any(chunk.strip(b"\0") for chunk in chunks):
            return False
    return entry.head.startswith(_checksums(start))


def _declared_size(image: BinaryIO) -> int:
    """Where a PE image ends, by its table of sections."""
    magic, header_offset = struct.unpack("<2s58xI", image.read(64))
    image.seek(header_offset)
    signature, sections, optional_size = struct.unpack("<4s2xH12xH2x", image.read(24))
    if (magic, signature) != (b"MZ", b"PE\0\0"):
        raise ValueError("not a PE image")
    image.seek(header_offset + 24 + optional_size)
    extents = [struct.unpack("<16xII16x", image.read(40)) for _ in range(sections)]
    return int(max(size + offset for size, offset in extents))
