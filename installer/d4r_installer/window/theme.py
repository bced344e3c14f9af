"""Colours, fonts and scale."""

import contextlib
import ctypes
import sys
import tkinter as tk
from tkinter import font, ttk

import sv_ttk

BACKGROUND = "#1c1c1c"
COLOURS = {"plain": "#fafafa", "quiet": "#a8a8a8", "good": "#6ccb5f", "warning": "#fcc64d", "bad": "#ff8a8a"}
BODY, STRONG, TITLE = "SunValleyBodyFont", "SunValleyBodyStrongFont", "SunValleySubtitleFont"

_SELECTED = "#2b4a5e"
_SIZE = (1180, 700)  # with a title bar and a panel, this fits a Steam Deck's 1280x800
_SMALLEST = (940, 540)


def themed_root() -> tk.Tk:
    if sys.platform == "win32":
        # Otherwise Windows stretches a picture of the window, and blurs it.
        with contextlib.suppress(OSError, AttributeError):
            ctypes.WinDLL("shcore").SetProcessDpiAwareness(1)
    root = tk.Tk(className="d4r-suite")
    root.title("d4r-suite")
    sv_ttk.set_theme("dark", root)
    root.update_idletasks()
    _scale_fonts(root)
    ttk.Style(root).configure("Treeview", rowheight=pixels(root, 32))
    ttk.Style(root).map("Treeview", background=[("selected", _SELECTED)])
    screen = (root.winfo_screenwidth(), root.winfo_screenheight() - pixels(root, 80))
    width, height = (min(pixels(root, wanted), room) for wanted, room in zip(_SIZE, screen, strict=True))
    root.geometry(f"{width}x{height}")
    root.minsize(min(width, pixels(root, _SMALLEST[0])), min(height, pixels(root, _SMALLEST[1])))
    root.bind_class("TButton", "<Return>", "%W invoke")
    return root


def pixels(widget: tk.Misc, at_96_dpi: int) -> int:
    return round(at_96_dpi * max(1.0, widget.winfo_fpixels("1i") / 96))


def _scale_fonts(root: tk.Tk) -> None:
    """The theme states its fonts in pixels, and names a family that only Windows 11 has."""
    family = font.nametofont("TkDefaultFont", root).actual("family")
    for name in font.names(root):
        if name.startswith("SunValley"):
            themed = font.nametofont(name, root)
            weight = "bold" if name in (STRONG, TITLE) else "normal"
            root.tk.call("font", "configure", name, "-family", family, "-weight", weight)
            themed.configure(size=-pixels(root, abs(themed.cget("size"))))
