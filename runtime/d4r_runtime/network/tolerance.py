"""How far one layer's result may lie from the reference. Errors compound, so none of it suits a network."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from d4r_kernels.targets import Family, Mode, Preset
from d4r_runtime.network.cases import Case
from d4r_runtime.network.formats import Array, decode
from d4r_runtime.network.layers import Role
from d4r_runtime.network.reference import run_layer, written


class Distance(NamedTuple):
    """Errors as root mean squares, relative to that of the expected values."""

    overall: float
    worst_token: float
    equal: float  # the share of identical values


class Limit(NamedTuple):
    overall: float
    worst_token: float
    equal: float = 0.0

    def admits(self, found: Distance) -> bool:
        """Whether a result is within all three bounds."""
        return (
            found.overall <= self.overall
            and found.worst_token <= self.worst_token
            and found.equal >= self.equal
        )


class Verdict(NamedTuple):
    ok: bool
    distance: Distance
    limit: Limit

    def __str__(self) -> str:
        found, allowed = self.distance, self.limit
        if math.isinf(found.overall):
            return "values that are not finite, or not zero where all should be"
        text = (
            f"error {found.overall:.2g} (limit {allowed.overall}), "
            f"worst token {found.worst_token:.2g} (limit {allowed.worst_token})"
        )
        return (
            f"{text}, {found.equal:.1%} identical (at least {allowed.equal:.0%})" if allowed.equal else text
        )


_K_LIMIT = Limit(0.004, 0.008)
# Neighbouring e4m3 values are 6 to 12% apart, so one changed rounding moves a whole window.
_M_FAST_LIMIT = Limit(0.065, 0.11)
_M_FAST_FP8_LIMIT = Limit(0.045, 0.11)
_M_ACCURACY_LIMIT = Limit(0.015, 0.11, equal=0.95)
# A Radeon's matrix units cut their terms off, which changes such roundings. A right kernel on RDNA3 can be
# 92% identical with an error of 0.015, where a fast one stays under 70%. RDNA4 adds nearly exactly, but its
# FP8 units have not been measured, and a fast kernel that uses them reaches 89%.
_M_ACCURACY_LIMITS: dict[Family | None, Limit] = {
    "RDNA3": Limit(0.02, 0.11, equal=0.85),
    "RDNA3.5": Limit(0.02, 0.11, equal=0.85),
    "RDNA4": Limit(0.015, 0.11, equal=0.92),
}


def limit(preset: Preset, mode: Mode, fp8: bool = False, family: Family | None = None) -> Limit:
    """How far a right kernel of this arithmetic can be from the reference, on a Radeon of this family."""
    if preset == "K":
        return _K_LIMIT
    if mode == "accuracy":
        return _M_ACCURACY_LIMITS.get(family, _M_ACCURACY_LIMIT)
    return _M_FAST_FP8_LIMIT if fp8 else _M_FAST_LIMIT


def distance(expected: Array, got: Array, mask: Array | None = None) -> Distance:
    """Between two buffers, over the tokens of a [rows][columns] mask or over all."""
    wanted, found = (decode(buffer)[... if mask is None else mask] for buffer in (expected, got))
    if not (np.isfinite(wanted).all() and np.isfinite(found).all()):
        return Distance(math.inf, math.inf, 0.0)
    equal = float(np.mean(wanted == found))
    scale = np.mean(np.square(wanted), dtype=np.float64)
    if scale == 0:
        error = 0.0 if equal == 1 else math.inf
        return Distance(error, error, equal)
    per_token = np.mean(np.square(found - wanted), axis=-1, dtype=np.float64) / scale
    return Distance(math.sqrt(per_token.mean()), math.sqrt(per_token.max()), equal)


def check_layer(
    case: Case,
    results: Mapping[Role, Array],
    mode: Mode,
    fp8: bool = False,
    blocks: Sequence[int] | None = None,
    family: Family | None = None,
) -> Verdict:
    """Judge a kernel's results against the reference, on some blocks or on all."""
    masks = {} if blocks is None else written(case, blocks)
    expected = run_layer(case, "reference", blocks)
    overall, worst_token, equal = zip(
        *(distance(buffer, results[role], masks.get(role)) for role, buffer in expected.items()), strict=True
    )
    worst = Distance(max(overall), max(worst_token), min(equal))
    allowed = limit(case.layer.preset, mode, fp8, family)
    return Verdict(allowed.admits(worst), worst, allowed)
