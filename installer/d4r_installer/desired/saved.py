"""Settings that are kept in user data: the favourites, and the INI files of a game that d4r has left."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.userdirs import data_dir
from d4r_installer.choices import Choices
from d4r_installer.games.game import Game
from d4r_installer.sources.releases.text import read_small_file
from d4r_installer.transaction import hash_bytes
from d4r_runtime import config
from d4r_runtime.kinds import INIS

_CHOICES = "choices.json"
_FAVOURITES_FORMAT = 1

Favourites = dict[str, dict[str, str]]
"""For each INI file, the values that a first install gets."""


def favourites_file() -> Path:
    """Where they are stored."""
    return data_dir() / "settings" / "favourites.json"


def read_favourites() -> Favourites:
    """Empty until the player has set one."""
    path = favourites_file()
    if not path.exists():
        return {ini: {} for ini in INIS}
    try:
        return _favourites_in(json.loads(read_small_file(path)))
    except (ValueError, RecursionError) as error:
        cause = "it is not saved as UTF-8" if isinstance(error, UnicodeError) else error
        raise D4rError(
            f"The favourite settings in {path} cannot be read: {cause}.",
            id="favourites.unreadable",
            remedy="Correct that file or delete it, or update d4r-suite if a newer one wrote it.",
        ) from error


def write_favourites(favourites: Favourites) -> None:
    """Replace them all."""
    document = {"format": _FAVOURITES_FORMAT, **favourites}
    write_atomically(favourites_file(), json.dumps(document, indent=2).encode())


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
    choices = choices or Choices()
    inis = {ini: read_small_file(path) for ini, path in paths.items() if path.is_file()}
    for ini in [ini for ini, data in inis.items() if config.is_wiped(data)]:
        inis[ini] = config.set_values(choices.shipped.get(ini, b""), choices.settings.get(ini, {}))
    return choices, inis


def _favourites_in(document: object) -> Favourites:
    """A player who edits the file may write JSON's own `true` or `2`, or `null` for no value."""
    if not isinstance(document, dict) or document.pop("format", None) != _FAVOURITES_FORMAT:
        raise ValueError(f'it does not say "format": {_FAVOURITES_FORMAT}')
    favourites: Favourites = {ini: {} for ini in INIS}
    for ini, values in document.items():
        if ini not in INIS or not isinstance(values, dict):
            raise ValueError(f"{ini!r} is not the list for {' or '.join(INIS)}")
        for key, value in values.items():
            if isinstance(value, list | dict):
                raise ValueError(f"{key!r} has more than one value")
            if value is not None:
                favourites[ini][key] = value if isinstance(value, str) else json.dumps(value)
    return favourites
