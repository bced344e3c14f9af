"""Which GPU d4r is for. The installer, the checks and the runtime all ask here."""

import os
from dataclasses import dataclass
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_kernels.targets import TARGETS, Target, target_named
from d4r_runtime.gpu.cards import Gpu
from d4r_runtime.gpu.linux import sysfs_gpus
from d4r_runtime.gpu.windows import windows_gpus


@dataclass(frozen=True, slots=True)
class Detection:
    """The machine's AMD GPUs in HIP's order, and what a player should know about them."""

    gpus: tuple[Gpu, ...]
    notes: tuple[str, ...] = ()

    @property
    def chosen(self) -> Gpu | None:
        """The supported GPU that games would render on: a card before a built-in one, then the larger."""
        supported = [(gpu, gpu.target) for gpu in self.gpus if gpu.target]
        ranked = {gpu: (not target.integrated, gpu.simds, target.family) for gpu, target in supported}
        return max(ranked, key=ranked.__getitem__, default=None)

    @property
    def target(self) -> Target | None:
        """The chosen GPU's target."""
        return self.chosen.target if self.chosen else None

    def target_after(self, earlier: str | None) -> Target | None:
        """An earlier install's target holds while that GPU is there, or while none is."""
        holds = not self.target or any(gpu.architecture == earlier for gpu in self.gpus)
        return TARGETS[earlier] if earlier in TARGETS and holds else self.target

    def describe(self) -> str:
        """The chosen GPU and the others, as a phrase."""
        others = ", ".join(str(gpu) for gpu in self.gpus if gpu is not self.chosen)
        if not self.chosen:
            return f"no supported Radeon, only {others}" if others else "no Radeon found"
        return f"{self.chosen}, chosen over {others}" if others else str(self.chosen)


def detect_gpus() -> Detection:
    """Ask the system. `D4R_SYSFS` names another sysfs tree."""
    sysfs = os.environ.get("D4R_SYSFS")
    if os.name == "nt" and not sysfs:
        gpus, notes = windows_gpus()
        return Detection(tuple(gpus), tuple(notes))
    return Detection(tuple(sysfs_gpus(Path(sysfs or "/sys"))))


def choose_target(gfx: str | None) -> Target:
    """The target that `--gfx` names, or else the detected one."""
    if gfx:
        return target_named(gfx)
    detection = detect_gpus()
    if not detection.target:
        message = f"GPU detection: {detection.describe()}."
        raise D4rError(message, id="gpu.unknown", remedy="Name the target, as in --gfx gfx1101.")
    return detection.target
