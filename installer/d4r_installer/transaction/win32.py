"""The Windows calls that the standard library does not offer."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPDWORD, LPVOID, LPWSTR, UINT, WCHAR
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

_MOVEFILE_REPLACE_EXISTING, _MOVEFILE_WRITE_THROUGH = 0x1, 0x8
_GENERIC_WRITE, _SHARE_ALL, _OPEN_EXISTING, _BACKUP_SEMANTICS = 0x40000000, 0x7, 3, 0x02000000
_QUERY_LIMITED_INFORMATION = 0x1000
_MAX_PATH, _MAX_PROCESSES, _MAX_HOLDERS = 32768, 16384, 32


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
_flush = _bind("kernel32", "FlushFileBuffers", BOOL, HANDLE)
_close = _bind("kernel32", "CloseHandle", BOOL, HANDLE)
_list_processes = _bind("kernel32", "K32EnumProcesses", BOOL, LPDWORD, DWORD, LPDWORD)
_open_process = _bind("kernel32", "OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_image_name = _bind("kernel32", "QueryFullProcessImageNameW", BOOL, HANDLE, DWORD, LPWSTR, LPDWORD)


def move(source: Path, target: Path, *, overwrite: bool) -> None:
    """Rename within a volume, and return only once the rename is on the disk."""
    flags = _MOVEFILE_WRITE_THROUGH | (_MOVEFILE_REPLACE_EXISTING if overwrite else 0)
    if not _move_file(str(source), str(target), flags):
        raise _last_error(source)


def flush(path: Path) -> None:
    """Flush a file or a folder."""
    handle = _create_file(
        str(path), _GENERIC_WRITE, _SHARE_ALL, None, _OPEN_EXISTING, _BACKUP_SEMANTICS, None
    )
    if handle == HANDLE(-1).value:
        raise _last_error(path)
    with _closing(handle):
        if not _flush(handle):
            raise _last_error(path)


def programs() -> Iterator[tuple[int, Path]]:
    """The id and the executable of every process that may be inspected."""
    pids, used = (DWORD * _MAX_PROCESSES)(), DWORD()
    _list_processes(pids, ctypes.sizeof(pids), byref(used))
    name = ctypes.create_unicode_buffer(_MAX_PATH)
    for pid in pids[: used.value // ctypes.sizeof(DWORD)]:
        if handle := _open_process(_QUERY_LIMITED_INFORMATION, False, pid):
            with _closing(handle):
                if _image_name(handle, 0, name, byref(DWORD(_MAX_PATH))):
                    yield pid, Path(name.value)


def holders(path: Path) -> list[str]:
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


@contextmanager
def _closing(handle: int) -> Iterator[None]:
    try:
        yield
    finally:
        _close(handle)


def _last_error(path: Path) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).strip().rstrip("."), str(path), code)
