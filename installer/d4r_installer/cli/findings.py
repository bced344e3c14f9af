"""Findings, repairs and reports as replies."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from d4r_installer.checks import Finding, healthy
from d4r_runtime.tools.console import Reply, warn

if TYPE_CHECKING:
    from d4r_installer.repair import Repair

REPORT_ADVICE = "User names, home folders and account ids are removed. Look it over before you share it."
_SHOWN_OF_A_KIND = 5
_INDENT = " " * 9


def findings_reply(findings: list[Finding]) -> Reply:
    lines = _lines(findings)
    count = sum(finding.severity == "problem" for finding in findings)
    lines.append(f"{count} problem{'s' * (count != 1)} found." if count else "No problems found.")
    return Reply("\n".join(lines), {"findings": [asdict(finding) for finding in findings]}, healthy(findings))


def repair_reply(repair: "Repair", dry_run: bool = False) -> Reply:
    result, after = repair.result, findings_reply(repair.findings)
    for text in result.warnings:
        warn(text)
    lines = list(result.summary[: 4 * _SHOWN_OF_A_KIND]) or ["Nothing was repaired."]
    if hidden := len(result.summary[len(lines) :]):
        lines.append(f"and {hidden} more; --json lists them")
    if dry_run:
        lines = ["A dry run. The repair would report:", *(f"  {line}" for line in lines)]
    elif after.ok:
        lines.append("No problems found.")
    else:
        lines.append(findings_reply([found for found in repair.findings if found.severity == "problem"]).text)
    data = {
        "changed": result.changed,
        "backup": result.backup,
        "files": result.files,
        "actions": result.actions,
        "repaired": result.summary,
        "warnings": result.warnings,
    }
    return Reply("\n".join(lines), data | after.data, after.ok or dry_run)


def report_reply(path: Path) -> Reply:
    return Reply(f"Wrote {path}.\n{REPORT_ADVICE}", {"report": path})


def _lines(findings: list[Finding]) -> list[str]:
    """A run of findings with one id and one remedy shares that remedy, and is cut short."""
    lines = []
    for (severity, id, remedy), run in groupby(
        findings, lambda found: (found.severity, found.id, found.remedy)
    ):
        messages = [finding.message for finding in run]
        if hidden := len(messages[_SHOWN_OF_A_KIND:]):
            messages[_SHOWN_OF_A_KIND:] = [f"And {hidden:,} more like these; --json lists them."]
        tag = f" [{id}]" if severity == "problem" else ""
        lines += [f"{severity:<{len(_INDENT)}}{message}{tag}" for message in messages]
        lines += [f"{_INDENT}-> {remedy}"] if remedy else []
    return lines
