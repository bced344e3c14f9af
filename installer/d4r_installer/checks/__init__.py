"""Read-only findings about an install, each with its remedy."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.checks import (
    dlls,
    environment,
    files,
    host,
    ini,
    kernels,
    launch,
    log,
    models,
    optiscaler,
    proxy,
    quirks,
    state,
)
from d4r_installer.checks.finding import SEVERITIES, Finding, healthy, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.games.given import GameLike, as_game
from d4r_runtime.wording import cause_and_remedy

__all__ = ["Finding", "Inspection", "check_game", "healthy", "run_checks"]

Check = Callable[[Inspection], Iterable[Finding]]

CHECKS: tuple[Check, ...] = (
    state.summary,
    state.program,
    state.running,
    state.backups,
    files.integrity,
    kernels.gpu,
    kernels.kernel_set,
    host.compute_device,
    environment.gpu_variables,
    environment.d4r_variables,
    ini.contents,
)
"""For any install, the runtime alone included."""

RELEASE_CHECKS: tuple[Check, ...] = (
    files.letter_case,
    files.direct3d,
    proxy.check,
    dlls.check,
    dlls.fsr_payload,
    models.check,
    host.system,
    host.c_library,
    host.hip_runtime,
    ini.routing,
    optiscaler.frame_generation,
    optiscaler.nvapi,
    optiscaler.addon_setup,
    quirks.anti_cheat,
    quirks.fixes,
    launch.launch_options,
    launch.proton_version,
    log.last_run,
    log.boot,
)
"""For a game that has a release. These may use `Inspection.kind`."""


def check_game(
    game: GameLike, *, gfx: str | None = None, backup_root: Path | None = None, progress: Progress = silent
) -> list[Finding]:
    """Everything that can be found out about a game's install without changing it, problems first.

    `gfx` names the target to check the kernels for, in place of the detected GPU's. `backup_root`
    names the backups' folder, if it has moved.
    """
    return run_checks(Inspection(as_game(game), progress, gfx, backup_root))


def run_checks(install: Inspection) -> list[Finding]:
    stopped = list(_guarded(state.obstacles, install))
    if stopped:
        return stopped
    checks = CHECKS + (RELEASE_CHECKS if install.package else ())
    findings = dict.fromkeys(finding for check in checks for finding in _guarded(check, install))
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _guarded(check: Check, install: Inspection) -> Iterator[Finding]:
    """A file that one check cannot read must not hide what the others find."""
    try:
        yield from check(install)
    except OSError as error:
        message = f"{error.filename or 'A file'} cannot be read: {error.strerror or error}."
        yield problem("check.unreadable", message, "Give yourself access to it, then check again.")
    except Cancelled:
        raise
    except D4rError as error:
        yield problem("check.unreadable", *cause_and_remedy(error))
