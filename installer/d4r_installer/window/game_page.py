"""The page of the selected game, or of several."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.wording import first_few
from d4r_installer.actions import library
from d4r_installer.desired.draft import Player
from d4r_installer.desired.options import look_at
from d4r_installer.games.game import Game
from d4r_installer.games.starting import can_play, open_folder, play
from d4r_installer.sources.releases.published import ReleaseRow
from d4r_installer.window import settings_rows
from d4r_installer.window.jobs import (
    CONFIGURE,
    HOLD,
    INSTALL,
    REPAIR,
    SWITCH,
    UNDO,
    UNINSTALL,
    UPDATE,
    Jobs,
    Request,
)
from d4r_installer.window.library import Card
from d4r_installer.window.pickers import pick_path
from d4r_installer.window.remedies import (
    RECOVER,
    accept_risk,
    can_set,
    choose_zip,
    finding_rows,
    launch_row,
    news_rows,
)
from d4r_installer.window.rows import (
    Control,
    Dialog,
    Row,
    as_text,
    button,
    copy_button,
    lines,
    setting,
    switch,
)
from d4r_runtime.tools.console import explain, use_one_blas_thread

OVERVIEW, SETTINGS, CHECKS = "Overview", "Settings", "Checks"

_LONGEST_NOTES = 600


class GamePage:
    """Rows for games. Each button acts on those of them that it suits."""

    def __init__(self, jobs: Jobs, cards: Sequence[Card]) -> None:
        self._jobs, self._cards, self._options = jobs, list(cards), jobs.library.options
        self._installed = [card for card in cards if card.installed]
        self._versioned = self._installed or self._cards  # those for which a version is chosen
        self._one = cards[0] if len(cards) == 1 else None

    def tabs(self) -> list[str]:
        """Only one game's checks are shown at a time."""
        return [OVERVIEW, SETTINGS, CHECKS] if self._one and self._installed else [OVERVIEW, SETTINGS]

    def buttons(self) -> list[Control]:
        """The next step first."""
        cards, card = self._cards, self._one
        steps = {
            REPAIR.verb: (REPAIR, [card for card in cards if card.overview.state == "needs repair"]),
            UPDATE.verb: (UPDATE, [card for card in cards if card.update]),
            INSTALL.verb: (INSTALL, [card for card in cards if not card.installed]),
        }
        if card is None:
            wanted = [
                (f"{verb} ({len(some)})", request, some) for verb, (request, some) in steps.items() if some
            ]
            return [button(text, self._do(request, some), main=True) for text, request, some in wanted]
        found = []
        if card.overview.state == "interrupted":
            found.append(button(RECOVER.label, partial(RECOVER.act, self._jobs, card, REPAIR), main=True))
        elif card.overview.game.anti_cheat and not card.installed:
            found.append(button("Install anyway", partial(accept_risk, self._jobs, card, INSTALL)))
        elif request := next((request for request, some in steps.values() if some), None):
            text = f"Update to {card.update}" if request is UPDATE else request.verb
            found.append(button(text, self._do(request, cards), main=True))
        if (entry := card.overview.game.entry) and can_play(entry):
            found.append(button("Play", partial(play, entry), main=not (found or card.problems)))
        return [*found, button("Open folder", partial(open_folder, card.overview.folder))]

    def news(self) -> list[Row]:
        """What came of the last job for each."""
        rows = []
        for card in self._cards:
            news = self._jobs.news.get(card.root)
            if news and isinstance(news.outcome, Exception) and not self._one:
                rows.append(Row(card.name, style="strong"))
            rows += news_rows(self._jobs, card, news)
        return rows

    def rows(self, tab: str, sections: settings_rows.Sections) -> list[Row]:
        """Those of one tab."""
        if tab == SETTINGS:
            return self._settings(sections)
        if tab == CHECKS and self._one:
            return self._checks(self._one)
        if self._one and self._one.overview.state == "interrupted":
            return self._troubles()  # its choices are not known until it is recovered
        return self._troubles() + (self._choices() if self._installed else self._introduction())

    def _do(self, request: Request, cards: list[Card]) -> Callable[[], None]:
        return partial(self._jobs.change, request, cards)

    def _troubles(self) -> list[Row]:
        if not (card := self._one):
            return []
        waiting = [launch_row(change, "warning") for change in card.waiting]
        said = self.news()
        return [row for row in finding_rows(self._jobs, card, card.problems) if row not in said] + waiting

    def _introduction(self) -> list[Row]:
        rows = []
        if (card := self._one) and (systems := card.overview.game.anti_cheat):
            rows.append(
                Row(f"This game has {', '.join(systems)}, which may ban you for using d4r.", style="bad")
            )
        elif card and not card.overview.game.dlss:
            rows.append(Row("No DLSS was found in this game. d4r can also work through its FSR or XeSS."))
        elif card:
            rows.append(Row("Install shows its plan first, and uses the settings below.", style="quiet"))
        rows.append(
            setting("Version", "The newest, unless you choose another.", button("Choose", self._versions))
        )
        if card and card.overview.contents:
            rows += self._ways_back([card])  # the runtime alone is there
        elif card and (news := self._jobs.news.get(card.root)) and news.request is UNINSTALL:
            rows += self._ways_back([card])[:1]
        return rows + self._settings()

    def _choices(self) -> list[Row]:
        cards, jobs = self._installed, self._jobs
        on = all(card.overview.state != "off" for card in cards)
        held = all(card.overview.held for card in cards)
        versions = first_few(sorted({card.version or "unknown" for card in cards}), 3)
        return [
            setting(
                "Use d4r",
                "Off gives the game its own files back, and keeps d4r ready with its settings.",
                switch(on, lambda wanted: jobs.change(SWITCH[wanted], cards)),
            ),
            setting("Version", f"d4r {versions}", button("Choose", self._versions)),
            setting(
                "Hold this version",
                "Updates pass over a game that is held.",
                switch(held, lambda wanted: jobs.change(HOLD[wanted], cards)),
            ),
            *self._ways_back(cards),
        ]

    def _ways_back(self, cards: list[Card]) -> list[Row]:
        def press(request: Request) -> Control:
            act = self._do(request, cards)
            if len(cards) > 1:  # one game is asked about with its plan
                title, names = request.title.format(f"{len(cards)} games"), lines(card.name for card in cards)
                act = partial(self._jobs.confirm, title, names, request.verb, act)
            return button(request.verb, act)

        hint = "Up to ten steps go back, one at a time."
        if self._one and self._one.last_change:
            hint = f'It was "{self._one.last_change}". {hint}'
        return [
            setting("Undo the last change", hint, press(UNDO)),
            setting("Remove d4r", "Your settings are kept for a later install.", press(UNINSTALL)),
        ]

    # Settings

    def _settings(self, sections: settings_rows.Sections | None = None) -> list[Row]:
        """Without `sections`, only the everyday ones."""
        forms = []
        for card in self._cards:
            form = card.settings if card.installed else self._form_before_install(card)
            if form is None:
                return [Row("Reading the settings…", style="quiet")]
            if isinstance(form, str):
                return [Row(form, style="bad")]
            forms.append(form)
        form = settings_rows.shared(forms)
        obstacles = {way: why for card in self._installed for way, why in card.obstacles.items()}
        rows = settings_rows.everyday_rows(form, self._set, obstacles)
        return rows + (settings_rows.other_rows(form, self._set, sections) if sections else [])

    def _form_before_install(self, card: Card) -> settings_rows.Form | str:
        saved, planned = self._jobs.library.saved, self._jobs.planned
        try:
            return settings_rows.form_before_install(saved.get(card.root, {}), planned.get(card.root, {}))
        except (D4rError, OSError) as error:
            return explain(error)

    def _set(self, name: str, value: str) -> None:
        """A game that has no d4r yet gets the value with its install."""
        jobs = self._jobs
        if not can_set(jobs, name, value):
            return
        for card in (card for card in self._cards if not card.installed):
            jobs.planned.setdefault(card.root, {})[name] = value
        jobs.open(None)
        if self._installed:
            jobs.change(CONFIGURE.given(settings={name: value}, skip_unfit=not self._one), self._installed)

    # Versions

    def _versions(self, nightly: bool = False) -> None:
        jobs, options = self._jobs, replace(self._options, nightly=nightly)

        def look(_: Card, game: Game, player: Player) -> list[Row]:
            rows = []
            try:
                listed = library.releases(options, game)
            except D4rError as error:
                rows.append(Row(error.message, "These are the versions that were seen last.", "warning"))
                listed = library.releases(replace(options, offline=True), game)
            rows += [self._version(release, nightly, older=release is not listed[0]) for release in listed]
            if not listed:
                rows.append(Row("No version is known."))
            hint = "The newest work, with little testing."
            rows.append(setting("Nightly builds", hint, switch(nightly, self._versions)))
            buttons = [
                button("From a zip", partial(choose_zip, jobs, self._versioned, INSTALL)),
                jobs.way_out("Close"),
            ]
            jobs.open_afterwards(Dialog("Choose a version", rows, buttons))
            return []

        jobs.on_games(self._versioned[:1], look)

    def _version(self, release: ReleaseRow, nightly: bool, older: bool) -> Row:
        installed = all(card.version == release.version for card in self._versioned)
        remarks = [release.date]
        if release.preview:
            remarks.append("preview")
        if installed or release.cached:
            remarks.append("installed" if installed else "downloaded")
        hint = f"{', '.join(filter(None, remarks))}\n{release.notes.strip()[:_LONGEST_NOTES]}".strip()
        if installed:
            return setting(f"d4r {release.version}", hint)
        request = INSTALL.given(release=release.version, latest=False, nightly=nightly or None, hold=older)
        press = button("Install and hold" if older else "Install", self._do(request, self._versioned))
        return setting(f"d4r {release.version}", hint, press)

    # Checks

    def _checks(self, card: Card) -> list[Row]:
        jobs = self._jobs
        findings = card.findings or ()
        found = finding_rows(jobs, card, (item for item in findings if item.severity != "ok"))
        if fine := [item.message for item in findings if item.severity == "ok"]:
            found.append(Row("In order", "\n".join(fine), "good"))
        tools = (
            button("Check again", partial(jobs.on_games, [card], lambda *_: [])),  # every job ends with one
            button("Repair", self._do(REPAIR, [card])),
            button("Self-test", partial(jobs.on_games, [card], self._self_test)),
            button("Bug report", partial(pick_path, jobs, "Where to save the report", self._report)),
            copy_button(as_text(found)),
        )
        return [Row(controls=tools), *(found or [Row("Checking…", style="quiet")])]

    def _self_test(self, _: Card, game: Game, player: Player) -> list[Row]:
        use_one_blas_thread()
        from d4r_runtime.tools.selftest import self_test

        gfx = self._options.gfx
        reply = self_test(game.folder, gfx=gfx, progress=player.progress)
        where = "It ran on your GPU." if reply.data["gpu_tested"] else "It did not run on a GPU."
        hint = "\n".join([*reply.data["findings"], f"{where} Copy gives the whole report."])
        verdict = f"The self-test {'passed' if reply.ok else 'failed'}."
        return [Row(verdict, hint, "good" if reply.ok else "bad", (copy_button(reply.text),))]

    def _report(self, folder: Path) -> None:
        from d4r_installer.report import ADVICE, write_report

        def write(_: Card, game: Game, player: Player) -> list[Row]:
            path = write_report(look_at(game, self._options, player.progress), folder)
            return [
                setting(f"Saved {path.name}", ADVICE, button("Open folder", partial(open_folder, folder)))
            ]

        self._jobs.on_games(self._cards, write)
