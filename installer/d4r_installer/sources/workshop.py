"""Runs a release's own programs on a scratch copy of its files, where they cannot disturb a game."""

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step
from d4r_base.userdirs import cache_dir
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.programs import run_program
from d4r_installer.transaction.content import Content, from_bytes

TIME_LIMIT = 2 * 3600.0
"""Seconds for one program. Each sets shorter limits on its own steps."""

_QUOTED = 300  # characters of a program's complaint
_PROGRAM_STARTS = (b"#!", b"\x7fELF")


def python() -> Path:
    """Our own interpreter, which has the whole standard library, NumPy and zstandard."""
    running = Path(sys.executable)
    if getattr(sys, "frozen", False):
        return running.with_name(f"d4r-python{running.suffix}")
    return running


@dataclass(frozen=True, slots=True)
class Workshop:
    """A scratch folder, and the log of what runs there."""

    root: Path
    log: Path
    label: str
    progress: Progress

    def run(
        self, command: Sequence[str | Path], variables: Mapping[str, str], tools: Sequence[str] = ()
    ) -> None:
        """Run an interpreter and its script, with the folders `tools` first on the path."""
        path = [*(str(self.root / folder) for folder in (".python", *tools)), *os.get_exec_path()]
        variables = {
            **variables,
            "PATH": os.pathsep.join(path),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
        }
        with self.log.open("a+b", buffering=0) as log, tempfile.TemporaryFile() as errors:
            log.write(f"> {' '.join(map(str, command))}\n".encode(errors="replace"))
            start = log.tell()
            try:
                code = run_program(command, log, errors, TIME_LIMIT, self.report, self.root, variables)
            finally:
                said, complained = _read(log, start), _read(errors, 0)
                log.write(complained.encode())
        if code != 0:
            raise D4rError(
                _failure(Path(command[1]), code, said, complained),
                id="program.failed",
                remedy=f"Its log is {self.log}.",
            )

    def report(self) -> None:
        """No program says how far it is, so the size of its log shows that it is alive."""
        self.progress(Step(self.label, self.log.read_bytes().count(b"\n"), None))


@contextmanager
def open_workshop(
    cache: Cache, name: str, label: str, files: Mapping[str, Content], progress: Progress
) -> Iterator[Workshop]:
    """A verified copy of `files`. All in it is deleted afterwards, since it may derive from NVIDIA's DLLs."""
    with cache.reserve("models", progress) as root:
        workshop = Workshop(root, log_of(name), label, progress)
        Cache().claim(workshop.log, "log", f"The log of: {label}")
        workshop.log.parent.mkdir(exist_ok=True)
        workshop.log.write_bytes(b"")
        shutil.rmtree(root, ignore_errors=True)
        try:
            workshop.report()
            write_files(root, {**files, **_python_on_the_path()})
            yield workshop
        finally:
            shutil.rmtree(root, ignore_errors=True)
            progress(Step(label, 1, 1))


def log_of(name: str) -> Path:
    """Where a workshop keeps its programs' last output: in our own folder, whichever holds the cache."""
    return cache_dir().absolute() / "logs" / f"{name}.log"


def write_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Write each file, and check the hash that it promises."""
    for name, content in files.items():
        path, digest, head = folder / name, hashlib.sha256(), b""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for chunk in content.chunks():
                head = head or chunk
                digest.update(chunk)
                file.write(chunk)
        if content.digest not in (None, digest.hexdigest()):
            raise D4rError(
                f"{name} does not have the hash that its manifest lists.",
                id="release.damaged",
                remedy="Download the release again.",
            )
        # A release that was zipped again on Windows has lost its execute bits.
        path.chmod(0o755 if head.startswith(_PROGRAM_STARTS) else content.mode)
        if content.mtime is not None:
            os.utime(path, (content.mtime, content.mtime))


def _python_on_the_path() -> dict[str, Content]:
    """Shell scripts start `python3` by name."""
    if os.name == "nt":
        return {}
    return {
        ".python/python3": from_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(python()))} "$@"\n'))
    }


def _read(file: IO[bytes], start: int) -> str:
    file.seek(start)
    return file.read().decode(errors="replace")


def _failure(script: Path, code: int, said: str, complained: str) -> str:
    """The cause is the first line that starts with the script's name. Later ones only say what it kept."""
    errors, output = (
        [line.strip() for line in text.splitlines() if line.strip()] for text in (complained, said)
    )
    prefix = f"{script.stem}: "
    named = [line.removeprefix(prefix) for line in (*errors, *output) if line.startswith(prefix)]
    cause = next(iter([*named, *errors[-1:], *output[-1:]]), "")
    quoted = f' and said "{cause[:_QUOTED]}"' if cause else ""
    return f"{script.name} ended with exit code {code}{quoted}."
