"""`d4r-run bench`: how long an evaluation takes, and where the time goes."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from d4r_base.errors import UsageError
from d4r_base.progress import Progress, counter, silent
from d4r_runtime.engine.networks import Network
from d4r_runtime.engine.temporal.frames import GameExposure
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.tools.console import Reply, warn
from d4r_runtime.tools.engines import STAGES, add_engine_flag, choose_model, open_engine
from d4r_runtime.tools.options import add_network_flags, number_from
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import open_session
from d4r_runtime.tools.workload import (
    choose_workload,
    default_size,
    diagnostics,
    open_network,
    show_diagnostics,
)

_GPU_WARM_UP_SECONDS = 0.25  # clocks take a while to rise
_LAYER_TRIALS = 30
_WARM_UP_FRAMES = 20
_FRAME_STAGES = {
    "exposure": "exposure",
    "input": "input stage",
    "network": "network",
    "output": "output stage",
    "frame": "whole frame, without upload and download",
}


class Spread(NamedTuple):
    median: float
    p10: float
    p90: float

    def __str__(self) -> str:
        return f"{self.median:10.3f}  ({self.p10:.3f} to {self.p90:.3f})"


def spread(samples: Sequence[float]) -> Spread:
    return Spread(*np.percentile(samples, (50, 10, 90)).tolist())


class Timing(NamedTuple):
    """A network's evaluations, in milliseconds, and its launch call and kernels, in microseconds."""

    repeats: int
    device: Spread
    end_to_end: Spread
    launch: Spread
    layers: list[tuple[str, float]]

    def layers_data(self) -> list[dict[str, Any]]:
        """The kernels' times, as JSON gives them."""
        return [{"kernel": name, "microseconds": micro} for name, micro in self.layers]


def time_network(
    network: Network, on_gpu: bool, repeats: int | None = None, progress: Progress = silent
) -> Timing:
    """Warm up, time whole evaluations, and then time each kernel of phase 0 alone."""
    repeats = repeats or (200 if on_gpu else 3)
    _warm_up(network, _GPU_WARM_UP_SECONDS * on_gpu)
    spreads = _measure(network, repeats, progress)
    times = network.node_microseconds(0, _LAYER_TRIALS if on_gpu else 1)
    return Timing(repeats, *spreads, list(zip(network.node_names(0), times, strict=True)))


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_flags(parser)
    parser.add_argument(
        "--repeats",
        type=number_from(1),
        metavar="N",
        help="timed evaluations (default: 200 on a GPU, else 3)",
    )
    text = "time generated frames through the whole engine, by stage. They have half the output's size"
    parser.add_argument("--whole-frame", action="store_true", help=text)
    add_engine_flag(parser)


def act(arguments: argparse.Namespace) -> Reply:
    if arguments.whole_frame:
        return _bench_frames(arguments)
    with show_progress() as progress, open_session(arguments, progress) as session:
        work = choose_workload(session.options, session.on_gpu)
        network, code = open_network(session, work)
        timing = time_network(network, session.on_gpu, arguments.repeats, progress)
        show_diagnostics(diagnostics(network))
        data = session.data() | work.data() | (code.data() if code else {})
        lines = [f"{work}, with {session.describe()}", *([f"Kernels: {code}"] if code else [])]
    repeats, device, end_to_end, launch, layers = timing
    total = sum(micro for _, micro in layers)
    rate = 2 * work.plan.multiply_adds / device.median / 1e9
    lines += [
        f"Median of {repeats} (10th to 90th percentile):",
        f"  {'GPU time' if session.on_gpu else 'CPU time'}, ms    {device}  {rate:.3g} TFLOP/s",
        f"  end to end, ms  {end_to_end}",
        f"  launch call, us {launch}",
        "Each kernel alone, in phase 0, with its launch overhead:",
        *(f"  {name:30}{micro:12.1f} us {micro / total:6.1%}" for name, micro in layers),
    ]
    data |= {"repeats": repeats, "tokens": work.plan.tokens.columns * work.plan.tokens.rows, "tflops": rate}
    data |= {"gpu_ms": device._asdict(), "end_to_end_ms": end_to_end._asdict(), "launch_us": launch._asdict()}
    data["layers"] = timing.layers_data()
    return Reply("\n".join(lines), data)


def _bench_frames(arguments: argparse.Namespace) -> Reply:
    if arguments.preset == "M":
        raise UsageError(
            "The engine has only the stages of preset K.",
            id="options.conflict",
            remedy="Drop --preset or --whole-frame.",
        )
    with show_progress() as progress, open_session(arguments, progress) as session:
        model, notes = choose_model(arguments.model, session.install, None)
        for note in notes:
            warn(note)
        width, height = arguments.size or default_size("K", session.on_gpu)
        engine = open_engine(session, model, (width, height), arguments.engine)
        frames = [generated_frame(number, (width // 2, height // 2), hdr=model.hdr) for number in range(2)]
        repeats = arguments.repeats or (200 if session.on_gpu else 3)
        warm_up = _WARM_UP_FRAMES if session.on_gpu else 1
        advance = counter(progress, "Timing", warm_up + repeats)
        samples, picture = [], None
        for number in range(warm_up + repeats):
            picture = engine.render(replace(frames[number % 2], exposure=GameExposure()), picture)
            samples.append(engine.milliseconds())
            advance(1)
        data = session.data() | {"engine": engine.stages.name, "model": model.name}
    times = {stage: spread([sample[stage] for sample in samples[warm_up:]]) for stage in _FRAME_STAGES}
    lines = [
        f"Frames from {width // 2}x{height // 2} to {width}x{height}, with {data['ran_on']}",
        f"Model: {model.name}. Stages: {STAGES[data['engine']]}",
        f"Median of {repeats}, in ms (10th to 90th percentile):",
        *(f"  {title:42}{times[stage]}" for stage, title in _FRAME_STAGES.items()),
    ]
    data |= {"size": (width, height), "repeats": repeats}
    return Reply("\n".join(lines), data | {f"{stage}_ms": each._asdict() for stage, each in times.items()})


def _warm_up(network: Network, seconds: float) -> None:
    """At least one evaluation."""
    start = time.perf_counter()
    while True:
        network.launch()
        network.wait()
        if time.perf_counter() - start >= seconds:
            return


def _measure(network: Network, repeats: int, progress: Progress) -> tuple[Spread, Spread, Spread]:
    advance = counter(progress, "Timing", repeats)
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        network.launch()
        queued = time.perf_counter()
        network.wait()
        ended = time.perf_counter()
        samples.append((network.last_milliseconds(), 1e3 * (ended - start), 1e6 * (queued - start)))
        advance(1)
    device, end_to_end, launch = map(spread, zip(*samples, strict=True))
    return device, end_to_end, launch
