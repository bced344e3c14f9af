"""Keeps the zips of the last few installs, so that a repair has a source after Downloads is emptied."""

import contextlib
import filecmp
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.progress import silent
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.releases.release import Release, open_release

MAX_KEPT = 4


def origin(release: Release) -> dict[str, str]:
    """What `find_again` needs, for a receipt."""
    return {
        "kind": release.kind.tag,
        "version": release.version,
        "form": release.form,
        "source": str(release.source),
        "fingerprint": release.fingerprint,
    }


def keep(release: Release, cache: Cache) -> None:
    """Call this after an install, which has proved the zip whole. A full cache is no reason to fail."""
    if release.form != "zip":
        return
    shelved_already = release.source.parent.parent == shelf(cache)
    path = release.source if shelved_already else shelf(cache) / release.fingerprint[:16] / "release.zip"
    with contextlib.suppress(OSError, D4rError), cache.reserve(release.fingerprint, silent):
        if not (path.is_file() and filecmp.cmp(release.source, path)):
            _link_or_copy(release.source, path)
        mark_used(path, cache)


def find_again(origin: Mapping[str, str], cache: Cache) -> Path | None:
    """The same release, where it was or among the kept ones."""
    first = [Path(origin["source"])] if origin.get("source") and origin.get("form") != "unpacked" else []
    for path in (*first, *shelved(cache)):
        with contextlib.suppress(OSError, D4rError), open_release(path) as release:
            if release.fingerprint == origin.get("fingerprint") and release.form != "unpacked":
                return path
    return None


def shelf(cache: Cache) -> Path:
    """One folder for each zip. The folder's time is its last use; the zip may be a link to a user's file."""
    return cache.root / "releases"


def shelved(cache: Cache) -> list[Path]:
    """The zips, most recently used first."""
    used = {}
    for path in shelf(cache).glob("*/*.zip"):
        with contextlib.suppress(FileNotFoundError):  # another installer has just dropped it
            used[path] = path.parent.stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


def mark_used(path: Path, cache: Cache) -> None:
    """Also drops the zips that have gone unused the longest."""
    os.utime(path.parent)
    for old in [other for other in shelved(cache) if other != path][MAX_KEPT - 1 :]:
        shutil.rmtree(old.parent, ignore_errors=True)


def _link_or_copy(source: Path, destination: Path) -> None:
    """With no draft: Windows cannot rename a link to an open file, and half a zip never opens."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    try:
        os.link(source.resolve(), destination)
    except OSError:
        try:
            shutil.copy2(source, destination)
        except OSError:
            shutil.rmtree(destination.parent)
            raise
