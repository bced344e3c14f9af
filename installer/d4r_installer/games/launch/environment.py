"""Where a game's launch options are, and what they start it with: its variables and its wrappers."""

import contextlib
import os
import re
from pathlib import Path

from d4r_installer.games.game import HEROIC, SHORTCUT, STEAM, Game, LauncherEntry
from d4r_installer.games.launch.line import Unmergeable, parse, unquote
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.slots import PrefixSlot, Reading, ShortcutSlot, Slot, SteamSlot, steam_slots
from d4r_installer.games.launch.table_slots import BottleSlot, HeroicSlot, LutrisSlot
from d4r_installer.games.launchers.reading import UNUSABLE, read_bytes

SLOTS = {
    slot.kind: slot for slot in (SteamSlot, ShortcutSlot, HeroicSlot, LutrisSlot, BottleSlot, PrefixSlot)
}
MAX_SCRIPT_BYTES = 1 << 20

_REINSTALLER = re.compile(r"(?i)[bf]gmod")
_COPIES_A_PROXY = re.compile(rb"(?im)^[^#\n]*\b(cp|mv|ln|rm|install|rsync)\s[^\n]*(dxgi\.dll|optiscaler)")


def option_slots(entry: LauncherEntry) -> list[Slot]:
    """Where this entry's launch options are. Steam has them for each account, and the one in use is first."""
    starter = entry.starter
    if starter.settings is None or starter.launcher not in SLOTS:
        return []
    if starter.launcher in (STEAM, SHORTCUT):
        return list(steam_slots(starter, starter.settings))
    return [SLOTS[starter.launcher](starter.settings, starter.id if starter.launcher == HEROIC else "")]


def variables_of(game: Game) -> dict[str, str] | None:
    """None where they cannot be known: no launcher, no settings, or a line that is too unusual."""
    reading = _reading(game)
    with contextlib.suppress(Unmergeable):
        return parse(reading.line).variables() if reading else None
    return None


def surely_lacks(game: Game, needs: Needs) -> bool:
    """Whether a line that is too unusual to follow does not even mention something that is needed."""
    reading = _reading(game)
    words = [*(f"{name}={value}" for name, value in needs.variables.items()), *needs.overrides]
    return reading is not None and not all(word in unquote(reading.line) for word in words)


def overwriting_wrappers(game: Game) -> list[str]:
    """The scripts that run before the game and put another OptiScaler into its folder, or take ours out."""
    reading = _reading(game)
    if reading is None:
        return []
    try:
        words = [unquote(word) for word in parse(reading.line).words]
    except Unmergeable:
        words = [unquote(word) for word in reading.line.split()]
    return [word for word in (*words, *reading.wrappers) if _overwrites_proxy(word)]


def _reading(game: Game) -> Reading | None:
    for slot in option_slots(game.entry)[:1] if game.entry else ():
        with contextlib.suppress(*UNUSABLE):
            return slot.read(slot.load())
    return None


def _overwrites_proxy(word: str) -> bool:
    """Known by what the script does, or by its name."""
    script = Path(os.path.expanduser(os.path.expandvars(word.replace("\0", ""))))
    with contextlib.suppress(*UNUSABLE):
        if script.is_absolute() and script.stat().st_size <= MAX_SCRIPT_BYTES:
            source = read_bytes(script)
            if source.startswith(b"#!") and _COPIES_A_PROXY.search(source):
                return True
    return bool(_REINSTALLER.match(script.name))
