"""Puts right what the checks find, in one transaction that touches nothing else."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.progress import Progress, silent
from d4r_installer.applying import carry_out, managed, recovery_notes
from d4r_installer.checks import Finding, Inspection, healthy, run_checks
from d4r_installer.games.anticheat import refuse_anti_cheat
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.planning.options import DEFAULTS, Options, refuse_roots_inside
from d4r_installer.repair.dlls import restore_dlls
from d4r_installer.repair.files import open_source, repeat_renames, restore_release_files, restore_runtime
from d4r_installer.repair.inis import mend_ini
from d4r_installer.repair.job import Job
from d4r_installer.repair.launch import plan_launch_options, write_launch_options
from d4r_installer.results import Consent, Result
from d4r_installer.settings.installation import FILES
from d4r_installer.transaction import plan_amend


@dataclass(frozen=True, slots=True)
class Repair:
    result: Result
    """Its summary says what was put right."""
    findings: list[Finding]
    """What a check finds afterwards. After a dry run, what it finds now."""


def repair_game(
    game: GameLike,
    release: str | os.PathLike[str] | None = None,
    options: Options = DEFAULTS,
    *,
    consent: Consent = False,
    progress: Progress = silent,
) -> Repair:
    """Restore damaged files, and the INI keys and launch options that d4r needs.

    `release` names the release's zip where it has moved or was never seen. What has no source stays
    among the findings, and the rest is repaired all the same.
    """
    located = as_game(game)
    refuse_roots_inside(located.folder, options)

    def inspect() -> Inspection:
        return Inspection(located, progress, options.gfx, options.backup_root)

    with managed(located.folder, options.backup_root, options.dry_run, progress) as folder:
        install = inspect()
        job = Job(install, run_checks(install), folder, options, progress, install.record)
        if not (options.allow_anti_cheat or healthy(job.findings)):
            refuse_anti_cheat(located)  # it may be the anti-cheat that took d4r's files away
        launch = plan_launch_options(job)
        result = _mend_files(job, Path(release) if release else None, consent)
        launch_changed = write_launch_options(job, launch)
        changed = launch_changed or (result.changed and not options.dry_run)
        findings = run_checks(inspect()) if changed else job.findings
        warnings = (*recovery_notes(folder), *job.draft.warnings, *result.warnings)
    return Repair(replace(result, summary=tuple(job.draft.summary), warnings=warnings), findings)


def _mend_files(job: Job, release: Path | None, consent: Consent) -> Result:
    with open_source(job, release) as source:
        restore_release_files(job, source)
        restore_runtime(job)
        restore_dlls(job, consent)
        repeat_renames(job)
        for file in FILES:
            mend_ini(job, file, source)
        notes = job.record.to_notes() if job.record and job.record != job.install.record else None
        if not (job.draft.wanted or notes):
            return Result(job.install.folder)
        plan = plan_amend(job.folder, job.draft.wanted, notes, job.progress)
        return carry_out(plan, job.options.dry_run, job.progress)
