"""Adds what a release needs to a line, and takes it out again. Nothing here touches a file."""

from collections.abc import Mapping

from d4r_installer.games.launch import overrides
from d4r_installer.games.launch.line import COMMAND, OVERRIDES, parse
from d4r_installer.games.launch.needs import Needs


def unmet(needs: Needs, variables: Mapping[str, str]) -> Needs:
    """The part of `needs` that a game started with these variables lacks."""
    listed = variables.get(OVERRIDES, "")
    return Needs(
        {name: value for name, value in needs.variables.items() if variables.get(name) != value},
        tuple(name for name in needs.overrides if not overrides.loads_native(listed, name)),
    )


def merge(text: str, needs: Needs) -> str:
    if not needs:
        return text
    line = parse(text)
    missing = unmet(needs, line.variables())
    for name, value in missing.variables.items():
        line = line.assign(name, value)
    if missing.overrides:
        together = unmet(needs, {OVERRIDES: overrides.combined(line)})
        line = overrides.with_modes(line, dict.fromkeys(together.overrides, overrides.NATIVE_FIRST))
    return line.text


def unmerge(text: str, before: str, after: str) -> str:
    """Take back the merge that turned `before` into `after`. What the player has changed since stays."""
    if text in (before, after):
        return before
    line, old, new = parse(text), parse(before), parse(after)
    for name, value in new.variables().items():
        if name != OVERRIDES and old.variables().get(name) != value == line.variables().get(name):
            line = line.assign(name, old.named(name)[-1].raw if old.named(name) else None)
    old_modes, new_modes, modes = (overrides.modes(overrides.combined(each)) for each in (old, new, line))
    ours = [name for name, mode in new_modes.items() if old_modes.get(name) != mode == modes.get(name)]
    if ours:
        line = overrides.with_modes(line, {name: old_modes.get(name) for name in ours})
    first, _, arguments = line.text.partition(" ")
    return arguments if old.insert_at is None and first == COMMAND and line.text != text else line.text
