"""The whole job in a scratch game: install, configure, check, and run the deployed runtime."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError
from d4r_base.progress import Progress, Step
from d4r_base.userdirs import cache_dir
from d4r_installer.actions.runner import Result, install_dependencies, uninstall
from d4r_installer.checks import Finding, check_game
from d4r_installer.desired.options import Options
from d4r_installer.games.game import Game
from d4r_runtime.engine.still.scene import draw_scene
from d4r_runtime.engine.temporal.frame_lists import write_frame_list
from d4r_runtime.engine.temporal.scene import generated_frame
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.kinds import RUNTIME

_EXE = "DemoGame.exe"
_EXE_CONTENT = b"This is no program. It marks the scratch game of `d4r-install --demo`.\n"
_WITHOUT_RADEON = "gfx1101"
_NO_GPU = ("--backend", "cpu")  # a Radeon without HIP must not fail a demo; --self-test is for that
# The scratch game is all ours, and the reference takes several times as long to round as accuracy mode does.
_WRITING = (*_NO_GPU, "--overwrite", "--no-accuracy")
_SCENE_SIZE = (320, 180)
_RENDER, _OUTPUT, _FRAMES = (256, 144), (512, 288), 8


@dataclass(frozen=True, slots=True)
class Demo:
    installed: Result
    findings: list[Finding]
    launcher: Path
    selection: dict[str, Any]  # these four are the JSON replies of the deployed `d4r-run`
    self_test: dict[str, Any]
    upscale: dict[str, Any]
    replay: dict[str, Any]
    picture: Path


def run_demo(folder: Path | None, gfx: str | None, progress: Progress) -> Demo:
    """Needs no network, GPU or release. Its backups are kept apart, so `--all` never meets this game."""
    game = _scratch_game((folder or cache_dir() / "demo" / "game").absolute())
    detected = detect_gpus().target
    gfx = gfx or (detected.name if detected and detected.buildable else _WITHOUT_RADEON)
    options = Options(
        runtime_only=True,
        gfx=gfx,
        prefer_accuracy=True,
        settings={"DLSS.Model": "K"},
        backup_root=cache_dir() / "demo" / "backups",
    )
    uninstall(game, Options(purge=True), progress=progress)  # what an earlier demo left
    installed = install_dependencies(game, options=options, progress=progress)
    findings = check_game(game, gfx=gfx, progress=progress)

    launcher = next((game.folder / RUNTIME).glob("d4r-run*"))
    frame, upscaled = game.folder / "frame.png", game.folder / "upscaled.png"
    picture = game.folder / "bicubic-and-open-model.png"
    draw_scene(*_SCENE_SIZE).save(frame)

    def run(label: str, *words: str | Path) -> dict[str, Any]:
        progress(Step(label, 0, 1))
        reply = _run_json(launcher, *words, "--gfx", gfx)
        progress(Step(label, 1, 1))
        return reply

    selection = run("Selecting kernels", "select")
    self_test = run("Running the K network", "selftest", "--preset", "K", *_NO_GPU)
    upscale = run(
        "Upscaling a picture", "upscale", frame, "-o", upscaled, "--side-by-side", picture, *_WRITING
    )
    frames = (generated_frame(number, _RENDER) for number in range(_FRAMES))
    listed = write_frame_list(game.folder / "frames", _OUTPUT, frames)
    replay = run(
        "Replaying frames through the engine", "replay", listed, "-o", game.folder / "replayed", *_WRITING
    )
    return Demo(installed, findings, launcher, selection, self_test, upscale, replay, picture)


def _scratch_game(folder: Path) -> Game:
    exe = folder / _EXE
    if folder.exists() and not (folder.is_dir() and (not os.listdir(folder) or _is_ours(exe))):
        raise D4rError(
            f"{folder} is already in use.", id="demo.folder", remedy="Give the demo a new or empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    exe.write_bytes(_EXE_CONTENT)
    return Game("Demo Game", folder, folder, exe)


def _is_ours(exe: Path) -> bool:
    return exe.is_file() and exe.stat().st_size == len(_EXE_CONTENT) and exe.read_bytes() == _EXE_CONTENT


def _run_json(launcher: Path, *words: str | Path) -> dict[str, Any]:
    ran = subprocess.run([launcher, *words, "--json"], capture_output=True, stdin=subprocess.DEVNULL)
    try:
        reply: dict[str, Any] = json.loads(ran.stdout)
    except ValueError:
        reply = {"error": ran.stderr.decode(errors="replace").strip()}
    if "error" in reply:
        raise D4rError(
            f"`{launcher} {words[0]}` failed: {reply['error']}",
            id="demo.failed",
            remedy="Run that command to see more.",
        )
    return reply
