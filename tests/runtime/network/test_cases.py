import dataclasses
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_runtime.network.cases import read_case, write_case
from d4r_runtime.network.layers import LAYERS, BlockTiling
from d4r_runtime.network.reference import run_layer
from d4r_runtime.network.synthetic import synthetic_case
from support.errors import refused

CASE = synthetic_case(LAYERS["K"]["dec0"], BlockTiling(8, 4, 2, 4))


def saved(folder, save=np.savez, **changes):
    path = folder / "case.npz"
    write_case(path, CASE)
    with np.load(path) as original:
        arrays = {**original, **changes}
    save(path, **{key: value for key, value in arrays.items() if value is not None})
    return path


def contents(case):
    buffers = {role: buffer.tobytes() for role, buffer in {**case.inputs, **case.expected}.items()}
    return case.layer, case.tiling, case.weights, buffers


@pytest.mark.parametrize("layer", [LAYERS["K"]["enc0"], LAYERS["M"]["dec1"]], ids=["K", "M"])
def test_a_case_survives_its_file_under_the_name_given(tmp_path, layer):
    case = synthetic_case(layer, BlockTiling(8, 4, 2, 4))
    case = dataclasses.replace(case, expected=run_layer(case))
    write_case(tmp_path / "result", case)
    assert contents(read_case(tmp_path / "result")) == contents(case)


@pytest.mark.parametrize(
    "changes",
    [
        {"save": np.savez_compressed},
        {"preset": b"k", "layer": " DEC0 "},
        {"width": np.array([8], np.uint64), "comment": "ignored"},
        {"input": np.asfortranarray(CASE.inputs["input"]), "skip": CASE.inputs["skip"].astype(">f2")},
        {"weights": np.frombuffer(CASE.weights + bytes(100), np.uint8)},
    ],
)
def test_ordinary_variants_give_the_same_case(tmp_path, changes):
    assert contents(read_case(saved(tmp_path, **changes))) == contents(CASE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"skip": None}, "has no 'skip'"),
        ({"preset": "L"}, "not K or M"),
        ({"layer": "enc9"}, "no layer 'enc9'"),
        ({"shift_x": 3}, "an even number from 0 to 6"),
        ({"width": 10**9}, "to 4096"),
        ({"height": 4.0}, "one integer"),
        ({"weights": np.zeros(9, np.uint8)}, "needs 69472"),
        ({"input": CASE.inputs["input"].astype(np.float32)}, "must be float16"),
        ({"output": CASE.inputs["skip"]}, r"must be float16 \(4, 8, 40\)"),
        ({"layer": np.array([{}])}, "Python objects"),
    ],
)
def test_each_fault_is_named(tmp_path, changes, cause):
    with refused("case.invalid", cause):
        read_case(saved(tmp_path, **changes))


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f2", "fortran_order": False, "shape": (1 << 40,)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("input.npy", header.getvalue())
    with refused("case.invalid", "larger than 1 GiB"):
        read_case(tmp_path / "huge.npz")


@settings(max_examples=300)
@given(st.integers(-700, 2000), st.binary(min_size=1, max_size=3))
def test_a_damaged_file_gives_the_case_or_a_clear_error(tmp_path, offset, noise):
    path = tmp_path / "case.npz"
    write_case(path, CASE)
    data = bytearray(path.read_bytes())
    data[offset : offset + len(noise) or None] = noise
    path.write_bytes(data)
    try:
        outcome = contents(read_case(path)) == contents(CASE)
    except D4rError as error:
        outcome = str(path) in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [(b"(69472,), }", b"(69472,),  "), (b"'|u1'", b"'|01'"), (b"'|u1', 'fortran", b"'|u1',b'fortran")],
)
def test_a_damaged_array_header_is_a_clear_error(tmp_path, intact, damaged):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes().replace(intact, damaged))
    with refused("case.damaged", r"case\.npz is (damaged|not a usable)"):
        read_case(path)


def test_a_zip_that_points_before_its_own_start_is_a_clear_error(tmp_path):
    path = saved(tmp_path)
    data = bytearray(path.read_bytes())
    data[-3] = 1  # the top byte of the directory's offset
    path.write_bytes(data)
    with refused("case.damaged", r"case\.npz is damaged"):
        read_case(path)
