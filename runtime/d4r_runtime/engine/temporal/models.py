"""Model directories of preset K: `hipnet.bin`, `lut.bin` and `model.json`.

A player's own, which d4r builds from their DLL, has the same form as one that we train.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_runtime.engine import TEMPORAL_MODEL
from d4r_runtime.engine.still.models import CARD as STILL_CARD
from d4r_runtime.engine.temporal.tables import ENTRIES, FILTER, TABLES
from d4r_runtime.network import hipnet
from d4r_runtime.network.formats import Array

CARD = "model.json"
TABLES_FILE = "lut.bin"
LDR_FOLDER = "ldr"  # holds only a card, and shares the weights and tables of the directory above

_FORMAT, _VERSION = "d4r-k", 2
_LARGEST_CARD = 1 << 20
_OTHER_PRESETS = {b"D4RM": "M", b"D4RL": "L"}  # how their offsets.bin starts
_REBUILD = "Build it again with `d4r-install GAME --rebuild-engine`, or copy it again."


@dataclass(frozen=True, slots=True, eq=False)
class TemporalModel:
    """K's weights and filter tables, for HDR or for LDR frames. `name` tells a user which model ran."""

    name: str
    network: hipnet.Model = field(repr=False)
    tables: Array = field(repr=False)
    hdr: bool = True


def default_model(hdr: bool) -> TemporalModel:
    """What runs where no directory is named, and the game has none."""
    directory = TEMPORAL_MODEL if hdr else TEMPORAL_MODEL / LDR_FOLDER
    return replace(read_temporal_model(directory), name="our open temporal model (not DLSS)")


def read_temporal_model(path: Path) -> TemporalModel:
    """Read a model directory, named by itself or by a file in it."""
    if not path.exists():
        raise D4rError(f"{path} does not exist.", id="model.absent", remedy="Name a model directory.")
    directory = hipnet.directory_of(path)
    _refuse_other_kinds(directory)
    source = directory
    if directory.resolve().name.lower() == LDR_FOLDER and not find(directory, hipnet.FILE_NAME):
        source = directory.resolve().parent
    network_file = _file(source, hipnet.FILE_NAME)
    network = hipnet.read_model(network_file)
    if network.preset != "K":
        _refuse_preset(directory, network.preset)
    tables_file = _file(source, TABLES_FILE)
    tables = _read_tables(tables_file)
    card = _read_card(_file(directory, CARD))
    for name, file in ((hipnet.FILE_NAME, network_file), (TABLES_FILE, tables_file)):
        _check_digest(file, card["sha256"].get(name))
    return TemporalModel(str(directory), network, tables, card["variant"] == "hdr")


def write_temporal_model(directory: Path, model: TemporalModel, training: Mapping[str, Any]) -> None:
    """Write a model that was trained for both variants. `training` records how."""
    files = {hipnet.FILE_NAME: hipnet.model_bytes(model.network), TABLES_FILE: model.tables.tobytes()}
    for name, data in files.items():
        write_atomically(directory / name, data)
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    for variant, folder in (("hdr", directory), ("ldr", directory / LDR_FOLDER)):
        card = {"format": _FORMAT, "version": _VERSION, "variant": variant, "sha256": digests}
        write_atomically(
            folder / CARD, f"{json.dumps(card | {'training': dict(training)}, indent=2)}\n".encode()
        )


def _refuse_other_kinds(directory: Path) -> None:
    if find(directory, STILL_CARD):
        raise D4rError(
            f"{directory} is a model for still pictures.",
            id="model.still",
            remedy="Use it with `d4r-run upscale`, or name a temporal one.",
        )
    if (offsets := find(directory, "offsets.bin")) and offsets.is_file():
        with offsets.open("rb") as file:
            if preset := _OTHER_PRESETS.get(file.read(4)):
                _refuse_preset(directory, preset)


def _refuse_preset(directory: Path, preset: str) -> NoReturn:
    raise D4rError(
        f"{directory} holds preset {preset}, and the engine has only the stages of preset K.",
        id="model.preset",
        remedy="Name the game's d4r/engine/k or k-ldr instead, or leave the model out.",
    )


def _file(directory: Path, name: str) -> Path:
    path = find(directory, name)
    if path is None or not path.is_file():
        remedy = _REBUILD
        if name == hipnet.FILE_NAME:
            remedy = "Build the model for HIP, with `--hip` for d4r's compile_k.py, or name another."
        raise D4rError(f"{directory} holds no {name}.", id="model.incomplete", remedy=remedy)
    return path


def _read_tables(path: Path) -> Array:
    size, one = path.stat().st_size, ENTRIES * FILTER.itemsize
    if size not in (one, TABLES * one):
        raise D4rError(
            f"{path} has {size} bytes, and filter tables have {TABLES * one}, or {one} for a single one.",
            id="model.damaged",
            remedy=_REBUILD,
        )
    return np.fromfile(path, FILTER).reshape(-1, ENTRIES)


def _read_card(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(_LARGEST_CARD)
    try:
        card: dict[str, Any] = {"format": _FORMAT, "version": _VERSION, "sha256": {}} | json.loads(text)
        card |= {"variant": card["variant"].strip().lower(), "sha256": dict(card["sha256"])}
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        card = {}
    if card.get("variant") not in ("hdr", "ldr"):
        raise D4rError(
            f'{path} does not give the variant, "hdr" or "ldr", in JSON.', id="model.damaged", remedy=_REBUILD
        )
    if card["format"] != _FORMAT or card["version"] not in range(1, _VERSION + 1):
        raise D4rError(
            f"{path} has format {card['format']!r} {card['version']!r}, "
            f"and this suite reads {_FORMAT} {_VERSION}.",
            id="model.version",
            remedy="Upgrade d4r-suite, or name another model.",
        )
    return card


def _check_digest(path: Path, recorded: object) -> None:
    with path.open("rb") as file:
        if recorded and hashlib.file_digest(file, "sha256").hexdigest() != str(recorded).lower():
            raise D4rError(
                f"{path} is not the file that {CARD} records.", id="model.damaged", remedy=_REBUILD
            )
