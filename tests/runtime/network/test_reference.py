import dataclasses
import math

import numpy as np
import pytest

from d4r_runtime.network.arithmetic import Rules, arithmetic_of
from d4r_runtime.network.cases import read_case
from d4r_runtime.network.formats import by_token, decode, encode
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.reference import positions, run_layer, run_network, sample_blocks, written
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_case, synthetic_model
from d4r_runtime.network.tolerance import Distance, check_layer, distance, limit
from d4r_runtime.network.weights import pack, unpack
from d4r_runtime.network.wiring import OUTPUT
from support.layers import EVERY_LAYER
from support.needs import reference_data

TILING = BlockTiling(12, 10, 2, 4)


@pytest.mark.parametrize("layer", EVERY_LAYER)
def test_the_reference_equals_the_golden_vector_bit_for_bit(layer):
    case = read_case(reference_data("vectors") / f"{layer.preset.lower()}_{layer.name}.npz")
    results = run_layer(case)
    assert {role: buffer.tobytes() for role, buffer in results.items()} == {
        role: buffer.tobytes() for role, buffer in case.expected.items()
    }


@pytest.mark.parametrize("layer", EVERY_LAYER)
def test_each_modes_model_and_the_quick_form_are_within_tolerance(layer):
    case = synthetic_case(layer, TILING)
    for mode, fp8 in (("accuracy", False), ("fast", False), ("fast", True)):
        assert check_layer(case, run_layer(case, arithmetic_of(mode, fp8)), mode, fp8).ok
    verdict = check_layer(case, run_layer(case, "quick"), "fast")
    assert verdict.ok
    assert verdict.distance.overall > 0


@pytest.mark.parametrize("layer", EVERY_LAYER)
def test_every_synthetic_tensor_matters_enough_to_be_missed(layer):
    case = synthetic_case(layer, BlockTiling(8, 8, 0, 0))
    weights, right = unpack(layer, case.weights), run_layer(case, "quick")
    for name, tensor in weights.items():
        wrong = run_layer(
            dataclasses.replace(case, weights=pack(layer, weights | {name: 0 * tensor})), "quick"
        )
        assert not all(limit(layer.preset, "fast").admits(distance(right[r], wrong[r])) for r in right), name


@pytest.mark.parametrize("preset", "KM")
def test_synthetic_networks_stay_in_range_and_depend_on_the_phase(preset):
    model = synthetic_model(preset)
    plan = plan_for_grid(model, 32, 32)
    first, second = (run_network(model, plan, synthetic_buffer(plan.tokens), phase) for phase in (0, 1))
    assert all(0.5 < decode(buffer).std() < 4 for buffer in first.values())
    assert distance(first[OUTPUT], second[OUTPUT]).overall > 0.01


@pytest.mark.parametrize("layer", [LAYERS["K"]["enc2"], LAYERS["M"]["dec1"]], ids=["K", "M"])
def test_a_sample_of_blocks_gives_those_blocks_of_the_whole(layer):
    case = synthetic_case(layer, BlockTiling(26, 18, 6, 2))
    blocks = sample_blocks(case.tiling, 6)
    assert set(blocks[:4]) == {0, 3, 8, 11}
    assert len(set(blocks)) == 6
    whole, part = run_layer(case), run_layer(case, blocks=blocks)
    for role, mask in written(case, blocks).items():
        assert 0 < mask.mean() < 1
        assert np.array_equal(by_token(part[role]), by_token(whole[role]) * mask[..., None])


def test_edges_reflect_without_repeating_and_are_written_once():
    rows, columns, inside = positions(BlockTiling(10, 4, 3, 0), np.arange(2))
    assert columns[:, :8].tolist() == [[3, 2, 1, 0, 1, 2, 3, 4], [5, 6, 7, 8, 9, 8, 7, 6]]
    assert rows[0, ::8].tolist() == [0, 1, 2, 3, 2, 1, 0, 0]
    assert sorted((rows * 10 + columns)[inside]) == list(range(40))


def test_a_product_rounds_after_each_slice_unless_it_is_wide():
    left = np.zeros((1, 32))
    left[0, [0, 1, 16]] = 2048, 1, 1  # f16 steps by 2 here, so each 1 alone is lost

    def product(name, arithmetic):
        return Rules(LAYERS["K"][name], arithmetic).product(left, np.ones((32, 1))).item()

    assert (product("enc1", "reference"), product("enc1", "fast"), product("enc3", "fast")) == (
        2048,
        2050,
        2048,
    )


@pytest.mark.parametrize(("second", "total"), [(17, 2050), (9, 2050), (3, 2050), (2, 2048)])
def test_the_ordered_sum_adds_odd_and_even_lanes_apart(second, total):
    values = np.zeros(32)
    values[[0, 1, second]] = 2048, 1, 1
    assert Rules(LAYERS["K"]["enc0"], "reference").ordered_sum(values).item() == total


@pytest.mark.parametrize(("preset", "finite"), [("K", False), ("M", True)])
def test_only_m_has_an_epsilon_for_a_zero_token(preset, finite):
    case = synthetic_case(LAYERS[preset]["enc1"], TILING)
    zeroed = dataclasses.replace(case, inputs={"input": np.zeros_like(case.inputs["input"])})
    assert np.isfinite(decode(run_layer(zeroed)["output"])).all() == finite


def test_distance_is_relative_and_finds_one_bad_token():
    expected = np.full((10, 10, 32), 2.0)
    got = expected.copy()
    got[3, 4] = 3
    assert distance(encode("M", expected), encode("M", got)) == pytest.approx(Distance(0.05, 0.5, 0.99))
    got[0, 0, 0] = np.nan
    assert distance(encode("K", expected), encode("K", got)).overall == math.inf


def test_ms_accuracy_limit_refuses_a_fast_result():
    case = synthetic_case(LAYERS["M"]["enc3_tube"], TILING)
    verdict = check_layer(case, run_layer(case, "fast-fp8"), "accuracy")
    assert not verdict.ok
    assert "identical (at least 95%)" in str(verdict)


@pytest.mark.parametrize(("family", "fast"), [("RDNA3", "fast"), ("RDNA3.5", "fast"), ("RDNA4", "fast-fp8")])
def test_each_radeon_s_wider_limit_still_refuses_the_fast_result_that_comes_nearest(family, fast):
    case = synthetic_case(LAYERS["M"]["dec1"], TILING)
    assert not check_layer(case, run_layer(case, fast), "accuracy", family=family).ok


@pytest.mark.filterwarnings("error")
def test_weights_that_are_no_numbers_give_nan_and_no_warning():
    case = synthetic_case(LAYERS["K"]["enc1"], TILING)
    signalling_nans = b"\x01\x7c" * (len(case.weights) // 2)
    assert np.isnan(run_layer(dataclasses.replace(case, weights=signalling_nans))["output"]).all()
