"""What the window knows. The list comes first, and the checks and the news of updates follow."""

import contextlib
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, Step
from d4r_installer.actions.library import Overview, look_for_updates, overviews, update_for
from d4r_installer.checks import Finding, run_checks
from d4r_installer.checks.findings import finding
from d4r_installer.desired.options import Options, look_at
from d4r_installer.desired.saved import favourites_file
from d4r_installer.flags import WAYS
from d4r_installer.games import ledger
from d4r_installer.games.game import Game
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.launch.processes import can_close_steam
from d4r_installer.games.locate import as_game
from d4r_installer.transaction import next_undo, view_game
from d4r_installer.window.rows import Style
from d4r_installer.window.settings_rows import Form, form_of, saved_settings
from d4r_installer.window.worker import Worker
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.tools.console import explain

_LAUNCHERS = {
    "steam-shortcut": "Steam",
    "gog": "GOG",
    "ea": "EA",
    "battle.net": "Battle.net",
}
_SAID_BY_WAITING = ("launch.missing", "launch.waiting")


class Badge(NamedTuple):
    """The word is for the list, and the sentence for the game's page."""

    word: str
    style: Style
    sentence: str


_WITHOUT = Badge("Not installed", "quiet", "d4r is not installed")


@dataclass(frozen=True, slots=True)
class Card:
    """A game as the window shows it."""

    overview: Overview
    update: str | None = None
    waiting: tuple[LaunchChange, ...] = ()
    findings: tuple[Finding, ...] | None = None  # None until it has been checked
    obstacles: Mapping[str, str] = field(default_factory=dict)  # to each way of frame generation that has one
    settings: Form | str | None = None  # or why they cannot be read; None until they have been
    last_change: str = ""  # what an undo would reverse

    @property
    def name(self) -> str:
        """Its title."""
        return self.overview.game.name

    @property
    def root(self) -> Path:
        """What tells it from the others."""
        return self.overview.game.root

    @property
    def launcher(self) -> str:
        """As its maker spells it."""
        name = self.overview.game.launcher
        return _LAUNCHERS.get(name, name.title())

    @property
    def version(self) -> str:
        """That of its d4r, if it is known."""
        return self.overview.version or ""

    @property
    def installed(self) -> bool:
        """Whether it has a release of d4r, in whatever state."""
        return self.overview.state != "none"

    @property
    def problems(self) -> list[Finding]:
        """Those that the waiting launch options do not account for."""
        known = _SAID_BY_WAITING if self.waiting else ()
        return [item for item in self.findings or () if item.severity == "problem" and item.id not in known]

    @property
    def state(self) -> Badge:
        """The first that holds."""
        state, held = self.overview.state, self.overview.held
        states = [
            (state == "interrupted", Badge("Interrupted", "bad", "A change was interrupted")),
            (state == "needs repair", Badge("Needs repair", "bad", "d4r needs a repair")),
            (self.problems, Badge("Has a problem", "bad", "d4r has a problem")),
            (self.waiting, Badge("Waiting", "warning", "A change in its launcher waits")),
            (state == "off", Badge("Off", "plain", "d4r is switched off")),
            (self.update, Badge("Update", "accent", "d4r is on, and has an update")),
            (held, Badge("On, held", "good", "d4r is on, and held at this version")),
            (state == "on", Badge("On", "good", "d4r is on")),
            (self.overview.game.anti_cheat, _WITHOUT._replace(word="Anti-cheat")),
        ]
        return next((found for holds, found in states if holds), _WITHOUT)


class Library:
    """The worker's thread finds things out, and only the window's thread stores them."""

    def __init__(self, worker: Worker, options: Options, added: Iterable[Path]) -> None:
        self.options, self.added = options, set(added)
        self.cards: dict[Path, Card] = {}
        self.listed = False
        self.settled = False  # whether every game has been checked
        self.ended = False  # whether it may no longer look
        self.warnings: list[str] = []
        self.waiting: list[LaunchChange] = []
        self.can_close_steam = False
        self.gpu = ""
        self.saved: dict[Path, Mapping[str, str]] = {}  # the settings that a game's last uninstall kept
        self._worker = worker

    def refresh(self) -> None:
        """Look at everything again, in the background."""

        def look(progress: Progress) -> None:
            self.list_games(stale=list(self.cards))
            self._worker.post(self.check_games)
            self._worker.post(threading.Thread(None, self._ask_for_updates, "d4r-updates", daemon=True).start)
            chosen = detect_gpus().chosen
            self._worker.post(partial(setattr, self, "gpu", str(chosen or "No supported Radeon was found")))

        if not self._worker.busy:
            self.settled = False
            self._worker.start(look)

    def list_games(self, stale: Iterable[Path] = ()) -> None:
        """From the worker's thread. The `stale` games lose their findings, and the others keep them."""
        if self.ended:
            return
        games, warnings = overviews(self.options.backup_root, sorted(self.added))
        waiting = ledger.waiting()
        closable = any(change.waits_for_steam for change in waiting) and can_close_steam()
        cards = [Card(game, self._update_for(game), _waiting_in(game, waiting)) for game in games]
        stale = set(stale)
        # A setting that a job has changed must show at once, and not only after the next check.
        cards = [replace(card, **self._glance(card)) if card.root in stale else card for card in cards]

        def store() -> None:
            self.saved = {}
            checked = {root: card for root, card in self.cards.items() if root not in stale}
            self.cards = {card.root: _with_check_of(card, checked.get(card.root)) for card in cards}
            self.warnings, self.waiting, self.can_close_steam, self.listed = warnings, waiting, closable, True

        self._worker.post(store)

    def check_games(self) -> None:
        """In the background, those that have no findings yet. A job breaks this off."""
        unchecked = [card for card in self.cards.values() if card.installed and card.findings is None]

        def check(progress: Progress) -> None:
            for card in unchecked:
                if card.settings is None:
                    self._worker.post(partial(self._amend, card.root, **self._glance(card)))
            for card in unchecked:
                progress(Step(f"Checking {card.name}", 0, None))
                self._worker.post(partial(self._amend, card.root, findings=self._findings(card, progress)))
            self._worker.post(lambda: setattr(self, "settled", not self._worker.busy))

        if not (self._worker.busy or self.ended):
            self._worker.start(check)

    def read_saved_settings(self, cards: Iterable[Card]) -> None:
        """In the background, and only for games that are shown, because it takes a walk through each."""

        def read(card: Card) -> None:
            if not any(favourites_file().parent.glob("*/*")):  # no game has any
                return
            with contextlib.suppress(D4rError, OSError):  # an install will name the cause
                if values := saved_settings(as_game(card.overview.folder)):
                    self._worker.post(lambda: self.saved.update({card.root: values}))

        for card in cards:
            if self.settled and not card.installed and card.root not in self.saved:
                self.saved[card.root] = {}
                self._worker.add(partial(read, card))

    def _glance(self, card: Card) -> dict[str, Any]:
        """The fields that need no check, and no walk through the game."""
        if not card.installed:
            return {}
        have = look_at(Game(card.name, card.root, card.overview.folder), self.options)
        try:
            fields: dict[str, Any] = {"settings": form_of(have)}
        except (D4rError, OSError) as error:
            return {"settings": explain(error)}
        with contextlib.suppress(D4rError, OSError):  # the check will name the cause
            if frames := have.frames:
                fields["obstacles"] = {way: why for way in WAYS if (why := frames.obstacle(way))}
            if step := next_undo(view_game(have.folder, self.options.backup_root)):
                fields["last_change"] = step.label
        return fields

    def _findings(self, card: Card, progress: Progress) -> tuple[Finding, ...]:
        try:
            return tuple(run_checks(look_at(as_game(card.overview.folder), self.options, progress)))
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            return (finding("check.unreadable", explain(error)),)

    def _ask_for_updates(self) -> None:
        """The network may be slow, so this has a thread of its own, which nothing waits for."""
        if not (self.options.offline or self.options.release):
            look_for_updates(self.options.cache_root)
        for card in list(self.cards.values()):
            if card.installed:
                self._worker.post(partial(self._renew, card, self._update_for(card.overview)))

    def _update_for(self, game: Overview) -> str | None:
        try:
            return update_for(game, self.options.release, self.options.cache_root)
        except (D4rError, OSError):  # a release that cannot be opened says so when it is installed
            return None

    def _renew(self, card: Card, update: str | None) -> None:
        if card.root in self.cards and self.cards[card.root].overview == card.overview:
            self._amend(card.root, update=update)

    def _amend(self, root: Path, **fields: Any) -> None:
        if root in self.cards:
            self.cards[root] = replace(self.cards[root], **fields)


def _waiting_in(game: Overview, waiting: Iterable[LaunchChange]) -> tuple[LaunchChange, ...]:
    return tuple(change for change in waiting if change.concerns(game.folder, game.game.entry))


def _with_check_of(card: Card, earlier: Card | None) -> Card:
    if earlier and (earlier.overview, earlier.waiting) == (card.overview, card.waiting):
        return replace(earlier, update=card.update)
    return card
