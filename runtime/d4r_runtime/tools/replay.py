"""`d4r-run replay`: a frame list or a game's capture through the engine, into files."""

import argparse
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_base.progress import counter
from d4r_base.wording import counted
from d4r_runtime.engine import pictures
from d4r_runtime.engine.temporal.agreement import picture_psnr
from d4r_runtime.engine.temporal.captures import fitting_plane
from d4r_runtime.engine.temporal.engine import Engine
from d4r_runtime.engine.temporal.frames import Size
from d4r_runtime.engine.temporal.reference.colour import saturate, srgb
from d4r_runtime.engine.temporal.reference.geometry import rectangle
from d4r_runtime.engine.temporal.sequences import Plane, Sequence, StoredFrame
from d4r_runtime.network.formats import Array, load
from d4r_runtime.tools.console import Reply, warn
from d4r_runtime.tools.engines import (
    STAGES,
    add_engine_flag,
    choose_model,
    open_engine,
    read_sequence,
    summary,
)
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.outputs import RawFrames, add_overwrite_flag, check_outputs, overlapped
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import open_session

_SUFFIXES = {"png": ".png", "raw": ".rgba16f"}
_EVERY_HALF = load(np.arange(1 << 16, dtype=np.uint16).view(np.float16))


class _Task(NamedTuple):
    frame: StoredFrame
    output: Path
    against: Plane | None


class _Rendered(NamedTuple):
    task: _Task
    picture: Array
    exposure: float | None  # None: the colours are ready for display


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sequence", type=Path, metavar="SEQUENCE", help="a frame list, or the folder of a game's capture")
    add("-o", "--output", type=Path, metavar="DIR", required=True, help="the folder to write")
    add("--format", type=str.lower, choices=_SUFFIXES, default="png", help="raw is RGBA16F (default: png)")
    add("--model", metavar="DIR", help="a model directory of preset K (default: the game's, or else ours)")
    add("--against", type=Path, metavar="DIR", help="score each frame against DLSS's dump, or another run")
    add_engine_flag(parser)
    add_overwrite_flag(parser)
    add_flags(parser)


def act(args: argparse.Namespace) -> Reply:
    sequence = read_sequence(args.sequence)
    raw = RawFrames(args.output)
    tasks = _plan(sequence, args, raw)
    with show_progress() as progress, open_session(args, progress) as session:
        model, notes = choose_model(args.model, session.install, sequence.hdr)
        notes += sequence.notes
        for note in notes:
            warn(note)
        engine = open_engine(session, model, sequence.output, args.engine, sequence.texture_size)
        advance = counter(progress, "Replaying", len(tasks))
        scores = []
        picture_bytes = 8 * sequence.output[0] * sequence.output[1]
        for score in overlapped(functools.partial(_finish, raw), _render(engine, tasks), picture_bytes):
            scores.append(score)
            advance(1)
        stages, facts = engine.stages.name, session.data()
    width, height = sequence.output
    lines = [
        f"Replayed {counted(len(tasks), 'frame')} at {width}x{height}: {args.output}",
        f"Model: {model.name}",
        f"Stages: {STAGES[stages]}, for {'HDR' if model.hdr else 'LDR'}",
        f"Network: {facts['ran_on']}",
    ]
    data = {"frames": len(tasks), "engine": stages, "model": model.name, "notes": notes, **facts}
    if args.against:
        lines.append(f"Against {args.against}:")
        lines += [
            f"  frame {task.frame.number}: {_decibels(score)}"
            for task, score in zip(tasks, scores, strict=True)
        ]
        lines.append(summary(scores))
        data["psnr"] = scores
    return Reply("\n".join(lines), data | {"files": [task.output for task in tasks]})


def _decibels(score: float | None) -> str:
    return "identical" if score is None else f"{score:.1f} dB"


def _plan(sequence: Sequence, args: argparse.Namespace, raw: RawFrames) -> list[_Task]:
    tasks = []
    for frame in sequence.frames:
        stem = f"frame-{frame.number:06}"
        against = _other_result(args.against, stem, sequence, frame) if args.against else None
        tasks.append(_Task(frame, args.output / f"{stem}{_SUFFIXES[args.format]}", against))
    is_ours = raw.is_ours if args.format == "raw" else pictures.is_our_picture
    inputs = sequence.files + [task.against.path for task in tasks if task.against]
    check_outputs((task.output for task in tasks), inputs, lambda path: args.overwrite or is_ours(path))
    return tasks


def _other_result(folder: Path, stem: str, sequence: Sequence, frame: StoredFrame) -> Plane:
    if path := find(folder, f"{stem}.rgba16f"):
        plane = Plane(path, sequence.output, (4,), "<f2")
        if path.is_file() and path.stat().st_size == plane.nbytes:
            return plane
        otherwise = "Otherwise, name a dump of the same frames, in RGBA16F and at the output size."
        return fitting_plane(plane, frame.settings.output_origin, [], otherwise)
    raise D4rError(
        f"{folder / stem}.rgba16f is missing.",
        id="sequence.plane",
        remedy="Name DLSS's dump of the same frames, or the folder of a run with --format raw.",
    )


def _render(engine: Engine, tasks: list[_Task]) -> Iterator[_Rendered]:
    for task in tasks:
        picture = engine.render(task.frame.read())
        yield _Rendered(task, picture, engine.exposure.value if engine.model.hdr else None)


def _finish(raw: RawFrames, rendered: _Rendered) -> float | None:
    """Write a frame, and return its score."""
    task, picture, exposure = rendered
    if task.output.suffix == ".png":
        pictures.write_picture(
            task.output, pictures.Picture(_levels(exposure)[picture.view(np.uint16)[..., :3]])
        )
    else:
        raw.write(task.output, picture)
    if task.against is None:
        return None
    size: Size = picture.shape[1], picture.shape[0]
    origin = (0, 0) if task.against.size == size else task.frame.settings.output_origin
    theirs = rectangle(task.against.read(), origin, size)
    return picture_psnr(picture, theirs, exposure or 1)


@np.errstate(all="ignore")
def _levels(exposure: float | None) -> Array:
    """The 8-bit level that shows each float16 code. HDR is exposed, and then cut off at white."""
    shown = saturate(_EVERY_HALF) if exposure is None else srgb(saturate(exposure * _EVERY_HALF))
    return np.asarray(np.rint(255 * shown), np.uint8)
