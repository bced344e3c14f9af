"""How the list shows a game: at a glance first, and more exactly once it has been checked."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.progress import Progress
from d4r_installer.actions.library import Overview, overviews, update_for
from d4r_installer.checks import Finding, check_game, healthy
from d4r_installer.desired.options import Options


class State(enum.StrEnum):
    NOT_INSTALLED = "Not installed"
    ANTI_CHEAT = "Anti-cheat"
    UNCHECKED = "Installed"
    HEALTHY = "Healthy"
    NEEDS_REPAIR = "Needs repair"
    UPDATE_AVAILABLE = "Update available"


@dataclass(frozen=True, slots=True)
class Standing:
    overview: Overview
    state: State
    findings: tuple[Finding, ...] = ()

    @property
    def name(self) -> str:
        return self.overview.game.name

    @property
    def root(self) -> Path:
        return self.overview.game.root

    @property
    def folder(self) -> Path:
        return self.overview.folder


def list_standings(added: Iterable[Path], options: Options) -> tuple[list[Standing], list[str]]:
    """Every game by name, and warnings. This is quick, since it checks none of them."""
    games, warnings = overviews(options.backup_root, added)
    standings = []
    for overview in sorted(games, key=lambda overview: overview.game.name.casefold()):
        bare = State.ANTI_CHEAT if overview.game.anti_cheat else State.NOT_INSTALLED
        standings.append(Standing(overview, State.UNCHECKED if overview.game.installs else bare))
    return standings, warnings


def checked(standing: Standing, options: Options, progress: Progress) -> Standing:
    """A game's standing after a check."""
    if not standing.overview.game.installs:
        return standing
    findings = check_game(
        standing.folder, gfx=options.gfx, backup_root=options.backup_root, progress=progress
    )
    state = State.UPDATE_AVAILABLE if update_for(standing.overview, options) else State.HEALTHY
    return replace(
        standing, state=state if healthy(findings) else State.NEEDS_REPAIR, findings=tuple(findings)
    )
