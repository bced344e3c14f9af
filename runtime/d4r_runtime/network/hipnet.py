"""`hipnet.bin`: a table of layers, then their weight blobs.

Only the table and each blob's layout are read, under 4 MB in all, whatever the file's size.
"""

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_kernels.targets import Preset
from d4r_runtime.network.layers import BLOCK, Layer
from d4r_runtime.network.layouts import blob_size
from d4r_runtime.network.wiring import STAGES, Shift, Stage

FILE_NAME = "hipnet.bin"

_MAGIC: dict[Preset, bytes] = {"K": b"D4RKHIP1", "M": b"D4RMHIP1"}
_HEADER = struct.Struct("<8sI4x")
_ENTRY = struct.Struct("<32siiI4xQQ")
_PADDING = 64


@dataclass(frozen=True, slots=True)
class Entry:
    layer: Layer
    shift: Shift  # in phase 0. Only M's plan reads it
    divisor: int
    blob: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Model:
    preset: Preset
    entries: tuple[Entry, ...]  # in execution order


class _Invalid(Exception):
    """What is wrong with a file, to follow its name."""


def model_from_blobs(preset: Preset, blobs: Sequence[bytes]) -> Model:
    """A model with the usual shifts."""
    pairs = zip(STAGES[preset], blobs, strict=True)
    return Model(
        preset, tuple(Entry(stage.layer, stage.shifts[0], stage.divisor, blob) for stage, blob in pairs)
    )


def model_bytes(model: Model) -> bytes:
    """The file's content."""
    table = [_HEADER.pack(_MAGIC[model.preset], len(model.entries))]
    blobs = []
    offset = _HEADER.size + _ENTRY.size * len(model.entries)
    for entry in model.entries:
        name = entry.layer.kernel.encode()
        table.append(_ENTRY.pack(name, *entry.shift, entry.divisor, offset, len(entry.blob)))
        blobs.append(entry.blob + bytes(-len(entry.blob) % _PADDING))
        offset += len(blobs[-1])
    return b"".join(table + blobs)


def read_model(path: Path) -> Model:
    """Read a model file, or the one in a model directory."""
    file = find(path, FILE_NAME) if path.is_dir() else path
    if file is None:
        raise D4rError(
            f"{path} holds no {FILE_NAME}.",
            id="model.no-network",
            remedy="Build the model directory with --hip, or name another.",
        )
    if not file.is_file():
        cause = "is not an ordinary file" if file.exists() else "does not exist"
        raise D4rError(
            f"{file} {cause}.", id="model.absent", remedy=f"Name a model directory or its {FILE_NAME}."
        )
    with file.open("rb") as stream:
        return _read(stream, str(file))


def directory_of(model: Path) -> Path:
    """A model may be named by its directory, or by the file in it."""
    return model if model.is_dir() else model.parent


def parse_model(data: bytes, name: str) -> Model:
    """Read a model from memory. `name` is for errors."""
    return _read(io.BytesIO(data), name)


def _read(stream: BinaryIO, name: str) -> Model:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    try:
        preset = _read_header(stream)
        stages = STAGES[preset]
        rows = [stream.read(_ENTRY.size) for _ in stages]
        if len(rows[-1]) < _ENTRY.size:
            raise _Invalid("it ends inside its layer table")
        entries = (_read_entry(stream, size, row, stage) for row, stage in zip(rows, stages, strict=True))
        return Model(preset, tuple(entries))
    except _Invalid as cause:
        raise D4rError(
            f"{name} is not a usable model: {cause}.",
            id="model.damaged",
            remedy="Build or copy the model again.",
        ) from None


def _read_header(stream: BinaryIO) -> Preset:
    header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise _Invalid(f"it has only {len(header)} bytes")
    magic, count = _HEADER.unpack(header)
    for preset, known in _MAGIC.items():
        if magic[:-1] != known[:-1]:
            continue
        if magic != known:
            raise _Invalid(
                f"its format is {magic.decode('latin-1')!a}, and this version reads {known.decode()}"
            )
        if count != len(STAGES[preset]):
            raise _Invalid(f"it lists {count} layers, and preset {preset} has {len(STAGES[preset])}")
        return preset
    raise _Invalid(f"it does not start as a {FILE_NAME} does")


def _read_entry(stream: BinaryIO, size: int, row: bytes, stage: Stage) -> Entry:
    raw_name, shift_x, shift_y, divisor, offset, length = _ENTRY.unpack(row)
    layer, needed = stage.layer, blob_size(stage.layer)
    # The name is only ever compared: paths are built from our own table.
    name = raw_name.partition(b"\0")[0].decode("latin-1")
    if name != layer.kernel:
        raise _Invalid(f"it lists {name!a} where {layer.kernel} belongs")
    if divisor == 0 or (layer.preset == "M" and divisor != stage.divisor):
        raise _Invalid(f"{name} has grid divisor {divisor}, not {stage.divisor}")
    if layer.preset == "M" and not {shift_x, shift_y} <= set(range(0, BLOCK, 2)):
        raise _Invalid(f"{name} has shift ({shift_x}, {shift_y}), and each must be 0, 2, 4 or 6")
    if offset + length > size:
        raise _Invalid(f"the weights of {name} run past the end of the file")
    if length < needed:
        raise _Invalid(f"{name} has {length} bytes of weights, and needs {needed}")
    stream.seek(offset)
    return Entry(layer, (shift_x, shift_y), divisor, stream.read(needed))
