"""The `Disk` of Windows, where an open file blocks others and a read-only one cannot be deleted."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from d4r_installer.transaction import win32
from d4r_installer.transaction.disk import PosixDisk, plain

assert sys.platform == "win32"

RETRY_SECONDS = 5.0
"""Virus scanners and indexers open every new file for a moment."""

_INVALID_FUNCTION, _ACCESS_DENIED, _INVALID_HANDLE, _NOT_SUPPORTED, _INVALID_PARAMETER = 1, 5, 6, 50, 87
_SHARING_VIOLATION, _LOCK_VIOLATION, _NOT_EMPTY = 32, 33, 145
_HELD = (_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION, _NOT_EMPTY)
_CANNOT_FLUSH = (_INVALID_FUNCTION, _INVALID_HANDLE, _NOT_SUPPORTED, _INVALID_PARAMETER, *_HELD)


class WindowsDisk(PosixDisk):
    def move(self, source: Path, target: Path) -> None:
        _patiently(source, lambda: win32.move(source, target, overwrite=False))

    def replace(self, source: Path, target: Path) -> None:
        _patiently(target, lambda: win32.move(source, target, overwrite=True))

    def remove(self, path: Path) -> None:
        os.chmod(path, stat.S_IWRITE)
        _patiently(path, lambda: os.unlink(path))

    def remove_folder(self, path: Path) -> None:
        _patiently(path, lambda: os.rmdir(path))

    def sync_folders(self, paths: Iterable[Path]) -> None:
        # Not every file system flushes a folder. Renames are written through, so they do not rely on it.
        for path in paths:
            try:
                win32.flush(path)
            except OSError as error:
                if error.winerror not in _CANNOT_FLUSH:
                    raise

    def _sync(self, path: Path) -> None:
        # Only a handle that may write can flush.
        mode = path.stat().st_mode
        os.chmod(path, stat.S_IWRITE)
        _patiently(path, lambda: win32.flush(path))
        os.chmod(path, mode)


def _patiently(path: Path, action: Callable[[], None]) -> None:
    """Retry for as long as another program may merely be passing by, then say who holds `path`."""
    deadline, pause = time.monotonic() + RETRY_SECONDS, 0.01
    while True:
        try:
            return action()
        except OSError as error:
            if error.winerror not in _HELD:
                raise
            if time.monotonic() >= deadline:
                if holders := ", ".join(win32.holders(plain(path))):
                    error.strerror = f"it is held open by {holders}"
                elif error.winerror != _ACCESS_DENIED:
                    error.strerror = "it is held open by another program, such as the game's launcher"
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.5)
