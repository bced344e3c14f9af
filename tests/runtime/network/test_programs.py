"""The code-object interface, through stand-ins for a release's kernels."""

from contextlib import ExitStack

import numpy as np
import pytest

from d4r_base.errors import D4rError
from d4r_kernels.build import code_objects
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.programs import load_program
from d4r_runtime.network.single_layer import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from support.elf import gpu_object
from support.errors import refused
from support.simulator import GFX1101, small_network, stand_in

DEC5 = LAYERS["K"]["dec5"]
TUBE = LAYERS["M"]["enc3_tube"].kernel
NEVER_RAN = [-1] * 8
SPLIT = {
    "block_z": 3,
    "prep_blocks": 5,
    "grid_x": 7,
    "grid_y": 2,
    "post2_grid_x": 4,
    "post2_grid_y": 3,
    "post2_block_x": 16,
    "post2_block_y": 2,
    "post2_block_z": 5,
}


def reports(buffer):
    """For each part: grid x, y; block x, y, z; the part before it; prep's work-items; prep's word."""
    return buffer.reshape(-1).view(np.int32)[:40].reshape(5, 8).tolist()


def run_dec5(device, code, tiling):
    case = synthetic_case(DEC5, tiling)
    return reports(run_layer(case, device, code)["output"]), int(np.frombuffer(case.weights, np.int32)[0])


def test_prep_main_and_posts_run_in_order_with_the_geometry_that_the_globals_give(simulated):
    code = stand_in(simulated, DEC5.kernel, "PREP", "POSTS", **SPLIT)
    (main, post1, post2, _, post4), word = run_dec5(simulated, code, BlockTiling(8, 8, 0, 0))
    assert main == [7, 2, 32, 1, 3, 0, 5 * 128, word]
    assert post1 == [7, 1, 32, 1, 1, 0, 5 * 128, word]
    assert post2 == [4, 3, 16, 2, 5, 1, 5 * 128, word]
    assert post4 == NEVER_RAN


@pytest.mark.parametrize(
    ("parts", "settings"), [((), {}), ((), {"block_z": 0, "grid_x": 7}), (("WIDE_BLOCK_Z",), {})]
)
def test_a_global_that_is_missing_zero_or_not_4_bytes_takes_its_default(simulated, parts, settings):
    code = stand_in(simulated, DEC5.kernel, *parts, **settings)
    (main, post1, *_), _ = run_dec5(simulated, code, BlockTiling(16, 9, 1, 7))
    assert main[:5] == [3, 2, 32, 1, 4]
    assert post1 == NEVER_RAN


def test_a_network_prepares_once_and_puts_every_part_in_its_graphs(simulated):
    split = {DEC5.kernel: stand_in(simulated, DEC5.kernel, "PREP", "POSTS", **SPLIT)}
    with small_network(simulated, "K", kernels=code_objects(GFX1101, "K", "fast") | split) as network:
        assert network.node_names(0)[5:8] == [DEC5.kernel + part for part in ("", "_post1", "_post2")]
        network.launch()
        network.launch()
        main, _, post2, *_ = reports(network.read("A5"))
    assert (main[5:7], post2[5:7]) == ([2, 5 * 128], [1, 5 * 128])


def test_a_split_dec5_is_refused_more_blocks_than_its_scratch_space_holds(simulated):
    code = stand_in(simulated, DEC5.kernel, "PREP", "POSTS", **SPLIT)
    assert run_dec5(simulated, code, BlockTiling(64, 64, 0, 0))[0][0] != NEVER_RAN
    with refused("kernels.size-unsupported", "handles 64 blocks, and the size needs 72"):
        run_dec5(simulated, code, BlockTiling(64, 64, 0, 2))


@pytest.mark.parametrize(
    ("built_as", "loaded_as", "parts", "settings", "words"),
    [
        (DEC5.kernel, DEC5.kernel, ["PREP"], {}, "has a prep kernel and no d4r_prep_blocks"),
        (DEC5.kernel, DEC5.kernel, ["POSTS"], {}, "has post kernels and no d4r_grid_x"),
        (DEC5.kernel, TUBE, [], {}, "has no kernel of that name"),
        (TUBE, TUBE, [], {"prep_key_slots": 5}, "cannot hold the weights of 6 layers"),
    ],
)
def test_an_unusable_object_is_refused(simulated, built_as, loaded_as, parts, settings, words):
    code = stand_in(simulated, built_as, *parts, **settings)
    with ExitStack() as stack, refused("kernels.unusable", f"{loaded_as} {words}"):
        load_program(stack, simulated, loaded_as, code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (gpu_object("gfx1201"), "is built for gfx1201, and the GPU is gfx1101"),
        (gpu_object("gfx1101")[:-70], "damaged"),
        (gpu_object("gfx1101")[:64], "damaged"),
        (b"", "is not an AMD GPU code object"),
    ],
    ids=["other target", "cut off", "header only", "empty"],
)
def test_a_bad_file_never_reaches_the_driver(simulated, code, words):
    with ExitStack() as stack, pytest.raises(D4rError, match=f"{TUBE}.hsaco .*{words}"):
        load_program(stack, simulated, TUBE, code)
