"""What the machine must provide: the compute device, a new enough glibc and a HIP runtime."""

import os
from collections.abc import Iterator
from pathlib import Path

from d4r_base.paths import find
from d4r_installer.checks.finding import Finding, note, problem
from d4r_installer.checks.glibc import Version, host_glibc, needed_glibc
from d4r_installer.checks.inspection import Inspection
from d4r_runtime.kinds import HOST_SYSTEM

_HIP = "libamdhip64.so.7"
_HIP_FOLDERS = ("/opt/rocm/lib", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")
_LIBRARIES = ("nvcuda.dll", "zluda/*.so*", "rocm/lib/*", "fg/dlssg/layer/*.so")


def system(install: Inspection) -> Iterator[Finding]:
    if install.kind.system != HOST_SYSTEM:
        message = f"This is the {install.kind.title} package, and this machine runs {HOST_SYSTEM.title()}."
        yield note(
            "host.other-system", message, f"To play here, install a release for {HOST_SYSTEM.title()}."
        )


def compute_device(install: Inspection) -> Iterator[Finding]:
    # /dev lies beside /sys, so a sysfs root that was captured elsewhere never meets this machine's devices.
    devices = Path(os.environ.get("D4R_SYSFS") or "/sys").parent / "dev"
    if HOST_SYSTEM != "linux" or not install.detection.chosen or not devices.is_dir():
        return
    if not (device := devices / "kfd").exists():
        remedy = "Use a kernel with amdgpu's compute driver; in a container or sandbox, pass the device in."
        yield problem("host.no-kfd", f"{device} does not exist, so HIP cannot reach the GPU.", remedy)
    elif not os.access(device, os.R_OK | os.W_OK):
        remedy = (
            "Join the group that owns it, usually with `sudo usermod -aG render $USER`, then log in again."
        )
        yield problem("host.kfd-access", f"You may not open {device}, so HIP cannot reach the GPU.", remedy)


def c_library(install: Inspection) -> Iterator[Finding]:
    folder, present = install.find("d4r"), host_glibc()
    if install.kind.system != "linux" or not folder or not present:
        return
    for path in sorted(path for pattern in _LIBRARIES for path in folder.glob(pattern) if path.is_file()):
        if (needed := needed_glibc(path)) > present:
            name = install.name_of(path)
            message = f"{name} needs glibc {_dotted(needed)}, and this system has {_dotted(present)}."
            yield problem("host.glibc", message, "Install a newer d4r release, or update the system.", name)


def hip_runtime(install: Inspection) -> Iterator[Finding]:
    if install.kind.system != HOST_SYSTEM:
        return
    if (library := install.kind.driver_hip) and install.detection.chosen:
        # A GPU that D4R_SYSFS describes is not this machine's, so it has no driver here.
        if not os.environ.get("D4R_SYSFS") and not find(_windows_folder(), f"System32/{library}"):
            message = f"System32 has no {library}, the HIP runtime that comes with AMD's driver."
            yield problem("host.no-hip", message, "Install the current Adrenalin driver.")
    elif HOST_SYSTEM == "linux" and not install.survey.under(install.relative("d4r/rocm")):
        chosen = install.setting("Paths.RocmDir")
        own = install.find("d4r/rocm") if chosen == "auto" else Path(os.path.expanduser(chosen))
        folders = [*([own / "lib"] if own else []), *map(Path, _HIP_FOLDERS)]
        if not any((folder / _HIP).is_file() for folder in folders):
            remedy = install.release_remedy if chosen == "auto" else "Run `d4r-config unset Paths.RocmDir`."
            yield problem(
                "host.no-hip", f"There is no {_HIP} in {folders[0]} or the system's folders.", remedy
            )


def _windows_folder() -> Path:
    return Path(os.environ.get("SYSTEMROOT", r"C:\Windows"))


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
