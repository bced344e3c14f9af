"""The NumPy reference: cuts a layer's grid into blocks, transforms them, and writes them back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from d4r_runtime.network import reference_k, reference_m
from d4r_runtime.network.arithmetic import Arithmetic, Rules
from d4r_runtime.network.cases import Case
from d4r_runtime.network.formats import Array, by_token, in_device_order, load, store
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import BLOCK, INPUT_ROLES, RESULT_ROLES, BlockTiling, Role
from d4r_runtime.network.plans import Launch, Plan
from d4r_runtime.network.weights import Weights, unpack
from d4r_runtime.network.wiring import TOKENS

_BATCH = 16  # blocks at a time: their temporaries stay in the processor's cache
_DIVISORS: dict[Role, int] = {"output": 1, "merged": 2}


class Positions(NamedTuple):
    """The places that some blocks cover, as [block][place] arrays."""

    rows: Array  # reflected into the grid, as reading needs
    columns: Array
    inside: Array  # the places that are written


def positions(tiling: BlockTiling, blocks: Array, divisor: int = 1) -> Positions:
    """The tokens of these blocks or, with divisor 2, their cells at half resolution."""
    side = BLOCK // divisor
    width, height, shift_x, shift_y = (value // divisor for value in tiling)
    block_y, block_x = np.divmod(blocks[:, None], tiling.grid[0])
    local_y, local_x = np.divmod(np.arange(side * side), side)
    rows, columns = side * block_y - shift_y + local_y, side * block_x - shift_x + local_x
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return Positions(_reflect(rows, height), _reflect(columns, width), inside)


def sample_blocks(tiling: BlockTiling, count: int, seed: int = 0) -> list[int]:
    """Up to `count` block numbers: the corners, where both edges reflect, then a random choice."""
    across, total = tiling.grid[0], tiling.blocks
    others = np.random.default_rng(seed).choice(total, min(count, total), replace=False).tolist()
    return list(dict.fromkeys([0, total - 1, across - 1, total - across, *others]))[:count]


def written(case: Case, blocks: Sequence[int]) -> dict[Role, Array]:
    """For each result, a [rows][columns] mask of the tokens that these blocks write."""
    masks = {}
    for role, buffer in case.result_buffers.items():
        rows, columns, inside = positions(case.tiling, np.asarray(blocks, int), _DIVISORS[role])
        masks[role] = np.zeros((buffer.rows, buffer.columns), bool)
        masks[role][rows[inside], columns[inside]] = True
    return masks


@np.errstate(all="ignore")  # NaN and infinity are values like any other, as on a GPU
def run_layer(
    case: Case, arithmetic: Arithmetic = "reference", blocks: Sequence[int] | None = None
) -> dict[Role, Array]:
    """A layer's result buffers. With `blocks`, only those are computed and the rest is zero."""
    rules = Rules(case.layer, arithmetic)
    weights = {name: tensor.astype(rules.dtype) for name, tensor in unpack(case.layer, case.weights).items()}
    inputs = {role: by_token(buffer) for role, buffer in case.inputs.items()}
    results = {
        role: np.zeros((buffer.rows, buffer.columns, buffer.channels), buffer.dtype)
        for role, buffer in case.result_buffers.items()
    }
    numbers = np.arange(case.tiling.blocks) if blocks is None else np.asarray(blocks, int)
    transform = reference_k.transform if case.layer.preset == "K" else reference_m.transform
    for start in range(0, len(numbers), _BATCH):
        places = {
            divisor: positions(case.tiling, numbers[start : start + _BATCH], divisor) for divisor in (1, 2)
        }
        tokens = transform(rules, weights, _front(rules, weights, inputs, places))
        for role, stored in _tail(rules, weights, tokens).items():
            rows, columns, inside = places[_DIVISORS[role]]
            results[role][rows[inside], columns[inside]] = stored[inside]
    return {role: in_device_order(case.layer.preset, tokens) for role, tokens in results.items()}


def launch_case(model: Model, launch: Launch, buffers: Mapping[str, Array]) -> Case:
    """One of a plan's launches as a case. Results already in `buffers` become its expected ones."""
    held = {role: buffers[name] for role, name in launch.buffers.items() if name in buffers}
    inputs, expected = (
        {role: held[role] for role in roles if role in held} for roles in (INPUT_ROLES, RESULT_ROLES)
    )
    return Case(launch.layer, launch.tiling, model.entries[launch.index].blob, inputs, expected)


def run_network(
    model: Model, plan: Plan, tokens: Array, phase: int = 0, arithmetic: Arithmetic = "quick"
) -> dict[str, Array]:
    """Every buffer of the plan after one evaluation."""
    buffers = {TOKENS: tokens}
    for launch in plan.phases[phase % len(plan.phases)]:
        results = run_layer(launch_case(model, launch, buffers), arithmetic)
        buffers |= {launch.buffers[role]: buffer for role, buffer in results.items()}
    return buffers


def _reflect(index: Array, size: int) -> Array:
    """Mirrors about the edge token. The clamp matters only on grids smaller than a block."""
    mirrored: Array = np.minimum(np.abs(index), 2 * size - 2 - np.abs(index))
    return mirrored.clip(min=0)


def _front(
    rules: Rules, weights: Weights, inputs: Mapping[Role, Array], places: Mapping[int, Positions]
) -> Array:
    def read(role: Role, divisor: int) -> Array:
        rows, columns, _ = places[divisor]
        return load(inputs[role][rows, columns]).astype(rules.dtype, copy=False)

    if rules.layer.front == "none":
        return read("input", 1)
    if rules.layer.front == "embed":
        return rules.product(read("input", 1), weights["We"], weights["be"]).clip(min=0)
    cells = rules.product(read("input", 2), weights["Wx"], weights["bx"])
    if rules.layer.preset == "M":
        cells = rules.operand(cells)
    spread = cells.reshape(len(cells), 4, 4, 2, 2, -1).swapaxes(2, 3).reshape(len(cells), BLOCK * BLOCK, -1)
    return rules.round(spread + read("skip", 1))


def _tail(rules: Rules, weights: Weights, tokens: Array) -> dict[Role, Array]:
    preset = rules.layer.preset
    if rules.layer.tail == "head":
        tokens = rules.product(tokens, weights["Wh"], weights["bh"])
    output = store(preset, tokens)
    if rules.layer.tail != "merge":
        return {"output": output}
    # The merge sees the tokens as they were stored.
    cells = output.reshape(len(output), 4, 2, 4, 2, -1).swapaxes(2, 3).reshape(len(output), 16, -1)
    merged = rules.product(load(cells).astype(rules.dtype, copy=False), weights["Wm"], weights["bm"])
    if preset == "M":
        merged = merged.clip(-reference_m.MERGE_LIMIT, reference_m.MERGE_LIMIT)
    return {"output": output, "merged": store(preset, merged)}
