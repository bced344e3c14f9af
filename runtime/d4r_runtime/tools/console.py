"""What every command does alike: exit codes, errors as sentences and `--json`."""

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from d4r_base.errors import D4rError, UsageError

INTERRUPTED = 130


class Reply(NamedTuple):
    """A command's result, for people and for programs."""

    text: str
    data: dict[str, Any]
    ok: bool = True


class Parser(argparse.ArgumentParser):
    """Raises on a usage error, so that `--json` can report it, and takes `--json` and `--debug`."""

    def __init__(self, prog: str | None = None, **kwargs: Any) -> None:
        super().__init__(prog, allow_abbrev=False, **kwargs)
        # Suppressed defaults, or a subcommand would reset a flag that came before it.
        for flag, text in (("--json", "print one JSON document"), ("--debug", "show tracebacks")):
            self.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=text)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}.", remedy=f"See `{self.prog} --help`.")


def run(parser: Parser, act: Callable[[argparse.Namespace], Reply], argv: Sequence[str] | None) -> int:
    """Parse the arguments, act on them, print the reply or the error, and return the exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if sys.platform == "win32":
        words = as_typed(words)
    if getattr(sys, "frozen", False):
        from d4r_runtime import child

        if words == [child.CHILD_FLAG]:
            return child.serve()
    as_json, debug = "--json" in words, "--debug" in words
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe a legacy code page, which cannot spell most games' names.
            piped = sys.platform == "win32" and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if piped else None, errors="backslashreplace")
    try:
        reply = act(parser.parse_args(words, argparse.Namespace(json=as_json, debug=debug)))
        _show(reply, as_json)
    except (Exception, KeyboardInterrupt) as error:
        message, code = explain(error), _exit_code(error)
        if debug:
            import traceback

            traceback.print_exc()
        print(f"{parser.prog}: {message}", file=sys.stderr)
        if as_json:
            with contextlib.suppress(OSError):  # standard output may be what failed
                _show(Reply("", {"error": message, **error_fields(error)}, ok=False), as_json)
        return code
    return 0 if reply.ok else 1


def as_typed(words: Sequence[str]) -> list[str]:
    r"""Undo what Windows makes of `"C:\Some Game\" --check`, which PowerShell's Tab key writes.

    The backslash turns the closing quote into text. From there on, quoted spaces part the words and others
    do not, until it happens again.
    """
    typed: list[str] = []
    inverted = False
    for word in words:
        if inverted:
            typed[-1] += " "
        else:
            typed.append("")
        for piece in re.split(r'( +|"(?= |$))', word):
            if piece == '"' and "\\" in typed[-1] and '"' not in typed[-1]:
                typed[-1] += "\\"
                inverted = not inverted
            elif inverted and piece.isspace():
                typed.append("")
            else:
                typed[-1] += piece
    if inverted and not typed[-1]:  # a batch file leaves a space at the end of the line
        typed.pop()
    return typed


def explain(error: BaseException) -> str:
    """Any error as a sentence."""
    if isinstance(error, D4rError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use a smaller size."
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}. Put that right, then try again."
    return f"Unexpected {type(error).__name__}: {error}. Please report it, with the output of --debug."


def use_one_blas_thread() -> None:
    """Call it before NumPy loads.

    The reference's products are small: more threads only spin, and can make it ten times slower.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def interactive() -> bool:
    """Whether someone is there to answer a question."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform == "win32":  # where NUL passes for a terminal
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def error_fields(error: BaseException) -> dict[str, str]:
    """What JSON says of an error, beside its message."""
    return {"error_id": error.id, "remedy": error.remedy} if isinstance(error, D4rError) else {}


def _exit_code(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    return 2 if isinstance(error, UsageError) else 1


def _show(reply: Reply, as_json: bool) -> None:
    import json

    text = json.dumps({"ok": reply.ok, **reply.data}, indent=2, default=str) if as_json else reply.text
    with contextlib.suppress(BrokenPipeError):  # `| head` has seen enough
        print(text, flush=True)
