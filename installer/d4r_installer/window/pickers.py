"""Dialogs that pick one thing: a file, a folder, or one of a few names."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tkinter import filedialog

from d4r_installer.window.jobs import Jobs
from d4r_installer.window.rows import Control, Dialog, Row, button

_UP, _THIS = "../  (the folder above)", "Choose this folder"


def pick_name(jobs: Jobs, title: str, names: Iterable[str], then: Callable[[str], object]) -> None:
    """One of a list."""
    menu = Control("menu", "", then, items=tuple(names))
    jobs.open(Dialog(title, [Row(controls=(menu,))], [jobs.way_out("Cancel")]))


def pick_path(jobs: Jobs, title: str, then: Callable[[Path], object], suffixes: tuple[str, ...] = ()) -> None:
    """A file with one of these suffixes or, without any, a folder.

    Tk's own dialog for Linux ignores the theme, and arrow keys alone cannot work it.
    """
    if sys.platform != "win32":
        _browse(jobs, title, then, suffixes, Path.home())
    elif suffixes:
        kinds = [(title, " ".join(f"*{suffix}" for suffix in suffixes))]
        if chosen := filedialog.askopenfilename(title=title, filetypes=kinds):
            then(Path(chosen))
    elif chosen := filedialog.askdirectory(title=title, mustexist=True):
        then(Path(chosen))


def _browse(
    jobs: Jobs,
    title: str,
    then: Callable[[Path], object],
    suffixes: tuple[str, ...],
    folder: Path,
    fault: str = "",
) -> None:
    again, typed = partial(_browse, jobs, title, then, suffixes), str(folder)

    def take(path: Path) -> None:
        jobs.open(None)
        then(path)

    def note(text: str) -> None:
        nonlocal typed
        typed = text

    def go(text: str, final: bool = False) -> None:
        if text == _THIS:
            text, final = typed, True
        path = Path(os.path.abspath(folder / os.path.expanduser(".." if text == _UP else text)))
        if os.path.isdir(path):
            (take if final else again)(path)
        elif suffixes and os.path.isfile(path):
            take(path)
        else:
            again(folder, f"{path} is not there, or is no folder.")

    try:
        names = sorted(os.listdir(folder), key=lambda name: (name.startswith("."), name.casefold()))
    except OSError as error:
        names, fault = [], f"{folder} cannot be read: {error.strerror}."
    folders = [f"{name}/" for name in names if os.path.isdir(folder / name)]
    files = [name for name in names if name.lower().endswith(suffixes) and f"{name}/" not in folders]
    items, buttons = [_UP, *files, *folders], [jobs.way_out("Cancel")]
    if not suffixes:
        items.insert(0, _THIS)
        buttons.insert(0, button(_THIS, partial(go, _THIS)))
    rows = [Row(controls=(Control("entry", str(folder), go, leave=note),))]
    if fault:
        rows.append(Row(fault, style="bad"))
    rows.append(Row(controls=(Control("menu", str(folder), go, items=tuple(items)),)))
    jobs.open(Dialog(title, rows, buttons))
