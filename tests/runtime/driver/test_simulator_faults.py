"""The simulator exists to catch what a GPU would let pass."""

from contextlib import ExitStack

import numpy as np
import pytest

from d4r_base.errors import D4rError
from d4r_kernels.simulator import build_library, build_twin
from d4r_kernels.targets import TARGETS
from d4r_kernels.toolchain import compile_source
from d4r_runtime.driver.backends import open_device
from d4r_runtime.driver.stream import Node, Stream
from support.elf import gpu_object
from support.errors import refused
from support.simulator import GFX1101, PROBES, launch, probe

BOTH_BARRIERS = 3


@pytest.fixture
def code(simulated):
    return probe(simulated, "faults.hip", "-DEDITION=1")


@pytest.fixture
def run(simulated, code):
    def run(name, index=0, size=256, **geometry):
        return launch(simulated, code, name, np.full(size, -1, np.int32), index, **geometry)[0]

    return run


def test_the_last_element_of_an_allocation_can_be_written(run):
    assert run("write_at", 1023, size=1024)[-2:].tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("name", "index", "words"),
    [
        ("write_at", 1024, "writes 4 bytes at offset 4096 of an allocation of 4096 bytes"),
        ("read_at", -1, "reads 4 bytes at offset -4 of an allocation"),
        ("write_at", 1 << 40, "outside every allocation"),
        ("vector_at", 1, r"faults.hip:\d+ uses the misaligned address"),
        ("lds_at", 128, "reads 4 bytes at offset 512 of 512 bytes of LDS"),
        ("trap", 0, "the kernel trapped"),
        ("diverge", 31, "do not reach a cross-lane instruction together"),
        ("unequal_halves", 32, "half-waves give a matrix instruction different operands"),
    ],
)
def test_a_fault_is_an_error_that_says_where_and_the_device_goes_on(run, name, index, words):
    with refused("driver.call-failed", rf"{name}, block \(\d, 0\), wave 0, lane \d+: .*{words}"):
        run(name, index, size=1024, groups=4)
    assert run("write_at", 0)[0] == 1


def test_the_same_kernels_pass_with_sound_arguments(run):
    assert run("vector_at", 4)[4:8].tolist() == [1] * 4
    assert run("diverge", 32)[:32].tolist() == [0] * 32
    assert run("unequal_halves", 16)[:16].tolist() == [0] * 16


def test_lds_and_fresh_memory_start_as_nan_in_every_format(simulated, code):
    (seen,) = launch(simulated, code, "lds_at", np.zeros(1, np.int32), 127)
    with ExitStack() as stack:
        fresh = simulated.download(simulated.allocate(stack, 4), 4)
    assert seen.tobytes() == fresh == b"\xff" * 4


def test_barriers_make_waves_see_each_other(run):
    assert run("neighbours", BOTH_BARRIERS, waves=4)[::32].tolist() == [1, 2, 3, 0, 100, 100, 100, 100]


@pytest.mark.parametrize("barriers", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_a_missing_barrier_is_caught_in_any_order_of_waves(simulated, run, barriers, seed):
    simulated.configure(seed)
    with refused("driver.call-failed", r"LDS race: it (reads|writes) offset \d+, which wave \d"):
        run("neighbours", barriers, waves=4)


def test_a_missing_barrier_also_spoils_the_result(simulated, run):
    simulated.configure(check_races=False)
    assert 100 in run("neighbours", 1, waves=4)[:128]


def test_waves_run_one_at_a_time_in_an_order_that_varies_and_can_be_replayed(simulated, run):
    def orders(seed):
        simulated.configure(seed)
        return [tuple(row) for row in run("order", waves=4)[1:33].reshape(8, 4).tolist()]

    first = orders(1)
    assert all(sorted(order) == [0, 1, 2, 3] for order in first)
    assert len(set(first)) > 3
    assert first == orders(1) != orders(2)


def test_each_loaded_module_has_its_own_globals(simulated, code):
    with ExitStack() as stack:
        stream, count = Stream(stack, simulated.binding), simulated.allocate(stack, 4)
        one, other = (simulated.function(simulated.load_module(stack, code), "count_launches") for _ in "12")
        counts = []
        for function in (one, one, other):
            stream.time(Node("", function, (1, 1, 1), (32, 1, 1), count.to_bytes(8, "little")))
            counts.append(simulated.download(count, 1)[0])
    assert counts == [1, 2, 1]


@pytest.mark.parametrize("geometry", [{"groups": 0}, {"waves": 0}, {"waves": 33}])
def test_an_impossible_launch_is_refused(run, geometry):
    with refused("driver.call-failed", "empty grid or an impossible workgroup"):
        run("write_at", **geometry)


def test_an_object_for_another_target_is_refused(code):
    with open_device("sim", TARGETS["gfx1100"]) as device, ExitStack() as stack:
        device.offer_twin(code, build_twin(PROBES / "faults.hip", ["-DEDITION=1"]))
        with pytest.raises(
            D4rError, match=r"hipModuleLoadData failed: .* not built for gfx1100 \(error 209\)"
        ):
            device.load_module(stack, code)


def test_an_object_from_other_source_than_its_twin_is_refused(simulated):
    newer = compile_source(PROBES / "faults.hip", GFX1101, ["-DEDITION=2"])
    simulated.offer_twin(newer, build_twin(PROBES / "faults.hip", ["-DEDITION=1"]))
    with ExitStack() as stack, refused("driver.call-failed", "other source: its d4r_edition differs"):
        simulated.load_module(stack, newer)


def test_no_cut_off_object_loads(simulated, code):
    twin = build_twin(PROBES / "faults.hip", ["-DEDITION=1"])
    for length in range(0, len(code), 211):
        simulated.offer_twin(code[:length], twin)
        with ExitStack() as stack, refused("driver.call-failed", "not a whole AMD GPU code object"):
            simulated.load_module(stack, code[:length])


def test_a_release_s_object_is_refused_because_its_source_is_unknown(simulated):
    with (
        ExitStack() as stack,
        refused("simulator.foreign-kernels", r"not d4r-suite's own. Use --kernels bundled"),
    ):
        simulated.load_module(stack, gpu_object("gfx1101"))


@pytest.mark.parametrize(
    ("system", "processor", "start"), [("win32", "x86_64", b"MZ"), ("linux", "aarch64", b"\x7fELF")]
)
def test_the_library_cross_builds(system, processor, start):
    library = build_library(system, processor).read_bytes()
    assert library.startswith(start)
    assert b"hipGraphLaunch" in library


def test_an_unsupported_system_is_named():
    with refused("simulator.unsupported", r"does not run on darwin on aarch64. Use --backend cpu"):
        build_library("darwin", "aarch64")
