"""NVIDIA's and AMD's DLLs against their pins."""

from collections.abc import Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_installer.checks.finding import REPAIR, Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.games.pe import read_program
from d4r_installer.settings.shortfalls import dlls_in_use, fsr_shortfall
from d4r_installer.sources.releases.pins import DLL_PINS, Row, parse_dll_pins
from d4r_installer.sources.releases.text import read_small_file
from d4r_runtime.kinds import Role

_VERIFIED_LINES = ("310.7.", "310.9.")
_ENFORCED: tuple[Role, ...] = ("dlss", "ngx")


def check(install: Inspection) -> Iterator[Finding]:
    rows: dict[Role, list[Row]] = {}
    findings = []
    if (listing := install.find(DLL_PINS)) and not install.survey.at(DLL_PINS):
        try:
            rows = parse_dll_pins(read_small_file(listing))
        except D4rError as error:
            findings.append(problem("pins.malformed", str(error), install.release_remedy, DLL_PINS))
        else:
            findings += _empty_kinds(install, rows)
    in_use = dlls_in_use(install)
    for role in install.kind.destinations:
        findings += _dll(install, role, in_use.get(role), rows.get(role))
    yield from findings or [ok("dll.pinned", "NVIDIA's DLLs are the pinned ones")]


def fsr_payload(install: Inspection) -> Iterator[Finding]:
    if not install.survey.under("d4r/fsr") and (shortfall := fsr_shortfall(install)):
        yield problem("dll.no-fsr-payload", shortfall.message, shortfall.remedy, "d4r/fsr")


def _empty_kinds(install: Inspection, rows: dict[Role, list[Row]]) -> Iterator[Finding]:
    for role in _ENFORCED:
        if role not in rows:
            message = f"{DLL_PINS} accepts no {role} file at all, so the game turns DLSS off."
            yield problem("pins.empty", message, install.release_remedy, DLL_PINS)


def _dll(install: Inspection, role: Role, used: Path | None, rows: list[Row] | None) -> Iterator[Finding]:
    name = install.dll_paths[role]
    usual, damage = install.dll_location(role), install.survey.at(name)
    if used and used != usual:
        if not used.is_file():
            message = f"d4r.ini names {used} in place of {name}, and there is no such file."
            yield problem(
                "dll.wrong-path", message, "Correct that path, or unset it with d4r-config.", install.ini_name
            )
    elif not usual.is_file():
        offered = install.record.pins if install.record and install.managed else install.pins
        denoises = role == "dlssd" and role in offered and install.dialect == "shim"
        if used or damage or (denoises and install.kind.needs_dlssd):
            yield problem("dll.missing", f"{name} is missing.", REPAIR, name)
        elif denoises:
            yield note(
                "dll.no-denoiser", f"{name} is missing, so Ray Reconstruction is not offered.", REPAIR, name
            )
    elif rows:
        yield from _against_rows(install, role, rows)
    elif damage:
        message = f"{name} is not the pinned file: its hash differs{_version(usual)}."
        yield problem("dll.changed", message, REPAIR, name)
    elif install.dialect == "shim" and not install.tracks(name) and role in install.pins:
        yield from _against_pin(install, role)


def _against_rows(install: Inspection, role: Role, rows: list[Row]) -> Iterator[Finding]:
    """The game goes by this list, so a file on it is right even if it is not the one that was installed."""
    name, digest = install.dll_paths[role], install.dll_digests[role]
    row = next((row for row in rows if row.sha256 == digest), None)
    if row is None:
        effect = ", so the game turns DLSS off" if role in _ENFORCED else ""
        message = (
            f"{name} is not a file that the release accepts{_version(install.dll_location(role))}{effect}. "
            f"It accepts version {' or '.join(row.version for row in rows)}, by hash."
        )
        yield problem("dll.changed", message, REPAIR, name)
    elif not row.validated and role in _ENFORCED:
        yield note(
            "dll.unvalidated",
            f"The release accepts {name} {row.version}, but has not validated it.",
            file=name,
        )


def _against_pin(install: Inspection, role: Role) -> Iterator[Finding]:
    """These packages load any version, so a DLL of the player's own choice is no damage."""
    name, path, pin = install.dll_paths[role], install.dll_location(role), install.pins[role]
    if install.dll_digests[role] in (pin.sha256, *pin.also):
        return
    with path.open("rb") as file:
        is_library = file.read(2) == b"MZ"
    if not is_library:
        yield problem("dll.changed", f"{name} is damaged: it is not a DLL.", REPAIR, name)
        return
    verified = role != "dlss" or _file_version(path).startswith(_VERIFIED_LINES)
    effect = "" if verified else " Outside 310.7 and 310.9, fewer native kernels apply."
    message = f"{name} is not the pinned {pin.title}{_version(path)}.{effect}"
    yield note("dll.unpinned", message, "Run `d4r-install` to get the pinned one.", name)


def _file_version(path: Path) -> str:
    return read_program(path).strings.get("FileVersion", "").replace(",", ".").replace(" ", "")


def _version(path: Path) -> str:
    version = _file_version(path)
    return f" (it says version {version:.40})" if version.isprintable() and version else ""
