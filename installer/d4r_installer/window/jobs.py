"""What the buttons do. A job runs in the worker's thread, and leaves news for the pages to show."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.errors import Cancelled
from d4r_base.progress import Progress, Step
from d4r_base.wording import first_few
from d4r_installer.actions import table
from d4r_installer.actions.library import asking_once
from d4r_installer.actions.runner import Result, perform
from d4r_installer.cli.replies import plan_lines
from d4r_installer.desired.draft import Player, Proposal
from d4r_installer.desired.options import Options
from d4r_installer.frames import FG_BACKEND
from d4r_installer.games.game import Game
from d4r_installer.games.locate import as_game
from d4r_installer.sources.releases.listing import sharing
from d4r_installer.window.library import Card, Library
from d4r_installer.window.rows import Control, Dialog, Row, button, lines
from d4r_installer.window.settings_rows import form_before_install, saved_settings
from d4r_installer.window.worker import Worker

JobOutcome = Result | list[Row] | Exception


@dataclass(frozen=True, slots=True)
class Request:
    """An action, with the fields of `Options` that it sets. One that is `previewed` always asks first."""

    verb: str
    action: table.Action
    asked: Mapping[str, Any] = field(default_factory=dict)
    title: str = "{}"  # of its dialog, around the games' names
    previewed: bool = True
    final: bool = False  # it cannot be undone, so Enter alone must not agree to it

    def given(self, **more: Any) -> "Request":
        """The same, with more options."""
        return replace(self, asked={**self.asked, **more})


INSTALL = Request("Install", table.INSTALL, title="Install d4r in {}")
UPDATE = Request("Update", table.INSTALL, {"all": True}, title="Update d4r in {}")
REPAIR = Request("Repair", table.REPAIR, title="Repair d4r in {}")
UNDO = Request("Undo", table.UNDO, title="Undo the last change to {}")
UNINSTALL = Request("Uninstall", table.UNINSTALL, title="Remove d4r from {}")
APPLY = Request("Apply", table.CONFIGURE, {"skip_unfit": True}, title="Apply your favourites to {}")
PURGE = Request("Purge", table.UNINSTALL, previewed=False, final=True)
CONFIGURE = Request("Save", table.CONFIGURE, previewed=False)
SWITCH = {
    True: Request("Switch on", table.ON, previewed=False),
    False: Request("Switch off", table.OFF, previewed=False),
}
HOLD = {
    True: Request("Hold", table.HOLD, previewed=False),
    False: Request("End the hold", table.UNHOLD, previewed=False),
}


class News(NamedTuple):
    """What came of the last job, and the request that could be tried again."""

    outcome: JobOutcome
    request: Request | None = None


class Jobs:
    """Call these from the window's thread. While one job runs, no other starts."""

    def __init__(self, worker: Worker, library: Library) -> None:
        self.worker, self.library = worker, library
        self.news: dict[Path | str, News] = {}  # by a game's root, or by a page's name
        self.dialog: Dialog | None = None
        self._next_dialog: Dialog | None = None
        self.planned: dict[Path, dict[str, str]] = {}  # the settings for games that have no d4r yet

    def change(self, request: Request, cards: Sequence[Card]) -> None:
        """Do an action to games. For several, only the terms are shown, and each only once."""
        planned = {card.root: self.planned.get(card.root, {}) for card in cards if not card.installed}

        def work(card: Card, game: Game, player: Player) -> Result:
            options = self._options(request, game, planned.get(card.root))
            if len(cards) == 1:
                player = self.asking(player, _title(request, cards), request)
            return perform(request.action, game, options, player)

        self.on_games(cards, work, request)

    def on_games(
        self,
        cards: Sequence[Card],
        work: Callable[[Card, Game, Player], JobOutcome],
        request: Request | None = None,
    ) -> None:
        """A failure is that game's news. Only cancelling stops the rest."""

        def each(player: Player) -> dict[Path | str, News]:
            news: dict[Path | str, News] = {}
            for card in cards:
                outcome = _attempt(partial(on_one, card, player))
                news[card.root] = News(outcome, request)
                if isinstance(outcome, Cancelled):
                    break
            return news

        def on_one(card: Card, player: Player) -> JobOutcome:
            player.progress(Step(card.name, 0, None))
            return work(card, as_game(card.overview.folder, player.choose), player)

        self._start(each, [card.root for card in cards], _title(request, cards))

    def on_page(self, page: str, work: Callable[[Player], JobOutcome]) -> None:
        """Run a job that is about no one game."""
        self._start(lambda player: {page: News(_attempt(partial(work, player)))}, [], page)

    def summary(self) -> str:
        """The last action in a line."""
        outcomes = [news.outcome for news in self.news.values() if news.request]
        done = [outcome for outcome in outcomes if isinstance(outcome, Result) and outcome.ok]
        if len(outcomes) > 1:
            return f"Done for {len(done)} of {len(outcomes)} games."
        return done[0].headline if done else ""

    def asking(self, player: Player, title: str, request: Request) -> Player:
        """The same player, who is asked under this title."""
        return player._replace(consent=partial(self._consent, player.progress, title, request))

    def open(self, dialog: Dialog | None) -> None:
        """From any thread: show a dialog, or with None the pages again."""
        self.worker.post(partial(setattr, self, "dialog", dialog))

    def open_afterwards(self, dialog: Dialog) -> None:
        """From a job: show a dialog once the job has ended. Until then its buttons could start no other."""
        self._next_dialog = dialog

    def way_out(self, label: str, *, main: bool = False) -> Control:
        """The button that leaves a dialog."""
        return button(label, partial(self.open, None), main=main)

    def confirm(self, title: str, rows: list[Row], verb: str, then: Callable[[], object]) -> None:
        """Ask before a step that is hard to take back."""
        self.open(Dialog(title, rows, [button(verb, then), self.way_out("Cancel", main=True)]))

    def _start(self, job: Callable[[Player], dict[Path | str, News]], roots: list[Path], title: str) -> None:
        def run(progress: Progress) -> None:
            consent = partial(self._consent, progress, title, None)
            with sharing({}):  # the games of one job ask for the list of releases once
                news = job(asking_once(Player(consent, partial(self._choose, progress, title), progress)))
            try:
                self.library.list_games(stale=roots)
            finally:
                self.worker.post(partial(finish, news))

        def finish(news: dict[Path | str, News]) -> None:
            self.news, self.worker.busy = news, False
            self.dialog, self._next_dialog = self._next_dialog or self.dialog, None
            cards = self.library.cards
            self.planned = {
                root: values
                for root, values in self.planned.items()
                if root in cards and not cards[root].installed
            }
            self.library.check_games()

        if not self.worker.busy:
            self.library.added.update(roots)  # a game that no launcher knows stays listed after an uninstall
            self.news, self.dialog, self.worker.busy, self.library.settled = {}, None, True, False
            self.worker.start(run)

    def _options(self, request: Request, game: Game, planned: Mapping[str, str] | None) -> Options:
        """A release that the window was given is for installs. `planned` is None for a game that has d4r.

        No question asks for frame generation here: a first install gets what its page shows.
        """
        options = replace(self.library.options, frame_generation=False)
        if request.action is not table.INSTALL:
            options = replace(options, release=None)
        elif planned is not None:
            shown = form_before_install(saved_settings(game), {}).values[FG_BACKEND]
            if shown != "off":
                options = replace(options, frame_generation=True)
            if planned:
                options = replace(options, settings=planned, skip_unfit=True)
        return replace(options, **request.asked)

    def _consent(self, progress: Progress, title: str, request: Request | None, proposal: Proposal) -> bool:
        """Without a request, only terms are asked about."""
        actions = proposal.preview() if request and request.previewed else {}
        if not (actions or proposal.terms):
            return True
        answer: Future[bool] = Future()
        verb, final = "Accept and go on", bool(request and request.final)
        if request and (final or not proposal.terms):
            verb = request.verb
        buttons = [
            button(verb, _giving(answer, True), main=not final),
            button("Cancel", _giving(answer, False), main=final),
        ]
        self._wait(progress, Dialog(title, _proposal_rows(proposal, actions), buttons), answer)
        return answer.result()

    def _choose(self, progress: Progress, title: str, question: str, answers: Sequence[str]) -> int:
        answer: Future[int | None] = Future()
        rows = [Row(controls=(button(text, _giving(answer, index)),)) for index, text in enumerate(answers)]
        self._wait(
            progress,
            Dialog(title, [Row(question), *rows], [button("Cancel", _giving(answer, None))]),
            answer,
        )
        if (index := answer.result()) is None:
            raise Cancelled("Cancelled. Nothing was changed.")
        return index

    def _wait(self, progress: Progress, dialog: Dialog, answer: Future[Any]) -> None:
        self.open(dialog)
        try:
            while wait([answer], timeout=0.05).not_done:
                progress(Step("", 0, 0))  # raises once the window is closed
        finally:
            self.open(None)


def _title(request: Request | None, cards: Sequence[Card]) -> str:
    names = first_few([card.name for card in cards], 3)
    return request.title.format(names) if request else names


def _giving(answer: Future[Any], value: object) -> Callable[[], object]:
    def give() -> None:
        if not answer.done():  # a second press may come before the dialog has gone
            answer.set_result(value)

    return give


def _attempt(work: Callable[[], JobOutcome]) -> JobOutcome:
    try:
        return work()
    except Exception as error:
        return error


def _proposal_rows(proposal: Proposal, actions: Mapping[str, str]) -> list[Row]:
    """What needs a yes stands first."""
    rows = lines(proposal.warnings, "warning")
    for term in proposal.terms:
        first, *rest = term.strip().splitlines()
        rows.append(Row(first, "\n".join(rest), "strong"))
    if proposal.summary:
        rows.append(Row("The plan", "\n".join(proposal.summary), "strong"))
    if actions:
        rows.append(Row(f"Files that will change: {len(actions)}", "\n".join(plan_lines(actions)), "strong"))
    return rows
