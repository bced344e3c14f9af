"""A zip for a bug report: the findings, the settings, the logs and the hashes, without personal data."""

import json
import os
import platform
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.version import __version__
from d4r_installer.checks import healthy, run_checks
from d4r_installer.checks.log import log_path, read_ends
from d4r_installer.checks.machine import host_glibc
from d4r_installer.games.locate import GameLike, as_game
from d4r_installer.installation import INIS, Installation
from d4r_installer.report.redaction import redactor
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_installer.transaction import hash_file, parallel
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, ADDON_STATUS, BOOT_DLL, BOOT_LOG

FORMAT = 1
ADVICE = "User names, home folders and account ids are removed. Look it over before you share it."

_LOG_BYTES = 2 << 20
_LOGS = (BOOT_LOG, ADDON_STATUS, "d4r/fg/dlssg/dlssg_host.log", "d4r/fg/dlssg/nvxrt.log")
_VARIABLES = (
    "D4R_",
    "HSA_",
    "HIP_",
    "ROCR_",
    "ZLUDA_",
    "PROTON_",
    "DXVK_",
    "VKD3D_",
    "WINEDLL",
    "CUDA_VISIBLE",
)
_BESIDE_EXE = (*PROXY_NAMES, "d3d12core.dll", ADDON_CORE, BOOT_DLL, ADDON_ENTRY)


def write_report(
    game: GameLike,
    out: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    *,
    gfx: str | None = None,
    backup_root: Path | None = None,
) -> Path:
    """Write the zip as `out`, or into that folder, and return its path. It replaces no file.

    By default it goes into the working folder or, where that is inside the game, the home folder.
    """
    install = Installation(as_game(game), progress, gfx, backup_root)
    redact = redactor(_accounts(install))
    findings = run_checks(install)
    members = {
        "check.txt": redact("".join(f"{found.severity} {found.id}: {found.message}\n" for found in findings)),
        "check.json": _json(
            {"ok": healthy(findings), "findings": [asdict(found) for found in findings]}, redact
        ),
        "system.json": _json(_system(install), redact),
    }
    with suppress(D4rError):  # an unreadable receipt is among the findings
        members["files.sha256.txt"] = redact(_hashes(install))
        members |= {redact(path.name): redact(text) for path, text in _texts(install)}
    path = _destination(install, out)
    try:
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text.encode(errors="replace"))
    except FileExistsError:
        raise D4rError(f"{path} already exists. Move it away, or name another file.") from None
    except BaseException:
        with suppress(OSError):
            path.unlink()
        raise
    return path


def _destination(install: Installation, out: str | os.PathLike[str] | None) -> Path:
    in_game = Path.cwd().resolve().is_relative_to(install.game.root)
    usual = Path.home() if in_game else Path.cwd()
    place = Path(out).absolute() if out else usual
    if not place.is_dir():
        return place
    stem = time.strftime("d4r-report-%Y%m%d-%H%M%S")
    names = chain([f"{stem}.zip"], (f"{stem}-{number}.zip" for number in count(2)))
    return next(place / name for name in names if not (place / name).exists())


def _system(install: Installation) -> dict[str, Any]:
    game, origin = install.game, {}
    with suppress(D4rError):
        origin = install.choices.origin or {"kind": install.tag or ""}
    return {
        "format": FORMAT,
        "suite": __version__,
        "system": platform.platform(),
        "glibc": ".".join(map(str, host_glibc())) or None,
        "python": platform.python_version(),
        "gpus": [str(gpu) for gpu in install.detection.gpus],
        "game": {
            "name": game.name,
            "launcher": game.launcher,
            "id": game.id,
            "exe": game.exe and str(game.exe),
        },
        "release": origin,
        "environment": {
            name: value for name, value in install.environ.items() if name.startswith(_VARIABLES)
        },
    }


def _texts(install: Installation) -> Iterator[tuple[Path, str]]:
    beside_exe = sorted(install.folder.glob("[Oo]pti[Ss]caler*.log"), key=os.path.getmtime)[-3:]
    for path in (*map(install.ini_path, INIS), log_path(install), *map(install.find, _LOGS), *beside_exe):
        if path and path.is_file():
            with suppress(OSError):  # a finding names it
                yield path, read_ends(path, _LOG_BYTES).decode("utf-8-sig", errors="replace")


def _hashes(install: Installation) -> str:
    """Names and hashes only: neither a vendor's DLL nor a model may leave the machine."""
    ours = install.find("d4r")
    paths = [path for path in install.folder.iterdir() if path.name.lower() in _BESIDE_EXE]
    paths = sorted(path for path in (*paths, *(ours.rglob("*") if ours else ())) if path.is_file())

    def describe(path: Path) -> str:
        try:
            return f"{hash_file(path)}  {path.stat().st_size:>12}  {install.name(path)}\n"
        except OSError as error:
            return f"{error.strerror}: {install.name(path)}\n"

    return "".join(parallel(describe, paths))


def _accounts(install: Installation) -> list[str]:
    """Steam names its per-user folders by account id."""
    entry = install.game.entry
    return [path.name for path in entry.settings.glob("userdata/*")] if entry and entry.settings else []


def _json(document: dict[str, Any], redact: Callable[[str], str]) -> str:
    """Redacted before it is escaped, so that a name with accents is still recognised."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        return redact(value) if isinstance(value, str) else value

    return json.dumps(cleaned(document), indent=2) + "\n"
