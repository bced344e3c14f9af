"""NVIDIA's and AMD's DLLs: which ones a game needs, and what else a denoiser needs from the package."""

import re
from collections.abc import Iterator, Mapping

from d4r_base.errors import D4rError, UsageError
from d4r_base.paths import find
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.models.products import ENGINE
from d4r_installer.sources.releases.pins import builtin_pins
from d4r_installer.transaction import Content, Put, Wish
from d4r_runtime.config import rr_backend
from d4r_runtime.kinds import Role

FSR_PAYLOAD = ("d4r/fsr/d4r_vkd3d_core.dll", "d4r/fsr/amdxc64.dll")


def needed_pins(site: Site, ini: bytes, options: Options, draft: Draft) -> dict[Role, Pin]:
    asked = options.install_fsr or options.rr_backend == "fsr"
    if not site.kind or options.runtime_only:
        if asked:
            draft.warnings.append(
                "AMD's denoiser is fetched when a release is installed, not with the runtime."
            )
        return site.record.pins
    pins = dict(site.release.pins if site.release else site.record.pins)
    complete = site.release and site.release.find(site.kind.destinations["dlss"])
    if complete and options.rr_backend != "dlss" and "dlssd" not in site.record.pins:
        pins.pop("dlssd", None)  # a package that brings DLSS itself is meant to need no download
    if rr_backend(ini, site.dialect) == "native" and not (options.rr_preset or find(site.root, ENGINE)):
        draft.warnings.append("The native backend needs a model. Build one with --rr-preset D --enable-rr.")
    if not (asked or rr_backend(ini, site.dialect) == "fsr" or "denoiser" in site.record.pins):
        pins.pop("denoiser", None)
        return pins
    if not site.release and not find(site.root, site.kind.destinations["denoiser"]):
        pins.setdefault("denoiser", builtin_pins(site.kind)["denoiser"])
    if _lacks_fsr_payload(site):
        message = f"FSR's denoiser needs {' and '.join(FSR_PAYLOAD)}, which this release lacks."
        if asked:
            raise UsageError(f"{message} Get a release that has them, or choose another backend.")
        draft.warnings.append(message)
    return pins


def vendor_files(site: Site, dlls: Mapping[Role, Content]) -> dict[str, Wish]:
    places = {role: site.kind.destinations[role] for role in dlls if site.kind}
    return {site.prefix + place: Put(dlls[role], site.adoption(place)) for role, place in places.items()}


def unfetched(pin: Pin) -> Content:
    """Enough of a pinned file for a dry run, which never reads it."""

    def chunks() -> Iterator[bytes]:
        raise D4rError(f"{pin.name} has not been downloaded.")

    return Content(chunks, pin.size, pin.sha256)


def _lacks_fsr_payload(site: Site) -> bool:
    """The Windows HIP package needs it, unless it is for RDNA4 alone."""
    if site.dialect != "hip":
        return False
    if not site.release:
        return not all(find(site.root, path) for path in FSR_PAYLOAD)
    older_targets = any(re.match(r"gfx1[01]", path.lower()) for path in site.release.under("d4r/native"))
    return older_targets and not all(map(site.release.find, FSR_PAYLOAD))
