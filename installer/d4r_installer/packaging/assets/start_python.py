"""The frozen `d4r-python`: the interpreter for a release's model builders, on a machine that has none.

It takes Python's own command line, because builders start `sys.executable` again for their steps.
"""

import getopt
import io
import os
import runpy
import site
import sys
import types

USAGE = "usage: d4r-python [option ...] (SCRIPT | -c CODE | -m MODULE | -) [argument ...]"


def split(words: list[str]) -> tuple[dict[str, str], str, str, list[str]]:
    """The options, then how the program is named, its name or code, and its arguments."""
    options: dict[str, str] = {}
    for count in range(1, len(words) + 1):
        # Whatever follows -c CODE or -m MODULE belongs to the program, so getopt must not see it.
        try:
            found, rest = getopt.getopt(words[:count], "BbdEIOPqsSuVc:m:W:X:", ["version"])
        except getopt.GetoptError as error:
            if count < len(words) and error.opt in tuple("cmWX"):
                continue
            sys.exit(f"{error}\n{USAGE}")
        options = dict(found)
        if rest:
            return options, "script", rest[0], words[count:]
        if found and found[-1][0] in ("-c", "-m"):
            return options, *found[-1], words[count:]
    return options, "script", "-", []


def behave_as_python(options: dict[str, str]) -> None:
    """Undo what freezing changed, and apply the settings that a frozen program ignores."""
    delattr(sys, "frozen")  # or multiprocessing would start its workers as only PyInstaller knows how
    site.setquit()
    variables = {} if options.keys() & {"-E", "-I"} else os.environ
    sys.dont_write_bytecode = "-B" in options or bool(variables.get("PYTHONDONTWRITEBYTECODE"))
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if encoding := variables.get("PYTHONIOENCODING", "").partition(":")[0]:
            stream.reconfigure(encoding=encoding, errors=stream.errors)
        if "-u" in options or variables.get("PYTHONUNBUFFERED"):
            stream.reconfigure(line_buffering=True)


def main() -> None:
    """Run the program that the command line names."""
    options, how, program, arguments = split(sys.argv[1:])
    if options.keys() & {"-V", "--version"}:
        print(f"Python {sys.version.split()[0]}")
        return
    behave_as_python(options)
    is_file = how == "script" and program != "-"
    if not options.keys() & {"-I", "-P"}:
        sys.path.insert(0, os.path.dirname(os.path.realpath(program)) if is_file else "")
    sys.argv = ["-c" if how == "-c" else program, *arguments]
    if how == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    elif is_file:
        runpy.run_path(os.path.abspath(program), run_name="__main__")
    else:
        sys.modules["__main__"] = module = types.ModuleType("__main__")
        exec(program if how == "-c" else sys.stdin.buffer.read(), vars(module))


try:
    main()
except Exception:
    # PyInstaller would add a line of its own, and the last line is the one that gets quoted.
    sys.excepthook(*sys.exc_info())
    sys.exit(1)
