"""The shaders' parameter blocks, laid out as d4r's own engine lays them out."""

import math
import struct
from collections.abc import Iterable

import numpy as np

from d4r_runtime.engine.temporal.frames import Exposure, Frame, GameExposure, Layout, Size, scale_of
from d4r_runtime.engine.temporal.reference import output as blend
from d4r_runtime.engine.temporal.reference.exposure import MIDDLE_GREY
from d4r_runtime.network.formats import Array

INPUT = struct.Struct("<14f 12i iI4f")
OUTPUT = struct.Struct("<18f 18i I10f")
EXPOSURE = struct.Struct("<4i 3f3I 2i 2f")

_POINTS_PER_GROUP = 32  # each way, in exposure_k0.comp


def input_block(frame: Frame, layout: Layout) -> bytes:
    """For input_k.comp. With a game's exposure, exposure_k1.comp replaces the three factors."""
    exposure = _given(frame)
    pairs: list[Iterable[float]] = [
        scale_of(frame.render, layout.output),
        frame.jitter,
        frame.motion_scale,
        frame.motion_offset,
        _reciprocal(layout.padded),
        _reciprocal(layout.output),
        _reciprocal(layout.grid) / 4,
    ]
    for origin, size in _rectangles(frame, layout):
        pairs += [origin, np.subtract(size, 1)]
    factors = (exposure.value, exposure.network_scale, exposure.ratio)
    return INPUT.pack(
        *(value for pair in pairs for value in pair), layout.grid[0], _flags(frame), *factors, 1e-4
    )


def output_block(frame: Frame, layout: Layout, table: int) -> bytes:
    """For output_k.comp."""
    exposure, scale = _given(frame), scale_of(frame.render, layout.output)
    pairs: list[Iterable[float]] = [
        scale,
        np.asarray(frame.jitter, np.float32) - 0.5,
        scale,
        scale / 2,
        (0.5, 0.5),
        frame.motion_scale,
        frame.motion_offset,
        _reciprocal(layout.padded),
        _reciprocal(layout.output),
    ]
    for origin, size in _rectangles(frame, layout):
        pairs += [origin, np.add(origin, size) - 1]
    pairs += [frame.output_origin, layout.output, layout.grid]
    return OUTPUT.pack(
        *(value for pair in pairs for value in pair),
        _flags(frame) | table << 8,
        exposure.value,
        exposure.ratio,
        frame.sharpness,
        blend.LEAST_WEIGHT,
        blend.SETTLED_WEIGHT,
        8.0,
        *(-16 * output / render for output, render in zip(layout.output, frame.render, strict=True)),
        blend.CUT_WEIGHT,
        blend.CUT_SCALE,
    )


def exposure_block(frame: Frame, game: GameExposure, layout: Layout, measure: bool) -> bytes:
    """For both exposure shaders."""
    points = [side // 2 for side in layout.output]
    across, down = exposure_groups(layout)
    return EXPOSURE.pack(
        *frame.colour_origin,
        *frame.render,
        1 / math.prod(points),
        1 / game.pre_exposure,
        MIDDLE_GREY,
        measure | frame.reset << 1 | (game.value is not None) << 2,
        across * down,
        across,
        *points,
        game.scale,
        1 / game.pre_exposure,
    )


def exposure_groups(layout: Layout) -> Size:
    """The workgroups that measure a frame."""
    width, height = layout.output
    return -(-(width // 2) // _POINTS_PER_GROUP), -(-(height // 2) // _POINTS_PER_GROUP)


def exposure_in(block: bytes) -> Exposure:
    """The factors that an input block holds."""
    value, network_scale, ratio = INPUT.unpack(block)[-4:-1]
    return Exposure(value, ratio, network_scale)


def _given(frame: Frame) -> Exposure:
    return frame.exposure if isinstance(frame.exposure, Exposure) else Exposure()


def _flags(frame: Frame) -> int:
    return frame.reset | frame.regular_depth << 1 | frame.display_motion << 2


def _reciprocal(size: Size) -> Array:
    return 1 / np.asarray(size, np.float32)


def _rectangles(frame: Frame, layout: Layout) -> list[tuple[Size, Size]]:
    return [
        (frame.colour_origin, frame.render),
        (frame.depth_origin, frame.render),
        (frame.motion_origin, layout.output if frame.display_motion else frame.render),
    ]
