"""The GPU and its kernels, what the system must provide, and the variables that a launcher inherits."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.checks.files import release_remedy
from d4r_installer.checks.findings import Finding, OwnRemedy, Remedy, finding
from d4r_installer.games.formats.elf import dotted, needed_versions, newest_glibc
from d4r_installer.installation import Installation
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import TARGETS, Target
from d4r_runtime import config
from d4r_runtime.game import Install
from d4r_runtime.gpu.environment import environment_warnings
from d4r_runtime.gpu.selection import (
    SET_MANIFEST,
    KernelSet,
    KernelSetInvalid,
    KernelSetMissing,
    select_kernels,
)
from d4r_runtime.kinds import BUNDLED_KERNELS, HOST_SYSTEM, INI

_LISTED_KERNEL = re.compile(rb"^\s*(\w+)[ \t]+[0-9a-fA-F]+\b", re.MULTILINE)
_HIP_TESTED = "gfx1201"
_HIP = "libamdhip64.so.7"
_HIP_FOLDERS = ("/opt/rocm/lib", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")
_LIBRARIES = ("nvcuda.dll", "zluda/*.so*", "rocm/lib/*", "fg/dlssg/layer/*.so")
_FATAL_FOR_HIP_PACKAGE = ("HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_0")


def gpu(have: Installation) -> Iterator[Finding]:
    """Which GPU the other checks are about."""
    detection, target = have.detection, have.target
    for text in detection.notes:
        yield finding("gpu.driver", text)
    if detection.chosen:
        picked = next((gpu for gpu in (detection.chosen, *detection.gpus) if gpu.target == target), None)
        if others := ", ".join(str(gpu) for gpu in detection.gpus if gpu is not picked):
            checked = picked or (target and target.name)
            message = f"Checked for {checked}, not {others}. The game uses whichever GPU it renders on."
            yield finding("gpu.several", message)
        else:
            yield finding("gpu.found", str(picked))
    elif detection.gpus:
        yield finding("gpu.unsupported", f"This machine has {detection.describe()}.")
    else:
        effect = f"the kernels were checked for {target.name}" if target else "no kernel set was selected"
        yield finding("gpu.none", f"No Radeon was found, so {effect}.")


def kernel_set(have: Installation) -> Iterator[Finding]:
    """The set that the settings select."""
    if have.damaged(_kernel_folder(have)):
        return  # a damaged file has its own finding, and a repair
    if not have.target:
        # With no GPU to select for, and no receipt to vouch for the files, every set is looked at.
        results = [] if have.complete else [_select(have, target) for target in _served(have)]
        yield from (
            found for found in results if isinstance(found, Finding) and found.id == "kernels.invalid"
        )
    elif isinstance(used := _select(have, have.target), Finding):
        yield used
    else:
        findings = [*_unlisted(have, used), *_per_gpu_files(have, have.target)] if have.package else []
        yield from findings
        if all(found.severity != "problem" for found in findings):
            yield finding("kernels.selected", f"Kernels: {used}", have.name(used.directory))


def lacking_kernels(have: Installation, keys: Collection[str]) -> Iterator[Finding]:
    """With no GPU to go by, a setting is unusable if it is so for every GPU that the release serves."""
    results = [_select(have, target) for target in ([have.target] if have.target else _served(have))]
    sets = [result for result in results if isinstance(result, KernelSet)]
    wants_fp8 = "kernels.nativefp8" in keys and have.settings["Kernels.NativeFp8"].enabled
    if not sets:
        yield from [result for result in results if isinstance(result, Finding)][:1]
    elif have.target and wants_fp8 and not sets[0].fp8:
        cause = "kernels in this release" if have.target.has_fp8 else "instructions"
        message = f"{have.target.name} has no FP8 {cause}, so NativeFp8 does nothing here."
        yield finding("kernels.missing", message, mild=True)


def system(have: Installation) -> Iterator[Finding]:
    """The package is for this system, whose C library is new enough."""
    if have.kind.system != HOST_SYSTEM:
        message = f"This is the {have.kind.title} package, and this machine runs {HOST_SYSTEM.title()}."
        yield finding("host.other-system", message)
    elif (present := host_glibc()) and (folder := have.find("d4r")):
        for path in sorted(path for pattern in _LIBRARIES for path in folder.glob(pattern) if path.is_file()):
            if (needed := needed_glibc(path)) > present:
                name = have.name(path)
                message = f"{name} needs glibc {dotted(needed)}, and this system has {dotted(present)}."
                yield finding("host.glibc", message, name)


def compute_device(have: Installation) -> Iterator[Finding]:
    """HIP reaches the GPU through /dev/kfd."""
    # /dev lies beside /sys, so a sysfs root that was captured elsewhere never meets this machine's devices.
    devices = Path(os.environ.get("D4R_SYSFS") or "/sys").parent / "dev"
    if HOST_SYSTEM != "linux" or not have.detection.chosen or not devices.is_dir():
        return
    if not (device := devices / "kfd").exists():
        yield finding("host.no-kfd", f"{device} does not exist, so HIP cannot reach the GPU.")
    elif not os.access(device, os.R_OK | os.W_OK):
        yield finding("host.kfd-access", f"You may not open {device}, so HIP cannot reach the GPU.")


def system_hip(have: Installation) -> Iterator[Finding]:
    """The system must have a HIP runtime, unless the package brings one."""
    if have.kind.system != HOST_SYSTEM:
        return
    if have.kind.driver_hip:
        yield from _driver_hip(have, have.kind.driver_hip)
    elif HOST_SYSTEM == "linux":
        yield from _rocm(have)


def model(have: Installation) -> Iterator[Finding]:
    """RDNA2 has no matrix instructions, and so no native kernels for models L and M."""
    chosen, target = have.setting("DLSS.Model"), have.target
    if not target or target.family != "RDNA2" or chosen not in ("L", "M"):
        return
    crashes = have.kind.crashing_models.get(target.family) == chosen
    effect = "takes seconds for a frame, and crashes" if crashes else "is very slow, or is replaced by K"
    message = f"On {target.family}, model {chosen} {effect}."
    yield finding("gpu.unfit-model", message, have.ini_name(INI), mild=not crashes)


def gpu_variables(have: Installation) -> Iterator[Finding]:
    """Those that mislead HIP."""
    detection = have.detection
    for variable, message, hidden in environment_warnings(detection.gpus, have.environ):
        if variable.startswith("HSA_"):
            fatal = have.dialect == "hip" and variable in _FATAL_FOR_HIP_PACKAGE
            effect = " This package turns DLSS off when it is set." if fatal else ""
            yield finding("env.false-target", message + effect, mild=not fatal)
        else:
            hides_ours = detection.target is not None and detection.target in (gpu.target for gpu in hidden)
            yield finding("env.hidden-gpu", message, mild=not hides_ours)


def d4r_variables(have: Installation) -> Iterator[Finding]:
    """Those that d4r itself reads."""
    forced = have.environ.get("D4R_GPU_ARCH")
    if have.dialect == "hip":
        if have.environ.get("D4R_HIP_ROOT"):
            message = "D4R_HIP_ROOT is set, so d4r ignores d4r.ini and skips its own start-up."
            yield finding("env.developer-mode", message)
    elif forced and have.target and forced != have.target.name:
        message = f"D4R_GPU_ARCH={forced} is not {have.target.name}, which turns the native kernels off."
        yield finding("env.wrong-arch", message)
    yield from overrides(have)


def overrides(have: Installation, keys: Collection[str] | None = None) -> Iterator[Finding]:
    """The variables that have the last word over d4r.ini, or over these lower-case keys of it."""
    in_file = config.effective_values(have.ini() or b"", have.dialect)
    for key, setting in have.settings.items():
        if setting.value != in_file[key] and (keys is None or key.lower() in keys):
            message = f"{key} is {setting.value}, not {in_file[key]}: {setting.note}"
            yield finding("env.override", message, have.ini_name(INI))


def host_glibc() -> tuple[int, ...]:
    """Empty where the C library is another."""
    try:
        return newest_glibc(os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (AttributeError, OSError, ValueError):
        return ()


def needed_glibc(path: Path) -> tuple[int, ...]:
    """The newest version that an ELF file names among its needs; empty for any other file."""
    with path.open("rb") as file:
        return newest_glibc(needed_versions(file))


def _driver_hip(have: Installation, library: str) -> Iterator[Finding]:
    gpu = have.detection.chosen
    # A GPU that D4R_SYSFS describes is not this machine's, so it has no driver here.
    if not gpu or os.environ.get("D4R_SYSFS"):
        return
    if not find(Path(os.environ.get("SYSTEMROOT", r"C:\Windows")), f"System32/{library}"):
        yield finding("host.no-hip", f"System32 has no {library}, which comes with AMD's driver.")
    elif gpu.listed_by not in (None, library):
        yield finding("host.no-hip", f"This package loads {library}, but only {gpu.listed_by} sees {gpu}.")


def _rocm(have: Installation) -> Iterator[Finding]:
    chosen, own = have.setting("Paths.RocmDir"), have.name(f"d4r/rocm/lib/{_HIP}")
    if chosen == "auto" and have.expected(own):
        return  # should the release's be damaged, that has its own finding
    rocm = have.root / "d4r/rocm" if chosen == "auto" else Path(os.path.expanduser(chosen))
    if find(rocm, f"lib/{_HIP}") or any(Path(folder, _HIP).is_file() for folder in _HIP_FOLDERS):
        return
    message = f"There is no {_HIP} in {rocm / 'lib'} or the system's folders."
    remedy: Remedy = "Unset Paths.RocmDir."
    if chosen == "auto" and have.find("d4r/rocm"):
        remedy = release_remedy(have)
    elif chosen == "auto":
        message = "This release brings no ROCm, and the system has no ROCm 7."
        remedy = "Update the game to a newer release, or install ROCm 7."
    yield finding("host.no-hip", message, remedy=remedy)


def _kernel_folder(have: Installation) -> str:
    return have.name(have.package.kernel_root if have.package else BUNDLED_KERNELS)


def _served(have: Installation) -> list[Target]:
    """The GPUs that the release has a kernel folder for."""
    return [
        target
        for target in TARGETS.values()
        if have.package and have.find(f"{have.kind.kernel_root}/{target.name}")
    ]


def _select(have: Installation, target: Target) -> KernelSet | Finding:
    choice, folder = config.kernel_choice(have.ini() or b"", have.dialect, have.environ), _kernel_folder(have)
    if have.package and not choice.enabled:
        message = "NativeKernels is off, so the game translates every kernel, which is much slower."
        return finding("kernels.off", message, folder)
    root = Install(have.folder, have.root, have.package).kernel_root()
    try:
        return select_kernels(root, target, choice.prefer_accuracy, choice.native_fp8)
    except KernelSetInvalid as error:
        return finding("kernels.invalid", error.message, folder, remedy=error.remedy)
    except KernelSetMissing as error:
        message, mild = error.message, False
        remedy: Remedy = error.remedy
    if not have.package:
        remedy, mild = OwnRemedy("install", f"Run `d4r-install --runtime-only --gfx {target.name}`."), True
    elif have.kind.translates:
        message += " The game translates NVIDIA's kernels instead, which is much slower."
        mild = not (
            choice.prefer_accuracy and any(path.lower().startswith(target.name) for path in root.files)
        )
    return finding("kernels.missing", message, folder, remedy=remedy, mild=mild)


def _unlisted(have: Installation, used: KernelSet) -> Iterator[Finding]:
    """The game serves an object only under a name that the folder's manifest lists."""
    path = find(used.directory, SET_MANIFEST)
    if path is None and used.mode == "accuracy":
        return  # such a set is served unchecked
    listed = {name.decode().lower() for name in _LISTED_KERNEL.findall(path.read_bytes() if path else b"")}
    layers = [name for name in used.objects if name.startswith("dltss_pwin_") or name.endswith("_4x4")]
    if unlisted := [name for name in layers if name not in listed]:
        name = have.name(used.directory / SET_MANIFEST)
        state = f"does not list {unlisted[0]}" if path else "is missing"
        message = f"{name} {state}, so the game does not use {len(unlisted)} of the set's kernels."
        yield finding("kernels.unlisted", message, name, mild=have.complete and have.kind.translates)


def _per_gpu_files(have: Installation, target: Target) -> Iterator[Finding]:
    remedy = f"Install a release that is built for {target.name}."
    for name in (pattern.format(target.name) for pattern in have.kind.per_gpu):
        if have.damaged(name):
            continue
        if not (path := have.find(name)):
            message = f"{name} is missing, so DLSS cannot start on this GPU."
            yield finding("kernels.no-build", message, name, remedy=remedy)
        elif name.endswith(".hsaco") and not _is_for(path, target):
            yield finding(
                "kernels.invalid", f"{name} is no code object for {target.name}.", name, remedy=remedy
            )
    if have.kind.per_gpu and target.name != _HIP_TESTED:
        yield finding("gpu.little-tested", f"This package has had little or no testing on {target.name}.")


def _is_for(path: Path, target: Target) -> bool:
    try:
        return read_code_object(path.read_bytes(), path.name).target == target
    except D4rError:
        return False
