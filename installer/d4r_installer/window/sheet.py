"""Draws rows, and scrolls them."""

import tkinter as tk
from collections.abc import Iterable, Iterator
from tkinter import ttk

from d4r_installer.window.rows import Control, Dialog, Row
from d4r_installer.window.theme import BACKGROUND, BODY, label, pixels

_STYLES = {
    "button": "TButton",
    "copy": "TButton",
    "main": "Accent.TButton",
    "option": "Toggle.TButton",
    "tab": "Tab.TButton",
    "switch": "Switch.TCheckbutton",
}
_SPACE_ABOVE = {"heading": 24, "strong": 14, "good": 14, "bad": 14}
_MENU_LINES, _PAGE_WIDTH = 12, 820


class RowView(ttk.Frame):
    """One row. Its widgets call whatever `row` holds when they are used."""

    def __init__(self, parent: tk.Misc, row: Row, hint_style: str) -> None:
        super().__init__(parent)
        self.row = row
        gap = pixels(self, 6)
        bar = ttk.Frame(self)
        self.widgets = [self._widget(bar, index, control) for index, control in enumerate(row.controls)]
        for index, widget in enumerate(self.widgets):
            stretches = not row.text and isinstance(widget, ttk.Entry | ttk.Treeview)
            widget.pack(side="left", fill="x", expand=stretches)
            if isinstance(widget, ttk.Treeview) and len(row.controls[index].items) > _MENU_LINES:
                scrollbar = ttk.Scrollbar(bar, command=widget.yview)
                scrollbar.pack(side="left", fill="y")
                widget.configure(yscrollcommand=scrollbar.set)
        if not row.text:
            bar.pack(fill="x")
            return
        self.columnconfigure(0, weight=1)
        label(self, row.text, row.style).grid(row=0, column=0, sticky="ew")
        wide = len(row.controls) > 2  # a hint beside so many would be a narrow strip
        if row.hint:
            label(self, row.hint, hint_style).grid(
                row=1, column=0, columnspan=1 + wide, sticky="new", pady=(gap // 3, 0)
            )
            self.rowconfigure(1, weight=1)
        if row.controls:
            bar.grid(row=0, column=1, rowspan=1 if wide or not row.hint else 2, sticky="n", padx=(2 * gap, 0))

    def follow(self, row: Row, enabled: bool) -> None:
        """Take over an equal row, whose switches may stand otherwise."""
        self.row = row
        for widget, control in zip(self.widgets, row.controls, strict=True):
            widget.state(["selected" if control.on else "!selected", "!disabled" if enabled else "disabled"])

    def _widget(self, parent: tk.Misc, index: int, control: Control) -> ttk.Widget:
        def act(*text: str) -> None:
            self.row.controls[index].act(*text)

        def leave(text: str) -> None:
            self.row.controls[index].leave(text)

        if control.kind == "entry":
            entry = ttk.Entry(parent, width=16, font=BODY)
            entry.insert(0, control.label)
            entry.bind("<Return>", lambda _: act(entry.get().strip()))
            entry.bind("<FocusOut>", lambda _: leave(entry.get().strip()))
            return entry
        if control.kind == "menu":
            menu = ttk.Treeview(parent, show="tree", selectmode="browse", height=_MENU_LINES)
            for number, item in enumerate(control.items):
                menu.insert("", "end", str(number), text=item)
            menu.focus("0")
            menu.selection_set("0")
            for event in ("<Return>", "<Double-1>"):
                menu.bind(event, lambda _: act(control.items[int(menu.focus())]))
            return menu
        pressed = ttk.Button(parent, text=control.label, style=_STYLES[control.kind], width=0, command=act)
        if control.kind == "copy":
            pressed.configure(command=lambda: self._copy(pressed, "\n".join(control.items)))
        return pressed

    def _copy(self, pressed: ttk.Button, text: str) -> None:
        self.clipboard_clear()
        self.clipboard_append(text)
        pressed.configure(text="Copied")


class Rows(ttk.Frame):
    """Rows, one below the other."""

    def __init__(self, parent: tk.Misc, hint_style: str = "quiet") -> None:
        super().__init__(parent)
        self.views: list[RowView] = []
        self._hint_style = hint_style

    def show(self, rows: Iterable[Row], enabled: bool = True) -> None:
        """A row that is there already keeps its widgets, and with them the keyboard."""
        spare, views = list(self.views), []
        had_focus = next((place for place, widget in self.places() if has_focus(widget)), None)
        for row in rows:
            if view := next((view for view in spare if view.row == row), None):
                spare.remove(view)
            views.append(view or RowView(self, row, self._hint_style))
            views[-1].follow(row, enabled)
        if views == self.views:
            return
        for view in self.views:
            view.pack_forget()
        for view in spare:
            view.destroy()
        for view in views:
            above = 0 if view is views[0] else _SPACE_ABOVE.get(view.row.style, 8)
            view.pack(fill="x", pady=(pixels(self, above), 0))
            view.lift()  # Tab goes by this order
        self.views = views
        self.configure(height=1)  # without rows, a frame would keep its last size
        if widget := dict(self.places()).get(had_focus or ("", -1)):
            give_focus(widget)

    def places(self) -> Iterator[tuple[tuple[str, int], ttk.Widget]]:
        """Each control, by its row's text and its place in that row."""
        for view in self.views:
            for index, widget in enumerate(view.widgets):
                yield (view.row.text, index), widget


class Scrolled(ttk.Frame):
    """A canvas whose scroll bar shows only while there is more to see."""

    def __init__(self, parent: tk.Misc) -> None:
        super().__init__(parent)
        self.canvas = tk.Canvas(self, background=BACKGROUND, highlightthickness=0, width=1, height=1)
        self._bar = ttk.Scrollbar(self, command=self.canvas.yview)
        self._height = 0
        self.canvas.configure(yscrollcommand=self._scrolled, yscrollincrement=1)
        self.canvas.grid(row=0, column=0, sticky="nsew")
        self.rowconfigure(0, weight=1)
        self.columnconfigure(0, weight=1)
        self.bar_width = self._bar.winfo_reqwidth() + pixels(self, 4)
        self.columnconfigure(1, minsize=self.bar_width)
        self.canvas.bind("<Configure>", lambda _: self.hold(self._height))

    @property
    def top(self) -> int:
        """How much of the content lies above the view."""
        return int(self.tk.getdouble(self.tk.call(self.canvas, "canvasy", 0)))

    def hold(self, height: int) -> None:
        """Say how tall the content is."""
        self._height = height
        self.canvas.configure(scrollregion=(0, 0, 0, max(height, self.canvas.winfo_height())))

    def scroll(self, distance: int) -> bool:
        """Returns whether there was more in that direction."""
        before = self.top
        self.canvas.yview_scroll(distance, "units")
        return self.top != before

    def reveal(self, top: int, bottom: int) -> None:
        """Scroll as little as brings this stretch of the content into view."""
        self.scroll(max(0, bottom - self.top - self.canvas.winfo_height()))
        self.scroll(min(0, top - self.top))

    def _scrolled(self, first: float, last: float) -> None:
        self._bar.set(first, last)
        if self._height > self.canvas.winfo_height():
            self._bar.grid(row=0, column=1, sticky="nse")
        else:
            self._bar.grid_remove()


class Sheet(Scrolled):
    """A page of rows."""

    def __init__(self, parent: tk.Misc, hint_style: str = "quiet") -> None:
        super().__init__(parent)
        self.rows = Rows(self.canvas, hint_style)
        self._subject: object = None
        window = self.canvas.create_window(0, 0, window=self.rows, anchor="nw")
        self.rows.bind("<Configure>", lambda event: self.hold(event.height))
        self.rows.bind("<Configure>", lambda event: self.canvas.configure(height=event.height), add=True)
        self.canvas.bind(
            "<Configure>", lambda event: self.canvas.itemconfigure(window, width=event.width), add=True
        )

    def show(self, subject: object, rows: Iterable[Row], enabled: bool = True) -> None:
        """A new `subject` is shown from the top."""
        self.rows.show(rows, enabled)
        if subject != self._subject:
            self._subject = subject
            self.canvas.yview_moveto(0)

    def reveal_row(self, widget: tk.Misc) -> None:
        """Bring the row of one of its controls into view."""
        for view in self.rows.views:
            if widget in view.widgets:
                self.reveal(view.winfo_y(), view.winfo_y() + view.winfo_height())


class Page(ttk.Frame):
    """A column in the middle of the window: a title, a sheet, and buttons that stay in view."""

    def __init__(self, parent: tk.Misc, above: int = 16, hint_style: str = "quiet") -> None:
        super().__init__(parent, padding=(0, pixels(parent, above), 0, pixels(parent, 16)))
        column = ttk.Frame(self)  # as tall as what it holds, or else as the window
        column.pack()
        self.title, self.sheet, self.buttons = Rows(column), Sheet(column, hint_style), Rows(column)
        self.title.grid(row=0, sticky="ew")
        self.sheet.grid(row=1, sticky="nsew", pady=(pixels(self, 12), pixels(self, 16)))
        self.buttons.grid(row=2, sticky="w")
        column.columnconfigure(0, minsize=pixels(self, _PAGE_WIDTH))
        column.rowconfigure(1, weight=1)

    def ask(self, dialog: Dialog) -> None:
        """The keyboard goes to the main button, or else to the first choice."""
        self.title.show([Row(dialog.title, style="title")])
        self.sheet.show(dialog, dialog.rows)
        self.buttons.show([Row(controls=tuple(dialog.buttons))])
        buttons = self.buttons.views[0].widgets
        main = [widget for widget, each in zip(buttons, dialog.buttons, strict=True) if each.kind == "main"]
        choices = [widget for _, widget in self.sheet.rows.places() if not isinstance(widget, ttk.Entry)]
        give_focus([*main, *choices, *buttons][0])


def give_focus(widget: tk.Misc) -> None:
    """Tk would put it off for a widget that it has not laid out yet."""
    widget.update_idletasks()
    widget.focus_set()


def has_focus(widget: tk.Misc) -> bool:
    """Whether it has the keyboard, or will have once the window is in front again."""
    return widget.focus_lastfor() is widget
