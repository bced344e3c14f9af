import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import UsageError
from d4r_runtime.driver.shared import HostMemory
from d4r_runtime.network.diagnostics import requested_diagnostics
from d4r_runtime.network.hashes import repeat_hash
from d4r_runtime.network.synthetic import synthetic_buffer
from support.errors import refused
from support.simulator import small_network


@pytest.fixture
def network(simulated):
    with small_network(simulated, "M") as network:
        yield network


@given(st.binary(max_size=40))
def test_the_hash_is_upstream_s_in_64_bit_arithmetic(data):
    state, prime = np.array([1469598103934665603], np.uint64), np.uint64(1099511628211)
    whole = len(data) - len(data) % 8
    for word in np.frombuffer(data[:whole], "<u8"):
        state = (state ^ word) * prime
        state ^= state >> np.uint64(29)
    for byte in data[whole:]:
        state = (state ^ np.uint64(byte)) * prime
    assert repeat_hash(data) == state[0]


def test_a_round_hashes_the_whole_output_allocation_eight_times(simulated):
    with HostMemory(1) as output, small_network(simulated, "M", None, output.export()) as network:
        network.launch()
        hashes = network.repeat_hashes(1)
        assert network.phase == 1
        assert hashes[7] == [repeat_hash(output.view[:])]
    assert hashes == hashes[:2] * 4
    assert hashes[0] != hashes[1]


def test_repeat_all_adds_the_blobs_and_then_the_intermediates(network, monkeypatch):
    monkeypatch.setenv("D4R_HIP_REPEAT_ALL", "")
    last = network.repeat_hashes(1)[-1]
    buffers = [network.read(name).tobytes() for name in ("output", "S1", "G1", "S2", "G2", "TA", "TB", "D2")]
    blobs = [entry.blob for entry in network.model.entries]
    assert last == [repeat_hash(data) for data in (buffers[0], *blobs, *buffers[1:])]
    assert len(last) == 18


def test_node_times_cover_every_launch_and_leave_the_phase_alone(network):
    times = network.node_microseconds(phase=3, trials=1)
    assert len(times) == 10
    assert min(times) > 0
    assert network.phase == 0


def test_nothing_is_measured_zero_times(network):
    for measure in (lambda: network.node_microseconds(0, 0), lambda: network.repeat_hashes(0)):
        with refused("usage.count", kind=UsageError):
            measure()


def test_no_variable_means_no_diagnostics(network):
    assert requested_diagnostics(network) == []


def test_the_node_profile_lists_each_launch_and_the_sum(network, monkeypatch):
    monkeypatch.setenv("D4R_HIP_NODE_PROFILE", "")
    monkeypatch.setattr("d4r_runtime.network.diagnostics._PROFILE_TRIALS", 1)
    *nodes, total = requested_diagnostics(network)
    assert nodes[9].startswith("node 9 rrlite_dec1_4x4: ")
    times = [float(line.split()[-2]) for line in nodes]
    assert float(total.split()[-2]) == pytest.approx(sum(times), abs=1)


def test_the_repeat_check_names_the_launch_that_differed(network, monkeypatch):
    launch, seeds = network.launch, iter([0] * 11 + [1] + [0] * 4)

    def launch_with_one_glitch():
        network.write_tokens(synthetic_buffer(network.plan.tokens, next(seeds)))
        launch()

    monkeypatch.setattr(network, "launch", launch_with_one_glitch)
    monkeypatch.setenv("D4R_HIP_REPEAT_CHECK", " 2 ")
    assert requested_diagnostics(network) == [
        "mismatch: round 1, position 3, slot 0",
        "repeat check: 1 of 16 launches differed",
    ]


@pytest.mark.parametrize("value", ["0", "-1", "many", "1.5"])
def test_a_bad_number_of_rounds_is_refused(network, monkeypatch, value):
    monkeypatch.setenv("D4R_HIP_REPEAT_CHECK", value)
    with refused("usage.repeat-check", "D4R_HIP_REPEAT_CHECK is", kind=UsageError):
        requested_diagnostics(network)
