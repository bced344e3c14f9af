"""What both models' training steps are made of: K compiled for a GPU, its restraint, and CUDA graphs."""

import functools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from d4r_runtime.network.layers import Layer, Role
from d4r_runtime.network.plans import Launch
from training.torch_network import Network, Weights, Windows, activate

_LARGEST_TYPICAL_VALUE = 6.0
_WIDEST_OUTER_LAYER = 64


class TrainingNetwork(Network):
    """Keeps each layer's result. On a GPU it compiles the outer layers, which all phases share."""

    def __init__(self, launches: Sequence[Launch], device: torch.device) -> None:
        super().__init__(launches, device)
        self._results: list[Tensor] = []
        self._inner = self._outer = Network((), device).launch
        if device.type == "cuda":
            self._inner = Network((), device, _fused_activation).launch
            self._outer = torch.compile(self._outer, fullgraph=True, dynamic=False)

    def launch(
        self, layer: Layer, windows: Windows, cells: Windows, weights: Weights, *inputs: Tensor
    ) -> dict[Role, Tensor]:
        """One layer, from its input and any skip input."""
        run = self._outer if layer.channels <= _WIDEST_OUTER_LAYER else self._inner
        results = run(layer, windows, cells, weights, *inputs)
        self._results.extend(results.values())
        return results

    def take_results(self) -> list[Tensor]:
        """What the layers have given since the last call."""
        results, self._results = self._results, []
        return results


def restraint(results: Sequence[Tensor]) -> Tensor:
    """A penalty on large results, which keeps the network far inside f16."""
    sizes = torch.stack([torch.linalg.vector_norm(result) / math.sqrt(result.numel()) for result in results])
    return 0.05 * (sizes.float() / _LARGEST_TYPICAL_VALUE).log().relu().square().sum()


def as_graphs(steps: Sequence[Callable[[], None]]) -> list[Callable[[], None]]:
    """Each step as a CUDA graph. Every step runs once first, since set-up may not happen during capture."""
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    replays = []
    for step in steps:
        with torch.cuda.stream(stream):
            step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            step()
        replays.append(graph.replay)
    return replays


@functools.cache
def _compiled_activation() -> Callable[[Tensor], Tensor]:
    return torch.compile(activate, dynamic=True)


def _fused_activation(values: Tensor) -> Tensor:
    return _compiled_activation()(values.flatten()).view(values.shape)
