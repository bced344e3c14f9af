"""The `Disk` of Windows, where an open file blocks others and a read-only one cannot be deleted."""

import ctypes
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from ctypes import POINTER, byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPDWORD, LPVOID, LPWSTR, UINT, WCHAR
from pathlib import Path
from typing import Any

from d4r_installer.transaction.disk import PosixDisk, plain

assert sys.platform == "win32"

RETRY_SECONDS = 5.0
"""Virus scanners and indexers open every new file for a moment."""

_MOVEFILE_REPLACE_EXISTING, _MOVEFILE_WRITE_THROUGH = 0x1, 0x8
_GENERIC_WRITE, _SHARE_ALL, _OPEN_EXISTING, _BACKUP_SEMANTICS = 0x40000000, 0x7, 3, 0x02000000
_QUERY_LIMITED_INFORMATION = 0x1000
_LONGEST_PATH = 32768
_MAX_HOLDERS = 32
_INVALID_FUNCTION, _ACCESS_DENIED, _INVALID_HANDLE, _NOT_SUPPORTED, _INVALID_PARAMETER = 1, 5, 6, 50, 87
_SHARING_VIOLATION, _LOCK_VIOLATION, _NOT_EMPTY = 32, 33, 145
_HELD = (_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION, _NOT_EMPTY)
_CANNOT_FLUSH = (_INVALID_FUNCTION, _INVALID_HANDLE, _NOT_SUPPORTED, _INVALID_PARAMETER, *_HELD)


class _Holder(ctypes.Structure):
    """RM_PROCESS_INFO."""

    _fields_ = (
        ("pid", DWORD),
        ("started", DWORD * 2),
        ("name", WCHAR * 256),
        ("service", WCHAR * 64),
        ("details", DWORD * 4),
    )


def _bind(library: str, name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(ctypes.WinDLL(library, use_last_error=True), name)
    function.restype, function.argtypes = result, arguments
    return function


_move_file = _bind("kernel32", "MoveFileExW", BOOL, LPCWSTR, LPCWSTR, DWORD)
_create_file = _bind("kernel32", "CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_flush_buffers = _bind("kernel32", "FlushFileBuffers", BOOL, HANDLE)
_open_process = _bind("kernel32", "OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_image_name = _bind("kernel32", "QueryFullProcessImageNameW", BOOL, HANDLE, DWORD, LPWSTR, LPDWORD)
_close = _bind("kernel32", "CloseHandle", BOOL, HANDLE)


class WindowsDisk(PosixDisk):
    """Waits for programs that are passing by, and writes every rename through."""

    def link(self, source: Path, target: Path) -> bool:
        # To delete either name of a read-only file, both would have to lose that attribute.
        # A loaded DLL could not be flushed under its new name. Neither opens for writing.
        try:
            os.close(os.open(source, os.O_WRONLY))
        except PermissionError:
            return False
        return super().link(source, target)

    def move(self, source: Path, target: Path) -> None:
        _patiently(source, lambda: _move(source, target, overwrite=False))

    def replace(self, source: Path, target: Path) -> None:
        _patiently(target, lambda: _move(source, target, overwrite=True))

    def remove(self, path: Path) -> None:
        os.chmod(path, stat.S_IWRITE)
        _patiently(path, lambda: os.unlink(path))

    def remove_folder(self, path: Path) -> None:
        _patiently(path, lambda: os.rmdir(path))

    def sync_folders(self, paths: Iterable[Path]) -> None:
        # Not every file system flushes a folder. Renames are written through, so they do not rely on it.
        for path in paths:
            try:
                _flush(path)
            except OSError as error:
                if error.winerror not in _CANNOT_FLUSH:
                    raise

    def _sync(self, path: Path) -> None:
        # Only a handle that may write can flush.
        mode = path.stat().st_mode
        os.chmod(path, stat.S_IWRITE)
        _patiently(path, lambda: _flush(path))
        os.chmod(path, mode)


def program_of(pid: int) -> Path | None:
    """The exe of a process, if we may know it. psutil asks by an undocumented call, which Wine lacks."""
    if not (handle := _open_process(_QUERY_LIMITED_INFORMATION, False, pid)):
        return None
    name = ctypes.create_unicode_buffer(_LONGEST_PATH)
    try:
        return Path(name.value) if _image_name(handle, 0, name, byref(DWORD(len(name)))) else None
    finally:
        _close(handle)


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
                if holders := ", ".join(_holders(plain(path))):
                    error.strerror = f"it is held open by {holders}"
                elif error.winerror != _ACCESS_DENIED:
                    error.strerror = "it is held open by another program, such as the game's launcher"
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.5)


def _move(source: Path, target: Path, *, overwrite: bool) -> None:
    """Rename within a volume, and return only once the rename is on the disk."""
    flags = _MOVEFILE_WRITE_THROUGH | (_MOVEFILE_REPLACE_EXISTING if overwrite else 0)
    if not _move_file(str(source), str(target), flags):
        raise _last_error(source)


def _flush(path: Path) -> None:
    """Flush a file or a folder."""
    handle = _create_file(
        str(path), _GENERIC_WRITE, _SHARE_ALL, None, _OPEN_EXISTING, _BACKUP_SEMANTICS, None
    )
    if handle == HANDLE(-1).value:
        raise _last_error(path)
    try:
        if not _flush_buffers(handle):
            raise _last_error(path)
    finally:
        _close(handle)


def _holders(path: Path) -> list[str]:
    """The programs that have `path` open, as far as the Restart Manager knows."""
    count, array = POINTER(UINT), POINTER(_Holder)
    start = _bind("rstrtmgr", "RmStartSession", DWORD, LPDWORD, DWORD, LPWSTR)
    watch = _bind("rstrtmgr", "RmRegisterResources", DWORD, DWORD, UINT, LPVOID, UINT, LPVOID, UINT, LPVOID)
    get_list = _bind("rstrtmgr", "RmGetList", DWORD, DWORD, count, count, array, LPDWORD)
    end = _bind("rstrtmgr", "RmEndSession", DWORD, DWORD)
    session, found, filled = DWORD(), (_Holder * _MAX_HOLDERS)(), UINT(_MAX_HOLDERS)
    if start(byref(session), 0, ctypes.create_unicode_buffer(64)):
        return []
    with ExitStack() as stack:
        stack.callback(end, session)
        if watch(session, 1, (LPCWSTR * 1)(str(path)), 0, None, 0, None):
            return []
        if get_list(session, byref(UINT()), byref(filled), found, byref(DWORD())):
            return []
    return [f"{holder.name} (process {holder.pid})" for holder in found[: filled.value] if holder.pid]


def _last_error(path: Path) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).strip().rstrip("."), str(path), code)
