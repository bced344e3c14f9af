"""A game as a launcher lists it and as the installer works on it, and how titles compare."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError

Chooser = Callable[[str, Sequence[str]], int]
"""Puts a question with its options to the player, and returns the index of the answer."""

STEAM = "steam"
SHORTCUT = "steam-shortcut"
HEROIC = "heroic"
LUTRIS = "lutris"
BOTTLES = "bottles"


class Marker(NamedTuple):
    """A file or folder that gives an anti-cheat system away."""

    system: str
    path: str  # relative to the game's root


@dataclass(frozen=True, slots=True)
class LauncherEntry:
    """One game in a launcher's own records."""

    name: str
    launcher: str
    id: str
    root: Path
    target: Path | None = None  # what the launcher starts, which may be just another launcher
    build: str = ""  # changes when the launcher updates the game
    settings: Path | None = None  # where its launch options are: Steam's root, or a file of the launcher's
    prefix: Path | None = None  # the Wine prefix
    via: "LauncherEntry | None" = None  # for a store's game under Wine, the entry that starts that store

    @property
    def starter(self) -> "LauncherEntry":
        """The entry whose launch options this game gets."""
        return self.via or self


@dataclass(frozen=True, slots=True)
class Game:
    """A game on this machine, and the folder in it that d4r is for."""

    name: str
    root: Path
    folder: Path  # the real exe's folder, where d4r goes
    exe: Path | None = None
    reason: str = ""  # why this folder
    warnings: tuple[str, ...] = ()
    anti_cheat: tuple[Marker, ...] = ()
    entry: LauncherEntry | None = None
    other_installs: tuple[Path, ...] = ()  # its other folders that have d4r
    unfit: D4rError | None = field(default=None, compare=False)  # why the game cannot load d4r
    has_upscaler: bool = True  # whether it holds DLSS, FSR or XeSS

    @property
    def launcher(self) -> str | None:
        """None for a game that was found only by its folder."""
        return self.entry.launcher if self.entry else None

    @property
    def settings(self) -> Path | None:
        """Where the launcher that starts the game keeps its settings."""
        return self.entry.starter.settings if self.entry else None

    @property
    def id(self) -> str | None:
        """The launcher's id for it."""
        return self.entry.id if self.entry else None


def squash(title: str) -> str:
    """Letters and digits only, without case or accents: `S.T.A.L.K.E.R. 2™` is `stalker2`."""
    # Canonical decomposition only: the compatibility form would spell out ™ as letters.
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", title.casefold())))


def mentions(title: str, query: str) -> bool:
    """Whether every word of the query is in the title."""
    words = [word for word in map(squash, query.split()) if word]
    return bool(words) and all(word in squash(title) for word in words)
