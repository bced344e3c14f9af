"""The open model's front and back in NumPy: what the shaders must compute, and what training learns.

A token carries 2x2 input pixels. Its output gives each of them ten values, which correct the 2x2
output pixels that a plain interpolation makes of it. Pictures are [rows][columns][red, green, blue].
Functions that take `xp` also run on PyTorch tensors, so training has no second copy of them.
"""

from typing import Any

import numpy as np

from d4r_runtime.network.formats import Array, load, to_f16
from d4r_runtime.network.layers import Buffer

LUMA = (0.299, 0.587, 0.114)
LUMA_GAIN = 32.0  # lifts a photograph's faint edges into the curved part of K's activation
CHROMA_GAIN = 16.0
CORRECTION_GAIN = 1 / 16

# The two halves of a pixel lie this far either side of its value, for each unit of difference between
# its neighbours at distance 1 and 2. That keeps its average, and is exact for quartic polynomials.
_NEAR, _FAR = 22 / 128, -3 / 128

# Red, green and blue for one unit of luma, of blue - luma and of red - luma.
_COLOURS = np.array([[1, 1, 1], [0, -LUMA[2] / LUMA[1], 1], [1, -LUMA[0] / LUMA[1], 0]])
_SLOPES = np.array([[-1, 1, -1, 1], [-1, -1, 1, 1], [1, -1, -1, 1]]) / 2  # across, down, diagonal

CORRECTIONS = CORRECTION_GAIN * np.vstack(
    [np.kron(np.eye(4), _COLOURS[0]), np.kron(_SLOPES, _COLOURS[1]), np.kron(_SLOPES, _COLOURS[2])]
).astype(np.float32)
"""From an input pixel's ten outputs (four lumas, three slopes of each chroma) to its 2x2 RGB changes."""


def front(frame: Array, tokens: Buffer) -> Array:
    """The token buffer for an 8-bit frame. Its last row and column continue to the end of the grid."""
    height, width = frame.shape[:2]
    margins = ((0, 2 * tokens.rows - height), (0, 2 * tokens.columns - width), (0, 0))
    return to_f16(features(_unit(np.pad(frame, margins, mode="edge"))))


def back(frame: Array, output: Array) -> Array:
    """The picture, twice the frame's size and as deep, given the network's output buffer."""
    height, width = frame.shape[:2]
    covering = load(output[: (height + 1) // 2, : (width + 1) // 2])
    # A value that left f16's range must not blot the picture: it corrects nothing.
    per_pixel = ungroup(np.where(np.isfinite(covering), covering, 0))[:height, :width]
    picture = interpolate(_unit(frame)) + ungroup(per_pixel @ CORRECTIONS)
    return np.asarray(np.rint(picture.clip(0, 1) * np.iinfo(frame.dtype).max), frame.dtype)


def features(picture: Any, xp: Any = np) -> Any:
    """Tokens: for each pixel, luma's slopes across and down, its peak, and one of the patch's chroma slopes.

    All are differences, since what an interpolation misses does not depend on the level of the colours.
    """
    red, green, blue = (picture[..., channel] for channel in range(3))
    luma = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
    rows, columns = _extend(luma, 1, xp), _extend(luma.T, 1, xp).T
    above, below, left, right = rows[:-2], rows[2:], columns[:, :-2], columns[:, 2:]
    lumas = (right - left, below - above, luma - (above + below + left + right) / 4)
    chromas = []
    for chroma in (blue - luma, red - luma):
        rising, falling = chroma[::2, 1::2] - chroma[1::2, ::2], chroma[1::2, 1::2] - chroma[::2, ::2]
        chromas += [falling + rising, falling - rising]  # across, down
    scaled = [LUMA_GAIN * plane for plane in lumas] + [CHROMA_GAIN * ungroup(xp.stack(chromas, -1))[..., 0]]
    return group(xp.stack(scaled, -1))


def interpolate(picture: Any, xp: Any = np) -> Any:
    """Twice the size, such that averaging 2x2 pixels gives the picture back."""
    for _ in range(2):
        rows = _extend(picture, 2, xp)
        slope = _NEAR * (rows[3:-1] - rows[1:-3]) + _FAR * (rows[4:] - rows[:-4])
        halves = xp.stack([picture - slope, picture + slope], 1)
        picture = halves.reshape(-1, *picture.shape[1:]).swapaxes(0, 1)
    return picture


def group(pixels: Any) -> Any:
    """Each 2x2 pixels as one, with their channels side by side in raster order."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    return pixels.reshape(height, 2, width, 2, -1).swapaxes(1, 2).reshape(height, width, -1)


def ungroup(groups: Any) -> Any:
    """The inverse of `group`."""
    height, width = groups.shape[:2]
    return groups.reshape(height, width, 2, 2, -1).swapaxes(1, 2).reshape(2 * height, 2 * width, -1)


def _extend(values: Any, count: int, xp: Any) -> Any:
    """Repeats the first and the last row."""
    return xp.concatenate([values[:1]] * count + [values] + [values[-1:]] * count)


def _unit(frame: Array) -> Array:
    return frame[..., :3] / np.float32(np.iinfo(frame.dtype).max)
