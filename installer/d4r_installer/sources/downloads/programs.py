"""Runs another program with a time limit, and leaves none of its processes behind."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from d4r_base.errors import D4rError
from d4r_runtime.child import players_environment

_TICK = 0.2
GRACE = 5.0
"""Seconds that a program has to end by itself, once it is asked to."""


class TimedOut(D4rError):
    """The program was stopped at its time limit. The message is a clause."""

    id = "program.timed-out"


def installed(name: str) -> Path | None:
    """A program on the path. Windows also searches the current folder, where a game's files are."""
    found = shutil.which(name)
    return Path(found) if found and os.path.isabs(found) else None


def run_program(
    command: Sequence[str | Path],
    output: IO[bytes],
    errors: IO[bytes],
    limit: float,
    tick: Callable[[], None],
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> int:
    """The program's exit code. `tick` is called while it runs, and stops it by raising."""
    deadline = time.monotonic() + limit
    with players_environment() as environment:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            cwd=folder,
            env={**environment, **(variables or {})},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    try:
        with _hang_up_as_ctrl_c():
            while time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(_TICK)
                tick()
        raise TimedOut(
            f"it was stopped after {limit:g} seconds", remedy="Try again while the computer is idle."
        )
    finally:
        if process.poll() is None:
            _stop(process)


@contextlib.contextmanager
def _hang_up_as_ctrl_c() -> Iterator[None]:
    """A program in a session of its own would outlive a closed terminal, and a request that we end."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGHUP, signal.SIGTERM):
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End a program and all that it started, also in process groups of their own."""
    import psutil

    # Listed first, because a child can no longer be traced once its parent has gone.
    family = psutil.Process(process.pid).children(recursive=True)
    try:
        if sys.platform != "win32":
            # A builder that is asked to stop shuts down its Proton, which no list of children shows.
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)
    finally:
        process.kill()
        for member in family:
            with contextlib.suppress(psutil.Error):
                family += [child for child in member.children() if child not in family]
                member.kill()
        process.wait()
