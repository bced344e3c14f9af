"""`d4r-run compare`: the same tokens, or the same frames, through two sets, modes or back ends."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import Progress, counter
from d4r_kernels.targets import MODES
from d4r_runtime.engine.temporal.agreement import picture_psnr
from d4r_runtime.engine.temporal.engine import Engine
from d4r_runtime.engine.temporal.sequences import Sequence
from d4r_runtime.network.formats import Array, decode
from d4r_runtime.tools.console import Reply, warn
from d4r_runtime.tools.engines import add_engine_flag, choose_model, open_engine, read_sequence, summary
from d4r_runtime.tools.options import BACKENDS, Options, add_network_flags
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import Code, Session, open_session
from d4r_runtime.tools.workload import Workload, choose_workload, diagnostics, open_network, show_diagnostics


class Difference(NamedTuple):
    psnr: float | None  # in decibels, against the second side's largest magnitude. None: no difference
    largest_error: float
    equal: float  # the share of identical values


def difference(first: Array, second: Array) -> Difference:
    errors = np.abs(first - second)
    power, peak = float(np.mean(np.square(errors), dtype=np.float64)), float(np.abs(second).max())
    psnr = 10 * math.log10((peak or 1) ** 2 / power) if power else None
    return Difference(psnr, float(errors.max()), float(np.mean(errors == 0)))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sequence",
        nargs="?",
        type=Path,
        metavar="SEQUENCE",
        help="a frame list or a capture, to compare whole pictures and their times",
    )
    add_network_flags(parser)
    add_engine_flag(parser)
    add = parser.add_argument_group(
        "the second side",
        "It is the first but for these flags. With none, it is the exact reference or, "
        "for a sequence, the first side is in fast mode and the second in accuracy mode.",
    ).add_argument
    add("--other-backend", type=str.lower, choices=BACKENDS)
    add("--other-gfx", metavar="TARGET")
    add("--other-kernels", metavar="release|bundled|DIR")
    add("--other-mode", type=str.lower, choices=MODES)
    add("--other-fp8", action=argparse.BooleanOptionalAction)


def act(arguments: argparse.Namespace) -> Reply:
    options, changes = Options.parsed(arguments), _changes(arguments)
    if arguments.sequence:
        return _compare_pictures(arguments, options, changes)
    other = replace(options, **(changes or {"backend": "cpu", "accuracy": True}))
    with (
        show_progress() as progress,
        open_session(options, progress) as first,
        open_session(other, progress) as second,
    ):
        work = choose_workload(options, first.on_gpu and second.on_gpu)
        sides = {"first": _evaluate(first, work, "first"), "second": _evaluate(second, work, "second")}
    found = difference(sides["first"].output, sides["second"].output)
    verdict = (
        "The outputs are identical."
        if found.psnr is None
        else f"PSNR {found.psnr:.1f} dB, largest error {found.largest_error:.3g}, {found.equal:.1%} equal."
    )
    lines = [str(work), *(f"  {name}: {side.text}" for name, side in sides.items()), verdict]
    data = {name: side.data for name, side in sides.items()}
    return Reply("\n".join(lines), {**work.data(), **data, **found._asdict()})


def _changes(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, f"other_{name}") for name in ("backend", "gfx", "kernels", "fp8")}
    given["accuracy"] = arguments.other_mode and arguments.other_mode == "accuracy"
    return {name: value for name, value in given.items() if value is not None}


def _compare_pictures(arguments: argparse.Namespace, options: Options, changes: dict[str, Any]) -> Reply:
    if options.size or options.preset == "M":
        raise UsageError(
            "A sequence brings its own size, and runs on preset K.",
            id="options.conflict",
            remedy="Drop --size and --preset.",
        )
    sequence = read_sequence(arguments.sequence)
    if not changes:
        options, changes = replace(options, accuracy=False), {"accuracy": True}
    with (
        show_progress() as progress,
        open_session(options, progress) as first,
        open_session(replace(options, **changes), progress) as second,
    ):
        sessions = {"first": first, "second": second}
        model, notes = choose_model(options.model, first.install, sequence.hdr)
        for note in (*notes, *sequence.notes):
            warn(note)
        size, textures = sequence.output, sequence.texture_size
        engines = [
            open_engine(session, model, size, arguments.engine, textures) for session in sessions.values()
        ]
        scores, times = _run_both(engines, sequence, progress)
        lines = [f"{len(scores)} frames at {size[0]}x{size[1]}. Model: {model.name}"]
        data: dict[str, Any] = {"frames": len(scores), "engine": engines[0].stages.name, "model": model.name}
        for (name, session), (frame, network) in zip(sessions.items(), times, strict=True):
            text, facts = _described(session, session.code("K", selected=True) if session.device else None)
            lines += [
                f"  {name}: {text}",
                f"    {frame:.2f} ms a frame, of which {network:.2f} ms are the network",
            ]
            data[name] = facts | {"frame_ms": frame, "network_ms": network}
        cost = times[1][0] - times[0][0]
        verdict = f"The second side takes {abs(cost):.2f} ms {'more' if cost > 0 else 'less'} a frame."
        if not (first.on_gpu and second.on_gpu):
            verdict += " A CPU's time says nothing of a GPU's."
    lowest = min((score for score in scores if score is not None), default=None)
    return Reply("\n".join([*lines, verdict, summary(scores)]), data | {"psnr": lowest, "frame_psnr": scores})


def _run_both(
    engines: list[Engine], sequence: Sequence, progress: Progress
) -> tuple[list[float | None], list[list[float]]]:
    """Each frame's PSNR, and each engine's median time for a frame and for its network."""
    advance = counter(progress, "Comparing", len(sequence.frames))
    scores, times = [], []
    for stored in sequence.frames:
        frame = stored.read()
        first, second = (engine.render(frame) for engine in engines)
        scores.append(picture_psnr(first, second, engines[1].exposure.value))
        times.append([(each["frame"], each["network"]) for each in map(Engine.milliseconds, engines)])
        advance(1)
    return scores, np.median(times, axis=0).tolist()


class _Side(NamedTuple):
    output: Array
    text: str
    data: dict[str, Any]


def _evaluate(session: Session, work: Workload, name: str) -> _Side:
    exact = session.build.mode == "accuracy"
    network, code = open_network(session, work, on_cpu="reference" if exact else "quick")
    advance = counter(session.progress, f"Running the {name} side", 1)
    network.launch()
    output = decode(network.read_output())
    advance(1)
    show_diagnostics(diagnostics(network))
    if not np.isfinite(output).all():
        raise D4rError(
            f"The {name} side's output is not finite.",
            id="network.not-finite",
            remedy="Run `d4r-run selftest` with its flags.",
        )
    return _Side(output, *_described(session, code))


def _described(session: Session, code: Code | None) -> tuple[str, dict[str, Any]]:
    exact = session.build.mode == "accuracy"
    what = code or ("exact arithmetic" if exact else "float32 arithmetic")
    facts = code.data() if code else {"mode": "reference" if exact else "float32"}
    return f"{what}, with {session.describe()}", session.data() | facts
