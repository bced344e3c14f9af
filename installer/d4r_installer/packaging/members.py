"""Every file of a folder or an archive, and of the archives inside it. Archives are known by content."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from d4r_base.errors import D4rError
from d4r_installer.sources.releases.archive import UNIX
from d4r_runtime.kinds import recognise

MAX_DEPTH = 5
MAX_FILE = 2**30
MAX_TOTAL = 16 * 2**30

ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, ValueError, RuntimeError),
)
"""What the standard library raises for a damaged, encrypted or unsupported archive."""

_STREAMS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip, b"\xfd7zXZ\0": lzma, b"BZh": bz2}
_OPAQUE = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"MSCF\0\0\0\0": "cabinet",
}


@dataclass(frozen=True, slots=True)
class Member:
    path: str  # an archive's name counts as a folder
    data: bytes = b""
    mode: int | None = None  # None where modes mean nothing
    unreadable: str = ""  # why the content, or what it packs, is unknown

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def members(path: Path) -> Iterator[Member]:
    """The files under a folder, or those in an archive, or a plain file itself."""
    total = 0
    for outer in _on_disk(path):
        for member in _with_contents(outer, MAX_DEPTH):
            total += len(member.data)
            if total > MAX_TOTAL:
                raise D4rError(
                    f"{path} unpacks to more than {MAX_TOTAL >> 30} GiB.",
                    id="audit.too-large",
                    remedy="Audit it in parts.",
                )
            yield member


def _on_disk(root: Path) -> Iterator[Member]:
    if not root.exists():
        raise D4rError(
            f"{root} does not exist.", id="audit.no-path", remedy="Name a folder, an archive or a file."
        )
    root = Path(os.path.abspath(root))  # its own name counts: it may be d4r, or a target
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        name = path.relative_to(root.parent).as_posix()
        if path.is_file():
            with path.open("rb") as file:
                yield _read(name, file, None if os.name == "nt" else path.stat().st_mode)
        elif path.is_symlink() or not path.is_dir():
            yield Member(name, unreadable="it is neither a file nor a real folder")
        elif not os.access(path, os.R_OK | os.X_OK):
            yield Member(name, unreadable="it may not be opened")


def _with_contents(member: Member, depth: int) -> Iterator[Member]:
    yield member
    try:
        for inner in _contents(member):
            if depth == 0:
                yield Member(member.path, unreadable=f"archives are nested more than {MAX_DEPTH} deep")
                return
            yield from _with_contents(inner, depth - 1)
    except ARCHIVE_ERRORS as error:
        yield Member(member.path, unreadable=f"it is damaged or encrypted ({error})")


def _contents(member: Member) -> Iterator[Member]:
    """What a file packs. A tar may end with a zip, and so may a program, so zips are tried last."""
    data, file = member.data, io.BytesIO(member.data)
    if kind := next((kind for magic, kind in _OPAQUE.items() if data.startswith(magic)), None):
        yield Member(member.path, unreadable=f"it is a {kind} archive; use zip or tar")
    elif codec := next((codec for magic, codec in _STREAMS.items() if data.startswith(magic)), None):
        with codec.open(file) as stream:
            yield _read(f"{member.path}/{Path(member.name).stem}", stream, None)
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for info in archive:
                if info.isfile() and (stream := archive.extractfile(info)):
                    yield _read(f"{member.path}/{info.name}", stream, info.mode)
    elif data.startswith(b"PK\3\4") or _ends_with_zip(file):
        yield from _zip_contents(member.path, file)


def _ends_with_zip(file: IO[bytes]) -> bool:
    try:
        zipfile.ZipFile(file).close()
    except ARCHIVE_ERRORS:
        return False
    return True


def _zip_contents(path: str, file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        kind = recognise(set(archive.namelist()).__contains__)
        for info in archive.infolist():
            if info.is_dir() and not info.file_size:
                continue
            mode = info.external_attr >> 16 if info.create_system == UNIX else 0o644
            name = info.filename.replace("\\", "/")
            with archive.open(info) as stream:
                yield _read(f"{path}/{name}", stream, None if kind and kind.system == "windows" else mode)


def _read(path: str, stream: IO[bytes], mode: int | None) -> Member:
    data = io.BytesIO()
    while chunk := stream.read(2**24):
        data.write(chunk)
        if data.tell() > MAX_FILE:
            return Member(path, unreadable=f"it is larger than {MAX_FILE >> 20} MiB")
    return Member(path, data.getvalue(), mode)
