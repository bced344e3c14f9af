"""The exposure of a game's frame: measured from its colour, or read from its own texture."""

import numpy as np

from d4r_runtime.engine.temporal.frames import Exposure, Frame, GameExposure, Size
from d4r_runtime.engine.temporal.halves import truncate
from d4r_runtime.engine.temporal.reference.geometry import rectangle
from d4r_runtime.network.formats import load

MIDDLE_GREY = 0.18 / 0.82  # the luma that compresses to 0.18


@np.errstate(all="ignore")
def expose(frame: Frame, output: Size, level: float, measure: bool) -> tuple[Exposure, float]:
    """This frame's factors, and the level to keep for the next. `level` is what the last one kept."""
    game = frame.exposure
    if not isinstance(game, GameExposure):
        return game, level
    before = level
    if game.value is not None:
        before, level = _usable(_truncated(before)), _usable(game.value)
    elif measure:
        level = _usable(_truncated(MIDDLE_GREY * np.exp(-_mean_log_luma(frame, output, game.pre_exposure))))
    if frame.reset:
        before = level
    scale, now = np.float32(game.scale), np.float32(level)
    value = np.float32(1 / game.pre_exposure) * (scale * now)
    return Exposure(float(value), float(scale * now / (scale * np.float32(before)))), level


def _mean_log_luma(frame: Frame, output: Size, pre_exposure: float) -> float:
    """Over a grid of half the output's size. A point with no logarithm adds 0, and still counts."""
    x, y = (
        (2 * np.arange(side // 2) * (render - 1) + side // 2 - 1) // (2 * (side // 2 - 1))
        for side, render in zip(output, frame.render, strict=True)
    )
    colour = load(rectangle(frame.colour, frame.colour_origin, frame.render)[y[:, None], x])
    luma = (colour[..., 0] / 4 + colour[..., 1] / 2 + colour[..., 2] / 4) * np.float32(1 / pre_exposure)
    usable = luma[(luma > 0) & np.isfinite(luma)]
    return float(np.log(usable + 1e-6).sum(dtype=float) / luma.size)


def _truncated(level: float) -> float:
    return float(truncate(np.array([level], np.float32))[0])


def _usable(level: float) -> float:
    return level if 0 < np.float32(level) < np.inf else 1.0
