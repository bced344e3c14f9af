"""A zip for a bug report: the findings, the settings, the logs and the hashes, without personal data."""

import json
import os
import platform
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.version import __version__
from d4r_installer.checks import healthy, run_checks
from d4r_installer.checks.log import log_path, read_ends
from d4r_installer.checks.machine import host_glibc
from d4r_installer.games.formats.elf import dotted
from d4r_installer.installation import Installation
from d4r_installer.report.harmless import Sieve
from d4r_installer.report.redaction import redactor
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_installer.transaction import hash_file, parallel
from d4r_runtime.kinds import ADDON_CORE, ADDON_ENTRY, ADDON_STATUS, BOOT_DLL, BOOT_LOG, INIS, LOG
from d4r_runtime.tools.selftest import last_result

FORMAT = 1
ADVICE = "It holds only what is known to be harmless, and no user name, account id or launch option."

_LOG_BYTES = 2 << 20
# The log of the frame generator's compiler is not among them: it may quote NVIDIA's code.
_LOGS = (BOOT_LOG, ADDON_STATUS, "d4r/fg/dlssg/dlssg_host.log")
_ORIGIN_KEYS = ("kind", "version", "form", "fingerprint")
_BESIDE_EXE = (*PROXY_NAMES, "d3d12core.dll", ADDON_CORE, BOOT_DLL, ADDON_ENTRY)


def write_report(install: Installation, out: str | os.PathLike[str] | None = None) -> Path:
    """Write the zip as `out`, or into that folder, and return its path. It replaces no file.

    By default it goes into the working folder or, where that is inside the game, the home folder.
    """
    sieve = Sieve(redactor(_accounts(install)))
    findings = [sieve.finding(found) for found in run_checks(install)]
    members = {
        "check.txt": "".join(f"{found.severity} {found.id}: {found.message}\n" for found in findings),
        "check.json": _json({"ok": healthy(findings), "findings": [asdict(found) for found in findings]}),
        "system.json": _json(_system(install, sieve)),
    }
    if self_test := last_result(install.folder):
        members["self-test.json"] = _json(sieve.document(self_test))
    with suppress(D4rError):  # an unreadable receipt is among the findings
        members["files.sha256.txt"] = _hashes(install, sieve)
        members |= dict(_texts(install, sieve))
    path = _destination(install, out)
    try:
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text.encode(errors="replace"))
    except FileExistsError:
        remedy = "Move it away, or name another file."
        raise D4rError(f"{path} already exists.", id="report.exists", remedy=remedy) from None
    except BaseException:
        with suppress(OSError):
            path.unlink()
        raise
    return path


def _destination(install: Installation, out: str | os.PathLike[str] | None) -> Path:
    usual = Path.home()
    with suppress(FileNotFoundError):  # switching off may have removed the working folder
        if not Path.cwd().resolve().is_relative_to(install.game.root):
            usual = Path.cwd()
    place = Path(out).absolute() if out else usual
    if not place.is_dir():
        return place
    stem = time.strftime("d4r-report-%Y%m%d-%H%M%S")
    names = chain([f"{stem}.zip"], (f"{stem}-{number}.zip" for number in count(2)))
    return next(place / name for name in names if not (place / name).exists())


def _system(install: Installation, sieve: Sieve) -> dict[str, Any]:
    game, origin = install.game, {}
    with suppress(D4rError):
        origin = install.choices.origin or {"kind": install.tag or ""}
    return {
        "format": FORMAT,
        "suite": __version__,
        "system": platform.platform(),
        "glibc": dotted(host_glibc()) or None,
        "python": platform.python_version(),
        "gpus": [str(gpu) for gpu in install.detection.gpus],
        "game": {
            "name": sieve.text(game.name),
            "launcher": game.launcher,
            "id": game.id and sieve.text(game.id),
            "exe": game.exe and sieve.text(game.exe.name),
        },
        "release": {key: origin[key] for key in _ORIGIN_KEYS if key in origin},
        "environment": sieve.environment(install.environ),
    }


def _texts(install: Installation, sieve: Sieve) -> Iterator[tuple[str, str]]:
    """A setting or a link can make any file pass for a log, so each must look like one."""
    for ini in INIS:
        with suppress(OSError):  # a finding names it
            if (data := install.ini(ini)) is not None:
                yield Path(ini).name, sieve.ini(data, install.choices.shipped.get(ini, b""))
    beside_exe = sorted(install.folder.glob("[Oo]pti[Ss]caler*.log"), key=os.path.getmtime)[-3:]
    logs = {Path(LOG).name: log_path(install)}
    logs |= {Path(name).name: path for name in _LOGS if (path := install.find(name))}
    logs |= {f"OptiScaler{f'-{n}' if n else ''}.log": path for n, path in enumerate(reversed(beside_exe))}
    for name, path in logs.items():
        with suppress(OSError):
            if path.is_file() and path.resolve().suffix.lower() == Path(name).suffix:
                yield name, sieve.text(read_ends(path, _LOG_BYTES))


def _hashes(install: Installation, sieve: Sieve) -> str:
    """Names and hashes only: neither a vendor's DLL nor a model may leave the machine."""
    ours = install.find("d4r")
    paths = [path for path in install.folder.iterdir() if path.name.lower() in _BESIDE_EXE]
    paths = sorted(path for path in (*paths, *(ours.rglob("*") if ours else ())) if path.is_file())

    def describe(path: Path) -> str:
        name = install.name(path)
        name = name if install.expected(name) else sieve.text(name)
        try:
            return f"{hash_file(path)}  {path.stat().st_size:>12}  {name}\n"
        except OSError as error:
            return f"{error.strerror}: {name}\n"

    return "".join(parallel(describe, paths))


def _accounts(install: Installation) -> list[str]:
    """Steam names its per-user folders by account id."""
    entry = install.game.entry
    return [path.name for path in entry.settings.glob("userdata/*")] if entry and entry.settings else []


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2) + "\n"
