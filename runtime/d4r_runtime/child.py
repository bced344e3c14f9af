"""Runs a function in a child process, so that a driver that crashes or hangs cannot take us with it."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError

CHILD_FLAG = "--as-child"
"""A frozen exe has no `python -m`, so every command serves a call when this is its only argument."""


class ChildFailed(D4rError):
    """The child crashed or ran out of time."""


def call_in_child(function: Callable[..., Any], *arguments: Any, timeout: float) -> Any:
    """Call a module-level function. Its arguments and its result travel as JSON."""
    request = json.dumps([function.__module__, function.__name__, arguments]).encode()
    try:
        child = subprocess.run(_command(), input=request, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise ChildFailed(f"it gave no answer in {timeout:g} seconds") from None
    try:
        reply = json.loads(child.stdout)
    except ValueError:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildFailed(f"it crashed with exit code {child.returncode} {last_words}".strip()) from None
    if "error" in reply:
        raise D4rError(**reply["error"])
    return reply["result"]


def serve() -> int:
    """Answer the call that waits on standard input."""
    module, name, arguments = json.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # drivers print to standard output
        try:
            reply = {"result": getattr(importlib.import_module(module), name)(*arguments)}
        except D4rError as error:
            reply = {"error": {"message": error.message, "id": error.id, "remedy": error.remedy}}
        json.dump(reply, replies)
    return 0


def _command() -> list[str]:
    """The child runs the same copy of the runtime as we do, and writes bytecode only if we would."""
    if getattr(sys, "frozen", False):
        return [sys.executable, CHILD_FLAG]
    program = "import sys; sys.path[0] = sys.argv[1]; from d4r_runtime.child import serve; serve()"
    return [sys.executable, *["-B"] * sys.dont_write_bytecode, "-c", program, str(Path(__file__).parents[1])]
