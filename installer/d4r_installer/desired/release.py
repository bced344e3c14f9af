"""Which release a game should have, and where its files come from."""

from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.desired.draft import Draft
from d4r_installer.sources.releases import shelf
from d4r_installer.sources.releases.listing import Need
from d4r_installer.sources.releases.pins import Overrides, read_overrides
from d4r_installer.sources.releases.published import Asset, fetch_release, locate_again, locate_release
from d4r_installer.sources.releases.release import Release, open_release, unpacked_release
from d4r_installer.sources.releases.versions import compare_versions
from d4r_runtime.kinds import HOST_SYSTEM, VERSION_FILES, kind_in


class LeftAlone(D4rError):
    """The request does not fit this game. Among many games, that is no failure."""


class NotDownloaded(Exception):
    """A dry run can say no more without a release that it may not fetch."""


def overrides(draft: Draft) -> Overrides:
    """The player's own addresses for the pinned downloads."""
    return read_overrides(draft.options.pins) if draft.options.pins else {}


def choose(draft: Draft) -> None:
    """The one that was named, else the installer's own, else the game's, else the newest published one."""
    have, options = draft.have, draft.options
    updates = options.latest or (
        options.all and not (options.assignments() or options.engine_only or options.offline)
    )
    if options.engine_only and have.managed:
        keep(draft)
    elif options.release:
        _take(draft, _open(draft, Path(options.release)))
    elif updates:
        _take(draft, _newest(draft))
    elif (
        draft.suite
        and draft.suite.payload
        and not (have.choices.held or (options.all and options.assignments()))
    ):
        _take(draft, _open(draft, draft.suite.payload))
    elif have.managed:
        keep(draft)
    elif kind_in(have.root):
        _take(draft, unpacked_release(have.root, overrides(draft)))
    else:
        _take(draft, _newest(draft))


def keep(draft: Draft) -> None:
    """Stay with the game's release. Its own copy may be damaged, so the files come from the zip."""
    have, options = draft.have, draft.options
    if have.managed and have.by_hand:
        _take(draft, unpacked_release(have.root, overrides(draft)))
    elif options.release and have.package:
        draft.source = _open(draft, Path(options.release))
        _refuse_another(draft, draft.source)
    elif have.complete:
        fetches = not options.offline and (options.engine_only or any(map(have.is_released, have.damage)))
        try:
            if place := locate_again(draft.cache, have.choices.origin, offline=not fetches):
                draft.source = _open(draft, place)
        except Cancelled:
            raise
        except D4rError as error:
            draft.cannot(error)


def _take(draft: Draft, release: Release | None) -> None:
    assert release
    _refuse_unasked(draft, release)
    draft.release = draft.source = release
    choices = draft.choices
    # The same release from another place is no change, unless this is the first copy outside the game.
    if release.fingerprint != choices.origin.get("fingerprint") or not draft.have.complete:
        choices.origin = shelf.origin_of(release, draft.cache)
    choices.kind, choices.version = release.kind.tag, release.version
    how = "found in the game" if release.form == "unpacked" else f"from {release.source}"
    checked = f"; verified by {', '.join(release.verified)}" if release.verified else ""
    draft.facts.append(f"Release: d4r {release.version}, {release.kind.title}, {how}{checked}")
    draft.warnings += release.notes


def _newest(draft: Draft) -> Release:
    """The newest published one, unless the installer brings a newer or none can be found."""
    kind, options = draft.have.package, draft.options
    nightly = bool(draft.choices.origin.get("nightly"))
    need = Need(
        kind.system if kind else HOST_SYSTEM, bool(kind and kind.addon), draft.choices.target, nightly
    )
    payload = draft.suite.payload if draft.suite and not options.latest else None
    own = _open(draft, payload) if payload else None
    try:
        place = locate_release(draft.cache, need, offline=options.offline)
    except D4rError as error:
        if not own:
            raise
        draft.warnings.append(f"Only the installer's own release is at hand. {error.message}")
        return own
    version = place.version if isinstance(place, Asset) else _open(draft, place).version
    if own and own.kind.tag == draft.have.tag and compare_versions(own.version, version) in (0, 1):
        return own
    return _open(draft, place)


def _open(draft: Draft, place: Path | Asset) -> Release:
    if isinstance(place, Asset):
        if draft.options.dry_run:
            draft.advice += [place.describe(), "A dry run downloads nothing, so it cannot list the files."]
            raise NotDownloaded
        draft.player.confirm(place.describe(), draft.warnings)
        place = fetch_release(draft.cache, place, draft.progress)
    return draft.enter_context(open_release(place, overrides(draft)))


def _refuse_unasked(draft: Draft, release: Release) -> None:
    """Naming a release for a game is a choice of version and kind. Taking the one at hand is not."""
    have, options = draft.have, draft.options
    if not have.choices.version or release.form == "unpacked":
        return
    if release.kind.tag != have.tag and (options.all or not options.release):
        raise LeftAlone(
            f"{have.game.name} has the {have.kind.title} package, and d4r {release.version} is the "
            f"{release.kind.title} one.",
            id="release.other-kind",
            remedy="To change over, name that release for this game alone.",
        )
    older = compare_versions(release.version, have.choices.version) == -1
    if older and not (options.release or options.allow_downgrade):
        raise LeftAlone(
            f"{have.game.name} has d4r {have.choices.version}, which is newer than {release.version}.",
            id="release.older",
            remedy="To go back, name the older release.",
        )


def _refuse_another(draft: Draft, source: Release) -> None:
    """Files of two releases must not be mixed."""
    have = draft.have
    if have.managed:
        same = source.version == have.choices.version
    else:
        witnesses = (path for path in VERSION_FILES if have.find(path) and not have.damaged(have.name(path)))
        same = all(have.read(have.name(path)) == source.read(path) for path in witnesses)
    if source.kind.tag != have.tag or not same:
        raise D4rError(
            f"{source.source} is d4r {source.version} ({source.kind.title}), not the release in this game.",
            id="release.another",
            remedy="Name that one's zip, or install this one.",
        )
