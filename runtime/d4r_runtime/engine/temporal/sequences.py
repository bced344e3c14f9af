"""Frames on disk. A sequence is checked whole on opening, and its planes are read a frame at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from d4r_base.errors import D4rError
from d4r_runtime.engine.temporal.frames import Frame, Size
from d4r_runtime.network.formats import Array
from d4r_runtime.network.plans import SIZES

UNREAD: Array = np.empty((0, 0))
"""Stands for the planes of a frame that is still on disk."""


class Plane(NamedTuple):
    """A file of raw texels: packed, top row first, and with no header."""

    path: Path
    size: Size
    channels: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        """How long the file must be."""
        return math.prod(self.size + self.channels) * np.dtype(self.dtype).itemsize

    def check(self, otherwise: str = "") -> None:
        """Refuse a file that is missing or has another length. `otherwise` is for a file that is whole."""
        if (found := length_of(self.path)) != self.nbytes:
            raise D4rError(
                f"{self.path} has {found} bytes, "
                f"and a plane of {self.size[0]}x{self.size[1]} has {self.nbytes}.",
                id="sequence.plane",
                remedy=f"If it is incomplete, copy it again. {otherwise}".rstrip(),
            )

    def read(self) -> Array:
        """As [rows][columns][channels]."""
        self.check()
        return np.fromfile(self.path, self.dtype).reshape(self.size[1], self.size[0], *self.channels)


class StoredFrame(NamedTuple):
    """A frame's settings, and where its planes are. Its results carry its number."""

    number: int
    settings: Frame
    colour: Plane
    depth: Plane
    motion: Plane

    @property
    def planes(self) -> tuple[Plane, ...]:
        """Colour, depth and motion."""
        return self.colour, self.depth, self.motion

    def read(self) -> Frame:
        """The frame, with its planes."""
        return replace(
            self.settings, colour=self.colour.read(), depth=self.depth.read(), motion=self.motion.read()
        )


@dataclass(frozen=True, slots=True)
class Sequence:
    """`hdr` is None where the files do not say, and `notes` is what a user should know about them."""

    path: Path
    output: Size
    frames: list[StoredFrame]
    hdr: bool | None = None
    notes: tuple[str, ...] = ()

    @property
    def texture_size(self) -> Size:
        """Large enough for every plane, and for the output at its origin."""
        sizes = [plane.size for frame in self.frames for plane in frame.planes]
        ends = np.add([frame.settings.output_origin for frame in self.frames], self.output)
        width, height = np.vstack([sizes, ends]).max(0).tolist()
        return width, height

    @property
    def files(self) -> list[Path]:
        """What a run must not write over."""
        return [self.path, *(plane.path for frame in self.frames for plane in frame.planes)]


def length_of(path: Path) -> int:
    """Of a plane's file, which must be there."""
    if not path.is_file():
        raise D4rError(f"{path} is missing.", id="sequence.plane", remedy="Copy the whole sequence again.")
    return path.stat().st_size


def check_output_size(output: Size) -> None:
    """K's limits."""
    sides = SIZES["K"]
    if not all(side in sides for side in output):
        raise D4rError(
            f"The output size {output[0]}x{output[1]} is out of range.",
            id="frame.size",
            remedy=f"Give each side from {sides[0]} to {sides[-1]}.",
        )


def read_limited(path: Path, most: int) -> bytes:
    """A file that describes frames."""
    if length_of(path) > most:
        raise D4rError(
            f"{path} is larger than {most >> 10} KiB, so it does not describe frames.",
            id="sequence.invalid",
            remedy="Name a frame list, or the folder of a game's capture.",
        )
    return path.read_bytes()


@contextmanager
def naming(place: str | Path) -> Iterator[None]:
    """Say in which file, or which frame of it, an error was found."""
    try:
        yield
    except D4rError as error:
        raise D4rError(f"{place}: {error.message}", id=error.id, remedy=error.remedy) from None
