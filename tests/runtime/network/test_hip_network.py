import copy
import itertools
import os
from contextlib import ExitStack

import numpy as np
import pytest

from d4r_base.errors import D4rError, UsageError
from d4r_kernels.build import code_objects
from d4r_runtime.driver.binding import Binding, DriverError
from d4r_runtime.driver.shared import HostMemory, SharedMemory
from d4r_runtime.network.formats import as_array
from d4r_runtime.network.hip_network import HipNetwork
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.reference import run_network
from d4r_runtime.network.synthetic import synthetic_buffer, synthetic_model
from d4r_runtime.network.tolerance import distance
from support.errors import refused
from support.simulator import GFX1101, small_network
from support.trees import write_tree

POSIX = os.name != "nt"


@pytest.fixture
def memory():
    """Room for a small network's tokens and output."""
    with HostMemory(1 << 17) as tokens, HostMemory(1 << 17) as output:
        yield tokens, output


@pytest.fixture
def driver_calls(monkeypatch):
    """The names of the driver calls that are made."""
    made, call = [], Binding.call
    monkeypatch.setattr(
        Binding, "call", lambda self, name, *a, **k: made.append(name) or call(self, name, *a, **k)
    )
    return made


def is_open(descriptor):
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


@pytest.mark.parametrize(("preset", "cycle", "limit"), [("K", 8, 0.01), ("M", 2, 0.15)])
def test_each_launch_runs_the_next_phase_between_the_shared_buffers(simulated, memory, preset, cycle, limit):
    tokens, output = memory
    with small_network(simulated, preset, tokens.export(), output.export()) as network:
        given = synthetic_buffer(network.plan.tokens, seed=5)
        tokens.view[: given.nbytes] = given.tobytes()
        results = []
        for launches in range(cycle + 1):
            assert network.phase == launches % cycle
            network.launch()
            network.wait()
            results.append(as_array(network.plan.output, output.view[:]))
    assert tokens.view[: given.nbytes] == given.tobytes()
    assert np.array_equal(results[0], results[cycle])
    expected = [run_network(network.model, network.plan, given, phase)["output"] for phase in range(cycle)]
    for phase in range(cycle):
        errors = [distance(each, results[phase]).overall for each in expected]
        assert errors[phase] == min(errors) < limit


def test_an_evaluation_is_one_graph_launch_between_two_events(simulated, driver_calls):
    with small_network(simulated, "K") as network:
        assert driver_calls.count("hipGraphUpload") == 8
        driver_calls.clear()
        network.launch()
        assert driver_calls == ["hipEventRecord", "hipGraphLaunch", "hipEventRecord"]


def test_no_driver_call_fails_while_our_kernels_load(simulated, monkeypatch):
    outcomes, call = [], Binding.call

    def record(self, *arguments, **options):
        outcomes.append(False)
        outcomes[-1] = call(self, *arguments, **options)
        return outcomes[-1]

    monkeypatch.setattr(Binding, "call", record)
    small_network(simulated, "M").close()
    assert set(outcomes) == {True}


def test_launch_does_not_block_and_the_time_is_known_only_when_it_is_done(simulated, memory):
    tokens, output = memory
    with small_network(simulated, "M", tokens.export(), output.export()) as network:
        assert network.done()
        with pytest.raises(DriverError, match="hipEventElapsedTime failed: the event was never recorded"):
            network.last_milliseconds()
        network.launch()
        assert not network.done()
        assert not any(output.view[:])
        with pytest.raises(DriverError, match=r"hipEventElapsedTime failed: .*error 600"):
            network.last_milliseconds()
        assert any(network.done() for _ in range(20))
        assert any(output.view[:])
        assert network.last_milliseconds() > 0


def test_closing_waits_for_the_work_in_flight_and_ends_all_use(simulated, memory):
    tokens, output = memory
    network = small_network(simulated, "M", tokens.export(), output.export())
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(network)
    network.launch()
    network.close()
    network.close()
    assert any(output.view[:])
    for use in (network.launch, network.done, network.read_output, network.poison, network.last_milliseconds):
        with refused("network.closed"):
            use()


def test_two_networks_do_not_share_prepared_weights(simulated):
    with small_network(simulated, "M") as first:
        first.launch()
        alone = first.read_output()
        first.launch()
        kernels = code_objects(GFX1101, "M", "fast")
        with HipNetwork(synthetic_model("M", seed=1), 32, 32, device=simulated, kernels=kernels):
            first.launch()
            assert np.array_equal(first.read_output(), alone)


def test_a_failure_at_any_step_of_construction_leaks_nothing(simulated, memory, monkeypatch):
    kernels, call = code_objects(GFX1101, "M", "fast"), Binding.call
    before, failed = simulated.live_objects(), set()
    # Failing to release something must leak it, and a global that cannot be read takes its default.
    spared = ("hipGraphDestroy", "hipStreamEndCapture", "hipModuleGetGlobal", "hipMemcpyDtoH")
    for step in itertools.count():
        counter = itertools.count()

        def call_or_fail(self, name, *arguments, step=step, counter=counter, **options):
            if name not in spared and next(counter) == step:
                failed.add(name)
                raise DriverError("injected", 2)
            return call(self, name, *arguments, **options)

        monkeypatch.setattr(Binding, "call", call_or_fail)
        shared = [each.export() for each in memory]
        try:
            network = HipNetwork(synthetic_model("M"), 32, 32, *shared, device=simulated, kernels=kernels)
        except D4rError:
            assert simulated.live_objects() == before
            assert not (POSIX and any(is_open(each.handle) for each in shared))
        else:
            break
    monkeypatch.setattr(Binding, "call", call)
    network.close()
    assert failed >= {"hipImportExternalMemory", "hipMalloc", "hipModuleLoadData", "hipModuleLaunchKernel"}
    assert failed >= {"hipGraphInstantiateWithFlags", "hipGraphUpload", "hipStreamSynchronize"}


@pytest.mark.parametrize(
    ("size", "claimed", "id", "words"),
    [
        (
            (128, 128),
            1 << 17,
            "network.memory-too-small",
            "The tokens allocation has 131072 bytes, and this size needs 262144",
        ),
        (
            (32, 32),
            1 << 18,
            "driver.call-failed",
            "hipImportExternalMemory failed: the handle is not shared memory of that size",
        ),
        ((0, 32), 1 << 17, "usage.size", "cannot run at 0x32. Give each side from 1 to 8192"),
        ((32, 8193), 1 << 17, "usage.size", "cannot run at 32x8193"),
    ],
)
def test_a_refused_request_still_consumes_both_descriptors(simulated, memory, size, claimed, id, words):
    shared = [SharedMemory(each.export().handle, claimed) for each in memory]
    with refused(id, words):
        HipNetwork(synthetic_model("M"), *size, *shared, device=simulated, kernels={})
    assert not (POSIX and any(is_open(each.handle) for each in shared))


def test_one_handle_cannot_be_both_buffers(simulated, memory):
    shared = memory[0].export()
    with refused("network.one-handle"):
        small_network(simulated, "M", shared, shared)


@pytest.mark.skipif(not POSIX, reason="a Windows handle stays the caller's")
def test_descriptors_stay_open_for_as_long_as_the_network(simulated, memory):
    shared = [each.export() for each in memory]
    with small_network(simulated, "M", *shared):
        assert all(is_open(each.handle) for each in shared)
    assert not any(is_open(each.handle) for each in shared)


@pytest.mark.skipif(not POSIX, reason="a Windows handle stays the caller's")
@pytest.mark.parametrize(("backend", "takes_it"), [("sim", False), ("hip", False), ("cuda", True)])
def test_only_cuda_takes_a_descriptor(simulated, memory, backend, takes_it):
    simulated.backend, shared = backend, memory[0].export()
    closed = []
    with ExitStack() as stack:
        closer = stack.enter_context(ExitStack())
        closer.callback(closed.append, shared.handle)
        simulated.import_memory(stack, shared, closer)
    assert closed == ([] if takes_it else [shared.handle])
    assert is_open(shared.handle)
    os.close(shared.handle)


def test_a_model_directory_brings_its_own_objects(simulated, tmp_path):
    files = {f"hip/{name}.hsaco": code for name, code in code_objects(GFX1101, "M", "fast").items()}
    write_tree(tmp_path, files | {"hipnet.bin": model_bytes(synthetic_model("M"))})
    with HipNetwork(tmp_path, 16, 8, device=simulated, in_tokens=True) as network:
        network.write_tokens(synthetic_buffer(network.plan.tokens))
        network.launch()
        with small_network(simulated, "M") as expected:
            expected.launch()
            assert np.array_equal(network.read_output(), expected.read_output())
    (tmp_path / "hip/rrlite_dec1_4x4.hsaco").unlink()
    with refused("kernels.incomplete", r"lacks hip/rrlite_dec1_4x4.hsaco. Build the model again"):
        HipNetwork(tmp_path, 32, 32, device=simulated)


def test_a_damaged_model_is_refused_before_any_driver_is_opened(tmp_path):
    write_tree(tmp_path, {"hipnet.bin": model_bytes(synthetic_model("M"))[:-100]})
    with refused("model.damaged", r"hipnet\.bin"):
        HipNetwork(tmp_path, 32, 32)


def test_missing_kernels_and_misshapen_tokens_are_named(simulated):
    with refused("usage.no-kernels", "Pass `kernels`", kind=UsageError):
        HipNetwork(synthetic_model("M"), 32, 32, device=simulated)
    with refused("kernels.incomplete", "lacks rrlite_enc1_4x4"):
        HipNetwork(synthetic_model("M"), 32, 32, device=simulated, kernels={})
    with (
        small_network(simulated, "M") as network,
        refused("network.wrong-array", r"must be uint8 \(2, 8, 16, 32\)"),
    ):
        network.write_tokens(np.zeros((8, 16, 64), np.uint8))
