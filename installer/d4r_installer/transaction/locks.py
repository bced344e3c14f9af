"""Keeps two installers apart. The system releases every lock when its process dies."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from d4r_base.progress import Progress, Step
from d4r_base.userdirs import data_dir
from d4r_installer.transaction.content import hash_bytes
from d4r_installer.transaction.disk import plain
from d4r_installer.transaction.errors import Busy

GAME_WAIT_SECONDS = 30.0
STORE_WAIT_SECONDS = 1800.0
_WAITING = "Waiting for another installer"


def folder_key(folder: Path) -> str:
    """A file name that stands for a folder."""
    return hash_bytes(os.fsencode(os.path.normcase(plain(folder))))[:32]


@contextmanager
def lock_game(folder: Path, progress: Progress) -> Iterator[None]:
    """The lock file lies in user data, since an uninstall must leave nothing in the game."""
    locks = data_dir() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with (
        _lock_file(locks / f"{folder_key(folder)}.lock", folder, GAME_WAIT_SECONDS, progress),
        ExitStack() as stack,
    ):
        if sys.platform != "win32":
            # Another user, or a sandbox, has other lock files. The folder itself is common to all.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            _wait(lambda: _try_flock(descriptor), folder, GAME_WAIT_SECONDS, progress)
        yield


@contextmanager
def lock_store(root: Path, progress: Progress) -> Iterator[None]:
    """Held only while files move, never across a question or a download, so the wait can be long."""
    with _lock_file(root / "store.lock", root, STORE_WAIT_SECONDS, progress):
        yield


@contextmanager
def _lock_file(path: Path, guarded: Path, seconds: float, progress: Progress) -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(path)

    def attempt() -> bool:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        return True

    try:
        _wait(attempt, guarded, seconds, progress)
        yield
    finally:
        lock.release()


def _try_flock(descriptor: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # A network file system may be unable to lock a folder. The lock file still holds.
            return not isinstance(error, BlockingIOError)
    return True


def _wait(attempt: Callable[[], bool], guarded: Path, seconds: float, progress: Progress) -> None:
    if attempt():
        return
    deadline = time.monotonic() + seconds
    while not attempt():
        if time.monotonic() >= deadline:
            raise Busy(f"Another installer is working on {plain(guarded)}. Let it finish, then try again.")
        progress(Step(_WAITING, 0, None))
        time.sleep(0.05)
    progress(Step(_WAITING, 1, 1))
