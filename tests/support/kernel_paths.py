"""One target for each path through the kernels' source, and a way to run a layer on it."""

import shutil

import pytest

from d4r_kernels.simulator import build_twin
from d4r_kernels.targets import TARGETS
from d4r_kernels.toolchain import compile_source
from d4r_kernels.units import SOURCES, Unit
from d4r_runtime.driver.backends import open_device
from d4r_runtime.network.single_layer import run_layer

PATHS = ("gfx1030", "gfx1101", "gfx1201", "gfx1201-fp8", "nvidia")


def unit_on(path, layer, mode, tiling=None):
    target = None if path == "nvidia" else TARGETS[path.removesuffix("-fp8")]
    return Unit(layer.preset, layer.name, target, mode, path.endswith("-fp8"), tiling)


def has_own_code(path, layer):
    """RDNA2 has no M, and K is the same with and without FP8."""
    return path != ("gfx1030" if layer.preset == "M" else "gfx1201-fp8")


def slow_unless(quick, *values, id):
    return pytest.param(*values, id=id, marks=() if quick else pytest.mark.slow)


def offered(device, unit, source=None):
    """The unit's code, with its twin offered to the device. `source` replaces the unit's own file."""
    source = source or unit.source
    code = compile_source(source, unit.target, unit.defines)
    device.offer_twin(code, build_twin(source, unit.defines))
    return code


def simulate(unit, case):
    with open_device("sim", unit.target) as device:
        return run_layer(case, device, offered(device, unit))


def copy_of_sources(folder):
    return shutil.copytree(SOURCES, folder / "hip")
