"""Turns the GAME argument into a game: its root, its real exe and the folder where d4r goes."""

import os
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.games import launchers
from d4r_installer.games.model import Chooser, Entry, Game
from d4r_installer.games.names import mentions, squash
from d4r_installer.games.placement import with_best_exe, with_named_exe
from d4r_installer.games.roots import holds_many_games, root_of
from d4r_installer.games.surroundings import game_around, outside_d4r
from d4r_installer.games.survey import survey


class NoGame(D4rError):
    """No game was named, and the command stands in none."""


def locate(query: str | None, exe: str | None = None, choose: Chooser | None = None) -> Game:
    """`query` is a folder, a launcher's id or a name. `choose` settles what the evidence cannot."""
    if query is None and exe and os.path.isfile(exe):
        top, entry = _from_folder(Path(exe).parent)
    elif query is None:
        top, entry = game_around() or _picked(choose)
    elif _is_path(query):
        top, entry = _from_folder(Path(os.path.expanduser(query)))
    else:
        entry = _by_name(query)
        top = entry.root
    top = top.resolve()
    root = entry.root.resolve() if entry and top.is_relative_to(entry.root.resolve()) else root_of(top)
    found = survey(root)
    unread = [
        f"{folder} cannot be read, so it was not searched for anti-cheat." for folder in found.unreadable
    ]
    game = Game(
        name=entry.name if entry else root.name,
        root=root,
        folder=top,
        warnings=tuple(unread),
        anti_cheat=tuple(found.anti_cheat),
        entry=entry,
    )
    return with_named_exe(game, exe, found) if exe else with_best_exe(game, found, choose)


def _is_path(query: str) -> bool:
    if not query.strip():
        raise D4rError("The game's name is empty. Give its folder, its name or its Steam app id.")
    return os.path.lexists(query) or query.startswith((".", "~")) or "/" in query or "\\" in query


def _from_folder(given: Path) -> tuple[Path, Entry | None]:
    if not given.exists():
        raise D4rError(
            f"The folder {given} does not exist. Check the path; `d4r-install --list` shows your games."
        )
    if not given.is_dir():
        raise D4rError(
            f"{given} is a file, not a game's folder. Give the folder; --exe names a program in it."
        )
    folder = outside_d4r(Path(os.path.abspath(given)))
    if holds_many_games(folder):
        raise D4rError(f"{folder} holds more than one game's files. Give one game's folder, or its name.")
    return folder, launchers.owner(folder)


def _picked(choose: Chooser | None) -> tuple[Path, Entry | None]:
    entries = launchers.distinct(launchers.scan().entries) if choose else []
    if not choose or not entries:
        raise NoGame(
            f"There is no game in or around {Path.cwd()}. Give a game's folder, name or Steam app id; "
            "`d4r-install --list` shows the games that launchers know."
        )
    entry = entries[choose("Which game?", [_label(entry) for entry in entries])]
    return entry.root, entry


def _by_name(query: str) -> Entry:
    entries = launchers.scan().entries
    matches = launchers.distinct(
        [entry for entry in entries if entry.id == query]
        or [entry for entry in entries if squash(entry.name) == squash(query) != ""]
        or [entry for entry in entries if mentions(entry.name, query) and not _is_app_id(query)]
    )
    if not matches:
        raise D4rError(
            f"No folder or installed game is called {query!r}. `d4r-install --list` shows the games that "
            "launchers know; for any other, give its folder."
        )
    if len(matches) > 1:
        listed = "".join(f"\n  {_label(entry)}" for entry in matches)
        raise D4rError(f"{query!r} matches {len(matches)} games. Give one's id or folder:{listed}")
    return matches[0]


def _is_app_id(query: str) -> bool:
    """A short number is not taken for part of a title: app 2 is not every sequel."""
    return query.isdecimal() and len(query) != 4


def _label(entry: Entry) -> str:
    return f"{entry.name} ({entry.launcher} {entry.id}) in {entry.root}"
