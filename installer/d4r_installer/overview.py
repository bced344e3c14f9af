"""The state of each game at a glance, for a list."""

import contextlib
import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_installer.checks import Finding, check_game, healthy
from d4r_installer.games.library import list_games
from d4r_installer.planning.options import Options
from d4r_installer.planning.sources import own_payload
from d4r_installer.record import Record, read_record
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.listing import Need
from d4r_installer.sources.releases.published import list_releases
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.versions import compare_versions
from d4r_installer.transaction import known_games
from d4r_runtime.kinds import HOST_SYSTEM


class State(enum.StrEnum):
    NOT_INSTALLED = "Not installed"
    ANTI_CHEAT = "Anti-cheat"
    UNCHECKED = "Installed"
    HEALTHY = "Healthy"
    NEEDS_REPAIR = "Needs repair"
    UPDATE_AVAILABLE = "Update available"


@dataclass(frozen=True, slots=True)
class Standing:
    name: str
    root: Path
    installed_in: Path | None
    anti_cheat: tuple[str, ...]
    state: State
    findings: tuple[Finding, ...] = ()

    @property
    def folder(self) -> Path:
        return self.installed_in or self.root


def list_standings(added: Iterable[Path], options: Options) -> tuple[list[Standing], list[str]]:
    """Every game by name, and warnings. This is quick, since it checks none of them."""
    games, warnings = list_games([*known_games(options.backup_root), *added])
    standings = []
    for game in sorted(games, key=lambda game: game.name.casefold()):
        bare = State.ANTI_CHEAT if game.anti_cheat else State.NOT_INSTALLED
        folder = game.installs[0] if game.installs else None
        standings.append(
            Standing(game.name, game.root, folder, game.anti_cheat, State.UNCHECKED if folder else bare)
        )
    return standings, warnings


class Offer(NamedTuple):
    """The release that an update would bring."""

    version: str
    kind: str | None  # None for a published one, which is chosen to suit each game


def checked(standing: Standing, offer: Offer | None, options: Options, progress: Progress) -> Standing:
    """A game's standing after a check."""
    if not standing.installed_in:
        return standing
    findings = check_game(
        standing.folder, gfx=options.gfx, backup_root=options.backup_root, progress=progress
    )
    state = State.NEEDS_REPAIR
    if healthy(findings):
        state = State.UPDATE_AVAILABLE if _is_behind(read_record(standing.folder), offer) else State.HEALTHY
    return replace(standing, state=state, findings=tuple(findings))


def find_offer(release: Path | None, options: Options) -> Offer | None:
    """The release at hand, or else the newest published one. None if that is not known."""
    if path := release or own_payload():
        with open_release(path) as opened:
            return Offer(opened.version, opened.kind.tag)
    with contextlib.suppress(D4rError):
        listed = list_releases(Cache(options.cache_root), Need(HOST_SYSTEM), offline=options.offline)
        return Offer(listed[0].version, None) if listed else None
    return None


def _is_behind(record: Record | None, offer: Offer | None) -> bool:
    if not (offer and record and record.version) or record.held or offer.kind not in (None, record.kind):
        return False
    return compare_versions(offer.version, record.version) == 1
