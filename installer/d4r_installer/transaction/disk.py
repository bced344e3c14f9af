"""The one interface through which a transaction changes a disk. Reads do not go through it."""

import contextlib
import errno
import functools
import hashlib
import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from d4r_installer.transaction.content import Content, Digest
from d4r_installer.transaction.errors import naming
from d4r_installer.transaction.threads import parallel

# Syncs wait on the device and not on a core, and a file system commits concurrent ones together.
SYNC_WORKERS = 16
SYNC_BATCH_BYTES = 32 * 2**20
# What a file system answers when it has no such feature, as exFAT has no modes.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP)


class Disk(Protocol):
    """A power cut may lose any data until its file is synced, and any name until its folder is."""

    def write(self, path: Path, chunks: Iterable[bytes], mode: int | None, mtime_ns: int | None) -> None:
        """Create a file that does not exist yet."""

    def link(self, source: Path, target: Path) -> bool:
        """Give a file a second name. False where the file system cannot, as exFAT."""

    def move(self, source: Path, target: Path) -> None:
        """Rename a file to a name that does not exist yet."""

    def replace(self, source: Path, target: Path) -> None:
        """Rename a file over another in the same folder."""

    def remove(self, path: Path) -> None: ...

    def make_folder(self, path: Path) -> None: ...

    def remove_folder(self, path: Path) -> None:
        """Remove an empty folder."""

    def sync_files(self, paths: Iterable[Path]) -> None: ...

    def sync_folders(self, paths: Iterable[Path]) -> None: ...


class PosixDisk:
    """The `Disk` of Linux."""

    def write(self, path: Path, chunks: Iterable[bytes], mode: int | None, mtime_ns: int | None) -> None:
        # Never more readable than `mode`, even while it is being written.
        opener = functools.partial(os.open, mode=0o666 if mode is None else mode | 0o600)
        with naming(path), open(path, "xb", opener=opener) as file:
            file.writelines(chunks)
        with _if_supported(errno.EPERM):
            if mtime_ns is not None:
                os.utime(path, ns=(mtime_ns, mtime_ns))
        with _if_supported(errno.EPERM):
            if mode is not None:
                os.chmod(path, mode)

    def link(self, source: Path, target: Path) -> bool:
        try:
            os.link(source, target)
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC, errno.EEXIST, errno.ENOENT):
                raise
            return False  # each file system has its own way to refuse
        return True

    def move(self, source: Path, target: Path) -> None:
        with _if_supported():
            return _rename_exclusively(source, target)
        # FUSE and NFS cannot refuse to overwrite, which leaves an instant between the look and the rename.
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        return os.rename(source, target)

    def replace(self, source: Path, target: Path) -> None:
        os.replace(source, target)

    def remove(self, path: Path) -> None:
        os.unlink(path)

    def make_folder(self, path: Path) -> None:
        os.mkdir(path)

    def remove_folder(self, path: Path) -> None:
        os.rmdir(path)

    def sync_files(self, paths: Iterable[Path]) -> None:
        parallel(self._sync, paths, workers=SYNC_WORKERS)

    def sync_folders(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with _if_supported():
                self._sync(path)

    def _sync(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            with naming(path):
                os.fsync(descriptor)
        finally:
            os.close(descriptor)


def local_disk() -> Disk:
    """The real disk of this system."""
    if sys.platform == "win32":
        from d4r_installer.transaction.windows import WindowsDisk

        return WindowsDisk()
    return PosixDisk()


def write_content(
    disk: Disk,
    path: Path,
    content: Content,
    mode: int | None = None,
    mtime_ns: int | None = None,
    advance: Callable[[int], None] = lambda amount: None,
) -> Digest | None:
    """Write and hash in one pass. Returns None if the content broke its promise of size or digest."""
    digest, size = hashlib.sha256(), 0

    def chunks() -> Iterator[bytes]:
        nonlocal size
        for chunk in content.chunks():
            size += len(chunk)
            if size > content.size:
                return
            digest.update(chunk)
            yield chunk
            advance(len(chunk))

    disk.write(path, chunks(), mode, mtime_ns)
    found = digest.hexdigest()
    return found if size == content.size and content.digest in (None, found) else None


@contextlib.contextmanager
def syncing(disk: Disk) -> Iterator[Callable[[Path, int], None]]:
    """Takes each new file and its size, from any thread. When the block ends, all of them are synced.

    Full batches are synced in the background, so that the drive works while the cores do.
    """
    waiting: list[Path] = []
    waiting_bytes = 0
    started: list[Future[None]] = []
    lock = threading.Lock()

    def add(path: Path, size: int) -> None:
        nonlocal waiting, waiting_bytes
        with lock:
            waiting.append(path)
            waiting_bytes += size
            if waiting_bytes >= SYNC_BATCH_BYTES:
                started.append(background.submit(disk.sync_files, waiting))
                waiting, waiting_bytes = [], 0

    with ThreadPoolExecutor(1) as background:
        yield add
        disk.sync_files(waiting)
    for batch in started:
        batch.result()


def replace_file(path: Path, data: bytes, disk: Disk | None = None) -> None:
    """Give one file new bytes. After any failure or power cut it is whole, and either old or new."""
    disk = disk or local_disk()
    path = path.resolve()
    temporary = path.with_name(f".{path.name[:64]}.{random_name()}.tmp")
    try:
        disk.write(temporary, [data], stat.S_IMODE(path.stat().st_mode) if path.exists() else None, None)
        disk.sync_files([temporary])
        disk.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            disk.remove(temporary)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
    disk.sync_folders([path.parent])


def is_draft(name: str, of: str) -> bool:
    """Whether `replace_file` left this behind, on the way to a file whose name matches the pattern `of`."""
    return bool(re.fullmatch(rf"\.({of})\.[0-9a-f]{{16}}\.tmp", name))


def make_folders(disk: Disk, path: Path) -> None:
    """Create `path` and what leads to it, if need be."""
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            with contextlib.suppress(FileExistsError):
                disk.make_folder(folder)


def names_in(folder: Path) -> list[str]:
    """A folder's entries; none if there is no such folder."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def random_name() -> str:
    """Sixteen hexadecimal digits."""
    return os.urandom(8).hex()


def unlimited(path: Path) -> Path:
    """The real, absolute path, in the form that lifts Windows' limit of 260 characters."""
    text = str(path.resolve())
    if sys.platform == "win32" and not text.startswith("\\\\?\\"):
        text = "\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text
    return Path(text)


def plain(path: Path | str) -> Path:
    """The path as people write it: the reverse of `unlimited`."""
    return Path(str(path).replace("\\\\?\\UNC\\", "\\\\", 1).removeprefix("\\\\?\\"))


@contextlib.contextmanager
def _if_supported(*also: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (*_UNSUPPORTED, *also):
            raise


def _rename_exclusively(source: Path, target: Path) -> None:
    if code := _renameat2()(os.fsencode(source), os.fsencode(target)):
        raise OSError(code, os.strerror(code), str(source), None, str(target))


@functools.cache
def _renameat2() -> Callable[[bytes, bytes], int]:
    """Linux's rename that never overwrites, as a function that returns an error number."""
    import ctypes

    function = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if function is None:
        return lambda source, target: errno.ENOSYS
    function.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_uint]
    function.restype = ctypes.c_int
    here, no_replace = -100, 1  # AT_FDCWD, RENAME_NOREPLACE
    return lambda source, target: function(here, source, here, target, no_replace) and ctypes.get_errno()
