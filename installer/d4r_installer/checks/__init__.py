"""Read-only findings about an install, each with its remedy."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.checks import dlls, files, frame_generation, game, launch, log, machine, proxy, settings
from d4r_installer.checks.findings import SEVERITIES, Finding, finding, healthy
from d4r_installer.games.locate import GameLike, as_game
from d4r_installer.installation import Installation

__all__ = ["Finding", "check_game", "consequences", "healthy", "run_checks", "surroundings"]

Check = Callable[[Installation], Iterable[Finding]]

CHECKS: tuple[Check, ...] = (
    game.summary,
    game.program,
    game.backups,
    files.integrity,
    files.quarantine,
    files.runtime_copy,
    machine.gpu,
    machine.kernel_set,
    machine.compute_device,
    machine.gpu_variables,
    machine.d4r_variables,
    settings.contents,
)
"""For any install, the runtime alone included."""

RELEASE_CHECKS: tuple[Check, ...] = (
    files.letter_case,
    files.direct3d,
    files.long_path,
    proxy.check,
    dlls.check,
    dlls.stray_core,
    dlls.models,
    machine.system,
    machine.system_hip,
    machine.model,
    settings.routing,
    settings.frame_generation,
    frame_generation.check,
    settings.nvapi,
    settings.addon_folder,
    settings.addon_setup,
    game.anti_cheat,
    game.fixes,
    game.update,
    launch.launch_options,
    launch.proton_version,
    log.last_run,
    log.boot,
)
"""For a game that has a release. These may use `Installation.kind`."""


def check_game(
    game: GameLike,
    *,
    gfx: str | None = None,
    backup_root: Path | None = None,
    cache_root: Path | None = None,
    progress: Progress = silent,
) -> list[Finding]:
    """Everything that can be found out about a game's install without changing it, problems first.

    `gfx` names the target to check the kernels for, in place of the detected GPU's. `backup_root`
    names the backups' folder, if it has moved.
    """
    return run_checks(
        Installation(as_game(game), progress, gfx=gfx, backup_root=backup_root, cache_root=cache_root)
    )


def run_checks(have: Installation) -> list[Finding]:
    """`check_game`, for a game that has been looked at already."""
    if obstacles := list(_guarded(game.obstacles, have)):
        return obstacles
    checks = CHECKS + (RELEASE_CHECKS if have.package else ())
    if have.off:
        checks = (game.switched_off,)
    findings = dict.fromkeys(found for check in checks for found in _guarded(check, have))
    return sorted(findings, key=lambda found: SEVERITIES.index(found.severity))


def consequences(have: Installation, keys: Iterable[str]) -> Iterator[Finding]:
    """What keeps these settings from taking effect. Unlike a whole check, this hashes nothing."""
    keys = {key.lower() for key in keys}
    if any(key.startswith(("kernels.", "paths.nativedir")) for key in keys):
        yield from machine.lacking_kernels(have, keys)
    if have.package and any(key.startswith(("rayreconstruction.", "paths.ngxcore")) for key in keys):
        yield from dlls.lacking(have)
    if have.package and "dlss.model" in keys:
        yield from machine.model(have)
    yield from machine.overrides(have, keys)
    if have.package:
        yield from settings.misrouted(have, keys)


def surroundings(have: Installation) -> Iterator[Finding]:
    """What would keep a release that has just been installed from running. This hashes nothing either."""
    for check in (dlls.stray_core, files.long_path, machine.model, machine.system_hip, settings.addon_folder):
        yield from (found for found in _guarded(check, have) if found.severity == "problem")


def _guarded(check: Check, have: Installation) -> Iterator[Finding]:
    """A file that one check cannot read must not hide what the others find."""
    try:
        yield from check(have)
    except OSError as error:
        yield finding(
            "check.unreadable", f"{error.filename or 'A file'} cannot be read: {error.strerror or error}."
        )
    except Cancelled:
        raise
    except D4rError as error:
        yield finding("check.unreadable", error.message, remedy=error.remedy)
