"""Runs a builder on a scratch copy of its release, where it cannot disturb a game."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from d4r_base.errors import D4rError
from d4r_installer.sources.downloads.programs import run_program
from d4r_installer.sources.models import products
from d4r_installer.sources.models.plan import RR_FOLDER, RR_PYTHON, Builder
from d4r_installer.sources.models.store import write_files
from d4r_installer.sources.releases.manifests import RR_TOOLS, read_manifests
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction.content import Content
from d4r_runtime.kinds import Role

TIME_LIMIT = 2 * 3600.0
"""Seconds for one builder. Each sets shorter limits on its own steps."""

_VALIDATOR = "d4r/tools/models/model_tools.py"
_PROGRAM_FOLDERS = ("d4r/tools/models/bin/", RR_PYTHON)


def inputs(builder: Builder, release: Release, dlls: Mapping[Role, Content]) -> dict[str, Content]:
    """What the builder is given, by path from the package root."""
    destinations = release.kind.destinations
    fetched = {destinations[role]: content for role, content in dlls.items()}
    if not builder.rr_preset:
        # Upscaling models are captured from a rendered frame, which takes the whole runtime.
        unneeded = ("optiscaler", (release.proxy or "optiscaler").lower())
        return {
            name: file for name, file in release.files.items() if not name.lower().startswith(unneeded)
        } | fetched
    tools = read_manifests(release.read, str(release.source))[RR_TOOLS].digests
    wanted = {name: fetched.get(name) or release.find(name) for name in (*tools, destinations["dlssd"])}
    return {name: content for name, content in wanted.items() if content}


def lay_out(root: Path, files: Mapping[str, Content]) -> None:
    """A release that was zipped again on Windows has lost its execute bits."""
    programs = {
        name: replace(file, mode=0o755) for name, file in files.items() if name.startswith(_PROGRAM_FOLDERS)
    }
    write_files(root, {**files, **programs})


@dataclass(frozen=True, slots=True)
class Workshop:
    root: Path
    log: IO[bytes]
    tick: Callable[[], None]

    def build(self, builder: Builder, release: Release) -> dict[str, Content]:
        """The builder's validated products, by their paths in a game."""
        script = self.root / builder.script
        if builder.rr_preset:
            output = self.root / RR_FOLDER / "recipe" / "build" / builder.name
            dll = self.root / release.kind.destinations["dlssd"]
            arguments: list[str | Path] = ["--dll", dll, *builder.arguments, "--output", output, "--reuse"]
            self._run([self.root / RR_PYTHON, script, *arguments])
            return products.rr_model(output, builder.rr_preset)
        self._run(
            [_bash() if script.suffix == ".sh" else _python(), script, *builder.arguments, self.root / "d4r"]
        )
        engine = self.root / products.ENGINE
        models = sorted(listing.parent for listing in engine.glob(f"*/{products.ENGINE_LISTING}"))
        if not models:
            raise D4rError("the builder made no model")
        files = {name: content for model in models for name, content in products.engine_model(model).items()}
        if release.find(_VALIDATOR):
            self._run(
                [_python(), self.root / _VALIDATOR, "validate", engine, *(model.name for model in models)]
            )
        return files

    def _run(self, command: Sequence[str | Path]) -> None:
        variables = {
            # The builders keep a cache and failed builds of their own. Here both go with the scratch copy.
            "D4R_CACHE_DIR": str(self.root / "cache"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
        }
        if not getattr(sys, "frozen", False):
            # The Linux builder looks for a python3 that has NumPy, as ours does.
            variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        self.log.write(f"> {' '.join(map(str, command))}\n".encode(errors="replace"))
        code = run_program(command, self.log, self.log, TIME_LIMIT, self.tick, self.root, variables)
        if code != 0:
            raise D4rError(f"{Path(command[1]).name} ended with exit code {code}")


def _bash() -> str:
    return _installed(("bash",), "bash")


def _python() -> str:
    if not getattr(sys, "frozen", False):
        return sys.executable
    return _installed(
        ("py", "python") if os.name == "nt" else ("python3",), "Python 3.11 or later with NumPy"
    )


def _installed(names: Sequence[str], what: str) -> str:
    found = next((path for path in map(shutil.which, names) if path and os.path.isabs(path)), None)
    if not found:
        raise D4rError(f"the builder needs {what}, which is not installed")
    return found
