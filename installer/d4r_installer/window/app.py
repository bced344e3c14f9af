"""Lays the window out, and connects its buttons to the jobs."""

import tkinter as tk
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tkinter import filedialog, ttk

from d4r_base.errors import Cancelled
from d4r_base.progress import Step
from d4r_installer.actions.library import look_for_updates
from d4r_installer.desired.options import Options
from d4r_installer.window.game_list import GameList
from d4r_installer.window.game_pane import GamePane
from d4r_installer.window.jobs import Jobs
from d4r_installer.window.pages import Line, Page
from d4r_installer.window.question import Question
from d4r_installer.window.standing import Standing, checked, list_standings
from d4r_installer.window.status_bar import StatusBar
from d4r_installer.window.theme import COLOURS, STRONG, pixels
from d4r_installer.window.worker import Answer, Worker
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.tools.console import explain


class App:
    def __init__(self, root: tk.Tk, added: list[Path], options: Options) -> None:
        self.root, self._added = root, added
        self.worker = Worker(root, lambda step: self.status.show(step))
        self.question: Question | None = None
        self._jobs = Jobs(options, self.worker.progress, self._ask)
        self._news: dict[Path | None, Page] = {}  # the last job's result, by its game's root
        self.closing = False
        self._lay_out()
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.report_callback_exception = lambda _, error, __: self.pane.view.show(
            [Line(explain(error), "bad")]
        )
        root.bind("<Escape>", lambda _: self.worker.cancel())
        root.bind("<Control-f>", lambda _: self.games.search.focus_set())
        root.bind("<F5>", lambda _: self._refresh())
        self.games.search.focus_set()
        self._refresh(prefer=added[0] if added else None)

    def close(self) -> None:
        """A running job is cancelled first, and the window stays until it has rolled back."""
        self.closing = True
        if self.worker.busy:
            self.worker.cancel()
        else:
            self.root.destroy()

    def _lay_out(self) -> None:
        gap = pixels(self.root, 8)
        frame = ttk.Frame(self.root, padding=2 * gap)
        frame.pack(fill="both", expand=True)
        top, left, self._right = (ttk.Frame(frame) for _ in range(3))
        top.grid(row=0, column=0, columnspan=2, sticky="ew", pady=(0, 2 * gap))
        left.grid(row=1, column=0, sticky="nsew", padx=(0, 2 * gap))
        self._right.grid(row=1, column=1, sticky="nsew")
        frame.rowconfigure(1, weight=1)
        frame.columnconfigure(1, weight=1)

        self.games = GameList(left, self._show_game)
        self.games.pack(fill="both", expand=True)
        self.buttons = {
            "Add a folder": ttk.Button(left, command=self._add_folder),
            "Update all": ttk.Button(
                left, command=lambda: self._start(self._jobs.update_all, every_game=True)
            ),
            "Choose a release": ttk.Button(top, command=self._choose_release),
            "Save a bug report": ttk.Button(top, command=self._save_report),
        }
        for name, button in self.buttons.items():
            button.configure(text=name)
        for name in ("Add a folder", "Update all"):
            self.buttons[name].pack(side="left", padx=(0, gap))
        for name in ("Save a bug report", "Choose a release"):
            self.buttons[name].pack(side="right", padx=(gap, 0))
        self.gpu = ttk.Label(top, font=STRONG, text="Looking for the GPU")
        self.gpu.pack(anchor="w")
        self._release = ttk.Label(top, foreground=COLOURS["quiet"])
        self._release.pack(anchor="w")

        actions: dict[str, Callable[[Jobs, Path], Page]] = {
            "Install": Jobs.install,
            "Update": Jobs.update,
            "Check": lambda jobs, folder: [],  # every job ends with one
            "Repair": Jobs.repair,
            "Self-test": Jobs.self_test,
            "Undo": Jobs.undo,
            "Uninstall": Jobs.uninstall,
        }
        commands = {name: partial(self._on_game, action) for name, action in actions.items()}
        self.pane = GamePane(self._right, commands, self._save_settings)
        self.pane.place(relwidth=1, relheight=1)

        self.status = StatusBar(frame, self.worker.cancel)
        self.status.grid(row=2, column=0, columnspan=2, sticky="ew", pady=(gap, 0))

    def _refresh(self, prefer: Path | None = None) -> None:
        def look() -> Page:
            detection = detect_gpus()
            gpu = f"GPU: {detection.chosen or detection.describe()}"
            self.worker.post(lambda: self.gpu.configure(text=gpu))
            games, warnings = list_standings(self._added, self._jobs.options)
            self.worker.post(lambda: self.games.show(games, prefer))  # before the network, which may be slow
            named = self._jobs.options.release
            release = f"Release: {Path(named).name if named else 'the newest available'}"
            look_for_updates(self._jobs.options)
            self.worker.post(lambda: self._release.configure(text=release))
            return [Line(note, "warning") for note in (*detection.notes, *warnings)]

        self._start(look, every_game=True)

    def _on_game(self, action: Callable[[Jobs, Path], Page]) -> None:
        if game := self.games.selected:
            self._start(partial(action, self._jobs, game.folder))

    def _save_settings(self, values: dict[str, str]) -> None:
        self._on_game(lambda jobs, folder: jobs.save_settings(folder, values))

    def _add_folder(self) -> None:
        if chosen := filedialog.askdirectory(parent=self.root, title="The game's folder", mustexist=True):
            self._added.append(Path(chosen))
            self.games.search.delete(0, "end")
            self._refresh(prefer=Path(chosen).resolve())

    def _choose_release(self) -> None:
        kinds = [("d4r releases", "*.zip")]
        if chosen := filedialog.askopenfilename(parent=self.root, title="A d4r release", filetypes=kinds):
            self._jobs = replace(self._jobs, options=replace(self._jobs.options, release=chosen))
            self._refresh()

    def _save_report(self) -> None:
        if chosen := filedialog.askdirectory(
            parent=self.root, title="Where to save the report", mustexist=True
        ):
            self._on_game(lambda jobs, folder: jobs.report(folder, Path(chosen)))

    def _start(self, job: Callable[[], Page], every_game: bool = False) -> None:
        """Run a job, then look again at the selected game or at all of them, whatever came of it."""
        if self.worker.busy:
            return
        subject, news = self.games.selected, list[Line]()
        if subject:
            self._added.append(subject.root)  # a game that no launcher knows stays listed after an uninstall

        def finished(error: Exception | None) -> None:
            if error:
                news.append(Line(explain(error), "warning" if isinstance(error, Cancelled) else "bad"))
            self._news = {None if every_game or not subject else subject.root: news}
            if self._settle():
                self._run(partial(self._look_again, None if every_game else subject), looked)

        def looked(error: Exception | None) -> None:
            if error and not isinstance(error, Cancelled):
                news.append(Line(explain(error), "bad"))
            self._settle()

        self._run(lambda: news.extend(job()), finished)

    def _run(self, job: Callable[[], None], finished: Callable[[Exception | None], None]) -> None:
        self.worker.start(job, finished)
        self.status.show(Step("Working", 0, None))
        self._enable()

    def _settle(self) -> bool:
        """After a job. Returns whether the window is still open."""
        if self.closing:
            self.root.destroy()
            return False
        if self.question:
            self.question.destroy()
        self.question = None
        self.pane.place(relwidth=1, relheight=1)
        self.status.rest()
        self._show_game()
        if self.root.focus_get() in (None, self.root, self.status.cancel):
            self.games.tree.focus_set()
        return True

    def _look_again(self, only: Standing | None) -> None:
        for game in list_standings(self._added, self._jobs.options)[0]:
            if not only or game.root == only.root:
                standing = checked(game, self._jobs.options, self.worker.progress)
                self.worker.post(partial(self.games.change, standing))

    def _show_game(self) -> None:
        game = self.games.selected
        self.pane.show(game, self._news.get(game.root if game else None) or self._news.get(None, []))
        self._enable()

    def _enable(self) -> None:
        busy, game = self.worker.busy, self.games.selected
        self.pane.enable(None if busy else game)
        for name, button in self.buttons.items():
            idle = busy or (name == "Save a bug report" and not (game and game.overview.game.installs))
            button.state(["disabled" if idle else "!disabled"])

    def _ask(self, page: Page, answers: Sequence[str]) -> int:
        def show(answer: Answer) -> None:
            self.pane.place_forget()
            self.question = Question(self._right, page, answers, partial(answered, answer))
            self.question.place(relwidth=1, relheight=1)
            self.status.rest()

        def answered(answer: Answer, index: int | None) -> None:
            self.question = None
            self.pane.place(relwidth=1, relheight=1)
            self.status.show(Step("Working", 0, None))
            self.status.cancel.focus_set()
            answer(index)

        return self.worker.ask(show)
