"""The bytes that a file should hold, wherever they come from."""

import contextlib
import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from d4r_base.progress import Progress, counter, silent
from d4r_installer.transaction.errors import naming
from d4r_installer.transaction.threads import parallel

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
        """All of it, in memory."""
        return b"".join(self.chunks())


def from_bytes(data: bytes, mode: int = 0o644) -> Content:
    """Content that is already in memory."""
    return Content(lambda: iter((data,)), len(data), hash_bytes(data), mode)


def from_file(path: Path, digest: Digest | None = None) -> Content:
    """The content of a file, with its mode and time."""
    status = path.stat()
    return Content(
        partial(file_chunks, path), status.st_size, digest, status.st_mode & 0o777, status.st_mtime
    )


def file_chunks(path: Path) -> Generator[bytes, None, None]:
    """A file's bytes, a piece at a time."""
    with naming(path), path.open("rb", buffering=0) as file:
        yield from iter(partial(file.read, CHUNK), b"")


def hash_bytes(data: bytes) -> Digest:
    """The digest of `data`."""
    return hashlib.sha256(data).hexdigest()


def hash_file(path: Path) -> Digest:
    """The digest of a file, in constant memory."""
    return _hash_chunks(file_chunks(path))


def hash_if_readable(path: Path) -> Digest | None:
    """None for anything but a file that can be read."""
    with contextlib.suppress(OSError):
        if path.is_file():
            return hash_file(path)
    return None


def hash_content(content: Content) -> Digest:
    """The digest that `content` promises, or else the one that it turns out to have."""
    return content.digest or _hash_chunks(content.chunks())


def hash_files(paths: Iterable[Path], progress: Progress = silent) -> dict[Path, Digest]:
    """The digests of many files, read in parallel."""
    sizes = {path: path.stat().st_size for path in paths}
    advance = counter(progress, "Reading files", sum(sizes.values()), in_bytes=True)

    def hash_one(path: Path) -> Digest:
        digest = hash_file(path)
        advance(sizes[path])
        return digest

    return dict(zip(sizes, parallel(hash_one, sizes, sizes.__getitem__), strict=True))


def _hash_chunks(chunks: Iterable[bytes]) -> Digest:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
