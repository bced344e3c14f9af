"""A running job's progress, and the button that cancels it."""

import tkinter as tk
from collections.abc import Callable
from tkinter import ttk

from d4r_base.progress import Step
from d4r_installer.window.theme import COLOURS, pixels
from d4r_runtime.tools.progress_bars import amount_done

_KEYS = "Tab moves, Enter presses, Ctrl+F searches, Ctrl+Tab opens the settings, Esc cancels"


class StatusBar(ttk.Frame):
    def __init__(self, parent: tk.Misc, cancel: Callable[[], None]) -> None:
        super().__init__(parent)
        self.label = ttk.Label(self, foreground=COLOURS["quiet"])
        self._bar = ttk.Progressbar(self, length=pixels(self, 320), maximum=1)
        self.cancel = ttk.Button(self, text="Cancel", command=cancel)
        self.label.grid(row=0, column=0, sticky="w")
        self.columnconfigure(0, weight=1)
        self.rowconfigure(0, minsize=self.cancel.winfo_reqheight())

    def show(self, step: Step) -> None:
        self.label.configure(text=f"{step.label}: {amount_done(step)}" if step.in_bytes else step.label)
        self._bar.configure(value=step.done / step.total if step.total else 0)
        self._bar.grid(row=0, column=1, padx=pixels(self, 16))
        self.cancel.grid(row=0, column=2)

    def rest(self) -> None:
        self.label.configure(text=_KEYS)
        self._bar.grid_remove()
        self.cancel.grid_remove()
