"""`d4r-install --gui`: a window over the same functions that the commands call."""

from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.games.given import as_game
from d4r_installer.planning.options import Options
from d4r_runtime.tools.console import Reply

_INSTEAD = "Everything also works from a terminal: see `d4r-install --help`."


def open_window(game: str | None, release: str | None, options: Options) -> Reply:
    """Returns when the window is closed."""
    try:
        import tkinter
    except ImportError:
        raise D4rError(
            f"The window needs Tk, which this Python lacks. Install python3-tk. {_INSTEAD}"
        ) from None
    from d4r_installer.window.app import App
    from d4r_installer.window.theme import themed_root

    added = [as_game(game).root] if game else []
    try:
        root = themed_root()
    except tkinter.TclError as error:
        raise D4rError(f"The window cannot open ({error}). Start it from a desktop. {_INSTEAD}") from None
    App(root, added, Path(release) if release else None, options)
    root.mainloop()
    return Reply("The window was closed.", {})
