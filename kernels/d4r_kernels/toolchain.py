"""The pinned compiler: clang and lld, as the ziglang package ships them."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib import metadata, util
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_kernels.cache import cached
from d4r_kernels.divergence import divergent_instructions
from d4r_kernels.targets import Target
from d4r_kernels.units import source_digest

ZIGLANG_VERSION = "0.17.1"
CLANG_VERSION = "22.1.8"
NVIDIA_ARCHITECTURE = "sm_89"  # the first with e4m3 conversions; the driver recompiles for later GPUs

_DEVICE_FLAGS = (
    *("--cuda-device-only", "-nogpulib", "-nogpuinc", "-nostdinc", "-std=c++20", "-O3"),
    *("-Wall", "-Werror", "-Wno-unused-function", "-Wno-unused-const-variable"),
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # every rounding in the source is meant
    "-fuse-cuid=none",  # or the bytes depend on the paths
    # Tiles stay in registers only if every lambda is inlined and every loop over them unrolled.
    *("-mllvm", "-inline-threshold=1000000", "-mllvm", "-pragma-unroll-threshold=1000000"),
)
_CODE_OBJECT_VERSION = "-mcode-object-version=5"
# ROCm 6 cannot decode RDNA3's half-register operands. Without them AMD's tools vouch for every instruction.
_WHOLE_REGISTERS = "-real-true16"
_HIP_FLAGS = (
    *("-x", "hip", _CODE_OBJECT_VERSION, "-Xclang", "-target-feature", "-Xclang", _WHOLE_REGISTERS),
    # The default scheduler fills all 256 registers with early loads, and the widest layers then spill.
    *("-mllvm", "-amdgpu-sched-strategy=iterative-maxocc"),
)
_PTX_FLAGS = (
    *("-x", "cuda", f"--cuda-gpu-arch={NVIDIA_ARCHITECTURE}", "--cuda-feature=+ptx81"),
    "--cuda-path=/nonexistent",  # an installed toolkit must not change the result
)
_LONGEST_REPORT = 4000


def provenance() -> dict[str, str]:
    """What builds the kernels. The pin fixes it, so no compiler has to be installed."""
    return {
        "compiler": f"clang {CLANG_VERSION}",
        "package": f"ziglang {ZIGLANG_VERSION}",
        "flags": " ".join((*_HIP_FLAGS, *_DEVICE_FLAGS)),
    }


def compiler_available() -> bool:
    """Whether the pinned compiler is installed. A frozen suite has none."""
    try:
        _zig_program()
    except D4rError:
        return False
    return True


@cache
def _zig_program() -> Path:
    remedy = f"Install the suite from source, or run `pip install ziglang=={ZIGLANG_VERSION}`."
    spec = util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise D4rError("The kernel compiler is not installed.", id="kernels.no-compiler", remedy=remedy)
    if (version := metadata.version("ziglang")) != ZIGLANG_VERSION:
        raise D4rError(
            f"The kernels need ziglang {ZIGLANG_VERSION}, and {version} is installed.",
            id="kernels.wrong-compiler",
            remedy=remedy,
        )
    return Path(spec.origin).with_name("zig.exe" if os.name == "nt" else "zig")


def zig(*arguments: str | Path) -> str:
    """Run the compiler, and return what it printed."""
    command = [_zig_program(), *arguments]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode:
        report = result.stderr.strip()[:_LONGEST_REPORT] or "It printed nothing."
        raise D4rError(
            f"The kernel compiler failed with status {result.returncode}:\n{report}",
            id="kernels.compiler-failed",
            remedy="Check that memory and disk space are free, and undo any change to the source.",
        )
    return result.stdout


def require_buildable(target: Target) -> None:
    """Refuse a target that the pinned compiler lacks."""
    if not target.buildable:
        raise D4rError(
            f"The pinned compiler (clang {CLANG_VERSION}) cannot build for {target.name}.",
            id="kernels.unbuildable",
            remedy="Use the kernels of a d4r release that has this target.",
        )


def compile_source(source: Path, target: Target | None, defines: Sequence[str] = ()) -> bytes:
    """A code object for a Radeon, or PTX with no target. Headers beside `source` are in the cache key."""
    if target:
        require_buildable(target)
    language = (*_HIP_FLAGS, f"--offload-arch={target.name}") if target else _PTX_FLAGS
    flags = (*language, *_DEVICE_FLAGS, *defines)

    def make(out: Path) -> None:
        assembly = out.with_suffix(".s") if target else out
        zig("clang", *flags, "-S", source, "-o", assembly)
        if target:
            _require_whole_waves(assembly, source, target)
            # Given the whole job, clang would look for a separate program named lld.
            linkable = out.with_suffix(".o")
            machine = ("-target", "amdgcn-amd-amdhsa", f"-mcpu={target.name}", _CODE_OBJECT_VERSION)
            features = ("-Xclangas", "-target-feature", "-Xclangas", _WHOLE_REGISTERS)
            zig("clang", *machine, *features, "-c", assembly, "-o", linkable)
            zig("ld.lld", "-shared", "--no-undefined", linkable, "-o", out)

    key = (ZIGLANG_VERSION, source_digest(source.parent), source.name, source.read_bytes(), *flags)
    return cached(key, ".hsaco" if target else ".ptx", make).read_bytes()


def _require_whole_waves(assembly: Path, source: Path, target: Target) -> None:
    if found := divergent_instructions(assembly.read_text("utf-8")):
        raise D4rError(
            f"In {source.name} for {target.name}, the compiler put {len(found)} instructions that need every "
            f"lane into a branch that only some lanes take. The first is {found[0]}.",
            id="kernels.divergent",
            remedy="Pass their result through in_every_lane before the branch.",
        )
