"""Stand-ins that keep the interface of upstream's model builders.

`STAND_IN_FAULT` names a way to go wrong, and each run adds a line to the file `STAND_IN_RUNS`.
"""

import json
import shlex
import sys

from support.vendor import sha256

_COMMON = """\
import argparse, hashlib, json, os, subprocess, sys, time
from pathlib import Path

fault = os.environ.get("STAND_IN_FAULT")
with open(os.environ.get("STAND_IN_RUNS", os.devnull), "a") as runs:
    print(json.dumps(sys.argv), file=runs)
parser = argparse.ArgumentParser()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def derive(dll, *words):
    return hashlib.sha256(dll.read_bytes() + repr(words).encode()).digest()


if fault == "hang":
    # Each step of the real ones has a session of its own.
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"], start_new_session=True)
    print("child", child.pid)
    child.wait()
if fault == "fail":
    kept = Path(os.environ.get("D4R_MODEL_LOG_DIR") or Path.home() / ".cache/d4r/model-builds", "build.x1")
    write(kept, {"capture.log": b"the step's own words", "weights.bin": b"captured"})
    print("build-engine-models: the stand-in gave up", file=sys.stderr)
    print(f"build-engine-models: kept {kept}", file=sys.stderr)
    sys.exit(f"Model build diagnostics: {kept}")
if os.environ.get("STAND_IN_LIKE_THE_REAL_ONE"):
    import concurrent.futures, decimal, filecmp, sqlite3, xml.dom.minidom
    import numpy, zstandard

    assert zstandard.decompress(zstandard.compress(b"weights")) == b"weights"
    step = "import sys, numpy; print(numpy.linalg.norm([int(n) for n in sys.argv[1:]]))"
    assert float(subprocess.check_output([sys.executable, "-B", "-c", step, "3", "4"])) == 5
"""

_ENGINE = """
groups = {"--rr-only": "rr-d,rr-e,rr-f", "--sr-only": "k,k-ldr,m,m-ldr,l,l-ldr"}
for flag, models in groups.items():
    parser.add_argument(flag, dest="models", action="store_const", const=models)
parser.add_argument("--models")
parser.add_argument("--exact", action="store_true")
parser.add_argument("runtime", type=Path)
options = parser.parse_args()
for model in [] if fault == "nothing" else (options.models or ",".join(groups.values())).split(","):
    is_rr = model.startswith("rr")
    if fault == "no-proton" and not is_rr:
        sys.exit("no Proton found")
    print("building", model)
    folder = options.runtime / "engine" / model
    dll = options.runtime / ("nvngx_dlssd.dll" if is_rr else "nvngx_dlss.dll")
    weights = derive(dll, model, options.exact, os.environ.get("D4R_GPU_ARCH"))
    listed = write(folder, {"rr.txt" if is_rr else "model.json": b"{}", "weights.bin": weights})
    write(folder, {"files.sha256.json": json.dumps(listed, indent=2).encode()})
    if fault == "corrupt":
        write(folder, {"weights.bin": b"cut short"})
"""

_VALIDATOR = """\
import os, sys

command, engine, *models = sys.argv[1:]
whole = command == "validate" and models and all(os.path.isdir(f"{engine}/{model}") for model in models)
sys.exit(0 if whole and os.environ.get("STAND_IN_FAULT") != "invalid" else 1)
"""

_RR = """
parser.add_argument("--dll", type=Path, required=True)
parser.add_argument("--preset", choices="DE", required=True)
parser.add_argument("--output", type=Path, required=True)
parser.add_argument("--reuse", action="store_true")
options = parser.parse_args()
stages = [f"enc{n}" for n in range(6)] + [f"dec{n}" for n in range(5)] + ["hkpn"]
lines = ["D4RR0001", f"preset {ord(options.preset) - 64}", "arithmetic gfx11"]
lines += [f"stage {stage} {stage}.spv 1 {stage}.args" for stage in stages]
names = [stage + suffix for stage in stages for suffix in (".spv", ".args")]
files = {name: derive(options.dll, name, options.preset) for name in names}
products = write(options.output, files | {"rr.txt": "\\n".join(lines).encode()})
stamp = {"identity": {"schema": 1, "preset": options.preset}, "products": products}
write(options.output, {"windows-native-python-cache.json": json.dumps(stamp).encode()})
if fault == "corrupt":
    write(options.output, {"enc0.args": b"cut short"})
"""


def builder_files(kind):
    """What a package of this kind holds for building models. WH's interpreter runs only on POSIX."""
    if kind == "WH":
        tools = {
            "python/python.exe": f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n'.encode(),
            "recipe/tools/windows/build_rr_model.py": (_COMMON + _RR).encode(),
            "recipe/tools/windows/deploy_rr_model.py": b"raise SystemExit('only a transaction deploys')\n",
            "recipe/engine/rr/native_kernels.txt": b"# none\n",
        }
        listing = {
            "kind": "local-rr-model-tools",
            "files": {name: sha256(data) for name, data in tools.items()},
        }
        tools["rr-tools.json"] = json.dumps(listing, indent=2).encode()
        return {f"d4r/model-tools/{name}": data for name, data in tools.items()}
    builder = (_COMMON + _ENGINE).encode()
    files = {"d4r/tools/models/model_tools.py": _VALIDATOR.encode()}
    if kind == "WN":
        return files | {"d4r/tools/build-engine-models.py": builder}
    script = b'#!/bin/bash\nexec python3 "$(dirname "$0")/models/engine/build.py" "$@"\n'
    return files | {"d4r/tools/build-engine-models.sh": script, "d4r/tools/models/engine/build.py": builder}
