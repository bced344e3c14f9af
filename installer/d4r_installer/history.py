"""The ways back: undo, uninstall and recovery. They need no release, no cache and no network.

Of the `Options`, they heed `backup_root`, `dry_run` and `launch_options`.
"""

from collections.abc import Callable
from dataclasses import replace

from d4r_base.progress import Progress, silent
from d4r_installer.applying import carry_out, managed, recovery_notes, with_launch_options
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.games.launch.options import plan_launch, recorded_needs
from d4r_installer.planning.leftovers import leftovers
from d4r_installer.planning.options import DEFAULTS, Options
from d4r_installer.planning.site import Site
from d4r_installer.record import Record, record_from, record_of
from d4r_installer.results import Result
from d4r_installer.transaction import GameFolder, Plan, interrupted, plan_undo, plan_uninstall
from d4r_runtime.config import merge
from d4r_runtime.game import install_in

_NOT_ADOPTED = (
    "The release here was unpacked by hand. Run d4r-install on the game to adopt it, then uninstall."
)


def uninstall(game: GameLike, options: Options = DEFAULTS, *, progress: Progress = silent) -> Result:
    """Give the game its own files back. Whatever the player or a patch has changed since stays."""
    located = as_game(game)

    def plan(found: GameFolder) -> Plan:
        return plan_uninstall(found, progress, leftovers(Site(located, found.receipt, None)))

    result = _go_back(located, plan, options, progress)
    if not result.changed and install_in(result.folder).kind:
        return replace(result, advice=(*result.advice, _NOT_ADOPTED))
    return result


def undo(game: GameLike, options: Options = DEFAULTS, *, progress: Progress = silent) -> Result:
    """Reverse the last install, repair, change of settings or uninstall. INI edits made since stay."""

    def plan(found: GameFolder) -> Plan:
        return plan_undo(found, lambda _, base, theirs, new: merge(base, theirs, new), progress)

    return _go_back(game, plan, options, progress)


def recover(game: GameLike, options: Options = DEFAULTS, *, progress: Progress = silent) -> Result:
    """Finish or roll back an interrupted change, as every function that writes does first."""
    folder = as_game(game).folder
    if options.dry_run:
        return Result(folder, advice=("A change was interrupted here.",) if interrupted(folder) else ())
    with managed(folder, options.backup_root, False, progress) as found:
        return Result(folder, advice=recovery_notes(found))


def _go_back(
    game: GameLike, make_plan: Callable[[GameFolder], Plan], options: Options, progress: Progress
) -> Result:
    located = as_game(game)
    with managed(located.folder, options.backup_root, options.dry_run, progress) as found:
        before = record_of(found.receipt) or Record()
        plan = make_plan(found)
        after = record_from(plan.notes) or Record()
        launch = None
        if options.launch_options is not False and before.launch != after.launch:
            launch = plan_launch(located, recorded_needs(after.launch), before.launch)
        result = carry_out(plan, options.dry_run, progress)
        result = replace(result, warnings=(*located.warnings, *recovery_notes(found), *result.warnings))
    if after.kind and before.held != after.held:
        result = replace(
            result,
            advice=(*result.advice, f"The game is {'held again' if after.held else 'no longer held'}."),
        )
    return with_launch_options(result, launch, options.dry_run) if launch else result
