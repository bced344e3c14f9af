"""Built models in the cache, each under a key of all that went into it."""

import json
import os
import shutil
from collections.abc import Mapping

from d4r_base.errors import D4rError
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.models.products import listed_files, verified
from d4r_installer.sources.workshop import write_files
from d4r_installer.transaction.content import Content

MAX_KEPT = 8

_INDEX = "index-1.json"
"""The format's version is in the name, so each version sees only its own entries."""


def load(cache: Cache, key: str) -> dict[str, Content] | None:
    """The files by their paths in a game, or None unless every one is whole."""
    folder = cache.root / "models" / key
    try:
        files = verified(folder, listed_files(folder / _INDEX))
        os.utime(folder)
    except (OSError, D4rError):
        return None
    return files


def save(cache: Cache, key: str, files: Mapping[str, Content]) -> dict[str, Content]:
    """The index comes last, so an interrupted save is no entry. The least recently used entries go."""
    folder = cache.root / "models" / key
    shutil.rmtree(folder, ignore_errors=True)
    write_files(folder, files)
    digests = {name: content.digest for name, content in files.items() if content.digest}
    (folder / _INDEX).write_text(json.dumps({"products": digests}, indent=2))
    others = sorted(set(folder.parent.iterdir()) - {folder}, key=os.path.getmtime, reverse=True)
    for old in others[MAX_KEPT - 1 :]:
        shutil.rmtree(old, ignore_errors=True)
    return verified(folder, digests)
