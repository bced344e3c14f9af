"""Lays the window out, and draws it again whenever something that it shows has changed."""

import tkinter as tk
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tkinter import ttk

from d4r_installer.actions.runner import Result
from d4r_installer.desired.options import Options
from d4r_installer.games.game import mentions
from d4r_installer.window import keys
from d4r_installer.window.covers import Covers
from d4r_installer.window.game_list import GameList
from d4r_installer.window.game_page import OVERVIEW, GamePage
from d4r_installer.window.jobs import UPDATE, Jobs, News
from d4r_installer.window.library import Card, Library
from d4r_installer.window.pickers import pick_path
from d4r_installer.window.remedies import news_rows
from d4r_installer.window.rows import Dialog, Row, button, tabs
from d4r_installer.window.settings_rows import Sections
from d4r_installer.window.sheet import Rows, Sheet, give_focus, has_focus
from d4r_installer.window.suite_pages import ABOUT, FAVOURITES, GAMES, STORAGE, SuitePages
from d4r_installer.window.theme import BODY, RULE, label, pixels, themed_root
from d4r_installer.window.worker import Worker
from d4r_runtime.tools.progress_bars import amount_done
from d4r_runtime.wording import first_few

_POLL_MS = 15
_COVER, _PAGE = 96, 820
_FILTERS: dict[str, Callable[[Card], bool]] = {
    "All": lambda card: True,
    "With DLSS": lambda card: card.overview.game.dlss,
    "With d4r": lambda card: card.installed,
}
_KEYS = "Arrows move     Enter presses     Esc goes back"
_LIST_KEYS = "Up and Down pick a game     Left ticks several     Enter opens it     Typing searches"


class App:
    """The window. `first` is a game to select."""

    def __init__(self, first: Path | None, options: Options) -> None:
        self.worker = Worker()
        self.library = Library(self.worker, options, [first] if first else [])
        self.library.refresh()  # the games are listed while Tk starts
        self.jobs = Jobs(self.worker, self.library)
        self.root = themed_root()
        self.page, self.tab, self.filter = GAMES, OVERVIEW, "All"
        self._open_sections: set[str] = set()
        self._sections = Sections(self._open_sections, self._toggle_section)
        self._pages, self.covers = SuitePages(self.jobs, self.close), Covers(self.root, self.worker.post)
        self._wanted, self.closing = first, False
        self._news: list[Row] = []
        self._dialog: Dialog | None = None
        self._keyboard: tk.Misc | None = None  # where it was before a dialog
        self._lay_out()
        self._bind()
        self.render()
        self._poll()

    def close(self) -> None:
        """A running job is cancelled first, and the window stays until it has rolled back."""
        self.closing = True
        self.worker.cancel()

    def render(self) -> None:
        """Make the widgets show the present state."""
        dialog, idle = self.jobs.dialog, not self.worker.busy
        opened = dialog is not self._dialog
        if opened and not self._dialog:
            self._keyboard = self.root.focus_lastfor()
        self._dialog = dialog
        on_games = self.page == GAMES and not dialog
        for frame, shown in ((self._top, not dialog), (self._games, on_games), (self._other, not on_games)):
            (frame.grid if shown else frame.grid_remove)()
        self._nav.show([tabs((GAMES, FAVOURITES, STORAGE, ABOUT), self.page, self._open_page)])
        self._gpu.configure(text=self.library.gpu)
        tools = [button("Add a folder", partial(pick_path, self.jobs, "The game's folder", self._add))]
        if stale := [card for card in self.library.cards.values() if card.update]:
            tools.insert(0, button(f"Update all ({len(stale)})", partial(self._update_all, stale)))
        self._tools.show([Row(controls=tuple(tools))], idle)
        if on_games:
            self._render_games(idle)
        else:
            self._heading.show([Row(dialog.title, style="title")] if dialog else [])
            self.sheet.show(
                dialog or self.page, dialog.rows if dialog else self._page_rows(), idle or bool(dialog)
            )
            self._answers.show([Row(controls=tuple(dialog.buttons))] if dialog else [])
        self._render_status()
        self._keep_keyboard(opened)

    def _lay_out(self) -> None:
        root, px = self.root, partial(pixels, self.root)
        self._top, self._games, bottom = (ttk.Frame(root, padding=(px(20), px(10))) for _ in range(3))
        self._other = ttk.Frame(root, padding=(0, px(16)))
        self._top.grid(row=0, sticky="ew")
        self._games.grid(row=2, sticky="nsew")
        self._other.grid(row=2, sticky="nsew")
        bottom.grid(row=4, sticky="ew")
        for row in (1, 3):
            tk.Frame(root, background=RULE, height=1).grid(row=row, sticky="ew")
        root.rowconfigure(2, weight=1)
        root.columnconfigure(0, weight=1)

        ttk.Label(self._top, text="d4r", style="title.TLabel").pack(side="left", padx=(0, px(24)))
        self._nav, self._tools = Rows(self._top), Rows(self._top)
        self._nav.pack(side="left")
        self._gpu = ttk.Label(self._top, style="quiet.TLabel")
        self._tools.pack(side="right", padx=(px(16), 0))
        self._gpu.pack(side="right")

        column = ttk.Frame(self._other)  # as tall as what it holds, or else as the window
        column.pack()
        self._heading, self.sheet, self._answers = Rows(column), Sheet(column), Rows(column)
        self._heading.grid(row=0, sticky="ew")
        self.sheet.grid(row=1, sticky="nsew", pady=(px(12), px(20)))
        self._answers.grid(row=2, sticky="w")
        column.columnconfigure(0, minsize=px(_PAGE))
        column.rowconfigure(1, weight=1)

        self._banner = Rows(self._games)
        self._banner.grid(row=0, columnspan=2, sticky="ew", pady=(0, px(10)))
        left, right = (ttk.Frame(self._games, class_="Column", style="TFrame") for _ in range(2))
        left.grid(row=1, column=0, sticky="nsew", padx=(0, px(16)))
        right.grid(row=1, column=1, sticky="nsew")
        self._games.rowconfigure(1, weight=1)
        self._games.columnconfigure(0, weight=6, uniform="halves")
        self._games.columnconfigure(1, weight=5, uniform="halves")
        for column in (left, right):
            column.pack_propagate(False)
        self._lay_out_list(left)
        self._lay_out_pane(right)

        self.status = ttk.Label(bottom, style="quiet.TLabel", width=1)
        self._bar = ttk.Progressbar(bottom, length=px(280), maximum=1)
        self.cancel = ttk.Button(bottom, text="Cancel", command=self.worker.cancel)
        self._keys = ttk.Label(bottom, style="quiet.TLabel")
        self.status.grid(row=0, column=0, sticky="ew")
        self._keys.grid(row=0, column=1)
        self._bar.grid(row=0, column=2, padx=px(16))
        self.cancel.grid(row=0, column=3)
        bottom.columnconfigure(0, weight=1)
        bottom.configure(padding=(px(20), px(4)))
        bottom.rowconfigure(0, minsize=self.cancel.winfo_reqheight())

    def _lay_out_list(self, column: ttk.Frame) -> None:
        gap = pixels(column, 8)
        bar = ttk.Frame(column)
        bar.pack(fill="x")
        ttk.Label(bar, text="Search", style="quiet.TLabel").pack(side="left", padx=(0, gap))
        self.search, self._filters = ttk.Entry(bar, font=BODY, width=8), Rows(bar)
        self._filters.pack(side="right", padx=(gap, 2 * gap))
        self.search.pack(fill="x", expand=True)
        self.games = GameList(column, self.covers, self.render)
        self.games.headings.pack(fill="x", pady=(gap, 0))
        self.games.pack(fill="both", expand=True)

    def _lay_out_pane(self, column: ttk.Frame) -> None:
        gap = pixels(column, 8)
        header = ttk.Frame(column)
        header.pack(fill="x")
        self._cover = ttk.Label(header)
        self._cover.pack(side="left", anchor="n")
        self._title, self._state, self._place = (
            label(header, style=name) for name in ("title", "plain", "quiet")
        )
        self.buttons, self._tabs, self.pane = Rows(header), Rows(column), Sheet(column)
        self.buttons.pack(side="bottom", fill="x", padx=(2 * gap, 0), pady=(gap, 0))
        for line in (self._title, self._state, self._place):
            line.pack(fill="x", padx=(2 * gap, 0), pady=(0, gap // 2))
        self._tabs.pack(fill="x", pady=(2 * gap, 2 * gap))
        self.pane.pack(fill="both", expand=True)

    def _bind(self) -> None:
        root, games = self.root, self.games.canvas
        keys.bind_keys(root)
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.report_callback_exception = self._show_error
        root.bind("<Escape>", lambda _: self._back())
        root.bind("<Control-f>", lambda _: self.search.focus_set())
        root.bind("<F5>", lambda _: self.library.refresh())
        root.bind("<FocusIn>", lambda _: self._render_status())
        self.search.bind("<KeyRelease>", lambda _: self.render())
        self.search.bind("<Return>", lambda _: games.focus_set())
        games.bind("<Key>", self._type)
        for key in ("<Return>", "<Right>"):
            games.bind(key, self._enter_pane)

    def _poll(self) -> None:
        if self.closing and not self.worker.busy:
            self.worker.cancel()
            self.covers.close()
            self.root.destroy()
            return
        self.root.after(_POLL_MS, self._poll)
        was_busy = self.cancel.winfo_manager() != ""
        if self.worker.deliver() or was_busy != (self.worker.busy and not self._dialog):
            self.render()
        elif self.worker.busy:
            self._render_status()

    # What is shown

    def _render_games(self, idle: bool) -> None:
        words, games, cards = self.search.get().strip(), self.games, self.library.cards.values()
        games.empty = "No game matches." if cards else "No launcher lists a game.\nChoose Add a folder."
        if not self.library.listed:
            games.empty = "Looking for your games…"
        games.show(
            card
            for card in cards
            if _FILTERS[self.filter](card) and (not words or mentions(card.name, words))
        )
        if wanted := next(
            (card for card in games.cards if self._wanted and self._wanted.is_relative_to(card.root)), None
        ):
            self._wanted = None
            self.root.after_idle(games.go_to, wanted.root)
        banner = self._pages.banner()
        self._banner.show(banner, idle)
        self._filters.show([tabs(_FILTERS, self.filter, self._set_filter)])
        self._render_pane(games.selected, idle)

    def _render_pane(self, cards: list[Card], idle: bool) -> None:
        for line in (self._title, self._state, self._place):
            line.configure(text="")
        if not cards:
            self._cover.configure(image="")
            for part in (self.buttons, self._tabs, self.pane.rows):
                part.show([])
            return
        page, card = GamePage(self.jobs, cards), cards[0]
        if len(cards) > 1:
            self._title.configure(text=f"{len(cards)} games")
            self._place.configure(text=first_few([card.name for card in cards], 5))
            self._state.configure(
                text=f"{sum(card.installed for card in cards)} with d4r", style="plain.TLabel"
            )
        else:
            word, style = card.state
            self._title.configure(text=card.name)
            self._state.configure(text=word, style=f"{'plain' if style == 'quiet' else style}.TLabel")
            self._place.configure(text=_from_home(card.overview.folder))
        self._cover.configure(image=self.covers.of(card, pixels(self.root, _COVER)))
        tab = self.tab if self.tab in page.tabs() else OVERVIEW
        self.buttons.show([Row(controls=tuple(page.buttons()))], idle)
        self._tabs.show([tabs(page.tabs(), tab, self._open_tab)])
        news = page.news()
        self._news = news or self._news  # fresh news must come into view
        self.pane.show(
            ([card.root for card in cards], tab, self._news), news + page.rows(tab, self._sections), idle
        )

    def _page_rows(self) -> list[Row]:
        if self.page == FAVOURITES:
            return self._pages.favourites(self._sections)
        return self._pages.storage() if self.page == STORAGE else self._pages.about()

    def _render_status(self) -> None:
        step, working = self.worker.step, self.worker.busy and not self._dialog
        for widget, shown in ((self._bar, working), (self.cancel, working), (self._keys, not working)):
            (widget.grid if shown else widget.grid_remove)()
        self._keys.configure(text=_LIST_KEYS if has_focus(self.games.canvas) else _KEYS)
        results = [news.outcome for news in self.jobs.news.values() if isinstance(news.outcome, Result)]
        text = results[0].headline if len(results) == 1 else f"Done for {len(results)} games." * bool(results)
        if working:
            text = (
                (f"{step.label}: {amount_done(step)}" if step.in_bytes else step.label) if step else "Working"
            )
            self._bar.configure(value=step.done / step.total if step and step.total else 0)
        elif not (text or self.library.settled or self._dialog):
            text = "Checking your games…"
        self.status.configure(text=text)

    def _keep_keyboard(self, opened: bool) -> None:
        """Some control always has it. In a dialog that is at first the main button, or else the list."""
        if self._dialog and opened:
            inside = [widget for _, widget in self.sheet.rows.places() if not isinstance(widget, ttk.Entry)]
            answers = zip(self._answers.views[0].widgets, self._dialog.buttons, strict=True)
            main = [widget for widget, control in answers if control.kind == "main"]
            give_focus([*main, *inside, *self._answers.views[0].widgets][0])
            return
        widget = self._keyboard if opened else self.root.focus_lastfor()
        if not (widget and keys.is_shown(widget)):
            first = (
                self.games.canvas if keys.is_shown(self.games) else next(keys.controls(self.root), self.root)
            )
            widget = first
        if not has_focus(widget):
            give_focus(widget)

    # What keys and buttons do

    def _set_filter(self, name: str) -> None:
        self.filter = name
        self.render()

    def _toggle_section(self, name: str) -> None:
        self._open_sections ^= {name}
        self.render()

    def _open_tab(self, tab: str) -> None:
        self.tab, self.jobs.news = tab, {}
        self.render()

    def _open_page(self, page: str) -> None:
        self.page = page
        if page == STORAGE:
            self._pages.measure()
        self.render()

    def _add(self, folder: Path) -> None:
        self._wanted, self.page, self.filter = folder.resolve(), GAMES, "All"
        self.search.delete(0, "end")
        self.library.added.append(folder)
        self.library.refresh()

    def _update_all(self, cards: list[Card]) -> None:
        """They are ticked, so that the pane shows what came of each."""
        self.page, self.tab, self.filter = GAMES, OVERVIEW, "All"
        self.search.delete(0, "end")
        self.jobs.change(UPDATE, cards)
        self.games.tick(card.root for card in cards)

    def _enter_pane(self, _: object) -> str:
        for widget in (*keys.controls(self.buttons), *keys.controls(self._tabs))[:1]:
            widget.focus_set()
        return "break"

    def _type(self, event: "tk.Event[tk.Canvas]") -> None:
        if event.char.isalnum():
            self.search.focus_set()
            self.search.insert("end", event.char)

    def _back(self) -> None:
        """Esc: one step towards the plain list."""
        if self._dialog:
            self._dialog.buttons[-1].act()
        elif self.worker.busy:
            self.worker.cancel()
        elif self.page != GAMES:
            self.page = GAMES
        elif has_focus(self.games.canvas) or has_focus(self.search):
            self.search.delete(0, "end")
            self.games.ticked.clear()
        if not self._dialog:
            self.render()
            if self.page == GAMES:
                give_focus(self.games.canvas)

    def _show_error(self, _: object, error: BaseException, __: object) -> None:
        if not isinstance(error, Exception):
            self.close()  # Ctrl-C in the terminal
            return
        rows = news_rows(self.jobs, None, News(error))
        self.jobs.open(
            Dialog("That did not work", rows, [button("Close", partial(self.jobs.open, None), main=True)])
        )


def _from_home(folder: Path) -> str:
    return str("~" / folder.relative_to(Path.home()) if folder.is_relative_to(Path.home()) else folder)
