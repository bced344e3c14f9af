"""What the window knows. The list comes first, and the checks and the news of updates follow."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, Step
from d4r_installer.actions.library import Overview, look_for_updates, overviews, update_for
from d4r_installer.checks import Finding, run_checks
from d4r_installer.checks.findings import finding
from d4r_installer.desired.options import Options
from d4r_installer.games import ledger
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.launch.processes import can_close_steam
from d4r_installer.games.locate import as_game
from d4r_installer.installation import Installation
from d4r_installer.window.rows import Style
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


@dataclass(frozen=True, slots=True)
class Card:
    """A game as the window shows it."""

    overview: Overview
    update: str | None = None
    waiting: tuple[LaunchChange, ...] = ()
    findings: tuple[Finding, ...] | None = None  # None until it has been checked
    ways: tuple[str, ...] = ()  # of frame generation, which the check finds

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
        known = self.installed and self.overview.version not in ("interrupted", "unknown")
        return str(self.overview.version) if known else ""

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
    def state(self) -> tuple[str, Style]:
        """A word or two, and their colour."""
        state = self.overview.state
        states: list[tuple[object, str, Style]] = [
            (state == "interrupted", "Interrupted", "bad"),
            (state == "needs repair", "Needs repair", "bad"),
            (self.problems, "Has a problem", "bad"),
            (self.waiting, "Waiting", "warning"),
            (state == "off", "Off", "plain"),
            (self.update, "Update", "accent"),
            (self.overview.held, "On, held", "good"),
            (state == "on", "On", "good"),
            (self.overview.game.anti_cheat, "Anti-cheat", "quiet"),
        ]
        return next(((word, style) for holds, word, style in states if holds), ("Not installed", "quiet"))


class Library:
    """The worker's thread finds things out, and only the window's thread stores them."""

    def __init__(self, worker: Worker, options: Options, added: Iterable[Path]) -> None:
        self.options, self.added = options, list(added)
        self.cards: dict[Path, Card] = {}
        self.listed = False
        self.settled = False  # whether every game has been checked
        self.ended = False  # whether it may no longer look
        self.warnings: list[str] = []
        self.waiting: list[LaunchChange] = []
        self.can_close_steam = False
        self.gpu = ""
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
        games, warnings = overviews(self.options.backup_root, self.added)
        waiting = ledger.waiting()
        closable = any(change.waits_for_steam for change in waiting) and can_close_steam()
        cards = [Card(game, self._update_for(game), _waiting_in(game, waiting)) for game in games]

        def store() -> None:
            checked = {root: card for root, card in self.cards.items() if root not in set(stale)}
            self.cards = {card.root: _with_check_of(card, checked.get(card.root)) for card in cards}
            self.warnings, self.waiting, self.can_close_steam, self.listed = warnings, waiting, closable, True

        self._worker.post(store)

    def check_games(self) -> None:
        """In the background, those that have no findings yet. A job breaks this off."""
        unchecked = [card for card in self.cards.values() if card.installed and card.findings is None]

        def check(progress: Progress) -> None:
            for card in unchecked:
                progress(Step(f"Checking {card.name}", 0, None))
                self._worker.post(partial(self._amend, card.root, **self._checked(card, progress)))
            self._worker.post(lambda: setattr(self, "settled", not self._worker.busy))

        if not (self._worker.busy or self.ended):
            self._worker.start(check)

    def _checked(self, card: Card, progress: Progress) -> dict[str, object]:
        try:
            game = as_game(card.overview.folder)
            have = Installation(game, progress, self.options.gfx, self.options.backup_root)
            findings = tuple(run_checks(have))
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            return {"findings": (finding("check.unreadable", explain(error)),)}
        try:
            return {"findings": findings, "ways": tuple(have.frames.possible() if have.frames else ())}
        except (D4rError, OSError):  # the findings name the cause
            return {"findings": findings}

    def _ask_for_updates(self) -> None:
        """The network may be slow, so this has a thread of its own, which nothing waits for."""
        look_for_updates(self.options)
        for card in list(self.cards.values()):
            if card.installed:
                self._worker.post(partial(self._renew, card, self._update_for(card.overview)))

    def _update_for(self, game: Overview) -> str | None:
        try:
            return update_for(game, self.options)
        except (D4rError, OSError):  # a release that cannot be opened says so when it is installed
            return None

    def _renew(self, card: Card, update: str | None) -> None:
        if card.root in self.cards and self.cards[card.root].overview == card.overview:
            self._amend(card.root, update=update)

    def _amend(self, root: Path, **fields: object) -> None:
        if root in self.cards:
            self.cards[root] = replace(self.cards[root], **fields)  # type: ignore[arg-type]


def _waiting_in(game: Overview, waiting: Iterable[LaunchChange]) -> tuple[LaunchChange, ...]:
    return tuple(
        change for change in waiting if game.folder in change.folders or change.game == game.game.name
    )


def _with_check_of(card: Card, earlier: Card | None) -> Card:
    if earlier and (earlier.overview, earlier.waiting) == (card.overview, card.waiting):
        return replace(card, findings=earlier.findings, ways=earlier.ways)
    return card
