"""Proves a network: each layer against the reference on its actual input, then launch against launch."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from d4r_kernels.targets import Family, Mode, Target
from d4r_runtime.network.cases import Case
from d4r_runtime.network.cpu_network import CpuNetwork
from d4r_runtime.network.formats import Array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.layers import BLOCK, BlockTiling, Role
from d4r_runtime.network.reference import run_layer, sample_blocks
from d4r_runtime.network.tolerance import Distance, Verdict, check_layer, limit

SAMPLED_BLOCKS = 12

_ZEROING_LAYERS = ("enc4", "dec5", "dec4")


class Build(NamedTuple):
    """What decides how far a kernel's results may lie from the reference."""

    mode: Mode
    fp8: bool = False
    zeroes_edges: bool = False
    family: Family | None = None  # None: no Radeon


def build_of(target: Target | None, mode: Mode, fp8: bool, ours: bool) -> Build:
    """The build of our kernels or a release's. With no target they are PTX."""
    if target is None:
        return Build(mode)
    zeroes_edges = target.name.startswith("gfx11") and mode == "accuracy" and not ours
    return Build(mode, fp8, zeroes_edges, target.family)


def zeroed_elements(tiling: BlockTiling, channels: int) -> Array:
    """Where upstream's gfx11 accuracy build of three K layers stores zeros, as [rows][columns][channels]."""
    row, column, channel = np.ogrid[: tiling.height, : tiling.width, :channels]
    local_x, local_y = (column + tiling.shift_x) % BLOCK, (row + tiling.shift_y) % BLOCK
    tested = column - local_x + local_x // 4 + 2 * (local_y % 2) + 4 * (channel % 2)
    return np.asarray((tested < 0) | (tested >= tiling.width))


def judge(case: Case, results: Mapping[Role, Array], build: Build, seed: int = 0) -> Verdict:
    """Compare a sample of blocks. The rest must be finite, which shows that they were written."""
    if not all(map(_is_finite, results.values())):
        return Verdict(
            False,
            Distance(math.inf, math.inf, 0),
            limit(case.layer.preset, build.mode, build.fp8, build.family),
        )
    blocks = sample_blocks(case.tiling, SAMPLED_BLOCKS, seed)
    if build.zeroes_edges and case.layer.preset == "K" and case.layer.name in _ZEROING_LAYERS:
        excused = zeroed_elements(case.tiling, case.layer.channels) & (results["output"] == 0)
        expected = run_layer(case, "reference", blocks)["output"]
        results = {**results, "output": np.where(excused, expected, results["output"])}
    return check_layer(case, results, build.mode, build.fp8, blocks, build.family)


def _is_finite(buffer: Array) -> bool:
    """On the bits, which is far quicker than NumPy's f16 test."""
    bits, all_set = (buffer, 0x7F) if buffer.dtype == np.uint8 else (buffer.view(np.uint16), 0x7C00)
    return not ((bits & all_set) == all_set).any()


class LayerResult(NamedTuple):
    phase: int
    position: int
    layer: str
    verdict: Verdict


class Proof(NamedTuple):
    layers: list[LayerResult]
    launches: int
    mismatches: int  # launches whose output differs from the first one of their phase


def prove(network: HipNetwork | CpuNetwork, build: Build, phases: int, launches: int) -> Proof:
    """Check the first `phases` layer by layer. The graphs must then give those same bytes, every time."""
    layers = []
    outputs: dict[int, Array] = {}
    for phase in range(phases):
        for position, (case, results) in enumerate(network.trace(phase)):
            layers.append(LayerResult(phase, position, case.layer.name, judge(case, results, build, phase)))
            if not all(map(_is_finite, results.values())):
                return Proof(layers, 0, 0)  # every later layer would be blamed for its input
        outputs[phase] = network.read_output()
    if isinstance(network, CpuNetwork):
        return Proof(layers, 0, 0)
    mismatches = 0
    for _ in range(launches):
        phase = network.phase
        network.poison()
        network.launch()
        output = network.read_output()
        mismatches += not np.array_equal(
            outputs.setdefault(phase, output).view(np.uint8), output.view(np.uint8)
        )
    return Proof(layers, launches, mismatches)
