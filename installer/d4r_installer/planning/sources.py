"""Which release an install takes."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from d4r_installer.downloads.cache import Cache
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Site
from d4r_installer.releases import kept
from d4r_installer.releases.pins import read_overrides
from d4r_installer.releases.published import newest_release
from d4r_installer.releases.release import Release, open_release, unpacked_release
from d4r_installer.releases.suite import Suite
from d4r_installer.releases.versions import compare_versions
from d4r_installer.transaction import hash_bytes
from d4r_kernels.errors import D4rError
from d4r_kernels.progress import Progress
from d4r_runtime.kinds import HOST_SYSTEM

_IDENTITY_FILES = ("d4r/package.json", "d4r/source/SOURCES.txt")


def choose_release(
    site: Site, given: Path | None, suite: Suite | None, options: Options, progress: Progress
) -> AbstractContextManager[Release | None]:
    """The one given, else the installer's own, else the game's, else the newest published one.

    `site` has no release yet. None means that the game's release stays as it is.
    """
    overrides = read_overrides(options.pins) if options.pins else {}
    cache = Cache(options.cache_root)
    path = given or (suite.payload if suite and not options.latest else None)
    if options.runtime_only:
        return nullcontext()
    if path:
        return open_release(path, overrides)
    if site.kind and not options.latest:
        if not site.record.kind or _unpacked_over(site):
            return nullcontext(unpacked_release(site.root, overrides))
        # The game's own copy may be patched or damaged, so it is never taken for the release.
        path = kept.find_again(site.record.origin, cache)
        return open_release(path, overrides) if path else nullcontext()
    system, addon = (site.kind.system, site.kind.addon) if site.kind else (HOST_SYSTEM, False)
    return open_release(newest_release(cache, system, options.offline, progress, addon), overrides)


def refuse_silent_downgrade(site: Site, given: Path | None, options: Options) -> None:
    """Naming a release is a choice of version. Taking the one that happens to be at hand is not."""
    installed = site.record.version
    if (
        given
        or options.allow_downgrade
        or not (site.release and installed)
        or site.release.form == "unpacked"
    ):
        return
    if compare_versions(site.release.version, installed) == -1:
        raise D4rError(
            f"{site.game.name} has d4r {installed}, which is newer than {site.release.version}. "
            "Pass --allow-downgrade to go back to it."
        )


def _unpacked_over(site: Site) -> bool:
    """Whether the player has unpacked another release over the one that we installed."""
    for path in (site.prefix + name for name in _IDENTITY_FILES):
        data, entry = site.read(path), site.receipt.entry(path) if site.receipt else None
        if data and entry and hash_bytes(data) != entry.digest:
            return True
    return False
