"""What d4r said the last time that the game ran."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_base.paths import from_windows
from d4r_installer.checks.findings import Finding, finding
from d4r_installer.installation import Installation
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.config import as_utf8
from d4r_runtime.kinds import BOOT_LOG, INI, LOG

_DISABLED = "d4r: DLSS disabled:"
_STARTED = "d4r: player mode"
_REMARKS = ("d4r:", "nvcuda bridge:")
_READ_BYTES = 1 << 20


def log_path(have: Installation) -> Path:
    """Where the shim logs."""
    return from_windows(have.root, LOG) if have.dialect == "hip" else have.path_setting("Debug.Log", LOG)


def last_run(have: Installation) -> Iterator[Finding]:
    """Whether DLSS started, and if not, why."""
    path = log_path(have)
    if not path.is_file():
        yield finding("log.none", "d4r has not run in this game yet.")
        return
    name = have.name(path)
    lines = list(dict.fromkeys(line for line in _lines(path) if line.startswith(_REMARKS)))
    reasons = [line.removeprefix(_DISABLED).strip() for line in lines if line.startswith(_DISABLED)]
    if path.stat().st_mtime_ns < _last_change(have):
        last = f" It says that DLSS was disabled: {reasons[0]}" if reasons else ""
        yield finding("log.stale", f"The log is older than the last change.{last}", name)
        return
    for reason in reasons[:3]:
        yield finding("log.disabled", f"The last run turned DLSS off: {reason}", name)
    for line in [line for line in lines if not line.startswith((_DISABLED, _STARTED))][:5]:
        yield finding("log.remark", f"The last run logged: {line}", name)
    started = next((line for line in lines if line.startswith(_STARTED)), None)
    if started and not reasons:
        yield finding("log.started", f"The last run started: {started.removeprefix('d4r: ')}", name)
    elif not lines and have.dialect == "hip":
        yield finding("log.none", "The log does not show d4r starting.", name)


def boot(have: Installation) -> Iterator[Finding]:
    """The library that starts before the game has a log of its own."""
    if (path := have.find(BOOT_LOG)) and (lines := _lines(path)):
        yield finding("log.boot", f"d4r_boot.dll last logged: {lines[-1]}", have.name(path))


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
    return [
        "".join(filter(str.isprintable, line.strip()[:300])) for line in text.splitlines() if line.strip()
    ]


def _last_change(have: Installation) -> int:
    """OptiScaler.ini does not count: its overlay writes it while the game runs."""
    paths = [have.ini_path(INI), *(from_windows(have.folder, name) for name in have.dlls.values())]
    paths += (have.folder / STATE_FOLDER).glob("receipt*")
    return max((path.stat().st_mtime_ns for path in paths if path.exists()), default=0)
