"""Every game that has d4r: finding them, updating them together, and holding one back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress
from d4r_installer.applying import carry_out, managed
from d4r_installer.games.given import as_game
from d4r_installer.games.library import list_games
from d4r_installer.games.model import Game
from d4r_installer.planning.options import Options
from d4r_installer.planning.sources import own_payload
from d4r_installer.record import read_record, record_of
from d4r_installer.results import Result
from d4r_installer.transaction import known_games, plan_amend

Outcome = TypeVar("Outcome")


def games_with_d4r(backup_root: Path | None) -> tuple[list[Path], list[str]]:
    """The exe folders, whether a launcher lists them or we installed there by path; and warnings."""
    known = known_games(backup_root)
    listing = list_games(known)
    folders = {folder.resolve(): folder for game in listing.games for folder in game.installs}
    away = [
        f"{folder} is not available now. Its backups are kept." for folder in known if not folder.is_dir()
    ]
    return list(folders.values()), [*listing.warnings, *away]


def on_each(
    folders: Iterable[Path], act: Callable[[Game], Outcome]
) -> Iterator[tuple[str, Path, Outcome | Exception]]:
    """Each game's name, folder and outcome. A failure is that game's outcome; only cancelling stops."""
    for folder in folders:
        name = folder.name
        try:
            game = as_game(folder)
            name = game.name
            yield name, folder, act(game)
        except Cancelled:
            raise
        except (D4rError, OSError) as error:
            yield name, folder, error


def updating(game: Game, release: str | Path | None, options: Options) -> Options:
    """An update takes the newest published release, unless another is at hand or only options are set."""
    options = replace(options, same_kind=True)
    record = read_record(game.folder)
    if release or options.latest or options.runtime_only or options.engine_only:
        return options
    if record and not record.kind:
        return replace(options, runtime_only=True)
    at_hand = options.offline or own_payload()
    sets_options = options.settings or options.rr_backend or options.prefer_accuracy is not None
    return replace(options, latest=not (at_hand or sets_options))


def hold_notice(game: Game) -> str | None:
    """What to say of a game that is held, and so passed over. None for any other."""
    record = read_record(game.folder)
    return f"Held at d4r {record.version}, and left alone." if record and record.held else None


def hold(game: Game, held: bool, options: Options, progress: Progress) -> Result:
    """Have updates of all games pass over this one, or take it in again."""
    with managed(game.folder, options.backup_root, options.dry_run, progress) as found:
        record = record_of(found.receipt)
        if not (record and record.version):
            raise D4rError(f"d4r-install has put no release into {game.folder}. Install one first.")
        plan = plan_amend(found, {}, replace(record, held=held).to_notes())
        result = carry_out(plan, options.dry_run, progress)
    state = f"held at d4r {record.version}" if held else "updated with the others again"
    return replace(result, summary=(f"{game.name} {'would be' if options.dry_run else 'is'} {state}.",))
