"""The two ways in which the stages round to float16."""

import numpy as np

from d4r_runtime.network.formats import Array, load, to_f16


def nearest(values: Array | float) -> Array:
    """The nearest float16 values, kept as float32 for the arithmetic that follows."""
    return load(to_f16(np.asarray(values)))


def truncate(values: Array) -> Array:
    """Round to float16 toward zero, so that a finite value never becomes infinite."""
    if values.dtype == np.float16:
        return values
    rounded = to_f16(values)
    overshot = np.abs(load(rounded)) > np.abs(values)
    return np.asarray(rounded.view(np.uint16) - overshot, np.uint16).view(np.float16)
