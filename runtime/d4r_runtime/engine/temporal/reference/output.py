"""The network's controls blend the frame into the history, which gives the picture.

Each block of 2 x 2 pixels has ten controls: 0 and 1 choose the filter, 9 opens the gate to the present
frame, and 3 to 7 become the network's memory. None is ever added to the picture.
"""

import numpy as np

from d4r_runtime.engine.temporal.frames import Exposure, Frame, History, Layout, empty_history
from d4r_runtime.engine.temporal.halves import nearest, truncate
from d4r_runtime.engine.temporal.reference import geometry
from d4r_runtime.engine.temporal.reference.colour import compression, expansion, saturate, to_rgb
from d4r_runtime.engine.temporal.reference.filter import locate, present_colour, present_lumas, working_colour
from d4r_runtime.engine.temporal.reference.history import decode_luma, encode_luma, former_lumas
from d4r_runtime.engine.temporal.tables import table_number
from d4r_runtime.network.formats import Array, load

LEAST_WEIGHT = 0.02
SETTLED_WEIGHT = 0.0200042724609375  # the next float16 above it
CUT_WEIGHT = 0.040008544921875  # what a sub-pixel with no sample near it takes off the weight
CUT_SCALE = 1.0419921875  # brings a full weight back to 1

_NO_PAST = np.array([0, 0, 0, 1], np.float32)
_BAND = 32  # rows at a time, which keeps the work in the processor's cache


@np.errstate(all="ignore")
def output_stage(
    frame: Frame, exposure: Exposure, history: History, controls: Array, tables: Array, layout: Layout
) -> tuple[Array, History]:
    """The float16 RGBA picture and the next history, given the network's output."""
    (width, height), hdr = layout.padded, layout.hdr
    table = tables[table_number(frame.render, layout.output, tables)]
    blocks = load(controls).reshape(*controls.shape[:2], 4, 10)
    chosen = _per_pixel(_interleaved(np.moveaxis(blocks[: height // 4, : width // 4][..., (0, 1, 9)], 2, 0)))
    moves = geometry.displacements(frame, layout.output, layout.padded)
    places, all_lost = geometry.former_places(frame, layout.output, moves)
    working, decoded = working_colour(frame, exposure, hdr), decode_luma(history.luma)
    working_luma = working[..., 0].copy()
    x = locate(frame, layout, 0, np.arange(width)[None])
    picture, after = np.empty((height, width, 4), np.float16), empty_history(layout)

    for top in range(0, height, _BAND):
        band = slice(top, top + _BAND)
        y = locate(frame, layout, 1, np.arange(height)[band, None])
        past = geometry.bilinear(history.colour, places[band])
        old = former_lumas(decoded, places[band], frame.sharpness)
        old = exposure.ratio * old * expansion(old, hdr)
        old = old * compression(old, hdr)

        gate = _gate(chosen[band, :, 2])
        lost = all_lost[band] | ~np.isfinite(old.sum(0) + past.sum(-1) + gate)
        old, past = np.where(lost, 0, old), np.where(lost[..., None], _NO_PAST, past)
        least, gate = past[..., 3], np.nan_to_num(gate)
        weight, kept = least + gate * (1 - least), least + gate * gate * (1 - least)

        present = present_colour(working, x, y)
        bright = _per_pixel(np.asarray((present[..., 0] > 0.8).reshape(-1, 2, width // 2, 2).any((1, 3))))
        kind = 4 * bright + 2 * ((gate < 0.25) & (weight < 0.25)) + (weight < SETTLED_WEIGHT)
        filters = table[256 * kind + 16 * _cell(chosen[band, :, 0]) + _cell(chosen[band, :, 1])]
        new, confidence = present_lumas(working_luma, filters, x, y)
        usable = np.isfinite(new.sum(0) + present[..., :3].sum(-1))
        new[:, ~usable] = present[~usable, :3] = 0

        lumas = old + _share(confidence, nearest(weight)) * (new - old)
        sure = nearest(nearest(confidence[:2] + confidence[2:]).sum(0)) / 4
        share = _share(nearest(sure), nearest(nearest(0.1) + nearest(nearest(0.9) * nearest(weight))))
        colour = share[..., None] * present[..., :3] + (1 - share[..., None]) * past[..., :3]
        luma = lumas.mean(0)[..., None]
        colour = np.dstack([luma, colour[..., 1:] / np.maximum(colour[..., :1], 1e-5) * luma])

        after.luma[2 * top : 2 * band.stop] = _interleaved(encode_luma(lumas))
        next_weight = saturate(np.maximum(kept / (1 + kept), LEAST_WEIGHT))
        after.colour[band] = truncate(np.dstack([_within_gamut(colour), next_weight]))
        shown = to_rgb(colour * expansion(luma, hdr) / exposure.value)
        picture[band] = truncate(np.dstack([shown, present[..., 3]]))

    memory = blocks[..., 3:8].sum(-1) / 5
    memory = memory / np.sqrt(1 + np.square(memory).sum(-1, keepdims=True))
    after.feature[:] = truncate(np.where(np.isfinite(memory).all(-1, keepdims=True), memory, 0))
    return geometry.rectangle(picture, (0, 0), layout.output), after


def _interleaved(quarters: Array) -> Array:
    """Four images as one of twice the size. Each fills one place of every 2 x 2, in raster order."""
    _, rows, columns, *channels = quarters.shape
    parts = np.moveaxis(quarters.reshape(2, 2, rows, columns, *channels), (0, 1), (1, 3))
    return parts.reshape(2 * rows, 2 * columns, *channels)


def _per_pixel(blocks: Array) -> Array:
    return blocks.repeat(2, 0).repeat(2, 1)


def _gate(control: Array) -> Array:
    """A logistic curve that reaches 0 and 1. NaN stays, and makes the pixel lose its past."""
    half = (control / 2).clip(-3, 3)
    return np.asarray((0.5 + 0.5 * half * (27 + half * half) / (27 + 9 * half * half)).clip(0, 1))


def _cell(control: Array) -> Array:
    squashed = np.nan_to_num(nearest(control / nearest(1 + np.abs(control))))
    return np.asarray((np.rint(8 * squashed) + 8).clip(0, 15), np.intp)


def _share(confidence: Array, weight: Array) -> Array:
    """How much of the present frame is taken."""
    low = nearest(nearest(weight - CUT_WEIGHT) * CUT_SCALE)
    return saturate(nearest(confidence * nearest(weight - low) + low))


def _within_gamut(colour: Array) -> Array:
    """With as much less chroma as it takes for red, green and blue not to be negative."""
    luma, orange, green = np.moveaxis(colour, -1, 0)
    luma = np.maximum(luma, 0)
    needed = np.maximum(1e-5 - green, 1e-5 + green + np.abs(orange))
    factor = np.where(needed <= luma, 1, luma / needed)
    return np.dstack([luma, factor * orange, factor * green])
