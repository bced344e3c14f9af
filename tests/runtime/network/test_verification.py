from dataclasses import replace

import numpy as np
import pytest

from d4r_kernels.targets import TARGETS
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.reference import run_layer, sample_blocks, written
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_case, synthetic_model
from d4r_runtime.network.verification import SAMPLED_BLOCKS, Build, build_of, judge, prove
from support.simulator import small_network

FAST = Build("fast")


def as_upstream_s_gfx11_accuracy_build(output, tiling):
    """Written block by block, as that kernel's own rule is."""
    result = output.copy()
    for by, bx, ty, tx, parity in np.ndindex(*tiling.grid[::-1], 8, 8, 2):
        x, y = 8 * bx - tiling.shift_x + tx, 8 * by - tiling.shift_y + ty
        column = 8 * bx - tiling.shift_x + tx // 4 + 2 * (ty % 2) + 4 * parity
        if 0 <= x < tiling.width and 0 <= y < tiling.height and not 0 <= column < tiling.width:
            result[y, x, parity::2] = 0
    return result


@pytest.mark.parametrize(
    ("target", "mode", "ours", "excused"),
    [
        ("gfx1101", "accuracy", False, True),
        ("gfx1151", "accuracy", False, True),
        ("gfx1101", "accuracy", True, False),
        ("gfx1101", "fast", False, False),
        ("gfx1201", "accuracy", False, False),
    ],
)
def test_zeroed_edges_are_excused_only_in_a_release_s_gfx11_accuracy_set(target, mode, ours, excused):
    case = synthetic_case(LAYERS["K"]["dec5"], BlockTiling(10, 8, 5, 6))
    zeroed = as_upstream_s_gfx11_accuracy_build(run_layer(case)["output"], case.tiling)
    assert judge(case, {"output": zeroed}, build_of(TARGETS[target], mode, False, ours)).ok == excused


def test_that_excuse_covers_no_other_error():
    case = synthetic_case(LAYERS["K"]["dec5"], BlockTiling(10, 8, 5, 6))
    output = run_layer(case)["output"]
    build = Build("accuracy", zeroes_edges=True)
    assert judge(case, {"output": output}, build).ok
    output[4, 5] = 0
    assert not judge(case, {"output": output}, build).ok


@pytest.mark.parametrize(("preset", "name", "nan"), [("K", "dec0", np.nan), ("M", "dec1", 0xFF)])
def test_a_value_left_unwritten_outside_the_sample_is_noticed(preset, name, nan):
    case = synthetic_case(LAYERS[preset][name], BlockTiling(32, 32, 0, 0))
    results = run_layer(case)
    assert judge(case, results, FAST).ok
    row, column = np.argwhere(~written(case, sample_blocks(case.tiling, SAMPLED_BLOCKS))["output"])[0]
    results["output"][..., row, column, 0] = nan
    assert not judge(case, results, FAST).ok


def test_a_healthy_network_is_proved_in_every_phase(simulated):
    with small_network(simulated, "M") as network:
        proof = prove(network, FAST, phases=2, launches=4)
    assert [(each.phase, each.verdict.ok) for each in proof.layers] == [(0, True)] * 10 + [(1, True)] * 10
    assert (proof.launches, proof.mismatches) == (4, 0)


def test_one_wrong_layer_is_blamed_and_not_those_after_it(simulated):
    with small_network(simulated, "M") as network:
        entries = list(network.model.entries)
        entries[4] = synthetic_model("M", seed=1).entries[4]
        network.model = replace(network.model, entries=tuple(entries))  # the device keeps the old weights
        proof = prove(network, FAST, phases=1, launches=1)
    assert [each.position for each in proof.layers if not each.verdict.ok] == [4]


def test_a_launch_that_differs_is_counted(simulated, monkeypatch):
    with small_network(simulated, "M") as network:
        launch, seeds = network.launch, iter([0, 0, 0, 1, 0])

        def launch_with_one_glitch():
            network.write_tokens(synthetic_buffer(network.plan.tokens, next(seeds)))
            launch()

        monkeypatch.setattr(network, "launch", launch_with_one_glitch)
        assert prove(network, FAST, phases=1, launches=5).mismatches == 1
