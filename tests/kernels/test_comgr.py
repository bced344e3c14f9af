"""AMD's code object manager, which HIP loads modules with, reads our objects."""

import os
from pathlib import Path

import pytest

from d4r_kernels.build import compile_unit, compile_units, set_units
from d4r_kernels.targets import TARGETS
from d4r_kernels.units import Unit, default_tiling
from d4r_runtime.driver.backends import open_device
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from support.comgr import Comgr, RefusedError
from support.issue_counts import by_unit, executed
from support.needs import need

pytestmark = pytest.mark.slow


@pytest.fixture
def rocm():
    return Path(need(os.environ.get("D4R_TEST_ROCM"), "D4R_TEST_ROCM"))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx1030", "v_dot2c_f32_f16_dpp"),
        ("gfx1101", "v_wmma_f32_16x16x16_f16"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16"),
    ],
)
def test_every_object_of_a_path_parses_and_disassembles(rocm, target, instruction):
    units = [unit for each in set_units(TARGETS[target]).values() for unit in each]
    for unit, data in compile_units(units, "").items():
        parsed = Comgr(rocm, data)
        assert parsed.isa == f"amdgcn-amd-amdhsa--{target}"
        size = "176" if unit.preset == "K" else "88"
        threads = str(32 * default_tiling(unit.preset, unit.layer, unit.target).waves)
        assert parsed.kernels(".kernarg_segment_size", ".wavefront_size", ".max_flat_workgroup_size") == {
            unit.name: [size, "32", threads],
            f"{unit.name}_prep": [size, "32", "128"],
        }
        for symbol in (f"{unit.name}.kd", "d4r_block_z", "d4r_prep_blocks", "d4r_suite_mode"):
            parsed.require_symbol(symbol)
        mnemonics = " ".join(parsed.instructions(unit.name).values())
        assert parsed.instructions(f"{unit.name}_prep")
        assert instruction in mnemonics
        assert ("v_wmma_f32_16x16x16_fp8_fp8" in mnemonics, "v_cvt_pk_fp8_f32" in mnemonics) == (
            unit.fp8,
        ) * 2


def test_a_cut_off_object_does_not(rocm):
    with pytest.raises(RefusedError):
        Comgr(rocm, compile_unit(Unit("K", "enc0", TARGETS["gfx1101"], "fast"))[:2000]).kernels()


@pytest.mark.parametrize(
    "layer", [*LAYERS["K"].values(), *LAYERS["M"].values()], ids=lambda each: each.kernel
)
def test_the_machine_code_executes_as_many_matrix_instructions_as_its_source(rocm, layer):
    unit = Unit(layer.preset, layer.name, TARGETS["gfx1101"], "fast")
    code = compile_unit(unit)
    with open_device("sim", unit.target) as device:
        before = device.matrix_instructions()
        run_layer(synthetic_case(layer, BlockTiling(8, 8, 0, 0)), device, code)
        simulated = device.matrix_instructions() - before
    assert by_unit(executed(rocm, code, unit.name))["matrix"] == simulated
