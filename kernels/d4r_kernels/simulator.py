"""Builds the simulator, and the twins that it runs: kernels' own source, compiled for the CPU."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_kernels.cache import cached
from d4r_kernels.toolchain import ZIGLANG_VERSION, zig
from d4r_kernels.units import source_digest

SOURCES = Path(__file__).with_name("sim")

_PROCESSORS = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
_MACHINE_FLAGS = {
    "x86_64": ("-march=x86-64-v3", "-fexcess-precision=16"),
    "aarch64": ("-march=armv8.2-a+fp16",),
}
_TRIPLES = {
    ("linux", "x86_64"): "x86_64-linux-gnu",
    ("linux", "aarch64"): "aarch64-linux-gnu",
    ("win32", "x86_64"): "x86_64-windows-gnu",
}
_FLAGS = (
    *("-x", "c++", "-std=c++20", "-ffreestanding", "-nostdinc", "-fvisibility=hidden", "-fPIC"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector", "-fno-math-errno"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-Wno-psabi"),
)
_LIBRARY_FLAGS = ("-O2", "-fbuiltin", "-mno-stack-arg-probe", "-Wall", "-Werror", "-Qunused-arguments")
_ASAN_OPTIONS = ("instrumentation-with-call-threshold=0", "stack=0", "globals=0", "opt-same-temp=0")
_TWIN_FLAGS = (
    *("-O1", "-DD4R_SIM", "-fmax-type-align=16", "-Werror=frame-larger-than", "-Wframe-larger-than=12000"),
    *("-fsanitize=kernel-address,alignment", "-fno-sanitize-recover=alignment"),
    *(word for option in _ASAN_OPTIONS for word in ("-mllvm", f"-asan-{option}")),
)
_WINDOWS_IMPORTS = {
    "kernel32": "CloseHandle CreateThread MapViewOfFile QueryPerformanceCounter QueryPerformanceFrequency "
    "UnmapViewOfFile VirtualAlloc VirtualFree VirtualProtect WaitForSingleObject",
    "msvcrt": "_vsnprintf calloc free memcmp memcpy memmove memset strcmp strlen strncmp",
}


def build_library(system: str = sys.platform, processor: str | None = None) -> Path:
    """The simulator's shared library. Any platform builds it for any other, under the same cache key."""
    processor = processor or _host_processor()
    if (system, processor) not in _TRIPLES:
        raise _unsupported(f"{system} on {processor}")
    flags = ("-target", _TRIPLES[system, processor], *_MACHINE_FLAGS[processor], *_FLAGS, *_LIBRARY_FLAGS)
    source = SOURCES / "library.cpp"

    def make(out: Path) -> None:
        compiled = out.with_suffix(".o")
        zig("clang", *flags, "-c", source, "-o", compiled)
        if system == "win32":
            imports = [_import_library(out.parent, dll) for dll in _WINDOWS_IMPORTS]
            zig("lld-link", "-lldmingw", "-dll", "-noentry", f"-out:{out}", compiled, *imports)
        else:
            # The C library's functions bind to the copy that the interpreter has loaded.
            zig("ld.lld", "-shared", "-Bsymbolic", "-z", "now", compiled, "-o", out)

    key = (ZIGLANG_VERSION, source_digest(SOURCES), source.read_text("utf-8"), *flags)
    return cached(key, ".dll" if system == "win32" else ".so", make)


def build_twin(source: Path, defines: Sequence[str] = (), processor: str | None = None) -> bytes:
    """A twin with every memory access checked. It is the same file on Linux and Windows."""
    processor = processor or _host_processor()
    machine = ("-target", _TRIPLES["linux", processor], *_MACHINE_FLAGS[processor])
    flags = (*machine, *_FLAGS, *_TWIN_FLAGS, *defines)

    def make(out: Path) -> None:
        compiled = out.with_suffix(".o")
        zig("clang", *flags, "-include", SOURCES / "twin.h", "-c", source, "-o", compiled)
        zig("ld.lld", "-shared", "-Bsymbolic", "-z", "max-page-size=65536", compiled, "-o", out)

    digests = (source_digest(SOURCES), source_digest(source.parent))
    return cached((ZIGLANG_VERSION, *digests, source.read_text("utf-8"), *flags), ".twin", make).read_bytes()


def _import_library(folder: Path, dll: str) -> Path:
    definition, library = folder / f"{dll}.def", folder / f"{dll}.lib"
    definition.write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *_WINDOWS_IMPORTS[dll].split()]))
    zig("dlltool", "-m", "i386:x86-64", "-d", definition, "-l", library)
    return library


def _host_processor() -> str:
    try:
        return _PROCESSORS[platform.machine().lower()]
    except KeyError:
        raise _unsupported(f"{platform.machine()} processors") from None


def _unsupported(what: str) -> D4rError:
    return D4rError(
        f"The simulator does not run on {what}.", id="simulator.unsupported", remedy="Use --backend cpu."
    )
