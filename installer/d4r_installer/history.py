"""The ways back: undo, uninstall and recovery. They need no release, no cache and no network."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from d4r_installer.applying import carry_out, managed, recovery_notes, with_launch_options
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.games.launch.options import plan_launch, recorded_needs
from d4r_installer.record import Record, record_from
from d4r_installer.results import Result
from d4r_installer.transaction import GameFolder, Plan, interrupted, plan_undo, plan_uninstall
from d4r_kernels.progress import Progress, silent
from d4r_runtime.config import merge
from d4r_runtime.game import install_in


def uninstall(
    game: GameLike, *, backup_root: Path | None = None, dry_run: bool = False, progress: Progress = silent
) -> Result:
    """Give the game its own files back. Whatever the player or a patch has changed since stays."""
    result = _go_back(game, lambda found: plan_uninstall(found, progress), backup_root, dry_run, progress)
    if not result.changed and not dry_run and install_in(result.folder).kind:
        hint = (
            "The release here was unpacked by hand. Run d4r-install on the game to adopt it, then uninstall."
        )
        return replace(result, advice=(*result.advice, hint))
    return result


def undo(
    game: GameLike, *, backup_root: Path | None = None, dry_run: bool = False, progress: Progress = silent
) -> Result:
    """Reverse the last install, repair, change of settings or uninstall. INI edits made since stay."""

    def plan(found: GameFolder) -> Plan:
        return plan_undo(found, lambda _, base, theirs, new: merge(base, theirs, new), progress)

    return _go_back(game, plan, backup_root, dry_run, progress)


def recover(
    game: GameLike, *, backup_root: Path | None = None, dry_run: bool = False, progress: Progress = silent
) -> Result:
    """Finish or roll back an interrupted change, as every function that writes does first."""
    folder = as_game(game).folder
    if dry_run:
        return Result(folder, advice=("A change was interrupted here.",) if interrupted(folder) else ())
    with managed(folder, backup_root, dry_run, progress) as found:
        return Result(folder, advice=recovery_notes(found))


def _go_back(
    game: GameLike,
    make_plan: Callable[[GameFolder], Plan],
    backup_root: Path | None,
    dry_run: bool,
    progress: Progress,
) -> Result:
    located = as_game(game)
    with managed(located.folder, backup_root, dry_run, progress) as found:
        before = record_from(found.receipt.notes if found.receipt else {}) or Record()
        plan = make_plan(found)
        after = record_from(plan.notes) or Record()
        result = carry_out(plan, dry_run, progress)
        result = replace(result, warnings=(*recovery_notes(found), *result.warnings))
    if before.launch == after.launch:
        return result
    return with_launch_options(
        result, plan_launch(located, recorded_needs(after.launch), before.launch), dry_run
    )
