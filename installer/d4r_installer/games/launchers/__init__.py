"""Reads the launchers' own records. Each module has `read(scan)`, which adds that launcher's games."""

import functools
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from d4r_installer.games.game import STEAM, LauncherEntry
from d4r_installer.games.launchers import bottles, heroic, lutris, shortcuts, steam, stores, xbox
from d4r_installer.games.launchers.reading import Scan

# Where two list one folder the first counts, so those come first whose launch options can be written.
_READERS = (steam.read, shortcuts.read, heroic.read, lutris.read, bottles.read, stores.read, xbox.read)


def scan() -> Scan:
    """The installed games of every launcher, and a warning for each record that cannot be used."""
    result = Scan()
    for read in _READERS:
        read(result)
    # An entry that starts the game itself outranks one that starts its store.
    result.entries.sort(key=lambda entry: entry.via is not None)
    return result


def distinct(entries: Iterable[LauncherEntry]) -> list[LauncherEntry]:
    """One entry for each folder, by name. Steam's apps all stay: a game may share a folder with its tools."""
    by_folder: dict[str, list[LauncherEntry]] = {}
    real_parent = functools.cache(os.path.realpath)
    for entry in entries:
        sharing = by_folder.setdefault(_real(entry.root, real_parent), [])
        if all(other.launcher == entry.launcher == STEAM and other.id != entry.id for other in sharing):
            sharing.append(entry)
    kept = [entry for sharing in by_folder.values() for entry in sharing]
    return sorted(kept, key=lambda entry: (entry.name.casefold(), str(entry.root)))


def owners(folder: Path) -> list[LauncherEntry]:
    """The entries whose game holds a folder. There is seldom more than one."""
    folder = folder.resolve()
    # A Steam game's path shows its library, which spares the full scan.
    holders = steam.owners(folder)
    holders = holders or [entry for entry in scan().entries if folder.is_relative_to(entry.root.resolve())]
    nearest = max((entry.root.resolve() for entry in holders), key=lambda root: len(root.parts), default=None)
    return [entry for entry in holders if entry.root.resolve() == nearest]


def _real(folder: Path, real_parent: Callable[[str], str]) -> str:
    """`realpath`, without following the way to one library anew for each of its games."""
    parent, name = os.path.split(folder)
    if sys.platform == "win32" or name == ".." or os.path.islink(folder):
        return os.path.realpath(folder)
    return os.path.join(real_parent(parent), name)
