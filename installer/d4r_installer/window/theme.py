"""Colours, fonts and scale."""

import contextlib
import ctypes
import functools
import sys
import tkinter as tk
from tkinter import font, ttk

import sv_ttk

BACKGROUND, RULE, SELECTED, FOCUSED = "#1c1c1c", "#303030", "#2b2f33", "#21445a"
COLOURS = {
    **dict.fromkeys(("plain", "strong", "heading", "title"), "#fafafa"),
    "quiet": "#b0b0b0",
    "detail": "#d0d0d0",
    "good": "#6ccb5f",
    "accent": "#57c8ff",
    "warning": "#fcc64d",
    "bad": "#ff8a8a",
}
SMALL, BODY, STRONG = "SunValleyCaptionFont", "SunValleyBodyFont", "SunValleyBodyStrongFont"
HEADING, TITLE = "SunValleyBodyLargeFont", "SunValleySubtitleFont"

_FONTS = {
    SMALL: (13, "normal"),
    BODY: (15, "normal"),
    STRONG: (15, "bold"),
    HEADING: (17, "bold"),
    TITLE: (23, "bold"),
}
_STYLE_FONTS = {"strong": STRONG, "heading": HEADING, "title": TITLE, "quiet": SMALL}
_BUTTONS = ("TButton", "Accent.TButton", "Toggle.TButton")
_PICTURE_WIDTH = 120
_SIZE = (1280, 800)
_SMALLEST = (1140, 560)
_TITLE_BAR_AND_PANEL = 80


def themed_root() -> tk.Tk:
    """The window, still empty."""
    if sys.platform == "win32":
        # Otherwise Windows stretches a picture of the window, and blurs it.
        with contextlib.suppress(OSError, AttributeError):
            ctypes.WinDLL("shcore").SetProcessDpiAwareness(1)
    root = tk.Tk(className="d4r-suite")
    root.title("d4r-suite")
    screen = (root.winfo_screenwidth(), root.winfo_screenheight() - pixels(root, _TITLE_BAR_AND_PANEL))
    width, height = (min(pixels(root, wanted), room) for wanted, room in zip(_SIZE, screen, strict=True))
    root.geometry(f"{width}x{height}")
    root.minsize(min(width, pixels(root, _SMALLEST[0])), min(height, pixels(root, _SMALLEST[1])))

    sv_ttk.set_theme("dark", root)
    # The theme states its fonts in pixels, and names a family that only Windows 11 has.
    family = font.nametofont("TkDefaultFont", root).actual("family")
    for name, (size, weight) in _FONTS.items():
        root.tk.call(
            "font", "configure", name, "-family", family, "-size", -pixels(root, size), "-weight", weight
        )
    # The theme would paint every label in one colour, each time that a style changes.
    root.unbind_class(root.winfo_class(), "<<ThemeChanged>>")
    root.configure(background=BACKGROUND)
    style = ttk.Style(root)
    style.configure(".", background=BACKGROUND, foreground=COLOURS["plain"], font=BODY, borderwidth=0)
    style.configure(".", selectbackground=FOCUSED, insertcolor=COLOURS["plain"], fieldbackground=BACKGROUND)
    for name, colour in COLOURS.items():
        style.configure(f"{name}.TLabel", foreground=colour, font=_STYLE_FONTS.get(name, BODY))
    for name in _BUTTONS:
        style.configure(name, padding=(pixels(root, 10), pixels(root, 2)))
    style.configure("Treeview", rowheight=pixels(root, 32))
    style.map("Treeview", background=[("selected", "focus", FOCUSED), ("selected", SELECTED)])
    _add_tabs(root, style)
    _add_rings(root, style)
    return root


def _picture(root: tk.Tk, height: int, *frames: tuple[str, int]) -> str:
    """Rectangles within each other, each with its colour and its distance from the edge."""
    name = str(root.tk.call("image", "create", "photo"))
    for colour, inset in frames:
        root.tk.call(name, "put", colour, "-to", inset, inset, _PICTURE_WIDTH - inset, height - inset)
    return name


def _add_rings(root: tk.Tk, style: ttk.Style) -> None:
    """A white ring around the control that has the keyboard. The theme's cannot be seen on a lit button."""
    height, line = pixels(root, 40), pixels(root, 2)
    plain = _picture(root, height, (BACKGROUND, 0))
    ring = _picture(root, height, (COLOURS["plain"], 0), (BACKGROUND, line))
    style.element_create(
        "Ring.face", "image", plain, ("focus", ring), border=line + 1, sticky="nsew", width=1, height=1
    )
    for name in (*_BUTTONS, "Switch.TCheckbutton"):
        style.layout(name, [("Ring.face", {"children": style.layout(name)})])


def _add_tabs(root: tk.Tk, style: ttk.Style) -> None:
    """A button that is underlined while it is selected. The theme has nothing so quiet."""
    height, edge = pixels(root, 34), pixels(root, 3)

    def picture(fill: str, outline: str, underline: bool) -> str:
        name = _picture(root, height, (outline, 0), (fill, pixels(root, 2)))
        if underline:
            root.tk.call(name, "put", COLOURS["accent"], "-to", 0, height - edge, _PICTURE_WIDTH, height)
        return name

    looks = {
        "focus": (FOCUSED, COLOURS["plain"]),
        "active": (SELECTED, SELECTED),
        "": (BACKGROUND, BACKGROUND),
    }
    states = [
        (f"{state} selected" if on else f"{state} !selected", picture(*look, on))
        for state, look in looks.items()
        for on in (True, False)
    ]
    style.element_create("Tab.face", "image", states[-1][1], *states, border=edge, sticky="nsew", width=1)
    style.layout(
        "Tab.TButton",
        [("Tab.face", {"children": [("Button.padding", {"children": [("Button.label", {})]})]})],
    )
    style.configure("Tab.TButton", padding=(pixels(root, 11), 0), foreground=COLOURS["quiet"])
    style.map("Tab.TButton", foreground=[(state, COLOURS["plain"]) for state in ("selected", "focus")])


@functools.lru_cache(256)
def pixels(widget: tk.Misc, at_96_dpi: int) -> int:
    """A length on this screen."""
    return round(at_96_dpi * max(1.0, widget.winfo_fpixels("1i") / 96))


def label(parent: tk.Misc, text: str = "", style: str = "plain") -> ttk.Label:
    """One that wraps at whatever width it is given."""
    widget = ttk.Label(parent, text=text, style=f"{style}.TLabel", width=1, wraplength=pixels(parent, 480))
    widget.bind("<Configure>", lambda event: widget.configure(wraplength=event.width))
    return widget
