"""What one evaluation launches at a given size: buffers, tilings and parameter blocks, for each phase."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from d4r_base.errors import UsageError
from d4r_kernels.targets import Preset
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import BlockTiling, Buffer, Layer, Role
from d4r_runtime.network.wiring import OUTPUT, PHASES, RESULT_ORDER, STAGES, TOKENS, m_shifts

SIZES: dict[Preset, range] = {"K": range(256, 8192 + 1), "M": range(1, 8192 + 1)}
"""The widths and heights that a plan takes: of the output for K, of the render for M."""

_K_PARAMETERS = struct.Struct("<2i4Q16x2iQ104x")
_M_PARAMETERS = struct.Struct("<Q4i4Q32x")  # the zero tail switches upstream's layer chaining off


@dataclass(frozen=True, slots=True)
class Launch:
    index: int  # of the model's entry that holds its weights
    layer: Layer
    tiling: BlockTiling
    buffers: Mapping[Role, str]


@dataclass(frozen=True, slots=True)
class Plan:
    preset: Preset
    buffers: Mapping[str, Buffer]
    phases: tuple[tuple[Launch, ...], ...]

    @property
    def tokens(self) -> Buffer:
        return self.buffers[TOKENS]

    @property
    def output(self) -> Buffer:
        return self.buffers[OUTPUT]

    @property
    def intermediates(self) -> dict[str, Buffer]:
        """The buffers that a network owns, in the order of its repeat hashes."""
        return {name: buffer for name, buffer in self.buffers.items() if name not in (TOKENS, OUTPUT)}

    @property
    def multiply_adds(self) -> int:
        """In one evaluation, leaving out positions beyond the edges."""
        return sum(
            step.layer.multiply_adds * step.tiling.width * step.tiling.height for step in self.phases[0]
        )


def token_grid(preset: Preset, width: int, height: int) -> tuple[int, int]:
    """The columns and rows of tokens that cover a picture."""
    sizes = SIZES[preset]
    if width not in sizes or height not in sizes:
        raise UsageError(
            f"Preset {preset} cannot run at {width}x{height}.",
            id="usage.size",
            remedy=f"Give each side from {sizes[0]} to {sizes[-1]}.",
        )

    def tokens(pixels: int) -> int:
        return max(256, -(-pixels // 128) * 32) if preset == "K" else -(-pixels // 32) * 16

    return tokens(width), tokens(height)


def make_plan(model: Model, width: int, height: int) -> Plan:
    """The plan for a picture: K's output size, or M's render size."""
    return plan_for_grid(model, *token_grid(model.preset, width, height))


def plan_for_grid(model: Model, columns: int, rows: int) -> Plan:
    """The plan for a token grid, which the innermost layer's divisor must divide."""
    stages = STAGES[model.preset]
    unit = max(stage.divisor for stage in stages)
    if min(columns, rows) < unit or columns % unit or rows % unit:
        raise UsageError(
            f"Preset {model.preset} cannot run on a grid of {columns}x{rows} tokens.",
            id="usage.size",
            remedy=f"Give each side in multiples of {unit}.",
        )
    buffers: dict[str, Buffer] = {}
    phases: list[list[Launch]] = [[] for _ in range(PHASES[model.preset])]
    for index, (stage, entry) in enumerate(zip(stages, model.entries, strict=True)):
        size = (columns // stage.divisor, rows // stage.divisor)
        shapes = stage.layer.buffers(*size)
        roles: tuple[Role, ...] = ("input", *RESULT_ORDER[model.preset])
        buffers |= {stage.buffers[role]: shapes[role] for role in roles if role in shapes}
        shifts = stage.shifts if model.preset == "K" else m_shifts(entry.shift)
        for launches, shift in zip(phases, shifts, strict=True):
            launches.append(Launch(index, stage.layer, BlockTiling(*size, *shift), stage.buffers))
    return Plan(model.preset, buffers, tuple(map(tuple, phases)))


def parameter_block(layer: Layer, tiling: BlockTiling, weights: int, addresses: Mapping[Role, int]) -> bytes:
    """The structure that a layer's kernels take by value, given device addresses."""
    results = [addresses[role] for role in RESULT_ORDER[layer.preset] if role in addresses]
    pointers = (addresses["input"], addresses.get("skip", 0), *results, 0)[:4]
    width, height, *shift = tiling
    if layer.preset == "K":
        return _K_PARAMETERS.pack(width, height, *pointers, *shift, weights)
    return _M_PARAMETERS.pack(weights, *shift, width, height, *pointers)
