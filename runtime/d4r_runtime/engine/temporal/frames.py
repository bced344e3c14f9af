"""What a game hands over for one frame, and the sizes that an engine is built for."""

import math
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from d4r_base.errors import D4rError
from d4r_runtime.engine.temporal.halves import truncate
from d4r_runtime.network.formats import Array

Size = tuple[int, int]
Pair = tuple[float, float]

_LARGEST_NUMBER = 1e30  # all arithmetic is float32
_LARGEST_JITTER = 1024


@dataclass(frozen=True, slots=True)
class Exposure:
    """Given outright: the exposure, its ratio to the last frame's, and the scale of the network's luma."""

    value: float = 1.0
    ratio: float = 1.0
    network_scale: float = 1.0


@dataclass(frozen=True, slots=True)
class GameExposure:
    """As a game sets it. `value` is the texel of its exposure texture; None measures the colour instead."""

    value: float | None = None
    pre_exposure: float = 1.0
    scale: float = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """Planes are float16 or float32, top row first. Pairs are (x, y).

    `motion` is the previous position minus the present one, and `motion_scale` turns it into output pixels.
    Texel `i` of `colour` shows the scene at `i + 0.5 - jitter`. Larger depths are nearer, unless
    `regular_depth` is set. The frame is the rectangle of size `render` at each plane's origin.
    """

    colour: Array  # [rows][columns][RGBA]
    depth: Array  # [rows][columns]
    motion: Array  # [rows][columns][x, y], of the output's size with `display_motion`
    jitter: Pair = (0.0, 0.0)
    reset: bool = False
    exposure: Exposure | GameExposure = Exposure()
    motion_scale: Pair = (0.0, 0.0)  # zeros: the vectors are in pixels of their own plane
    motion_offset: Pair = (0.0, 0.0)
    regular_depth: bool = False
    display_motion: bool = False
    render: Size = (0, 0)  # zeros: all of `colour`, from its origin on
    colour_origin: Size = (0, 0)
    depth_origin: Size = (0, 0)
    motion_origin: Size = (0, 0)
    output_origin: Size = (0, 0)
    sharpness: float = 1.37  # of the filter that resamples the history


class Layout(NamedTuple):
    """What stays the same for the life of an engine."""

    output: Size
    grid: Size  # in tokens, of 4 x 4 output pixels each
    textures: Size  # the largest plane that a frame may have
    hdr: bool

    @property
    def padded(self) -> Size:
        """The size of the colour history."""
        width, height = self.output
        return width + -width % 16, height + -height % 16


class History(NamedTuple):
    """What one frame leaves for the next, in float16."""

    colour: Array  # compressed Y, Co and Cg, and the least weight that the next frame gets
    luma: Array  # compressed, and twice as fine as the output
    feature: Array  # the network's memory: four values for each token


def empty_history(layout: Layout) -> History:
    """The history before the first frame."""
    width, height = layout.padded
    shapes = ((height, width, 4), (2 * height, 2 * width), (*layout.grid[::-1], 4))
    return History(*(np.zeros(shape, np.float16) for shape in shapes))


def scale_of(render: Size, output: Size) -> Array:
    """Render pixels for each output pixel. Both steps round, as they do in d4r."""
    return np.asarray(render, np.float32) * (1 / np.asarray(output, np.float32))


def completed(frame: Frame, layout: Layout) -> Frame:
    """The frame as the stages take it: checked, with its defaults filled in and its planes narrowed."""
    for name, channels in (("colour", (4,)), ("depth", ()), ("motion", (2,))):
        _check_plane(name, getattr(frame, name), channels, layout)
    render = frame.render
    if not any(render):
        rows, columns = frame.colour.shape[:2]
        render = columns - frame.colour_origin[0], rows - frame.colour_origin[1]
    check_render_size(render, layout.output)
    check_numbers(frame)
    _check_rectangle("colour", frame.colour_origin, render, frame.colour.shape[1::-1])
    _check_rectangle("depth", frame.depth_origin, render, frame.depth.shape[1::-1])
    motion_size = layout.output if frame.display_motion else render
    _check_rectangle("motion", frame.motion_origin, motion_size, frame.motion.shape[1::-1])
    _check_rectangle("output", frame.output_origin, layout.output, layout.textures)
    motion_scale = frame.motion_scale
    if not any(motion_scale):
        motion_scale = (1.0, 1.0) if frame.display_motion else tuple(1 / scale_of(render, layout.output))
    return replace(
        frame,
        colour=truncate(frame.colour),
        depth=frame.depth.astype(np.float32, copy=False),
        motion=truncate(frame.motion),
        render=render,
        reset=bool(frame.reset),
        motion_scale=motion_scale,
        exposure=frame.exposure if layout.hdr else Exposure(),
    )


def check_render_size(render: Size, output: Size) -> None:
    """An engine enlarges, or keeps the size."""
    if not all(1 <= side <= most for side, most in zip(render, output, strict=True)):
        raise D4rError(
            f"The render size {render[0]}x{render[1]} is out of range.",
            id="frame.size",
            remedy=f"Give one from 1x1 up to the output's {output[0]}x{output[1]}.",
        )


def check_numbers(frame: Frame) -> None:
    """Planes may hold anything, but one bad setting would spoil every pixel."""
    limits = {"jitter": _LARGEST_JITTER, "motion_scale": _LARGEST_NUMBER, "motion_offset": _LARGEST_NUMBER}
    for name, limit in (limits | {"sharpness": _LARGEST_NUMBER}).items():
        value = getattr(frame, name)
        if not (np.abs(value) <= limit).all():
            raise D4rError(
                f"The {name} {value} is not finite, or is beyond {limit:g}.",
                id="frame.number",
                remedy="Correct the value.",
            )
    factors = astuple(frame.exposure)
    if isinstance(frame.exposure, GameExposure):
        factors = factors[1:]  # its texel is the game's data, and counts as 1 where it is of no use
    if not all(
        math.isfinite(factor) and 1 / _LARGEST_NUMBER < factor < _LARGEST_NUMBER for factor in factors
    ):
        raise D4rError(
            f"The exposure factors {factors} are not all positive and finite.",
            id="frame.number",
            remedy="Correct them; 1 changes nothing.",
        )


def _check_plane(name: str, plane: Array, channels: tuple[int, ...], layout: Layout) -> None:
    if plane.dtype.kind != "f" or plane.ndim < 2 or plane.shape[2:] != channels:
        shape = ", ".join(map(str, ("rows", "columns", *channels)))
        raise D4rError(
            f"The {name} plane is {plane.dtype} {plane.shape}.",
            id="frame.plane",
            remedy=f"Pass floats in the shape ({shape}).",
        )
    if plane.shape[1] > layout.textures[0] or plane.shape[0] > layout.textures[1]:
        raise D4rError(
            f"The {name} plane is {plane.shape[1]}x{plane.shape[0]}, and this engine's textures "
            f"are {layout.textures[0]}x{layout.textures[1]}.",
            id="frame.size",
            remedy="Open the engine with a larger output or `texture_size`.",
        )


def _check_rectangle(name: str, origin: Size, size: Size, plane: tuple[int, ...]) -> None:
    if min(origin) < 0 or origin[0] + size[0] > plane[0] or origin[1] + size[1] > plane[1]:
        raise D4rError(
            f"{size[0]}x{size[1]} pixels at {origin} do not fit the {name} plane of {plane[0]}x{plane[1]}.",
            id="frame.plane",
            remedy="Correct the render size or the origin.",
        )
