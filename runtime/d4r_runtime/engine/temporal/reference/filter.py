"""Resamples the present frame with the filter that the network has chosen for each pixel.

All of it is float16. Positions are relative to a corner that 16 x 16 pixels share, so that they stay small.
"""

from typing import NamedTuple

import numpy as np

from d4r_runtime.engine.temporal.frames import Exposure, Frame, Layout
from d4r_runtime.engine.temporal.halves import nearest
from d4r_runtime.engine.temporal.reference import geometry
from d4r_runtime.engine.temporal.reference.colour import compression, saturate, to_ycc
from d4r_runtime.network.formats import Array, load

_FAINTEST_EXPONENT = -12


class Axis(NamedTuple):
    """Where pixels lie in the frame, along x or y."""

    corner: Array
    centre: Array
    sub_pixels: Array  # the four of each pixel, along the first axis
    falloff: Array  # of the confidence, for each texel of distance


def locate(frame: Frame, layout: Layout, axis: int, pixels: Array) -> Axis:
    """`pixels` are whole output coordinates, in two dimensions."""
    corner = geometry.nearest_texel(frame, layout.output, axis, pixels // 16 * 16 + 0.5) - 4
    offsets = 0.25 + (np.arange(4)[:, None, None] >> axis & 1) / 2
    centre, sub_pixels = (
        nearest(geometry.fused_position(frame, layout.output, axis, pixels + offset, corner))
        for offset in (0.5, offsets)
    )
    return Axis(corner, centre, sub_pixels, nearest(-16 * layout.output[axis] / frame.render[axis]))


def working_colour(frame: Frame, exposure: Exposure, hdr: bool) -> Array:
    """The frame as exposed and compressed Y, Co and Cg, with its alpha."""
    colour = geometry.rectangle(frame.colour, frame.colour_origin, frame.render)
    exposed = exposure.value * to_ycc(colour)
    return nearest(np.dstack([exposed * compression(exposed[..., :1], hdr), load(colour[..., 3])]))


def present_colour(working: Array, x: Axis, y: Axis) -> Array:
    """A bilinear sample at each pixel's centre."""
    left, top = (axis.corner + np.floor(axis.centre).astype(np.intp) for axis in (x, y))
    across, down = ((nearest(1 - axis.centre % 1), axis.centre % 1) for axis in (x, y))
    colour = np.zeros(4, np.float32)
    for lower, right in np.ndindex(2, 2):
        weight = nearest(across[right] * down[lower])[..., None]
        colour = nearest(geometry.texels(working, left + right, top + lower) * weight + colour)
    return colour


def present_lumas(luma: Array, filters: Array, x: Axis, y: Axis) -> tuple[Array, Array]:
    """The luma of each pixel's four sub-pixels, and the confidence that a sample fell near each.

    The twelve taps are four steps along axis A, with three across B that follow a line through the pixel.
    """
    turned = filters["turned"] != 0
    a = Axis(*(np.where(turned, first, second) for first, second in zip(x, y, strict=True)))
    b = Axis(*(np.where(turned, second, first) for first, second in zip(x, y, strict=True)))
    along, across, mixed, slope, gain, base = (
        load(filters[name]) for name in ("along", "across", "mixed", "slope", "gain", "base")
    )
    total, weights, strongest = np.zeros((3, *a.sub_pixels.shape), np.float32)
    peak = np.full_like(total, -np.inf)
    first = np.floor(a.centre) - 1
    line = nearest(b.centre + nearest(nearest(first - a.centre) * slope))
    for tap_a in (first + count for count in range(4)):
        tap_b = np.rint(line) - 1
        away_a, away_b = nearest(tap_a - a.sub_pixels), nearest(tap_b - b.sub_pixels)
        step = nearest(away_a * mixed)
        part = nearest(away_b * step + nearest(nearest(away_a * away_a) * along))
        for count in range(3):
            place_a, place_b = a.corner + tap_a.astype(np.intp), b.corner + tap_b.astype(np.intp) + count
            tap = geometry.texels(
                luma, np.where(turned, place_a, place_b), np.where(turned, place_b, place_a)
            )
            exponent = nearest(nearest(away_b * away_b) * across + part)
            weight = nearest(np.exp2(exponent))
            total, weights = nearest(weight * tap + total), nearest(weights + weight)
            strongest, peak = np.where(exponent >= peak, tap, strongest), np.fmax(peak, exponent)
            away_b, part = nearest(away_b + 1), nearest(part + step)
        line = nearest(line + slope)
    lumas = np.where(peak < _FAINTEST_EXPONENT, strongest, nearest(total / weights))

    away_a = np.rint(a.sub_pixels) - a.sub_pixels
    line = nearest(away_a * slope + b.sub_pixels)
    near_a = saturate(nearest(np.abs(away_a) * a.falloff + 4.5))
    near_b = saturate(nearest(np.abs(np.rint(line) - line) * b.falloff + 4.5))
    return lumas, nearest(nearest(near_a * gain + base) * near_b)
