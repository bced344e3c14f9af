"""Frames as a game would render them, for the self-test and the demo: a wheel flies across a panning view."""

import functools

import numpy as np

from d4r_runtime.engine.still.scene import draw_scene
from d4r_runtime.engine.temporal.frames import Frame, Pair, Size
from d4r_runtime.engine.temporal.reference.geometry import bilinear
from d4r_runtime.network.formats import Array, to_f16

# Places are complex numbers, x + iy, in units of the view's height.
_BACKDROP = (1280, 720)
_ZOOM = 0.9  # leaves the view room to pan
_WHEEL_RADIUS = 0.15
_TURN = 0.03  # radians in a frame
_SPOKES = 9


def generated_frame(number: int, render: Size, *, hdr: bool = True) -> Frame:
    """One sample for each texel, with the usual jitter. The same arguments always give the same frame."""
    jitter = halton_jitter(number)
    width, height = render
    x, y = np.arange(width) + 0.5 - jitter[0], np.arange(height)[:, None] + 0.5 - jitter[1]
    place = (x + 1j * y) / height

    seen = (place + _pan(number)) * _ZOOM * _BACKDROP[1]
    colour = bilinear(_backdrop(), np.dstack([seen.real, seen.imag]).astype(np.float32))
    former = place + _pan(number) - _pan(number - 1)

    on_wheel = (place - _hub(number)) * np.exp(-1j * _TURN * number)
    radius = np.abs(on_wheel) / _WHEEL_RADIUS
    on_spoke = np.abs(np.sin(np.angle(on_wheel) * _SPOKES / 2)) * radius < 0.09
    covered = (radius < 1) & (on_spoke | (radius > 0.88) | (radius < 0.12))
    colour[covered, :3] = np.where(radius[covered, None] < 0.12, (9.0, 7.0, 3.0), (0.8, 0.06, 0.04))
    former[covered] = _hub(number - 1) + on_wheel[covered] * np.exp(1j * _TURN * (number - 1))

    if not hdr:
        colour = colour.clip(0, 1) ** (1 / 2.2)
    motion = (former - place) * height
    depth = np.where(covered, 0.5, 0.1).astype(np.float32)
    return Frame(to_f16(colour), depth, to_f16(np.dstack([motion.real, motion.imag])), jitter)


def halton_jitter(number: int) -> Pair:
    """The sequence that most games use."""

    def mirrored(index: int, base: int) -> float:
        return (index % base + mirrored(index // base, base)) / base if index else 0.0

    return mirrored(number + 1, 2) - 0.5, mirrored(number + 1, 3) - 0.5


@functools.cache
def _backdrop() -> Array:
    return to_f16((np.asarray(draw_scene(*_BACKDROP).convert("RGBA"), np.float32) / 255) ** 2.2)


def _pan(number: int) -> complex:
    return complex(0.03 + 0.03 * np.sin(number / 20), 0.01)


def _hub(number: int) -> complex:
    return complex(0.7 + 0.25 * np.sin(number / 25), 0.45 + 0.1 * np.cos(number / 15))
