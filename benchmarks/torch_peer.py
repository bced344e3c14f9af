"""K and M in PyTorch f16, eager and compiled: the peer that our kernels are timed against.

Both forms are replayed as CUDA graphs, so neither pays for Python or for launches. Like our fast
kernels, the peer keeps wide sums and leaves out M's inner e4m3 roundings.

    python benchmarks/torch_peer.py --preset K --size 2560x1440
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from d4r_runtime.network import reference_m
from d4r_runtime.network.formats import E4M3_MAX, Array, decode, encode
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import Layer
from d4r_runtime.network.plans import Plan, make_plan
from d4r_runtime.network.reference import run_network
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model
from d4r_runtime.network.tolerance import distance
from d4r_runtime.network.weights import unpack
from d4r_runtime.network.wiring import OUTPUT

sys.path.insert(0, str(Path(__file__).parents[1]))
from training.torch_network import Network, Weights, join_heads, linear, normalise, split_heads


class PeerTiming(NamedTuple):
    milliseconds: float
    output: Array  # as the device buffer


class NetworkM(Network):
    def transform(self, layer: Layer, weights: Weights, tokens: Tensor) -> Tensor:
        width = layer.channels
        normal = normalise(tokens, weights["g1"], reference_m.EPSILON)
        windows = normal.view(-1, 2, 4, 2, 4, width).transpose(2, 3).reshape(-1, 16, width)
        queries, values = (split_heads(windows @ weights[name]) for name in ("Wq", "Wv"))
        attended = join_heads(_softmax(queries @ queries.mT + weights["T"]) @ values)
        projected = linear(attended, weights["Wo"], weights["bo"]).view(-1, 2, 2, 4, 4, width).transpose(2, 3)
        mixed = (tokens.view(projected.shape) + projected).flatten(1, 4)
        hidden = linear(normalise(mixed, weights["g2"], reference_m.EPSILON), weights["W1"], weights["b1"])
        return _quantise(mixed + linear(self.activation(hidden), weights["W2"], weights["b2"]), E4M3_MAX)

    def merge(self, weights: Weights, cells: Tensor) -> Tensor:
        return _quantise(super().merge(weights, cells), reference_m.MERGE_LIMIT)


def _quantise(values: Tensor, limit: float) -> Tensor:
    return values.clamp(-limit, limit).to(torch.float8_e4m3fn).to(values.dtype)


def _softmax(scores: Tensor) -> Tensor:
    limited = (scores * reference_m.SCORE_SCALE).clamp(-reference_m.SCORE_LIMIT, reference_m.SCORE_LIMIT)
    exponent = limited * (reference_m.SCORE_LINEAR - limited.square()) + reference_m.SCORE_OFFSET
    powers = ((exponent.view(torch.int16) - 0x3C00) << 5).view(torch.float16)
    return powers / powers.sum(-1, keepdim=True)


def make_peer(
    model: Model, plan: Plan, tokens: Array, device: torch.device, compiled: bool
) -> Callable[[], Tensor]:
    """A function that evaluates phase 0 on these tokens."""

    def upload(values: Array) -> Tensor:
        return torch.from_numpy(values).to(device, torch.float16)

    weights = [
        {name: upload(tensor) for name, tensor in unpack(entry.layer, entry.blob).items()}
        for entry in model.entries
    ]
    frame = upload(decode(tokens)).flatten(0, 1)[None]
    evaluate = (Network if model.preset == "K" else NetworkM)(plan.phases[0], device).__call__
    if compiled:
        evaluate = torch.compile(evaluate, fullgraph=True, dynamic=False)
    return lambda: evaluate(weights, frame)


def as_buffer(plan: Plan, output: Tensor) -> Array:
    return encode(plan.preset, output.view(plan.output.rows, plan.output.columns, -1).cpu().numpy())


def time_peer(model: Model, plan: Plan, tokens: Array, compiled: bool, repeats: int = 200) -> PeerTiming:
    """The median GPU time of one evaluation."""
    evaluate = make_peer(model, plan, tokens, torch.device("cuda"), compiled)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):  # compiling and cuBLAS's set-up may not happen during capture
            evaluate()
    with torch.cuda.graph(graph, stream=stream):
        output = evaluate()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(repeats):
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return PeerTiming(statistics.median(times), as_buffer(plan, output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", choices=("K", "M"), default="K")
    parser.add_argument("--size", default="2560x1440", help="K's output size, or M's render size")
    args = parser.parse_args()
    model = synthetic_model(args.preset)
    plan = make_plan(model, *map(int, args.size.split("x")))
    tokens = synthetic_buffer(plan.tokens)
    expected = run_network(model, plan, tokens)[OUTPUT]
    for form, compiled in (("eager", False), ("torch.compile", True)):
        timing = time_peer(model, plan, tokens, compiled)
        error = distance(expected, timing.output).overall
        print(
            f"{args.preset} {args.size} {form}: {timing.milliseconds:.3f} ms, {error:.2g} from the reference"
        )


if __name__ == "__main__":
    main()
