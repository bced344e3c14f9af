"""A plan or a choice that a job waits on. It covers the game's pane, since a Deck handles dialogs poorly."""

import tkinter as tk
from collections.abc import Sequence
from functools import partial
from tkinter import ttk

from d4r_installer.window.pages import Page, PageView
from d4r_installer.window.theme import TITLE, pixels
from d4r_installer.window.worker import Answer


class Question(ttk.Frame):
    def __init__(self, parent: tk.Misc, page: Page, answers: Sequence[str], answer: Answer) -> None:
        super().__init__(parent)
        self._answer = answer
        gap, single = pixels(self, 8), len(answers) == 1
        ttk.Label(self, text="Before anything changes" if single else "Your choice", font=TITLE).pack(
            anchor="w"
        )
        self.view = PageView(self)
        self.view.show(page)
        bar = ttk.Frame(self)
        self.buttons: dict[str, ttk.Button] = {}
        for index, text in (*enumerate(answers), (None, "Cancel")):
            style = "Accent.TButton" if index == 0 else "TButton"
            button = self.buttons[text] = ttk.Button(
                bar, text=text, style=style, command=partial(self._end, index)
            )
            button.pack(side="left" if single else "top", fill="x", padx=(0, gap), pady=(gap, 0))
        if single:
            bar.pack(side="bottom", anchor="e")
            self.view.pack(fill="both", expand=True, pady=(gap, 0))
        else:
            self.view.text.configure(height=4)
            self.view.pack(fill="x", pady=(gap, 0))
            bar.pack(fill="x")
        self.buttons[answers[0]].focus_set()

    def _end(self, index: int | None) -> None:
        self._answer(index)
        self.destroy()
