"""Which Proton or Wine a launcher runs a game with."""

import re

from d4r_installer.games.launchers import SETTINGS
from d4r_installer.games.launchers.accounts import steam_root
from d4r_installer.games.launchers.reading import Scan, read_vdf
from d4r_installer.games.model import Game

TESTED = "GE-Proton11-3"  # by upstream

_MAPPING = ("InstallConfigStore", "Software", "Valve", "Steam", "CompatToolMapping")


def proton_of(game: Game) -> str | None:
    """The build's name; "" where the launcher chooses by itself; None where that cannot be read."""
    entry = game.entry
    if entry is None or entry.settings is None:
        return None
    with Scan().reading(entry.settings):
        if root := steam_root(entry):
            config = read_vdf(root / "config" / "config.vdf")
            return config.text(*_MAPPING, entry.id, "name") or config.text(*_MAPPING, "0", "name")
        if (settings := SETTINGS.get(entry.launcher)) and settings.wine:
            return settings.wine(entry.settings)
    return None


def ge_version(name: str) -> tuple[int, int] | None:
    match = re.search(r"(?i)GE-Proton(\d{1,4})-(\d{1,4})", name)
    return (int(match[1]), int(match[2])) if match else None
