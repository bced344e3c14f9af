"""Trains the temporal model on sequences that it renders as it goes, on a GPU if there is one.

python -m training.temporal.train --out my-model

It keeps a checkpoint beside the model, and goes on from there when it is run again.
"""

import argparse
import io
import random
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from d4r_base.atomic import write_atomically
from d4r_runtime.engine.temporal.models import write_temporal_model
from d4r_runtime.network.plans import plan_for_grid
from training.steps import TrainingNetwork, as_graphs, restraint
from training.temporal import twin
from training.temporal.scores import frame_loss
from training.temporal.sequences import FRAME, LDR, Frames, Shot, Studio
from training.temporal.upscaler import Upscaler
from training.temporal.validation import Validation

CHECKPOINT = "checkpoint.pt"

_SEEDS = (1000, 1 << 22)  # of a run's first scene. Lower ones are left for scoring
_UNROLL = 8  # frames to a step, which is once through the window phases
_RATIOS = {1: 2, 1.15: 1, 1.3: 2, 1.5: 7, 1.72: 3, 2: 10, 2.4: 1, 3: 6}  # and how often each is drawn
_LARGEST_CONTROL = 6.5  # the gate is shut at -6, and nothing would bring a control back from far beyond
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.7
_REPORT_SECONDS = 60


def training_shots(count: int, chooser: random.Random) -> list[Shot]:
    """Mostly short shots, for their resets. The long ones teach the state to last."""
    shots, first = [], chooser.randrange(*_SEEDS)
    for seed in range(first, first + count):
        (ratio,) = chooser.choices(list(_RATIOS), list(_RATIOS.values()))
        shot = Shot(seed, ratio, chooser.randint(24, 72), ldr=chooser.random() < 0.2)
        if chooser.random() < 0.15:
            shot = shot._replace(length=chooser.randint(200, 700), still=chooser.random() < 0.5)
        if chooser.random() < 0.4:
            shot = shot._replace(jitters=round(8 * ratio**2))
        if not shot.ldr:
            shot = shot._replace(exposure=2 ** chooser.triangular(-1.5, 2, 0))
        shots.append(shot)
    return shots


class Trainer:
    """Each step continues one group of sequences. The groups take turns, so that steps differ."""

    def __init__(self, args: argparse.Namespace, device: torch.device, first_step: int) -> None:
        self.upscaler = Upscaler(args.side, device, args.seed)
        self.loss, self._rate = torch.zeros((), device=device), torch.zeros((), device=device)
        self._groups, count, size = args.groups, args.side**2, (args.tile, args.tile)
        chooser = random.Random(f"{args.seed} {first_step}")
        shots = training_shots(args.groups * count, chooser)
        self._studio = Studio(shots, size, args.textures, device, shots[0].seed)
        self._turn = torch.zeros((), dtype=torch.int64, device=device)
        self._members, self._frames = (torch.arange(length, device=device) for length in (count, _UNROLL))
        state = twin.empty_state(len(shots), size, device)
        self._carried = [*state, torch.zeros_like(state.history)]
        plan = plan_for_grid(self.upscaler.model().network, *[args.side * args.tile // 4] * 2)
        self._networks = [TrainingNetwork(phase, device) for phase in plan.phases]
        self._frame_loss, self._run = frame_loss, self._step
        if device.type == "cuda":
            self._frame_loss = torch.compile(frame_loss, fullgraph=True, dynamic=False)
            (self._run,) = as_graphs([self._step])

    def step(self, rate: float) -> None:
        """Learn from the next frames of the next group."""
        self._rate.fill_(rate)
        self._run()

    def _step(self) -> None:
        """All of it stays on the device, so that it can be replayed as a graph."""
        shots = self._turn % self._groups * len(self._members) + self._members
        played = self._turn // self._groups * _UNROLL + self._frames[:, None]
        views = self._studio.views(shots, played)
        inputs = (image.unflatten(0, (_UNROLL, -1)) for image in self._studio.inputs(views))
        truths = self._studio.truth(views).unflatten(0, (_UNROLL, -1))
        # With gradients like any later frame's, the first frame needs no compiled code of its own.
        *images, past = (image[shots].requires_grad_() for image in self._carried)
        state, tables, losses = twin.State(*images), self.upscaler.tables(), []
        for network, truth, *parts in zip(self._networks, truths, *inputs, strict=True):
            frames = Frames(*parts)
            controls = self.upscaler.controls(network, frames, state)
            picture, state = twin.output_stage(frames, state, controls, tables)
            kept = frames.views[:, FRAME].clamp(max=1)
            loss, past = self._frame_loss(picture, truth, frames.views[:, LDR].clone(), kept, past)
            losses.append(loss)
            results = network.take_results()
        loss = torch.stack(losses).mean()
        parameters = self.upscaler.parameters
        (gradient,) = torch.autograd.grad(loss + restraint(results) + _excess(controls), parameters.vector)
        parameters.step(gradient, self._rate)
        for carried, image in zip(self._carried, (*state, past), strict=True):
            carried[shots] = image.detach().nan_to_num(0, 0, 0)
        self.loss.lerp_(loss.detach(), 0.01)
        self._turn += 1


def _excess(controls: Tensor) -> Tensor:
    return 0.05 * (controls.abs() - _LARGEST_CONTROL).relu().square().mean()


@dataclass
class Progress:
    """How far training has come, over all its runs."""

    steps: int = 0
    seconds: float = 0
    share: float = 0  # of the schedule, whose length may change between runs


def train(args: argparse.Namespace) -> None:
    """Train until the schedule or this run's time is over."""
    started = time.monotonic()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    saved = torch.load(args.out / CHECKPOINT) if (args.out / CHECKPOINT).exists() else {}
    progress = Progress(**saved.get("progress", {}))
    trainer = Trainer(args, device, progress.steps)
    if saved:
        trainer.upscaler.parameters.restore(saved["parameters"])
    validation = Validation(args.side, args.tile, min(args.textures, 64), device)
    print(f"Picture, steadiness and trails in dB. Fixed controls: {validation.report()}", flush=True)
    reported = started
    for step in range(1, args.steps - progress.steps + 1):
        warmth = min(step / _WARM_UP_STEPS, 1)
        trainer.step(args.rate * warmth * min((1 - progress.share) / _DECAY_SHARE, 1))
        progress.share += (1 - progress.share) / (args.steps - progress.steps)
        progress.steps += 1
        loss, now = trainer.loss.item(), time.monotonic()
        over = progress.steps == args.steps or now > started + args.seconds
        if over or now > reported + _REPORT_SECONDS:
            progress.seconds += now - reported
            reported = now
            _save(args, trainer.upscaler, progress)
            print(
                f"Step {progress.steps}, loss {loss:.3f}: {validation.report(trainer.upscaler)}", flush=True
            )
        if over:
            break


def _save(args: argparse.Namespace, upscaler: Upscaler, progress: Progress) -> None:
    checkpoint = io.BytesIO()
    torch.save({"progress": vars(progress), "parameters": upscaler.parameters.state()}, checkpoint)
    write_atomically(args.out / CHECKPOINT, checkpoint.getvalue())
    record = {name: getattr(args, name) for name in ("seed", "tile", "side", "groups", "textures", "rate")}
    record["device"] = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    record |= {"torch": torch.__version__, "steps": progress.steps, "seconds": round(progress.seconds)}
    write_temporal_model(args.out, upscaler.model(), record)


def arguments() -> argparse.ArgumentParser:
    """The command line. Its defaults are the settings of the model that we ship."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the model directory to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=9800, help="the length of the whole schedule")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop this run by then")
    parser.add_argument("--tile", type=int, default=256, help="each sequence's output size")
    parser.add_argument(
        "--side", type=int, default=4, help="tiles along a mosaic, whose side 128 must divide"
    )
    parser.add_argument("--groups", type=int, default=16, help="mosaics that take turns")
    parser.add_argument("--textures", type=int, default=512)
    parser.add_argument("--rate", type=float, default=0.008)
    return parser


if __name__ == "__main__":
    train(arguments().parse_args())
