"""Turns the GAME argument into a game: its root, its real exe and the folder where d4r goes."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from d4r_installer.games import launchers
from d4r_installer.games.installs import has_receipt, installed_folders
from d4r_installer.games.model import Chooser, Entry, Game
from d4r_installer.games.names import mentions, squash
from d4r_installer.games.roots import BINARY_FOLDER, is_shared, names_in, root_of, upwards
from d4r_installer.games.scoring import CLOSE, Candidate, contenders, is_decoy, rank
from d4r_installer.games.survey import STATE_FOLDER, SUITE_FOLDER, Survey, survey
from d4r_kernels.errors import D4rError
from d4r_runtime.kinds import INI, RUNTIME, kind_in
from d4r_runtime.paths import find


class NoGame(D4rError):
    """No game was named, and the command stands in none."""


def locate(query: str | None, exe: str | None = None, choose: Chooser | None = None) -> Game:
    """`query` is a folder, a launcher's id or a name. `choose` settles what the evidence cannot."""
    if query is None and exe and os.path.isfile(exe):
        top, entry = _from_folder(Path(exe).parent)
    elif query is None:
        top, entry = _around() or _picked(choose)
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
    return _with_named_exe(game, exe, found) if exe else _with_best_exe(game, found, choose)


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
    folder = _outside_d4r(Path(os.path.abspath(given)))
    holds_games = folder.parts[-2:] == ("steamapps", "common") or folder.name == "steamapps"
    if holds_games or folder in (folder.parent, Path.home()) or (folder / "steamapps").is_dir():
        raise D4rError(f"{folder} holds more than one game's files. Give one game's folder, or its name.")
    return folder, launchers.owner(folder)


def _outside_d4r(folder: Path) -> Path:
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


def _around() -> tuple[Path, Entry | None] | None:
    """The game that holds the working directory, or else the one that the suite is unpacked in."""
    for start in _starting_points():
        entry = launchers.owner(start)
        for folder in upwards(_outside_d4r(start)):
            if has_receipt(folder) or (entry is None and (kind_in(folder) or _looks_like_game(folder))):
                return folder, entry
        if entry:
            return entry.root, entry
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
    names = names_in(folder)
    below = [name for name in names if BINARY_FOLDER.fullmatch(name)]
    below += [f"{name}/{platform}" for name in below for platform in ("x64", "x64_dx12", "win64")]
    if "engine" in names:
        below += [f"{name}/Binaries/Win64" for name in names]
    return any(_has_program(place) for relative in below if (place := find(folder, relative)))


def _has_program(folder: Path) -> bool:
    return not is_shared(folder) and any(
        name.endswith(".exe") and not is_decoy(Path(name), folder.name) for name in names_in(folder)
    )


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


def _with_named_exe(game: Game, exe: str, found: Survey) -> Game:
    places = [Path(os.path.abspath(exe)), find(game.folder, exe), find(game.root, exe)]
    places += [path for path in found.exes if path.name.lower() == exe.lower()] if not any(places[1:]) else []
    files = [place.parent.resolve() / place.name for place in places if place and place.is_file()]
    inside = list(dict.fromkeys(file for file in files if file.is_relative_to(game.root)))
    if not inside:
        raise D4rError(f"--exe {exe} is not a file in {game.root}. Give its path from that folder.")
    if len(inside) > 1 and not any(places[1:3]):
        listed = "".join(f"\n  {file.relative_to(game.root)}" for file in inside)
        raise D4rError(f"--exe {exe} matches several programs. Give one's path:{listed}")
    chosen = inside[0]
    elsewhere = [
        f"d4r is also installed in {folder}. Uninstall it there if the game does not use that folder."
        for folder in found.d4r
        if folder != chosen.parent and has_receipt(folder)
    ]
    warnings = (*game.warnings, *elsewhere)
    return replace(game, folder=chosen.parent, exe=chosen, reason="--exe names it", warnings=warnings)


def _with_best_exe(game: Game, found: Survey, choose: Chooser | None) -> Game:
    top = game.folder
    exes = [exe for exe in found.exes if exe.is_relative_to(top)]
    ranked = rank(exes, top, game.name, game.entry.target if game.entry else None)
    holders = [folder for folder in found.d4r if folder.is_relative_to(top)]
    installed = installed_folders(holders, (exe.parent for exe in exes))
    if top in installed:
        installed = [top]
    eligible = [candidate for candidate in ranked if not installed or candidate.path.parent in installed]
    warnings = list(game.warnings)

    best = _settle(contenders(eligible), top, choose) if eligible else None
    folder = best.path.parent if best else installed[0] if installed else top
    if installed:
        reason = "d4r is installed there" if has_receipt(folder) else "a d4r release is unpacked there"
    else:
        reason = best.reason if best else "it is the folder given"
    if best is None:
        warnings.append(f"There is no .exe in {folder}. d4r works only beside the game's main program.")
    elif best.unreadable:
        warnings.append(f"{best.path} cannot be read, so it was not inspected.")
    if ranked and ranked[0].path.parent != folder and (best is None or ranked[0].score - best.score >= CLOSE):
        warnings.append(
            f"d4r is in {folder}, but the game's main program seems to be {ranked[0].path}: "
            f"{ranked[0].reason}. If so, uninstall d4r, then install it with --exe."
        )
    return replace(
        game, folder=folder, exe=best.path if best else None, reason=reason, warnings=tuple(warnings)
    )


def _settle(close: Sequence[Candidate], top: Path, choose: Chooser | None) -> Candidate:
    if len(close) == 1:
        return close[0]
    options = [f"{candidate.path.relative_to(top).as_posix()} ({candidate.reason})" for candidate in close]
    if choose:
        return close[choose("Which is the game's main program?", options)]
    listed = "".join(f"\n  {option}" for option in options)
    raise D4rError(f"The main program in {top} could be any of these. Name one with --exe:{listed}")
