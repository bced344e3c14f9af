"""`d4r-run upscale`: a picture, or a folder of frames, at twice the size."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from d4r_base.errors import D4rError, UsageError
from d4r_base.progress import Progress, counter
from d4r_runtime.engine import OPEN_MODEL, pictures
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.models import read_open_model
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.upscalers import NumpyUpscaler, Upscaler, VulkanUpscaler
from d4r_runtime.tools.console import Reply, warn
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import add_flags, open_session

_STAGES = {"vulkan": "Vulkan shaders", "numpy": "NumPy"}


class _Task(NamedTuple):
    source: Path
    output: Path
    comparison: Path | None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help="a PNG or JPEG picture, or a folder of them")
    add("-o", "--output", metavar="OUT", required=True, help="the picture or the folder to write")
    add("--side-by-side", metavar="PATH", help="also write the result beside bicubic's")
    add("--engine", type=str.lower, choices=_STAGES, help="default: vulkan, and numpy where there is none")
    add("--model", metavar="DIR", help="an open model that you trained (default: ours)")
    add_flags(parser)


def act(args: argparse.Namespace) -> Reply:
    model = read_open_model(Path(args.model) if args.model else OPEN_MODEL)
    tasks = _plan(args.input, args.output, args.side_by_side)
    with show_progress() as progress, open_session(args, progress) as session:
        runner = Runner(model, session.device, session.kernels("K") if session.device else None)
        engines = list(_carry_out(tasks, runner, args.engine, progress))
        engine, facts = engines[-1], session.data()
    written = [path for task in tasks for path in task[1:] if path]
    subject = args.input if len(tasks) == 1 else f"{len(tasks)} frames"
    lines = [
        f"Upscaled {subject} with {args.model or 'our small open model'}, not DLSS: {args.output}",
        *([f"Beside bicubic: {args.side_by_side}"] if args.side_by_side else []),
        f"Stages: {' and '.join(_STAGES[name] for name in dict.fromkeys(engines))}",
        f"Network: {facts['ran_on']}",
    ]
    return Reply("\n".join(lines), {**facts, "engine": engine, "frames": len(tasks), "files": written})


def _plan(source: Path, output: str, comparison: str | None) -> list[_Task]:
    """Refuses what it can before anything is written."""

    def place(typed: str, frame: Path) -> Path:
        path = Path(typed)
        is_folder = source.is_dir() or path.is_dir() or typed.endswith(("/", os.sep))
        blocker = next(
            each for each in (path if is_folder else path.parent, *path.absolute().parents) if each.exists()
        )
        if not blocker.is_dir():
            raise D4rError(f"{blocker} is a file, and the results need a folder there. Name another place.")
        return path / frame.name if is_folder else path

    frames = _frames(source) if source.is_dir() else [source]
    tasks = [
        _Task(frame, place(output, frame), place(comparison, frame) if comparison else None)
        for frame in frames
    ]
    taken = {frame.resolve() for frame in frames}
    for task in tasks:
        transparent = pictures.has_alpha(task.source)
        for path in filter(None, task[1:]):
            if path.suffix.lower() not in pictures.FORMATS:
                raise UsageError(f"{path} names no picture format. End it in {', '.join(pictures.FORMATS)}.")
            if path.resolve() in taken:
                raise UsageError(f"{path} would replace the input or another result. Name another place.")
            taken.add(path.resolve())
        if transparent and pictures.FORMATS[task.output.suffix.lower()] == "JPEG":
            raise UsageError(
                f"{task.source} has transparency, which {task.output} cannot hold. Write a .png."
            )
    return tasks


def _frames(folder: Path) -> list[Path]:
    """In the order of their numbers. Hidden files, such as macOS leaves beside pictures, are not frames."""

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    visible = (path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())
    frames = sorted((path for path in visible if path.suffix.lower() in pictures.FORMATS), key=order)
    if not frames:
        raise D4rError(
            f"{folder} holds no PNG or JPEG pictures. Name a picture, or the folder that has them."
        )
    return frames


def _carry_out(tasks: list[_Task], runner: Runner, wanted: str | None, progress: Progress) -> Iterator[str]:
    """Yields each frame's engine. Frames of one size share an upscaler."""
    advance = counter(progress, "Upscaling", len(tasks))
    upscaler = None
    with ExitStack() as stack:
        for task in tasks:
            image = pictures.read_picture(task.source)
            if upscaler is None or (upscaler.width, upscaler.height) != image.size:
                stack.close()
                upscaler = stack.enter_context(_open_upscaler(runner, image, wanted))
            result = pictures.upscale_picture(upscaler, image)
            pictures.write_picture(task.output, result)
            if task.comparison:
                pictures.write_picture(task.comparison, pictures.side_by_side(image, result))
            advance(1)
            yield upscaler.engine


def _open_upscaler(runner: Runner, image: Image.Image, wanted: str | None) -> Upscaler:
    if wanted != "numpy":
        try:
            return VulkanUpscaler(runner, *image.size)
        except NoVulkan as absence:
            if wanted:
                raise
            warn(f"{absence} Using the NumPy stages instead.")
    return NumpyUpscaler(runner, *image.size)
