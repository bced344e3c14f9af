"""The two number formats, f16 and e4m3, and activation buffers made of them."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from d4r_kernels.targets import Preset
from d4r_runtime.network.layers import PLANE, Buffer

Array = NDArray[Any]

E4M3_MAX = 448.0

# Both directions are table look-ups, which are several times quicker than converting each value.
_E4M3_VALUES = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
with np.errstate(invalid="ignore"):
    _EVERY_F16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    _E4M3_CODES = _EVERY_F16.clip(-E4M3_MAX, E4M3_MAX).astype(ml_dtypes.float8_e4m3fn).view(np.uint8)


def to_f16(values: Array) -> Array:
    """Round once, to nearest even. Overflow gives infinity."""
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


def to_e4m3(values: Array) -> Array:
    """The codes of these values. Rounding goes through f16, as in the kernels, and saturates."""
    return _E4M3_CODES.take(to_f16(values).view(np.uint16))


def from_e4m3(codes: Array) -> Array:
    return np.asarray(_E4M3_VALUES.take(codes))


def quantise(values: Array) -> Array:
    """The nearest e4m3 values, in the argument's type."""
    return from_e4m3(to_e4m3(values)).astype(values.dtype, copy=False)


def store(preset: Preset, values: Array) -> Array:
    """Values as a preset's buffers hold them, in the same shape."""
    return to_f16(values) if preset == "K" else to_e4m3(values)


def load(stored: Array) -> Array:
    """Stored values as float32, in the same shape."""
    return from_e4m3(stored) if stored.dtype == np.uint8 else _EVERY_F16.take(stored.view(np.uint16))


def by_token(buffer: Array) -> Array:
    """A buffer of either preset as [rows][columns][channels]."""
    if buffer.ndim == 3:
        return buffer
    return buffer.transpose(1, 2, 0, 3).reshape(*buffer.shape[1:3], -1)


def in_device_order(preset: Preset, tokens: Array) -> Array:
    """The inverse of `by_token`."""
    if preset == "M":
        tokens = tokens.reshape(*tokens.shape[:2], -1, PLANE).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(tokens)


def decode(buffer: Array) -> Array:
    """A buffer's values, as float32 [rows][columns][channels]."""
    return load(by_token(buffer))


def encode(preset: Preset, values: Array) -> Array:
    """The buffer that holds these [rows][columns][channels] values."""
    return in_device_order(preset, store(preset, values))


def as_array(buffer: Buffer, data: Any) -> Array:
    """A view of raw device bytes, which may be followed by spare ones."""
    return np.frombuffer(data, np.uint8, buffer.nbytes).view(buffer.dtype).reshape(buffer.shape)
