"""What upstream has published, from a GitHub-style endpoint, and which of its zips suits a game.

The last answer is kept in the cache, so that a hint at an update never waits on the network.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.wording import printable
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases import limits
from d4r_installer.sources.releases.text import as_digest, listed_digest, parse_json
from d4r_installer.sources.releases.versions import numbered
from d4r_installer.transaction.content import Digest, hash_bytes
from d4r_kernels.targets import TARGETS

ENDPOINT = "https://api.github.com/repos/countervolts/d4r/releases?per_page=100"
MAX_PAGES = 20
BY_HAND = "Download a zip from https://github.com/countervolts/d4r/releases, and install from that."

LISTING = "listing"

# Words in a file's name. A name is only a hint: what comes is judged by its content.
_WINDOWS = {"windows", "win", "win64", "win11", "hip"}
_ADDON = {"asi", "addon"}
_NO_RELEASE = {
    *("upgrade", "update", "patch", "tools", "suite", "dev", "developer"),
    *("source", "sources", "src", "debug", "symbols", "pdb"),
}
_GPU_WORD = re.compile(r"gfx\d\d[0-9a-fx]{0,2}|rdna\d")


@dataclass(frozen=True, slots=True)
class Need:
    """The sort of package that a game takes."""

    system: str
    addon: bool = False
    target: str | None = None  # such as gfx1101; decides where there is one zip for each GPU
    nightly: bool = False

    def __str__(self) -> str:
        what = "add-on" if self.addon else "package"
        return f"{self.system.title()} {what}"


class Upload(NamedTuple):
    """A file that is attached to a release."""

    name: str
    url: str
    size: int  # 0 if the endpoint does not say
    sha256: Digest | None


@dataclass(frozen=True, slots=True)
class Publication:
    """A release as the endpoint lists it."""

    version: str
    date: str  # in ISO 8601, or empty
    notes: str
    preview: bool
    nightly: bool
    uploads: Mapping[str, Upload]

    def zips_for(self, need: Need) -> list[Upload]:
        """The zips whose names suit, best first."""
        suited = [upload for upload in self.uploads.values() if self._suits(upload.name, need)]
        return sorted(suited, key=lambda upload: _rank(upload.name, need))

    def digest_of(self, upload: Upload) -> Digest:
        """The hash that the endpoint states, or else a checksum file beside the zip."""
        if upload.sha256:
            return upload.sha256
        for name in (f"{upload.name}.sha256", f"{upload.name[:-4]}.sha256", "sha256sums", "sha256sums.txt"):
            beside = self.uploads.get(name.lower())
            if beside and (digest := listed_digest(_read(beside.url, "*/*")[0], upload.name)):
                return digest
        raise D4rError(
            f"{upload.name} is published without a SHA-256, so a download cannot be verified.",
            id="release.no-hash",
            remedy=f"If you trust it, fetch {upload.url} yourself, and install from that.",
        )

    def _suits(self, name: str, need: Need) -> bool:
        words = _words(name)
        if not name.lower().endswith(".zip") or words & _NO_RELEASE or not ("d4r" in words or self.nightly):
            return False
        # The first releases were for Linux alone, and do not say so. A nightly may say it in its tag.
        said = words & {*_WINDOWS, "linux"} or _words(self.version)
        system = "windows" if said & _WINDOWS and "linux" not in said else "linux"
        return (system, bool(words & _ADDON)) == (need.system, need.addon) and fits_gpu(name, need.target)


Answers = dict[bool, tuple[Publication, ...] | D4rError]
"""What the endpoints for full releases and for nightlies have said."""

_answers: ContextVar[Answers] = ContextVar("answers")


def endpoint(nightly: bool = False) -> str:
    """The address of the list. `D4R_RELEASES_URL` and `D4R_NIGHTLY_URL` name a mirror."""
    releases = os.environ.get("D4R_RELEASES_URL") or ENDPOINT
    if not nightly:
        return releases
    return os.environ.get("D4R_NIGHTLY_URL") or releases.replace("/d4r/releases", "/d4r-nightly/releases")


def refresh_listing(cache: Cache, nightly: bool = False) -> tuple[Publication, ...]:
    """Ask the endpoint, and keep the answer in the cache. The best release comes first."""
    answers = _answers.get({})
    if nightly not in answers:
        try:
            answers[nightly] = _ask(cache, nightly)
        except D4rError as error:
            answers[nightly] = error
    if isinstance(answer := answers[nightly], D4rError):
        raise answer
    return answer


@contextlib.contextmanager
def sharing(answers: Answers) -> Iterator[None]:
    """Blocks that share one dictionary ask each endpoint once. GitHub allows 60 requests an hour."""
    token = _answers.set(answers)
    try:
        yield
    finally:
        _answers.reset(token)


def cached_listing(cache: Cache, nightly: bool = False) -> tuple[Publication, ...]:
    """The endpoint's last answer, if there is one."""
    try:
        return _parse(_kept_at(cache, nightly).read_bytes(), nightly)
    except (OSError, D4rError):
        return ()


def gpus_named(name: str) -> set[str]:
    """The words in a zip's name that say which GPUs it is for."""
    return set(filter(_GPU_WORD.fullmatch, _words(name)))


def fits_gpu(name: str, target: str | None) -> bool:
    """False for a zip whose name says that it is for other GPUs."""
    named = gpus_named(name)
    if not named or target not in TARGETS:
        return True
    family = TARGETS[target].family.lower()
    return any(target.startswith(word.rstrip("x")) or family.startswith(word) for word in named)


def _ask(cache: Cache, nightly: bool) -> tuple[Publication, ...]:
    rows: list[dict[str, Any]] = []
    url: str | None = endpoint(nightly)
    asked: set[str] = set()
    while url and url not in asked and len(asked) < MAX_PAGES:
        asked.add(url)
        data, following = _read(url, "application/vnd.github+json")
        rows += map(_essentials, _objects(parse_json(data, printable(f"The answer of {url}"), BY_HAND)))
        url = following
    data = json.dumps(rows).encode()
    with contextlib.suppress(OSError, D4rError):  # a cache that cannot be written costs only the hint
        cache.claim(_kept_at(cache, nightly), LISTING, "The list of releases")
        write_atomically(_kept_at(cache, nightly), data, durable=False)
    return _parse(data, nightly)


def _rank(name: str, need: Need) -> tuple[bool, bool, bool, int]:
    """The variant without kernels derived from NVIDIA's is slower. Only a one-GPU zip builds RR models."""
    words = _words(name)
    return "nonvidia" in words, need.target not in words, bool(gpus_named(name)), len(name)


def _kept_at(cache: Cache, nightly: bool) -> Path:
    return cache.root / "listings" / f"{hash_bytes(ascii(endpoint(nightly)).encode())}-1.json"


def _read(url: str, accept: str) -> tuple[bytes, str | None]:
    from d4r_installer.sources.downloads import transfer

    return transfer.read_page(transfer.Remote(url, url, limits.SMALL_FILE_BYTES, BY_HAND), accept)


def _essentials(row: dict[str, Any]) -> dict[str, Any]:
    """A release without the nine tenths that describe its authors."""
    fields = {key: row.get(key) for key in ("tag_name", "published_at", "body", "prerelease", "draft")}
    keys = ("name", "browser_download_url", "size", "digest")
    return fields | {"assets": [{key: file.get(key) for key in keys} for file in _objects(row.get("assets"))]}


@lru_cache(2)
def _parse(data: bytes, nightly: bool) -> tuple[Publication, ...]:
    rows = _objects(parse_json(data, "The list of releases", BY_HAND))
    listing = [_publication(row, nightly) for row in rows if not row.get("draft")]
    listing.sort(key=lambda release: release.date, reverse=True)
    if not nightly:
        # A fix to an old version may be the latest by date.
        listing.sort(
            key=lambda entry: (not entry.preview, numbered(entry.version) or Version("0")), reverse=True
        )
    return tuple(listing)


def _publication(row: dict[str, Any], nightly: bool) -> Publication:
    version = re.sub(r"^[vV](?=\d|nightly)", "", printable(str(row.get("tag_name") or "unknown")))
    number = numbered(version)
    return Publication(
        version=version,
        date=printable(str(row.get("published_at") or "")),
        notes="\n".join(map(printable, str(row.get("body") or "").splitlines())).strip(),
        preview=bool(row.get("prerelease")) or not number or number.is_prerelease,
        nightly=nightly,
        uploads={upload.name.lower(): upload for upload in _uploads(_objects(row.get("assets")))},
    )


def _uploads(files: Iterable[dict[str, Any]]) -> Iterable[Upload]:
    for file in files:
        name, url, size = file.get("name"), file.get("browser_download_url"), file.get("size")
        if isinstance(name, str) and isinstance(url, str):
            digest = as_digest(str(file.get("digest")).lower().removeprefix("sha256:"))
            yield Upload(printable(name), printable(url), size if isinstance(size, int) else 0, digest)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _objects(value: object) -> list[dict[str, Any]]:
    """An endpoint for the latest release answers with one object, and not a list."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
