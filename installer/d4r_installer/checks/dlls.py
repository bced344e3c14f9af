"""NVIDIA's and AMD's DLLs against their pins, and the models that are built from them."""

from collections.abc import Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find, from_windows
from d4r_installer.checks.files import release_remedy
from d4r_installer.checks.findings import BUILD_MODELS, BUILD_RR, Finding, finding
from d4r_installer.games.formats.pe import read_program
from d4r_installer.installation import Installation
from d4r_installer.sources.models.plan import ENGINE_SCRIPTS
from d4r_installer.sources.models.products import ENGINE, ENGINE_LISTING, RR_LISTING, listed_files, verified
from d4r_installer.sources.releases.pins import DLL_PINS, AcceptedDll, parse_dll_pins
from d4r_runtime.kinds import INI, Role

_VERIFIED_LINES = ("310.7.", "310.9.")
_ENFORCED: tuple[Role, ...] = ("dlss", "ngx")


def check(have: Installation) -> Iterator[Finding]:
    """Each DLL is there, and is one that the game accepts."""
    rows: dict[Role, list[AcceptedDll]] = {}
    findings = []
    if (listing := have.read(have.name(DLL_PINS))) is not None and not have.damaged(DLL_PINS):
        try:
            rows = parse_dll_pins(listing)
        except D4rError as error:
            findings.append(finding("pins.malformed", error.message, DLL_PINS, remedy=release_remedy(have)))
        else:
            for role in sorted(set(_ENFORCED) - set(rows)):
                message = f"{DLL_PINS} accepts no {role} file at all, so the game turns DLSS off."
                findings.append(finding("pins.empty", message, DLL_PINS, remedy=release_remedy(have)))
    used = _in_use(have)
    for role in have.dlls:
        findings += _absent(have, role, used.get(role)) or _unfit(have, role, used.get(role), rows.get(role))
    yield from findings or [finding("dll.pinned", "NVIDIA's DLLs are the pinned ones")]
    if not have.damaged("d4r/fsr"):
        yield from _fsr_payload(have)


def stray_core(have: Installation) -> Iterator[Finding]:
    """A second NGX core, left by another guide or mod, has been seen to break DLSS."""
    stray = find(have.folder, "_nvngx.dll")
    if stray and stray != _in_use(have)["ngx"]:
        yield finding(
            "dll.stray-core", f"{stray.name} lies beside the game's exe, where it breaks DLSS.", stray.name
        )


def models(have: Installation) -> Iterator[Finding]:
    """Those that d4r.ini asks for. One that upstream's tools put there is held to its own list."""
    if have.dialect == "hip":
        if not have.damaged(have.name(_rr_model(have))):
            yield from _no_rr_model(have)
        listing = find(_rr_model(have), RR_LISTING) if have.rr_backend == "native" else None
        listings, remedy = [listing] if listing else [], BUILD_RR
    else:
        listings = sorted((have.find(ENGINE) or have.root / ENGINE).glob(f"*/{ENGINE_LISTING}"))
        remedy = BUILD_MODELS
        if not listings and have.setting("Engine.Enabled") != "false" and any(map(have.find, ENGINE_SCRIPTS)):
            message = "No engine models are built, so DLSS runs through ZLUDA."
            yield finding("model.not-built", message, have.name(ENGINE))
    for listing in listings:
        try:
            if not have.entry(have.name(listing)):
                verified(listing.parent, listed_files(listing))
        except D4rError as error:
            message = f"A model is damaged: {error.message.rstrip('. ')}."
            yield finding("model.damaged", message, have.name(listing.parent), remedy=remedy)


def lacking(have: Installation) -> Iterator[Finding]:
    """What the chosen denoiser needs, and the game does not hold."""
    for role, path in _in_use(have).items():
        yield from _absent(have, role, path)
    yield from _fsr_payload(have)
    yield from _no_rr_model(have)


def _in_use(have: Installation) -> dict[Role, Path]:
    """The files that the game will try to load, whether or not they are there."""
    places = have.kind.destinations
    used: dict[Role, Path] = {
        "dlss": from_windows(have.root, places["dlss"]),
        "ngx": have.path_setting("Paths.NgxCore", places["ngx"]),
    }
    if have.rr_backend == "fsr":
        used["denoiser"] = have.path_setting("RayReconstruction.FsrDenoiser", places["denoiser"])
    elif have.rr_backend == "dlss" and have.setting("RayReconstruction.Enable") == "true":
        used["dlssd"] = from_windows(have.root, places["dlssd"])
    return used


def _absent(have: Installation, role: Role, used: Path | None) -> list[Finding]:
    name = have.dlls[role]
    usual = from_windows(have.folder, name)
    if (used or usual).is_file():
        return []
    if used and used != usual:
        message = f"d4r.ini names {used} in place of {name}, and there is no such file."
        return [finding("dll.wrong-path", message, have.ini_name(INI))]
    offered = have.choices.pins if have.managed else have.pins()
    denoises = role == "dlssd" and role in offered and have.dialect == "shim"
    if used or have.expected(name) or (denoises and have.kind.needs_dlssd):
        return [finding("dll.missing", f"{name} is missing.", name)]
    if denoises:
        return [finding("dll.no-denoiser", f"{name} is missing, so Ray Reconstruction is not offered.", name)]
    return []


def _unfit(
    have: Installation, role: Role, used: Path | None, rows: list[AcceptedDll] | None
) -> Iterator[Finding]:
    name = have.dlls[role]
    path = from_windows(have.folder, name)
    if not path.is_file() or used not in (None, path):
        return
    if rows:  # the game goes by this list, so a file on it is right even if we installed another
        digest = have.expected(name) if have.entry(name) and not have.damaged(name) else have.digest(name)
        row = next((row for row in rows if row.sha256 == digest), None)
        if row is None:
            effect = ", so the game turns DLSS off" if role in _ENFORCED else ""
            message = (
                f"{name} is not a file that the release accepts{_says(path)}{effect}. "
                f"It accepts version {' or '.join(row.version for row in rows)}, by hash."
            )
            yield finding("dll.changed", message, name)
        elif not row.validated and role in _ENFORCED:
            message = f"The release accepts {name} {row.version}, but has not validated it."
            yield finding("dll.unvalidated", message, name)
    elif have.damaged(name):
        yield finding("dll.changed", f"{name} is not the pinned file: its hash differs{_says(path)}.", name)
    elif have.dialect == "shim" and not have.entry(name) and (pin := have.pins().get(role)):
        if have.digest(name) in (pin.sha256, *pin.also):
            return
        if not have.is_library(name):
            yield finding("dll.changed", f"{name} is damaged: it is not a DLL.", name)
            return
        # These packages load any version, so a DLL of the player's own choice is no damage.
        known = role != "dlss" or _version(path).startswith(_VERIFIED_LINES)
        effect = "" if known else " Outside 310.7 and 310.9, fewer native kernels apply."
        yield finding("dll.unpinned", f"{name} is not the pinned {pin.title}{_says(path)}.{effect}", name)


def _fsr_payload(have: Installation) -> Iterator[Finding]:
    lacks = have.rr_backend == "fsr" and not all(map(have.find, have.kind.fsr_payload))
    if lacks and not (have.target and have.target.family == "RDNA4"):
        message = "The fsr back end needs the libraries in d4r/fsr on this GPU, and they are not there."
        yield finding("dll.no-fsr-payload", message, "d4r/fsr")


def _rr_model(have: Installation) -> Path:
    return have.path_setting("RayReconstruction.ModelDir", f"{ENGINE}/rr-d")


def _no_rr_model(have: Installation) -> Iterator[Finding]:
    folder = _rr_model(have)
    if have.rr_backend == "native" and not (find(folder, RR_LISTING) or find(folder, "rr.txt")):
        name = have.name(folder)
        yield finding(
            "model.missing", f"Ray Reconstruction is set to native, and {name} holds no model.", name
        )


def _version(path: Path) -> str:
    return read_program(path).strings.get("FileVersion", "").replace(",", ".").replace(" ", "")


def _says(path: Path) -> str:
    version = _version(path)
    return f" (it says version {version:.40})" if version.isprintable() and version else ""
