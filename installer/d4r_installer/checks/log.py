"""What d4r said the last time that the game ran."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_installer.checks.finding import Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.config import as_utf8

BOOT_LOG = "d4r/d4r_boot.log"

_DISABLED = "d4r: DLSS disabled:"
_STARTED = "d4r: player mode"
_REMARKS = ("d4r:", "nvcuda bridge:")
_READ_BYTES = 1 << 20


def last_run(install: Inspection) -> Iterator[Finding]:
    path = install.log_path
    if not path.is_file():
        yield note("log.none", "d4r has not run in this game yet.", "Start the game, and choose DLSS.")
        return
    name = install.name_of(path)
    lines = list(dict.fromkeys(line for line in _lines(path) if line.startswith(_REMARKS)))
    reasons = [line.removeprefix(_DISABLED).strip() for line in lines if line.startswith(_DISABLED)]
    if path.stat().st_mtime_ns < _last_change(install):
        last = f" It says that DLSS was disabled: {reasons[0]}" if reasons else ""
        yield note(
            "log.stale", f"The log is older than the last change.{last}", "Start the game again.", name
        )
        return
    for reason in reasons[:3]:
        remedy = "Put that right, then start the game again."
        yield problem("log.disabled", f"The last run turned DLSS off: {reason}", remedy, name)
    for line in [line for line in lines if not line.startswith((_DISABLED, _STARTED))][:5]:
        yield note("log.remark", f"The last run logged: {line}", file=name)
    if started := next((line for line in lines if line.startswith(_STARTED)), None):
        if not reasons:
            yield ok("log.started", f"The last run started: {started.removeprefix('d4r: ')}", name)
    elif not lines and install.dialect == "hip":
        yield note(
            "log.none", "The log does not show d4r starting.", "Start the game, and choose DLSS.", name
        )


def boot(install: Inspection) -> Iterator[Finding]:
    if (path := install.find(BOOT_LOG)) and (lines := _lines(path)):
        yield note("log.boot", f"d4r_boot.dll last logged: {lines[-1]}", file=install.name_of(path))


def read_ends(path: Path, limit: int) -> bytes:
    """A log's start, where d4r reports its set-up, and its end. A verbose one can run to gigabytes."""
    with path.open("rb") as file:
        head = file.read(limit)
        if (size := os.fstat(file.fileno()).st_size) <= 2 * limit:
            return as_utf8(head + file.read(limit))
        file.seek(size - limit)
        return head.rpartition(b"\n")[0] + b"\n[...]\n" + file.read(limit).partition(b"\n")[2]


def _lines(path: Path) -> list[str]:
    text = read_ends(path, _READ_BYTES).decode("utf-8-sig", errors="replace")
    return ["".join(filter(str.isprintable, line.strip()[:300])) for line in text.split("\n") if line.strip()]


def _last_change(install: Inspection) -> int:
    """OptiScaler.ini does not count: its overlay writes it while the game runs."""
    paths = [install.file_path("d4r"), *map(install.dll_location, install.kind.destinations)]
    paths += (install.folder / STATE_FOLDER).glob("receipt*")
    return max((path.stat().st_mtime_ns for path in paths if path.exists()), default=0)
