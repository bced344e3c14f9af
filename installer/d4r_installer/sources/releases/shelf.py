"""Keeps the zips that games were installed from, so that a repair has a source after Downloads is emptied."""

import contextlib
import filecmp
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.atomic import patiently
from d4r_base.errors import D4rError
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.release import Release, open_release
from d4r_installer.transaction.content import Digest, hash_file

RELEASE = "release"

Origin = Mapping[str, str]
"""How to find a release again: its `kind`, `version`, `form`, `source` and `fingerprint`.

A zip adds its `name` and `size`, and a published one its `sha256`, `url`, `tag`, `date` and `nightly`.
"""

_FOLDER = re.compile(r"(published-)?([0-9a-f]{16})")


@dataclass(frozen=True, slots=True)
class Shelved:
    """A zip of ours in the cache."""

    path: Path
    origin: Origin
    games: tuple[str, ...] = ()  # the folders that it was installed into
    used: float = 0

    @property
    def version(self) -> str:
        """The name that players know it by. A Windows HIP package has none inside it."""
        return self.origin.get("tag") or self.origin.get("version", "")


def origin_of(release: Release, cache: Cache) -> dict[str, str]:
    """What a game's record must hold for `locate_again`."""
    known = next((entry.origin for entry in _recorded(cache) if entry.path == release.source), {})
    origin = {
        "kind": release.kind.tag,
        "version": release.version,
        "form": release.form,
        "source": str(release.source),
        "fingerprint": release.fingerprint,
    }
    if release.form != "zip":
        return origin
    return {"name": release.source.name, **known, **origin, "size": str(release.source.stat().st_size)}


def keep(release: Release, cache: Cache, game: Path) -> None:
    """Call this after an install, which has proved the zip whole. A full cache is no reason to fail."""
    if release.form != "zip":
        return
    with contextlib.suppress(OSError, D4rError), cache.reserve(release.fingerprint):
        entries = {entry.path: entry for entry in shelved(cache)}
        path = release.source
        if path not in entries:
            path = cache.root / "releases" / release.fingerprint[:16] / "release.zip"
        entry = entries.get(path) or Shelved(path, origin_of(release, cache))
        games = tuple(dict.fromkeys([*entry.games, str(game)]))
        shelve(cache, replace(entry, games=games, used=time.time()))
        if not (path.is_file() and filecmp.cmp(release.source, path)):
            _link_or_copy(release.source, path)


def shelve(cache: Cache, entry: Shelved) -> None:
    """Record a zip as ours, with what is known about it."""
    notes = {"origin": dict(entry.origin), "games": list(entry.games), "used": entry.used}
    cache.claim(entry.path, RELEASE, f"d4r {entry.version}", **notes)


def shelved(cache: Cache) -> list[Shelved]:
    """Our zips, most recently used first."""
    entries = _recorded(cache)
    entries += _unrecorded(cache, {entry.path for entry in entries})
    return sorted(entries, key=lambda entry: entry.used, reverse=True)


def published_folder(cache: Cache, sha256: Digest) -> Path:
    """Where a downloaded zip goes."""
    return cache.root / "releases" / f"published-{sha256[:16]}"


def is_whole(path: Path, origin: Origin) -> bool:
    """Whether a zip or a folder is the release that `origin` describes."""
    with contextlib.suppress(OSError, D4rError), open_release(path) as release:
        if release.fingerprint != origin.get("fingerprint") or release.form == "unpacked":
            return False
        return "sha256" not in origin or hash_file(path) == origin["sha256"]
    return False


def _recorded(cache: Cache) -> list[Shelved]:
    return [
        Shelved(made.path, made.notes["origin"], tuple(made.notes["games"]), made.notes["used"])
        for made in cache.made(RELEASE)
        if made.notes.keys() == {"origin", "games", "used"}
    ]


def _unrecorded(cache: Cache, recorded: set[Path]) -> Iterator[Shelved]:
    """Zips that 0.1.0 kept, or whose record is lost. They are ours only if their content gives their name."""
    for path in set(cache.root.glob("releases/*/*.zip")) - recorded:
        if not (folder := _FOLDER.fullmatch(path.parent.name)):
            continue
        with contextlib.suppress(OSError, D4rError), open_release(path) as release:
            origin = origin_of(release, cache)
            if folder[1]:
                origin["sha256"] = hash_file(path)
            elif path.name != "release.zip":
                continue
            if origin.get("sha256", release.fingerprint).startswith(folder[2]):
                yield Shelved(path, origin, used=path.parent.stat().st_mtime)


def _link_or_copy(source: Path, destination: Path) -> None:
    """With no draft: Windows cannot rename a link to an open file, and half a zip never opens."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    patiently(lambda: destination.unlink(missing_ok=True))
    try:
        os.link(source.resolve(), destination)
    except OSError:
        try:
            shutil.copy2(source, destination)
        except OSError:
            destination.unlink(missing_ok=True)
            raise
