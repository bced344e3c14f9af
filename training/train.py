"""Trains the open model on pictures that it renders, on a GPU if there is one.

python -m training.train --out runtime/d4r_runtime/engine/open_model
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from d4r_runtime.engine.still import stages
from d4r_runtime.engine.still.models import write_open_model
from d4r_runtime.network.plans import plan_for_grid
from training.parameters import Parameters
from training.pictures import TILE, Renderer
from training.steps import TrainingNetwork, as_graphs, restraint

_TILE_TOKENS = TILE // 4
_ERROR_FLOOR = (1.0 / 255 / stages.CORRECTION_GAIN) ** 2  # errors below one 8-bit step hardly count
_CHROMA_WEIGHT = 0.1
_WARM_UP_STEPS = 100


def examples(renderer: Renderer, side: int, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """Tokens and their ideal outputs, for mosaics of `side` x `side` tiles and their mirror images."""
    to_outputs = torch.from_numpy(np.linalg.pinv(stages.CORRECTIONS)).to(device)
    while True:
        mosaics = renderer.tiles().view(-1, side, side, 3, TILE, TILE).permute(0, 1, 4, 2, 5, 3)
        for mosaic in mosaics.reshape(-1, side * TILE, side * TILE, 3):
            for truth in (mosaic, mosaic.flip(0, 1), mosaic.transpose(0, 1).flip(0), 1 - mosaic.flip(1)):
                frame = (stages.group(truth).unflatten(-1, (4, 3)).mean(2) * 255).round() / 255
                missing = stages.group(truth - stages.interpolate(frame, torch))
                tokens, ideal = stages.features(frame, torch), stages.group(missing @ to_outputs)
                yield tokens.flatten(0, 1).half(), ideal.flatten(0, 1).half()


def tile_loss(output: Tensor, ideal: Tensor, side: int) -> Tensor:
    """The mean over tiles of the logarithm of their squared error, as an average of PSNRs is."""
    squares = (output.float() - ideal).square().view(-1, side, _TILE_TOKENS, side, _TILE_TOKENS * 40)
    errors = squares.mean(2).view(-1, _TILE_TOKENS * 4, 10).mean(1)
    return (errors[:, :4].mean(1) + _CHROMA_WEIGHT * errors[:, 4:].mean(1) + _ERROR_FLOOR).log().mean()


class Trainer:
    def __init__(self, args: argparse.Namespace, device: torch.device) -> None:
        self.parameters = Parameters(device, args.seed)
        self._side, self._batch = args.side, args.batch
        on_gpu = device.type == "cuda"
        self._dtype = torch.bfloat16 if on_gpu else torch.float32
        renderer = Renderer(args.side**2 * (8 if on_gpu else 1), device, args.seed)
        pairs = itertools.islice(examples(renderer, args.side, device), args.frames)
        self._tokens, self._ideal = map(torch.stack, zip(*pairs, strict=True))
        self._rate, self.loss = torch.zeros((), device=device), torch.zeros((), device=device)
        plan = plan_for_grid(self.parameters.model(), *[args.side * _TILE_TOKENS] * 2)
        steps: list[Callable[[], None]] = [
            functools.partial(self._step, TrainingNetwork(phase, device)) for phase in plan.phases
        ]
        self._phases = itertools.cycle(as_graphs(steps) if on_gpu else steps)

    def step(self, rate: float) -> None:
        """Learn from one batch, in the next window phase."""
        self._rate.fill_(rate)
        next(self._phases)()

    def _step(self, network: TrainingNetwork) -> None:
        chosen = torch.randint(len(self._tokens), (self._batch,), device=self._tokens.device)
        output = network(self.parameters.tensors(self._dtype), self._tokens[chosen].to(self._dtype))
        loss = tile_loss(output, self._ideal[chosen], self._side)
        (gradient,) = torch.autograd.grad(loss + restraint(network.take_results()), self.parameters.vector)
        self.parameters.step(gradient, self._rate)
        self.loss.lerp_(loss.detach(), 0.01)


def train(args: argparse.Namespace) -> None:
    started = time.monotonic()
    torch.manual_seed(args.seed)
    on_gpu = torch.cuda.is_available()
    trainer = Trainer(args, torch.device("cuda" if on_gpu else "cpu"))
    ready = time.monotonic()
    print(f"{args.frames} frames rendered, ready after {ready - started:.0f} s", flush=True)
    record = {name: getattr(args, name) for name in ("seed", "frames", "side", "batch", "rate")}
    record |= {"device": torch.cuda.get_device_name() if on_gpu else "CPU", "torch": torch.__version__}
    for step in range(1, args.steps + 1):
        done = max(step / args.steps, (time.monotonic() - ready) / max(started + args.seconds - ready, 1))
        trainer.step(args.rate * min(step / _WARM_UP_STEPS, 1) * max(1 - done, 0))
        if on_gpu and step % 50 == 0:
            torch.cuda.synchronize()  # or the clock would time only the queueing
        if step % 2000 == 0 or done >= 1:
            seconds = round(time.monotonic() - started)
            print(f"step {step}, {seconds} s: loss {trainer.loss:.4f}", flush=True)
            write_open_model(
                args.out, trainer.parameters.model(), {**record, "steps": step, "seconds": seconds}
            )
        if done >= 1:
            break


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the model directory to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=35000)
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="shorten the schedule to end by then"
    )
    parser.add_argument(
        "--frames", type=int, default=2048, help="mosaics to render; each takes 7 MB at side 4"
    )
    parser.add_argument("--side", type=int, default=4, help="tiles along a mosaic; 4 is K's smallest grid")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--rate", type=float, default=0.012)
    return parser


if __name__ == "__main__":
    train(arguments().parse_args())
