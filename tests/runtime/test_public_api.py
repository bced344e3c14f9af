"""The documented job, with the exported names alone."""

import pytest

from d4r_kernels.build import code_objects
from d4r_runtime import HipNetwork, SharedMemory, open_device
from d4r_runtime.driver.shared import HostMemory
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.synthetic import synthetic_model
from support.errors import refused
from support.simulator import GFX1101
from support.trees import write_tree


def set_folder(folder, preset):
    objects = code_objects(GFX1101, preset, "fast")
    return write_tree(folder, {f"{name}.hsaco": code for name, code in objects.items()})


@pytest.fixture
def model(tmp_path):
    return str(write_tree(tmp_path / "model", {"hipnet.bin": model_bytes(synthetic_model("M"))}))


def test_names_and_paths_are_enough_to_run_over_shared_memory(tmp_path, model):
    sizes = HipNetwork.buffer_bytes(model, 32, 32)
    kernels = str(set_folder(tmp_path / "set", "M"))
    with HostMemory(sizes[0]) as tokens, HostMemory(sizes[1]) as output, open_device("sim", "GFX1101") as gpu:
        shared = map(SharedMemory, (tokens.export().handle, output.export().handle), sizes)
        with HipNetwork(model, 32, 32, *shared, device=gpu, kernels=kernels) as network:
            network.launch()
            assert network.read_output().tobytes() == output.view[: sizes[1]] != bytes(sizes[1])
            assert network.token_shape == (2, 16, 16, 32)


def test_buffer_sizes_are_known_before_anything_is_allocated():
    assert HipNetwork.buffer_bytes(synthetic_model("K"), 2560, 1440) == (7864320, 19660800)


def test_a_folder_that_is_no_set_is_named(tmp_path, model):
    with refused("kernels.incomplete", r"lacks rrlite_enc1_4x4\.hsaco\. Name the folder"):
        HipNetwork(model, 32, 32, kernels=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "id", "cause"),
    [
        (["cpu"], "usage.backend", "not a back end"),
        (["sim", "gfx900"], "usage.target", "not a Radeon target"),
    ],
)
def test_an_unknown_name_never_opens_another_device(arguments, id, cause):
    with refused(id, cause):
        open_device(*arguments)
