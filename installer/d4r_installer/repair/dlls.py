"""Restores NVIDIA's and AMD's DLLs. One that cannot be had does not stop the repair."""

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.planning.downloads import downloads_for, open_cache
from d4r_installer.planning.vendor import unfetched
from d4r_installer.repair.job import DLL_DAMAGE, Job
from d4r_installer.results import Consent, Proposal
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import Pin, describe_downloads
from d4r_installer.sources.releases.pins import read_overrides


def restore_dlls(job: Job, consent: Consent) -> None:
    install, options = job.install, job.options
    damaged = [name for name in job.files(*DLL_DAMAGE) if name not in job.draft.wanted]
    if not damaged:
        return
    known = install.pins_with(read_overrides(options.pins)) if options.pins else install.pins
    pins = {
        name: known[role] for role, name in install.dll_paths.items() if name in damaged and role in known
    }
    cache = open_cache(known.values(), options, job.progress)
    for name, pin in _agreed(job, pins, cache, consent).items():
        try:
            if options.dry_run:
                job.restore(name, unfetched(pin))
            else:
                job.restore(name, cache.fetch({name: pin}, options.offline, job.progress)[name])
        except Cancelled:
            raise
        except D4rError as error:
            job.draft.warnings.append(str(error))


def _agreed(job: Job, pins: dict[str, Pin], cache: Cache, consent: Consent) -> dict[str, Pin]:
    """The pins, less those that need a download to which the player has not agreed."""
    downloads = {name: pin for name, pin in downloads_for(pins, cache, job.options).items() if pin.url}
    if not downloads:
        return pins
    terms = describe_downloads(downloads.values())
    if job.options.dry_run:
        job.draft.warnings.append(terms)
    elif not (consent(Proposal((), (), (terms,))) if callable(consent) else consent):
        job.draft.warnings.append(f"{terms}\nPass --yes to agree.")
        return {name: pin for name, pin in pins.items() if name not in downloads}
    return pins
