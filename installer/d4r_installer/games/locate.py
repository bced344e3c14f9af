"""Turns what a player typed, or where they stand, into a game: its root, its real exe and d4r's folder."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from d4r_base.errors import D4rError, UsageError
from d4r_base.paths import find
from d4r_installer.games import launchers
from d4r_installer.games.anticheat import VAC
from d4r_installer.games.fitness import why_unfit
from d4r_installer.games.folders import (
    BINARY_FOLDER,
    has_receipt,
    holds_many_games,
    is_prefix,
    is_shared,
    lower_names_in,
    recorded_app,
    root_of,
    upwards,
)
from d4r_installer.games.game import Chooser, Game, LauncherEntry, Marker, mentions, squash
from d4r_installer.games.known import known_game
from d4r_installer.games.launchers import steam
from d4r_installer.games.launchers.reading import Scan
from d4r_installer.games.library import FOLDER, with_folders
from d4r_installer.games.real_exe import is_decoy, with_best_exe, with_named_exe
from d4r_installer.games.survey import SUITE_FOLDER, GameFiles, survey
from d4r_installer.transaction import known_games
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.kinds import INI, RUNTIME, kind_in

_LIST_THEM = "Give the game's folder, or take its name from the list of games."

GameLike = Game | str | os.PathLike[str]


class NoGame(D4rError):
    """No game was named, and the command stands in none."""

    id = "game.none"


def locate(query: str | None, exe: str | None = None, choose: Chooser | None = None) -> Game:
    """`query` is a folder, a launcher's id or a name. `choose` settles what the evidence cannot."""
    by_folder = query is not None and _is_path(query)
    if query is None and exe and os.path.isfile(exe):
        top, entries = _from_folder(Path(exe).parent)
    elif query is None:
        top, entries = game_around() or _picked(choose)
    elif by_folder:
        top, entries = _from_folder(Path(os.path.expanduser(query)))
    else:
        entries = _by_name(query)
        top = entries[0].root
        entries = [entry for entry in entries if entry.launcher != FOLDER]
    top = top.resolve()
    entry = entries[0] if entries else None
    root = entry.root.resolve() if entry and top.is_relative_to(entry.root.resolve()) else root_of(top)
    found = survey(root)
    game = Game(entry.name if entry else root.name, root, top, entry=entry)
    game = with_named_exe(game, exe, found) if exe else with_best_exe(game, found, choose)
    if len(entries) > 1:
        game = _with_one_of(entries, game, choose)
    return _judged(game, found, entries if by_folder else [*entries, *steam.owners(root)])


def refuse_split_name(words: Sequence[str]) -> None:
    """Without its quotes, Portal 2 would be taken for Portal and another game."""
    titles = [squash(entry.name) for entry in launchers.scan().entries]
    for first, last in combinations(range(len(words)), 2):
        parts = words[first : last + 1]
        name = " ".join(parts)
        # A title that holds a longer run of words holds its first two.
        in_a_title = len(parts) == 2 and all(map(squash, parts)) and any(squash(name) in t for t in titles)
        if in_a_title or os.path.isdir(name):
            message = f"{name} is one game's name, but it came as {len(parts)} games."
            raise UsageError(message, id="game.split-name", remedy=f'Put it in quotes: "{name}".')


def _judged(game: Game, found: GameFiles, sharing: list[LauncherEntry]) -> Game:
    """The game, with what stands in d4r's way. Every app `sharing` its folder would load d4r too."""
    scan = Scan()
    vac = [Marker(VAC, f"Steam app {app_id}") for app_id in sorted(steam.with_vac(scan, sharing))]
    warnings = [f"{warning} Valve Anti-Cheat may therefore go unnoticed." for warning in scan.warnings]
    warnings += [
        f"{folder} cannot be read, so it was not searched for anti-cheat." for folder in found.unreadable
    ]
    return replace(
        game,
        warnings=(*warnings, *game.warnings),
        anti_cheat=(*vac, *found.anti_cheat),
        other_installs=tuple(folder for folder in found.d4r if folder != game.folder and has_receipt(folder)),
        unfit=why_unfit(game, found),
        has_upscaler=found.upscaler or known_game(game) is not None,
    )


def _with_one_of(entries: list[LauncherEntry], game: Game, choose: Chooser | None) -> Game:
    """Several entries share the folder, and only one gets the launch options."""
    app = recorded_app(game.folder)
    entries = [each for each in entries if f"{each.launcher}:{each.id}" == app] or entries
    entries = steam.without_tools(launchers.distinct(entries))
    entry, warnings = entries[0], game.warnings
    if len(entries) > 1 and choose:
        entry = entries[choose(f"Which game in {game.root} is d4r for?", [_label(each) for each in entries])]
    elif len(entries) > 1:
        warnings += (
            f"Several games share {game.root}. This is for {entry.name}; give another's id instead.",
        )
    return replace(game, name=entry.name, entry=entry, warnings=warnings)


def _is_path(query: str) -> bool:
    if not query.strip():
        raise D4rError("The game's name is empty.", id="game.empty-name", remedy=_LIST_THEM)
    return os.path.lexists(query) or query.startswith((".", "~")) or "/" in query or "\\" in query


def _from_folder(given: Path) -> tuple[Path, list[LauncherEntry]]:
    if not given.exists():
        raise D4rError(f"The folder {given} does not exist.", id="game.no-folder", remedy=_LIST_THEM)
    if not given.is_dir():
        message = f"{given} is a file, not a game's folder."
        if given.suffix.lower() == ".zip":
            raise D4rError(
                message, id="game.is-a-zip", remedy="Name the game, and give the zip as its release."
            )
        raise D4rError(message, id="game.not-a-folder", remedy="Give the folder that holds it.")
    folder = outside_d4r(Path(os.path.abspath(given)))
    if holds_many_games(folder) or _is_prefix_of_many(folder):
        raise D4rError(
            f"{folder} holds more than one game's files.",
            id="game.many-in-folder",
            remedy="Give one game's own folder, or its name.",
        )
    return folder, launchers.owners(folder)


def _is_prefix_of_many(folder: Path) -> bool:
    if not is_prefix(folder):
        return False
    drive = folder.resolve() / "drive_c"
    return sum(entry.root.resolve().is_relative_to(drive) for entry in launchers.scan().entries) > 1


def _picked(choose: Chooser | None) -> tuple[Path, list[LauncherEntry]]:
    entries = launchers.distinct(launchers.scan().entries) if choose else []
    if not choose or not entries:
        raise NoGame(f"There is no game in or around {Path.cwd()}.", remedy=_LIST_THEM)
    entry = entries[choose("Which game?", [_label(entry) for entry in entries])]
    return entry.root, [entry]


def _by_name(query: str) -> list[LauncherEntry]:
    """The games of one folder that the query names."""
    scan = launchers.scan()
    matches = _called(query, scan.entries + scan.unplaced) or _called(query, with_folders([], known_games()))
    if not matches:
        raise D4rError(
            f"No folder or installed game is called {query!r}.", id="game.unknown", remedy=_LIST_THEM
        )
    placed = launchers.distinct(entry for entry in matches if entry not in scan.unplaced)
    if not placed:
        raise D4rError(
            f"{matches[0].name} is listed by {matches[0].launcher}, but nothing names its own folder.",
            id="game.folder-unknown",
            remedy="Give the game's own folder. A store shows it among the game's properties.",
        )
    if len({entry.root for entry in placed}) > 1:
        listed = "; ".join(map(_label, placed))
        raise D4rError(
            f"{query!r} matches {len(placed)} games: {listed}.",
            id="game.ambiguous",
            remedy="Give one's id or folder.",
        )
    return steam.without_tools(placed)


def _called(query: str, entries: list[LauncherEntry]) -> list[LauncherEntry]:
    return (
        [entry for entry in entries if entry.id == query]
        or [entry for entry in entries if squash(entry.name) == squash(query) != ""]
        or [entry for entry in entries if mentions(entry.name, query) and not _is_app_id(query)]
    )


def _is_app_id(query: str) -> bool:
    """A short number is not taken for part of a title: app 2 is not every sequel."""
    return query.isdecimal() and len(query) != 4


def _label(entry: LauncherEntry) -> str:
    return f"{entry.name} ({entry.launcher} {entry.id}) in {entry.root}"


def as_game(game: GameLike, choose: Chooser | None = None) -> Game:
    """Text may be a folder, an app id or a name. A path object is always a folder."""
    if isinstance(game, Game):
        return game
    return locate(game if isinstance(game, str) else os.path.abspath(game), choose=choose)


def outside_d4r(folder: Path) -> Path:
    """The exe folder for a place among d4r's own files; any other folder as it is."""
    for step in (folder, *folder.parents):
        package = step.parent
        if step.name.lower() in ("d4r", STATE_FOLDER) and (
            kind_in(package)
            or any(find(package, sign) for sign in (STATE_FOLDER, INI, RUNTIME))
            or (step == folder and _has_program(package) and not _has_program(folder))
        ):
            folder = package
            break
    kind = kind_in(folder)
    if kind and kind.addon:
        return next(filter(_has_program, upwards(folder)), folder)
    return folder


def game_around() -> tuple[Path, list[LauncherEntry]] | None:
    """The game that holds the working directory, or else the one that the suite is unpacked in."""
    for start in _starting_points():
        entries = launchers.owners(start)
        for folder in upwards(outside_d4r(start)):
            if has_receipt(folder) or (not entries and (kind_in(folder) or _looks_like_game(folder))):
                return folder, entries
        if entries:
            return entries[0].root, entries
    return None


def _starting_points() -> Iterator[Path]:
    program = Path(sys.executable if getattr(sys, "frozen", False) else __file__)
    for start, must_be_suite in ((Path.cwd(), False), (program, True)):
        suite = next((step for step in (start, *start.parents) if step.name.startswith(SUITE_FOLDER)), None)
        if suite:
            yield suite.parent
        elif not must_be_suite:
            yield start


def _looks_like_game(folder: Path) -> bool:
    """A shallow look only: the working directory may hold anything, of any size."""
    if _has_program(folder):
        return True
    names = lower_names_in(folder)
    below = [name for name in names if BINARY_FOLDER.fullmatch(name)]
    below += [f"{name}/{platform}" for name in below for platform in ("x64", "x64_dx12", "win64")]
    if "engine" in names:
        below += [f"{name}/Binaries/Win64" for name in names]
    return any(_has_program(place) for relative in below if (place := find(folder, relative)))


def _has_program(folder: Path) -> bool:
    return not is_shared(folder) and any(
        name.endswith(".exe") and not is_decoy(Path(name), folder.name) for name in lower_names_in(folder)
    )
