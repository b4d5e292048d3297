"""The elementwise functions that are written in IR arithmetic, over the whole range of each dtype."""

import math

import ml_dtypes
import numpy as np
import pytest
import scipy.special
import torch

import raddle as rd
from support import (
    FLOAT8S,
    FLOATS,
    VIEWS,
    check,
    combinations,
    counted,
    may_flush_subnormals,
    numpy_dtype,
    only_first_on_software,
    operand,
    place,
    rounded,
    sized,
)

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

# Each with the range in which most happens.
UNARY = {
    "asin": (-1, 1),
    "acos": (-1, 1),
    "atan": (-4, 4),
    "sinh": (-3, 3),
    "cosh": (-3, 3),
    "asinh": (-4, 4),
    "acosh": (1, 3),
    "atanh": (-1, 1),
    "erfc": (-3, 28),
    "exp2": (-160, 130),
}
BINARY = ["atan2", "hypot", "logaddexp", "xlogy", "copysign"]
# SciPy's erfc loses hundreds of units in the last place far out.
REFERENCES = {"erfc": np.vectorize(math.erfc, otypes=[float]), "xlogy": scipy.special.xlogy}
SPECIAL = [0.0, 0.5, 1.0, 1 - 2**-24, 1 + 2**-23, 3.0, 4.0, 1e-20, 1e30, 3e38, 89.3, 710.3, math.inf]
SPECIAL += [-value for value in SPECIAL] + [math.nan]


def reference(name):
    return REFERENCES.get(name) or getattr(np, name)


def normal_numbers(rng, count, dtype):
    """Of either sign, and spread evenly over the exponents."""
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    return rng.choice([-1, 1], count) * 2 ** rng.uniform(limits.minexp, limits.maxexp - 0.01, count)


def check_with_zeros(result, expected, **tolerance):
    check(result, expected, **tolerance)
    zeros = expected == 0
    signs = np.signbit(np.asarray(result).astype(np.float64))
    np.testing.assert_array_equal(signs[zeros], np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", only_first_on_software([rd.float32, rd.float64]), ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_unary_function_over_its_range(device, rng, name, dtype):
    count = sized(device, simulated=200, cpu=20_000, software=4_000)
    parts = [SPECIAL, rng.uniform(*UNARY[name], count), normal_numbers(rng, count, dtype)]
    values = rounded(np.concat(parts), dtype)
    check_with_zeros(getattr(rd, name)(place(values, dtype)), reference(name)(values), ulps=4)


@pytest.mark.full_on_software
@combinations(1, 4, name=list(UNARY), dtype=[rd.float16, rd.bfloat16, rd.int32], view=VIEWS)
def test_unary_function_of_other_dtypes(rng, name, dtype, view):
    x, values = operand(rng, (5, 33), dtype, view, *UNARY[name])
    expected = reference(name)(values.astype(np.float64))
    check(getattr(rd, name)(x), expected, dtype if dtype in FLOATS else rd.float32, ulps=4)


@pytest.mark.parametrize("dtype", only_first_on_software([rd.bfloat16, rd.float16]), ids=str)
def test_erfc_of_every_16_bit_float(device, dtype):
    step = sized(device, simulated=31, cpu=1)
    values = np.arange(0, 1 << 16, step, dtype=np.uint16).view(numpy_dtype(dtype)).astype(np.float64)
    check(rd.erfc(place(values, dtype)), reference("erfc")(values), dtype, ulps=1)


@pytest.mark.parametrize("dtype", only_first_on_software([rd.float32, rd.float64]), ids=str)
@pytest.mark.parametrize("name", BINARY)
def test_binary_function_of_every_pair(device, rng, name, dtype):
    count = sized(device, simulated=8, cpu=120, software=40)
    values = rounded(
        np.concat([SPECIAL, rng.standard_normal(count), normal_numbers(rng, count, dtype)]), dtype
    )
    x = place(values, dtype)
    result, expected = getattr(rd, name)(x[:, None], x), reference(name)(values[:, None], values)
    if name == "logaddexp":
        # Its two terms may cancel.
        check(result, expected, ulps=4, scale=0.5)
    else:
        check_with_zeros(result, expected, ulps=0 if name == "copysign" else 4)


@pytest.mark.full_on_software
@combinations(1, 4, name=BINARY, dtype=[rd.float16, rd.bfloat16], view=VIEWS)
def test_binary_function_of_narrow_floats_and_numbers(rng, name, dtype, view):
    x, values = operand(rng, (5, 33), dtype, view, 0.1, 9)
    check(getattr(rd, name)(x, 2.5), reference(name)(values, 2.5), dtype, ulps=2)
    check(getattr(rd, name)(-3, x), reference(name)(-3, values), dtype, ulps=2)


@pytest.mark.parametrize("dtype", only_first_on_software(FLOATS, 2), ids=str)
def test_nextafter(device, dtype):
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    tiny = limits.smallest_normal if may_flush_subnormals(device) else limits.smallest_subnormal
    values = np.array([*SPECIAL, float(limits.max), float(tiny), -float(tiny)]).astype(numpy_dtype(dtype))
    x = place(values, dtype)
    # NumPy's float16 keeps the first of two zeros, where C and the standard take the second.
    peer = torch.asarray(values.astype(np.float64)).to(getattr(torch, dtype.name))
    expected = torch.nextafter(peer[:, None], peer).double().numpy()
    if may_flush_subnormals(device):
        check(rd.nextafter(x[:, None], x), expected, ulps=0.01)
    else:
        check_with_zeros(rd.nextafter(x[:, None], x), expected)
    check(rd.nextafter(rd.ones((), dtype), math.inf), 1 + float(limits.eps), dtype)


@pytest.mark.full_on_software
@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_nextafter_steps_through_every_8_bit_float(dtype):
    values = np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype)).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    check(rd.nextafter(place(values[:-1], dtype), math.inf), values[1:], dtype)
    check(rd.nextafter(place(values[1:], dtype), -math.inf), values[:-1], dtype)


@pytest.mark.parametrize("dtype", only_first_on_software([*FLOATS, rd.int8, rd.uint32]), ids=str)
def test_signbit(dtype):
    values = rounded(SPECIAL[:-1] if dtype in FLOATS else [0, 5, -3], dtype)
    check(rd.signbit(place(values, dtype)), np.signbit(values), rd.bool)


@combinations(1, 3, on_software=1, dtype=[*FLOATS, rd.int32], view=VIEWS)
def test_fma(rng, dtype, view):
    (a, x), (b, y), (c, z) = (operand(rng, shape, dtype, view) for shape in [(5, 33), (33,), (5, 1)])
    check(rd.fma(a, b, c), x * y + z, dtype, ulps=1, scale=8)
    check(rd.fma(2, a, 1), 2 * x + 1, dtype, ulps=1)


@combinations(1, 3, on_software=1, dtype=FLOATS, view=VIEWS)
def test_lerp(rng, dtype, view):
    tensors, arrays = zip(*(operand(rng, (5, 33), dtype, view) for _ in range(3)), strict=True)
    check(rd.lerp(*tensors), torch.lerp(*map(torch.asarray, arrays)).numpy(), dtype, ulps=2, scale=8)
    for weight in (0, 1):
        check(rd.lerp(*tensors[:2], weight), arrays[weight], dtype)


@pytest.mark.parametrize("dtype", only_first_on_software(FLOATS, 2), ids=str)
def test_nan_to_num(dtype):
    x = place([math.nan, math.inf, -math.inf, -2.5], dtype)
    largest = float(ml_dtypes.finfo(numpy_dtype(dtype)).max)
    check(rd.nan_to_num(x), [0, largest, -largest, -2.5], dtype)
    check(rd.nan_to_num(x, nan=math.inf, posinf=2, neginf=-3), [math.inf, 2, -3, -2.5], dtype)


def test_nan_to_num_sees_what_rounds_to_infinity():
    check(rd.nan_to_num(rd.full(2, 300, rd.float16) * 300), [65504, 65504], rd.float16)
    check(rd.nan_to_num(rd.arange(3)), [0, 1, 2], rd.int64)


@pytest.mark.full_on_software
def test_nan_to_num_of_each_part():
    check(rd.nan_to_num(rd.asarray([complex(math.nan, math.inf), 1 - 2j]), posinf=7), [7j, 1 - 2j])


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fusion")
def test_numbers_compile_nothing(rng):
    x, values = operand(rng, (5, 33), rd.float32)

    def chain(xp, x, a):
        bounded = xp.clip(xp.hypot(x * a + 1, a) ** (a + 0.25), -a, 4 * a)
        return xp.where(x > a - 2, bounded, xp.full_like(x, a) / (a + 3))

    rd.eval(chain(rd, x, 0.5))
    for number in (0, 1, 2, -0.125, 1e-3):
        assert counted("kernels_compiled", lambda a=number: rd.eval(chain(rd, x, a))) == 0
    check(chain(rd, x, 1.5), chain(np, values, 1.5), ulps=16)
