"""The searchable list of games."""

import tkinter as tk
from collections.abc import Callable, Iterable
from pathlib import Path
from tkinter import ttk

from d4r_installer.games.game import mentions
from d4r_installer.window.standing import Standing, State
from d4r_installer.window.theme import COLOURS, pixels

STATE_STYLES = {
    State.NOT_INSTALLED: "quiet",
    State.ANTI_CHEAT: "bad",
    State.UNCHECKED: "plain",
    State.HEALTHY: "good",
    State.NEEDS_REPAIR: "bad",
    State.UPDATE_AVAILABLE: "warning",
}


class GameList(ttk.Frame):
    def __init__(self, parent: tk.Misc, on_select: Callable[[], None]) -> None:
        super().__init__(parent)
        self._games: dict[str, Standing] = {}  # by root folder, which is also each row's id
        self._on_select = on_select
        self.selected: Standing | None = None

        gap = pixels(self, 8)
        ttk.Label(self, text="Search").grid(row=0, column=0, padx=(0, gap))
        self.search = ttk.Entry(self)
        self.search.grid(row=0, column=1, columnspan=2, sticky="ew")
        self.search.bind("<KeyRelease>", lambda _: self._fill())

        self.tree = ttk.Treeview(self, columns=("state",), selectmode="browse")
        self.tree.heading("#0", text="Game", anchor="w")
        self.tree.heading("state", text="State", anchor="w")
        self.tree.column("#0", width=pixels(self, 240))
        self.tree.column("state", width=pixels(self, 135), stretch=False)
        for style, colour in COLOURS.items():
            self.tree.tag_configure(style, foreground=colour)
        bar = ttk.Scrollbar(self, command=self.tree.yview)
        self.tree.configure(yscrollcommand=bar.set)
        self.tree.grid(row=1, column=0, columnspan=2, sticky="nsew", pady=gap)
        bar.grid(row=1, column=2, sticky="ns", pady=gap)
        self.tree.bind("<<TreeviewSelect>>", lambda _: self._follow_selection())
        self.search.bind("<Down>", lambda _: self.tree.focus_set())
        self.rowconfigure(1, weight=1)
        self.columnconfigure(1, weight=1)

    def show(self, games: Iterable[Standing], prefer: Path | None = None) -> None:
        """`prefer` selects the game in that folder, in place of the one that is selected."""
        self._games = {str(game.root): game for game in games}
        wanted = (game for game in self._games.values() if prefer and prefer.is_relative_to(game.root))
        self._fill(next(wanted, None))

    def change(self, game: Standing) -> None:
        self.show((self._games | {str(game.root): game}).values())

    def _fill(self, prefer: Standing | None = None) -> None:
        words, current = self.search.get().strip(), prefer or self.selected
        self.tree.delete(*self.tree.get_children())
        for row, game in self._games.items():
            if not words or mentions(game.name, words):
                self.tree.insert(
                    "", "end", row, text=game.name, values=[game.state], tags=STATE_STYLES[game.state]
                )
        if rows := self.tree.get_children():
            row = str(current.root) if current and str(current.root) in rows else rows[0]
            self.tree.selection_set([row])
            self.tree.focus(row)
            self.tree.see(row)
        self._follow_selection()

    def _follow_selection(self) -> None:
        selected = next((self._games[row] for row in self.tree.selection()), None)
        if selected != self.selected or not selected:
            self.selected = selected
            self._on_select()
