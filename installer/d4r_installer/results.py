"""What the installer's functions hand to their callers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Proposal:
    """An install, before anything is downloaded or written."""

    summary: tuple[str, ...]
    warnings: tuple[str, ...]
    terms: tuple[str, ...]
    """What needs a yes: downloads and their licences, builders to run, another mod's DLL to replace."""
    preview: Callable[[], Mapping[str, str]] = dict
    """Works out `Result.actions` ahead of time. It reads the game, so it is left to those who show it."""


Consent = bool | Callable[[Proposal], bool]
"""Whether the terms are accepted, or a function that is shown them and answers."""


@dataclass(frozen=True, slots=True)
class Result:
    """What happened to a game or, after a dry run, what would."""

    folder: Path
    """The folder of the game's exe. The paths below are relative to it."""
    actions: Mapping[str, str] = field(default_factory=dict)
    """`add`, `replace` or `remove`, for each file that changed."""
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The SHA-256 of each file that d4r now has there. A dry run has None for some."""
    backup: Path | None = None
    """Where replaced files were saved, if any were."""
    summary: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    """What the player should know or do next."""

    @property
    def changed(self) -> int:
        return len(self.actions)
