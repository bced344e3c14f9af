"""Many games: the state of each at a glance, and one action on all of them."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.choices import Choices
from d4r_installer.desired.draft import Player, Proposal
from d4r_installer.desired.options import Options
from d4r_installer.games.game import Chooser, Game
from d4r_installer.games.library import Listed, list_games
from d4r_installer.games.locate import GameLike, as_game
from d4r_installer.installation import Installation
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases import published
from d4r_installer.sources.releases.listing import Answers, Need, refresh_listing, sharing
from d4r_installer.sources.releases.release import open_release, unpacked_release
from d4r_installer.sources.releases.shelf import shelved
from d4r_installer.sources.releases.versions import compare_versions, is_version_name
from d4r_installer.transaction import Receipt, file_of, interrupted, known_games, read_receipt
from d4r_installer.transaction.records import parking_place
from d4r_kernels.targets import target_named
from d4r_runtime.game import install_in
from d4r_runtime.kinds import HOST_SYSTEM

T = TypeVar("T")

InstallState = Literal["none", "on", "off", "needs repair", "interrupted"]


@dataclass(frozen=True, slots=True)
class Overview:
    """A game in a list. Making one hashes nothing, and never waits for the network."""

    game: Listed
    state: InstallState = "none"
    version: str | None = None
    choices: Choices | None = None

    @property
    def contents(self) -> str | None:
        """The version, or words for what there is in its place. None for a game without any of d4r."""
        if self.version:
            return self.version
        if self.state == "none":
            return "runtime only" if self.choices else None
        return "interrupted" if self.state == "interrupted" else "unknown"

    @property
    def held(self) -> bool:
        return bool(self.choices and self.choices.held)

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
            found.append(Overview(game, "needs repair"))
            warnings.append(f"{game.name}: {error}")
    return found, warnings


def update_for(overview: Overview, release: str | Path | None, cache_root: Path | None) -> str | None:
    """The newer version that an update would bring: the named release, or the last one seen published."""
    choices = overview.choices
    if not (choices and choices.version) or choices.held:
        return None
    if not release:
        return published.update_for(Cache(cache_root), choices.origin, choices.target)
    if is_version_name(version := str(release)) and not Path(version).exists():
        return version if compare_versions(version, choices.version) == 1 else None
    with open_release(Path(release)) as named:
        newer = named.kind.tag == choices.kind and compare_versions(named.version, choices.version) == 1
        return named.version if newer else None


def look_for_updates(cache_root: Path | None) -> None:
    """Ask the endpoint, so that `update_for` knows. This may be slow, and fails in silence."""
    cache = Cache(cache_root)
    with contextlib.suppress(D4rError):
        for nightly in {False, *(published.follows_nightlies(kept.origin) for kept in shelved(cache))}:
            refresh_listing(cache, nightly)


def releases(options: Options, game: Game | None = None) -> list[published.ReleaseRow]:
    """The versions that can be named for a game, or for this machine."""
    target = target_named(options.gfx).name if options.gfx else None
    need = Need(HOST_SYSTEM, target=target, nightly=bool(options.nightly))
    if game and (kind := Installation(game).package):
        need = replace(need, system=kind.system, addon=kind.addon)
    return published.list_releases(Cache(options.cache_root), need, offline=options.offline)


def games_with_d4r(backup_root: Path | None) -> tuple[list[Path], list[str]]:
    """The exe folders, whether a launcher lists them or we installed there by path; and warnings."""
    known = known_games(backup_root)
    games, warnings = list_games(known)
    folders = {folder.resolve(): folder for game in games for folder in game.installs}
    warnings += [
        f"{folder} is not available now, so it keeps d4r. It can be uninstalled when it is back."
        for folder in known
        if not folder.is_dir()
    ]
    return list(folders.values()), warnings


def on_each(
    games: Iterable[GameLike], act: Callable[[Game], T], choose: Chooser | None = None
) -> Iterator[Turn[T]]:
    """A failure is that game's outcome. Only cancelling stops the rest."""
    seen = set()
    answers: Answers = {}
    for given in games:
        name, folder = Path(str(given)).name, Path(str(given))
        try:
            game = as_game(given, choose)
            name, folder = game.name, game.folder
            if folder in seen:
                continue  # named twice, which must not undo twice
            seen.add(folder)
            with sharing(answers):
                outcome: T | D4rError | OSError = act(game)
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            outcome = error
        yield Turn(name, folder, outcome)


def asking_once(player: Player) -> Player:
    """The same player, who is not asked again about what they have answered in this run."""
    consent, answers = player.consent, dict[str, bool]()
    if not callable(consent):
        return player

    def ask(proposal: Proposal) -> bool:
        subjects = proposal.subjects or frozenset(proposal.terms)
        if unanswered := subjects - answers.keys():
            answers.update(dict.fromkeys(unanswered, consent(proposal)))
        return all(answers[subject] for subject in subjects)

    return player._replace(consent=ask)


def _overview(game: Listed) -> Overview:
    if not game.installs:
        return Overview(game)
    folder = game.installs[0]
    if interrupted(folder):
        return Overview(game, "interrupted")
    receipt = read_receipt(folder)
    choices = Choices.from_notes(receipt.notes if receipt else None)
    if receipt and choices and choices.version:
        if not _looks_whole(folder, receipt, choices):
            return Overview(game, "needs repair", choices.version, choices)
        return Overview(game, "off" if receipt.off else "on", choices.version, choices)
    if release := unpacked_release(install_in(folder).root):
        return Overview(game, "on", release.version)
    return Overview(game, choices=choices)


def _looks_whole(folder: Path, receipt: Receipt, choices: Choices) -> bool:
    """By the sizes of the files. Only a check reads them."""
    for name, entry in receipt.files.items():
        if entry.digest is None or name in choices.moved:
            continue
        try:
            size = os.stat(f"{folder}/{parking_place(name) if receipt.off else name}").st_size
        except OSError:
            file = file_of(folder, receipt, name)  # in another letter case, perhaps
            size = file.stat().st_size if file else 0
        if size != entry.size and not (entry.editable and size):
            return False
    return True
