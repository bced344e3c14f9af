"""Reads the launchers' own records. Each module has `read(scan)`, which adds that launcher's games."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from d4r_installer.games.launchers import epic, gog, heroic, lutris, shortcuts, steam, xbox
from d4r_installer.games.launchers.reading import Scan
from d4r_installer.games.model import Entry

# Where two list one folder the first counts. Steam's come first, since their launch options can be written.
_READERS = (steam.read, shortcuts.read, heroic.read, epic.read, gog.read, lutris.read, xbox.read)


class Settings(NamedTuple):
    """How a launcher other than Steam keeps a game's environment. The readers take `Entry.settings`."""

    where: str  # ends the sentence "Set these variables ..."
    variables: Callable[[Path], dict[str, str]] | None = None
    wine: Callable[[Path], str] | None = None


SETTINGS = {
    heroic.HEROIC: Settings(
        "in Heroic, under the game's Settings > Advanced > Environment Variables",
        heroic.variables,
        heroic.wine,
    ),
    heroic.LEGENDARY: Settings("in the environment that Legendary starts the game in"),
    lutris.LUTRIS: Settings(
        "in Lutris, under Configure > System options > Environment variables", lutris.variables, lutris.wine
    ),
}


def scan() -> Scan:
    """The installed games of every launcher, and a warning for each record that cannot be used."""
    result = Scan()
    for read in _READERS:
        read(result)
    return result


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """One entry per folder, by name."""
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(os.path.realpath(entry.root), entry)
    return sorted(first.values(), key=lambda entry: (entry.name.casefold(), str(entry.root)))


def owner(folder: Path) -> Entry | None:
    """The game that holds a folder. A Steam game's path shows its library, which spares the full scan."""
    folder = folder.resolve()
    if entry := steam.owner(folder):
        return entry
    holders = [entry for entry in scan().entries if folder.is_relative_to(entry.root.resolve())]
    return max(holders, key=lambda entry: len(entry.root.resolve().parts), default=None)
