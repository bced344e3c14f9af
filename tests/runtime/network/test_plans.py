import dataclasses
import struct

import pytest

from d4r_base.errors import UsageError
from d4r_runtime.network.hipnet import Model
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.plans import make_plan, parameter_block, plan_for_grid
from d4r_runtime.network.synthetic import synthetic_model
from support.errors import refused


@pytest.mark.parametrize(
    ("preset", "size", "grid", "nbytes", "billions"),
    [
        ("K", (1280, 720), (320, 256), (2621440, 6553600, 16107520), 6.7),
        ("K", (1920, 1080), (480, 288), (4423680, 11059200, 27181440), 11.2),
        ("K", (3840, 2160), (960, 544), (16711680, 41779200, 102685440), 42.4),
        ("M", (640, 360), (320, 192), (3932160, 3932160, 9830400), 14.7),
        ("M", (1706, 960), (864, 480), (26542080, 26542080, 66355200), 99.2),
    ],
)
def test_sizes_are_upstreams(preset, size, grid, nbytes, billions):
    plan = make_plan(synthetic_model(preset), *size)
    assert (plan.tokens.columns, plan.tokens.rows) == grid
    between = sum(buffer.nbytes for buffer in plan.intermediates.values())
    assert (plan.tokens.nbytes, plan.output.nbytes, between) == nbytes
    assert round(plan.multiply_adds / 1e9, 1) == billions


@pytest.mark.parametrize(
    ("preset", "order"),
    [("K", "A0 F0 A1 F1 A2 F2 A3 F3 A4 F4 A5 A6 A7 A8 A9"), ("M", "S1 G1 S2 G2 TA TB D2")],
)
def test_every_launch_reads_what_an_earlier_one_wrote(preset, order):
    plan = make_plan(synthetic_model(preset), 300, 300)
    assert list(plan.intermediates) == order.split()
    ready = {"tokens"}
    for launch in plan.phases[0]:
        assert launch.layer.buffers(*launch.tiling[:2]) == {
            r: plan.buffers[n] for r, n in launch.buffers.items()
        }
        assert {name for role, name in launch.buffers.items() if role in ("input", "skip")} <= ready
        assert len(set(launch.buffers.values())) == len(launch.buffers)
        ready |= set(launch.buffers.values())
    assert ready == set(plan.buffers)


def test_k_moves_its_inner_windows_through_eight_phases():
    phases = make_plan(synthetic_model("K"), 256, 256).phases
    shifts = [" ".join("{}{}".format(*phase[index].tiling[2:]) for phase in phases) for index in range(11)]
    assert shifts[5] == "02 56 40 14 75 21 37 63"
    assert shifts[4] == shifts[6] == "40 60 44 64 26 06 22 02"
    assert shifts[3] == shifts[7] == "44 04 44 04 00 40 00 40"
    assert set(" ".join(shifts[:3] + shifts[8:]).split()) == {"44"}


def test_m_takes_its_shifts_from_the_file():
    first, *others = synthetic_model("M").entries
    plan = make_plan(Model("M", (dataclasses.replace(first, shift=(4, 6)), *others)), 1, 1)
    assert [phase[0].tiling for phase in plan.phases] == [(16, 16, 4, 6), (16, 16, 6, 6)]
    assert [launch.tiling.shift_x for launch in plan.phases[0][1:]] == [2, 2, 0, 2, 0, 2, 0, 0, 0]


@pytest.mark.parametrize(("preset", "size"), [("K", (255, 720)), ("K", (1280, 8193)), ("M", (0, 1))])
def test_a_size_out_of_range_is_refused(preset, size):
    with refused("usage.size", "to 8192", kind=UsageError):
        make_plan(synthetic_model(preset), *size)


def test_a_grid_must_reach_the_innermost_layer_whole():
    with refused("usage.size", "multiples of 32", kind=UsageError):
        plan_for_grid(synthetic_model("K"), 48, 32)


@pytest.mark.parametrize(
    ("name", "addresses", "pointers"),
    [
        ("enc1", {"input": 1, "output": 3, "merged": 4}, (1, 0, 4, 3)),
        ("dec5", {"input": 1, "output": 3}, (1, 0, 3, 0)),
        ("dec0", {"input": 1, "skip": 2, "output": 3}, (1, 2, 3, 0)),
    ],
)
def test_a_k_encoders_primary_output_is_the_merged_one(name, addresses, pointers):
    block = parameter_block(LAYERS["K"][name], BlockTiling(24, 16, 4, 6), 2**40, addresses)
    assert block == struct.pack("<iiQQQQ", 24, 16, *pointers) + bytes(16) + struct.pack(
        "<iiQ", 4, 6, 2**40
    ) + bytes(104)


def test_ms_parameter_block_leaves_chaining_off():
    block = parameter_block(
        LAYERS["M"]["enc1"], BlockTiling(24, 16, 2, 0), 9, {"input": 1, "output": 3, "merged": 4}
    )
    assert block == struct.pack("<QiiiiQQQQ", 9, 2, 0, 24, 16, 1, 0, 3, 4) + bytes(32)
