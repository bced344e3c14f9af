"""Puts the missing words into Steam's launch options."""

from dataclasses import replace

from d4r_installer.checks.launch import launch_needs
from d4r_installer.games.launch.options import LaunchPlan, apply_launch, plan_launch
from d4r_installer.repair.job import Job


def plan_launch_options(job: Job) -> LaunchPlan:
    """The plan's record goes into the job's transaction, so that an uninstall takes the words out."""
    install = job.install
    missing = any(finding.id == "launch.missing" for finding in job.findings)
    if not (job.record and missing and install.sets_launch_options) or job.options.launch_options is False:
        return LaunchPlan()
    plan = plan_launch(install.game, launch_needs(install), job.record.launch)
    if plan.writes:
        job.record = replace(job.record, launch=plan.record)
    return plan


def write_launch_options(job: Job, plan: LaunchPlan) -> bool:
    """Call it once the transaction has committed. Returns whether Steam's file changed."""
    if not plan.writes:
        return False  # the finding says what to set by hand
    if job.options.dry_run:
        job.draft.summary.append(f"Would {plan.summary}")
        return False
    written = apply_launch(plan)
    if written.message:
        (job.draft.summary if written.changed else job.draft.warnings).append(written.message)
    return written.changed
