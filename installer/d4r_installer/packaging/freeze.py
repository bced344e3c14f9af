"""The frozen programs with their licences, as a finished zip that is reused until its input changes."""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from d4r_base.atomic import file_lock, write_atomically
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, counter
from d4r_base.userdirs import cache_dir
from d4r_installer.packaging.archive import TIMESTAMP, add_files
from d4r_installer.packaging.bundle import LISTING, PACKAGES, Piece, package_files, package_folder
from d4r_installer.packaging.licences import find_licences
from d4r_installer.sources.releases.suite_manifest import SuiteFile
from d4r_installer.transaction.content import Content, from_file
from d4r_kernels.cache import content_key

_SPEC = "import pathlib\nfrom d4r_installer.packaging.bundle import bundle\n"

# PyInstaller carries on after these, but the programs would fail.
_FATAL_WARNINGS = ("Library not found", "tkinter installation is broken")


class Programs(NamedTuple):
    """The first part of a release's zip, which the rest is appended to."""

    archive: Path
    files: dict[str, SuiteFile]
    toolchain: dict[str, str]
    warnings: list[str]


def require_tools() -> None:
    """Raise unless this Python can freeze the programs."""
    for module, remedy in (
        ("PyInstaller", 'Run `pip install ".[freeze]"` in a checkout, and build with that Python.'),
        ("_tkinter", "Install Python's Tk support (python3-tk on Debian): the window needs it."),
    ):
        if importlib.util.find_spec(module) is None:
            raise D4rError(
                f"Building a release needs {module}, which this program lacks.",
                id="build.tool",
                remedy=remedy,
            )


def frozen_programs(copy: Path, progress: Progress) -> Programs:
    """Freeze the commands for this system, unless the cache has them, and copy their zip to `copy`."""
    folder = cache_dir() / "frozen" / _fingerprint()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(cache_dir() / "frozen.lock"):
        archive, index = folder / "programs.zip", folder / "programs.json"
        if not (archive.exists() and index.exists()):
            # No earlier source comes back, and each takes 70 MB.
            for earlier in folder.parent.glob(f"{'[0-9a-f]' * len(folder.name)}/programs.zip"):
                earlier.with_suffix(".json").unlink(missing_ok=True)
                earlier.unlink()
                with contextlib.suppress(OSError):
                    earlier.parent.rmdir()
            folder.mkdir(exist_ok=True)
            write_atomically(index, json.dumps(_freeze(archive, folder.name, progress)).encode())
        shutil.copyfile(archive, copy)
        made = json.loads(index.read_text())
    files = {path: SuiteFile(**fields) for path, fields in made["files"].items()}
    return Programs(copy, files, made["toolchain"], made["warnings"])


def _fingerprint() -> str:
    """Covers this module too, so the cache's format needs no version of its own."""
    parts: list[str | bytes] = [sys.version, sysconfig.get_platform()]
    parts += sorted(f"{package.name} {package.version}" for package in importlib.metadata.distributions())
    for name in PACKAGES:
        root = package_folder(name)
        for file in package_files(name):
            parts += [file.relative_to(root).as_posix(), file.read_bytes()]
    return content_key(parts)


def _freeze(archive: Path, fingerprint: str, progress: Progress) -> dict[str, object]:
    with tempfile.TemporaryDirectory(prefix="d4r-freeze-") as scratch:
        work = Path(scratch)
        done = counter(progress, "Freezing the programs", 1)
        # A name of its own lets a release's libraries lie beside its predecessor's during an update.
        pieces = _run_pyinstaller(work, f"_internal-{fingerprint[:8]}")
        done(1)
        licences = find_licences([Path(piece.source) for piece in pieces], ours=work)
        files = {piece.path: _content(piece, work) for piece in pieces if piece.path}
        entries = add_files(archive, files | licences.files, progress)
    for piece in pieces:
        if piece.path and piece.runtime:
            entries[piece.path] = replace(entries[piece.path], runtime=True)
    return {
        "files": {path: asdict(entry) for path, entry in entries.items()},
        "toolchain": {"python": platform.python_version(), **licences.versions},
        "warnings": [
            f"No licence was found for {name}. Publish one with the zip." for name in licences.unknown
        ],
    }


def _run_pyinstaller(work: Path, libraries: str) -> list[Piece]:
    spec = work / "suite.spec"
    spec.write_text(f"{_SPEC}bundle(pathlib.Path(SPECPATH), {libraries!r})\n")
    sources = dict.fromkeys(str(package_folder(name).parent) for name in PACKAGES)
    settings = {
        "PYTHONPATH": os.pathsep.join(
            source for source in sources if source != sysconfig.get_path("purelib")
        ),
        "PYINSTALLER_CONFIG_DIR": str(work / "config"),
        # Set order and the clock would otherwise reach the programs' bytes.
        "PYTHONHASHSEED": "0",
        "SOURCE_DATE_EPOCH": str(TIMESTAMP),
    }
    command = [sys.executable, "-m", "PyInstaller", "--log-level", "WARN", spec.name]
    # A file, because a pipe would keep us waiting for any process that PyInstaller leaves behind.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        status = subprocess.call(command, cwd=work, env=os.environ | settings, stdout=log, stderr=log)
        log.seek(0)
        output = log.read()
    if status or any(warning in output for warning in _FATAL_WARNINGS):
        raise D4rError(
            f"PyInstaller failed:\n{output[-3000:]}",
            id="build.freeze",
            remedy="Put right what it says, then build again.",
        )
    return [Piece(*row) for row in json.loads((work / LISTING).read_text())]


def _content(piece: Piece, work: Path) -> Content:
    source = Path(piece.source)
    # A Python built from source keeps its debugging data, which triples its size, and so does zstandard.
    # Other wheels are left alone: stripping damages their patched libraries.
    in_python = source.is_relative_to(sys.base_prefix) and "site-packages" not in source.parts
    bloated = in_python or source.parent.name == "zstandard"
    if piece.executable and bloated and sys.platform == "linux" and shutil.which("strip"):
        stripped = work / source.name
        done = subprocess.run(["strip", "--strip-debug", "-o", stripped, source], capture_output=True)
        if done.returncode == 0:
            source = stripped
    return replace(from_file(source), mode=0o755 if piece.executable else 0o644)
