"""The window as a whole. It is drawn again whenever something that it shows has changed."""

import tkinter as tk
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tkinter import ttk

from d4r_installer.desired.options import Options
from d4r_installer.window import keys
from d4r_installer.window.games_view import GamesView
from d4r_installer.window.jobs import UPDATE, Jobs
from d4r_installer.window.library import Card, Library
from d4r_installer.window.pickers import pick_path
from d4r_installer.window.remedies import show_error
from d4r_installer.window.rows import Dialog, Row, button, tabs
from d4r_installer.window.settings_rows import Sections
from d4r_installer.window.sheet import Page, Rows, give_focus, has_focus
from d4r_installer.window.suite_pages import ABOUT, FAVOURITES, GAMES, STORAGE, SuitePages
from d4r_installer.window.theme import RULE, pixels, themed_root
from d4r_installer.window.worker import Worker
from d4r_runtime.tools.progress_bars import amount_done

_POLL_MS = 20
_PATIENCE = 0.3  # seconds
_KEYS = "Arrows move     Enter presses     Esc goes back"
_LIST_KEYS = "Up and Down pick a game     Left ticks it     Enter opens it     Typing searches"


class App:
    """`first` is the folder of a game to select."""

    def __init__(self, first: Path | None, options: Options) -> None:
        self.worker = Worker()
        self.library = Library(self.worker, options, [first] if first else [])
        self.library.refresh()  # the games are listed while Tk starts
        self.jobs = Jobs(self.worker, self.library)
        self.closing = False
        self._page, self._pages = GAMES, SuitePages(self.jobs, self.close)
        self._open_sections: set[str] = set()
        self._sections = Sections(self._open_sections, self._toggle_section)
        self._dialog: Dialog | None = None  # the one on the screen
        self._keyboard: tk.Misc | None = None  # where it was before that
        self._was_busy = False

        root = self.root = themed_root()
        self.worker.join(_PATIENCE)  # a quick listing spares drawing everything twice
        self._lay_out()
        self.games.reset(first)
        keys.bind_keys(root)
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.report_callback_exception = self._show_error
        root.bind("<Escape>", lambda _: self._back())
        root.bind("<Control-f>", lambda _: self.games.search.focus_set())
        root.bind("<F5>", lambda _: self._look_again())
        root.bind("<FocusIn>", lambda _: self._render_status())
        self.worker.deliver()
        self.render()
        self._poll()

    def close(self) -> None:
        """A running job is cancelled first, and the window stays until it has rolled back."""
        self.closing = True
        self.worker.cancel()

    def render(self) -> None:
        """Make the widgets show the present state."""
        before, self._dialog, self._was_busy = self._dialog, self.jobs.dialog, self.worker.busy
        if self._dialog and not before:
            self._keyboard = self.root.focus_lastfor()
        _show(self._question, bool(self._dialog))
        _show(self._top, not self._dialog)
        _show(self.games, not self._dialog and self._page == GAMES)
        _show(self._other, not self._dialog and self._page != GAMES)
        if self._dialog:
            if self._dialog is not before:
                self._question.ask(self._dialog)
        else:
            self._render_page()
            self._keep_keyboard(self._keyboard if before else self.root.focus_lastfor())
        self._render_status()

    def _lay_out(self) -> None:
        root, px = self.root, partial(pixels, self.root)
        self._top, bottom = (
            ttk.Frame(root, padding=(px(20), px(10))),
            ttk.Frame(root, padding=(px(20), px(4))),
        )
        self.games = GamesView(root, self.jobs, self._sections, self.render)
        self._other, self._question = Page(root), Page(root, above=48, hint_style="detail")
        self._top.grid(row=0, sticky="ew")
        for body in (self.games, self._other, self._question):
            body.grid(row=2, sticky="nsew")
        bottom.grid(row=4, sticky="ew")
        for row in (1, 3):
            tk.Frame(root, background=RULE, height=1).grid(row=row, sticky="ew")
        root.rowconfigure(2, weight=1)
        root.columnconfigure(0, weight=1)

        ttk.Label(self._top, text="d4r", style="title.TLabel").pack(side="left", padx=(0, px(24)))
        self._tabs, self._tools = Rows(self._top), Rows(self._top)
        self._gpu = ttk.Label(self._top, style="quiet.TLabel")
        self._tabs.pack(side="left")
        self._tools.pack(side="right", padx=(px(16), 0))
        self._gpu.pack(side="right")

        self._status = ttk.Label(bottom, style="quiet.TLabel", width=1)
        self._keys = ttk.Label(bottom, style="quiet.TLabel")
        self._bar = ttk.Progressbar(bottom, length=px(280), maximum=1)
        self._cancel = ttk.Button(bottom, text="Cancel (Esc)", command=self.worker.cancel)
        for column, widget in enumerate((self._status, self._keys, self._bar, self._cancel)):
            widget.grid(row=0, column=column, sticky="ew", padx=(px(16) if column else 0, 0))
        bottom.columnconfigure(0, weight=1)
        bottom.rowconfigure(0, minsize=self._cancel.winfo_reqheight())

    def _poll(self) -> None:
        if self.closing and not self.worker.busy:
            self.worker.cancel()
            self.games.covers.close()
            self.root.destroy()
            return
        self.root.after(_POLL_MS, self._poll)
        if self.worker.deliver() or self._was_busy != self.worker.busy:
            self.render()
        elif self.worker.busy:
            self._render_status()

    def _render_page(self) -> None:
        idle = not self.worker.busy
        add = partial(pick_path, self.jobs, "The game's folder", self._add)
        tools = [button("Add a folder", add, main=self._is_empty)]
        if stale := [card for card in self.library.cards.values() if card.update]:
            tools.insert(0, button(f"Update all ({len(stale)})", partial(self._update_all, stale)))
        self._tabs.show([tabs((GAMES, FAVOURITES, STORAGE, ABOUT), self._page, self._open_page)])
        self._tools.show([Row(controls=tuple(tools))], idle)
        self._gpu.configure(text=self.library.gpu)
        if self._page == GAMES:
            self.games.render(self._pages.banner())
            return
        pages: dict[str, Callable[[], list[Row]]] = {
            FAVOURITES: partial(self._pages.favourites, self._sections),
            STORAGE: self._pages.storage,
            ABOUT: self._pages.about,
        }
        self._other.sheet.show(self._page, pages[self._page](), idle)

    def _render_status(self) -> None:
        step, working = self.worker.step, self.worker.busy and not self._dialog
        for widget, shown in ((self._bar, working), (self._cancel, working), (self._keys, not working)):
            _show(widget, shown)
        self._keys.configure(text=_LIST_KEYS if has_focus(self.games.list.canvas) else _KEYS)
        if step and step.total:
            self._bar.configure(mode="determinate", value=step.done / step.total)
        elif working:
            self._bar.configure(mode="indeterminate")
            self._bar.step(_POLL_MS / 1000)
        text = "" if self._dialog else self.jobs.summary()
        if working and step:
            text = f"{step.label}: {amount_done(step)}" if step.in_bytes else step.label
        elif working:
            text = "Working…"
        elif not (text or self.library.settled or self._dialog):
            text = "Checking your games…"
        self._status.configure(text=text, style="plain.TLabel" if working else "quiet.TLabel")

    def _keep_keyboard(self, widget: tk.Misc | None) -> None:
        """Some control always has it."""
        if not (widget and keys.is_shown(widget)):
            widget = self.games.list.canvas
            if self._page != GAMES:
                widget = next(tab for tab in self._tabs.views[0].widgets if tab.instate(["selected"]))
        if widget is self.games.list.canvas and self._is_empty:
            widget = self._tools.views[0].widgets[-1]
        if not has_focus(widget):
            give_focus(widget)

    @property
    def _is_empty(self) -> bool:
        return self.library.listed and not self.library.cards

    def _look_again(self) -> None:
        self.jobs.news = {}
        self.library.refresh()

    def _toggle_section(self, name: str) -> None:
        self._open_sections ^= {name}
        self.render()

    def _open_page(self, page: str) -> None:
        self._page = page
        self._pages.forget_sizes()
        self.render()

    def _add(self, folder: Path) -> None:
        self._page = GAMES
        self.games.reset(folder.resolve())
        self.library.added.add(folder)
        self.library.refresh()

    def _update_all(self, cards: list[Card]) -> None:
        """They are ticked, so that the pane shows what came of each."""
        self._page = GAMES
        self.games.reset()
        self.jobs.change(UPDATE, cards)
        self.games.list.tick(card.root for card in cards)

    def _back(self) -> None:
        """Esc: one step towards the plain list."""
        if self._dialog:
            self._dialog.buttons[-1].act()
        elif self.worker.busy:
            self.worker.cancel()
        else:
            if has_focus(self.games.list.canvas) or has_focus(self.games.search):
                self.games.reset()
            self._open_page(GAMES)
            self._keep_keyboard(self.games.list.canvas)

    def _show_error(self, _: object, error: BaseException, __: object) -> None:
        if not isinstance(error, Exception):
            self.close()  # Ctrl-C, in the terminal that started the window
            return
        show_error(self.jobs, "That did not work", error)


def _show(widget: tk.Widget, shown: bool) -> None:
    if shown:
        widget.grid()
    else:
        widget.grid_remove()
