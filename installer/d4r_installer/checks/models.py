"""The private models: those that d4r.ini asks for, and those that upstream's tools put there."""

from collections.abc import Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.checks.finding import Finding, note, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.sources.models.plan import ENGINE_SCRIPTS
from d4r_installer.sources.models.products import ENGINE, ENGINE_LISTING, RR_LISTING, listed_files, verified

_BUILD_ENGINE = "Run `d4r-install --engine-only`."
_BUILD_RR = "Run `d4r-install --rr-preset D --enable-rr`, or choose another --rr-backend."


def check(install: Inspection) -> Iterator[Finding]:
    return _rr_model(install) if install.dialect == "hip" else _engine_models(install)


def _rr_model(install: Inspection) -> Iterator[Finding]:
    if install.setting("RayReconstruction.Backend") != "native":
        return
    folder = install.rr_model
    name = install.name_of(folder)
    if listing := find(folder, RR_LISTING):
        yield from _damage(install, listing, _BUILD_RR)
    elif not find(folder, "rr.txt") and not install.survey.under(name):
        message = f"Ray Reconstruction is set to native, and {name} holds no model."
        yield problem("model.missing", message, _BUILD_RR, name)


def _engine_models(install: Inspection) -> Iterator[Finding]:
    engine = install.find(ENGINE)
    listings = sorted(engine.glob(f"*/{ENGINE_LISTING}")) if engine else []
    for listing in listings:
        yield from _damage(install, listing, _BUILD_ENGINE)
    wanted = install.setting("Engine.Enabled") != "false" and any(map(install.find, ENGINE_SCRIPTS))
    if wanted and not listings:
        message = "No engine models are built, so DLSS runs through ZLUDA."
        yield note("model.not-built", message, _BUILD_ENGINE, install.relative(ENGINE))


def _damage(install: Inspection, listing: Path, remedy: str) -> Iterator[Finding]:
    """A model in the receipt is hashed with all other files. Any other is held to its own list."""
    if install.tracks(install.name_of(listing)):
        return
    try:
        verified(listing.parent, listed_files(listing))
    except D4rError as error:
        message = f"A model is damaged: {str(error).rstrip('. ')}."
        yield problem("model.damaged", message, remedy, install.name_of(listing.parent))
