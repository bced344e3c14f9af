"""Which release a game should have, and where its files come from."""

from pathlib import Path

from d4r_base.errors import Cancelled, D4rError
from d4r_installer.desired.draft import Draft, Proposal, no_consent
from d4r_installer.sources.downloads.pin import Pin, describe_downloads
from d4r_installer.sources.releases import shelf
from d4r_installer.sources.releases.listing import Need
from d4r_installer.sources.releases.pins import Overrides, read_overrides, resolve_pins
from d4r_installer.sources.releases.published import (
    Asset,
    fetch_release,
    follows_nightlies,
    locate_again,
    locate_release,
)
from d4r_installer.sources.releases.release import Release, open_release, unpacked_release
from d4r_installer.sources.releases.versions import compare_versions, is_version_name
from d4r_runtime.kinds import HOST_SYSTEM, KINDS, VERSION_FILES, kind_in

BUILDERS = "The release's model builders, if it has any, will run on a scratch copy."


class LeftAlone(D4rError):
    """The request does not fit this game. Among many games, that is no failure."""


class NotDownloaded(Exception):
    """A dry run can say no more without a release that it may not fetch."""


def overrides(draft: Draft) -> Overrides:
    """The player's own addresses for the pinned downloads."""
    return read_overrides(draft.options.pins) if draft.options.pins else {}


def licensed(pin: Pin) -> str:
    """What a player accepts with a download: any version of that file, under that licence."""
    return f"{pin.name}, under {pin.licence}"


def choose(draft: Draft) -> None:
    """The one that was named, else the installer's own, else the game's, else the newest published one."""
    have, options = draft.have, draft.options
    asks_newest = options.latest or options.nightly is not None
    updates = asks_newest or (
        options.all and not (options.sets_something or options.engine_only or options.offline)
    )
    if options.engine_only and have.managed:
        keep(draft)
    elif options.release:
        _take(draft, _open(draft, _named(draft, options.release)))
    elif updates:
        _take(draft, _newest(draft))
    elif own := _installers_own(draft):
        _take(draft, own)
    elif have.managed:
        keep(draft)
    elif kind_in(have.root):
        _take(draft, unpacked_release(have.root, overrides(draft)))
    else:
        _take(draft, _newest(draft))


def _installers_own(draft: Draft) -> Release | None:
    """The release that the installer brings, unless the game is to stay with its own or has a newer one."""
    have, options = draft.have, draft.options
    if not (draft.suite and draft.suite.payload):
        return None
    if have.choices.held or (options.all and options.sets_something):
        return None
    own = _open(draft, draft.suite.payload)
    is_older = have.choices.version and compare_versions(own.version, have.choices.version) == -1
    return None if is_older and not options.allow_downgrade else own


def keep(draft: Draft) -> None:
    """Stay with the game's release. Its own copy may be damaged, so the files come from the zip."""
    have, options = draft.have, draft.options
    moves = have.better_root and have.better_root.is_relative_to(have.folder)
    if have.managed and (have.by_hand or (moves and not have.complete)):
        _take(draft, unpacked_release(have.root, overrides(draft)))
    elif options.release and have.package:
        draft.source = _open(draft, _named(draft, options.release))
        _refuse_another(draft, draft.source)
    elif have.complete:
        fetches = not options.offline and bool(
            options.engine_only or moves or any(map(have.is_released, have.damage))
        )
        try:
            if place := locate_again(draft.cache, have.choices.origin, offline=not fetches):
                draft.source = _open(draft, place)
        except Cancelled:
            raise
        except D4rError as error:
            draft.cannot(error)
    if moves and draft.source and not draft.release:
        _take(draft, draft.source)


def _take(draft: Draft, release: Release | None) -> None:
    assert release
    choices = draft.choices
    # The same release from another place is no change, unless this is the first copy outside the game.
    origin = shelf.origin_of(release, draft.cache)
    same = release.fingerprint == choices.origin.get("fingerprint") and origin.get("tag") in (
        None,
        choices.version,
    )
    if not (same and draft.have.complete):
        choices.origin = origin
    # A Windows HIP package has no version inside it, and a nightly has that of the next release.
    choices.kind, choices.version = release.kind.tag, choices.origin.get("tag") or release.version
    _refuse_unasked(draft, release)
    draft.release = draft.source = release
    how = "found in the game" if release.form == "unpacked" else f"from {release.source}"
    checked = f"; verified by {', '.join(release.verified)}" if release.verified else ""
    draft.facts.append(f"Release: d4r {choices.version}, {release.kind.title}, {how}{checked}")
    draft.warnings += release.notes


def _named(draft: Draft, name: str | Path) -> Path | Asset:
    """A zip or a folder, or else a version that is cached or published."""
    if Path(name).exists() or not is_version_name(str(name)):
        return Path(name)
    need = _need(draft, bool(draft.options.nightly))
    return locate_release(draft.cache, need, str(name), offline=draft.options.offline)


def _need(draft: Draft, nightly: bool) -> Need:
    if kind := draft.have.package:
        return Need(kind.system, kind.addon, draft.choices.target, nightly)
    return Need(HOST_SYSTEM, False, draft.choices.target, nightly)


def _newest(draft: Draft) -> Release:
    """The newest published one, unless the installer brings a newer or none can be found."""
    options = draft.options
    need = _need(
        draft, follows_nightlies(draft.choices.origin) if options.nightly is None else options.nightly
    )
    payload = draft.suite.payload if draft.suite and not (options.latest or need.nightly) else None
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
        # A run that cannot ask may still fetch the game's own release again: the player has agreed to that.
        proposal = _proposal(draft, place)
        if draft.player.agrees(proposal):
            draft.agreed |= proposal.subjects
        elif not place.fingerprint:
            raise no_consent(proposal.terms)
        place = fetch_release(draft.cache, place, draft.progress)
    return draft.enter_context(open_release(place, overrides(draft)))


def _proposal(draft: Draft, asset: Asset) -> Proposal:
    """A new release cannot be read yet, so what it will usually need is asked for with it, as one consent."""
    options, terms, subjects = draft.options, [asset.describe()], {asset.describe()}
    if not asset.fingerprint:
        kind = draft.have.package or next(kind for kind in KINDS.values() if kind.system == asset.need.system)
        pins = resolve_pins(kind, lambda path: None, overrides(draft))
        if not (options.install_fsr or options.rr_backend == "fsr"):
            del pins["denoiser"]
        lacking = [
            pin for role, pin in draft.cache.missing(pins).items() if role not in draft.have.choices.pins
        ]
        if lacking:
            terms.append(
                f"{describe_downloads(lacking)}\nThe release may name other versions of these files."
            )
            subjects.update(map(licensed, lacking))
        if options.engine:
            terms.append(BUILDERS)
            subjects.add(BUILDERS)
    return Proposal((), tuple(draft.warnings), tuple(terms), subjects=frozenset(subjects))


def _refuse_unasked(draft: Draft, release: Release) -> None:
    """Naming a release for a game is a choice of version and kind. Taking the one at hand is not."""
    have, options = draft.have, draft.options
    if not have.choices.version or release.form == "unpacked":
        return
    version, named = str(draft.choices.version), options.release or options.nightly is not None
    if release.kind.tag != have.tag and (options.all or not named):
        raise LeftAlone(
            f"{have.game.name} has the {have.kind.title} package, and d4r {version} is the "
            f"{release.kind.title} one.",
            id="release.other-kind",
            remedy="To change over, name that release for this game alone.",
        )
    older = compare_versions(version, have.choices.version) == -1
    if older and not (named or options.allow_downgrade):
        raise LeftAlone(
            f"{have.game.name} has d4r {have.choices.version}, which is newer than {version}.",
            id="release.older",
            remedy="To go back, name the older release.",
        )


def _refuse_another(draft: Draft, source: Release) -> None:
    """Files of two releases must not be mixed."""
    have = draft.have
    if have.managed:
        same = source.version == have.choices.origin.get("version")
    else:
        witnesses = (path for path in VERSION_FILES if have.find(path) and not have.damaged(have.name(path)))
        same = all(have.read(have.name(path)) == source.read(path) for path in witnesses)
    if source.kind.tag != have.tag or not same:
        raise D4rError(
            f"{source.source} is d4r {source.version} ({source.kind.title}), not the release in this game.",
            id="release.another",
            remedy="Name that one's zip, or install this one.",
        )
