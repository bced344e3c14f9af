"""What d4r said the last time that the game ran."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from d4r_base.paths import from_windows
from d4r_base.wording import printable
from d4r_installer.checks.findings import BUILD_MODELS, REPAIR, Finding, Remedy, finding
from d4r_installer.installation import Installation
from d4r_installer.sources.releases.text import decode
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.kinds import BOOT_LOG, INI, LOG

_READ_BYTES = 1 << 20
_MOST_OF_A_KIND = 5
_PREFIX = re.compile(r"\A\s*(\[\s*\d+[.,]\d+\]\s*)?(\[pid \d+\]\s*)?")  # seconds, and a process id
_NO_FRAMES = re.compile("frame generation: .*(missing|NOT refreshed|cannot reach)")


class _Meaning(NamedTuple):
    pattern: str
    id: str
    sentence: str  # {} is the line
    remedy: Remedy = ""


_NO_CORE = "The last run had no DLSS, because NVIDIA's core did not load: {}"

# The first row that matches a line says what it means.
# fmt: off
_MEANINGS = (
    _Meaning("^d4r: DLSS disabled:", "log.disabled", "The last run turned DLSS off: {}"),
    _Meaning("^(d4r: player mode|portable install in )", "log.started", "The last run started: {}"),
    _Meaning("nvcuda bridge: ", "log.disabled", "In the last run, ZLUDA or HIP did not load: {}",
             "Put right what the line names, then start the game again."),
    _Meaning(r"LoadLibraryA\(nvcuda\.dll\) failed", "log.disabled",
             "The last run had no DLSS, because d4r's CUDA bridge did not load: {}", REPAIR),
    _Meaning("NGX core load returned an incompatible", "log.disabled",
             "The last run had no DLSS, because OptiScaler intercepted NVIDIA's core: {}",
             "Set Hooks.HookOriginalNvngxOnly=true in OptiScaler.ini, as a repair does."),
    _Meaning(r"loading D4R_NGX_CORE=|LdrLoadDll\(|D4R_NGX_CORE is not set", "log.disabled", _NO_CORE, REPAIR),
    _Meaning("has no HIP layers", "log.remark", "A model was built for no GPU, and is slower for it: {}",
             BUILD_MODELS),
    _Meaning("^d4r: ", "log.remark", "The last run logged: {}"),
)
# fmt: on
_ANY_MEANING = re.compile("|".join(meaning.pattern for meaning in _MEANINGS))


def log_path(have: Installation) -> Path:
    """Where the shim logs."""
    return from_windows(have.root, LOG) if have.dialect == "hip" else have.path_setting("Debug.Log", LOG)


def last_run(have: Installation) -> Iterator[Finding]:
    """Whether DLSS started, and if not, why."""
    path = log_path(have)
    if not path.is_file():
        yield finding("log.none", "d4r has not run in this game yet.")
        return
    name, lines = have.name(path), _lines(path)
    if path != from_windows(have.root, LOG):
        lines = _last_launch(lines)
    found: dict[str, list[Finding]] = {meaning.id: [] for meaning in _MEANINGS}
    for line in filter(_ANY_MEANING.search, dict.fromkeys(lines)):
        meaning = next(meaning for meaning in _MEANINGS if re.search(meaning.pattern, line))
        message = meaning.sentence.format(printable(line))
        found[meaning.id].append(finding(meaning.id, message, name, remedy=meaning.remedy))
    failures = found["log.disabled"][:_MOST_OF_A_KIND]
    if path.stat().st_mtime_ns < _last_change(have):
        last = f" {failures[0].message}" if failures else ""
        yield finding("log.stale", f"The log is older than the last change.{last}", name)
    elif any(found.values()):
        yield from failures or found["log.started"][:1]
        yield from found["log.remark"][:_MOST_OF_A_KIND]
    else:
        yield finding("log.none", "The log does not show d4r starting.", name)


def boot(have: Installation) -> Iterator[Finding]:
    """The library that starts before the game has a log of its own."""
    if not ((path := have.find(BOOT_LOG)) and (lines := _lines(path))):
        return
    yield finding("log.boot", f"d4r_boot.dll last logged: {printable(lines[-1])}", have.name(path))
    if path.stat().st_mtime_ns >= _last_change(have):
        for line in list(filter(_NO_FRAMES.search, lines))[:_MOST_OF_A_KIND]:
            message = f"In the last run, frame generation was not as it should be: {printable(line)}"
            yield finding("log.remark", message, have.name(path), remedy=REPAIR)


def read_ends(path: Path, limit: int) -> str:
    """A log's start, where d4r reports its set-up, and its end. A verbose one can run to gigabytes."""
    with path.open("rb") as file:
        head = file.read(limit)
        if (size := os.fstat(file.fileno()).st_size) <= 2 * limit:
            return decode(head + file.read(limit))
        file.seek(size - limit)
        return decode(head.rpartition(b"\n")[0] + b"\n[...]\n" + file.read(limit).partition(b"\n")[2])


def _lines(path: Path) -> list[str]:
    lines = (_PREFIX.sub("", line[:400]).strip() for line in read_ends(path, _READ_BYTES).split("\n"))
    return list(filter(None, lines))


def _last_launch(lines: list[str]) -> list[str]:
    """A log that the player has named is never reset, so it also holds failures that are long mended."""
    starts = [number for number, line in enumerate(lines) if line.startswith("portable install in ")]
    return lines[max(starts, default=0) :]


def _last_change(have: Installation) -> int:
    """OptiScaler.ini does not count: its overlay writes it while the game runs."""
    paths = [have.ini_path(INI), *(from_windows(have.folder, name) for name in have.dlls.values())]
    paths += (have.folder / STATE_FOLDER).glob("receipt*")
    return max((path.stat().st_mtime_ns for path in paths if path.exists()), default=0)
