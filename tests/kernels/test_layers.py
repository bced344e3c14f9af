"""The layers' results, on the simulator. A plain run takes a cross-section, and `slow` the rest."""

import random
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from d4r_kernels.codeobject import read_code_object
from d4r_kernels.targets import MODES
from d4r_kernels.units import tilings
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.stream import Stream
from d4r_runtime.network import reference
from d4r_runtime.network.arithmetic import arithmetic_of
from d4r_runtime.network.cases import read_case
from d4r_runtime.network.device_buffers import upload_blob
from d4r_runtime.network.formats import decode, encode
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.plans import parameter_block
from d4r_runtime.network.programs import load_program
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_blob, synthetic_case
from d4r_runtime.network.tolerance import check_layer, distance, limit
from d4r_runtime.network.verification import build_of, judge
from support.errors import refused
from support.kernel_paths import PATHS, has_own_code, offered, simulate, slow_unless, unit_on
from support.needs import reference_data

K, M = LAYERS["K"], LAYERS["M"]
ALL_LAYERS = [*K.values(), *M.values()]
ONE_BLOCK = BlockTiling(8, 8, 0, 0)

# Beside every layer on gfx1101 in fast mode.
QUICK = {
    ("gfx1030", "fast"): (K["enc0"],),
    ("gfx1030", "accuracy"): (K["dec2"],),
    ("gfx1101", "accuracy"): (K["enc0"], K["dec2"], M["dec2"]),
    ("gfx1201", "fast"): (K["dec3"], M["enc1"]),
    ("gfx1201", "accuracy"): (K["enc4"],),
    ("gfx1201-fp8", "fast"): (M["dec1"],),
    ("gfx1201-fp8", "accuracy"): (M["enc2"],),
    ("nvidia", "fast"): (K["dec0"],),
    ("nvidia", "accuracy"): (M["enc1"],),
    ("gfx1101", "fast"): ALL_LAYERS,
}


def builds(paths=PATHS, modes=MODES):
    return pytest.mark.parametrize(
        ("layer", "unit"),
        [
            slow_unless(
                layer in QUICK[path, mode],
                layer,
                unit_on(path, layer, mode),
                id=f"{path}-{mode}-{layer.preset}-{layer.name}",
            )
            for path in paths
            for mode in modes
            for layer in ALL_LAYERS
            if has_own_code(path, layer)
        ],
    )


def seeded_tilings(layer):
    """The smallest grid that a plan has, and a seeded one with ragged edges."""
    draw = random.Random(layer.kernel)
    step = 2 if layer.resamples else 1
    smallest = 8 if layer.preset == "K" else 4
    yield BlockTiling(smallest, smallest, 8 - step, 0)
    yield BlockTiling(
        draw.randrange(10, 16, step), 10, draw.randrange(0, 8, step), draw.randrange(2, 7, step)
    )


def verdict_of(unit, case):
    family = unit.target and unit.target.family
    return check_layer(case, simulate(unit, case), unit.mode, unit.fp8, family=family)


def error_of(results, expected):
    return max(distance(expected[role], results[role]).overall for role in expected)


@builds()
def test_a_layer_passes_its_golden_vector(layer, unit):
    case = read_case(reference_data("vectors") / f"{layer.preset.lower()}_{layer.name}.npz")
    verdict = verdict_of(unit, case)
    assert verdict.ok, verdict


@builds()
def test_a_layer_matches_the_reference_at_other_sizes_and_shifts(layer, unit):
    for seed, tiling in enumerate(seeded_tilings(layer)):
        case = synthetic_case(layer, tiling, seed)
        verdict = verdict_of(unit, case)
        assert verdict.ok, f"{tiling}: {verdict}"


@builds(paths=("gfx1101", "gfx1201", "gfx1201-fp8"), modes=("fast",))
def test_fast_kernels_do_not_spill_and_waste_few_matrix_instructions(layer, unit):
    with open_device("sim", unit.target) as device:
        code = offered(device, unit)
        before = device.matrix_instructions()
        run_layer(synthetic_case(layer, ONE_BLOCK), device, code)
        executed = device.matrix_instructions() - before
    assert read_code_object(code, unit.name).kernels[unit.name].scratch == 0
    assert 0.85 <= executed / (64 * layer.multiply_adds / 16**3) <= 1.25


@pytest.mark.parametrize("layer", [K["dec2"], M["dec2"]], ids=["K", "M"])
def test_the_modes_differ_and_accuracy_is_the_closer_one(layer):
    case = synthetic_case(layer, BlockTiling(16, 16, 0, 0))
    expected = reference.run_layer(case)
    fast, accurate = (simulate(unit_on("gfx1101", layer, mode), case) for mode in MODES)
    assert distance(accurate["output"], fast["output"]).equal < 0.8
    assert error_of(accurate, expected) < 0.8 * error_of(fast, expected)


@pytest.mark.parametrize("path", ["gfx1101", "gfx1201", "gfx1201-fp8"])
def test_the_self_test_passes_a_healthy_cards_accuracy_mode_and_no_fast_kernel(path):
    case = synthetic_case(M["enc2"], BlockTiling(32, 24, 2, 2))
    fast, accurate = (unit_on(path, case.layer, mode) for mode in MODES)
    build = build_of(accurate.target, "accuracy", accurate.fp8, ours=True)
    verdict = judge(case, simulate(accurate, case), build)
    assert verdict.ok, verdict
    assert not judge(case, simulate(fast, case), build).ok
    if path == "gfx1101":
        assert not limit("M", "accuracy").admits(verdict.distance)


@pytest.mark.parametrize(
    ("path", "mode", "layer"),
    [
        ("gfx1101", "accuracy", K["enc0"]),
        ("gfx1101", "accuracy", K["dec2"]),
        ("gfx1201", "accuracy", K["enc4"]),
        ("gfx1101", "fast", M["dec2"]),
        ("gfx1201", "fast", M["enc1"]),
        ("gfx1201-fp8", "fast", M["dec1"]),
    ],
    ids=lambda value: getattr(value, "kernel", value),
)
def test_a_mode_rounds_where_its_cpu_model_does(path, mode, layer):
    """The limits against the reference are too loose to show one rounding that is missing or misplaced."""
    unit = unit_on(path, layer, mode)
    case = synthetic_case(layer, BlockTiling(16, 16, 0, 0))
    modelled = reference.run_layer(case, arithmetic_of(mode, unit.fp8))
    assert distance(modelled["output"], simulate(unit, case)["output"]).equal > 0.7


@pytest.mark.parametrize(
    ("path", "layer"), [("gfx1101", M["dec2"]), ("gfx1201-fp8", M["enc2"])], ids=["software", "fp8"]
)
def test_m_saturates_instead_of_overflowing(path, layer):
    case = synthetic_case(layer, ONE_BLOCK)
    role = "skip" if layer.front == "expand" else "input"
    case = replace(case, inputs={**case.inputs, role: encode("M", 448 * np.sign(decode(case.inputs[role])))})
    unit = unit_on(path, layer, "accuracy")
    results = simulate(unit, case)
    assert np.abs(decode(results["output"])).max() == 448
    assert check_layer(case, results, "accuracy", family=unit.target.family).ok


def alternatives():
    """Each tiling that `tune` offers beside the default."""
    for path in ("gfx1101", "gfx1201", "nvidia"):
        for layer in ALL_LAYERS:
            _, *others = tilings(layer.preset, layer.name, unit_on(path, layer, "fast").target)
            quick = (path, layer) in (("gfx1101", K["dec0"]), ("nvidia", K["enc4"]))
            for tiling in others:
                yield slow_unless(quick, path, layer, tiling, id=f"{path}-{layer.kernel}-{tiling}")


@pytest.mark.parametrize(("path", "layer", "tiling"), list(alternatives()))
def test_every_tiling_gives_the_same_bits(path, layer, tiling):
    case = synthetic_case(layer, BlockTiling(10, 8, 2, 0))
    usual, other = (simulate(unit_on(path, layer, "fast", each), case) for each in (None, tiling))
    assert all(usual[role].tobytes() == other[role].tobytes() for role in usual)


def test_the_innermost_layer_covers_the_largest_picture():
    case = synthetic_case(K["dec5"], BlockTiling(64, 64, 7, 5))
    results = simulate(unit_on("gfx1101", K["dec5"], "fast"), case)
    assert case.tiling.blocks == 81
    assert np.isfinite(results["output"]).all()
    assert check_layer(case, results, "fast", blocks=[0, 64, 80]).ok


def test_the_tube_holds_eight_blobs_and_stops_at_a_ninth():
    layer = M["enc3_tube"]
    unit = unit_on("gfx1101", layer, "fast")
    with open_device("sim", unit.target) as device, ExitStack() as stack:
        stream = Stream(stack, device.binding)
        program = load_program(stack, device, unit.name, offered(device, unit))
        blobs = [upload_blob(stack, device, synthetic_blob(layer), False) for _ in range(9)]

        def prepare(blob):
            stream.time(
                *program.prep_nodes(
                    ONE_BLOCK, parameter_block(layer, ONE_BLOCK, blob, {"input": 0, "output": 0})
                )
            )

        for blob in (*blobs[:8], blobs[0]):
            prepare(blob)
        with refused("driver.call-failed", "trap"):
            prepare(blobs[8])
