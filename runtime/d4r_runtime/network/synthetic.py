"""Seeded weights and inputs, scaled so that every tensor matters and a whole network stays in range."""

import functools
import math

import numpy as np

from d4r_kernels.targets import Preset
from d4r_runtime.network.cases import Case
from d4r_runtime.network.formats import Array, encode
from d4r_runtime.network.hipnet import Model, model_from_blobs
from d4r_runtime.network.layers import INPUT_ROLES, BlockTiling, Buffer, Layer
from d4r_runtime.network.weights import pack, shapes
from d4r_runtime.network.wiring import STAGES

_UNREAD = 0x3C  # about 1 in both formats, so a kernel that reads padding goes visibly wrong

# How much each matrix scales a typical input. Others keep its size.
_GAINS: dict[Preset, dict[str, float]] = {
    "K": {"Wq": 0.6, "Wk": 0.6, "Wo": 0.6, "W2": 0.6, "Wm": 0.7, "Wx": 0.5},
    "M": {"Wq": 0.35, "Wo": 0.6, "W2": 0.6, "Wm": 0.7, "Wx": 0.5},
}


def synthetic_blob(layer: Layer, seed: int = 0) -> bytes:
    """Seeded weights in a layer's layout."""
    random = np.random.default_rng([seed, *layer.kernel.encode()])
    weights = {
        tensor: _scaled(layer, tensor, random.standard_normal(shape, np.float32))
        for tensor, shape in shapes(layer).items()
    }
    return pack(layer, weights, _UNREAD)


@functools.lru_cache(maxsize=4)
def synthetic_model(preset: Preset, seed: int = 0) -> Model:
    """A whole network of seeded weights."""
    stages = STAGES[preset]
    blobs = [synthetic_blob(stage.layer, seed * len(stages) + index) for index, stage in enumerate(stages)]
    return model_from_blobs(preset, blobs)


def synthetic_buffer(buffer: Buffer, seed: int = 0) -> Array:
    """Normally distributed tokens."""
    shape = (buffer.rows, buffer.columns, buffer.channels)
    return encode(buffer.preset, np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32))


def synthetic_case(layer: Layer, tiling: BlockTiling, seed: int = 0) -> Case:
    """Seeded weights and inputs for one layer."""
    buffers = layer.buffers(tiling.width, tiling.height)
    inputs = {role: synthetic_buffer(buffers[role], seed) for role in INPUT_ROLES if role in buffers}
    return Case(layer, tiling, synthetic_blob(layer, seed), inputs)


def _scaled(layer: Layer, tensor: str, noise: Array) -> Array:
    if tensor == "T":
        return noise * ((2.0 if layer.preset == "K" else 3.0) if layer.scored else 1 / layer.window)
    if tensor.startswith("W"):
        return noise * (_GAINS[layer.preset].get(tensor, 1.0) / math.sqrt(len(noise)))
    if tensor.startswith("g"):
        follows_normalisation = tensor == "g1" or layer.preset == "M"
        return (1 + 0.2 * noise) * (math.sqrt(layer.channels) if follows_normalisation else 1.0)
    return 0.3 * noise
