"""The two ways in which the stages round to float16."""

import numpy as np

from d4r_runtime.network.formats import Array, load, to_f16

_EXPONENT = np.uint32(0x7F80_0000)
_LEAST_NORMAL, _OVERFLOW = np.float32(2**-14), np.float32(2**16)


@np.errstate(over="ignore")
def nearest(values: Array | float) -> Array:
    """The nearest float16 values, kept as float32 for the arithmetic that follows.

    Adding a large number pushes the surplus bits out. That is several times quicker than NumPy's float16.
    """
    exact = np.asarray(values, np.float32)
    power = (exact.view(np.uint32) & _EXPONENT).view(np.float32)
    large = power.clip(_LEAST_NORMAL, _OVERFLOW) * (1.5 * 2**13)
    rounded = np.asarray(exact + large - large)
    rounded *= 2.0**112  # what float16 cannot hold now overflows
    rounded *= 2.0**-112
    return rounded


def truncate(values: Array) -> Array:
    """Round to float16 toward zero, so that a finite value never becomes infinite."""
    if values.dtype == np.float16:
        return values
    rounded = to_f16(values)
    overshot = np.abs(load(rounded)) > np.abs(values)
    return np.asarray(rounded.view(np.uint16) - overshot, np.uint16).view(np.float16)
