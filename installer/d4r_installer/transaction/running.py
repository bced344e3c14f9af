"""Finds a process that runs from a game's folder. Both systems let its files be renamed under it."""

import contextlib
import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from d4r_installer.transaction.disk import names_in, plain
from d4r_installer.transaction.errors import Busy


def refuse_running(folder: Path, changing: Collection[str] = ()) -> None:
    """Raise `Busy` if a program in `folder` is running, or one has loaded a file that is `changing`."""
    folder = plain(folder).resolve()
    for pid, name in _users(folder, changing):
        # A frozen installer, and the stub that started it, may themselves lie in the game.
        if pid not in (os.getpid(), os.getppid()):
            raise Busy(f"{name} (process {pid}) is running from {folder}. Close it, then try again.")


if sys.platform == "win32":

    def _users(folder: Path, changing: Collection[str]) -> Iterator[tuple[int, str]]:
        from d4r_installer.transaction import win32

        for pid, program in win32.programs():
            with contextlib.suppress(OSError):
                if program.parent.samefile(folder):
                    yield pid, program.name

else:

    def _users(folder: Path, changing: Collection[str]) -> Iterator[tuple[int, str]]:
        for pid in filter(str.isdigit, names_in(Path("/proc"))):
            with contextlib.suppress(OSError):  # it has ended, or is another user's
                if name := _program_in(folder, Path("/proc", pid), changing):
                    yield int(pid), name


def _program_in(folder: Path, process: Path, changing: Collection[str]) -> str | None:
    """The name of `process`, if it uses `folder`. Under Wine, only its maps and its title show that."""
    title = os.fsdecode((process / "cmdline").read_bytes().partition(b"\0")[0])
    if not title:  # a kernel thread, or a process that has ended
        return None
    program = Path(re.sub("^[Zz]:", "", title).replace("\\", "/"))
    if program.parent == folder:
        return program.name
    maps, prefix = os.fsdecode((process / "maps").read_bytes()), f" {folder}/"
    for line in maps.splitlines() if prefix in maps else ():
        details, _, path = line.partition(prefix)
        if path and "/" not in path and (path.lower().endswith(".exe") or " r-x" in details):
            return path if path.lower().endswith(".exe") else program.name
        if path in changing:
            return program.name
    return None
