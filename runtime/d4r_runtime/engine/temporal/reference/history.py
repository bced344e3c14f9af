"""The luma history: how it is stored, and the sharpening cubic that resamples it."""

import numpy as np

from d4r_runtime.engine.temporal.reference.colour import saturate
from d4r_runtime.engine.temporal.reference.geometry import texels
from d4r_runtime.network.formats import Array, load, to_f16

_STRETCHED_FROM = 0.99  # highlights crowd just under 1, where float16 is too coarse for them
_STRETCH = 1000
_LARGEST_HALF = 65504


def encode_luma(luma: Array) -> Array:
    """Compressed lumas as the history holds them."""
    stretched = np.minimum(_STRETCHED_FROM + _STRETCH * (luma - _STRETCHED_FROM), _LARGEST_HALF)
    return to_f16(np.where(luma < _STRETCHED_FROM, luma, stretched))


def decode_luma(stored: Array) -> Array:
    """The inverse of `encode_luma`."""
    value = load(stored)
    return np.where(value < _STRETCHED_FROM, value, _STRETCHED_FROM + (value - _STRETCHED_FROM) / _STRETCH)


def former_lumas(decoded: Array, places: Array, sharpness: float) -> Array:
    """The compressed luma of the four sub-pixels around each place, along a new first axis."""
    corner = np.floor(2 * places - 1)
    across, down = (_weights(part, sharpness) for part in np.moveaxis(2 * places - 1 - corner, -1, 0))
    left, top = np.moveaxis(corner.astype(np.intp), -1, 0) - 1
    patch = np.array([[texels(decoded, left + x, top + y) for x in range(5)] for y in range(5)])
    rows = [np.array([_cubic(row[x : x + 4], across) for row in patch]) for x in (0, 1)]
    lumas = []
    for y, x in np.ndindex(2, 2):
        middle = patch[y + 1 : y + 3, x + 1 : x + 3]
        lumas.append(_cubic(rows[x][y : y + 4], down).clip(middle.min((0, 1)), middle.max((0, 1))))
    return np.array(lumas)


def _weights(t: Array, sharpness: float) -> tuple[Array, Array]:
    """Catmull-Rom, split into a linear blend of the middle taps and the detail that it adds to that."""
    first, second, last = t * t - (t + t * t * t) / 2, (1.5 * t - 2.5) * t * t + 1, (t - 1) * t * t / 2
    third = 1 - first - second - last
    blend = second / (second + third)
    return blend, sharpness * np.array([first, second - blend, third - 1 + blend, last])


def _cubic(taps: Array, weights: tuple[Array, Array]) -> Array:
    blend, detail = weights
    return np.asarray(blend * taps[1] + (1 - blend) * taps[2] + (detail * saturate(taps)).sum(0))
