"""Settings that are kept in user data: the INI files of a game that d4r has left."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from d4r_base.atomic import write_atomically
from d4r_base.userdirs import data_dir
from d4r_installer.choices import Choices
from d4r_installer.games.game import Game
from d4r_installer.installation import INIS
from d4r_installer.transaction import hash_bytes

_CHOICES = "choices.json"


def saved_folder(game: Game) -> Path:
    """A launcher's game is known wherever it moves, and any other by its folder."""
    place = str(game.folder)
    if game.entry and game.folder.is_relative_to(game.root):
        place = f"{game.launcher}:{game.id}:{game.folder.relative_to(game.root).as_posix()}"
    return data_dir() / "settings" / hash_bytes(os.fsencode(place))[:16]


def save_inis(game: Game, choices: Choices, inis: Mapping[str, bytes]) -> None:
    """These take the place of any that an earlier uninstall saved."""
    folder = saved_folder(game)
    for ini in INIS:
        if ini in inis:
            write_atomically(folder / Path(ini).name, inis[ini])
        else:
            (folder / Path(ini).name).unlink(missing_ok=True)
    write_atomically(folder / _CHOICES, json.dumps(choices.to_notes()).encode())


def saved_inis(game: Game) -> tuple[Choices, dict[str, bytes]]:
    """The choices of the last uninstall, which hold the base for a merge, and its edited files."""
    folder = saved_folder(game)
    paths = {ini: folder / Path(ini).name for ini in INIS}
    try:
        choices = Choices.from_notes(json.loads((folder / _CHOICES).read_bytes()))
    except (OSError, ValueError, TypeError, KeyError):
        choices = None  # every line then counts as the player's
    return choices or Choices(), {ini: path.read_bytes() for ini, path in paths.items() if path.is_file()}
