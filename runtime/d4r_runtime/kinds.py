"""Upstream's kinds of package. What differs between them is in this table, or follows from their dialect.

It lives in the runtime because a deployed `d4r-run` must recognise the package around it.
Paths are relative to the package root: the exe's folder, or OptiScaler's plugin folder for an add-on.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from d4r_base.paths import find

Dialect = Literal["shim", "hip"]
System = Literal["linux", "windows"]
Role = Literal["dlss", "dlssd", "ngx", "denoiser"]

HOST_SYSTEM: System = "windows" if os.name == "nt" else "linux"

INI = "d4r/d4r.ini"
OPTISCALER_INI = "OptiScaler.ini"
INIS = (INI, OPTISCALER_INI)
"""The files that players edit."""
RUNTIME = "d4r/runtime"
BUNDLED_KERNELS = f"{RUNTIME}/kernels"
ADDON_ENTRY = "d4r.asi"
ADDON_CORE = "d4r12core.dll"
ADDON_STATUS = "d4r/installation-status.txt"
BOOT_DLL = "d4r_boot.dll"
LOG = "d4r/d4r_nvngx.log"
BOOT_LOG = "d4r/d4r_boot.log"
DIRECT3D = ("d3d12.dll", "d3d12core.dll")
VERSION_FILES = ("d4r/package.json", "d4r/source/SOURCES.txt")
FG_HOST = "d4r/fg/dlssg/nvngx.dll_dlssg_host.dll"
NGX_PATH = "Libraries.NvngxPath"
"""The key of OptiScaler.ini that names the library to which DLSS is handed."""


@dataclass(frozen=True, slots=True)
class Kind:
    tag: str
    title: str
    system: System
    evidence: tuple[tuple[str, ...], ...]  # any one of these groups of files identifies the kind
    traces: tuple[str, ...]  # any one of these gives away an install that has lost its evidence
    required: tuple[str, ...]  # it cannot run without these, nor without its proxy, kernels and DLLs
    dialect: Dialect
    kernel_root: str
    destinations: Mapping[Role, str]  # where the vendors' DLLs go
    routing: Mapping[str, str]  # the OptiScaler.ini keys without which the game never reaches d4r
    translates: bool = True  # with no kernel set the game is slow; otherwise DLSS turns off
    addon: bool = False  # unpacks into the plugin folder of an OptiScaler that is already there
    boots: bool = False  # its newer releases have BOOT_DLL, which reads d4r.ini too
    generates_frames: bool = False
    needs_dlssd: bool = False  # a missing Ray Reconstruction DLL is a fault even while that is not in use
    driver_hip: str | None = None  # the HIP runtime that it takes from System32
    matched: tuple[str, ...] = ()  # files that work only if all are of one release
    per_gpu: tuple[str, ...] = ()  # files that it needs for each target, whose name replaces {}
    fsr_payload: tuple[str, ...] = ()  # what it needs for AMD's denoiser before RDNA4
    layout_keys: tuple[str, ...] = ()  # the OptiScaler.ini keys that name one of the release's own folders
    crashing_models: Mapping[str, str] = field(default_factory=dict)  # DLSS.Model, by family of GPUs


_LINUX_FILES = (INI, "d4r/nvcuda.dll", "d4r/zluda/libcuda.so")
_SHIM_DESTINATIONS: Mapping[Role, str] = {
    "dlss": "d4r/nvngx_dlss.dll",
    "dlssd": "d4r/nvngx_dlssd.dll",
    "ngx": "d4r/ngx/_nvngx.dll",
    "denoiser": "d4r/amd_fidelityfx_denoiser_dx12.dll",
}
_DLSS_ROUTING = {"Upscalers.Dx12Upscaler": "dlss", "DLSS.Enabled": "true"}
_SHIM_ROUTING = {
    **_DLSS_ROUTING,
    "Inputs.EnableDlssInputs": "true",
    "Hooks.HookOriginalNvngxOnly": "true",
}

# In order of precedence: an add-on also holds every file that identifies L.
_ROWS = (
    Kind(
        tag="WH",
        title="Windows HIP",
        system="windows",
        evidence=(("d4r/package.json",), ("d4r/_nvngx.dll", "d4r/dll-pins.txt")),
        traces=("d4r/dll-pins.txt", "d4r/_nvngx.dll", "d4r/gpu-targets.json"),
        required=(
            INI,
            OPTISCALER_INI,
            "d4r/package.json",
            "d4r/_nvngx.dll",
            "d4r/dll-pins.txt",
            "d4r/hip/bin/amdhip64_7.dll",
            "d4r/zluda/nvcuda.dll",
            "d4r/zluda/nvapi64.dll",
            "d4r/nvapi/backend/nvapi64.dll",
        ),
        dialect="hip",
        kernel_root="d4r/native",
        destinations={
            **_SHIM_DESTINATIONS,
            "dlss": "d4r/dlss/nvngx_dlss.dll",
            "dlssd": "d4r/rr/nvngx_dlssd.dll",
        },
        routing={**_DLSS_ROUTING, NGX_PATH: "d4r", "DLSS.AllowExternalBackend": "true"},
        layout_keys=("Libraries.NvngxDlssPath", "Libraries.NvngxFeaturePath"),
        translates=False,
        per_gpu=("d4r/_nvngx_{}.dll", "d4r/pixel_convert_{}.hsaco", "d4r/nvapi/{}/nvapi64.dll"),
        fsr_payload=("d4r/fsr/d4r_vkd3d_core.dll", "d4r/fsr/amdxc64.dll"),
    ),
    Kind(
        tag="A",
        title="Linux add-on for OptiScaler",
        system="linux",
        evidence=((ADDON_ENTRY,), (f"d4r/{ADDON_CORE}",)),
        traces=("d4r/d4r-setup.exe",),
        required=(*_LINUX_FILES, ADDON_ENTRY, "d4r/d3d12.dll", f"d4r/{ADDON_CORE}"),
        dialect="shim",
        kernel_root="d4r/kernels",
        destinations=_SHIM_DESTINATIONS,
        # The add-on's own setup writes the rest.
        routing={"Plugins.LoadAsiPlugins": "true", "fakenvapi.UseFakenvapi": "false"},
        addon=True,
    ),
    Kind(
        tag="L",
        title="Linux",
        system="linux",
        evidence=(("d4r/nvngx.dll", "d4r/zluda/libcuda.so"),),
        traces=("d4r/zluda/libcuda.so", "d4r/rocm/lib/libamdhip64.so.7", "d4r/d4r-check.sh"),
        required=(*_LINUX_FILES, OPTISCALER_INI, "d4r/nvngx.dll", *DIRECT3D),
        dialect="shim",
        kernel_root="d4r/kernels",
        destinations=_SHIM_DESTINATIONS,
        routing={**_SHIM_ROUTING, NGX_PATH: r"d4r\nvngx.dll", "fakenvapi.UseFakenvapi": "false"},
        layout_keys=("Libraries.OptiDllPath",),
        boots=True,
        generates_frames=True,
        matched=(*DIRECT3D, "d4r/nvngx.dll"),
    ),
    Kind(
        tag="WN",
        title="Windows native",
        system="windows",
        evidence=(("d4r/nvngx.dll", "d4r/zluda/nvcuda.dll"),),
        traces=("d4r/zluda/nvcuda.dll", "d4r/nvapi/nvapi64.dll", "d4r/d4r-check.cmd"),
        required=(
            INI,
            OPTISCALER_INI,
            "d4r/nvngx.dll",
            "d4r/nvcuda.dll",
            "d4r/zluda/nvcuda.dll",
            "d4r/nvapi/nvapi64.dll",
        ),
        dialect="shim",
        kernel_root="d4r/kernels",
        destinations=_SHIM_DESTINATIONS,
        routing={
            **_SHIM_ROUTING,
            NGX_PATH: r"d4r\nvngx.dll",
            "fakenvapi.UseFakenvapi": "true",
            "Spoofing.ForceNvidia": "true",
        },
        generates_frames=True,
        layout_keys=("Libraries.OptiDllPath",),
        crashing_models={"RDNA2": "L"},
        needs_dlssd=True,
        driver_hip="amdhip64_7.dll",
    ),
)

KINDS = {kind.tag: kind for kind in _ROWS}


def tags_where(test: Callable[[Kind], bool]) -> tuple[str, ...]:
    return tuple(kind.tag for kind in KINDS.values() if test(kind))


def recognise(holds: Callable[[str], bool]) -> Kind | None:
    """The kind of a tree, given a test of whether it holds a path."""
    return next(
        (kind for kind in KINDS.values() if any(all(map(holds, group)) for group in kind.evidence)), None
    )


def kind_in(root: Path) -> Kind | None:
    """The kind of the package that lies unpacked in a folder."""
    return recognise(lambda relative: find(root, relative) is not None)


def traced_in(root: Path) -> Kind | None:
    """The kind of a package that is too damaged for `kind_in`."""
    return next((kind for kind in KINDS.values() if any(find(root, trace) for trace in kind.traces)), None)


def is_ini(path: str) -> bool:
    """Whether a package path, in any letter case, is one of `INIS`."""
    return path.lower() in map(str.lower, INIS)
