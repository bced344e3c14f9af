"""The binding against AMD's own library, and against AMD's and NVIDIA's headers."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

from d4r_kernels.toolchain import zig
from d4r_runtime.driver import calls, cuda
from d4r_runtime.driver.binding import Binding
from support.commands import run_program
from support.errors import refused
from support.machines import plug_in
from support.needs import need

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the library is Linux's")

# Holds if a function takes arguments of these sizes, and returns a 4-byte status.
SIGNATURE = """
template <class R, class... A, class... S> constexpr bool takes(R (*)(A...), S... sizes) {
    if constexpr (sizeof...(A) != sizeof...(S)) return false;
    else return sizeof(R) == 4 && ((sizeof(A) == sizes) && ...);
}
"""


def folder_from(variable):
    return Path(need(os.environ.get(variable), variable))


@pytest.fixture
def rocm():
    if Path("/dev/kfd").exists():
        pytest.skip("needs a machine with no AMD GPU")
    return folder_from("D4R_TEST_ROCM")


def signatures(named):
    for symbol, arguments in named:
        sizes = "".join(f", {ctypes.sizeof(argument)}" for argument in arguments)
        yield f"takes(&{symbol}{sizes})"


def layout(name, structure):
    yield f"sizeof({name}) == {ctypes.sizeof(structure)}"
    for field, _ in structure._fields_:
        if not field.startswith("_"):
            ours = getattr(structure, field)
            yield f"__builtin_offsetof({name}, {field}) == {ours.offset}"
            yield f"sizeof({name}::{field}) == {ours.size}"


def assert_in_header(tmp_path, vendor, header, system, claims):
    source = tmp_path / "claims.cpp"
    # The C declarations: C++ adds overloads, whose addresses could not be taken.
    lines = ["#define __HIP_PLATFORM_AMD__", "#define __HIP_DISABLE_CPP_FUNCTIONS__", f"#include <{header}>"]
    source.write_text("\n".join([*lines, SIGNATURE, *(f"static_assert({claim});" for claim in claims)]))
    include = folder_from("D4R_TEST_HEADERS") / vendor / "include"
    zig(
        "c++",
        "-target",
        f"x86_64-{system}-gnu",
        "-std=c++20",
        "-w",
        "-I",
        include,
        "-c",
        source,
        "-o",
        tmp_path / "o",
    )


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_calls_structures_and_constants_match_hip_s_header(tmp_path, system):
    claims = [
        *signatures((name, call.arguments) for name, call in calls.CALLS.items()),
        *layout("hipDeviceProp_tR0600", calls.DeviceProperties),
        *layout("hipExternalMemoryHandleDesc", calls.ExternalMemoryHandleDesc),
        *layout("hipExternalMemoryBufferDesc", calls.ExternalMemoryBufferDesc),
        f"hipErrorInvalidValue == {calls.INVALID_VALUE}",
        f"hipErrorNotFound == {calls.NOT_FOUND}",
        f"hipErrorNotReady == {calls.NOT_READY}",
        f"hipStreamNonBlocking == {calls.STREAM_NON_BLOCKING}",
        f"hipStreamCaptureModeRelaxed == {calls.CAPTURE_RELAXED}",
        f"hipExternalMemoryHandleTypeOpaqueFd == {calls.OPAQUE_FD}",
        f"hipExternalMemoryHandleTypeOpaqueWin32 == {calls.OPAQUE_WIN32}",
        f"hipExternalMemoryDedicated == {calls.DEDICATED_MEMORY}",
    ]
    assert_in_header(tmp_path, "amd", "hip/hip_runtime_api.h", system, claims)


def test_cuda_s_twins_take_the_same_arguments_and_constants(tmp_path):
    attributes = (
        "PCI_DOMAIN_ID",
        "PCI_BUS_ID",
        "PCI_DEVICE_ID",
        "COMPUTE_CAPABILITY_MAJOR",
        "COMPUTE_CAPABILITY_MINOR",
    )
    numbers = (*cuda._PCI_ATTRIBUTES, *cuda._CAPABILITY_ATTRIBUTES)
    claims = [
        *signatures(call for call in calls.CALLS.values() if call.cuda),
        *signatures(calls.CUDA_CALLS.items()),
        *layout("CUDA_EXTERNAL_MEMORY_HANDLE_DESC", calls.ExternalMemoryHandleDesc),
        *layout("CUDA_EXTERNAL_MEMORY_BUFFER_DESC", calls.ExternalMemoryBufferDesc),
        *(
            f"CU_DEVICE_ATTRIBUTE_{name} == {number}"
            for name, number in zip(attributes, numbers, strict=True)
        ),
        f"CUDA_ERROR_NOT_FOUND == {calls.NOT_FOUND}",
        f"CUDA_ERROR_NOT_READY == {calls.NOT_READY}",
        f"CU_STREAM_NON_BLOCKING == {calls.STREAM_NON_BLOCKING}",
        f"CU_STREAM_CAPTURE_MODE_RELAXED == {calls.CAPTURE_RELAXED}",
        f"CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD == {calls.OPAQUE_FD}",
        f"CUDA_EXTERNAL_MEMORY_DEDICATED == {calls.DEDICATED_MEMORY}",
    ]
    assert_in_header(tmp_path, "nvidia", "cuda.h", "linux", claims)


def test_a_wrong_signature_would_be_noticed(tmp_path):
    with refused("kernels.compiler-failed", "static assertion failed"):
        assert_in_header(tmp_path, "nvidia", "cuda.h", "linux", signatures([("cuInit", [ctypes.c_uint64])]))


def test_the_real_library_has_every_call_and_its_errors_are_named(rocm):
    # AMD's library brings its own LLVM, which must not meet lavapipe's in this process.
    script = (
        "import sys; from d4r_runtime.driver.binding import Binding; Binding(sys.argv[1]).call('hipInit', 0)"
    )
    ran = run_program(sys.executable, "-c", script, rocm / "lib/libamdhip64.so.6", code=1)
    assert "hipInit failed: no ROCm-capable device is detected (error 100)." in ran.err


def test_a_radeon_that_hip_cannot_use_fails_the_self_test(rocm, monkeypatch):
    plug_in("gfx1101")
    monkeypatch.setenv("D4R_ROCM_DIR", str(rocm))
    monkeypatch.setenv("LD_PRELOAD", str(rocm / "lib/libstdc++.so.6"))  # conda's build needs conda's own
    reply = run_program(
        sys.executable, "-m", "d4r_runtime", "selftest", "--preset", "M", "--json", code=1
    ).json
    assert (reply["backend"], reply["gpu_tested"]) == ("hip", False)
    (finding,) = reply["findings"]
    assert f"{rocm}/lib/libamdhip64.so.6 finds no GPU that it can use" in finding
    assert "(error 100)" in finding


def test_another_library_is_refused_by_the_call_that_it_lacks():
    with refused("driver.too-old", r"libm.so.6 is too old or is another library: it lacks hipInit"):
        Binding("libm.so.6")
