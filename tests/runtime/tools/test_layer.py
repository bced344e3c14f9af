from dataclasses import replace

import numpy as np
import pytest

from d4r_runtime.network.cases import read_case, write_case
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.reference import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from d4r_runtime.network.tolerance import check_layer
from support.needs import reference_data

CASE = synthetic_case(LAYERS["M"]["enc1"], BlockTiling(12, 8, 2, 0))


@pytest.fixture
def files(tmp_path):
    write_case(tmp_path / "case.npz", CASE)
    return tmp_path / "case.npz", "-o", tmp_path / "out.npz"


def test_with_no_radeon_it_runs_the_exact_reference_and_says_so(d4r_run, files):
    assert "no GPU was tested" in d4r_run("layer", *files).out
    results = read_case(files[-1]).expected
    assert results.keys() == {"output", "merged"}
    assert all(np.array_equal(results[role], expected) for role, expected in run_layer(CASE).items())


@pytest.mark.parametrize(
    ("flags", "mode", "fp8"),
    [
        ("", "fast", False),
        ("--gfx gfx1201", "fast", True),
        ("--gfx gfx1201 --no-fp8 --accuracy", "accuracy", False),
    ],
)
def test_the_simulator_runs_the_build_that_the_flags_name(d4r_run, files, flags, mode, fp8):
    reply = d4r_run("layer", *files, "--backend", "sim", "--json", *flags.split()).json
    assert (reply["backend"], reply["mode"], reply["fp8"]) == ("sim", mode, fp8)
    results = read_case(files[-1]).expected
    assert check_layer(CASE, results, mode, fp8).ok
    assert check_layer(CASE, results, "accuracy").ok == (mode == "accuracy")


def test_a_golden_vector_is_reproduced_bit_for_bit(d4r_run, tmp_path):
    reply = d4r_run("layer", reference_data("vectors") / "k_dec0.npz", "-o", tmp_path / "out", "--json").json
    assert reply["distances"] == {"output": {"overall": 0, "worst_token": 0, "equal": 1}}


def test_results_in_the_case_are_compared_and_never_copied(d4r_run, files):
    blank = {role: np.zeros_like(array) for role, array in run_layer(CASE).items()}
    write_case(files[0], replace(CASE, expected=blank))
    assert d4r_run("layer", *files, "--json").json["distances"]["output"]["overall"] is None
    assert read_case(files[-1]).expected["output"].any()


def test_a_failure_leaves_an_earlier_result_and_the_case_alone(d4r_run, files):
    case, _, out = files
    before = case.read_bytes()
    out.write_bytes(b"earlier")
    assert "--overwrite" in d4r_run("layer", *files, code=1).err
    files = (*files, "--overwrite")
    assert "lacks" in d4r_run("layer", *files, "--backend", "sim", "--gfx", "gfx1030", code=1).err
    assert "needs a Radeon" in d4r_run("layer", *files, "--backend", "hip", code=1).err
    assert "is the case itself" in d4r_run("layer", case, "-o", case, code=2).err
    assert "folder that exists" in d4r_run("layer", case, "-o", out / "x.npz", code=2).err
    assert "not an .npz file" in d4r_run("layer", out, "-o", case, "--overwrite", code=1).err
    assert (case.read_bytes(), out.read_bytes()) == (before, b"earlier")


def test_only_our_own_result_is_replaced_unasked(d4r_run, files):
    files[-1].write_bytes(b"a photograph")
    assert d4r_run("layer", *files, "--json", code=1).json["error_id"] == "output.foreign"
    assert files[-1].read_bytes() == b"a photograph"
    d4r_run("layer", *files, "--overwrite")
    d4r_run("layer", *files)
