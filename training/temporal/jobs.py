"""Builds the renderer and the twin for the device at hand, and runs their jobs on tensors."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import torch
from torch import Tensor

_COMPILERS = {
    "cpu": ("c++", "-x", "c++", "-O2", "-fno-math-errno", "-fPIC"),
    "cuda": ("nvcc", "-arch=native", "-O3", "--use_fast_math", "-Xcompiler=-fPIC"),
}


@functools.cache
def library(source: str, device_type: str) -> ctypes.CDLL:
    """One of the sources beside this file, compiled and loaded."""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "jobs.so")
        arguments = ["-std=c++17", "-shared", Path(__file__).with_name(source), "-o", built]
        subprocess.run([*_COMPILERS[device_type], *arguments], check=True)
        return ctypes.CDLL(str(built))


def run(source: str, job: str, count: int, *fields: Tensor | int) -> None:
    """Run a job for `count` indices, on the current stream. `fields` are those of its struct, in order."""
    tensors = [field for field in fields if isinstance(field, Tensor)]
    if not all(tensor.is_contiguous() for tensor in tensors):
        raise ValueError(f"{job} takes contiguous tensors")
    words = [field.data_ptr() if isinstance(field, Tensor) else field for field in fields]
    stream = torch.cuda.current_stream().cuda_stream if tensors[0].is_cuda else None
    launch = getattr(library(source, tensors[0].device.type), f"launch_{job}")
    status = launch((ctypes.c_int64 * len(words))(*words), count, ctypes.c_void_p(stream))
    if status:
        raise RuntimeError(f"{job} failed with CUDA error {status}")
