"""What a page is made of. These are plain values, so any thread can make them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

Style = Literal["plain", "strong", "heading", "title", "quiet", "good", "accent", "warning", "bad"]


@dataclass(frozen=True, slots=True)
class Control:
    """Something to press or to type into. Two that are equal can share a widget."""

    kind: Literal["button", "main", "option", "tab", "switch", "entry", "menu", "copy"]
    label: str  # for an entry, its value
    act: Callable[..., object] = field(compare=False)  # an entry and a menu pass their text
    on: bool = field(default=False, compare=False)
    items: tuple[str, ...] = ()  # a menu's lines, or those to copy
    leave: Callable[[str], object] = field(default=lambda _: None, compare=False)  # an entry, without Enter


@dataclass(frozen=True, slots=True)
class Row:
    """A line of text with controls beside it, and a hint below."""

    text: str = ""
    hint: str = ""
    style: Style = "plain"
    controls: tuple[Control, ...] = ()


class Dialog(NamedTuple):
    """A page that takes the place of the others until it is answered. Esc presses its last button."""

    title: str
    rows: list[Row]
    buttons: list[Control]


def button(label: str, act: Callable[[], object], *, main: bool = False) -> Control:
    """`main` marks the obvious next step."""
    return Control("main" if main else "button", label, act)


def copy_button(text: str) -> Control:
    """It puts text on the clipboard."""
    return Control("copy", "Copy", lambda: None, items=(text,))


def setting(title: str, hint: str, *controls: Control) -> Row:
    """A row that names its controls."""
    return Row(title, hint, "strong", controls)


def switch(on: bool, change: Callable[[bool], object]) -> Control:
    """It shows `on`, and moves only once a later page says otherwise."""
    return Control("switch", "", partial(change, not on), on)


def options(labels: Mapping[str, str], chosen: str | None, change: Callable[[str], object]) -> list[Control]:
    """A button for each value, of which one is lit."""
    return [Control("option", text, partial(change, key), key == chosen) for key, text in labels.items()]


def tabs(names: Iterable[str], chosen: str, change: Callable[[str], object]) -> Row:
    """The same for what is shown, and not for a setting."""
    return Row(controls=tuple(Control("tab", name, partial(change, name), name == chosen) for name in names))


def lines(texts: Iterable[str], style: Style = "plain") -> list[Row]:
    """A row for each text."""
    return [Row(text, style=style) for text in texts]


def as_text(rows: Iterable[Row]) -> str:
    """What Copy puts on the clipboard."""
    return "\n".join(text for row in rows for text in (row.text, row.hint) if text)
