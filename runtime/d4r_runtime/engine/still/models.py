"""Open-model directories: K's weights, and a card that says they were trained for our stages.

A DLSS model has the same file format and shapes, so only the card tells the two apart.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_runtime.engine import OPEN_MODEL
from d4r_runtime.network.hipnet import FILE_NAME, Model, directory_of, model_bytes, read_model

CARD = "open-model.json"
CARD_VERSION = 1  # also the version of the stages

_LARGEST_CARD = 64 << 10


def read_open_model(directory: Path = OPEN_MODEL) -> Model:
    model = read_model(directory)
    card_path = find(directory_of(directory), CARD)
    if card_path is None or not card_path.is_file() or model.preset != "K":
        raise D4rError(
            f"{directory} is not an open model. A DLSS model needs other stages than ours, "
            "with motion vectors, history and NVIDIA's filter tables, and would give noise here.",
            id="model.temporal",
            remedy="Leave --model out, or give this one a game's frames with `d4r-run replay`.",
        )
    card = _read_card(card_path)
    if card["version"] != CARD_VERSION:
        raise D4rError(
            f"{card_path} has version {card['version']}, and this suite reads {CARD_VERSION}.",
            id="model.version",
            remedy="Upgrade d4r-suite, or train the model again.",
        )
    if card.get("sha256") != hashlib.sha256(model_bytes(model)).hexdigest():
        raise D4rError(
            f"The {FILE_NAME} beside {card_path} is damaged, or is another model's.",
            id="model.damaged",
            remedy="Copy both again.",
        )
    return model


def write_open_model(directory: Path, model: Model, training: Mapping[str, Any]) -> None:
    """`training` records how the weights were made."""
    data = model_bytes(model)
    card = {"version": CARD_VERSION, "sha256": hashlib.sha256(data).hexdigest(), "training": dict(training)}
    directory.mkdir(parents=True, exist_ok=True)
    (directory / FILE_NAME).write_bytes(data)
    (directory / CARD).write_bytes(f"{json.dumps(card, indent=2)}\n".encode())


def _read_card(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(_LARGEST_CARD)
    try:
        card = json.loads(text)
    except (ValueError, RecursionError):
        card = None
    if not isinstance(card, dict) or not isinstance(card.get("version"), int):
        raise D4rError(
            f"{path} is not a model card.",
            id="model.damaged",
            remedy="Copy it again, or train the model again.",
        )
    return card
