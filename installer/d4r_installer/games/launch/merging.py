"""Adds what a release needs to a line, and takes it out again. Nothing here touches a file.

Wine's DLL overrides are a list within one variable: `a,b=n,b;c=` loads a and b from the game's folder
first, and disables c.
"""

import re
from collections.abc import Mapping

from d4r_installer.games.launch.line import COMMAND, OVERRIDES, LaunchLine, Unmergeable, parse, unquote
from d4r_installer.games.launch.needs import Needs

NATIVE_FIRST = "n,b"

_SAME_IN_DOUBLE_QUOTES = re.compile(r"""(?: "[^"\\`(]*" | '[^"'\\`$]*' | \\; | [^"'\\`(] )*""", re.VERBOSE)


def unmet(needs: Needs, variables: Mapping[str, str]) -> Needs:
    """The part of `needs` that a game started with these variables lacks."""
    orders = load_orders(variables.get(OVERRIDES, ""))
    return Needs(
        {name: value for name, value in needs.variables.items() if variables.get(name) != value},
        tuple(name for name in needs.overrides if not orders.get(name, "").lower().startswith("n")),
    )


def merge(text: str, needs: Needs) -> str:
    """The line with the words that it lacks. Raises `Unmergeable` if they might not reach the game."""
    if not (needs.variables or needs.overrides):
        return text
    line = parse(text)
    missing = unmet(needs, line.variables())
    for name, value in missing.variables.items():
        line = _assignable(line, name).assign(name, value)
    if missing.overrides:
        together = unmet(needs, {OVERRIDES: _all_overrides(line)})
        line = _with_orders(_assignable(line, OVERRIDES), dict.fromkeys(together.overrides, NATIVE_FIRST))
    return line.text


def unmerge(text: str, before: str, after: str) -> str:
    """Take back the merge that turned `before` into `after`. What the player has changed since stays."""
    if text in (before, after):
        return before
    line, old, new = parse(text), parse(before), parse(after)
    for name, value in new.variables().items():
        if name != OVERRIDES and old.variables().get(name) != value == line.variables().get(name):
            line = line.assign(name, old.named(name)[-1].raw if old.named(name) else None)
    was, became, now = (load_orders(_all_overrides(each)) for each in (old, new, line))
    ours = [name for name, order in became.items() if was.get(name) != order == now.get(name)]
    if ours:
        line = _with_orders(line, {name: was.get(name) for name in ours})
    first, _, arguments = line.text.partition(" ")
    if old.insert_at is None and first == COMMAND and line.text != text:
        return arguments
    return line.text


def equivalent(one: str, other: str) -> bool:
    """Whether two lines give the game the same variables and overrides, in whatever order."""

    def meaning(text: str) -> tuple[dict[str, str], dict[str, str]]:
        variables = parse(text).variables()
        return load_orders(variables.pop(OVERRIDES, "")), variables

    return one == other or meaning(one) == meaning(other)


def as_words(needs: Needs) -> str:
    """The variables alone, for a launcher that has no %command%."""
    return merge("", needs).removesuffix(f" {COMMAND}")


def load_orders(overrides: str) -> dict[str, str]:
    """Each DLL's load order in a list of overrides."""
    entries = (entry.partition("=") for entry in overrides.split(";"))
    return {
        dll_name(name): order.strip()
        for names, equals, order in entries
        if equals
        for name in names.split(",")
    }


def dll_name(written: str) -> str:
    """A DLL as Wine compares it: in lower case, without `.dll`."""
    return written.strip().lower().removesuffix(".dll")


def _assignable(line: LaunchLine, name: str) -> LaunchLine:
    if line.obscures(name):
        raise Unmergeable(f"they use {name} in a way that could undo d4r's value")
    return line


def _all_overrides(line: LaunchLine) -> str:
    """All of the line's lists as one. The shell would keep only the last."""
    return ";".join(filter(None, (unquote(assignment.raw) for assignment in line.named(OVERRIDES))))


def _with_orders(line: LaunchLine, changes: Mapping[str, str | None]) -> LaunchLine:
    """The line with one list, in which these DLLs have these load orders, or none."""
    entries = []
    for entry in filter(None, _all_overrides(line).split(";")):
        names, equals, order = entry.partition("=")
        if kept := [name for name in names.split(",") if dll_name(name) not in changes]:
            entries.append(",".join(kept) + equals + order)
    entries += [f"{name}={order}" for name, order in changes.items() if order is not None]
    if not entries:
        return line.once(OVERRIDES).assign(OVERRIDES, None)
    quote = _quote_for(line)
    return line.once(OVERRIDES).assign(OVERRIDES, quote + ";".join(entries) + quote)


def _quote_for(line: LaunchLine) -> str:
    """The kind of quote under which the player's entries keep their meaning, `$VARIABLE` included."""
    typed = [assignment.raw for assignment in line.named(OVERRIDES)]
    if typed and all(re.fullmatch(r"'[^']*'", raw) for raw in typed):
        return "'"
    if all(map(_SAME_IN_DOUBLE_QUOTES.fullmatch, typed)):
        return '"'
    raise Unmergeable(f"their {OVERRIDES} is quoted in an unusual way")
