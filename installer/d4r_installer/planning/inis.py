"""The two INI files: the release's, merged with the game's, with the options written in."""

import contextlib
from collections.abc import Mapping

from d4r_base.errors import UsageError
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.releases.manifests import read_manifests
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction import Adopt, edit, hash_bytes, holds_edits
from d4r_runtime import config
from d4r_runtime.config import effective_values
from d4r_runtime.kinds import INI, KINDS, OPTISCALER_INI, Dialect

_CLOCK_TICK = 0.05  # seconds


def shipped_inis(site: Site) -> dict[str, bytes]:
    """Each INI as it was released: the base of the next merge. An unpacked release's may hold edits."""
    if not site.release:
        return site.record.shipped if site.kind else {INI: config.default_ini()}
    if site.release.form == "unpacked" and site.by_hand:
        return {}
    return {name: data for name in (INI, OPTISCALER_INI) if (data := site.release.read(name)) is not None}


def plan_d4r_ini(site: Site, fixes: Mapping[str, str], options: Options, draft: Draft) -> bytes:
    """Returns what the file will hold."""
    package = site.kind.tag if site.kind else None
    asked = config.requested_settings(
        site.dialect, options.settings, options.prefer_accuracy, options.rr_backend, package
    )
    current = site.read(site.prefix + INI)
    data = _merged(site, INI, current) or config.default_ini(site.dialect)
    for key, value in fixes.items():
        with contextlib.suppress(UsageError):  # a fix for a key that this package lacks
            data = config.apply_settings(data, site.dialect, {key: value}, package)
    data = _carry_over(site, data, draft)
    if asked:
        data = config.apply_settings(config.as_utf8(data), site.dialect, asked, package)
        draft.summary.append(f"Options: {', '.join(f'{key} = {value}' for key, value in asked.items())}")
    edited = _want(site, site.prefix + INI, INI, data, current, draft)
    if edited and _dialect_changes(site):
        draft.warnings.append(
            "This release reads d4r.ini differently. Check your edits: `d4r-config GAME validate`."
        )
    return data


def plan_optiscaler_ini(site: Site, draft: Draft) -> bytes:
    """Returns what the file will hold. An add-on edits the player's own, beside the exe."""
    current = site.read(OPTISCALER_INI)
    data = _merged(site, OPTISCALER_INI, current)
    if not site.kind or data is None:
        return b""
    shipped = shipped_inis(site).get(OPTISCALER_INI)
    # A release's own routing stands, and so does that of a release that the player unpacked and plays with.
    trusted = data == shipped or (shipped is None and not site.kind.addon)
    routing = {} if trusted else config.routing_faults(data, site.kind, site.root, shipped)
    if changes := routing | draft.optiscaler:
        data = config.set_values(config.as_utf8(data), changes)
    if routing:
        draft.summary.append(
            f"OptiScaler.ini: {', '.join(f'{key}={value}' for key, value in routing.items())}"
        )
    tracked = site.receipt and site.receipt.entry(OPTISCALER_INI)
    if data != current or tracked or (site.release and site.release.find(OPTISCALER_INI)):
        _want(site, OPTISCALER_INI, OPTISCALER_INI, data, current, draft)
    return data


def _carry_over(site: Site, data: bytes, draft: Draft) -> bytes:
    """Another kind of package has another d4r.ini. It gets the chosen values that it understands."""
    if not site.kind or not (_dialect_changes(site) or (site.receipt and site.prefix != site.record.prefix)):
        return data
    dialect, old = _earlier_dialect(site), site.read(site.record.prefix + INI) or b""
    unchosen = effective_values(site.record.shipped.get(INI, b""), dialect)
    chosen = {
        key: value for key, value in effective_values(old, dialect).items() if value != unchosen.get(key)
    }
    for key, value in chosen.items():
        backend = config.rr_backend(old, dialect) if key in config.RR_SWITCHES else None
        typed = {} if backend else {key: value}
        try:
            settings = config.requested_settings(site.dialect, typed, None, backend, site.kind.tag)
            data = config.apply_settings(data, site.dialect, settings, site.kind.tag)
        except UsageError:
            draft.warnings.append(f"{key} = {value} has no meaning for the {site.kind.title} package.")
    return data


def _merged(site: Site, name: str, current: bytes | None) -> bytes | None:
    new, base = shipped_inis(site).get(name), site.record.shipped.get(name)
    if current is None or new is None:
        return new if current is None else current
    path = site.prefix + name if name == INI else name
    if _dialect_changes(site) and not holds_edits(site.receipt, path, current):
        return new
    return current if base == new else config.merge(base, current, new)


def _want(site: Site, path: str, name: str, data: bytes, current: bytes | None, draft: Draft) -> bool:
    """Returns whether the file holds a player's edits, which an uninstall must keep."""
    adopt, shipped = site.adoption(name), shipped_inis(site).get(name)
    if current is None:
        edited = False
    elif site.receipt and site.receipt.entry(path):
        edited = holds_edits(site.receipt, path, current)
    elif adopt is not Adopt.ALWAYS:
        # The file is backed up whole and comes back on an uninstall, unless it is the release's anyway.
        edited = False
        adopt = Adopt.ALWAYS if adopt is Adopt.IF_EQUAL and current == shipped else Adopt.NEVER
    else:
        edited = current != shipped if shipped else _looks_edited(site, name, current)
    draft.wanted[path] = edit(data, current, edited=edited, adopt=adopt)
    return edited


def _looks_edited(site: Site, name: str, current: bytes) -> bool:
    """For a release that was unpacked by hand, whose pristine files we never saw."""
    manifests = read_manifests(site.release.read, str(site.root)).values() if site.release else ()
    if listed := [manifest.digests[name] for manifest in manifests if name in manifest.digests]:
        return hash_bytes(current) not in listed
    if site.release and _saved_since_unpacking(site.release, name):
        return True
    return name == INI and effective_values(current, site.dialect) != effective_values(b"", site.dialect)


def _saved_since_unpacking(release: Release, name: str) -> bool:
    """A release's files are unpacked together, and most unpackers give them all one time."""
    times = {path.lower(): file.mtime or 0 for path, file in release.files.items()}
    unpacked = max((time for path, time in times.items() if not path.endswith(".ini")), default=0)
    return times.get(name.lower(), 0) > unpacked + _CLOCK_TICK


def _earlier_dialect(site: Site) -> Dialect:
    return KINDS[site.record.kind].dialect if site.record.kind else "shim"


def _dialect_changes(site: Site) -> bool:
    had_ini = site.record.kind or INI in site.record.shipped
    return bool(had_ini) and _earlier_dialect(site) != site.dialect
