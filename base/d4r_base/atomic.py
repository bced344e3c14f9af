"""Writes a file so that a reader, or a crash, sees either the old one or the whole new one."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

if TYPE_CHECKING:
    from filelock import BaseFileLock

Result = TypeVar("Result")

RETRY_SECONDS = 5.0 if os.name == "nt" else 0.0


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends without an error.

    `durable=False` skips the sync, for results that can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".d4r-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Put `data` at `path`, making its folder if need be."""
    with replacing(path, durable=durable) as file:
        file.write(data)


def replace(source: Path, destination: Path) -> None:
    """Rename a finished file over another."""
    patiently(lambda: os.replace(source, destination))


def patiently(action: Callable[[], Result]) -> Result:
    """Repeat an action for as long as a virus scanner may hold its file. Only Windows locks files so."""
    deadline, pause = time.monotonic() + RETRY_SECONDS, 0.01
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.5)


def file_lock(path: Path, timeout: float = -1) -> "BaseFileLock":
    """A lock that other processes share. Waiting for it longer than `timeout` raises TimeoutError."""
    import filelock  # it adds a tenth to every command's start, and only those that write need it

    return filelock.FileLock(path, timeout=timeout)
