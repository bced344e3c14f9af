"""What a builder must leave behind before it counts as a model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_installer.sources.releases.text import as_digest, parse_json, read_small_file
from d4r_installer.transaction.content import Content, Digest, from_bytes, from_file, hash_file
from d4r_installer.transaction.names import game_paths

ENGINE = "d4r/engine"
ENGINE_LISTING = "files.sha256.json"
RR_LISTING = "d4r-private-rr.json"
RR_STAMP = "windows-native-python-cache.json"
RR_PRESETS = {"D": "4", "E": "5"}

_REMEDY = "Build the models again."
_ENGINE_HEADS = {"model.json", "rr.txt", "e.txt"}
_RR_REQUIRED = {"rr.txt", "enc0.args", "hkpn.args"}
_RR_STAGES = sorted([*(f"enc{n}" for n in range(6)), *(f"dec{n}" for n in range(5)), "hkpn"])


def listed_files(listing: Path) -> dict[str, Digest]:
    """The files that a model's own list names, by their paths from its folder."""
    document = _read_object(listing)
    return _digests(document if listing.name == ENGINE_LISTING else document.get("products"), listing)


def engine_model(folder: Path) -> dict[str, Content]:
    """One engine model's files, by their paths in a game. Its list must equal its contents."""
    listed = listed_files(folder / ENGINE_LISTING)
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    if unlisted := sorted(present - {ENGINE_LISTING, *listed}):
        raise _unsound(f"model {folder.name} holds {unlisted[0]}, which its {ENGINE_LISTING} does not list")
    if not _ENGINE_HEADS & listed.keys():
        raise _unsound(f"model {folder.name} has none of {', '.join(sorted(_ENGINE_HEADS))}")
    files = verified(folder, {**listed, ENGINE_LISTING: hash_file(folder / ENGINE_LISTING)})
    return {f"{ENGINE}/{folder.name}/{name}": content for name, content in files.items()}


def rr_model(folder: Path, preset: str) -> dict[str, Content]:
    """The Windows HIP model's files, by their paths in a game, in a folder named after this very build."""
    products = listed_files(folder / RR_STAMP)
    if lacking := sorted(_RR_REQUIRED - products.keys()):
        raise _unsound(f"the model lacks {', '.join(lacking)}")
    if nested := [name for name in products if "/" in name]:
        raise _unsound(f"the model's product {nested[0]} is not a bare file name")
    files = verified(folder, products)
    check_rr_description(read_small_file(folder / "rr.txt"), products, preset)
    stamp = hash_file(folder / RR_STAMP)
    marker = {"privateLocalModel": True, "cacheSha256": stamp, "products": products}
    files[RR_LISTING] = from_bytes(json.dumps(marker, indent=2).encode())
    return {f"{ENGINE}/rr-{preset.lower()}-{stamp[:12]}/{name}": content for name, content in files.items()}


def check_rr_description(data: bytes, products: Mapping[str, Digest], preset: str) -> None:
    """Raise unless `rr.txt` describes every stage of this preset, from files that were built."""
    lines = [line.split() for line in data.decode(errors="replace").split("\n")]
    if lines[0] != ["D4RR0001"]:
        raise _unsound("rr.txt does not start with D4RR0001")
    for wanted in (["preset", RR_PRESETS[preset]], ["arithmetic", "gfx11"]):
        if wanted not in lines:
            raise _unsound(f"rr.txt does not say `{' '.join(wanted)}`")
    stages = [words for words in lines if words[:1] == ["stage"]]
    if any(len(words) < 5 for words in stages) or sorted(words[1] for words in stages) != _RR_STAGES:
        raise _unsound(f"rr.txt does not describe the {len(_RR_STAGES)} stages")
    if absent := [name for words in stages for name in (words[2], words[4]) if name not in products]:
        raise _unsound(f"rr.txt needs {absent[0]}, which was not built")


def verified(folder: Path, digests: Mapping[str, Digest]) -> dict[str, Content]:
    """The listed files, once each has shown its hash."""
    for name, digest in digests.items():
        path = folder / name
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            raise _unsound(f"{folder.name}/{name} is listed, but is missing or a link")
        if hash_file(path) != digest:
            raise _unsound(f"{folder.name}/{name} does not have its listed hash")
    return {name: from_file(folder / name, digest) for name, digest in digests.items()}


def _read_object(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise _unsound(f"{path.parent.name} has no {path.name}")
    document = parse_json(read_small_file(path), f"{path.parent.name}/{path.name}", _REMEDY)
    return document if isinstance(document, dict) else {}


def _digests(listed: object, listing: Path) -> dict[str, Digest]:
    entries = listed if isinstance(listed, dict) else {}
    digests = {name: digest for name, value in entries.items() if (digest := as_digest(value))}
    if not digests or len(digests) != len(entries):
        raise _unsound(f"{listing.parent.name}/{listing.name} is not a list of files and their hashes")
    return dict(zip(map(str, game_paths(digests)), digests.values(), strict=True))


def _unsound(fault: str) -> D4rError:
    return D4rError(f"A model is unsound: {fault}.", id="model.unsound", remedy=_REMEDY)
