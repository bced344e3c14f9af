"""`d4r-install --gui`: a window over the same functions that the commands call.

`library` holds what is known and `jobs` changes it. The pages turn both into `rows`, which `sheet` draws.
"""

from d4r_base.errors import D4rError
from d4r_installer.desired.options import Options
from d4r_installer.games.locate import as_game

_INSTEAD = "Everything also works from a terminal: see `d4r-install --help`."


def open_window(game: str | None, options: Options) -> None:
    """Returns when the window is closed."""
    try:
        import tkinter
    except ImportError:
        raise D4rError(
            "The window needs Tk, which this Python lacks.",
            id="window.no-tk",
            remedy=f"Install python3-tk. {_INSTEAD}",
        ) from None
    from d4r_installer.window.app import App

    try:
        app = App(as_game(game).root if game else None, options)
    except tkinter.TclError as error:
        raise D4rError(
            f"The window cannot open ({error}).",
            id="window.no-display",
            remedy=f"Start it from a desktop. {_INSTEAD}",
        ) from None
    try:
        app.root.mainloop()
    finally:
        app.close()  # after Ctrl-C, a job must not go on waiting for an answer
