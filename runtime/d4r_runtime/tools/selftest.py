"""`d4r-run selftest`: do this GPU, its driver and the selected kernels give right results, every time?

Whatever touches a driver runs in a child process, so a crash or a hang there becomes a finding.
"""

import argparse
import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from d4r_base.atomic import write_atomically
from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_base.progress import Progress, counter, silent
from d4r_base.userdirs import cache_dir
from d4r_base.version import __version__
from d4r_base.wording import counted
from d4r_kernels.targets import Preset
from d4r_runtime.child import ChildFailed, call_in_child
from d4r_runtime.engine import handover
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.temporal.agreement import ANY_GPU
from d4r_runtime.engine.temporal.frames import GameExposure
from d4r_runtime.engine.temporal.models import TABLES_FILE
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.engine.temporal.verification import verify_frames
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.network.hip_network import LAUNCHES_PER_ROUND
from d4r_runtime.network.hipnet import directory_of
from d4r_runtime.network.plans import make_plan, plan_for_grid
from d4r_runtime.network.verification import Build, Proof, prove
from d4r_runtime.tools.console import Reply
from d4r_runtime.tools.engines import choose_model, open_engine
from d4r_runtime.tools.kernel_times import ORIGINS, describe_times, time_set
from d4r_runtime.tools.layer import distance_data
from d4r_runtime.tools.options import Backend, Options, add_network_flags, number_from
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import Session, open_session
from d4r_runtime.tools.workload import choose_workload, diagnostics, open_network, show_diagnostics

_RECORD_VERSION = 1
_GPU_ROUNDS = 10
_BASE_SECONDS = 180
_SECONDS_PER_LAUNCH = {True: 0.5, False: 300}  # by whether a GPU runs it

_ENGINE_RENDER, _ENGINE_OUTPUT = (171, 171), (256, 256)
_ENGINE_FRAMES = {True: 8, False: 2}
_STAGE_OF = {
    "exposure": "exposure stage",
    "tokens": "input stage",
    "controls": "network",
    **dict.fromkeys(("feature", "colour", "luma", "picture"), "output stage"),
}

Result = dict[str, Any]


class Depth(NamedTuple):
    """How much to test. None: every phase and 10 rounds on a GPU, and one phase anywhere else."""

    phases: int | None = None
    rounds: int | None = None
    timeout: float | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_flags(parser)
    add = parser.add_argument
    add(
        "--phases",
        type=number_from(1, 8),
        metavar="N",
        help="phases to check (default: all on a GPU, else 1)",
    )
    add(
        "--rounds",
        type=number_from(1),
        metavar="N",
        help="rounds of 8 repeat launches (default: 10 on a GPU)",
    )
    add("--timeout", type=number_from(1, 10**6), metavar="SECONDS", help="the time limit for each preset")


def act(arguments: argparse.Namespace) -> Reply:
    depth = Depth(arguments.phases, arguments.rounds, arguments.timeout)
    with show_progress() as progress:
        reply = run_self_test(Options.parsed(arguments), depth, progress)
    show_diagnostics([line for result in reply.data["presets"] for line in result.get("diagnostics", ())])
    return reply


def self_test(
    game: Path | None = None,
    *,
    gfx: str | None = None,
    backend: Backend | None = None,
    preset: Preset | None = None,
    kernels: str | None = None,
    progress: Progress = silent,
) -> Reply:
    """Test the set that a game has selected. A failed test is in the reply; an unusable set raises."""
    options = Options(str(game) if game else None, gfx, kernels, backend=backend, preset=preset)
    return run_self_test(options, Depth(), progress)


def run_self_test(options: Options, depth: Depth, progress: Progress = silent) -> Reply:
    with open_session(options, progress) as session:
        detection = session.detection
        overrides = environment_warnings(detection.gpus, os.environ)
        notes = [*detection.notes, *(override.message for override in overrides)]
        names_a_set = session.backend == "cpu" and (session.game or options.kernels)
        if names_a_set and not session.target:
            notes.append("No kernel set was checked, for want of a target. Name one with --gfx.")
        lines = [f"GPU: {detection.describe()}", *(f"Note: {note}" for note in notes)]
        if names_a_set and (chosen := session.kernel_set):
            lines.append(f"Kernels: the {chosen} is whole and fits; the cpu back end does not run it")
        offered = session.target.presets if session.target else get_args(Preset)
        results = [
            _test_preset(session, replace(options, backend=session.backend, preset=preset), depth)
            for preset in ([options.preset] if options.preset or options.model else offered)
        ]
        findings = list(dict.fromkeys(finding for result in results for finding in result["findings"]))
        # Last of all, so that kernels which the game does not use cannot disturb the test of those it does.
        if session.backend in ("hip", "sim") and session.install and session.install.kind and not findings:
            for result in results:
                chosen_options = replace(options, backend=session.backend, preset=result["preset"])
                result["times"] = _time_sets(session, chosen_options, depth)
    ran_on = next((result["ran_on"] for result in results if "ran_on" in result), None)
    lines += [line for result in results for line in _report(result)]
    lines += [f"Problem: {finding}" for finding in findings]
    how = f", with {ran_on}" if ran_on else ": the network did not run"
    lines.append(f"Self-test {'FAILED' if findings else 'passed'}{how}.")
    data = {
        "backend": session.backend,
        "target": session.target.name if session.target else None,
        "gpu_tested": session.on_gpu and ran_on is not None,
        "presets": results,
        "findings": findings,
        "notes": notes,
    }
    if session.install:
        _record(session.install.folder, {"ok": not findings, **data})
    return Reply("\n".join(lines), data, ok=not findings)


def last_result(game: Path) -> Result | None:
    """The JSON of the last self-test of the game in this exe folder, with its date."""
    with suppress(OSError, ValueError, RecursionError):
        record = json.loads(_record_path(game).read_bytes())
        if isinstance(record, dict) and record.get("version") == _RECORD_VERSION:
            return record
    return None


def _record(game: Path, result: Result) -> None:
    header = {"version": _RECORD_VERSION, "suite": __version__, "date": time.strftime("%Y-%m-%d")}
    with suppress(OSError):  # the result is shown all the same
        write_atomically(_record_path(game), json.dumps(header | result).encode(), durable=False)


def _record_path(game: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(game.resolve()))).hexdigest()[:16]
    return cache_dir() / "self-tests" / f"{name}.json"


def _time_sets(session: Session, options: Options, depth: Depth) -> Result:
    advance = counter(session.progress, f"Timing {options.preset}'s kernels", len(ORIGINS))
    timeout = depth.timeout or _BASE_SECONDS + _SECONDS_PER_LAUNCH[session.on_gpu]
    times: Result = {}
    for origin in ORIGINS:
        try:
            times[origin] = call_in_child(time_set, asdict(options), origin, timeout=timeout)
        except D4rError as error:
            times[origin] = {"error": str(error)}
        advance(1)
    return times


def _test_preset(session: Session, options: Options, depth: Depth) -> Result:
    work = choose_workload(options, session.on_gpu)
    preset, cycle = work.plan.preset, len(work.plan.phases)
    phases = min(depth.phases or (cycle if session.on_gpu else 1), cycle)
    launches = max(phases, LAUNCHES_PER_ROUND * (depth.rounds or _GPU_ROUNDS * session.on_gpu))
    timeout = depth.timeout or _BASE_SECONDS + _SECONDS_PER_LAUNCH[session.on_gpu] * (phases + launches)
    # Compiling happens here, where it can show progress and is not held against the time limit.
    if session.backend == "sim":
        session.kernels(preset, work.plan)
    elif session.on_gpu:
        session.code(preset)

    def in_child(what: str, check: Callable[..., Result], *arguments: int) -> Result:
        advance = counter(session.progress, f"Testing {what} on the {session.backend} back end", 1)
        try:
            result: Result = call_in_child(check, asdict(options), *arguments, timeout=timeout)
        except ChildFailed as failure:
            first_step = "Update the GPU driver and undo any overclock" if session.on_gpu else "Lower --size"
            remedy = f"{first_step}, or raise --timeout on a slow machine."
            result = {"findings": [f"The test of {what} did not finish: {failure.message}. {remedy}"]}
        except D4rError as error:
            result = {"findings": [str(error)]}
        advance(1)
        return result

    result = {**work.data(), "workload": str(work), **in_child(preset, check_preset, phases, launches)}
    if session.backend != "cpu" and not result["findings"]:
        result |= in_child(f"{preset}'s hand-over from Vulkan", check_handover)
    if preset == "K" and not result["findings"]:
        result |= in_child("the whole engine", check_engine)
    return result


def check_preset(fields: dict[str, Any], phases: int, launches: int) -> Result:
    """Runs in the child."""
    with open_session(Options(**fields)) as session:
        work = choose_workload(session.options, session.on_gpu)
        network, code = open_network(session, work)
        proof = prove(network, code.build if code else Build("fast"), phases, launches)
        result: Result = {"ran_on": session.describe(), "diagnostics": diagnostics(network)}
    result["layers"] = [
        {
            "phase": phase,
            "position": position,
            "layer": layer,
            "ok": verdict.ok,
            **distance_data(verdict.distance),
        }
        for phase, position, layer, verdict in proof.layers
    ]
    result |= {"kernels": str(code), **code.data()} if code else {}
    counts = {"phases": phases, "launches": proof.launches, "mismatches": proof.mismatches}
    return {**result, **counts, "findings": _findings(work.plan.preset, proof, session)}


def _findings(preset: Preset, proof: Proof, session: Session) -> list[str]:
    first_step = "Build the model again" if session.options.model else "Install the kernels again"
    next_step = "update the GPU driver" if session.on_gpu else "please report it"
    wrong: dict[int, str] = {}
    for phase, position, layer, verdict in proof.layers:
        if not verdict.ok and position not in wrong:
            wrong[position] = (
                f"{preset} layer {position} ({layer}) is wrong in phase {phase}: {verdict}. "
                f"{first_step}; if that does not help, {next_step}."
            )
    unstable = (
        f"{proof.mismatches} of {proof.launches} launches of {preset} differed on the same input. "
        "Undo any overclock or undervolt; if there is none, the kernels have a race."
    )
    return [*wrong.values(), *([unstable] if proof.mismatches else [])]


def check_handover(fields: dict[str, Any]) -> Result:
    """Runs in the child. A machine with no Vulkan has nothing to fail."""
    with open_session(Options(**fields)) as session:
        model = choose_workload(session.options, session.on_gpu).model
        # A release's kernels need a real size. The simulator runs only ours, and is slow.
        plan = make_plan(model, 256, 256) if session.on_gpu else plan_for_grid(model, 32, 32)
        try:
            summary = handover.check_handover(model, plan, session.device, session.kernels(model.preset))
            return {"handover": summary, "findings": []}
        except NoVulkan as absence:
            return {"handover": f"not tested. {absence}", "findings": []}


def check_engine(fields: dict[str, Any]) -> Result:
    """Runs in the child. On generated frames, each stage of the engine is held to its reference."""
    with open_session(Options(**fields)) as session:
        named = session.options.model
        if named and not find(directory_of(Path(named)), TABLES_FILE):
            named = None  # weights alone, which the layers have been tested with
        model, notes = choose_model(named, session.install, None)
        try:
            engine = open_engine(session, model, _ENGINE_OUTPUT, "vulkan")
        except NoVulkan as absence:
            return {"engine": {"model": model.name, "frames": 0, "notes": [*notes, f"Not tested. {absence}"]}}
        count = _ENGINE_FRAMES[session.on_gpu]
        frames = (generated_frame(number, _ENGINE_RENDER, hdr=model.hdr) for number in range(count))
        verdicts = verify_frames(
            engine, (replace(frame, exposure=GameExposure()) for frame in frames), ANY_GPU
        )
        findings = {
            _STAGE_OF[name]: f"The engine's {_STAGE_OF[name]} is wrong in frame {number} ({name}: {how}). "
            "Update the graphics driver; if that does not help, please report it."
            for number, wrong in reversed(list(enumerate(verdicts)))
            for name, how in wrong.items()
        }
    return {
        "engine": {"model": model.name, "frames": count, "notes": notes},
        "findings": [*findings.values()],
    }


def _report(result: Result) -> list[str]:
    if "layers" not in result:
        return [f"{result['workload']}: did not run to the end"]
    layers, phases = result["layers"], result["phases"]
    right = [layer for layer in layers if layer["ok"]]
    largest = f" (largest error {max(layer['overall'] for layer in right):.2g})" if right else ""
    lines = [
        f"{result['workload']}:",
        f"  {len(right)} of {len(layers)} layer results match the reference{largest}, "
        f"in {counted(phases, 'phase')}",
    ]
    if "kernels" in result:
        lines.insert(1, f"  {result['kernels']}")
    if launches := result["launches"]:
        lines.append(f"  {launches - result['mismatches']} of {launches} repeat launches are identical")
    lines += [f"  {line}" for line in describe_times(result.get("times", {}))]
    if "handover" in result:
        lines.append(f"  Vulkan hand-over: {result['handover']}")
    if engine := result.get("engine"):
        if engine["frames"] and not result["findings"]:
            lines.append(f"  Engine: every stage matches its reference in {engine['frames']} frames")
            lines.append(f"  Engine's model: {engine['model']}")
        lines += [f"  Engine: {note}" for note in engine["notes"]]
    return lines
