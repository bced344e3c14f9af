import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from d4r_kernels.targets import MODES
from d4r_runtime import engine
from d4r_runtime.driver.device import Identity
from d4r_runtime.engine.errors import NoVulkan
from d4r_runtime.engine.handover import check_handover, pattern
from d4r_runtime.engine.networks import Runner
from d4r_runtime.engine.still import stages
from d4r_runtime.engine.still.models import read_open_model
from d4r_runtime.engine.still.upscalers import NumpyUpscaler, VulkanUpscaler
from d4r_runtime.network.formats import decode
from d4r_runtime.network.layers import Buffer
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.network.wiring import OUTPUT, TOKENS
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import open_session
from support.errors import refused
from support.needs import need_program
from support.vulkan import validated  # noqa: F401

pytestmark = pytest.mark.usefixtures("validated")

SHADERS = Path(engine.__file__).with_name("shaders")
MODEL = read_open_model()
PLAN = plan_for_grid(MODEL, 32, 32)


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 4), np.uint8)


def steps_apart(first, second):
    return np.abs(first.astype(int) - second).max()


def fix_output(monkeypatch, value):
    def run_network(model, plan, tokens, *_):
        return {TOKENS: tokens, OUTPUT: np.full(plan.output.shape, value, np.float16)}

    monkeypatch.setattr("d4r_runtime.network.cpu_network.run_network", run_network)


def open_context(stack, device=None):
    from d4r_runtime.engine.vulkan.context import Context

    return Context(stack, device)


def test_the_validation_layer_really_watches(capfd):
    with ExitStack() as stack:
        open_context(stack).create("Fence", flags=1 << 20)
    assert "Validation Error" in capfd.readouterr().out


@pytest.mark.parametrize("size", [(64, 64), (37, 21), (1, 1), (2, 63)])
def test_each_shader_matches_its_numpy_stage(size):
    frame = noise(*size)
    with VulkanUpscaler(Runner(MODEL), *size, PLAN) as upscaler:
        picture = upscaler.upscale(frame)
        tokens, output = upscaler.network.read(TOKENS), upscaler.network.read(OUTPUT)
    np.testing.assert_allclose(tokens, stages.front(frame, PLAN.tokens), rtol=2e-3, atol=1e-4)
    expected = stages.back(frame, output)
    assert steps_apart(picture[..., :3], expected) <= 1
    assert np.mean(picture[..., :3] == expected) > 0.999
    assert (picture[..., 3] == 255).all()


def test_sixteen_bit_frames_match_the_numpy_stages():
    frame = np.random.default_rng(0).integers(0, 1 << 16, (21, 37, 4), np.uint16)
    with VulkanUpscaler(Runner(MODEL), 37, 21, PLAN, bits=16) as upscaler:
        picture, output = upscaler.upscale(frame), upscaler.network.read(OUTPUT)
        tokens = upscaler.network.read(TOKENS)
    np.testing.assert_allclose(tokens, stages.front(frame, PLAN.tokens), rtol=2e-3, atol=1e-4)
    assert steps_apart(picture[..., :3], stages.back(frame, output)) <= 1


def test_ctrl_c_as_work_is_submitted_frees_nothing_that_is_in_use(monkeypatch):
    """The validation layer reports whatever is destroyed under a running command."""
    from d4r_runtime.engine.vulkan.loader import vk

    def submit_and_interrupt(*arguments, submit=vk.vkQueueSubmit):
        submit(*arguments)
        raise KeyboardInterrupt

    upscaler = VulkanUpscaler(Runner(MODEL), 64, 64, PLAN)
    monkeypatch.setattr(vk, "vkQueueSubmit", submit_and_interrupt)
    with pytest.raises(KeyboardInterrupt), upscaler:
        upscaler.upscale(noise(64, 64))


@pytest.mark.parametrize("mode", MODES)
def test_front_simulated_kernels_and_back_match_numpy_on_changing_frames(mode):
    with (
        open_session(Options(backend="sim", accuracy=mode == "accuracy")) as session,
        VulkanUpscaler(Runner(MODEL, session.device, session.kernels("K")), 61, 50, PLAN) as shared,
        NumpyUpscaler(Runner(MODEL), 61, 50, PLAN) as reference,
    ):
        for seed in range(3):
            frame = noise(61, 50, seed)
            assert steps_apart(shared.upscale(frame), reference.upscale(frame)) <= 2


@pytest.mark.parametrize("kind", [VulkanUpscaler, NumpyUpscaler])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_output_that_is_not_finite_corrects_nothing(kind, value, monkeypatch):
    fix_output(monkeypatch, value)
    frame = noise(9, 9)
    with kind(Runner(MODEL), 9, 9, PLAN) as upscaler:
        plain = stages.back(frame, np.zeros(PLAN.output.shape, np.float16))
        assert steps_apart(upscaler.upscale(frame)[..., :3], plain) <= 1


def test_a_frame_only_submits_and_waits():
    called = set()
    with VulkanUpscaler(Runner(MODEL), 8, 8, PLAN) as upscaler:
        sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
        try:
            upscaler.upscale(noise(8, 8))
        finally:
            sys.setprofile(None)
    assert {name for name in called if name.startswith("vk")} == {
        "vkQueueSubmit",
        "vkWaitForFences",
        "vkResetFences",
    }


def test_a_wrong_frame_or_a_closed_upscaler_is_refused():
    with refused("frame.size", "whose tokens cover it"):
        VulkanUpscaler(Runner(MODEL), 65, 8, PLAN)
    with VulkanUpscaler(Runner(MODEL), 8, 8, PLAN) as upscaler, refused("frame.plane", "each size"):
        upscaler.upscale(noise(8, 9))
    with refused("engine.closed"):
        upscaler.upscale(noise(8, 8))


@pytest.mark.parametrize("preset", "KM")
@pytest.mark.parametrize("backend", ["cpu", "sim"])
def test_the_handover_is_proved_for_both_presets(preset, backend):
    model = synthetic_model(preset)
    with open_session(Options(backend=backend)) as session:
        kernels = session.kernels(preset) if session.device else None
        proved = check_handover(model, plan_for_grid(model, 32, 32), session.device, kernels)
    assert f"wrote {preset}'s tokens and read its output, through mapped memory" in proved


@pytest.mark.parametrize(
    ("private", "fault"), [(0, "does not see the tokens"), (1, "does not see the network's output")]
)
def test_memory_that_is_not_shared_fails_the_handover(private, fault, monkeypatch):
    from d4r_runtime.engine.vulkan.link import MappedNetwork

    def unshared(model, plan, *buffers):
        return MappedNetwork(
            model, plan, *(each.copy() if i == private else each for i, each in enumerate(buffers))
        )

    monkeypatch.setattr("d4r_runtime.engine.vulkan.link.MappedNetwork", unshared)
    with refused("vulkan.handover", fault):
        check_handover(MODEL, PLAN)


def test_a_network_that_ignores_its_tokens_fails_the_handover(monkeypatch):
    fix_output(monkeypatch, 1)
    with refused("vulkan.handover", "did not change"):
        check_handover(MODEL, PLAN)


@pytest.mark.parametrize("preset", "KM")
def test_the_pattern_is_ordinary_values_of_either_sign(preset):
    values = decode(pattern(Buffer(preset, 16, 16, 32), 1))
    assert 0.5 <= np.abs(values).min() < np.abs(values).max() < 2
    assert abs(values.mean()) < 0.05


@pytest.mark.skipif(os.name == "nt", reason="file descriptors")
def test_a_gpu_gets_an_opaque_descriptor_from_the_vulkan_device_that_it_matches():
    from d4r_runtime.engine.vulkan.memory import shared_storage
    from d4r_runtime.engine.vulkan.pipelines import point_job

    with ExitStack() as stack:
        gpu = SimpleNamespace(backend="hip", name="a Radeon", identity=Identity(uuid=b"another GPU"))
        with pytest.raises(NoVulkan, match="does not list a Radeon"):
            open_context(stack, gpu)
        gpu.identity = open_context(stack).adapter.identity
        context = open_context(stack, gpu)
        storage = shared_storage(context, 4000)
        point_job(context, "pattern", [storage], (1000, 1), (0, 0, 0x21524434)).run()
        exported = storage.export()
        with open(exported.handle, "rb") as file:
            assert b"4DR!" * 1000 in file.read()
        assert exported.size >= 4000


def test_a_buffer_beyond_the_devices_limit_is_a_reason_to_do_without_vulkan():
    from d4r_runtime.engine.vulkan.memory import local_storage

    with ExitStack() as stack:
        context = open_context(stack)
        with pytest.raises(NoVulkan, match="limits a buffer"):
            local_storage(context, context.adapter.largest_buffer + 4)


@pytest.mark.parametrize("source", sorted(SHADERS.rglob("*.comp")), ids=lambda path: path.name)
def test_the_spirv_was_compiled_from_this_glsl(source):
    """Each module carries its source, so the check holds for any version of the compiler."""
    text = source.read_text()
    included = [path for path in source.parent.glob("*.glsl") if f'#include "{path.name}"' in text]
    for path in (source, *included):
        assert path.read_bytes() + b"\0" in source.with_suffix(".spv").read_bytes(), f"{path.name} changed"


def test_freshly_compiled_shaders_do_what_the_shipped_ones_do(tmp_path, monkeypatch):
    def results():
        with VulkanUpscaler(Runner(MODEL), 33, 17, PLAN) as upscaler:
            return upscaler.upscale(noise(33, 17)).tobytes(), check_handover(MODEL, PLAN)

    shipped = results()
    compiler = [need_program("glslangValidator"), "-V", "--target-env", "vulkan1.1", "--quiet"]
    for source in SHADERS.glob("*.comp"):
        subprocess.run([*compiler, source, "-o", tmp_path / f"{source.stem}.spv"], check=True)
    monkeypatch.setattr("d4r_runtime.engine.vulkan.pipelines.SHADERS", tmp_path)
    assert results() == shipped
