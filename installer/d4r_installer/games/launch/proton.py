"""Which Proton or Wine a launcher runs a game with."""

import re

from d4r_installer.games.game import BOTTLES, HEROIC, LUTRIS, Game
from d4r_installer.games.launchers import heroic
from d4r_installer.games.launchers.reading import Scan, read_vdf, read_yaml, string

TESTED = "GE-Proton11-3"  # by upstream

_MAPPING = ("InstallConfigStore", "Software", "Valve", "Steam", "CompatToolMapping")
_IN_YAML = {LUTRIS: ("wine", "version"), BOTTLES: ("Runner",)}


def proton_of(game: Game) -> str | None:
    """The build's name; "" where the launcher chooses by itself; None where that cannot be read."""
    entry = game.entry.starter if game.entry else None
    if entry is None or entry.settings is None:
        return None
    with Scan().reading(entry.settings):
        if entry.launcher == HEROIC:
            return string(heroic.game_settings(entry.settings), "wineVersion", "name")
        if entry.launcher in _IN_YAML:
            return string(read_yaml(entry.settings), *_IN_YAML[entry.launcher])
        config = read_vdf(entry.settings / "config" / "config.vdf")
        return config.text(*_MAPPING, entry.id, "name") or config.text(*_MAPPING, "0", "name")
    return None


def nvapi_is_switched_off(game: Game) -> bool:
    """Heroic's box for DXVK-NVAPI sets `PROTON_DISABLE_NVAPI`, which the player cannot take out."""
    if game.entry and game.entry.starter.launcher == HEROIC and game.settings:
        with Scan().reading(game.settings):
            return heroic.game_settings(game.settings).get("autoInstallDxvkNvapi") is False
    return False


def ge_version(name: str) -> tuple[int, int] | None:
    """The version of a GE-Proton, or None for any other build."""
    match = re.search(r"(?i)GE-Proton(\d{1,4})-(\d{1,4})", name)
    return (int(match[1]), int(match[2])) if match else None
