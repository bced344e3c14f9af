"""The newest published release for a system, from a GitHub-style endpoint."""

import contextlib
import os
import re
from dataclasses import dataclass
from functools import cmp_to_key
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, silent
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.downloads.errors import DownloadError
from d4r_installer.sources.downloads.transfer import download, read_url
from d4r_installer.sources.releases import kept, limits
from d4r_installer.sources.releases.release import open_release
from d4r_installer.sources.releases.text import as_digest, listed_digest, parse_json
from d4r_installer.sources.releases.versions import compare_versions
from d4r_installer.transaction.content import Digest, hash_file

ENDPOINT = "https://api.github.com/repos/countervolts/d4r/releases"

_BY_HAND = "Download a zip from https://github.com/countervolts/d4r/releases, and pass it with --release."
_WINDOWS_WORDS = {"windows", "win", "win64", "hip"}
_OTHER_WORDS = {"source", "sources", "src", "debug", "symbols", "pdb", "suite"}
_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,150}\.zip")

_Object = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Asset:
    name: str
    version: str
    url: str
    size: int  # 0 if the endpoint does not say
    sha256: Digest
    system: str


def newest_release(
    cache: Cache, system: str, offline: bool = False, progress: Progress = silent, addon: bool = False
) -> Path:
    """A verified zip in the cache. Offline, it is the newest of those fetched before."""
    if not offline:
        return fetch_release(find_newest(system, addon), cache, progress)
    versions = {}
    for path in kept.shelved(cache):
        with contextlib.suppress(D4rError), open_release(path) as release:
            fits = (release.kind.system, release.kind.addon) == (system, addon)
            if fits and path.parent.name == _folder_name(hash_file(path)):
                versions[path] = release.version
    if not versions:
        raise D4rError(f"There is no release at hand, and --offline forbids fetching one. {_BY_HAND}")
    return max(versions, key=lambda path: _by_version(versions[path]))


def find_newest(system: str, addon: bool = False) -> Asset:
    """Ask the endpoint. A preview is chosen only if no full release has a package for the system."""
    endpoint = os.environ.get("D4R_RELEASES_URL") or ENDPOINT
    document = parse_json(
        _read(endpoint, "application/vnd.github+json"), f"The answer of {endpoint}", _BY_HAND
    )
    releases = [release for release in _objects(document) if not release.get("draft")]
    # The endpoint lists by date, and a fix to an old version may be the latest. The sorts are stable.
    releases.sort(key=lambda release: str(release.get("published_at") or ""), reverse=True)
    releases.sort(
        key=lambda release: (not release.get("prerelease"), _by_version(_version(release))), reverse=True
    )
    for release in releases:
        assets = {
            asset["name"]: asset
            for asset in _objects(release.get("assets"))
            if isinstance(asset.get("name"), str) and isinstance(asset.get("browser_download_url"), str)
        }
        if names := [name for name in assets if _suits(name, system, addon)]:
            # The variant without kernels derived from NVIDIA's is slower, so it is the second choice.
            name = min(names, key=lambda name: ("nonvidia" in _words(name), len(name)))
            size = assets[name].get("size")
            url, digest = assets[name]["browser_download_url"], _digest(name, assets)
            return Asset(name, _version(release), url, size if isinstance(size, int) else 0, digest, system)
    what = f"{system.title()} {'add-on' if addon else 'package'}"
    raise D4rError(f"{endpoint} lists no release with a {what}. {_BY_HAND}")


def fetch_release(asset: Asset, cache: Cache, progress: Progress = silent) -> Path:
    """Download the asset unless the cache has it. Its name was a hint; its content has to agree."""
    name = asset.name if _SAFE_NAME.fullmatch(asset.name) else "release.zip"
    path = kept.shelf(cache) / _folder_name(asset.sha256) / name
    with cache.reserve(asset.sha256, progress) as draft:
        if not path.is_file() or hash_file(path) != asset.sha256:
            limit = asset.size if 0 < asset.size < limits.ARCHIVE_BYTES else limits.ARCHIVE_BYTES
            try:
                download(asset.url, draft, asset.sha256, limit, f"Downloading {asset.name}", progress)
            except DownloadError as error:
                raise D4rError(
                    f"Could not download {asset.name}: {error}. You can fetch it another way, and pass it "
                    f"with --release:\n  {asset.url}\n  SHA-256 {asset.sha256}"
                ) from error
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft, path)
        kept.mark_used(path, cache)
    with open_release(path) as release:
        if release.kind.system != asset.system:
            raise D4rError(
                f"{asset.name} is a {release.kind.title} package, not one for this system. {_BY_HAND}"
            )
    return path


def _read(url: str, accept: str) -> bytes:
    try:
        return read_url(url, limits.SMALL_FILE_BYTES, {"Accept": accept})
    except DownloadError as error:
        raise D4rError(f"Could not read {url}: {error}. {_BY_HAND}") from error


def _digest(name: str, assets: dict[str, _Object]) -> Digest:
    if digest := as_digest(str(assets[name].get("digest")).lower().removeprefix("sha256:")):
        return digest
    for other in (f"{name}.sha256", f"{Path(name).stem}.sha256", "SHA256SUMS", "SHA256SUMS.txt"):
        if other in assets and (
            digest := listed_digest(_read(assets[other]["browser_download_url"], "*/*"), name)
        ):
            return digest
    raise D4rError(
        f"{name} is published without a SHA-256, so a download cannot be verified. If you trust it, "
        f"fetch {assets[name]['browser_download_url']} and pass it with --release."
    )


def _suits(name: str, system: str, addon: bool) -> bool:
    """The first releases were for Linux alone, and their names do not say so."""
    words = _words(name)
    named_system = "windows" if words & _WINDOWS_WORDS and "linux" not in words else "linux"
    is_package = name.lower().endswith(".zip") and "d4r" in words and not words & _OTHER_WORDS
    return is_package and (named_system, "asi" in words) == (system, addon)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _objects(value: object) -> list[_Object]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _version(release: _Object) -> str:
    return str(release.get("tag_name") or "unknown").removeprefix("v")


def _folder_name(digest: Digest) -> str:
    return f"published-{digest[:16]}"


_by_version = cmp_to_key(lambda left, right: compare_versions(str(left), str(right)) or 0)
