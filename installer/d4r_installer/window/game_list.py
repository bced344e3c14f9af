"""The table of games. It draws only the rows in view, so its speed does not depend on their number."""

import tkinter as tk
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tkinter import font, ttk

from d4r_installer.window.covers import Covers
from d4r_installer.window.library import Card
from d4r_installer.window.sheet import Scrolled, has_focus
from d4r_installer.window.theme import BODY, COLOURS, FOCUSED, SELECTED, SMALL, pixels

_ROW, _BOX, _COVER, _COVER_LEFT, _NAME_LEFT = 56, 16, 32, 40, 84
_SHIFT, _CONTROL = 1, 4

# Each column's distance from the right edge, and its text. The name takes what they leave.
COLUMNS: dict[str, tuple[int, Callable[[Card], str]]] = {
    "Launcher": (344, lambda card: card.launcher),
    "DLSS": (258, lambda card: "Yes" if card.overview.game.dlss else ""),
    "d4r": (206, lambda card: card.version),
    "State": (130, lambda card: card.state.word),
}


class GameList(Scrolled):
    """The games that are ticked are selected, or else the one under the cursor."""

    def __init__(self, parent: tk.Misc, covers: Covers, changed: Callable[[], None]) -> None:
        super().__init__(parent)
        self.cards: list[Card] = []
        self.ticked: set[Path] = set()
        self.cursor: Path | None = None
        self.empty = ""  # what it says without a game
        self._covers, self._changed = covers, changed
        self._drawing = ""
        self._order: str | None = None
        self._row = pixels(self, _ROW)
        self._font = font.nametofont(BODY, self)

        self.headings = ttk.Frame(parent, height=pixels(self, 28))
        for title in ("Game", *COLUMNS):
            heading = ttk.Label(self.headings, text=title, style="quiet.TLabel", cursor="hand2")
            heading.bind("<Button-1>", partial(self._sort_by, title))
            if title in COLUMNS:
                heading.place(relx=1, x=-pixels(self, COLUMNS[title][0]) - self.bar_width, y=pixels(self, 4))
            else:
                heading.place(x=pixels(self, _COVER_LEFT), y=pixels(self, 4))

        self.canvas.configure(takefocus=1)
        for key, rows in {"Up": -1, "Down": 1, "Prior": -8, "Next": 8, "Home": -99999, "End": 99999}.items():
            self.canvas.bind(f"<{key}>", partial(self._step, rows))
        for key in ("<Left>", "<space>"):
            self.canvas.bind(key, self._tick_here)
        self.canvas.bind("<Control-a>", lambda _: self.tick(card.root for card in self.cards))
        self.canvas.bind("<Button-1>", self._click)
        for event in ("<Configure>", "<FocusIn>", "<FocusOut>"):
            self.canvas.bind(event, lambda _: self._draw(), add=True)

    @property
    def selected(self) -> list[Card]:
        """What the buttons act on. A game that the search hides is never among them."""
        ticked = [card for card in self.cards if card.root in self.ticked]
        return ticked or [card for card in self.cards if card.root == self.cursor]

    def show(self, cards: Iterable[Card]) -> None:
        """The cursor stays on its game, if that is still there."""
        self.cards = sorted(cards, key=lambda card: card.name.casefold())
        if self._order in COLUMNS:
            text = COLUMNS[self._order][1]
            self.cards.sort(key=lambda card: (not text(card), text(card)))
        roots = [card.root for card in self.cards]
        self.ticked &= set(roots)
        if roots and self.cursor not in roots:
            self.cursor = roots[0]
            self.canvas.yview_moveto(0)
        self.hold(len(self.cards) * self._row)
        self._draw()

    def tick(self, roots: Iterable[Path]) -> None:
        """Tick these, and no others."""
        self.ticked = set(roots)
        self._changed()

    def go_to(self, root: Path) -> None:
        """Put the cursor on a game that is listed."""
        self.cursor = root
        self.reveal(self._index * self._row, (self._index + 1) * self._row)
        self._changed()

    @property
    def _index(self) -> int:
        return next((index for index, card in enumerate(self.cards) if card.root == self.cursor), 0)

    def _sort_by(self, title: str, _: object) -> None:
        self._order = title
        self._changed()

    def _step(self, rows: int, _: object) -> str | None:
        """Up from the first row leaves the list."""
        if not self.cards or (rows == -1 and self._index == 0):
            return None
        self.go_to(self.cards[max(0, min(len(self.cards) - 1, self._index + rows))].root)
        return "break"

    def _tick_here(self, _: object) -> str:
        self.tick(self.ticked ^ {self.cursor} if self.cursor else ())
        return "break"

    def _click(self, event: "tk.Event[tk.Canvas]") -> None:
        self.canvas.focus_set()
        index, keys = (self.top + event.y) // self._row, int(event.state)
        if index >= len(self.cards):
            return
        root = self.cards[index].root
        if keys & _SHIFT:
            first, last = sorted((index, self._index))
            self.ticked |= {card.root for card in self.cards[first : last + 1]}
        elif keys & _CONTROL:
            self.ticked = {card.root for card in self.selected} ^ {root}
        elif event.x < pixels(self, _COVER_LEFT):
            self.ticked ^= {root}
        else:
            self.ticked = set()
        self.go_to(root)

    def _scrolled(self, first: float, last: float) -> None:
        super()._scrolled(first, last)
        self._draw()

    def _draw(self) -> None:
        """Once, however many things have asked for it."""
        self._drawing = self._drawing or self.after_idle(self._draw_now)

    def _draw_now(self) -> None:
        canvas, self._drawing = self.canvas, ""
        canvas.delete("all")
        first = self.top // self._row
        shown = self.cards[first : first + canvas.winfo_height() // self._row + 2]
        for index, card in enumerate(shown, first):
            self._draw_row(card, index * self._row)
        if not shown:
            middle = canvas.winfo_width() // 2
            canvas.create_text(
                middle, 2 * self._row, text=self.empty, fill=COLOURS["quiet"], font=BODY, justify="center"
            )

    def _draw_row(self, card: Card, top: int) -> None:
        canvas, px = self.canvas, partial(pixels, self)
        right, middle = canvas.winfo_width(), top + self._row // 2
        ticked, accent = card.root in self.ticked, COLOURS["accent"]
        if card.root == self.cursor and has_focus(canvas):
            edges = (1, top + 1, right - 1, top + self._row - 1)
            canvas.create_rectangle(edges, fill=FOCUSED, outline=COLOURS["plain"], width=2)
        elif ticked or (card.root == self.cursor and not self.ticked):
            canvas.create_rectangle(0, top + 1, right, top + self._row - 1, fill=SELECTED, width=0)

        x, y, side = px(12), middle - px(_BOX) // 2, px(_BOX)
        canvas.create_rectangle(x, y, x + side, y + side, fill=accent if ticked else "", outline="#8a8a8a")
        if ticked:
            tick = [
                (x + side * across, y + side * down)
                for across, down in ((0.2, 0.5), (0.42, 0.75), (0.82, 0.27))
            ]
            canvas.create_line(tick, fill="black", width=px(2))
        canvas.create_image(px(_COVER_LEFT), middle, image=self._covers.of(card, px(_COVER)), anchor="w")

        word, style, _ = card.state
        write = partial(canvas.create_text, anchor="w", font=SMALL, fill=COLOURS["quiet"])
        room = right - px(COLUMNS["Launcher"][0] + _NAME_LEFT + 12)
        write(px(_NAME_LEFT), middle, text=self._fitted(card.name, room), font=BODY, fill=COLOURS["plain"])
        for title in ("Launcher", "DLSS", "d4r"):
            offset, text = COLUMNS[title]
            write(right - px(offset), middle, text=self._fitted(text(card), px(84)))
        write(right - px(COLUMNS["State"][0]), middle, text=word, font=BODY, fill=COLOURS[style])

    def _fitted(self, text: str, room: int) -> str:
        text = " ".join(text.split())
        if (width := self._font.measure(text)) <= room:
            return text
        return text[: max(1, len(text) * room // width - 2)].rstrip() + "…"
