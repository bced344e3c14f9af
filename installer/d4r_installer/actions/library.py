"""Many games: the state of each at a glance, and one action on all of them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.choices import Choices, read_choices
from d4r_installer.desired.draft import Player, Proposal
from d4r_installer.desired.options import Options
from d4r_installer.games.game import Chooser, Game
from d4r_installer.games.library import Listed, list_games
from d4r_installer.games.locate import GameLike, as_game
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases import published
from d4r_installer.sources.releases.listing import refresh_listing
from d4r_installer.sources.releases.release import open_release, unpacked_release
from d4r_installer.sources.releases.versions import compare_versions
from d4r_installer.transaction import interrupted, known_games
from d4r_runtime.game import install_in

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Overview:
    """A game in a list. Making one hashes nothing, and never waits for the network."""

    game: Listed
    version: str | None = None  # or "interrupted", "runtime only" or "unknown"
    choices: Choices | None = None

    @property
    def folder(self) -> Path:
        """Where d4r is, or else the game's root."""
        return self.game.installs[0] if self.game.installs else self.game.root


class Turn(NamedTuple, Generic[T]):
    """What came of an action on one of several games."""

    name: str
    folder: Path
    outcome: T | D4rError | OSError


def overviews(
    backup_root: Path | None = None, added: Iterable[Path] = ()
) -> tuple[list[Overview], list[str]]:
    """Every game that a launcher lists or that we have installed into, and warnings."""
    games, warnings = list_games([*known_games(backup_root), *added])
    found = []
    for game in games:
        try:
            found.append(_overview(game))
        except (D4rError, OSError) as error:
            found.append(Overview(game, "unknown"))
            warnings.append(f"{game.name}: {error}")
    return found, warnings


def update_for(overview: Overview, options: Options) -> str | None:
    """The newer version that an update would bring: the named release, or the last one seen published."""
    choices = overview.choices
    if not (choices and choices.version) or choices.held:
        return None
    if not options.release:
        return published.update_for(Cache(options.cache_root), choices.origin, choices.target)
    with open_release(Path(options.release)) as named:
        newer = named.kind.tag == choices.kind and compare_versions(named.version, choices.version) == 1
        return named.version if newer else None


def look_for_updates(options: Options) -> None:
    """Ask the endpoint, so that `update_for` knows. This may be slow, and fails in silence."""
    with contextlib.suppress(D4rError):
        if not (options.offline or options.release):
            refresh_listing(Cache(options.cache_root))


def games_with_d4r(backup_root: Path | None) -> tuple[list[Path], list[str]]:
    """The exe folders, whether a launcher lists them or we installed there by path; and warnings."""
    known = known_games(backup_root)
    games, warnings = list_games(known)
    folders = {folder.resolve(): folder for game in games for folder in game.installs}
    warnings += [
        f"{folder} is not available now. Its backups are kept." for folder in known if not folder.is_dir()
    ]
    return list(folders.values()), warnings


def on_each(
    games: Iterable[GameLike], act: Callable[[Game], T], choose: Chooser | None = None
) -> Iterator[Turn[T]]:
    """A failure is that game's outcome. Only cancelling stops the rest."""
    for given in games:
        name, folder = Path(str(given)).name, Path(str(given))
        try:
            game = as_game(given, choose)
            name, folder = game.name, game.folder
            outcome: T | D4rError | OSError = act(game)
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            outcome = error
        yield Turn(name, folder, outcome)


def asking_once(player: Player) -> Player:
    """The same player, who is not asked again about terms that they have accepted for another game."""
    consent, accepted = player.consent, set[str]()
    if not callable(consent):
        return player

    def ask(proposal: Proposal) -> bool:
        if accepted.issuperset(proposal.terms):
            return True
        accepted.update(proposal.terms)
        return consent(proposal)

    return player._replace(consent=ask)


def _overview(game: Listed) -> Overview:
    if not game.installs:
        return Overview(game)
    folder = game.installs[0]
    if interrupted(folder):
        return Overview(game, "interrupted")
    choices = read_choices(folder)
    if choices and choices.version:
        return Overview(game, choices.version, choices)
    if release := unpacked_release(install_in(folder).root):
        return Overview(game, release.version)
    return Overview(game, "runtime only" if choices else None)
