"""`d4r-run upscale`: a picture, or a folder of them, at twice the size."""

import argparse
import functools
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import counter
from d4r_base.wording import first_few
from d4r_runtime.engine import OPEN_MODEL, pictures
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.pictures import FORMATS, Picture
from d4r_runtime.engine.still.enlarging import side_by_side, upscale_picture
from d4r_runtime.engine.still.models import read_open_model
from d4r_runtime.engine.still.upscalers import LARGEST_SIDE, NumpyUpscaler, Upscaler, VulkanUpscaler
from d4r_runtime.engine.temporal.engine import StagesName
from d4r_runtime.tools.console import Reply, warn
from d4r_runtime.tools.engines import STAGES, add_engine_flag, with_best_stages
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.outputs import add_overwrite_flag, check_outputs, overlapped
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import open_session

_UPSCALERS = {"vulkan": VulkanUpscaler, "numpy": NumpyUpscaler}


class _Task(NamedTuple):
    source: Path
    header: pictures.Header
    output: Path
    comparison: Path | None

    @property
    def written(self) -> list[Path]:
        return [path for path in (self.output, self.comparison) if path]


class _Upscaled(NamedTuple):
    task: _Task
    original: Picture
    result: Picture
    stages: str


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help="a PNG or JPEG picture, or a folder of them")
    add("-o", "--output", metavar="OUT", required=True, help="the picture or the folder to write")
    add("--side-by-side", metavar="PATH", help="also write the result beside bicubic's")
    add("--model", metavar="DIR", help="an open model that you trained (default: ours)")
    add_engine_flag(parser)
    add_overwrite_flag(parser)
    add_flags(parser)


def act(args: argparse.Namespace) -> Reply:
    warnings.filterwarnings("ignore", module="PIL")  # of odd metadata, which changes no pixel
    model = read_open_model(Path(args.model) if args.model else OPEN_MODEL)
    sources, notes = _sources(args.input)
    tasks = _plan(sources, args)
    notes += [note for task in tasks for note in _losses(task)]
    for note in notes:
        warn(note)
    with show_progress() as progress, open_session(args, progress) as session:
        kernels = session.kernels("K") if session.device else None
        runner = Runner(model, session.device, kernels, session.exact)
        advance = counter(progress, "Upscaling", len(tasks))
        result_bytes = 4 * max(task.header.nbytes for task in tasks)
        originals = overlapped(
            lambda task: pictures.read_picture(task.source, LARGEST_SIDE), tasks, result_bytes
        )
        upscaled = _upscale(session.stack, runner, args.engine, zip(tasks, originals, strict=True))
        used = []
        for stages in overlapped(_write, upscaled, result_bytes):
            used.append(stages)
            advance(1)
        facts = session.data()
    subject = args.input if len(tasks) == 1 else f"{len(tasks)} frames"
    lines = [f"Upscaled {subject} with {args.model or 'our small open model'}, not DLSS: {args.output}"]
    if args.side_by_side:
        lines.append(f"Beside bicubic: {args.side_by_side}")
    lines += [
        f"Stages: {' and '.join(STAGES[name] for name in dict.fromkeys(used))}",
        f"Network: {facts['ran_on']}",
    ]
    written = [path for task in tasks for path in task.written]
    return Reply(
        "\n".join(lines),
        {**facts, "engine": used[-1], "frames": len(tasks), "files": written, "notes": notes},
    )


def _sources(given: Path) -> tuple[list[Path], list[str]]:
    """The pictures in the order of their numbers, and a note on whatever else a folder holds."""
    if not given.is_dir():
        return [given], []

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    # Hidden files, such as macOS leaves beside pictures, are nobody's frames.
    entries = sorted((path for path in given.iterdir() if not path.name.startswith(".")), key=order)
    usable = {path: path.suffix.lower() in FORMATS and not path.is_dir() for path in entries}
    if not any(usable.values()):
        raise D4rError(
            f"{given} holds no PNG or JPEG pictures.",
            id="picture.absent",
            remedy="Name a picture, or the folder that has them.",
        )
    others = [path.name for path in entries if not usable[path]]
    notes = [f"Left out, as not PNG or JPEG pictures: {first_few(others, 20)}."] if others else []
    return [path for path in entries if usable[path]], notes


def _plan(sources: list[Path], args: argparse.Namespace) -> list[_Task]:
    """Refuses what it can before anything is written."""

    def place(typed: str, source: Path) -> Path:
        is_folder = args.input.is_dir() or os.path.isdir(typed) or typed.endswith(("/", os.sep))
        path = Path(typed, source.name) if is_folder else Path(typed)
        if path.suffix.lower() not in FORMATS:
            raise UsageError(
                f"{path} names no picture format.",
                id="output.format",
                remedy=f"End it in {', '.join(FORMATS)}.",
            )
        return path

    tasks = []
    for source in sources:
        header, output = pictures.read_header(source, LARGEST_SIDE), place(args.output, source)
        if header.has_alpha and _is_jpeg(output):
            raise UsageError(
                f"{source} has transparency, which {output} cannot hold.",
                id="output.format",
                remedy="Write a .png.",
            )
        tasks.append(
            _Task(source, header, output, place(args.side_by_side, source) if args.side_by_side else None)
        )
    written = (path for task in tasks for path in task.written)
    check_outputs(written, sources, lambda path: args.overwrite or pictures.is_our_picture(path))
    return tasks


def _losses(task: _Task) -> Iterator[str]:
    if task.header.frames > 1:
        yield f"{task.source} holds {task.header.frames} frames, and all but the first are left out."
    if task.header.bits == 16 and _is_jpeg(task.output):
        yield f"{task.source} has 16 bits, and {task.output} keeps 8 of them. A .png keeps all."


def _is_jpeg(path: Path) -> bool:
    return FORMATS[path.suffix.lower()] == "JPEG"


def _upscale(
    stack: ExitStack, runner: Runner, wanted: StagesName | None, originals: Iterator[tuple[_Task, Picture]]
) -> Iterator[_Upscaled]:
    """Pictures of one size and depth share an upscaler."""
    current = stack.enter_context(ExitStack())
    upscaler = None
    for task, picture in originals:
        height, width, _ = picture.pixels.shape
        if upscaler is None or (upscaler.width, upscaler.height, upscaler.bits) != (
            width,
            height,
            picture.bits,
        ):
            current.close()
            upscaler = current.enter_context(
                with_best_stages(functools.partial(_open, runner, picture), wanted)
            )
        yield _Upscaled(task, picture, upscale_picture(upscaler, picture), upscaler.engine)


def _open(runner: Runner, picture: Picture, stages: StagesName) -> Upscaler:
    height, width, _ = picture.pixels.shape
    return _UPSCALERS[stages](runner, width, height, bits=picture.bits)


def _write(upscaled: _Upscaled) -> str:
    task, original, result, stages = upscaled
    pictures.write_picture(task.output, result)
    if task.comparison:
        pictures.write_picture(task.comparison, side_by_side(original, result))
    return stages
