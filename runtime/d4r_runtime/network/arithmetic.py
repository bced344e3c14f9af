"""The roundings and orders of summation that tell one arithmetic from another."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from d4r_kernels.targets import Mode
from d4r_runtime.network.formats import Array, load, quantise, to_f16
from d4r_runtime.network.layers import HEAD_WIDTH, Layer

Arithmetic = Literal["reference", "accuracy", "fast", "fast-fp8", "quick"]
"""The golden vectors' arithmetic, models of the three GPU builds, and plain float32 for whole frames."""

ACTIVATION_OFFSET = 0.412109375
ACTIVATION_SLOPE = 0.0810546875

_ALWAYS_STEPPED = frozenset({"enc3", "enc4", "dec5", "dec4", "dec3"})  # K's inner layers


def arithmetic_of(mode: Mode, fp8: bool = False) -> Arithmetic:
    """The model of a kernel set's arithmetic."""
    return "fast-fp8" if mode == "fast" and fp8 else mode


@dataclass(frozen=True, slots=True)
class Rules:
    """One arithmetic's operations for one layer. Except in `quick` they work in float64, as if exactly."""

    layer: Layer
    arithmetic: Arithmetic

    @property
    def dtype(self) -> type[np.float32 | np.float64]:
        return np.float32 if self.arithmetic == "quick" else np.float64

    @property
    def is_strict(self) -> bool:
        """Whether it keeps every rounding of NVIDIA's kernels."""
        return self.arithmetic in ("reference", "accuracy")

    def round(self, values: Array) -> Array:
        """One rounding to f16."""
        return values if self.arithmetic == "quick" else load(to_f16(values)).astype(np.float64)

    def operand(self, values: Array) -> Array:
        """Values on their way into one of M's products: e4m3 or, with f16 matrix units, f16."""
        return quantise(values) if self.is_strict or self.arithmetic == "fast-fp8" else self.round(values)

    def product(self, left: Array, right: Array, start: Array | float = 0.0) -> Array:
        """`start + left @ right`, rounded after each slice of the inner dimension or once at the end."""
        depth = left.shape[-1]
        step = depth
        if self.is_strict or (self.arithmetic != "quick" and self._is_inner_k):
            step = 16 if self.layer.preset == "K" else 32
        if right.ndim == 2:  # one large product is far quicker than a stack of small ones
            rows, shape = left.reshape(-1, depth), (*left.shape[:-1], -1)
            parts = (
                (rows[:, k : k + step] @ right[k : k + step]).reshape(shape) for k in range(0, depth, step)
            )
        else:
            parts = (left[..., k : k + step] @ right[..., k : k + step, :] for k in range(0, depth, step))
        total = start
        for part in parts:
            part += total
            total = self.round(part)
        return np.asarray(total)

    def plain_sum(self, values: Array) -> Array:
        """The sum over the last axis, rounded once."""
        return self.round(values @ np.ones((values.shape[-1], 1), values.dtype))

    def ordered_sum(self, values: Array) -> Array:
        """The sum over the last axis in f16, in the order in which NVIDIA's lanes add it up."""
        if self.arithmetic == "quick":
            return self.plain_sum(values)
        lanes = self._tree([values[..., start : start + 16] for start in range(0, values.shape[-1], 16)])
        halves = self.round(lanes[..., :8] + lanes[..., 8:])
        pair = self._tree([halves[..., start : start + 2] for start in range(0, 8, 2)])
        return self.round(pair[..., :1] + pair[..., 1:])

    def activate(self, values: Array) -> Array:
        """A piecewise polynomial close to GELU."""
        if self.arithmetic in ("fast", "fast-fp8"):
            return self._activate_fast(values / 2)
        limited = values.clip(-2, 2)
        slope = self.round(ACTIVATION_OFFSET - self.round(ACTIVATION_SLOPE * np.abs(limited)))
        return self.round(values * self.round(0.5 + self.round(limited * slope)))

    def _activate_fast(self, halves: Array) -> Array:
        """The same polynomial, in the three fused steps of our fast kernels."""
        size = np.abs(halves)
        bend = self.round(8 * ACTIVATION_SLOPE * (1 - size)).clip(0, 1)
        return self.round(halves + size * self.round(size + size * bend).clip(0, 1))

    @property
    def _is_inner_k(self) -> bool:
        return self.layer.preset == "K" and self.layer.name in _ALWAYS_STEPPED

    def _tree(self, terms: list[Array]) -> Array:
        if len(terms) == 1:
            return terms[0]
        split = 1 << (len(terms) - 1).bit_length() - 1
        return self.round(self._tree(terms[:split]) + self._tree(terms[split:]))


def split_heads(values: Array) -> Array:
    """[window][token][heads * 32] as [window][head][token][32]."""
    return values.reshape(*values.shape[:2], -1, HEAD_WIDTH).swapaxes(1, 2)


def join_heads(values: Array) -> Array:
    """The inverse of `split_heads`."""
    return values.swapaxes(1, 2).reshape(values.shape[0], values.shape[2], -1)
