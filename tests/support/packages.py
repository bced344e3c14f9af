"""Small packages in the shape of upstream's four kinds."""

import json
import os
import re
import time
import zipfile

from d4r_kernels.sets import ACCURACY_MARKER, ACCURACY_MARKER_CONTENT, kernel_names, set_folder
from d4r_kernels.targets import MODES, TARGETS
from support.elf import code_object
from support.vendor import DLLS, sha256

KINDS = ("L", "A", "WN", "WH")
TIMESTAMP = (2026, 10, 29, 12, 30, 10)
MTIME = time.mktime((*TIMESTAMP, 0, 0, -1))

SHIM_INI = """\
; d4r settings. They are read when the game starts.

[DLSS]
; K, M, L or E
Model = K
ShowWatermark = false

[OptiScaler]
FollowPresets = true
Fsr4 = true

[RayReconstruction]
Enable = auto
Model = auto
; dlss or fsr
Backend = dlss
FsrDenoiser = auto
FsrStabilityBias = auto
FsrDetail = 0

[Latency]
FrameAge = 0

[Kernels]
PreferAccuracy = false
NativeSwinEncoders = true
NativeKernels = on
NativeFp8 = on

[Interop]
VramInterop = true
LinearInputs = true

[Engine]
Enabled = auto
Network = auto

[Paths]
RocmDir = auto
CacheDir = auto

[Debug]
Profile = false

[Env]
"""

HIP_INI = """\
; d4r settings for Windows.

[DLSS]
; K or M
Model = K
ShowWatermark = false

[RayReconstruction]
; off, native or fsr
Backend = off
ModelDir = auto
FsrDenoiser = auto
FsrStabilityBias = auto
FsrDetail = 0

[Kernels]
NativeFp8 = false

[Interop]
AsyncInterop = false
BatchInputCopies = false

[Paths]
CacheDir = auto
NativeDir = auto

[Debug]
Log = normal
ValidateOutput = false
"""

_OPTISCALER_START = "[Upscalers]\n; Select the upscaler\nDx12Upscaler=dlss\nVulkanUpscaler=auto\n\n"
_OPTISCALER_END = "\n[FrameGen]\nEnabled=false\nFGInput=nofg\nFGOutput=nofg\n\n[Menu]\nScale=auto\n"
_OPTISCALER_SHIM = (
    "[DLSS]\nEnabled=true\n\n[Libraries]\nNvngxPath=d4r\\nvngx.dll\nOptiDllPath=OptiScaler\n\n"
    "[Inputs]\nEnableDlssInputs=true\n\n[Hooks]\nHookOriginalNvngxOnly=true\n\n[Spoofing]\nDxgi=true\n"
)
_OPTISCALER = {
    "L": _OPTISCALER_SHIM + "\n[fakenvapi]\nUseFakenvapi=false\n",
    "WN": _OPTISCALER_SHIM + "ForceNvidia=true\n\n[fakenvapi]\nUseFakenvapi=true\n",
    "WH": "[DLSS]\nEnabled=true\nAllowExternalBackend=true\n\n"
    "[Libraries]\nNvngxPath=d4r\nNvngxDlssPath=d4r\\dlss\nNvngxFeaturePath=d4r\\dlss\n\n"
    "[Log]\nLogToFile=true\nLogLevel=2\n",
}

_LINUX = "d4r/nvngx.dll d4r/nvcuda.dll d4r/zluda/libcuda.so d4r/rocm/lib/libamdhip64.so.7"
_V10_LIBRARIES = (
    "D3D12_OptiScaler/D3D12Core libxell libxess libxess_fg amd_fidelityfx_framegeneration_dx12 "
    "amd_fidelityfx_loader_dx12 amd_fidelityfx_upscaler_dx12"
)
_PROXY = " ".join(["dxgi.dll", *(f"OptiScaler/{name}.dll" for name in _V10_LIBRARIES.split())])
_BINARIES = {
    "L": f"{_LINUX} {_PROXY} d3d12.dll d3d12core.dll",
    "A": f"{_LINUX} d4r/d3d12.dll d4r/d4r12core.dll d4r/d4r-setup.exe d4r/d4r_nvapi64.dll",
    "WN": f"{_PROXY} d4r/nvngx.dll d4r/nvcuda.dll d4r/zluda/nvcuda.dll d4r/nvapi/nvapi64.dll",
    "WH": "dxgi.dll d4r/_nvngx.dll d4r/zluda/nvcuda.dll d4r/zluda/nvapi64.dll d4r/nvapi/backend/nvapi64.dll "
    "d4r/hip/bin/amdhip64_7.dll d4r/d4r_gpu_inventory.exe d4r/fsr/d4r_vkd3d_core.dll d4r/fsr/amdxc64.dll",
}
_SCRIPTS = {
    "L": "install.sh uninstall.sh d4r/d4r-check.sh d4r/d4r-features.py",
    "A": "d4r/install.sh d4r/uninstall.sh d4r/d4r-check.sh d4r/d4r-features.py",
    "WN": "install.cmd install.ps1 d4r/d4r-check.ps1 d4r/d4r-check.cmd",
    "WH": "install.bat install-dependencies.py install-dlss.ps1 d4r/d4r-check.ps1",
}
_READMES = {"L": "D4R_README.txt", "A": "d4r/README.txt", "WN": "D4R_README.txt", "WH": "WINDOWS_README.txt"}
_MAKERS = {"dxgi.dll": "OptiScaler", "d3d12.dll": "vkd3d-proton", "d3d12core.dll": "vkd3d-proton"}


def make_package(path, kind="L", version="0.1.5", vendor=None, *, wrap="", **options):
    """Write a package as a zip, or unpack it into a folder. `options` are those of `package_files`."""
    files = package_files(kind, version, vendor, **options)
    return write_package(path, {f"{wrap}/{name}" if wrap else name: data for name, data in files.items()})


def write_package(path, files):
    modes = {name: 0o755 if name.endswith(".sh") else 0o644 for name in files}
    if path.suffix == ".zip":
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in sorted(files.items()):
                member = zipfile.ZipInfo(name, TIMESTAMP)
                member.create_system, member.external_attr = 3, (0o100000 | modes[name]) << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED)
        return path
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
        (path / name).chmod(modes[name])
        os.utime(path / name, (MTIME, MTIME))
    return path


def package_files(
    kind="L",
    version="0.1.5",
    vendor=None,
    targets=("gfx1101", "gfx1201"),
    files=(),
    tamper=(),
    builders=False,
):
    """Each file's bytes. `files` changes them before the manifests are made, `tamper` after; None drops one.

    Without a vendor the install script holds no pins, and the built-in ones apply.
    """
    tree = {name: _binary(name, version) for name in _BINARIES[kind].split()}
    for name in _SCRIPTS[kind].split():
        tree[name] = b"@rem d4r stand-in\r\n" if name.endswith((".bat", ".cmd")) else b"# d4r stand-in\n"
    tree["d4r/licenses/d4r-LICENSE.txt"] = b"GPL-3.0-only\n"
    tree[_READMES[kind]] = b"Unpack this, then run the installer.\r\n"
    if kind != "A":
        tree["OptiScaler.ini"] = _crlf(_OPTISCALER_START + _OPTISCALER[kind] + _OPTISCALER_END)
    tree |= _hip_files(version, targets) if kind == "WH" else _shim_files(kind, version, targets, vendor)
    if builders:
        from support.model_builders import builder_files

        tree |= builder_files(kind)
    tree = _changed(tree, files)
    return _changed(tree | _manifests(kind, version, targets, tree), tamper)


def shim_log(kind, *lines, pid=7):
    """`d4r_nvngx.log` as a package writes it. Older Linux ones have no `pid`, and WH has no prefix at all."""
    prefix = "" if kind == "WH" else f"[{12.345:10.3f}] " + (f"[pid {pid}] " if pid else "")
    text = "".join(f"{prefix}{line}\n" for line in lines)
    return _crlf(text) if kind in ("WN", "WH") else text.encode()


def early_files(version, bundled=True):
    """`tamper` for an L package up to 0.1.3: OptiScaler 0.9.4, and no install step or denoiser."""
    tree = package_files("L", version)
    changes = dict.fromkeys(name for name in tree if name.startswith(("OptiScaler/", "install", "uninstall")))
    changes |= dict.fromkeys(("d4r/d4r-features.py", "d4r/source/optiscaler.json"))
    changes["d4r/d4r.ini"] = re.sub(r"\[(RayReconstruction|Engine)\][^[]*", "", SHIM_INI).encode()
    changes["OptiScaler.ini"] = (
        tree["OptiScaler.ini"]
        .replace(b"OptiDllPath=OptiScaler", b"OptiDllPath=d4r")
        .replace(b"[fakenvapi]\r\nUseFakenvapi", b"[NvApi]\r\nOverrideNvapiDll")
    )
    if bundled:
        changes |= {"d4r/nvngx_dlss.dll": DLLS["dlss"], "d4r/ngx/_nvngx.dll": DLLS["ngx"]}
    if version == "0.1.0":
        changes["d4r/rocm/lib/libamdhip64.so.7"] = None
    return changes


def _shim_files(kind, version, targets, vendor):
    text = _crlf if kind == "WN" else str.encode
    title = f"d4r {version}{' (native Windows)' if kind == 'WN' else ''}: DLSS on Radeon GPUs\n"
    sources = f"This is a fork of d4r.\n\n{title}"
    if kind == "WN":
        sources += f"d4r commit {sha256(version.encode())[:40]}\n"
    tree = {"d4r/d4r.ini": text(SHIM_INI), "d4r/source/SOURCES.txt": text(sources)}
    if kind == "A":
        tree["d4r.asi"] = _binary("d4r/nvngx.dll", version)
    else:
        tree["D4R_README.txt"] = _crlf(title)
    if vendor:
        tree[{"L": "install.sh", "A": "d4r/install.sh", "WN": "install.ps1"}[kind]] = _pinning_script(
            kind, vendor
        )
    for target in targets:
        for mode in MODES:
            for fp8 in {False, TARGETS[target].has_fp8}:
                folder = f"d4r/kernels/{set_folder(TARGETS[target], mode, fp8)}"
                tree |= _kernel_set(folder, target, str.encode)
                if mode == "accuracy":
                    tree[f"{folder}/{ACCURACY_MARKER}"] = ACCURACY_MARKER_CONTENT
    return tree


def _hip_files(version, targets):
    versions = {"dlss": "310.9.1", "ngx": "32.0.16.1714", "dlssd": "310.9.1"}
    rows = [f"{role} {sha256(DLLS[role]).upper()} {number} validated\n" for role, number in versions.items()]
    # It lists every target from RDNA3 on, whatever the zip holds.
    known = [
        {"architecture": t.name, "elfMachine": t.elf_machine} for t in TARGETS.values() if t.name > "gfx11"
    ]
    tree = {
        "d4r/d4r.ini": _crlf(HIP_INI),
        "d4r/dll-pins.txt": _crlf("# kind sha256 version status\n" + "".join(rows)),
        "d4r/gpu-targets.json": json.dumps({"schema": 1, "targets": known}).encode(),
        "d4r/ngx/PUT _nvngx.dll HERE.txt": b"The installer does this.\r\n",
    }
    for target in targets:
        tree |= _kernel_set(f"d4r/native/{target}", target, _crlf)
        tree[f"d4r/pixel_convert_{target}.hsaco"] = code_object(target, "pixel_convert")
        for name in (f"d4r/_nvngx_{target}.dll", f"d4r/nvapi/{target}/nvapi64.dll"):
            tree[name] = _binary(name, version)
    return tree


def _kernel_set(folder, target, text):
    names = sorted(kernel_names(TARGETS[target]))
    listing = "".join(f"{name} {sha256(name.encode())[:16]}\n" for name in names)
    objects = {f"{folder}/{name}.hsaco": code_object(target, f"{folder}/{name}") for name in names}
    return objects | {f"{folder}/d4r-kernels.txt": text(f"# native kernels\n# name, module hash\n{listing}")}


def _pinning_script(kind, vendor):
    values = {"Ngx_Sha256": vendor.sha256("ngx")}
    for name in ("dlss", "dlssd", "driver"):
        values |= {f"{name.title()}_Url": vendor.url(name), f"{name.title()}_Sha256": vendor.sha256(name)}
    if kind == "WN":
        return _crlf("".join(f"${name.replace('_', '')} = '{value}'\n" for name, value in values.items()))
    return ("#!/bin/bash\n" + "".join(f"{name.upper()}={value}\n" for name, value in values.items())).encode()


def _manifests(kind, version, targets, tree):
    if kind == "WH":
        manifest = {
            "schema": 1,
            "kind": "windows-drag-in",
            "packageCommit": sha256(version.encode())[:40],
            "targets": {target: {"nativeFp8M": False, "tokenLanesM": False} for target in targets},
            "files": [
                {"path": name, "sha256": sha256(data).upper(), "version": None} for name, data in tree.items()
            ],
        }
        return {"d4r/package.json": b"\xef\xbb\xbf" + _crlf(json.dumps(manifest, indent=2))}
    if kind == "A":
        return {}
    optiscalers = ("dxgi.dll", "d4r_boot.dll", "OptiScaler")
    listed = {name: sha256(data) for name, data in tree.items() if name.startswith(optiscalers)}
    manifest = {"release": {"version": "10.0.0-pre1"}, "files": listed}
    return {"d4r/source/optiscaler.json": json.dumps(manifest, indent=2).encode()}


def _binary(name, version):
    return f"MZ stand-in for {_MAKERS.get(name, 'd4r')}: {name} {version}\n".encode()


def _changed(tree, changes):
    return {name: data for name, data in (tree | dict(changes)).items() if data is not None}


def _crlf(text):
    return text.replace("\n", "\r\n").encode()
