"""Asks Windows for an administrator's help with a game's folder.

Only Windows' own `icacls` is elevated, to give the player the right that Steam gives for its libraries. The
install then runs as the player: a release's programs get no power, and the backups stay the player's.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from d4r_installer.games.game import Chooser
from d4r_installer.transaction import NoAccess, probe_write

CAN_ELEVATE = sys.platform == "win32"

_KEEP_PROCESS, _NO_ERROR_BOX = 0x40, 0x400
_FOR_EVER = -1


class _ShellExecuteInfo(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("mask", ctypes.c_uint32),
        ("window", ctypes.c_void_p),
        *((name, ctypes.c_wchar_p) for name in ("verb", "file", "parameters", "folder")),
        ("show", ctypes.c_int),
        *(
            (name, ctypes.c_void_p)
            for name in ("instance", "id_list", "file_class", "class_key", "hot_key", "icon")
        ),
        ("process", ctypes.c_void_p),
    )


def require_access(folder: Path, choose: Chooser | None) -> None:
    """Raise unless a file can really be written there, after an offer to put that right."""
    try:
        probe_write(folder)
    except NoAccess:
        question = f"Only an administrator may change {folder}. What now?"
        answers = ["Ask as administrator to let my account change that folder from now on", "Stop"]
        if not (CAN_ELEVATE and choose and choose(question, answers) == 0):
            raise
        import psutil

        icacls = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "icacls.exe")
        run_elevated(icacls, [str(folder), "/grant", f"{psutil.Process().username()}:(OI)(CI)M"])
        probe_write(folder)


def run_elevated(program: Path, arguments: list[str]) -> None:
    """Run a program to its end, if Windows' prompt is answered with a yes."""
    if sys.platform == "win32":
        info = _ShellExecuteInfo(ctypes.sizeof(_ShellExecuteInfo), _KEEP_PROCESS | _NO_ERROR_BOX)
        info.verb, info.file, info.parameters = "runas", str(program), subprocess.list2cmdline(arguments)
        if ctypes.windll.shell32.ShellExecuteExW(ctypes.byref(info)) and info.process:
            process = ctypes.c_void_p(info.process)
            ctypes.windll.kernel32.WaitForSingleObject(process, _FOR_EVER)
            ctypes.windll.kernel32.CloseHandle(process)
