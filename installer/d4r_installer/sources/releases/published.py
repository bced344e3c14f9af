"""Finds the zip for a game: the newest, one by name, or the one that it was installed from.

Each `locate_` function gives a path if the zip is at hand, and otherwise an `Asset`. Only
`fetch_release` downloads one, so that the player can be asked in between.
"""

import contextlib
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cmp_to_key
from pathlib import Path
from typing import NamedTuple

from d4r_base import atomic
from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_base.wording import first_few, printable
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.sources.releases import limits, shelf
from d4r_installer.sources.releases.listing import (
    BY_HAND,
    Need,
    Publication,
    Upload,
    cached_listing,
    endpoint,
    fits_gpu,
    gpus_named,
    refresh_listing,
)
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.shelf import Origin, Shelved
from d4r_installer.sources.releases.text import as_digest
from d4r_installer.sources.releases.versions import compare_versions, is_nightly
from d4r_installer.transaction.content import Digest, hash_file
from d4r_runtime.kinds import KINDS

_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,150}\.zip")


@dataclass(frozen=True, slots=True)
class Asset:
    """A published zip that is not at hand."""

    name: str
    version: str
    url: str
    size: int  # 0 if the endpoint does not say
    sha256: Digest
    need: Need
    date: str = ""
    fingerprint: Digest | None = None  # set where only the very release of an earlier install will do

    def describe(self) -> str:
        """What a player agrees to."""
        size = f" ({megabytes(self.size)})" if self.size else ""
        return f"Download d4r {self.version}{size}:\n  {self.url}"


class ReleaseRow(NamedTuple):
    """A version that can be installed by name."""

    version: str
    date: str
    notes: str
    preview: bool
    cached: bool


def locate_release(
    cache: Cache, need: Need, version: str | None = None, *, offline: bool = False
) -> Path | Asset:
    """The named release, or else the newest. A preview is the newest only if no full release suits."""
    if version:
        version = re.sub(r"^[vV]", "", version.strip())
        need = replace(need, nightly=need.nightly or is_nightly(version))
    if (version or offline) and (path := _best_at_hand(cache, need, version)):
        return path
    wanted = f"d4r {version}" if version else "release"
    if offline:
        raise D4rError(
            f"There is no {wanted} in the cache, and downloads are turned off.",
            id="release.offline",
            remedy=BY_HAND,
        )
    suitable = [release for release in refresh_listing(cache, need.nightly) if release.zips_for(need)]
    for release in suitable:
        if not version or compare_versions(release.version, version) == 0:
            asset = _asset(release, _only_zip(release, need), need)
            return _downloaded(cache, asset) or asset
    remedy = BY_HAND
    if suitable:
        remedy = f"Choose one of {first_few([release.version for release in suitable], 8)}."
    gpu = f" for {need.target}" if need.target else ""
    message = f"{endpoint(need.nightly)} lists no {wanted} with a {need}{gpu}."
    raise D4rError(message, id="release.not-published", remedy=remedy)


def locate_again(cache: Cache, origin: Origin, *, offline: bool = False) -> Path | Asset | None:
    """The very release that `origin` describes: where it was, on the shelf, or published. None if lost."""
    if origin.get("form") not in ("zip", "folder") or not origin.get("source"):
        return None
    if shelf.is_whole(Path(origin["source"]), origin):
        return Path(origin["source"])
    for entry in shelf.shelved(cache):
        same = entry.origin.get("fingerprint") == origin.get("fingerprint")
        if same and shelf.is_whole(entry.path, entry.origin):
            return entry.path
    if offline or not (need := _need_of(origin)):
        return None
    with contextlib.suppress(D4rError):
        if found := _listed_as(refresh_listing(cache, need.nightly), origin, need):
            return replace(_asset(*found, need), fingerprint=origin.get("fingerprint"))
    # The list may be out of reach, or have lost the release, while the file is still served.
    if "url" in origin and (sha256 := as_digest(origin.get("sha256"))):
        name, tag, url = (printable(origin.get(key, "")) for key in ("name", "tag", "url"))
        size, date = int(origin.get("size", 0)), origin.get("date", "")
        return Asset(name, tag, url, size, sha256, need, date, origin.get("fingerprint"))
    return None


def fetch_release(cache: Cache, asset: Asset, progress: Progress = silent) -> Path:
    """Download a zip into the cache. Its name was a hint; its content has to agree."""
    from d4r_installer.sources.downloads import transfer

    path = _place_of(cache, asset)
    origin = {"name": asset.name, "sha256": asset.sha256, "url": asset.url, "tag": asset.version}
    origin |= {"date": asset.date, "nightly": "yes" if asset.need.nightly else ""}
    remedy = f"You can fetch it another way, and install from that:\n  {asset.url}\n  SHA-256 {asset.sha256}"
    limit = asset.size if 0 < asset.size < limits.ARCHIVE_BYTES else limits.ARCHIVE_BYTES
    with cache.reserve(asset.sha256, progress) as draft:
        games = next((entry.games for entry in shelf.shelved(cache) if entry.path == path), ())
        if not (path.is_file() and hash_file(path) == asset.sha256):
            transfer.download(
                transfer.Remote(asset.url, asset.name, limit, remedy), draft, asset.sha256, progress
            )
            shelf.shelve(cache, Shelved(path, origin, games))
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.replace(draft, path)
        with open_release(path) as release:
            shelf.shelve(cache, Shelved(path, shelf.origin_of(release, cache) | origin, games, time.time()))
    if (release.kind.system, release.kind.addon) != (asset.need.system, asset.need.addon):
        message = f"{asset.name} is a {release.kind.title} package, where a {asset.need} is needed."
        raise D4rError(message, id="release.other-kind", remedy=BY_HAND)
    if asset.fingerprint not in (None, release.fingerprint):
        raise D4rError(
            f"The published d4r {asset.version} is not the release that this game was installed from.",
            id="release.lost",
            remedy="Give the zip that you used then, or install a published release.",
        )
    return path


def list_releases(cache: Cache, need: Need, *, offline: bool = False) -> list[ReleaseRow]:
    """The published versions that suit, best first, and then those that only the cache has."""
    listing = cached_listing(cache, need.nightly) if offline else refresh_listing(cache, need.nightly)
    cached = [
        entry.version for entry in _suiting(cache, need) if follows_nightlies(entry.origin) == need.nightly
    ]
    rows = {
        release.version: ReleaseRow(
            release.version, release.date[:10], release.notes, release.preview, release.version in cached
        )
        for release in listing
        if release.zips_for(need)
    }
    for version in cached:
        rows.setdefault(version, ReleaseRow(version, "", "", False, True))
    return list(rows.values())


def update_for(cache: Cache, origin: Origin, target: str | None = None) -> str | None:
    """The version that is newer than this install, if the endpoint's last answer had one."""
    if not (need := _need_of(origin, target)):
        return None
    listing = cached_listing(cache, need.nightly)
    if not (newest := next((release for release in listing if release.zips_for(need)), None)):
        return None
    version, date = origin.get("tag") or origin.get("version", ""), origin.get("date", "")
    if found := _listed_as(listing, origin, need):
        version, date = found[0].version, found[0].date
    order = compare_versions(newest.version, version)
    if order == 1 or (order is None and date and newest.date > date):
        return newest.version
    return None


def follows_nightlies(origin: Origin) -> bool:
    """Whether a release's successors come from the nightly repository."""
    return bool(origin.get("nightly")) or is_nightly(origin.get("version", ""))


def _need_of(origin: Origin, target: str | None = None) -> Need | None:
    if not (kind := KINDS.get(origin.get("kind", ""))):
        return None
    return Need(kind.system, kind.addon, target, follows_nightlies(origin))


def _listed_as(
    listing: Iterable[Publication], origin: Origin, need: Need
) -> tuple[Publication, Upload] | None:
    """Where an installed zip is in the list."""
    name = Path(origin.get("source", "")).name
    for release in listing:
        uploads = release.zips_for(replace(need, target=None))
        for upload in sorted(uploads, key=lambda upload: upload.name != name):
            if _is_same(origin, release, upload):
                return release, upload
    return None


def _is_same(origin: Origin, release: Publication, upload: Upload) -> bool:
    """0.1.0 recorded neither hash nor size, but named a download's folder by the start of its hash."""
    source = Path(origin.get("source", ""))
    known = origin.get("sha256") or source.parent.name.partition("published-")[2]
    if known and upload.sha256:
        return upload.sha256.startswith(known)
    if "size" in origin:
        return origin["size"] == str(upload.size)
    return source.name == upload.name or origin.get("version") == release.version


def _suiting(cache: Cache, need: Need) -> list[Shelved]:
    return [
        entry
        for entry in shelf.shelved(cache)
        if (has := _need_of(entry.origin))
        and (has.system, has.addon) == (need.system, need.addon)
        and fits_gpu(entry.origin.get("name", ""), need.target)
    ]


def _best_at_hand(cache: Cache, need: Need, version: str | None) -> Path | None:
    """Only a downloaded zip can count as the newest: one that a player gave may be a build of their own."""
    entries = _suiting(cache, need)
    if version:
        entries = [entry for entry in entries if compare_versions(entry.version, version) == 0]
    else:
        entries = [entry for entry in entries if "sha256" in entry.origin]
        entries = [entry for entry in entries if follows_nightlies(entry.origin) == need.nightly]
    entries.sort(key=lambda entry: ("sha256" in entry.origin, entry.origin.get("date", "")), reverse=True)
    entries.sort(key=cmp_to_key(lambda a, b: compare_versions(b.version, a.version) or 0))
    return next((entry.path for entry in entries if shelf.is_whole(entry.path, entry.origin)), None)


def _only_zip(release: Publication, need: Need) -> Upload:
    best = release.zips_for(need)[0]
    if not need.target and gpus_named(best.name):
        raise D4rError(
            f"d4r {release.version} has one zip for each GPU, and no supported Radeon was found.",
            id="gpu.unknown",
            remedy="Name the GPU's target, such as gfx1101.",
        )
    return best


def _asset(release: Publication, upload: Upload, need: Need) -> Asset:
    digest = release.digest_of(upload)
    return Asset(upload.name, release.version, upload.url, upload.size, digest, need, release.date)


def _place_of(cache: Cache, asset: Asset) -> Path:
    name = asset.name if _SAFE_NAME.fullmatch(asset.name) else "release.zip"
    return shelf.published_folder(cache, asset.sha256) / name


def _downloaded(cache: Cache, asset: Asset) -> Path | None:
    path = _place_of(cache, asset)
    if path.is_file() and hash_file(path) == asset.sha256:
        return fetch_release(cache, asset)  # which then only checks it, and notes the use
    return None
