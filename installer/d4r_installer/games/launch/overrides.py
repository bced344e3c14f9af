"""Wine's list of DLL overrides: `a,b=n,b;c=` loads a and b from the game's folder first and disables c."""

import re
from collections.abc import Mapping

from d4r_installer.games.launch.line import OVERRIDES, Line, Unmergeable

NATIVE_FIRST = "n,b"

_SAME_IN_DOUBLE_QUOTES = re.compile(r"""(?: "[^"\\`(]*" | '[^"'\\`$]*' | \\; | [^"'\\`(] )*""", re.VERBOSE)


def modes(value: str) -> dict[str, str]:
    """Each DLL's load order, by its lower-case name without `.dll`."""
    entries = (entry.partition("=") for entry in value.split(";"))
    return {
        _key(name): mode.strip() for names, equals, mode in entries if equals for name in names.split(",")
    }


def loads_native(value: str, name: str) -> bool:
    return modes(value).get(name, "").lower().startswith("n")


def combined(line: Line) -> str:
    """All of the line's lists as one. The shell would keep only the last."""
    return ";".join(filter(None, (assignment.value for assignment in line.named(OVERRIDES))))


def with_modes(line: Line, changes: Mapping[str, str | None]) -> Line:
    """The line with one list, in which these DLLs have these load orders, or none."""
    entries = []
    for entry in filter(None, combined(line).split(";")):
        names, equals, mode = entry.partition("=")
        if kept := [name for name in names.split(",") if _key(name) not in changes]:
            entries.append(",".join(kept) + equals + mode)
    entries += [f"{name}={mode}" for name, mode in changes.items() if mode is not None]
    quote = _quote_for(line)
    return line.assign(OVERRIDES, quote + ";".join(entries) + quote if entries else None)


def _key(name: str) -> str:
    return name.strip().lower().removesuffix(".dll")


def _quote_for(line: Line) -> str:
    """The kind of quote under which the player's entries keep their meaning, `$VARIABLE` included."""
    typed = [assignment.raw for assignment in line.named(OVERRIDES)]
    if typed and all(re.fullmatch(r"'[^']*'", raw) for raw in typed):
        return "'"
    if all(map(_SAME_IN_DOUBLE_QUOTES.fullmatch, typed)):
        return '"'
    raise Unmergeable(f"their {OVERRIDES} is quoted in an unusual way")
