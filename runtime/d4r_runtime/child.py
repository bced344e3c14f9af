"""Child processes: one that shields us from a driver's crash or hang, and what other programs inherit."""

import contextlib
import ctypes
import importlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError

CHILD_FLAG = "--as-child"
"""A frozen exe has no `python -m`, so every command serves a call when this is its only argument."""

_TICK = 0.05
_TIME_TO_EXIT = 1.0
_STARTING = threading.Lock()


class ChildFailed(D4rError):
    """The child crashed or ran out of time. The message is a clause."""

    id = "driver.failed"


def call_in_child(function: Callable[..., Any], *arguments: Any, timeout: float) -> Any:
    """Call a module-level function. Its arguments and its result travel as JSON.

    An answer counts however the child ends, for HIP may hang or crash while it unloads.
    """
    remedy = "Update the AMD driver."
    with tempfile.TemporaryDirectory(prefix="d4r-child-", ignore_cleanup_errors=True) as folder:
        request, answer, log = (Path(folder, name) for name in ("request", "answer", "log"))
        request.write_text(json.dumps([function.__module__, function.__name__, arguments]))
        with request.open("rb") as stdin, answer.open("wb") as stdout, log.open("wb") as stderr:
            child = subprocess.Popen(_command(), stdin=stdin, stdout=stdout, stderr=stderr)
        code = _wait(child, answer, timeout)
        if not _is_complete(answer):
            if code is None:
                raise ChildFailed(f"it gave no answer in {timeout:g} seconds", remedy=remedy)
            last_words = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise ChildFailed(f"it crashed with exit code {code} {last_words}".strip(), remedy=remedy)
        reply = json.loads(answer.read_bytes().splitlines()[-1])
    if "error" in reply:
        raise D4rError(**reply["error"])
    return reply["result"]


def serve() -> int:
    """Answer the call that waits on standard input."""
    module, name, arguments = json.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # drivers print to standard output
        try:
            reply = {"result": getattr(importlib.import_module(module), name)(*arguments)}
        except D4rError as error:
            reply = {"error": {"message": error.message, "id": error.id, "remedy": error.remedy}}
        replies.write(json.dumps(reply).encode() + b"\n")
    return 0


@contextlib.contextmanager
def players_environment() -> Iterator[dict[str, str]]:
    """The environment that the player had. Start other programs with it, inside the block.

    A frozen program points the loader at its own libraries, which would break the system's programs.
    """
    environment = dict(os.environ)
    if not getattr(sys, "frozen", False):
        yield environment
        return
    bundle = Path(getattr(sys, "_MEIPASS", Path(sys.executable).parent))
    if "LD_LIBRARY_PATH_ORIG" in environment:
        environment["LD_LIBRARY_PATH"] = environment.pop("LD_LIBRARY_PATH_ORIG")
    for name in ("LD_LIBRARY_PATH", "PATH", "TCL_LIBRARY", "TK_LIBRARY"):
        places = environment.pop(name, "").split(os.pathsep)
        if theirs := os.pathsep.join(place for place in places if not Path(place).is_relative_to(bundle)):
            environment[name] = theirs
    with _STARTING, _system_dll_search(bundle):
        yield {name: value for name, value in environment.items() if not name.startswith("_PYI_")}


@contextlib.contextmanager
def _system_dll_search(bundle: Path) -> Iterator[None]:
    """On Windows a child inherits its parent's DLL folder, which no variable carries."""
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetDllDirectoryW(None)
            stack.callback(ctypes.windll.kernel32.SetDllDirectoryW, str(bundle))
        yield


def _wait(child: subprocess.Popen[bytes], answer: Path, timeout: float) -> int | None:
    """The child's exit code, or None if it had to be killed."""
    deadline = time.monotonic() + timeout
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(_TICK)
            if _is_complete(answer):
                deadline = min(deadline, time.monotonic() + _TIME_TO_EXIT)
        return None
    finally:
        child.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TIME_TO_EXIT)  # one that is stuck inside a driver cannot even be killed


def _is_complete(answer: Path) -> bool:
    return answer.read_bytes().endswith(b"}\n")


def _command() -> list[str]:
    """The child runs the same copy of the runtime as we do, and writes bytecode only if we would."""
    if getattr(sys, "frozen", False):
        return [sys.executable, CHILD_FLAG]
    program = "import sys; sys.path[0] = sys.argv[1]; from d4r_runtime.child import serve; serve()"
    return [sys.executable, *["-B"] * sys.dont_write_bytecode, "-c", program, str(Path(__file__).parents[1])]
