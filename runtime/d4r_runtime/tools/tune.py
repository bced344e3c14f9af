"""`d4r-run tune`: time every variant of each layer, and keep the fastest that is right."""

import argparse
from dataclasses import replace
from typing import Any

from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import counter
from d4r_kernels.build import compile_units
from d4r_kernels.toolchain import compiler_available
from d4r_kernels.units import Tiling, Unit, default_tiling, tilings
from d4r_runtime.network.cases import Case
from d4r_runtime.network.layers import INPUT_ROLES
from d4r_runtime.network.plans import Launch, Plan
from d4r_runtime.network.tuning import Trial, remember, try_variant, tuning_file, tuning_key
from d4r_runtime.tools.console import Reply
from d4r_runtime.tools.options import Options, add_network_flags, number_from
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import Session, open_session
from d4r_runtime.tools.workload import Workload, choose_workload


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_flags(parser)
    add = parser.add_argument
    add("--layers", metavar="A,B", help="only these layers, such as enc0,dec0")
    add("--repeats", type=number_from(1), metavar="N", help="launches of each (default: 50 on a GPU, else 1)")


def act(arguments: argparse.Namespace) -> Reply:
    options = Options.parsed(arguments)
    if options.kernels not in (None, "bundled"):
        raise UsageError(
            "Only d4r-suite's own kernels can be tuned.", id="usage.tune-kernels", remedy="Drop --kernels."
        )
    if not compiler_available():
        raise D4rError(
            "Tuning needs the kernel compiler, which this copy lacks.",
            id="kernels.no-compiler",
            remedy="Install the suite from source.",
        )
    with show_progress() as progress, open_session(replace(options, kernels="bundled"), progress) as session:
        if not session.device:
            raise UsageError(
                "The cpu back end runs no kernels, so it has none to tune.",
                id="usage.tune-backend",
                remedy="Name a --backend.",
            )
        work = choose_workload(options, session.on_gpu)
        steps = _chosen_steps(work.plan, arguments.layers)
        trials = _run_trials(session, work, steps, arguments.repeats or (50 if session.on_gpu else 1))
        fastest = {layer: best for layer, tried in trials.items() if (best := _fastest(tried))}
        remember(tuning_key(session.device, work.plan, session.build), fastest)
        lines = [f"{work}, with {session.describe()}"]
        data = session.data() | work.data() | {"mode": session.build.mode, "cache": tuning_file()}
    layers: dict[str, Any] = {}
    for layer, tried in trials.items():
        default = default_tiling(work.plan.preset, layer, session.target)
        variants = {str(tiling): trial._asdict() for tiling, trial in tried.items()}
        kept = str(fastest[layer]) if layer in fastest else None
        layers[layer] = {"fastest": kept, "default": str(default), "variants": variants}
        lines.append(f"  {layer}: {f'keeps {kept}' if kept else 'NO VARIANT IS RIGHT'} (default {default})")
        lines += [f"    {tiling}  {_outcome(trial)}" for tiling, trial in tried.items()]
    lines.append(f"Later runs of the bundled kernels at this size use these, from {tuning_file()}")
    return Reply("\n".join(lines), {**data, "layers": layers}, ok=len(fastest) == len(trials))


def _chosen_steps(plan: Plan, names: str | None) -> list[Launch]:
    """One launch for each distinct layer."""
    steps = {step.layer.name: step for step in plan.phases[0]}
    wanted = [name.strip().lower() for name in names.split(",")] if names else list(steps)
    if unknown := [name for name in wanted if name not in steps]:
        raise UsageError(
            f"Preset {plan.preset} has no layer {unknown[0]!r}.",
            id="usage.layer",
            remedy=f"Use some of: {', '.join(steps)}.",
        )
    return [step for name, step in steps.items() if name in wanted]


def _run_trials(
    session: Session, work: Workload, steps: list[Launch], repeats: int
) -> dict[str, dict[Tiling, Trial]]:
    assert session.device
    preset, build = work.plan.preset, session.build
    units = {
        (step.layer.name, tiling): Unit(
            preset, step.layer.name, session.target, build.mode, build.fp8, tiling
        )
        for step in steps
        for tiling in tilings(preset, step.layer.name, session.target)
    }
    codes = compile_units(list(units.values()), "Building variants", session.progress)
    session.device.prepare(codes.values(), session.progress)
    advance = counter(session.progress, "Timing variants", len(units))
    trials: dict[str, dict[Tiling, Trial]] = {}
    for step in steps:
        name = step.layer.name
        inputs = {
            role: work.generated(buffer) for role, buffer in step.buffers.items() if role in INPUT_ROLES
        }
        case = Case(step.layer, step.tiling, work.model.entries[step.index].blob, inputs)
        trials[name] = {}
        for tiling in tilings(preset, name, session.target):
            trials[name][tiling] = try_variant(
                case, session.device, codes[units[name, tiling]], build, repeats
            )
            advance(1)
    return trials


def _fastest(tried: dict[Tiling, Trial]) -> Tiling | None:
    times = {tiling: trial.microseconds for tiling, trial in tried.items() if trial.microseconds is not None}
    return min(times, key=times.__getitem__, default=None)


def _outcome(trial: Trial) -> str:
    return f"rejected: {trial.rejection}" if trial.microseconds is None else f"{trial.microseconds:10.1f} us"
