"""A frame and the history become tokens. A token is 2 x 2 blocks, each of 2 x 2 output pixels.

A block gives four values: one luma of the frame, the same of the history, a part of the network's
memory, and how far the history lies outside the frame's local colours.
"""

import numpy as np

from d4r_runtime.engine.temporal.frames import Exposure, Frame, History, Layout
from d4r_runtime.engine.temporal.reference import geometry
from d4r_runtime.engine.temporal.reference.colour import expansion, saturate, srgb, to_ycc
from d4r_runtime.network.formats import Array, to_f16

_PIXELS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])  # of a block, and the blocks of a token


@np.errstate(all="ignore")
def input_stage(frame: Frame, exposure: Exposure, history: History, layout: Layout) -> Array:
    """The tokens of the whole grid, as float16 [rows][columns][16]."""
    columns, rows = layout.grid
    moves = geometry.displacements(frame, layout.output, (4 * columns, 4 * rows))
    places, lost = geometry.former_places(frame, layout.output, moves)
    colour = exposure.value * to_ycc(geometry.rectangle(frame.colour, frame.colour_origin, frame.render))
    middles, spans = _local_colours(colour, layout.hdr)

    def near(x: Array, y: Array) -> tuple[Array, Array]:
        across, down = (geometry.nearest_texel(frame, layout.output, *each) for each in enumerate((x, y)))
        return across, down

    tokens = np.zeros((rows, columns, 4, 4), np.float32)
    feature = np.zeros((rows, columns, 4), np.float32)
    for block, (right, lower) in enumerate(_PIXELS):
        left, top = 4 * np.arange(columns) + 2 * right, 4 * np.arange(rows)[:, None] + 2 * lower
        sample = 1 - lower + 2 * right  # the four blocks' sample pixels make a rotated grid
        sample_x, sample_y = _PIXELS[sample]
        luma = geometry.texels(colour[..., 0], *near(left + sample_x + 0.5, top + sample_y + 0.5))
        tokens[..., block, :2] = _tone(luma, exposure, layout.hdr)[..., None]

        # The rest is for the blocks that have a past.
        row, column = np.nonzero(~np.any([lost[top + y, left + x] for x, y in _PIXELS], axis=0))
        left, top = left[column], top[row, 0]
        past = geometry.bilinear(history.colour, places[top + _PIXELS[:, 1:], left + _PIXELS[:, :1]])[..., :3]
        past = exposure.ratio * past * expansion(past[..., :1], layout.hdr)
        tokens[row, column, block, 1] = _tone(past[sample, :, 0], exposure, layout.hdr)

        x, y = near(left + 1, top + 1)
        middle, span = (geometry.texels(image, x + 1, y + 1) for image in (middles, spans))
        outside = np.maximum(np.abs(middle - _perceptual(past, layout.hdr)) - span / 2, 0) / (1 + 8 * span)
        mismatch = 2 * outside[..., 0] + outside[..., 1] / 2 + outside[..., 2] / 2
        tokens[row, column, block, 3] = np.where(np.isfinite(mismatch), mismatch.clip(max=1), np.nan).mean(0)

        centres = np.stack([column, row], -1).astype(np.float32) + 0.5
        was = centres + moves[top + sample_y, left + sample_x] / 4
        feature[row, column] += geometry.bilinear(history.feature, was)
    tokens[..., 2] = feature / 4
    return to_f16(np.where(np.isfinite(tokens), tokens, 0).reshape(rows, columns, 16))


def _local_colours(colour: Array, hdr: bool) -> tuple[Array, Array]:
    """The middle and the span of the 3 x 3 colours around each texel, with a margin of one."""

    def around(image: Array) -> list[Array]:
        padded = geometry.with_margin(image, 2)
        return [geometry.shifted(padded, x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]

    if hdr:
        mean = np.mean(around(colour * np.maximum(1 / (1 + colour[..., :1]), 1e-4)), axis=0)
        mean = mean / np.maximum(1 - mean[..., :1], 1e-4)
    else:
        mean = np.mean(around(colour), axis=0)
    seen = around(_perceptual(colour, hdr))
    return _perceptual(mean, hdr), np.ptp(seen, axis=0)


def _perceptual(ycc: Array, hdr: bool) -> Array:
    if not hdr:
        return np.asarray(ycc * (1 + 3 * ycc[..., :1]))
    luma = np.maximum(ycc[..., :1], 0)
    return np.asarray(ycc * (np.log(1 + 12 * luma) / (luma + 1e-6)))


def _tone(luma: Array, exposure: Exposure, hdr: bool) -> Array:
    linear = exposure.network_scale * luma if hdr else luma / np.maximum(1 - luma, 0.2)
    return srgb(saturate(linear * np.maximum(1 / (1 + linear), 1e-4)))
