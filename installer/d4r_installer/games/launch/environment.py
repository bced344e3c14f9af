"""The variables that a launcher's settings give a game."""

from d4r_installer.games.launch.line import parse
from d4r_installer.games.launch.store import stores
from d4r_installer.games.launchers import SETTINGS
from d4r_installer.games.launchers.reading import Scan
from d4r_installer.games.model import Game


def variables_of(game: Game) -> dict[str, str] | None:
    """None where they cannot be known: no launcher, no settings, or a line that is too unusual."""
    entry = game.entry
    if entry is None or entry.settings is None:
        return None
    with Scan().reading(entry.settings):
        if (settings := SETTINGS.get(entry.launcher)) and settings.variables:
            return settings.variables(entry.settings)
        for store in stores(entry)[:1]:
            return parse(store.read()[0]).variables()
    return None
