"""The kernels and DLLs that a game's settings call for, and which of them it lacks."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from d4r_installer.planning.vendor import FSR_PAYLOAD
from d4r_installer.settings.installation import Installation
from d4r_kernels.targets import TARGETS, Target
from d4r_runtime import config
from d4r_runtime.game import Install
from d4r_runtime.gpu.selection import KernelSet, KernelSetInvalid, KernelSetMissing, select_kernels
from d4r_runtime.kinds import Role
from d4r_runtime.wording import cause_and_remedy

_KERNEL_KEYS = {"Kernels.PreferAccuracy", "Kernels.NativeFp8", "Kernels.NativeKernels", "Paths.NativeDir"}
_HOW_TO_GET: dict[Role, str] = {
    "denoiser": "`d4r-install --rr-backend fsr` downloads it.",
    "dlssd": "`d4r-install --repair` downloads it.",
}


class Shortfall(NamedTuple):
    kind: str
    serious: bool  # False where the game only runs more slowly, and the player asked for nothing more
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


def kernels_in_use(install: Installation, target: Target) -> KernelSet | Shortfall:
    choice = config.kernel_choice(install.ini, install.dialect, install.environ)
    if install.package and not choice.enabled:
        message = "NativeKernels is off, so the game translates every kernel, which is much slower."
        return Shortfall("off", False, message, "Run `d4r-config set Kernels.NativeKernels on`.")
    root = Install(install.folder, install.root, install.package).kernel_root()
    try:
        return select_kernels(root, target, choice.prefer_accuracy, choice.native_fp8)
    except KernelSetInvalid as error:
        return Shortfall("invalid", True, *cause_and_remedy(error))
    except KernelSetMissing as error:
        cause, remedy = cause_and_remedy(error)
    if not install.package:
        return Shortfall("missing", False, cause, f"Run `d4r-install --runtime-only --gfx {target.name}`.")
    if not install.package.translates:
        return Shortfall("missing", True, cause, remedy)
    served = any(path.lower().startswith(target.name) for path in root.files)
    message = f"{cause} The game translates NVIDIA's kernels instead, which is much slower."
    return Shortfall("missing", choice.prefer_accuracy and served, message, remedy)


def served_targets(install: Installation) -> list[Target]:
    """The GPUs that the release has a kernel folder for."""
    root = install.package.kernel_root if install.package else None
    return [target for target in TARGETS.values() if root and install.find(f"{root}/{target.name}")]


def dlls_in_use(install: Installation) -> dict[Role, Path]:
    """The vendors' files that the game will try to load, whether or not they are there."""
    if not (kind := install.package):
        return {}
    used: dict[Role, Path] = {
        "dlss": install.dll_location("dlss"),
        "ngx": install.path_setting("Paths.NgxCore", kind.destinations["ngx"]),
    }
    backend = config.rr_backend(install.ini, kind.dialect, install.environ)
    if backend == "fsr":
        used["denoiser"] = install.path_setting(
            "RayReconstruction.FsrDenoiser", kind.destinations["denoiser"]
        )
    elif backend == "dlss" and install.is_on("RayReconstruction.Enable"):
        used["dlssd"] = install.dll_location("dlssd")
    return used


def fsr_shortfall(install: Installation) -> Shortfall | None:
    """Before RDNA4, the Windows HIP package runs AMD's denoiser through libraries of its own."""
    if install.dialect != "hip" or install.setting("RayReconstruction.Backend") != "fsr":
        return None
    if all(map(install.find, FSR_PAYLOAD)) or (install.target and install.target.family == "RDNA4"):
        return None
    message = "The fsr back end needs the libraries in d4r/fsr on this GPU, and they are not there."
    return Shortfall("no-fsr", True, message, "Install a release that has them, or choose another back end.")


def lacking(install: Installation, keys: Iterable[str]) -> list[str]:
    """What the game is missing for these options, as they are now set, and how to get it."""
    keys = set(keys)
    found = list(_lacking_kernels(install, keys)) if keys & _KERNEL_KEYS else []
    if any(key.startswith("RayReconstruction.") or key == "Paths.NgxCore" for key in keys):
        found += _lacking_denoiser(install)
    return found


def _lacking_kernels(install: Installation, keys: set[str]) -> Iterator[str]:
    # With no GPU to go by, a setting is unusable if it is so for every GPU that the release serves.
    results = [
        kernels_in_use(install, target)
        for target in ([install.target] if install.target else served_targets(install))
    ]
    sets = [result for result in results if isinstance(result, KernelSet)]
    if results and not sets:
        yield str(results[0])
    elif (
        install.target
        and "Kernels.NativeFp8" in keys
        and install.is_on("Kernels.NativeFp8")
        and not sets[0].fp8
    ):
        if install.target.has_fp8:
            yield f"There are no FP8 kernels for {install.target.name}. Install a release that has them."
        else:
            yield f"{install.target.name} has no FP8 instructions, so NativeFp8 does nothing here."


def _lacking_denoiser(install: Installation) -> Iterator[str]:
    wanted = dlls_in_use(install)
    backend = config.rr_backend(install.ini, install.dialect, install.environ)
    if install.package and backend == "dlss":
        wanted["dlssd"] = install.dll_location("dlssd")
    for role, path in wanted.items():
        if not path.is_file():
            usual = _HOW_TO_GET.get(role, _HOW_TO_GET["dlssd"])
            step = usual if path == install.dll_location(role) else "Correct the path, or unset it."
            yield f"{install.name_of(path)} is missing. {step}"
    if shortfall := fsr_shortfall(install):
        yield str(shortfall)
    model = install.rr_model
    if backend == "native" and not (model / "rr.txt").is_file():
        yield f"{install.name_of(model)} holds no model. `d4r-install --rr-preset D --enable-rr` builds one."
