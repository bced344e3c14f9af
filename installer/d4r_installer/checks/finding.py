"""What a check reports."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["problem", "note", "ok"]
SEVERITIES: tuple[Severity, ...] = ("problem", "note", "ok")

REPAIR = "Run `d4r-install --repair`."
"""The remedy of everything that a repair puts right."""


@dataclass(frozen=True, slots=True)
class Finding:
    id: str  # stable: scripts match on it, and docs/troubleshooting.md lists it
    severity: Severity
    file: str | None  # relative to the exe's folder
    message: str
    remedy: str | None


def problem(id: str, message: str, remedy: str, file: str | None = None) -> Finding:
    """Something that keeps d4r from working as it is set up to."""
    return Finding(id, "problem", file, message, remedy)


def note(id: str, message: str, remedy: str | None = None, file: str | None = None) -> Finding:
    return Finding(id, "note", file, message, remedy)


def ok(id: str, message: str, file: str | None = None) -> Finding:
    return Finding(id, "ok", file, message, None)


def healthy(findings: list[Finding]) -> bool:
    return all(finding.severity != "problem" for finding in findings)
