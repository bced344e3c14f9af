"""A plan's launches in PyTorch, and K's transformer block. Training and the speed peer both use it."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from d4r_runtime.network.arithmetic import ACTIVATION_OFFSET, ACTIVATION_SLOPE
from d4r_runtime.network.layers import HEAD_WIDTH, BlockTiling, Layer, Role
from d4r_runtime.network.plans import Launch
from d4r_runtime.network.reference import positions
from d4r_runtime.network.reference_k import SCORE_CUBIC, SCORE_LIMIT
from d4r_runtime.network.wiring import OUTPUT, TOKENS

Weights = Mapping[str, Tensor]


def activate(values: Tensor) -> Tensor:
    limited = values.clamp(-2, 2)
    return values * (0.5 + limited * (ACTIVATION_OFFSET - ACTIVATION_SLOPE * limited.abs()))


def linear(values: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.linear(values, matrix.T, bias)


def normalise(tokens: Tensor, gain: Tensor, epsilon: float = 0.0) -> Tensor:
    """Divides by the Euclidean length, through PyTorch's fused RMS norm."""
    width = tokens.shape[-1]
    return functional.rms_norm(tokens, (width,), gain / math.sqrt(width), epsilon / width)


def split_heads(values: Tensor) -> Tensor:
    return values.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


class Windows:
    """Cuts a grid into blocks and puts it together again, each with one gather."""

    def __init__(self, tiling: BlockTiling, divisor: int, device: torch.device) -> None:
        rows, columns, inside = positions(tiling, np.arange(tiling.blocks), divisor)
        tokens = (rows * (tiling.width // divisor) + columns).ravel()
        writers = np.flatnonzero(inside)
        self._places = rows.shape[1]
        self._reads = torch.from_numpy(tokens).to(device)
        self._writers = torch.from_numpy(writers[np.argsort(tokens[writers])]).to(device)

    def cut(self, grid: Tensor) -> Tensor:
        """[frame][token][channel] as [block][place][channel]."""
        return grid.index_select(1, self._reads).view(-1, self._places, grid.shape[-1])

    def join(self, blocks: Tensor) -> Tensor:
        return blocks.reshape(-1, len(self._reads), blocks.shape[-1]).index_select(1, self._writers)


class Network:
    """One phase of K, over any number of frames. A subclass makes it M."""

    def __init__(
        self,
        launches: Sequence[Launch],
        device: torch.device,
        activation: Callable[[Tensor], Tensor] = activate,
    ) -> None:
        self.activation = activation
        self._steps = [
            (
                launch,
                Windows(launch.tiling, 1, device),
                Windows(launch.tiling, 2 if launch.layer.resamples else 1, device),
            )
            for launch in launches
        ]

    def __call__(self, weights: Sequence[Weights], tokens: Tensor) -> Tensor:
        """From [frame][token][channel] to the same, with tokens in raster order."""
        buffers = {TOKENS: tokens}
        for (launch, windows, cells), tensors in zip(self._steps, weights, strict=True):
            inputs = [buffers[launch.buffers[role]] for role in ("input", "skip") if role in launch.buffers]
            results = self.launch(launch.layer, windows, cells, tensors, *inputs)
            buffers |= {launch.buffers[role]: result for role, result in results.items()}
        return buffers[OUTPUT]

    def launch(
        self, layer: Layer, windows: Windows, cells: Windows, weights: Weights, *inputs: Tensor
    ) -> dict[Role, Tensor]:
        """One layer, from its input and any skip input."""
        blocks = windows.cut(inputs[-1])
        if layer.front == "expand":
            spread = linear(cells.cut(inputs[0]), weights["Wx"], weights["bx"])
            spread = spread.view(-1, 4, 4, 2, 2, layer.channels).transpose(2, 3)
            blocks = (blocks.view(spread.shape) + spread).flatten(1, 4)
        if layer.front == "embed":
            blocks = linear(blocks, weights["We"], weights["be"]).relu()
        blocks = self.transform(layer, weights, blocks)
        if layer.tail == "head":
            blocks = linear(blocks, weights["Wh"], weights["bh"])
        results: dict[Role, Tensor] = {"output": windows.join(blocks)}
        if layer.tail == "merge":
            grouped = blocks.view(-1, 4, 2, 4, 2, layer.channels).transpose(2, 3)
            results["merged"] = cells.join(self.merge(weights, grouped.reshape(-1, 16, 4 * layer.channels)))
        return results

    def transform(self, layer: Layer, weights: Weights, tokens: Tensor) -> Tensor:
        normal = normalise(tokens, weights["g1"])
        shares = weights["T"]
        if layer.scored:
            queries, keys = (split_heads(normal @ weights[name]) for name in ("Wq", "Wk"))
            # K bends its scores before the softmax, so the fused attention kernels do not apply.
            scores = (queries @ keys.mT + shares).clamp(-SCORE_LIMIT, SCORE_LIMIT)
            shares = (scores * (math.log(2) + math.log(2) * SCORE_CUBIC * scores.square())).softmax(-1)
        attended = join_heads(shares @ split_heads(normal @ weights["Wv"]))
        mixed = tokens + linear(attended, weights["Wo"], weights["bo"])
        hidden = linear(mixed, weights["g2"][:, None] * weights["W1"], weights["b1"])
        return mixed + linear(self.activation(hidden), weights["W2"], weights["b2"])

    def merge(self, weights: Weights, cells: Tensor) -> Tensor:
        return linear(cells, weights["Wm"], weights["bm"])
