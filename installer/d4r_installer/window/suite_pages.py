"""The pages that are about no one game."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.version import __version__
from d4r_base.wording import first_few
from d4r_installer.actions import desktop, launch_options, storage
from d4r_installer.actions.purge import purge
from d4r_installer.actions.settings import set_favourite
from d4r_installer.desired.draft import Player
from d4r_installer.desired.saved import read_favourites
from d4r_installer.games.launch.processes import close_steam
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.sources.releases.suite import own_root
from d4r_installer.window import settings_rows
from d4r_installer.window.jobs import APPLY, PURGE, JobOutcome, Jobs, News
from d4r_installer.window.pickers import pick_path
from d4r_installer.window.remedies import can_set, launch_row, news_rows
from d4r_installer.window.rows import Control, Dialog, Row, button, lines, setting, switch
from d4r_runtime.kinds import INI, OPTISCALER_INI
from d4r_runtime.tools.console import explain

GAMES, FAVOURITES, STORAGE, ABOUT = "Games", "Favourites", "Storage", "About"


class SuitePages:
    """Each method gives the rows of one page."""

    def __init__(self, jobs: Jobs, close: Callable[[], None]) -> None:
        self._jobs, self._library, self._close = jobs, jobs.library, close
        self._stored: list[storage.Stored] | None = None

    def banner(self) -> list[Row]:
        """Above the games: the launch options that wait, and what can be done about them."""
        waiting, rows = self._library.waiting, self._news(GAMES)
        if not waiting:
            return rows
        games = first_few(sorted({change.game for change in waiting}), 3)
        launchers = " and ".join(sorted({change.launcher for change in waiting if change.state == "waiting"}))
        text = f"Launch options for {games} wait until {launchers} is closed."
        press = self._button(GAMES, "Try again", self._apply_waiting)
        if self._library.can_close_steam:
            press = self._button(GAMES, "Close Steam and apply", self._close_steam, main=True)
        elif not launchers:
            text = f"Launch options for {games} can now be written."
            press = self._button(GAMES, "Apply", self._apply_waiting, main=True)
        return [*rows, Row(text, style="warning", controls=(press,))]

    def favourites(self, sections: settings_rows.Sections) -> list[Row]:
        """The settings that every first install gets."""
        rows = [
            Row("Favourite settings", "Every game gets these when d4r is first installed into it.", "heading")
        ]
        try:
            form, stored = settings_rows.form_before_install({}, {}), read_favourites()
        except (D4rError, OSError) as error:
            return [*rows, Row(explain(error), style="bad")]
        rows += settings_rows.everyday_rows(form, self._set_favourite, obstacles={})
        if any(stored.values()):
            cards = [card for card in self._library.cards.values() if card.installed]
            request = APPLY.given(settings=stored[INI], optiscaler=stored[OPTISCALER_INI])
            names = ", ".join(
                f"{key} = {value}" for values in stored.values() for key, value in values.items()
            )
            presses = [self._button(FAVOURITES, "Clear", self._clear)]
            if cards:
                presses.insert(0, button("Apply to every game", partial(self._jobs.change, request, cards)))
            rows.append(setting("Your favourites", names, *presses))
        rows += self._news(FAVOURITES)
        for card in self._library.cards.values():
            if (news := self._jobs.news.get(card.root)) and news.request and news.request.verb == APPLY.verb:
                rows += news_rows(self._jobs, card, news)
        return rows + settings_rows.other_rows(form, self._set_favourite, sections)

    def storage(self) -> list[Row]:
        """What takes room, and for whom."""
        if self._stored is None:
            if STORAGE not in self._jobs.news:  # as soon as no other job runs
                self._jobs.on_page(STORAGE, lambda _: self._measured([]))
            return self._news(STORAGE) or [Row("Measuring…", style="quiet")]
        total = sum(item.size for item in self._stored)
        spare = sum(item.size for item in self._stored if not item.needed)
        rows = [
            Row(f"d4r-suite stores {megabytes(total) if total else 'nothing'}", style="heading"),
            *self._news(STORAGE),
            setting(
                f"Free {megabytes(spare)}" if spare else "Free what is spare",
                "Deletes only what no game and no undo needs.",
                self._button(STORAGE, "Clean", self._clean, main=bool(spare)),
            ),
            setting(
                "Remove everything",
                "Uninstalls d4r from every game, and deletes all downloads, backups and saved settings.",
                self._button(STORAGE, "Purge", self._purge),
            ),
        ]
        if total:
            rows.append(Row("What takes the room", style="heading"))
        alike: dict[tuple[str, bool], list[storage.Stored]] = {}
        for item in self._stored:
            alike.setdefault((item.title, item.needed), []).append(item)
        for (title, needed), items in alike.items():
            hint = megabytes(sum(item.size for item in items))
            if names := sorted({self._name(folder) for item in items for folder in item.games}):
                hint += f", for {first_few(names, 4)}"
            elif not needed:
                hint += ", which no game needs"
            rows.append(Row(title, hint))
        return rows

    def about(self) -> list[Row]:
        """The suite itself, the machine, and what the launchers' files could not tell."""
        rows = [
            Row(f"d4r-suite {__version__}", "Installs d4r, which runs DLSS on Radeon GPUs.", "heading"),
            *self._news(ABOUT),
            setting("GPU", self._library.gpu),
        ]
        if own_root():
            from_zip = partial(pick_path, self._jobs, "A d4r-suite zip", self._update, (".zip",))
            presses = (button("Update", partial(self._update, None)), button("From a zip", from_zip))
            rows.append(setting("Update d4r-suite", "The new one must be signed by the same key.", *presses))
        if desktop.HAS_MENU:
            entry = switch(desktop.has_menu_entry(), lambda on: self._tell(desktop.set_menu_entry, on))
            rows.append(setting("In the applications menu", "Starts this window from your desktop.", entry))
        shortcut = button("Add", partial(self._tell, desktop.add_to_steam))
        rows.append(
            setting("In Steam's library", "Starts this window from Game Mode. Close Steam first.", shortcut)
        )
        if warnings := self._library.warnings:
            rows += [Row("Some games may be missing", style="heading"), *lines(warnings)]
        return rows

    def forget_sizes(self) -> None:
        """Have the storage page measure again."""
        self._stored = None
        self._jobs.news.pop(STORAGE, None)

    def _news(self, page: str) -> list[Row]:
        return news_rows(self._jobs, None, self._jobs.news.get(page))

    def _button(
        self, page: str, text: str, work: Callable[[Player], JobOutcome], main: bool = False
    ) -> Control:
        return button(text, partial(self._jobs.on_page, page, work), main=main)

    def _name(self, folder: Path) -> str:
        cards = self._library.cards.values()
        return next((card.name for card in cards if folder.is_relative_to(card.root)), str(folder))

    def _tell(self, act: Callable[..., str], *arguments: object) -> None:
        self._jobs.on_page(ABOUT, lambda _: [Row(act(*arguments), style="good")])

    def _apply_waiting(self, _: Player) -> list[Row]:
        return [launch_row(change) for change in launch_options.apply_waiting() if change.state != "waiting"]

    def _close_steam(self, player: Player) -> list[Row]:
        close_steam()
        return self._apply_waiting(player)

    def _set_favourite(self, name: str, value: str) -> None:
        def save(_: Player) -> list[Row]:
            set_favourite(name, value)
            return []

        if can_set(self._jobs, name, value):
            self._jobs.on_page(FAVOURITES, save)

    def _clear(self, _: Player) -> list[Row]:
        for ini, values in read_favourites().items():
            for name in values:
                set_favourite(name, None, ini)
        return []

    def _measured(self, rows: list[Row]) -> list[Row]:
        self._stored = storage.disk_use(self._library.options.roots)
        return rows

    def _clean(self, player: Player) -> list[Row]:
        freed = sum(item.size for item in storage.clean(self._library.options.roots, player.progress))
        return self._measured(
            [Row(f"Freed {megabytes(freed)}." if freed else "There was nothing to free.", style="good")]
        )

    def _purge(self, player: Player) -> list[Row]:
        done = purge(
            replace(self._library.options, release=None),
            self._jobs.asking(player, "Remove everything", PURGE),
        )
        rows = [row for turn in done.turns for row in news_rows(self._jobs, None, News(turn.outcome))]
        if done.freed:
            rows.append(Row(f"Freed {megabytes(done.freed)}.", style="good"))
        if done.warnings:
            return self._measured(lines(done.warnings, "warning") + rows)
        self._end("Nothing of d4r is left", [*rows, Row("To finish, delete the folder of d4r-suite itself.")])
        return []

    def _end(self, title: str, rows: list[Row]) -> None:
        """Looking at the games again would store their list, or load a program that has been replaced."""
        self._library.ended = True
        self._jobs.open(Dialog(title, rows, [button("Close the window", self._close, main=True)]))

    def _update(self, archive: Path | None) -> None:
        from d4r_installer.packaging.update import self_update

        def work(player: Player) -> list[Row]:
            update = self_update(archive, self._library.options, player.progress)
            if not update.changed:
                return [Row(f"d4r-suite {update.after.version} is the newest.", style="good")]
            title = f"d4r-suite {update.before.version} is now {update.after.version}"
            self._end(title, [Row("Close the window, and start it again.")])
            return []

        self._jobs.on_page(ABOUT, work)
