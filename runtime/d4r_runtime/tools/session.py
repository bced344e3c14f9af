"""Turns the shared flags into a back end, a device and the code to run on it."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from d4r_base.errors import D4rError, UsageError
from d4r_base.paths import find
from d4r_base.progress import Progress, silent
from d4r_kernels.build import compile_units
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.sets import KERNEL_NAMES
from d4r_kernels.targets import TARGETS, Mode, Preset, Target, target_named
from d4r_kernels.toolchain import compiler_available
from d4r_kernels.units import Tiling, Unit
from d4r_runtime import config
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.device import Device
from d4r_runtime.driver.hip import NO_GAME, GamePlaces
from d4r_runtime.game import choose_kernels, install_in, refuse_interrupted
from d4r_runtime.gpu.detection import detect_gpus
from d4r_runtime.gpu.selection import KernelSet
from d4r_runtime.network.hipnet import directory_of
from d4r_runtime.network.plans import Plan
from d4r_runtime.network.programs import Kernels, model_kernels
from d4r_runtime.network.tuning import recall, tuning_key
from d4r_runtime.network.verification import Build, build_of
from d4r_runtime.tools.options import Backend, Options

_SIMULATED_BY_DEFAULT = TARGETS["gfx1101"]


@dataclass(frozen=True, slots=True)
class Code:
    """The kernels that will run, and where they come from."""

    kernels: Kernels = field(repr=False)
    build: Build
    origin: str  # release, bundled, folder or model
    directory: Path | None = None  # None: compiled on demand
    tuned: bool = False

    def __str__(self) -> str:
        parts = [f"{self.origin} {self.build.mode} kernels"]
        if self.build.fp8:
            parts.append("with FP8")
        if self.tuned:
            parts.append("tuned")
        return ", ".join([*parts, f"from {self.directory or 'source'}"])

    def data(self) -> dict[str, Any]:
        place = str(self.directory) if self.directory else None
        mode, fp8 = self.build.mode, self.build.fp8
        return {"mode": mode, "fp8": fp8, "origin": self.origin, "directory": place, "tuned": self.tuned}


class Session:
    """Nothing is built or opened until it is asked for, and what is opened lives until `stack` closes."""

    def __init__(self, stack: ExitStack, options: Options, progress: Progress = silent) -> None:
        self.stack = stack
        self.options = options
        self.progress = progress
        self.game = options.game_folder
        self.install = install_in(self.game, even_damaged=True) if self.game else None
        if self.install:
            refuse_interrupted(self.install)
        self.detection = detect_gpus()
        self.backend: Backend = options.backend or ("hip" if self.detection.target else "cpu")
        self.target = self._choose_target()

    def _choose_target(self) -> Target | None:
        named = target_named(self.options.gfx) if self.options.gfx else None
        if self.backend == "cuda":
            if named or self.options.kernels not in (None, "bundled"):
                raise UsageError(
                    "The cuda back end runs our source, built for NVIDIA.",
                    id="options.conflict",
                    remedy="Drop --gfx and --kernels.",
                )
            return None
        target = named or self.detection.target
        if self.backend == "hip" and not target:
            raise D4rError(
                f"The hip back end needs a Radeon: {self.detection.describe()}.",
                id="gpu.none",
                remedy="Use --backend sim or cpu, or name the target with --gfx.",
            )
        return target or (_SIMULATED_BY_DEFAULT if self.backend == "sim" else None)

    @property
    def on_gpu(self) -> bool:
        return self.backend in ("hip", "cuda")

    @cached_property
    def device(self) -> Device | None:
        if self.backend == "cpu":
            return None
        return self.stack.enter_context(open_device(self.backend, self.target, game=self._game_places()))

    def _game_places(self) -> GamePlaces:
        install = self.install
        if not (install and install.kind):
            return NO_GAME
        if install.kind.system == "linux" and install.ini.is_file():
            rocm = config.effective(install.ini.read_bytes(), "shim", "Paths.RocmDir", os.environ).value
            if rocm != "auto":
                return GamePlaces(install.root, Path(os.path.expanduser(rocm)))
        return GamePlaces(install.root)

    @cached_property
    def kernel_set(self) -> KernelSet | None:
        """The selected set, or None where there is none to select and the source is compiled on demand."""
        options = self.options
        on_disk = self.game or options.kernels not in (None, "bundled") or getattr(sys, "frozen", False)
        if not (self.target and on_disk):
            return None
        return choose_kernels(
            self.game, self.target, options.kernels, options.accuracy, options.fp8, self.progress
        )

    @property
    def build(self) -> Build:
        """The arithmetic that the flags, or else `d4r.ini` and the environment, ask of our own source."""
        choice = (
            self.install.kernel_choice() if self.install else config.kernel_choice(b"", "shim", os.environ)
        )
        accuracy = choice.prefer_accuracy if self.options.accuracy is None else self.options.accuracy
        fp8 = choice.native_fp8 if self.options.fp8 is None else self.options.fp8
        fp8 = fp8 and bool(self.target and self.target.has_fp8)
        return build_of(self.target, "accuracy" if accuracy else "fast", fp8, ours=True)

    @property
    def exact(self) -> bool:
        """Whether accuracy mode is asked for, which the NumPy reference follows too."""
        return self.build.mode == "accuracy"

    def code(
        self,
        preset: Preset,
        layers: Iterable[str] | None = None,
        plan: Plan | None = None,
        *,
        selected: bool = False,
    ) -> Code:
        """Some or all of a preset's kernels. With a plan, ours take the tilings that `tune` found for it.

        A named model's own objects come first, unless `selected` asks for the set that selection gives.
        """
        if self.target and preset not in self.target.presets:
            raise D4rError(
                f"Preset {preset} needs matrix instructions, which {self.target.name} lacks.",
                id="kernels.no-matrix-units",
                remedy="Use K.",
            )
        names = {layer: KERNEL_NAMES[preset][layer] for layer in layers or KERNEL_NAMES[preset]}
        if not selected and (code := self._model_code(preset)):
            return code
        if chosen := self.kernel_set:
            kernels = {name: chosen.objects[name].read_bytes() for name in names.values()}
            code = self._from_disk(kernels, chosen.mode, chosen.fp8, chosen.origin, chosen.directory)
        else:
            code = Code(self.compile(preset, dict.fromkeys(names), self.build), self.build, "bundled")
        return self._tuned(code, plan) if plan and code.origin == "bundled" else code

    def _tuned(self, code: Code, plan: Plan) -> Code:
        if self.options.untuned or not (self.device and compiler_available()):
            return code
        if not (fastest := recall(tuning_key(self.device, plan, code.build), plan.preset, self.target)):
            return code
        return replace(
            code, kernels={**code.kernels, **self.compile(plan.preset, fastest, code.build)}, tuned=True
        )

    def kernels(self, preset: Preset, plan: Plan | None = None, *, selected: bool = False) -> Kernels:
        """A preset's code, ready for `HipNetwork`."""
        kernels = self.code(preset, plan=plan, selected=selected).kernels
        if self.device:
            self.device.prepare(kernels.values(), self.progress)
        return kernels

    def compile(self, preset: Preset, tilings: Mapping[str, Tiling | None], build: Build) -> dict[str, bytes]:
        units = [
            Unit(preset, layer, self.target, build.mode, build.fp8, each) for layer, each in tilings.items()
        ]
        label = f"Building {preset} kernels for {self.target.name if self.target else 'NVIDIA'}"
        return {unit.name: code for unit, code in compile_units(units, label, self.progress).items()}

    def _model_code(self, preset: Preset) -> Code | None:
        """A model directory's own objects come first, unless --kernels names others."""
        if self.options.kernels or not (self.options.model and self.target):
            return None
        directory = directory_of(Path(self.options.model))
        if not find(directory, "hip"):
            return None
        mode: Mode = "accuracy" if self.options.accuracy else "fast"
        folder = "hip-accuracy" if self.options.accuracy else "hip"
        return self._from_disk(
            model_kernels(directory, preset, folder), mode, False, "model", directory / folder
        )

    def _from_disk(self, kernels: Kernels, mode: Mode, fp8: bool, origin: str, directory: Path) -> Code:
        name, first = next(iter(kernels.items()))
        declared = read_code_object(first, f"{name}.hsaco").mode
        return Code(kernels, build_of(self.target, declared or mode, fp8, bool(declared)), origin, directory)

    def describe(self) -> str:
        """What ran, and so what a result does and does not show."""
        if self.backend == "cpu":
            return "the NumPy reference on the CPU; no GPU was tested"
        if self.backend == "sim":
            assert self.target
            return f"the kernels' source on the {self.target.name} simulator; no GPU was tested"
        assert self.device
        gpu = f"{self.device.name} ({self.device.architecture})"
        return f"{gpu} through HIP" if self.backend == "hip" else f"{gpu} through CUDA; no Radeon was tested"

    def data(self) -> dict[str, Any]:
        target = self.target.name if self.target else None
        return {"backend": self.backend, "target": target, "ran_on": self.describe()}


@contextmanager
def open_session(options: Options | argparse.Namespace, progress: Progress = silent) -> Iterator[Session]:
    with ExitStack() as stack:
        yield Session(stack, options if isinstance(options, Options) else Options.parsed(options), progress)
