"""Stand-ins for a release's frame generation: its files, its translators, and NVIDIA's downloads.

`STAND_IN_FAULT=translation` makes a translator fail, and each run adds a line to the file `STAND_IN_RUNS`.
"""

import io
import zipfile

from support.packages import package_files
from support.vendor import sha256

FG = "d4r/fg/dlssg"
_NAMES = "nvngx_dlssg.dll sl.interposer.dll sl.common.dll sl.dlss_g.dll sl.reflex.dll sl.pcl.dll"
STREAMLINE = {name: f"MZ stand-in for Streamline's {name}".encode() for name in _NAMES.split()}
FULL = b"MZ stand-in for the full model"

_TRANSLATOR = """\
import argparse, hashlib, json, os, shutil, sys
from pathlib import Path

parser = argparse.ArgumentParser()
for flag in ("--arch", "--cache", "--scan"):
    parser.add_argument(flag, required=True)
parser.add_argument("--name", default="dlssg_setup")
parser.add_argument("dlls", nargs="+", type=Path)
options = parser.parse_args()
cache, here = Path(options.cache), Path(__file__).parents[1]
with open(os.environ.get("STAND_IN_RUNS", os.devnull), "a") as runs:
    print(json.dumps(sys.argv), file=runs)


def fail(reason):
    print(f"{options.name}: {reason}", file=sys.stderr)
    sys.exit(1)


print(f"{options.name}: translating for {options.arch}")
if not (shutil.which("glslangValidator") and os.access(options.scan, os.X_OK)):
    fail("a tool is missing")
cache.mkdir(parents=True, exist_ok=True)
if (cache / "arch").exists() and (cache / "arch").read_text().strip() != options.arch:
    fail("this cache is for another family")
(cache / "arch").write_text(options.arch + "\\n")
recipe = hashlib.sha256((here / "translator/ptxc.py").read_bytes()).hexdigest()[:16]
for dll in options.dlls:
    digest = hashlib.sha256(dll.read_bytes()).hexdigest()
    with open(cache / "setup-done.txt", "a+") as done:
        done.seek(0)
        if f"{digest} {recipe}" in done.read():
            continue
        module = cache / "kernels" / digest[:16]
        module.mkdir(parents=True, exist_ok=True)
        (module / "module.ptx").write_text("derived from NVIDIA's code")
        if os.environ.get("STAND_IN_FAULT") == "translation":
            fail("3 kernels did not compile")
        (module / "main_kernel.spv").write_text(recipe)
        print(digest, recipe, file=done)
"""

_DLSSG_SETUP = b"""#!/bin/bash
here=$(dirname "$0")
exec python3 -S "$here/../translator/run.py" --name dlssg-setup --arch "${NVXRT_ARCH:-gfx12}" \\
    --scan "$here/nvxrt-scan" --cache "$2" "$1"
"""

_PROGRAM = b"#!/bin/sh\n"
_FILES = {
    "L": {
        f"{FG}/tools/dlssg-setup": _DLSSG_SETUP,
        f"{FG}/tools/nvxrt-scan": _PROGRAM,
        f"{FG}/translator/run.py": _TRANSLATOR.encode(),
        f"{FG}/layer/libVkLayer_nvxrt.so": b"the layer",
        f"{FG}/layer/nvxrt_layer.json": b"{}",
        "d4r/tools/models/bin/glslangValidator": _PROGRAM,
        "d4r_boot.dll": b"MZ stand-in for d4r's boot library",
    },
    "WN": {
        f"{FG}/tools/dlssg_setup.py": _TRANSLATOR.encode(),
        f"{FG}/nvxrt-scan.exe": _PROGRAM,
        f"{FG}/bin/spirv-val.exe": _PROGRAM,
        "d4r/tools/models/bin/glslangValidator.exe": _PROGRAM,
        "d4r/tools/models/bin/glslangValidator": _PROGRAM,  # for when Linux runs this package's tests
    },
}
_OPTISCALERS = "amd_fidelityfx_framegeneration_dx12 amd_fidelityfx_loader_dx12 libxess_fg libxell"
_SECTION = "[FrameGeneration]\nBackend = off\nExact = false\nModel = auto\nKernelCache =\n\n[Env]"


def streamline_zip(members=STREAMLINE):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in {**members, "sl.nis.dll": b"MZ not needed"}.items():
            archive.writestr(zipfile.ZipInfo(f"bin/x64/{name}"), data)
    return file.getvalue()


def frame_generation_files(kind, vendor, translator="1"):
    """The `files` that give an L or WN package frame generation, with pins that point at the vendor."""
    zipped, full = vendor.serve("streamline", streamline_zip()), vendor.serve("dlssg", FULL)
    plain = package_files(kind, vendor=vendor, targets=())
    if kind == "L":
        script, line_end = "install.sh", "\n"
        lines = [f"SL_URL={zipped}", f"SL_SHA256={vendor.sha256('streamline')}", "SL_FILES=("]
        lines += [*(f'  "{name} {sha256(data)}"' for name, data in STREAMLINE.items()), ")", ""]
    else:
        script, line_end = "install.ps1", "\r\n"
        lines = [f"$SlUrl = '{zipped}'", f"$SlSha256 = '{vendor.sha256('streamline')}'"]
        lines += [f"$DlssgUrl = '{full}'", f"$DlssgSha256 = '{sha256(FULL)}'", "$SlFiles = [ordered]@{"]
        lines += [*(f"    '{name}' = '{sha256(data)}'" for name, data in STREAMLINE.items()), "}", ""]
    return {
        **_FILES[kind],
        **{f"OptiScaler/{name}.dll": f"MZ {name}".encode() for name in _OPTISCALERS.split()},
        script: plain[script] + line_end.join(lines).encode(),
        "d4r/d4r.ini": plain["d4r/d4r.ini"].replace(b"[Env]", _SECTION.replace("\n", line_end).encode()),
        f"{FG}/nvngx.dll_dlssg_host.dll": b"MZ stand-in for the host",
        f"{FG}/translator/ptxc.py": f"# translator {translator}".encode(),
        f"{FG}/t1/rules.py": b"",
    }
