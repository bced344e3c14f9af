"""The selected game: its state, its buttons, the last results and its settings."""

import tkinter as tk
from collections.abc import Callable, Mapping
from pathlib import Path
from tkinter import ttk

from d4r_base.errors import D4rError
from d4r_installer.games.game import Game
from d4r_installer.installation import Installation
from d4r_installer.window.game_list import STATE_STYLES
from d4r_installer.window.pages import Line, Page, PageView, findings_page
from d4r_installer.window.settings_form import SettingsForm
from d4r_installer.window.standing import Standing, State
from d4r_installer.window.theme import COLOURS, STRONG, TITLE, pixels

_INSTALLED = {State.UNCHECKED, State.HEALTHY, State.NEEDS_REPAIR, State.UPDATE_AVAILABLE}

# Each button: the states in which it works, and the one in which it is the obvious next step.
_BUTTONS = {
    "Install": ({State.NOT_INSTALLED}, State.NOT_INSTALLED),
    "Update": (_INSTALLED, State.UPDATE_AVAILABLE),
    "Check": (_INSTALLED, None),
    "Repair": (_INSTALLED, State.NEEDS_REPAIR),
    "Self-test": (_INSTALLED, None),
    "Undo": ({*_INSTALLED, State.NOT_INSTALLED}, None),
    "Uninstall": (_INSTALLED, None),
}


class GamePane(ttk.Frame):
    def __init__(
        self,
        parent: tk.Misc,
        actions: Mapping[str, Callable[[], None]],
        save: Callable[[dict[str, str]], None],
    ) -> None:
        super().__init__(parent)
        gap = pixels(self, 8)
        heading = ttk.Frame(self)
        heading.pack(fill="x")
        self._state = ttk.Label(heading, font=STRONG)
        self._state.pack(side="right")
        self._title = ttk.Label(heading, font=TITLE)
        self._title.pack(side="left")
        self._folder = ttk.Label(self, foreground=COLOURS["quiet"])
        self._folder.pack(fill="x")

        bar = ttk.Frame(self)
        bar.pack(fill="x", pady=gap)
        self.buttons = {name: ttk.Button(bar, text=name, command=actions[name], width=0) for name in _BUTTONS}
        for column, button in enumerate(self.buttons.values()):
            button.grid(row=0, column=column, sticky="ew", padx=(gap // 2 if column else 0, 0))
            bar.columnconfigure(column, weight=1, uniform="buttons")

        self.tabs = ttk.Notebook(self)
        self.tabs.pack(fill="both", expand=True)
        self.view, self.form = PageView(self.tabs), SettingsForm(self.tabs, save)
        self.tabs.add(self.view, text="Status")
        self.tabs.add(self.form, text="Settings")
        self.tabs.enable_traversal()

    def show(self, game: Standing | None, news: Page) -> None:
        """`news` is the last job's result, which stands above what the game's state has to say."""
        self._title.configure(text=game.name if game else "No game")
        self._folder.configure(text=_from_home(game.folder) if game else "")
        self._state.configure(text=game.state if game else "")
        if game:
            self._state.configure(foreground=COLOURS[STATE_STYLES[game.state]])
        self.view.show([*news, *_status(game)])
        configurable = bool(game and game.state in _INSTALLED and self._load_settings(game))
        self.tabs.tab(self.form, state="normal" if configurable else "disabled")  # type: ignore[no-untyped-call]
        if news or not configurable:
            self.tabs.select(self.view)  # type: ignore[no-untyped-call]

    def enable(self, game: Standing | None) -> None:
        """With None, while a job runs, no button works."""
        for name, (states, suggested) in _BUTTONS.items():
            self.buttons[name].state(["!disabled" if game and game.state in states else "disabled"])
            self.buttons[name].configure(
                style="Accent.TButton" if game and game.state is suggested else "TButton"
            )
        self.form.save_button.state(["!disabled" if game else "disabled"])

    def _load_settings(self, game: Standing) -> bool:
        try:
            self.form.load(Installation(Game(game.name, game.root, game.folder)))
        except (D4rError, OSError):
            return False  # the check names the cause
        return True


def _from_home(folder: Path) -> str:
    return str("~" / folder.relative_to(Path.home()) if folder.is_relative_to(Path.home()) else folder)


def _status(game: Standing | None) -> Page:
    if not game:
        return [Line("No game is listed. Clear the search, or choose Add a folder.", "quiet")]
    if game.state is State.ANTI_CHEAT:
        systems = ", ".join(game.overview.game.anti_cheat)
        return [
            Line(
                f"This game uses {systems}, which may ban you for running d4r.",
                "bad",
            ),
            Line(
                "If you play it offline with that switched off, use `d4r-install --allow-anti-cheat`.",
                "quiet",
            ),
        ]
    if game.state is State.NOT_INSTALLED:
        return [
            Line("d4r is not in this game. Install shows what it will download and change first.", "quiet")
        ]
    return [Line("Check", "heading"), *findings_page(game.findings)] if game.findings else []
