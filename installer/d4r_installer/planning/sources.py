"""Which release an install takes."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Site
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.listing import Need
from d4r_installer.sources.releases.pins import read_overrides
from d4r_installer.sources.releases.published import Asset, fetch_release, locate_again, locate_release
from d4r_installer.sources.releases.release import Release, open_release, unpacked_release
from d4r_installer.sources.releases.suite import Suite, own_root, running_suite
from d4r_installer.sources.releases.suite_manifest import PAYLOAD
from d4r_installer.sources.releases.versions import compare_versions
from d4r_runtime.kinds import HOST_SYSTEM, KINDS


class NotAnUpdate(D4rError):
    """The release is older than the game's, or of another kind. Among many games, that is no failure."""


def own_suite(options: Options, progress: Progress, *, remember: bool) -> Suite | None:
    """The verified release of ours that a frozen installer runs from."""
    return running_suite(
        trust_new_key=options.trust_new_key,
        allow_downgrade=options.allow_downgrade,
        remember=remember,
        progress=progress,
    )


def own_payload() -> Path | None:
    """The d4r release that came with a frozen installer. It is not verified, so never install from this."""
    root = own_root()
    return root / PAYLOAD if root and (root / PAYLOAD).exists() else None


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
        if not site.record.kind or site.unpacked_over:
            return nullcontext(unpacked_release(site.root, overrides))
        # The game's own copy may be patched or damaged, so it is never taken for the release.
        found = locate_again(
            cache, site.record.origin, offline=options.offline or "url" not in site.record.origin
        )
        if isinstance(found, Asset):
            found = fetch_release(cache, found, progress)
        return open_release(found, overrides) if found else nullcontext()
    system, addon = (site.kind.system, site.kind.addon) if site.kind else (HOST_SYSTEM, False)
    found = locate_release(cache, Need(system, addon), offline=options.offline)
    if isinstance(found, Asset):
        found = fetch_release(cache, found, progress)
    return open_release(found, overrides)


def refuse_unasked_change(site: Site, given: Path | None, options: Options) -> None:
    """Naming a release for a game is a choice of version and kind. Taking the one at hand is not."""
    release, record = site.release, site.record
    if not (release and record.kind and record.version) or release.form == "unpacked":
        return
    if release.kind.tag != record.kind and (options.same_kind or not given):
        raise NotAnUpdate(
            f"{site.game.name} has the {KINDS[record.kind].title} package, and d4r {release.version} is the "
            f"{release.kind.title} one. To change over, install it into this game alone, with --release."
        )
    if compare_versions(release.version, record.version) == -1 and not (given or options.allow_downgrade):
        raise NotAnUpdate(
            f"{site.game.name} has d4r {record.version}, which is newer than {release.version}. "
            "Pass --allow-downgrade to go back to it."
        )
