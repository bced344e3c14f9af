"""DLSS frame generation's set-up. Once OptiScaler is routed to its host, upscaling depends on it too."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from d4r_base.paths import from_windows
from d4r_installer.checks.findings import INSTALL, REPAIR, Finding, finding
from d4r_installer.frames import FG_BACKEND, HOST_INI, KERNEL_CACHE, NEXT, SHIM, Frames
from d4r_installer.games.formats.pe import read_program
from d4r_installer.installation import Installation
from d4r_installer.sources.frame_generation import LITE_MODEL, is_translated
from d4r_installer.sources.releases.pins import STREAMLINE_FILES
from d4r_installer.transaction import hash_file
from d4r_runtime import config
from d4r_runtime.kinds import FG_HOST, INI, OPTISCALER_INI

_FIRST_WITH_LITE = (310, 9, 16)
_CHOOSE = "Run `d4r-install --frame-generation dlssg`, or set FrameGen.Enabled=false."

_Fault = tuple[str, str, str]  # a finding's id, message and file


def check(have: Installation) -> Iterator[Finding]:
    """A repair mends each of these, or takes frame generation out where it cannot work."""
    if not (frames := have.frames):
        return
    faults = list(_faults(have, frames))
    for id, message, name in faults:
        yield finding(id, message, name, remedy=REPAIR if have.managed else INSTALL)
    if frames.routed and not faults and _is_on(have, frames):
        yield finding("framegen.ready", "DLSS frame generation is set up")
    if not (frames.routed or faults) and have.optiscaler_value("FrameGen.Enabled").lower() == "true":
        for id, message, name in _streamline_faults(have, frames):
            yield finding(id, message, name, remedy=_CHOOSE)


def _is_on(have: Installation, frames: Frames) -> bool:
    """The Windows host takes any word but `off` for a yes, and so too a missing key."""
    backend = _value(have, FG_BACKEND).lower()
    return backend == "dlssg" or (frames.routed and frames.kind.system == "windows" and backend != "off")


def _faults(have: Installation, frames: Frames) -> Iterator[_Fault]:
    wanted = _is_on(have, frames)
    if not frames.routed:
        if wanted or (have.choices.frame_generation == "dlssg" and not frames.obstacle("dlssg")):
            yield "framegen.not-set-up", "DLSS frame generation is chosen, but not set up.", OPTISCALER_INI
        return
    for name in (FG_HOST, NEXT):
        if not frames.holds(name):
            message = f"DLSS is routed through {name}, which is missing: there is no DLSS."
            yield "framegen.no-host", message, name
    if have.digest(NEXT) not in (None, have.digest(SHIM)):
        yield "framegen.old-shim", f"{NEXT} is no copy of {SHIM}, so an earlier d4r runs in its place.", NEXT
    yield from _streamline_faults(have, frames)
    if wanted and frames.translator:
        yield from _model_faults(have, frames, _models(have, frames.translator.dlls))


def _streamline_faults(have: Installation, frames: Frames) -> Iterator[_Fault]:
    if have.optiscaler_value("FrameGen.FGOutput").lower() == "dlssg":
        for name in (f"{frames.streamline}/{member}" for member in STREAMLINE_FILES):
            if not from_windows(have.folder, name).is_file():
                yield "framegen.no-streamline", f"Frame generation needs {name}, which is missing.", name


def _models(have: Installation, usual: Mapping[str, str]) -> dict[str, Path]:
    """Upstream's tool can point the host at the game's own DLL."""
    models = {name: from_windows(have.folder, path) for name, path in usual.items()}
    if written := config.get_value(have.read(HOST_INI) or b"", "Host.FG"):
        models[LITE_MODEL] = from_windows(have.folder, written)
    return models


def _model_faults(have: Installation, frames: Frames, models: dict[str, Path]) -> Iterator[_Fault]:
    if missing := [have.name(path) for path in models.values() if not path.is_file()]:
        yield "framegen.no-model", f"Frame generation needs {missing[0]}, which is missing.", missing[0]
        return
    if not frames.family:
        return  # the GPU's own finding says why
    folder = _kernel_folder(have, frames.family)
    if not is_translated(folder, frames.family, list(map(hash_file, models.values()))):
        yield "framegen.no-kernels", f"{folder} lacks frame generation's kernels for this DLL and GPU.", INI
    model = _value(have, "FrameGeneration.Model").lower()
    if model == "lite" or (model != "full" and frames.family == "gfx11"):
        version = read_program(models[LITE_MODEL]).strings.get("FileVersion", "")
        if () < tuple(map(int, re.findall(r"\d+", version))) < _FIRST_WITH_LITE:
            name = have.name(models[LITE_MODEL])
            yield "framegen.old-model", f"{name} is version {version}, which has no lite model.", name


def _kernel_folder(have: Installation, family: str) -> Path:
    """The one that d4r.ini names, or else upstream's own."""
    if (written := _value(have, KERNEL_CACHE)).lower() not in ("", "auto"):
        return from_windows(have.root / "d4r", written)
    home = Path(os.environ.get("LOCALAPPDATA", ""), "d4r") if os.name == "nt" else Path.home() / ".cache"
    return home / ("nvxrt" if family == "gfx12" else f"nvxrt-{family}")


def _value(have: Installation, key: str) -> str:
    return config.get_value(have.text(INI), key) or ""
