"""Uses the real window as a player does: by its keys, and by what stands on the screen."""

import os
import re
import threading
import time
from pathlib import Path
from tkinter import ttk

from PIL import ImageGrab

from d4r_installer.window import keys
from d4r_installer.window.app import App
from d4r_installer.window.sheet import RowView

_CLOSED = []
"""Keeps old windows from the garbage collector: Tk aborts if another thread frees one."""


class Screen:
    """With D4R_SCREENSHOTS set to a folder, `look` saves the screen there."""

    def __init__(self, options, first=None):
        self.app = App(first, options)
        self.root = self.app.root
        self.root.geometry("1280x800+0+0")
        self.root.update()
        self.app.games.list.canvas.focus_force()  # a window manager would
        self.wait()

    def close(self):
        if not self.app.closing:
            self.app.close()
            self.root.mainloop()
        self.app.worker.join()
        for thread in _looking_for_updates():
            thread.join()
        _CLOSED.append(self)

    def wait(self, until=None):
        """By default, until the window wants an answer or has nothing left to do."""
        app = self.app
        until = until or (lambda: app.jobs.dialog or (app.library.settled and not _looking_for_updates()))
        app.worker.deliver()
        while not until():
            self.root.update()
            time.sleep(0.002)
        app.worker.deliver()
        app.render()
        self.root.update()

    def key(self, *names):
        for name in names:
            self.root.focus_get().event_generate(f"<{name}>")
            self.root.update()

    def press(self, label, row=None, wait=True):
        """Enter, on a button that can be pressed now. A switch has no label, only a row."""
        self.control(label, row).focus_set()
        self.root.update()
        if wait:
            self.enter()
        else:
            self.key("Return")

    def walk(self, arrow, label):
        """Press an arrow until a button has the keyboard."""
        for _ in range(20):
            if self.focus == label:
                return
            self.key(arrow)
        raise AssertionError(f"{arrow} does not lead to {label!r}")

    def enter(self):
        """Press whatever has the keyboard."""
        dialog = self.app.jobs.dialog
        self.key("Return")
        self.wait(lambda: not dialog or self.app.jobs.dialog is not dialog)
        self.wait()

    def switch(self, row):
        self.press("", row)

    def type(self, text, row="", then="Return"):
        entry = next(widget for widget in self._controls(row) if isinstance(widget, ttk.Entry))
        entry.delete(0, "end")
        entry.insert(0, str(text))
        entry.focus_set()
        self.root.update()
        self.key(then)
        self.wait()

    def pick(self, *names):
        """Put the cursor on a game, or tick several."""
        games = self.app.games.list
        games.canvas.focus_set()
        self.root.update()
        self.key("Escape")
        for name in names:
            self.key("Home", *["Down"] * [card.name for card in games.cards].index(name))
            self.key(*["Left"] * (len(names) > 1))

    def control(self, label, row=None):
        found = [w for w in self._controls(row) if isinstance(w, ttk.Button) and w.cget("text") == label]
        assert found, f"there is no {label!r} to press in:\n{self.text}"
        return found[-1]

    def is_on(self, row, label=""):
        return self.control(label, row).instate(["selected"])

    @property
    def focus(self):
        """The label of the button that has the keyboard, or else its row's text."""
        widget = self.root.focus_get()
        return (
            widget.cget("text") or widget.master.master.row.text if isinstance(widget, ttk.Button) else None
        )

    @property
    def text(self):
        return "\n".join(str(label.cget("text")) for label in self._labels())

    @property
    def colours(self):
        return {str(label.cget("style")).removesuffix(".TLabel") for label in self._labels()}

    @property
    def states(self):
        return {card.name: card.state.word for card in self.app.games.list.cards}

    def look(self, name):
        assert not re.search(r"\s--\w|`d4r-", self.text), f"a flag is on the screen:\n{self.text}"
        assert keys.in_view(self.root.focus_get()), "the keyboard is out of sight"
        if folder := os.environ.get("D4R_SCREENSHOTS"):
            self.app.games.covers.join()
            self.wait(lambda: True)
            self.root.update()
            ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(Path(folder, f"{name}.png"))

    def _labels(self):
        return [widget for widget in keys.shown(self.root) if isinstance(widget, ttk.Label)]

    def _controls(self, row):
        for widget in keys.controls(self.root):
            view = widget.master.master
            if row is None or (isinstance(view, RowView) and view.row.text == row):
                yield widget


def _looking_for_updates():
    return [thread for thread in threading.enumerate() if thread.name == "d4r-updates"]
