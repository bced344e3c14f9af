"""The shape of every layer, of its buffers, and of the blocks that cover them."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from d4r_kernels.sets import KERNEL_NAMES
from d4r_kernels.targets import Preset

Role = Literal["input", "skip", "output", "merged"]
INPUT_ROLES: tuple[Role, ...] = ("input", "skip")
RESULT_ROLES: tuple[Role, ...] = ("output", "merged")

BLOCK = 8  # tokens along each side of a block
HEAD_WIDTH = 32
PLANE = 32  # channels in each plane of an M buffer


class Buffer(NamedTuple):
    """A grid of tokens: packed f16 for K, planes of e4m3 codes for M."""

    preset: Preset
    columns: int
    rows: int
    channels: int

    @property
    def shape(self) -> tuple[int, ...]:
        if self.preset == "K":
            return (self.rows, self.columns, self.channels)
        return (self.channels // PLANE, self.rows, self.columns, PLANE)

    @property
    def dtype(self) -> str:
        return "float16" if self.preset == "K" else "uint8"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * (2 if self.preset == "K" else 1)


class BlockTiling(NamedTuple):
    """A layer's full-resolution grid, and how far its first block starts outside it."""

    width: int
    height: int
    shift_x: int
    shift_y: int

    @property
    def grid(self) -> tuple[int, int]:
        """Blocks across and down."""
        return (
            (self.width + self.shift_x + BLOCK - 1) // BLOCK,
            (self.height + self.shift_y + BLOCK - 1) // BLOCK,
        )

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)


@dataclass(frozen=True, slots=True)
class Layer:
    """A transformer block with an optional part before and after it."""

    preset: Preset
    name: str
    front: Literal["none", "embed", "expand"]
    source: int  # channels of the input
    channels: int
    heads: int
    scored: bool  # False: the stored table is the attention matrix
    tail: Literal["none", "merge", "head"]
    result: int  # channels after the tail

    @property
    def kernel(self) -> str:
        return KERNEL_NAMES[self.preset][self.name]

    @property
    def window(self) -> int:
        """Tokens along each side of an attention window."""
        return BLOCK if self.preset == "K" else BLOCK // 2

    @property
    def resamples(self) -> bool:
        """Whether it reads or writes at half resolution, which needs an even tiling."""
        return self.front == "expand" or self.tail == "merge"

    def buffers(self, width: int, height: int) -> dict[Role, Buffer]:
        """What it reads and writes on a grid of this size."""

        def buffer(divisor: int, channels: int) -> Buffer:
            return Buffer(self.preset, width // divisor, height // divisor, channels)

        roles: dict[Role, Buffer] = {"input": buffer(2 if self.front == "expand" else 1, self.source)}
        if self.front == "expand":
            roles["skip"] = buffer(1, self.channels)
        roles["output"] = buffer(1, self.result if self.tail == "head" else self.channels)
        if self.tail == "merge":
            roles["merged"] = buffer(2, self.result)
        return roles

    @property
    def multiply_adds(self) -> int:
        """For each full-resolution token."""
        inner = HEAD_WIDTH * self.heads
        projections = 2 + (0 if not self.scored else 2 if self.preset == "K" else 1)
        attention = self.window**2 * inner * (2 if self.scored else 1)
        ends = (self.front != "none") * self.source + (self.tail != "none") * self.result
        return self.channels * (projections * inner + 8 * self.channels + ends) + attention


_ROWS = (
    Layer("K", "enc0", "embed", 16, 32, 2, False, "merge", 64),
    Layer("K", "enc1", "none", 64, 64, 2, False, "merge", 64),
    Layer("K", "enc2", "none", 64, 64, 2, True, "merge", 96),
    Layer("K", "enc3", "none", 96, 96, 4, True, "merge", 128),
    Layer("K", "enc4", "none", 128, 128, 4, True, "merge", 160),
    Layer("K", "dec5", "none", 160, 160, 8, True, "none", 160),
    Layer("K", "dec4", "expand", 160, 128, 4, True, "none", 128),
    Layer("K", "dec3", "expand", 128, 96, 4, True, "none", 96),
    Layer("K", "dec2", "expand", 96, 64, 2, True, "none", 64),
    Layer("K", "dec1", "expand", 64, 64, 2, True, "none", 64),
    Layer("K", "dec0", "expand", 64, 32, 2, False, "head", 40),
    Layer("M", "enc1", "none", 64, 64, 2, True, "merge", 96),
    Layer("M", "enc2", "none", 96, 96, 4, True, "merge", 128),
    Layer("M", "enc3_tube", "none", 128, 128, 4, True, "none", 128),
    Layer("M", "dec2", "expand", 128, 96, 4, True, "none", 96),
    Layer("M", "dec1", "expand", 96, 64, 2, True, "none", 64),
)

LAYERS: dict[Preset, dict[str, Layer]] = {
    preset: {layer.name: layer for layer in _ROWS if layer.preset == preset} for preset in KERNEL_NAMES
}
