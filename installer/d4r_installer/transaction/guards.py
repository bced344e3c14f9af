"""What must hold before a game changes: no other installer, no running game, and the right to write."""

import os
import re
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from d4r_base.progress import Progress, Step
from d4r_base.userdirs import data_dir
from d4r_installer.transaction.content import hash_bytes
from d4r_installer.transaction.disk import local_disk, plain, random_name, unlimited
from d4r_installer.transaction.errors import Busy, NoAccess
from d4r_installer.transaction.names import STATE_FOLDER

GAME_WAIT_SECONDS = 30.0
STORE_WAIT_SECONDS = 1800.0
_WAITING = "Waiting for another installer"


def folder_key(folder: Path) -> str:
    """A file name that stands for a folder."""
    return hash_bytes(os.fsencode(os.path.normcase(plain(folder))))[:32]


def lock_game(folder: Path, progress: Progress) -> AbstractContextManager[None]:
    """Keep other installers out of a game. The system releases the lock when its process dies."""
    return _lock(folder, GAME_WAIT_SECONDS, progress)


def lock_store(root: Path, progress: Progress) -> AbstractContextManager[None]:
    """Held only while files move, never across a question or a download, so the wait can be long."""
    return _lock(root, STORE_WAIT_SECONDS, progress)


def refuse_running(folder: Path, changing: Collection[str] = ()) -> None:
    """Raise `Busy` if a program in `folder` is running, or one has loaded a file that is `changing`.

    Both systems let files be renamed under a running program, so success would prove nothing.
    """
    import psutil  # a command that changes nothing starts sooner without it

    folder = plain(folder).resolve()
    # A frozen installer, and the stub that started it, may themselves lie in the game.
    ourselves = (os.getpid(), os.getppid())
    for process in psutil.process_iter():
        if process.pid in ourselves:
            continue
        with suppress(psutil.Error, OSError):  # it has ended, or is another user's
            if sys.platform == "win32":
                from d4r_installer.transaction.windows import program_of

                program = program_of(process.pid)
                name = program.name if program and program.parent.samefile(folder) else None
            else:
                name = _program_in(folder, process.pid, process.cmdline(), changing)
            if name:
                message = f"{name} (process {process.pid}) is running from {folder}."
                raise Busy(message, id="game.running", remedy="Close it, then try again.")


def probe_write(folder: Path) -> None:
    """Raise `NoAccess` unless a file can really be made in a game. Permission bits and ACLs can mislead."""
    disk, game = local_disk(), unlimited(folder)
    for place in filter(Path.is_dir, (game, game / STATE_FOLDER)):
        probe = place / f".probe.{random_name()}.tmp"
        try:
            disk.write(probe, [], None, None)
            disk.remove(probe)
        except OSError as error:
            raise NoAccess(
                f"Files cannot be written to {plain(place)}: {error.strerror}.",
                remedy="Give your account the right to change that folder, or move the game to one of yours.",
            ) from error


@contextmanager
def _lock(folder: Path, seconds: float, progress: Progress) -> Iterator[None]:
    """Lock the folder itself, which other users and sandboxes share. Failing that, a file in user data."""
    with ExitStack() as stack:
        try:
            attempt = _folder_lock(folder, stack)
            taken = attempt()
        except OSError:  # Windows, or a network file system
            attempt = _file_lock(folder, stack)
            taken = attempt()
        deadline = time.monotonic() + seconds
        while not taken:
            if time.monotonic() >= deadline:
                message = f"Another installer is working on {plain(folder)}."
                raise Busy(message, id="game.locked", remedy="Let it finish, then try again.")
            progress(Step(_WAITING, 0, None))
            time.sleep(0.05)
            if taken := attempt():
                progress(Step(_WAITING, 1, 1))
        yield


def _folder_lock(folder: Path, stack: ExitStack) -> Callable[[], bool]:
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)

    def attempt() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    return attempt


def _file_lock(folder: Path, stack: ExitStack) -> Callable[[], bool]:
    import filelock  # it loads asyncio, which takes as long as the rest of the start

    lock = filelock.FileLock(data_dir() / "locks" / f"{folder_key(folder)}.lock")
    stack.callback(lock.release)

    def attempt() -> bool:
        with suppress(filelock.Timeout):
            lock.acquire(blocking=False)
        return lock.is_locked

    return attempt


def _program_in(folder: Path, pid: int, command: list[str], changing: Collection[str]) -> str | None:
    """The name of a process, if it uses `folder`. Under Wine, only its maps and its title show that."""
    if not command:  # a kernel thread, or a process that has ended
        return None
    program = Path(re.sub("^[Zz]:", "", command[0]).replace("\\", "/"))
    if program.parent == folder:
        return program.name
    # psutil's `memory_maps` makes the kernel walk every page of every process.
    maps, prefix = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()), f" {folder}/"
    for line in maps.splitlines() if prefix in maps else ():
        details, _, path = line.partition(prefix)
        beside = path and "/" not in path
        if beside and path.lower().endswith(".exe"):
            return path
        if path in changing or (beside and " r-x" in details):
            return program.name
    return None
