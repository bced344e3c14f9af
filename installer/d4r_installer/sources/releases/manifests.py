"""The lists of hashes that packages carry, each in its own shape."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.sources.releases.limits import check_names
from d4r_installer.sources.releases.text import Read, as_digest, parse_json, read_small_file
from d4r_installer.transaction.content import Digest

PACKAGE = "d4r/package.json"
OPTISCALER = "d4r/source/optiscaler.json"
RR_TOOLS = "d4r/model-tools/rr-tools.json"
PACKAGE_SCHEMA = 1

_DOWNLOAD_AGAIN = "Download the release again."
_BASES = {PACKAGE: "", OPTISCALER: "", RR_TOOLS: "d4r/model-tools/"}
"""What each manifest's paths are relative to."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """One list of hashes."""

    path: str
    digests: dict[str, Digest]  # by path from the package root
    document: dict[str, Any]


def read_manifests(read: Read, source: str) -> dict[str, Manifest]:
    """Those that the package has, by path."""
    return {path: _parse(path, data, source) for path in _BASES if (data := read(path)) is not None}


def manifests_in(root: Path) -> dict[str, Manifest]:
    """Those of a package that lies unpacked."""
    return read_manifests(
        lambda name: read_small_file(path) if (path := find(root, name)) else None, str(root)
    )


def _parse(path: str, data: bytes, source: str) -> Manifest:
    name = f"{path} in {source}"
    document = parse_json(data, name, _DOWNLOAD_AGAIN)
    if not isinstance(document, dict):
        raise _damaged(f"{name} is not a JSON object.")
    if path == PACKAGE:
        _check_header(document, name)
    names, digests = [], []
    for listed, stated in _entries(document.get("files"), name):
        if not isinstance(listed, str) or not (digest := as_digest(stated)):
            raise _damaged(f"{name} has an entry without a path or a SHA-256 ({listed!r:.200}).")
        names.append(listed)
        digests.append(digest)
    paths = [_BASES[path] + listed for listed in check_names(names, name)]
    return Manifest(path, dict(zip(paths, digests, strict=True)), document)


def _check_header(document: dict[str, Any], name: str) -> None:
    if (kind := document.get("kind")) != "windows-drag-in":
        raise D4rError(
            f"{name} is of kind {kind!r:.80}.", id="release.unknown", remedy="Give a player's release."
        )
    if (schema := document.get("schema", PACKAGE_SCHEMA)) != PACKAGE_SCHEMA:
        raise D4rError(
            f"{name} has schema {schema!r:.80}, and only {PACKAGE_SCHEMA} is known.",
            id="format.newer",
            remedy="Update d4r-suite.",
        )


def _entries(files: object, name: str) -> Iterable[tuple[object, object]]:
    if isinstance(files, dict):
        return files.items()
    if isinstance(files, list) and all(isinstance(entry, dict) for entry in files):
        return [(entry.get("path"), entry.get("sha256")) for entry in files]
    raise _damaged(f"{name} has no list of files.")


def _damaged(message: str) -> D4rError:
    return D4rError(message, id="release.damaged", remedy=_DOWNLOAD_AGAIN)
