"""`bench` and `compare`. No test here depends on how long anything takes."""

import numpy as np
import pytest

from d4r_kernels.sets import KERNEL_NAMES
from d4r_runtime.tools.bench import spread
from d4r_runtime.tools.compare import difference
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.workload import choose_workload

SMALL_M = ("--preset", "m", "--size", "32X32")


@pytest.mark.parametrize("backend", ["sim", "cpu"])
def test_bench_gives_device_and_end_to_end_times_apart_and_a_row_per_launch(d4r_run, backend):
    reply = d4r_run("bench", *SMALL_M, "--backend", backend, "--repeats", 2, "--json").json
    assert (reply["preset"], reply["size"], reply["tokens"], reply["repeats"]) == ("M", [32, 32], 256, 2)
    assert "no GPU was tested" in reply["ran_on"]
    assert 0 < reply["gpu_ms"]["p10"] <= reply["gpu_ms"]["median"] <= reply["end_to_end_ms"]["median"]
    assert len(reply["layers"]) == 10
    assert {row["kernel"] for row in reply["layers"]} == set(KERNEL_NAMES["M"].values())


def test_bench_does_not_call_the_cpu_s_time_a_gpu_s(d4r_run):
    out = d4r_run("bench", *SMALL_M, "--repeats", 1).out
    assert "CPU time" in out
    assert "GPU time" not in out


def test_the_spread_is_the_median_and_the_outer_deciles():
    assert spread([*range(10), 1000]) == (5, 1, 9)


def test_input_depends_on_the_seed_and_the_buffer_s_name_alone():
    def generated(seed, name):
        return choose_workload(Options(preset="M", size=(32, 32), seed=seed), False).generated(name).tobytes()

    assert generated(1, "TA") == generated(1, "TA")
    assert len({generated(1, "TA"), generated(1, "TB"), generated(2, "TA")}) == 3


def test_psnr_is_taken_against_the_second_side_s_peak():
    second = np.float32([10, 0, 0, -2])
    assert difference(second + np.float32([0, 2, 0, 0]), second) == (20, 2, 0.75)


def test_by_default_compare_measures_against_the_exact_reference(d4r_run):
    reply = d4r_run("compare", *SMALL_M, "--backend", "sim", "--json").json
    assert (reply["first"]["backend"], reply["second"]["mode"]) == ("sim", "reference")
    assert 20 < reply["psnr"] < 60
    assert reply["largest_error"] > 0


def test_two_sets_with_the_same_kernels_are_identical(d4r_run, game):
    other = ("--other-kernels", game / "d4r/runtime/kernels")
    out = d4r_run("compare", *SMALL_M, "--backend", "sim", *other).out
    assert "second: folder fast kernels" in out
    assert "The outputs are identical." in out


def test_two_modes_differ(d4r_run):
    reply = d4r_run("compare", *SMALL_M, "--backend", "sim", "--other-mode", "accuracy", "--json").json
    assert [reply[side]["mode"] for side in ("first", "second")] == ["fast", "accuracy"]
    assert reply["equal"] < 1
