"""Arrow keys move between controls by where they lie, so that a controller reaches all of them."""

import tkinter as tk
from collections.abc import Iterator
from functools import partial
from tkinter import ttk
from typing import TypeVar

from d4r_installer.window.sheet import Scrolled, Sheet
from d4r_installer.window.theme import pixels

Widget = TypeVar("Widget", bound=tk.Misc)

COLUMN = "Column"  # the class of a frame that Up and Down do not leave sideways

_ARROWS = {"Left": (0, -1), "Right": (0, 1), "Up": (1, -1), "Down": (1, 1)}  # the axis and the direction
_SCROLL_STEP = 90


def bind_keys(root: tk.Tk) -> None:
    """A widget keeps an arrow for itself by answering "break"."""
    for name, (axis, direction) in _ARROWS.items():
        root.bind(f"<{name}>", partial(_move, root, axis, direction))
    for event in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
        root.bind(event, _wheel)
    root.bind_class("TButton", "<Return>", "%W invoke")
    root.bind_class("TButton", "<Button-1>", "+focus %W")
    root.bind("<KP_Enter>", "event generate %W <Return>")
    root.bind("<Tab>", lambda _: root.after_idle(_follow, root))
    root.bind_class("TEntry", "<Key>", lambda _: _follow(root), add=True)
    # These widgets use an arrow until they reach their end.
    root.bind_class("TEntry", "<Left>", "if {[%W index insert]} {ttk::entry::Move %W prevchar; break}")
    root.bind_class(
        "TEntry", "<Right>", "if {[%W index insert] < [%W index end]} {ttk::entry::Move %W nextchar; break}"
    )
    for name, step in (("Up", "prev"), ("Down", "next")):
        script = f"if {{[%W {step} [%W focus]] ne {{}}}} {{ttk::treeview::Keynav %W {name.lower()}; break}}"
        root.bind_class("Treeview", f"<{name}>", script)


def controls(parent: tk.Misc) -> Iterator[tk.Misc]:
    """Those below a widget that can take the keyboard now."""
    for widget in shown(parent):
        if isinstance(widget, ttk.Button | ttk.Entry | ttk.Treeview):
            if widget.instate(["!disabled"]):
                yield widget
        elif isinstance(widget, tk.Canvas) and widget.cget("takefocus") == "1":
            yield widget


def is_chosen(widget: tk.Misc) -> bool:
    """Whether it is the lit one among its tabs or options."""
    return isinstance(widget, ttk.Button) and widget.instate(["selected"])


def is_shown(widget: tk.Misc) -> bool:
    """Whether it is on the page, even if Tk has yet to draw it."""
    parent = widget.master
    if parent is None or not (widget.winfo_exists() and widget.winfo_manager()):
        return False
    return parent.master is None or is_shown(parent)


def shown(parent: tk.Misc) -> Iterator[tk.Misc]:
    """Every widget below this one that is on the page."""
    for child in parent.winfo_children():
        if child.winfo_manager():
            yield child
            yield from shown(child)


def _move(root: tk.Tk, axis: int, direction: int, event: "tk.Event[tk.Misc]") -> None:
    """Up and Down scroll through text that has no control, before they leave it behind."""
    root.update_idletasks()
    here = event.widget
    if not (axis or in_view(here)):
        _follow(root)
        root.update_idletasks()
    ahead = {
        widget: distance
        for widget in controls(root)
        if (axis or in_view(widget)) and (distance := _distance(here, widget, axis, direction))
    }
    sheet = next((widget for widget in shown(root) if isinstance(widget, Sheet)), None)
    if axis and sheet and _across(_span(here, 0), _span(sheet, 0)) == 0:
        inside = {widget: ahead[widget] for widget in ahead if _around(widget, Sheet)}
        enters = _around(here, Sheet) or _distance(here, sheet, axis, direction)
        if enters and not any(map(in_view, inside)):
            scrolled = sheet.scroll(direction * pixels(root, _SCROLL_STEP))
            root.update_idletasks()
            if scrolled and not any(map(in_view, inside)):
                return
    if reachable := list(filter(in_view, ahead)):
        min(reachable, key=ahead.__getitem__).focus_set()
        _follow(root)


def _distance(here: tk.Misc, there: tk.Misc, axis: int, direction: int) -> tuple[int, int] | None:
    """None unless it lies that way. Up and Down take the next row of their column, at its chosen button."""
    (start, end), (other_start, other_end) = _span(here, axis), _span(there, axis)
    gap = other_start - end if direction > 0 else start - other_end
    if gap < 0:
        return None
    aside = _across(_span(here, 1 - axis), _span(there, 1 - axis))
    if not axis:
        return gap + 20 * aside, there.winfo_rooty()
    if _across(_span(_column(here), 0), _span(_column(there), 0)):
        return None
    return gap // pixels(here, 16), aside - 10_000 * is_chosen(there)


def _span(widget: tk.Misc, axis: int) -> tuple[int, int]:
    if axis:
        return widget.winfo_rooty(), widget.winfo_rooty() + widget.winfo_height()
    return widget.winfo_rootx(), widget.winfo_rootx() + widget.winfo_width()


def _across(first: tuple[int, int], second: tuple[int, int]) -> int:
    return max(0, first[0] - second[1], second[0] - first[1])


def _column(widget: tk.Misc) -> tk.Misc:
    while widget.master and widget.winfo_class() != COLUMN:
        widget = widget.master
    return widget


def _around(widget: tk.Misc | None, kind: type[Widget]) -> Widget | None:
    while widget and not isinstance(widget, kind):
        widget = widget.master
    return widget if isinstance(widget, kind) else None


def in_view(widget: tk.Misc) -> bool:
    """False if its sheet has scrolled it away."""
    sheet = _around(widget, Sheet)
    return not sheet or _across(_span(widget, 1), _span(sheet, 1)) == 0


def _follow(root: tk.Tk) -> None:
    widget = root.focus_lastfor()
    if widget and (sheet := _around(widget, Sheet)):
        sheet.reveal_row(widget)


def _wheel(event: "tk.Event[tk.Misc]") -> None:
    if not isinstance(event.widget, ttk.Treeview) and (view := _around(event.widget, Scrolled)):
        notches = {4: 1, 5: -1}.get(event.num, event.delta / 120)
        view.scroll(round(-notches * pixels(view, _SCROLL_STEP)))
