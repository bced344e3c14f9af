"""Each modelled instruction against NumPy, with the lane layouts written out afresh."""

import math

import ml_dtypes
import numpy as np
import pytest

from d4r_kernels.targets import TARGETS
from d4r_runtime.driver.backends import open_device
from support.simulator import launch, probe

E4M3 = ml_dtypes.float8_e4m3fn
EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
ROW, HALF = np.arange(32)[:, None] % 16, np.arange(32)[:, None] // 16
EIGHT = np.arange(8)


@pytest.fixture
def gfx12():
    with open_device("sim", TARGETS["gfx1201"]) as device:
        code = probe(device, "instructions.hip")
        yield lambda name, a, b, c: launch(device, code, name, a, b.copy(), c, groups=len(c) // 32)[2]


def matrices():
    """Small integers, which every format holds and whose sums any adder gets nearly exact."""
    return np.random.default_rng(1).integers(-8, 9, (3, 16, 16)).astype(np.float32)


def test_gfx11_takes_whole_rows_and_interleaves_the_result(simulated):
    a, b, c = matrices()
    operands = (a[ROW[:, 0]].astype(np.float16), b.T[ROW[:, 0]].astype(np.float16), c[2 * EIGHT + HALF, ROW])
    before = simulated.matrix_instructions()
    result = launch(simulated, probe(simulated, "instructions.hip", "-DGFX11"), "wmma", *operands)[2]
    assert np.array_equal(result.round(), (a @ b + c)[2 * EIGHT + HALF, ROW])
    assert simulated.matrix_instructions() == before + 1


@pytest.mark.parametrize(("name", "dtype"), [("wmma", np.float16), ("wmma_fp8", E4M3)])
def test_gfx12_splits_operands_and_result_between_the_half_waves(gfx12, name, dtype):
    a, b, c = matrices()
    own = 8 * HALF + EIGHT
    result = gfx12(name, a[ROW, own].astype(dtype), b[own, ROW].astype(dtype), c[own, ROW])
    assert np.array_equal(result, (a @ b + c)[own, ROW])


def exponent_sums(factors):
    """Of the products that are not zero, from the exponents that f16 stores."""
    return [sum(max(math.frexp(x)[1] - 1, -14) for x in pair) for pair in factors if all(pair)]


def leading_bits(*values):
    return [math.frexp(x)[1] - 1 for x in values if x]


def rdna3_step(c, factors):
    terms = [c, *(a * b for a, b in factors)]
    if not any(terms):
        return 0.0
    unit = 2.0 ** max([e - 24 for e in exponent_sums(factors)] + [e - 26 for e in leading_bits(*terms)])
    sign = math.copysign(1, c)
    cut = [(math.floor(abs(term) / unit), math.copysign(1, term) == sign) for term in terms]
    return sign * unit * sum(m if agrees else -m - 1 for m, agrees in cut)


def rdna4_step(c, factors):
    units, sums = [2.0 ** (max([*leading_bits(c), -126]) - 26)], []
    for pair in (factors[:2], factors[2:]):
        if exponents := exponent_sums(pair):
            units.append(2.0 ** (max(exponents) - 24))
            sums.append(sum(a * b // units[-1] for a, b in pair) * units[-1])
    unit = max(units)
    return sum(term // unit for term in (*sums, c * (abs(c) >= unit))) * unit


@pytest.mark.parametrize(
    ("target", "step", "depth"), [("gfx1101", rdna3_step, 2), ("gfx1201", rdna4_step, 4)]
)
def test_matrix_units_add_as_amd_measured_them(target, step, depth):
    random = np.random.default_rng(5)
    spread = random.normal(size=(3, 16, 16)) * 2.0 ** random.integers(-18, 4, (3, 16, 16))
    spread *= random.random(spread.shape) < 0.8
    a, b, c = np.float16(spread[0]), np.float16(spread[1]), np.float32(spread[2])
    expected = c.copy()
    for (row, column), _ in np.ndenumerate(c):
        factors = list(zip(a[row].tolist(), b[:, column].tolist(), strict=True))
        for k in range(0, 16, depth):
            expected[row, column] = step(float(expected[row, column]), factors[k : k + depth])
    assert np.mean(expected != np.float32(np.float64(a) @ np.float64(b) + c)) > 0.2
    a[3, 7], expected[3] = np.nan, np.nan

    if target == "gfx1101":
        own, operands, defines = 2 * EIGHT + HALF, (a[ROW[:, 0]], b.T[ROW[:, 0]]), ["-DGFX11"]
    else:
        own = 8 * HALF + EIGHT
        operands, defines = (a[ROW, own], b[own, ROW]), []
    with open_device("sim", TARGETS[target]) as device:
        result = launch(device, probe(device, "instructions.hip", *defines), "wmma", *operands, c[own, ROW])[
            2
        ]
    assert np.array_equal(result, expected[own, ROW], equal_nan=True)


def test_lanes_exchange_values(gfx12):
    values, sources = np.arange(100, 132, dtype=np.int32), np.random.default_rng(2).integers(0, 64, 32)
    assert np.array_equal(gfx12("gather", values, np.int32(4 * sources), values * 0), values[sources % 32])
    assert gfx12("row_share", values, values, values * 0).tolist() == [105] * 16 + [121] * 16


def test_fp8_conversion_rounds_every_half_to_even_and_overflows_to_nan(gfx12):
    with np.errstate(invalid="ignore"):
        values = EVERY_HALF.astype(np.float32)
        expected = values.astype(E4M3).view(np.uint8)
    packed = gfx12("to_fp8", values, values, np.zeros(len(values), np.uint32))
    assert np.array_equal(packed >> 24, expected)
    assert np.all(packed & 0xFFFFFF == 0x1234)


def test_every_fp8_code_decodes(gfx12):
    codes = np.arange(256, dtype=np.int32)
    expected = codes.astype(np.uint8).view(E4M3).astype(np.float32)
    assert np.array_equal(gfx12("from_fp8", codes, codes, expected * 0), expected, equal_nan=True)


def test_powers_of_two_are_within_an_ulp(gfx12):
    powers = np.linspace(-120, 120, 4096, dtype=np.float32)
    np.testing.assert_allclose(
        gfx12("power", powers, powers, powers * 0), 2.0 ** np.float64(powers), rtol=2**-23
    )


def test_a_fused_multiply_add_of_halves_rounds_once(gfx12):
    random = np.random.default_rng(3)
    a, b = (16 + random.integers(0, 1024, (2, 4096, 8)) / 64).astype(np.float16)
    c = (random.choice([-1, 1], a.shape) * 2.0 ** random.integers(-24, 2, a.shape)).astype(np.float16)
    once = (np.float64(a) * b + c).astype(np.float16)
    twice = (np.float32(a) * b + c).astype(np.float16)
    assert (once != twice).any()
    assert np.array_equal(gfx12("fused", a, b, c), once)


@pytest.mark.parametrize(("name", "expected"), [("larger", np.fmax), ("smaller", np.fmin)])
def test_minimum_and_maximum_of_halves_prefer_a_number_to_nan(gfx12, name, expected):
    a, b = EVERY_HALF.reshape(-1, 8), np.random.default_rng(4).permutation(EVERY_HALF).reshape(-1, 8)
    assert np.array_equal(gfx12(name, a, b, np.zeros_like(a)), expected(a, b), equal_nan=True)
