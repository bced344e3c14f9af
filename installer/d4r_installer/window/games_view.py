"""The Games page: the list on the left, and the selected games on the right."""

import tkinter as tk
from collections.abc import Callable
from pathlib import Path
from tkinter import ttk

from d4r_base.wording import first_few
from d4r_installer.games.game import mentions
from d4r_installer.window import keys
from d4r_installer.window.covers import Covers
from d4r_installer.window.game_list import GameList
from d4r_installer.window.game_page import OVERVIEW, GamePage
from d4r_installer.window.jobs import Jobs
from d4r_installer.window.library import Card
from d4r_installer.window.rows import Row, tabs
from d4r_installer.window.settings_rows import Sections
from d4r_installer.window.sheet import Rows, Sheet, give_focus
from d4r_installer.window.theme import BODY, label, pixels

_COVER = 96
_ALL = "All"
_FILTERS: dict[str, Callable[[Card], bool]] = {
    _ALL: lambda card: True,
    "With DLSS": lambda card: card.overview.game.dlss,
    "With d4r": lambda card: card.installed,
}


class GamesView(ttk.Frame):
    """It calls `changed` when the player has asked to see something else."""

    def __init__(self, parent: tk.Misc, jobs: Jobs, sections: Sections, changed: Callable[[], None]) -> None:
        gap = pixels(parent, 10)
        super().__init__(parent, padding=(2 * gap, gap))
        self._jobs, self._sections, self._changed = jobs, sections, changed
        self._filter, self._tab = _ALL, OVERVIEW
        self._wanted: Path | None = None
        self._news: list[Row] = []
        self.covers = Covers(self, jobs.worker.post)

        self._banner = Rows(self)
        self._banner.grid(row=0, columnspan=2, sticky="ew", pady=(0, gap))
        self.rowconfigure(1, weight=1)
        self._lay_out_list(self._column(0, weight=6))
        self._lay_out_pane(self._column(1, weight=5))

        self.search.bind("<KeyRelease>", lambda _: changed())
        self.search.bind("<Return>", lambda _: self.list.canvas.focus_set())
        self.list.canvas.bind("<Key>", self._type)
        for key in ("<Return>", "<Right>"):
            self.list.canvas.bind(key, self._enter_pane)

    def render(self, banner: list[Row]) -> None:
        """Make the widgets show the present state."""
        library, idle = self._jobs.library, not self._jobs.worker.busy
        self._banner.show(banner, idle)
        self._filters.show([tabs(_FILTERS, self._filter, self._set_filter)])
        self.list.empty = "No game matches."
        if not library.listed:
            self.list.empty = "Looking for your games…"
        elif not library.cards:
            self.list.empty = "No launcher lists a game.\nChoose Add a folder, at the top right, to name one."
        words, cards = self.search.get().strip(), filter(_FILTERS[self._filter], library.cards.values())
        self.list.show(card for card in cards if not words or mentions(card.name, words))
        for card in self.list.cards:
            if self._wanted and self._wanted.is_relative_to(card.root):
                self._wanted = None
                self.after_idle(self.list.go_to, card.root)
        self._render_pane(self.list.selected, idle)

    def reset(self, wanted: Path | None = None) -> None:
        """Show every game, with none ticked. The cursor goes to the `wanted` folder once that is listed."""
        self._wanted, self._filter, self._tab = wanted, _ALL, OVERVIEW
        self.search.delete(0, "end")
        self.list.ticked.clear()

    def _column(self, index: int, weight: int) -> ttk.Frame:
        column = ttk.Frame(self, class_=keys.COLUMN, style="TFrame")
        column.grid(row=1, column=index, sticky="nsew", padx=(pixels(self, 16) * index, 0))
        column.pack_propagate(False)
        self.columnconfigure(index, weight=weight, uniform="columns")
        return column

    def _lay_out_list(self, column: ttk.Frame) -> None:
        gap = pixels(self, 8)
        bar = ttk.Frame(column)
        bar.pack(fill="x")
        ttk.Label(bar, text="Search", style="quiet.TLabel").pack(side="left", padx=(0, gap))
        self.search, self._filters = ttk.Entry(bar, font=BODY, width=8), Rows(bar)
        self._filters.pack(side="right", padx=(gap, 2 * gap))
        self.search.pack(fill="x", expand=True)
        self.list = GameList(column, self.covers, self._changed)
        self.list.headings.pack(fill="x", pady=(gap, 0))
        self.list.pack(fill="both", expand=True)

    def _lay_out_pane(self, column: ttk.Frame) -> None:
        gap = pixels(self, 16)
        header = ttk.Frame(column)
        header.pack(fill="x")
        self._cover = ttk.Label(header)
        self._cover.pack(side="left", anchor="n", padx=(0, gap))
        self._title, self._state, self._place = (
            label(header, style=name) for name in ("title", "plain", "quiet")
        )
        self._buttons, self._tabs, self.pane = Rows(header), Rows(column), Sheet(column)
        self._buttons.pack(side="bottom", fill="x", pady=(gap // 2, 0))
        for line in (self._title, self._state, self._place):
            line.pack(fill="x", pady=(0, gap // 4))
        self._tabs.pack(fill="x", pady=gap)
        self.pane.pack(fill="both", expand=True)

    def _render_pane(self, cards: list[Card], idle: bool) -> None:
        title, state, style, place = _header(cards)
        self._title.configure(text=title)
        self._state.configure(text=state, style=f"{style}.TLabel")
        self._place.configure(text=place)
        if not cards:
            self._cover.configure(image="")
            for part in (self._buttons, self._tabs, self.pane.rows):
                part.show([])
            return
        self._jobs.library.read_saved_settings(cards)
        page = GamePage(self._jobs, cards)
        tab = self._tab if self._tab in page.tabs() else OVERVIEW
        self._cover.configure(image=self.covers.of(cards[0], pixels(self, _COVER)))
        self._buttons.show([Row(controls=tuple(page.buttons()))], idle)
        self._tabs.show([tabs(page.tabs(), tab, self._open_tab)])
        news = page.news()
        is_fresh = news and news != self._news  # it must come into view
        self._news = news or self._news
        subject = ([card.root for card in cards], tab, self._news)
        self.pane.show(subject, news + page.rows(tab, self._sections), idle)
        if is_fresh:
            self._keep_keyboard_in_view()

    def _keep_keyboard_in_view(self) -> None:
        self.update_idletasks()
        if (widget := self.focus_lastfor()) and not keys.in_view(widget):
            give_focus(next(tab for tab in keys.controls(self._tabs) if keys.is_chosen(tab)))

    def _set_filter(self, name: str) -> None:
        self._filter = name
        self._changed()

    def _open_tab(self, tab: str) -> None:
        self._tab, self._jobs.news = tab, {}
        self._changed()

    def _enter_pane(self, _: object) -> str:
        for widget in (*keys.controls(self._buttons), *keys.controls(self._tabs))[:1]:
            widget.focus_set()
        return "break"

    def _type(self, event: "tk.Event[tk.Canvas]") -> None:
        if event.char.isalnum():
            self.search.focus_set()
            self.search.insert("end", event.char)


def _header(cards: list[Card]) -> tuple[str, str, str, str]:
    """The title, the state and its style, and the place."""
    if not cards:
        return "", "", "plain", ""
    if len(cards) > 1:
        count = f"{sum(card.installed for card in cards) or 'None'} with d4r"
        return f"{len(cards)} games", count, "plain", first_few([card.name for card in cards], 5)
    state, folder = cards[0].state, cards[0].overview.folder
    if folder.is_relative_to(Path.home()):
        folder = "~" / folder.relative_to(Path.home())
    return cards[0].name, state.sentence, state.style.replace("quiet", "plain"), str(folder)
