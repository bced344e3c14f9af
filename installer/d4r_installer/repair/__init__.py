"""Puts right what the checks find, in one transaction that touches nothing else."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_installer.applying import carry_out, managed, recovery_notes
from d4r_installer.checks import Finding, Inspection, healthy, run_checks
from d4r_installer.games.anticheat import refuse_anti_cheat
from d4r_installer.games.given import GameLike, as_game
from d4r_installer.planning.options import DEFAULTS, Options, refuse_roots_inside
from d4r_installer.repair.dlls import restore_dlls
from d4r_installer.repair.files import open_source, repeat_renames, restore_release_files, restore_runtime
from d4r_installer.repair.inis import mend_ini
from d4r_installer.repair.job import Job
from d4r_installer.results import Consent, Result
from d4r_installer.settings.installation import FILES
from d4r_installer.transaction import plan_amend
from d4r_kernels.progress import Progress, silent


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
    """Restore damaged files from the cache or the remembered release, and the INI keys that d4r needs.

    `release` names the release's zip where it has moved or was never seen. What has no source stays
    among the findings, and the rest is repaired all the same.
    """
    located = as_game(game)
    refuse_roots_inside(located.folder, options)
    with managed(located.folder, options.backup_root, options.dry_run, progress) as folder:
        install = Inspection(located, progress, options.gfx, options.backup_root)
        job = Job(install, run_checks(install), folder, options, progress)
        if not (options.allow_anti_cheat or healthy(job.findings)):
            refuse_anti_cheat(located)  # it may be the anti-cheat that took d4r's files away
        with open_source(job, Path(release) if release else None) as source:
            restore_release_files(job, source)
            restore_runtime(job)
            restore_dlls(job, consent)
            notes = repeat_renames(job)
            for file in FILES:
                mend_ini(job, file, source)
            draft, result = job.draft, Result(located.folder)
            if draft.wanted:
                plan = plan_amend(folder, draft.wanted, notes, progress)
                result = carry_out(plan, options.dry_run, progress)
        warnings = (*recovery_notes(folder), *draft.warnings, *result.warnings)
        untouched = options.dry_run or not result.changed
        findings = (
            job.findings
            if untouched
            else run_checks(Inspection(located, progress, options.gfx, options.backup_root))
        )
    return Repair(replace(result, summary=tuple(draft.summary), warnings=warnings), findings)
