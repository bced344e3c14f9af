"""Built models in the cache, each under a key of all that went into it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_installer.sources.downloads.cache import Cache
from d4r_installer.sources.models.products import listed_files, verified
from d4r_installer.sources.workshop import write_files
from d4r_installer.transaction.content import Content

MODEL = "model"
MAX_KEPT = 8

_TITLE = "Private models"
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
    claim_unrecorded(cache)
    cache.discard(folder)
    cache.claim(folder, MODEL, _TITLE)
    write_files(folder, files)
    digests = {name: content.digest for name, content in files.items() if content.digest}
    write_atomically(folder / _INDEX, json.dumps({"products": digests}, indent=2).encode(), durable=False)
    others = sorted({made.path for made in cache.made(MODEL)} - {folder}, key=os.path.getmtime, reverse=True)
    for old in others[MAX_KEPT - 1 :]:
        cache.discard(old)
    return verified(folder, digests)


def claim_unrecorded(cache: Cache) -> None:
    """Version 0.1.0 kept no record. A folder is one of its entries if it holds only what our index lists."""
    for index in cache.root.glob(f"models/{'[0-9a-f]' * 16}/{_INDEX}"):
        if _holds_only_listed(index):
            cache.claim(index.parent, MODEL, _TITLE)


def _holds_only_listed(index: Path) -> bool:
    folder = index.parent
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    try:
        return present <= {_INDEX, *listed_files(index)}
    except (OSError, D4rError):
        return False
