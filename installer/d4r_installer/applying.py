"""Carries out a plan, or only previews it, and tells the player what came of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from d4r_base.progress import Progress
from d4r_installer.games.launch.options import LaunchPlan, apply_launch
from d4r_installer.results import Result
from d4r_installer.transaction import GameFolder, Plan, apply, open_game, preview, view_game
from d4r_runtime.wording import first_few

_NAMED_AT_MOST = 8


@contextmanager
def managed(
    folder: Path, backup_root: Path | None, dry_run: bool, progress: Progress
) -> Iterator[GameFolder]:
    """The game, locked and recovered. A dry run only looks."""
    if dry_run:
        yield view_game(folder, backup_root)
    else:
        with open_game(folder, backup_root, progress=progress) as game:
            yield game


def carry_out(plan: Plan, dry_run: bool, progress: Progress) -> Result:
    actions = {str(change.path): change.action for change in plan.changes}
    outcome = preview(plan) if dry_run else apply(plan, progress)
    receipt = plan.game.receipt
    recorded = receipt.files if receipt else {}
    entries = plan.files if dry_run else recorded
    files = {str(path): entry.digest or None for path, entry in entries.items() if entry.digest is not None}
    warnings = _listing(
        "Something else had overwritten these, and its versions are now the originals", outcome.patched
    )
    advice = _listing("Changed since d4r wrote them, and left as they are", outcome.kept)
    advice += _listing("Not d4r's, and left in place", outcome.left)
    warnings += _listing("No backup of these is left, so let your launcher verify the game", outcome.lost)
    if outcome.adopted and plan.closes and not plan.undoes:
        advice += (
            "d4r was first unpacked here by hand, so any game file that it overwrote then has no backup. "
            "Let your launcher verify the game's files.",
        )
    return Result(
        plan.game.folder, actions, files, outcome.backup, (), (*warnings, *outcome.warnings), advice
    )


def with_launch_options(result: Result, plan: LaunchPlan, dry_run: bool) -> Result:
    """Steam's file is written only once the game's transaction has committed."""
    launch = plan.manual if dry_run else apply_launch(plan)
    if dry_run and plan.writes:
        launch = replace(launch, message=f"Would {plan.summary}")
    advice = (*result.advice, *filter(None, [launch.message]))
    return replace(result, advice=advice, warnings=(*result.warnings, *launch.warnings))


def recovery_notes(game: GameFolder) -> tuple[str, ...]:
    return tuple(game.recovered.describe()) if game.recovered else ()


def _listing(what: str, paths: Sequence[str]) -> tuple[str, ...]:
    return (f"{what}: {first_few(paths, _NAMED_AT_MOST)}.",) if paths else ()
