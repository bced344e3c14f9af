"""A zip's members as streams that many threads can inflate at once."""

import io
import os
import stat
import struct
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from isal import isal_zlib

from d4r_base.errors import D4rError
from d4r_base.wording import printable
from d4r_installer.sources.releases import limits
from d4r_installer.transaction.content import CHUNK, Content

UNIX = 3
"""The system that a zip member must claim for unpackers to honour its mode."""

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_UTF8_NAME = 0x800
_UNIX_TIME = 0x5455


@contextmanager
def open_zip(path: Path) -> Iterator[list[tuple[str, Content]]]:
    """Each file's name and content. A stream checks its size and CRC, and raises before it ends."""
    with _SharedFile(path) as file:
        members = [member for member in _list_members(file) if not _name(member).endswith("/")]
        _check_cost(file, members)
        for member in members:
            _check_readable(path, member)
        yield [(_name(member), _content(file, member)) for member in members]


class _SharedFile(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path
        self.size = os.fstat(self.fileno()).st_size
        self._lock = threading.Lock()

    def read(self, size: int | None = -1, /) -> bytes:
        # zipfile reads the list of members in one call, and then spends memory in proportion.
        if size and size > limits.DIRECTORY_BYTES:
            raise limits.over_limit(self.path, "list of files", size, limits.DIRECTORY_BYTES, "bytes")
        return super().read(size)

    def read_at(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= self.size:
            return b""
        with self._lock:
            self.seek(offset)
            return super().read(size)


def _list_members(file: _SharedFile) -> list[zipfile.ZipInfo]:
    if file.size > limits.ARCHIVE_BYTES:
        raise limits.over_limit(file.path, "size", file.size, limits.ARCHIVE_BYTES, "bytes")
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError) as error:
        if file.read_at(0, 2) == b"PK":
            raise _damaged(
                file.path, "its list of files is unreadable, as when a download is cut short"
            ) from error
        raise D4rError(
            f"{file.path} is not a zip file.",
            id="release.not-a-zip",
            remedy="Give a d4r release's zip, or its folder.",
        ) from error
    # A damaged length makes one entry swallow the rest as its comment, and zipfile does not notice.
    if any(b"PK\x01\x02" in member.comment + member.extra for member in members):
        raise _damaged(file.path, "its list of files has lost entries")
    return members


def _check_cost(file: _SharedFile, members: list[zipfile.ZipInfo]) -> None:
    """Declared sizes are enough to judge by, because no stream yields more than it declared."""
    unpacked = sum(member.file_size for member in members)
    if len(members) > limits.MEMBERS:
        raise limits.over_limit(file.path, "content", len(members), limits.MEMBERS, "files")
    if unpacked > limits.UNPACKED_BYTES:
        raise limits.over_limit(file.path, "unpacked size", unpacked, limits.UNPACKED_BYTES, "bytes")
    if unpacked > max(limits.EXPANSION_GRACE, limits.EXPANSION * file.size):
        raise limits.over_limit(file.path, "expansion", unpacked // file.size, limits.EXPANSION, "times")
    if sum(member.compress_size for member in members) > file.size:
        raise _damaged(file.path, "its files overlap or reach past its end")


def _check_readable(path: Path, member: zipfile.ZipInfo) -> None:
    remedy = "Unpack the zip yourself, and give its folder."
    if member.flag_bits & 1:
        fault = "is encrypted"
    elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        fault = "is not compressed with Deflate"
    elif stat.S_IFMT(_unix_mode(member)) not in (0, stat.S_IFREG):
        fault, remedy = "is a link or a device, which no d4r release holds", "Download the release again."
    else:
        return
    raise D4rError(f"{printable(member.filename)} in {path} {fault}.", id="release.unreadable", remedy=remedy)


def _name(member: zipfile.ZipInfo) -> str:
    """Windows PowerShell zips with backslashes, and some tools start every name with a dot folder."""
    return member.orig_filename.replace("\\", "/").removeprefix("./") or "/"


def _content(file: _SharedFile, member: zipfile.ZipInfo) -> Content:
    permissions = _unix_mode(member) & 0o777
    mode = permissions | 0o600 if permissions else 0o644
    return Content(partial(_stream, file, member), member.file_size, mode=mode, mtime=_timestamp(member))


def _unix_mode(member: zipfile.ZipInfo) -> int:
    return member.external_attr >> 16 if member.create_system == UNIX else 0


def _timestamp(member: zipfile.ZipInfo) -> float | None:
    """The time that unzip would give. The game's shader cache is keyed by it."""
    extra = member.extra
    while len(extra) >= 9:
        tag, length, flags, seconds = struct.unpack_from("<HHBI", extra)
        if tag == _UNIX_TIME and length >= 5 and flags & 1:
            return float(seconds)
        extra = extra[4 + length :]
    try:
        return time.mktime((*member.date_time, 0, 0, -1))
    except (OverflowError, ValueError):
        return None


def _stream(file: _SharedFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    packed = _packed_chunks(file, member)
    size = crc = 0
    try:
        for chunk in packed if member.compress_type == zipfile.ZIP_STORED else _inflate(packed):
            size += len(chunk)
            if size > member.file_size:
                raise _damaged(file.path, f"{member.filename} is larger than it declares")
            crc = isal_zlib.crc32(chunk, crc)
            yield chunk
    except isal_zlib.error as error:  # type: ignore[misc]  # the stub declares an instance
        raise _damaged(file.path, f"{member.filename} cannot be inflated") from error
    if (size, crc) != (member.file_size, member.CRC):
        raise _damaged(file.path, f"{member.filename} fails its CRC")


def _packed_chunks(file: _SharedFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    header = file.read_at(member.header_offset, _LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(header)
    # No CRC covers a name, but it is stored twice.
    name = file.read_at(member.header_offset + _LOCAL_HEADER.size, name_length)
    encoding = "utf-8" if member.flag_bits & _UTF8_NAME else "cp437"
    if signature != b"PK\x03\x04" or name.decode(encoding, "replace") != member.orig_filename:
        raise _damaged(file.path, f"{member.filename} is not where the list of files says")
    start = member.header_offset + _LOCAL_HEADER.size + name_length + extra_length
    for offset in range(0, member.compress_size, CHUNK):
        yield file.read_at(start + offset, min(CHUNK, member.compress_size - offset))


def _inflate(packed: Iterator[bytes]) -> Iterator[bytes]:
    """At most a chunk at a time, however well the data was compressed."""
    inflater = isal_zlib.decompressobj(-15)
    for data in packed:
        while not inflater.eof and (chunk := inflater.decompress(data, CHUNK)):
            yield chunk
            data = inflater.unconsumed_tail


def _damaged(path: Path, cause: str) -> D4rError:
    return D4rError(
        f"{path} is damaged: {printable(cause)}.", id="release.damaged", remedy="Download it again."
    )
