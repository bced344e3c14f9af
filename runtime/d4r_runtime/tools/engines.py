"""What the tools that run an engine share: the sequence, the choice of a model, and the choice of stages."""

import argparse
import os
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, get_args

from d4r_base.errors import D4rError
from d4r_base.paths import find, from_windows
from d4r_runtime import config
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.temporal import frame_lists
from d4r_runtime.engine.temporal.captures import captured_files, read_capture
from d4r_runtime.engine.temporal.engine import Engine, StagesName
from d4r_runtime.engine.temporal.frames import Size
from d4r_runtime.engine.temporal.models import TemporalModel, default_model, read_temporal_model
from d4r_runtime.engine.temporal.sequences import Sequence
from d4r_runtime.game import Install
from d4r_runtime.network.plans import make_plan
from d4r_runtime.tools.console import warn
from d4r_runtime.tools.session import Session

STAGES = {"vulkan": "Vulkan shaders", "numpy": "NumPy"}

Opened = TypeVar("Opened")


def add_engine_flag(parser: argparse.ArgumentParser) -> None:
    """The kind of stages."""
    text = "default: vulkan, and numpy where there is none"
    parser.add_argument("--engine", type=str.lower, choices=get_args(StagesName), help=text)


def with_best_stages(open_with: Callable[[StagesName], Opened], wanted: StagesName | None) -> Opened:
    """Open something with the stages that were asked for, or else with Vulkan's if this machine can."""
    if wanted:
        return open_with(wanted)
    try:
        return open_with("vulkan")
    except NoVulkan as absence:
        warn(f"{absence} Using the NumPy stages instead.")
        return open_with("numpy")


def read_sequence(path: Path) -> Sequence:
    """A frame list or its folder, or a capture's folder or a file in it."""
    folder = path if path.is_dir() else path.parent
    captured = captured_files(folder) if path.exists() else {}
    if captured and (path.is_dir() or any(path in files.values() for files in captured.values())):
        return read_capture(folder)
    listed = find(path, frame_lists.FILE_NAME) if path.is_dir() else path
    if listed is None or not listed.is_file():
        raise D4rError(
            f"{path} {'holds no frames' if path.exists() else 'does not exist'}.",
            id="sequence.absent",
            remedy="Name a frame list, or the folder that D4R_SHIM_INPUT_DUMP_DIR named in the game.",
        )
    return frame_lists.read_frame_list(listed)


def choose_model(
    named: str | None, install: Install | None, hdr: bool | None
) -> tuple[TemporalModel, list[str]]:
    """The named model, else the game's, else ours, with notes. `hdr` is None if either will do."""
    if named:
        model = _suited(read_temporal_model(Path(named)), hdr)
        if hdr is None and not model.hdr:
            return model, [f"{named} is an LDR model, so the colours are taken as ready for display."]
        return model, []
    hdr = hdr is not False
    directory = _game_model(install, hdr) if install else None
    if directory is None:
        return default_model(hdr), []
    try:
        return _suited(read_temporal_model(directory), hdr), []
    except D4rError as error:
        return default_model(hdr), [f"The game's model was passed over. {error}"]


def open_engine(
    session: Session,
    model: TemporalModel,
    output: Size,
    stages: StagesName | None,
    texture_size: Size = (0, 0),
) -> Engine:
    """An engine with the kernels that selection gives, not the model's own. It closes with the session."""
    kernels = (
        session.kernels("K", make_plan(model.network, *output), selected=True) if session.device else None
    )

    def open_with(name: StagesName) -> Engine:
        return Engine(
            model,
            *output,
            device=session.device,
            kernels=kernels,
            accuracy=session.exact,
            stages=name,
            texture_size=texture_size,
        )

    return session.stack.enter_context(with_best_stages(open_with, stages))


def summary(scores: list[float | None]) -> str:
    """Of the frames' PSNRs, as a sentence."""
    differing = [score for score in scores if score is not None]
    if not differing:
        return "The pictures are identical."
    median, lowest = statistics.median(differing), min(differing)
    return f"PSNR at a peak of 1: {median:.1f} dB in the median, and {lowest:.1f} at worst."


def _suited(model: TemporalModel, hdr: bool | None) -> TemporalModel:
    if hdr in (None, model.hdr):
        return model
    needed, folder = ("HDR", "k") if hdr else ("LDR", "k-ldr")
    raise D4rError(
        f"These frames are {needed}, and {model.name} is the other variant.",
        id="model.variant",
        remedy=f"Name the game's d4r/engine/{folder}, or leave the model out.",
    )


def _game_model(install: Install, hdr: bool) -> Path | None:
    """Where the game itself would look."""
    named = os.environ.get("D4R_ENGINE_MODEL_LDR_DIR")
    if hdr:
        ini = install.ini.read_bytes() if install.ini.is_file() else b""
        named = config.effective(ini, "shim", "Engine.ModelDir", os.environ).value
    if named and named != "auto":
        return from_windows(install.ini.parent, os.path.expanduser(named))
    return find(install.ini.parent, "engine/k" if hdr else "engine/k-ldr")
