"""The bytes that a file should hold, wherever they come from."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

Digest = str
"""A SHA-256 in lower-case hexadecimal."""

CHUNK = 256 * 1024


@dataclass(frozen=True, slots=True)
class Content:
    """A stream that can be read any number of times, from any thread.

    `digest` is a promise that staging checks. It is None where the source states none, and is then
    learned while the file is written, so that a package is inflated only once.
    """

    chunks: Callable[[], Iterator[bytes]]
    size: int
    digest: Digest | None = None
    mode: int = 0o644
    mtime: float | None = None

    def read(self) -> bytes:
        return b"".join(self.chunks())


def from_bytes(data: bytes, mode: int = 0o644) -> Content:
    return Content(lambda: iter((data,)), len(data), hashlib.sha256(data).hexdigest(), mode)


def from_file(path: Path, digest: Digest | None = None) -> Content:
    status = path.stat()
    return Content(partial(_file_chunks, path), status.st_size, digest, status.st_mode & 0o777, status.st_mtime)


def hash_file(path: Path) -> Digest:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        yield from iter(partial(file.read, CHUNK), b"")
