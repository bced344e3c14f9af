"""`d4r-run compare`: the same tokens through two sets, modes or back ends."""

import argparse
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from d4r_base.errors import D4rError
from d4r_base.progress import counter
from d4r_kernels.targets import MODES
from d4r_runtime.network.formats import Array, decode
from d4r_runtime.tools.console import Reply
from d4r_runtime.tools.options import BACKENDS, Options, add_network_flags
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import Session, open_session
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
    add_network_flags(parser)
    add = parser.add_argument_group(
        "the second side", "It is the first but for these flags. With none, it is the exact reference."
    ).add_argument
    add("--other-backend", type=str.lower, choices=BACKENDS)
    add("--other-gfx", metavar="TARGET")
    add("--other-kernels", metavar="release|bundled|DIR")
    add("--other-mode", type=str.lower, choices=MODES)
    add("--other-fp8", action=argparse.BooleanOptionalAction)


def act(arguments: argparse.Namespace) -> Reply:
    options = Options.parsed(arguments)
    with (
        show_progress() as progress,
        open_session(options, progress) as first,
        open_session(_other_options(options, arguments), progress) as second,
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


def _other_options(options: Options, arguments: argparse.Namespace) -> Options:
    given = {name: getattr(arguments, f"other_{name}") for name in ("backend", "gfx", "kernels", "fp8")}
    given["accuracy"] = arguments.other_mode and arguments.other_mode == "accuracy"
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(options, **changes) if changes else replace(options, backend="cpu", accuracy=True)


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
        raise D4rError(f"The {name} side's output is not finite. Run `d4r-run selftest` with its flags.")
    what = code or ("exact arithmetic" if exact else "float32 arithmetic")
    facts = code.data() if code else {"mode": "reference" if exact else "float32"}
    return _Side(output, f"{what}, with {session.describe()}", session.data() | facts)
