"""The places from which a player can start the window: the applications menu, and Steam's library."""

import re
import sys
from pathlib import Path

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_installer.games.launchers.reading import xdg_home
from d4r_installer.games.starting import add_steam_shortcut, remove_steam_shortcut

HAS_MENU = sys.platform == "linux"

_NAME = "d4r-suite"
_MARK = "Comment=Install DLSS for Radeon GPUs into your games"
_ENTRY = f"""\
[Desktop Entry]
Type=Application
Name=d4r-suite
{_MARK}
Exec={{command}}
Icon=applications-games
Categories=Game;
StartupWMClass=D4r-suite
"""


def has_menu_entry() -> bool:
    """Whether the applications menu has the entry that we write."""
    return _entry_file().is_file() and _MARK.encode() in _entry_file().read_bytes()


def set_menu_entry(wanted: bool) -> str:
    """Add the entry or take it out. Returns a sentence for the player."""
    if not wanted:
        if has_menu_entry():
            _entry_file().unlink()
        return f"{_NAME} is no longer in the applications menu."
    if _entry_file().exists() and not has_menu_entry():
        message = f"{_entry_file()} is a menu entry that {_NAME} did not write."
        raise D4rError(message, id="menu.foreign", remedy="Use that one, or move it away and try again.")
    text = _ENTRY.format(command=" ".join(map(_quoted, _command())))
    write_atomically(_entry_file(), text.encode(errors="surrogateescape"))
    return f"{_NAME} is now in the applications menu, under Games."


def add_to_steam() -> str:
    """Returns a sentence for the player."""
    return add_steam_shortcut(_NAME, _command())


def remove_shortcuts() -> None:
    """Both of them. Steam's raises while Steam runs."""
    set_menu_entry(False)
    remove_steam_shortcut(_NAME)


def _entry_file() -> Path:
    return xdg_home("data") / "applications" / f"{_NAME}.desktop"


def _command() -> list[str]:
    program = Path(sys.executable)
    if getattr(sys, "frozen", False):
        return [str(program.with_stem("d4r-window"))]
    return [str(program), "-P", "-m", "d4r_installer", "--gui"]


def _quoted(word: str) -> str:
    """An entry's reader undoes three layers: the file's escapes, then the quotes, then `%%`."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", word.replace("%", "%%"))
    return '"' + quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r") + '"'
