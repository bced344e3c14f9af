"""Every game that has d4r, and holding one of them at its version."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from d4r_installer.applying import carry_out, managed
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.games.library import list_games
from d4r_installer.record import record_from
from d4r_installer.results import Result
from d4r_installer.transaction import known_games, plan_amend
from d4r_kernels.errors import D4rError
from d4r_kernels.progress import Progress, silent


class Fleet(NamedTuple):
    folders: list[Path]  # of each game's exe
    warnings: list[str]


def games_with_d4r(backup_root: Path | None = None) -> Fleet:
    """Those that a launcher lists, and those that we installed into by path."""
    known = known_games(backup_root)
    listing = list_games(folder for folder in known if folder.is_dir())
    folders = {folder.resolve(): folder for game in listing.games for folder in game.installs}
    away = [
        f"{folder} is not available now. Its backups are kept." for folder in known if not folder.is_dir()
    ]
    return Fleet(list(folders.values()), [*listing.warnings, *away])


def hold(
    game: GameLike,
    held: bool,
    *,
    backup_root: Path | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Result:
    """Have `--all` pass over a game when it updates, or take it in again."""
    located = as_game(game)
    with managed(located.folder, backup_root, dry_run, progress) as found:
        record = record_from(found.receipt.notes if found.receipt else {})
        if not record:
            raise D4rError(f"d4r-install has not installed into {located.folder}. Install first.")
        result = carry_out(plan_amend(found, {}, replace(record, held=held).to_notes()), dry_run, progress)
    state = f"is held at d4r {record.version}" if held else "is updated with the others again"
    return replace(result, summary=(f"{located.name} {state}.",))
