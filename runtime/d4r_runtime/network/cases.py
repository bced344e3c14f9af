"""One launch of one layer with its data, and the `.npz` file that holds it."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from d4r_base.atomic import replacing
from d4r_base.errors import D4rError
from d4r_runtime.network.formats import Array
from d4r_runtime.network.layers import (
    BLOCK,
    INPUT_ROLES,
    LAYERS,
    RESULT_ROLES,
    BlockTiling,
    Buffer,
    Layer,
    Role,
)
from d4r_runtime.network.layouts import blob_size

_MARK = b"d4r-suite layer case"
MAX_SIDE = 4096  # tokens; the largest grid of either plan
MAX_ARRAY_BYTES = 1 << 30

_KEYS = ("preset", "layer", *BlockTiling._fields, "weights", *INPUT_ROLES, *RESULT_ROLES)
# A wrong offset in the zip is an OSError. NumPy reads an array's header as Python source.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    tokenize.TokenError,
)


@dataclass(frozen=True, slots=True)
class Case:
    layer: Layer
    tiling: BlockTiling
    weights: bytes = field(repr=False)
    inputs: Mapping[Role, Array] = field(repr=False)
    expected: Mapping[Role, Array] = field(default_factory=dict, repr=False)

    @property
    def result_buffers(self) -> dict[Role, Buffer]:
        buffers = self.layer.buffers(self.tiling.width, self.tiling.height)
        return {role: buffers[role] for role in RESULT_ROLES if role in buffers}


def write_case(path: Path, case: Case) -> None:
    """Save a case as `read_case` reads it."""
    arrays: dict[str, Any] = {"preset": case.layer.preset, "layer": case.layer.name}
    arrays |= {key: np.int32(value) for key, value in case.tiling._asdict().items()}
    arrays["weights"] = np.frombuffer(case.weights, np.uint8)
    arrays.update((*case.inputs.items(), *case.expected.items()))
    with replacing(path, durable=False) as file:
        np.savez(file, **arrays)
        file.seek(-2, os.SEEK_END)  # a zip ends with the length of its comment
        file.write(len(_MARK).to_bytes(2, "little") + _MARK)


def is_our_case(path: Path) -> bool:
    """Whether `write_case` wrote this file."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK
    return False


def read_case(path: Path) -> Case:
    """Read and check a case. It need not hold the expected results."""
    if not path.is_file():
        raise D4rError(
            f"{path} is not a file.", id="case.absent", remedy="Name a layer case, saved with numpy.savez."
        )
    with path.open("rb") as file:
        try:
            return _parse(_read_arrays(file))
        except _DAMAGE:
            raise D4rError(
                f"{path} is damaged, or is not an .npz file.",
                id="case.damaged",
                remedy="Save the case with numpy.savez.",
            ) from None
        except ValueError as cause:
            raise D4rError(
                f"{path} is not a usable layer case: {cause}.",
                id="case.invalid",
                remedy="Correct it and save it again.",
            ) from None


def _read_arrays(file: BinaryIO) -> dict[str, Array]:
    with zipfile.ZipFile(file) as archive:
        names = set(archive.namelist())
        return {key: _read_array(archive, key) for key in _KEYS if f"{key}.npy" in names}


def _read_array(archive: zipfile.ZipFile, key: str) -> Array:
    with archive.open(f"{key}.npy") as member:
        # NumPy allocates whatever the header asks for, so the header is judged first.
        is_first_version = npy.read_magic(member) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(
            member
        )
        if dtype.hasobject:
            raise ValueError(f"{key!r} holds Python objects")
        if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
            raise ValueError(f"{key!r} is larger than {MAX_ARRAY_BYTES >> 30} GiB")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), order="C", copy=False)


def _parse(arrays: Mapping[str, Array]) -> Case:
    layer = _layer(_text(arrays, "preset").upper(), _text(arrays, "layer").lower())
    tiling = _tiling(arrays, layer)
    weights, needed = _required(arrays, "weights"), blob_size(layer)
    if weights.dtype != np.uint8 or weights.ndim != 1 or weights.size < needed:
        raise ValueError(f"'weights' is {_describe(weights)}, and {layer.name} needs {needed} uint8 values")
    inputs: dict[Role, Array] = {}
    expected: dict[Role, Array] = {}
    for role, buffer in layer.buffers(tiling.width, tiling.height).items():
        if role in INPUT_ROLES or role in arrays:
            array = _required(arrays, role)
            if array.dtype != buffer.dtype or array.shape != buffer.shape:
                raise ValueError(f"{role!r} is {_describe(array)}, and must be {buffer.dtype} {buffer.shape}")
            (inputs if role in INPUT_ROLES else expected)[role] = array
    return Case(layer, tiling, weights[:needed].tobytes(), inputs, expected)


def _layer(preset: str, name: str) -> Layer:
    for known, layers in LAYERS.items():
        if known == preset:
            if name not in layers:
                raise ValueError(f"preset {preset} has no layer {name[:40]!r}, only {', '.join(layers)}")
            return layers[name]
    raise ValueError(f"its preset is {preset[:40]!r}, not K or M")


def _tiling(arrays: Mapping[str, Array], layer: Layer) -> BlockTiling:
    step = 2 if layer.resamples else 1
    values = []
    for key in BlockTiling._fields:
        allowed = range(0, BLOCK, step) if key.startswith("shift") else range(step, MAX_SIDE + 1, step)
        value = _scalar(arrays, key, "iu", "integer")
        if value not in allowed:
            kind = "an even number" if layer.resamples else "a number"
            raise ValueError(
                f"{key!r} is {value}, and {layer.name} needs {kind} from {allowed[0]} to {allowed[-1]}"
            )
        values.append(value)
    return BlockTiling(*values)


def _text(arrays: Mapping[str, Array], key: str) -> str:
    value = _scalar(arrays, key, "US", "string")
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip()


def _scalar(arrays: Mapping[str, Array], key: str, kinds: str, noun: str) -> Any:
    array = _required(arrays, key)
    if array.size != 1 or array.dtype.kind not in kinds:
        raise ValueError(f"{key!r} is {_describe(array)}, and must be one {noun}")
    return array.item()


def _required(arrays: Mapping[str, Array], key: str) -> Array:
    if key not in arrays:
        raise ValueError(f"it has no {key!r}")
    return arrays[key]


def _describe(array: Array) -> str:
    return f"{array.dtype} {array.shape}"
