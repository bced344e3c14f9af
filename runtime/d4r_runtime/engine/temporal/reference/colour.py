"""Luma and chroma, and the curve that fits any brightness into the history."""

import numpy as np

from d4r_runtime.network.formats import Array, load

_KNEE = 1000  # below it the curve is L / (1 + L), and above it a logarithm
_OFFSET = 0.0126758  # joins the two


def saturate(values: Array) -> Array:
    """Limit to the range from 0 to 1. NaN becomes 0."""
    return np.asarray(np.fmin(np.fmax(values, 0), 1))


def srgb(linear: Array) -> Array:
    """The sRGB encoding of values from 0 to 1."""
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def to_ycc(colour: Array) -> Array:
    """Y, Co and Cg of float16 texels. Negative components and NaN count as 0."""
    red, green, blue = np.moveaxis(np.fmax(load(colour[..., :3]), 0), -1, 0)
    return np.stack([red / 4 + green / 2 + blue / 4, red / 2 - blue / 2, green / 2 - red / 4 - blue / 4], -1)


def to_rgb(ycc: Array) -> Array:
    """The inverse of `to_ycc`."""
    luma, orange, green = np.moveaxis(ycc, -1, 0)
    return np.stack([luma + orange - green, luma + green, luma - orange - green], -1)


def compression(luma: Array, hdr: bool) -> Array:
    """The factor that compresses a colour of this luma."""
    if not hdr:
        return np.ones(luma.shape, np.float32)
    return np.asarray(np.where(luma < _KNEE, 1 / (1 + luma), (np.log(1 + 9 * luma) / 9 - _OFFSET) / luma))


def expansion(luma: Array, hdr: bool) -> Array:
    """The factor that restores a colour of this compressed luma."""
    if not hdr:
        return np.ones(luma.shape, np.float32)
    beyond_knee = (np.exp(9 * (luma + _OFFSET)) - 1) / (9 * luma)
    return np.asarray(np.where(luma < 0.99900103, 1 / (1 - luma), beyond_knee))
