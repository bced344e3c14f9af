"""Decides which of a game's folders d4r goes into, and says why."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.installs import has_receipt, installed_folders
from d4r_installer.games.model import Chooser, Game
from d4r_installer.games.scoring import CLOSE, Candidate, contenders, rank
from d4r_installer.games.survey import Survey
from d4r_runtime.kinds import kind_in


def with_named_exe(game: Game, exe: str, found: Survey) -> Game:
    chosen = _named_exe(game, exe, found)
    warnings = (*game.warnings, *_other_installs(chosen.parent, found))
    return replace(game, folder=chosen.parent, exe=chosen, reason="--exe names it", warnings=warnings)


def with_best_exe(game: Game, found: Survey, choose: Chooser | None) -> Game:
    top = game.folder
    exes = [exe for exe in found.exes if exe.is_relative_to(top)]
    ranked = rank(exes, top, game.name, game.entry.target if game.entry else None)
    holders = [folder for folder in found.d4r if folder.is_relative_to(top)]
    installed = installed_folders(holders, (exe.parent for exe in exes))
    if top in installed:
        installed = [top]
    eligible = [candidate for candidate in ranked if not installed or candidate.path.parent in installed]
    best = _settle(contenders(eligible), top, choose) if eligible else None
    folder = best.path.parent if best else next(iter(installed), top)
    if installed:
        reason = "d4r is installed there" if has_receipt(folder) else "a d4r release is unpacked there"
    else:
        reason = best.reason if best else "it is the folder given"
    strays = [] if installed else [holder for holder in holders if kind_in(holder)]
    warnings = (*game.warnings, *_doubts(folder, best, ranked, strays), *_other_installs(folder, found))
    return replace(game, folder=folder, exe=best.path if best else None, reason=reason, warnings=warnings)


def _other_installs(chosen: Path, found: Survey) -> list[str]:
    return [
        f"d4r is also installed in {folder}. Uninstall it there if the game does not use that folder."
        for folder in found.d4r
        if folder != chosen and has_receipt(folder)
    ]


def _doubts(
    folder: Path, best: Candidate | None, ranked: Sequence[Candidate], strays: Sequence[Path]
) -> Iterator[str]:
    for stray in strays:
        yield f"A d4r release is unpacked in {stray}, where the game does not load it. --release can name it."
    if best is None:
        yield f"There is no .exe in {folder}. d4r works only beside the game's main program."
    elif best.unreadable:
        yield f"{best.path} cannot be read, so it was not inspected."
    if ranked and (best is None or ranked[0].score - best.score >= CLOSE):
        yield (
            f"d4r is in {folder}, but the game's main program seems to be {ranked[0].path}: "
            f"{ranked[0].reason}. If so, uninstall d4r, then install it with --exe."
        )


def _named_exe(game: Game, exe: str, found: Survey) -> Path:
    """A path from the working directory, the folder given or the game's root; or a name that is unique."""
    typed = Path(os.path.abspath(exe))
    for place in (typed, find(game.folder, exe), find(game.root, exe)):
        if place and place.is_file() and place.parent.resolve().is_relative_to(game.root):
            return place.parent.resolve() / place.name
    named = [path for path in found.exes if path.name.lower() == exe.lower()]
    if not named:
        raise D4rError(
            f"{exe} is not a file in {game.root}.", id="game.no-exe", remedy="Give its path from that folder."
        )
    if len(named) > 1:
        listed = ", ".join(path.relative_to(game.root).as_posix() for path in named)
        raise D4rError(
            f"{exe} matches several programs: {listed}.", id="game.which-exe", remedy="Give one's path."
        )
    return named[0]


def _settle(close: Sequence[Candidate], top: Path, choose: Chooser | None) -> Candidate:
    if len(close) == 1:
        return close[0]
    options = [f"{candidate.path.relative_to(top).as_posix()} ({candidate.reason})" for candidate in close]
    if choose:
        return close[choose("Which is the game's main program?", options)]
    listed = ", or ".join(options)
    raise D4rError(
        f"The main program in {top} could be {listed}.",
        id="game.which-exe",
        remedy="Name one with --exe.",
    )
