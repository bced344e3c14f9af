"""How closely two runs of the stages agree, and how closely they must."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from d4r_runtime.engine.temporal.frames import History
from d4r_runtime.engine.temporal.reference.history import decode_luma
from d4r_runtime.network.formats import Array, load


class Limit(NamedTuple):
    """At least `share` of the errors are within `step`, and their root mean square is under `rms`."""

    step: float
    share: float
    rms: float


EXACT_FILTERING = {
    "tokens": Limit(5e-4, 1, 5e-4),
    "feature": Limit(5e-4, 1, 5e-4),
    "colour": Limit(2e-3, 0.9999, 2e-4),
    "luma": Limit(2e-3, 0.9999, 2e-4),
    "picture": Limit(2e-3, 0.997, 1e-3),
}
"""For NumPy and for software Vulkan."""

ANY_GPU = dict.fromkeys(EXACT_FILTERING, Limit(1e-2, 0.995, 3e-3))
"""A GPU's sampler has 8-bit weights, and the small errors of its `exp2` can tip the choice of a filter."""


def results(tokens: Array, picture: Array, history: History) -> dict[str, Array]:
    """All that a frame computes, by the names of the limits."""
    return {
        "tokens": load(tokens),
        "feature": load(history.feature),
        "colour": load(history.colour),
        "luma": decode_luma(history.luma),
        "picture": load(picture),
    }


def disagreements(
    found: Mapping[str, Array], expected: Mapping[str, Array], limits: Mapping[str, Limit]
) -> dict[str, str]:
    """For each result that misses its limit, by how much."""
    missed = {}
    for name, limit in limits.items():
        errors = relative_errors(found[name], expected[name])
        share, rms = np.mean(errors <= limit.step), math.sqrt(np.mean(np.square(errors), dtype=float))
        if not (share >= limit.share and rms < limit.rms):
            missed[name] = f"{share:.3%} within {limit.step:g}, and an RMS error of {rms:.2g}"
    return missed


@np.errstate(all="ignore")
def relative_errors(found: Array, expected: Array) -> Array:
    """Absolute up to a value of 1, and relative beyond. What is finite on one side only is off by 1."""
    errors = np.abs(found - expected) / np.maximum(np.abs(expected), 1)
    return np.where(np.isfinite(errors), errors, np.isfinite(found) | np.isfinite(expected))


def psnr(found: Array, expected: Array) -> float | None:
    """In decibels at a peak of 1, or None where there is no difference."""
    power = np.mean(np.square(relative_errors(found, expected)), dtype=float)
    return -10 * math.log10(power) if power else None


def picture_psnr(found: Array, expected: Array, exposure: float = 1.0) -> float | None:
    """Of the colours of two float16 pictures, exposed so that 1 is white."""
    return psnr(exposure * load(found[..., :3]), exposure * load(expected[..., :3]))
