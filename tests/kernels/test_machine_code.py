"""What the simulator cannot see: spills, and instructions that need every lane in a divergent branch.

The build refuses the second kind, so to compile a unit is to scan it.
"""

import os

import pytest

from d4r_kernels.build import compile_units
from d4r_kernels.codeobject import read_code_object
from d4r_kernels.divergence import divergent_instructions
from d4r_kernels.sets import KERNEL_NAMES
from d4r_kernels.targets import MODES, TARGETS
from d4r_kernels.toolchain import compile_source
from d4r_kernels.units import Tiling, Unit, tilings
from support.errors import refused
from support.kernel_paths import copy_of_sources

ONE_OF_EACH_HEADER = {"gfx103": TARGETS["gfx1030"], "gfx11": TARGETS["gfx1101"], "gfx12": TARGETS["gfx1201"]}
ENTER = "s_and_saveexec_b32 s4, vcc_lo"
LEAVE = "s_or_b32 exec_lo, exec_lo, s4"


def offered_units(target):
    return [
        Unit(preset, layer, target, mode, fp8, tiling)
        for preset in target.presets
        for layer in KERNEL_NAMES[preset]
        for mode in MODES
        for fp8 in {False, preset == "M" and target.has_fp8}
        for tiling in tilings(preset, layer, target)
    ]


def needs_of(units):
    built = compile_units(units, "")
    return [read_code_object(built[unit], unit.name).kernels[unit.name] for unit in units]


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", [each for each in TARGETS.values() if each.buildable], ids=lambda t: t.name
)
def test_no_mode_or_offered_tiling_spills_or_diverges(target):
    """Unless the run is exhaustive, a header's other targets build the three units nearest to spilling."""
    units = offered_units(target)
    first = ONE_OF_EACH_HEADER[units[0].architecture]
    if target != first and not os.environ.get("D4R_TEST_EXHAUSTIVE"):
        registers = dict(zip(units, (needs.vgprs for needs in needs_of(offered_units(first))), strict=True))
        units = sorted(units, key=registers.get)[-3:]
    assert [unit for unit, needs in zip(units, needs_of(units), strict=True) if needs.scratch] == []


def test_the_build_refuses_a_product_that_has_sunk_into_the_branch_of_its_store(tmp_path):
    header = copy_of_sources(tmp_path) / "amdgcn.h"
    header.write_text(header.read_text().replace('asm volatile("" : "+v"(words));', ""))
    unit = Unit("K", "dec0", TARGETS["gfx1101"], "fast", tiling=Tiling(2, 1))
    with refused("kernels.divergent", "v_wmma") as raised:
        compile_source(header.with_name(unit.source.name), unit.target, unit.defines)
    assert raised.value.id == "kernels.divergent"


@pytest.mark.parametrize(
    ("program", "found"),
    [
        (f"v_wmma a | {ENTER} | v_wmma b | {LEAVE} | v_wmma c", "b"),
        (f"s_mov_b32 s4, exec_lo | v_cmpx_gt_u32 v0, v1 | v_wmma a | {LEAVE} | v_wmma b", "a"),
        (f"{ENTER} | s_and_saveexec_b32 s5, s0 | s_or_b32 exec_lo, exec_lo, s5 | v_wmma a", "a"),
        (f"{ENTER} | s_load_b64 s[4:5], s[0:1] | {LEAVE} | v_wmma a", "a"),
        (".L1: | v_wmma a | s_and_not1_b32 exec_lo, exec_lo, s0 | s_cbranch_execnz .L1", "a"),
        (f"s_cbranch_scc1 .L1 | {ENTER} | .L1: | v_wmma a", "a"),
        (f"{ENTER} | s_branch .L2 | .L1: | v_wmma a | s_endpgm | .L2: | {LEAVE} | s_branch .L1", ""),
    ],
    ids=["branch", "comparison", "nested", "mask overwritten", "loop", "one of two ways in", "out of line"],
)
def test_the_scan_follows_the_mask_of_lanes(program, found):
    assembly = "\n".join([".type kernel,@function", "kernel: ; a remark", *program.split("|"), "s_endpgm"])
    assert divergent_instructions(assembly) == [f"v_wmma {name}" for name in found]
