"""Whether Steam is running. It saves its settings as it goes and on exit, over any outside edit."""

import contextlib
import os
from pathlib import Path

from d4r_installer.games.roots import names_in

PROCESSES = Path("/proc")

_NAMES = ("steam", "steamwebhelper")


def steam_is_running(settings: Path) -> bool:
    """Only processes of the user who owns this settings file count."""
    owner = settings.stat().st_uid
    for pid in filter(str.isdecimal, names_in(PROCESSES)):
        with contextlib.suppress(OSError):  # it has exited since
            if os.stat(PROCESSES / pid).st_uid != owner:
                continue
            # `pid (name) state ...`, where the name may hold anything.
            head, _, tail = (PROCESSES / pid / "stat").read_text(errors="replace").rpartition(") ")
            if head.partition(" (")[2] in _NAMES and not tail.startswith("Z"):
                return True
    return False
