"""Runs another program with a time limit, and leaves none of its processes behind."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from d4r_base.errors import D4rError

_TICK = 0.2


class TimedOut(D4rError):
    """The program was stopped at its time limit."""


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
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        cwd=folder,
        env={**_system_environment(), **(variables or {})},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_TICK)
            tick()
        raise TimedOut(f"it was stopped after {limit:g} seconds")
    finally:
        if process.poll() is None:
            _kill_tree(process)


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False
            )
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _system_environment() -> dict[str, str]:
    """A frozen program points the loader at its own libraries, which would break the system's programs."""
    environment = dict(os.environ)
    if getattr(sys, "frozen", False):
        environment.pop("LD_LIBRARY_PATH", None)
        if "LD_LIBRARY_PATH_ORIG" in environment:
            environment["LD_LIBRARY_PATH"] = environment.pop("LD_LIBRARY_PATH_ORIG")
    return environment
