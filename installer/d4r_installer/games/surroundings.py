"""Finds the game from a place inside it: d4r's own folder, the working directory or the unpacked suite."""

import sys
from collections.abc import Iterator
from pathlib import Path

from d4r_base.paths import find
from d4r_installer.games import launchers
from d4r_installer.games.installs import has_receipt
from d4r_installer.games.model import Entry
from d4r_installer.games.roots import BINARY_FOLDER, is_shared, names_in, upwards
from d4r_installer.games.scoring import is_decoy
from d4r_installer.games.survey import SUITE_FOLDER
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.kinds import INI, RUNTIME, kind_in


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


def game_around() -> tuple[Path, list[Entry]] | None:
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
