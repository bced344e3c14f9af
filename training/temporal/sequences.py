"""Sequences from a seed: what a game would give the engine, and the truth. `scene.cu` draws them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from d4r_runtime.engine.temporal.frames import Exposure, Frame
from d4r_runtime.engine.temporal.scene import halton_jitter
from d4r_runtime.engine.temporal.tables import TABLES, table_number
from training.pictures import Renderer
from training.temporal.jobs import run

_THINGS, _THING_BYTES = 160, 256
_JITTERS = 128

# The columns of a view, as jobs.h has them.
SEED, FRAME, STILL, LDR, WIDTH, HEIGHT, JITTER_X, JITTER_Y, EXPOSURE, TABLE = range(10)


class Shot(NamedTuple):
    """A sequence. After `length` frames it cuts to a new scene, with a reset."""

    seed: int
    ratio: float = 2
    length: int = 1 << 20
    still: bool = False
    ldr: bool = False
    exposure: float = 1
    jitters: int = _JITTERS  # the jitter repeats after so many frames


class Frames(NamedTuple):
    """Images of [view][row][column], at the output's size. The inputs fill only their top left corners."""

    views: Tensor
    colour: Tensor
    motion: Tensor
    depth: Tensor

    def for_engine(self, index: int) -> Frame:
        """One of them, as a game would hand it over."""
        view = self.views[index].tolist()
        corner = (index, slice(int(view[HEIGHT])), slice(int(view[WIDTH])))
        return Frame(
            self.colour[corner].half().numpy(),
            self.depth[corner].squeeze(-1).numpy().copy(),
            self.motion[corner].half().numpy(),
            jitter=(view[JITTER_X], view[JITTER_Y]),
            reset=view[FRAME] == 0,
            exposure=Exposure(view[EXPOSURE]),
        )


class Studio:
    """Films shots at one output size, with textures of its own."""

    def __init__(
        self, shots: Sequence[Shot], size: tuple[int, int], textures: int, device: torch.device, seed: int
    ) -> None:
        self.size = size
        self._textures = _textures(textures, device, seed)
        self._shots = torch.tensor([_first_view(shot, size) for shot in shots], device=device)
        self._periods = torch.tensor([(shot.length, shot.jitters) for shot in shots], device=device)
        self._jitters = torch.tensor([halton_jitter(number) for number in range(_JITTERS)], device=device)

    def views(self, shots: Tensor, times: Tensor) -> Tensor:
        """What the numbered shots show at those times. The two broadcast."""
        shots, times = (part.flatten() for part in torch.broadcast_tensors(shots, times))
        views, (length, jitters) = self._shots[shots], self._periods[shots].unbind(1)
        views[:, SEED] += times // length * len(self._shots)
        views[:, FRAME] = times % length
        views[:, JITTER_X : JITTER_Y + 1] = self._jitters[times % jitters]
        return views

    def inputs(self, views: Tensor) -> Frames:
        """One jittered sample for each render pixel, with inverted depth, and motion in render pixels."""
        images = [views.new_zeros(len(views), *self.size[::-1], channels) for channels in (4, 2, 1)]
        self._draw("Inputs", views, *images)
        return Frames(views, *images)

    def truth(self, views: Tensor) -> Tensor:
        """The box-filtered picture. Its alpha marks the moving things."""
        image = views.new_empty(len(views), *self.size[::-1], 4)
        self._draw("Truth", views, image)
        return image

    def _draw(self, job: str, views: Tensor, *images: Tensor) -> None:
        count = len(views)
        things = views.new_empty(count * _THINGS + 1, _THING_BYTES, dtype=torch.uint8).flatten()
        things = things[-things.data_ptr() % _THING_BYTES :]  # aligned to their size
        run("scene.cu", "Arrange", count * _THINGS, views, things, len(self._textures))
        run("scene.cu", job, count * math.prod(self.size), views, things, self._textures, *images, *self.size)


def _first_view(shot: Shot, size: tuple[int, int]) -> list[float]:
    width, height = (round(side / shot.ratio) for side in size)
    table = table_number((width, height), size, np.empty(TABLES))
    return [shot.seed, 0.0, shot.still, shot.ldr, width, height, 0, 0, shot.exposure, table]


def _textures(count: int, device: torch.device, seed: int) -> Tensor:
    """RGBA8, each with all its mip levels in a row."""
    batch = min(count, 64)
    renderer = Renderer(batch, device, seed)
    levels = [torch.cat([renderer.textures() for _ in range(count // batch)])]
    while levels[-1].shape[-1] > 1:
        levels.append(functional.avg_pool2d(levels[-1], 2))
    return (torch.cat([level.flatten(2) for level in levels], 2).mT * 255).round().byte().contiguous()
