import numpy as np
import pytest

import raddle as rd
from support import DTYPES, FLOATS, NUMBERS, VIEWS, check, combinations, operand, place, sized

pytestmark = pytest.mark.usefixtures("device")

# Short rows, rows of several rounds, columns, and columns so few that they are transposed.
PLACES = [
    ((1,), 0),
    ((37, 5), 1),
    ((3, 64), -1),
    ((2, 1301), 1),
    ((2, 9, 12), 1),
    ((140, 67), 0),
    ((70, 3), 0),
]


def total_dtype(dtype):
    return dtype if dtype in FLOATS else rd.uint64 if dtype.name.startswith("u") else rd.int64


@combinations(2, 8, where=PLACES, dtype=DTYPES, view=VIEWS, initial=[False, True])
def test_sum(rng, where, dtype, view, initial):
    shape, axis = where
    x, values = operand(rng, shape, dtype, view)
    expected = np.cumulative_sum(values, axis=axis, include_initial=initial)
    result = rd.cumulative_sum(x, axis=axis, include_initial=initial)
    # Equal terms all round the same way, in NumPy's sums too.
    repeats = view == "broadcast" and x.strides[axis] == 0
    ulps = max(4, shape[axis] / 4) if repeats else 4
    check(result, expected, total_dtype(dtype), ulps=ulps, scale=shape[axis] ** 0.5 * 4)


@combinations(2, 6, where=PLACES[1:5:3], dtype=NUMBERS, view=VIEWS, initial=[False, True])
def test_prod(rng, where, dtype, view, initial):
    shape, axis = where
    x, values = operand(rng, shape, dtype, view, *((0.5, 1.5) if dtype in FLOATS else ()))
    expected = np.cumulative_prod(values, axis=axis, include_initial=initial)
    check(rd.cumulative_prod(x, axis, include_initial=initial), expected, total_dtype(dtype), ulps=8)


@combinations(3, 13, name=["max", "min"], dtype=DTYPES, where=PLACES, view=VIEWS)
def test_extremes(rng, name, dtype, where, view):
    shape, axis = where
    x, values = operand(rng, shape, dtype, view)
    expected = getattr(np, f"{name}imum").accumulate(values, axis)
    check(getattr(rd, f"cumulative_{name}")(x, axis), expected, dtype)


@combinations(1, 4, where=PLACES[2:5], dtype=FLOATS, view=VIEWS)
def test_logcumsumexp(rng, where, dtype, view):
    shape, axis = where
    x, values = operand(rng, shape, dtype, view, 95, 100)
    check(rd.logcumsumexp(x, axis), np.logaddexp.accumulate(values, axis), dtype, ulps=8)


@pytest.mark.parametrize("remainder", [0, 3])
def test_a_row_that_workgroups_share(device, rng, remainder):
    length = sized(device, simulated=40_000, cpu=300_000, gpu=5_000_000) + remainder
    x, values = operand(rng, (2, length), rd.int32)
    expected = np.cumulative_sum(values, axis=1, dtype=np.int32, include_initial=remainder > 0)
    check(rd.cumulative_sum(x, 1, dtype=rd.int32, include_initial=remainder > 0), expected, rd.int32)


def test_long_columns(device, rng):
    x, values = operand(rng, (sized(device, simulated=300, cpu=4001), 68), rd.int16)
    check(
        rd.cumulative_sum(x, 0, include_initial=True), np.cumulative_sum(values, axis=0, include_initial=True)
    )


def test_special_values():
    x = rd.asarray([-np.inf, -np.inf, 1, np.inf, np.inf, np.nan, 2])
    check(rd.logcumsumexp(x), [-np.inf, -np.inf, 1, np.inf, np.inf, np.nan, np.nan])
    check(rd.cumulative_max(x), [-np.inf, -np.inf, 1, np.inf, np.inf, np.nan, np.nan])
    check(rd.cumulative_sum(x[2:]), [1, np.inf, np.inf, np.nan, np.nan])


def test_narrow_floats_accumulate_in_float32():
    check(rd.cumulative_sum(place(np.ones(600), rd.bfloat16)), np.arange(1.0, 601), rd.bfloat16)


def test_dtype_casts_first():
    check(rd.cumulative_sum(rd.asarray([100.9, 100.9, 0.9]), dtype=rd.int8), [100, -56, -56], rd.int8)


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
def test_complex(rng, name):
    values = np.exp(1j * rng.uniform(0, 6, (3, 70))).astype(np.complex64)
    expected = getattr(np, name)(values.astype(np.complex128), axis=1)
    np.testing.assert_allclose(np.asarray(getattr(rd, name)(rd.asarray(values), 1)), expected, atol=2e-5)


def test_empty_and_0d():
    check(rd.cumulative_sum(rd.zeros((2, 0)), 1), np.zeros((2, 0)))
    check(rd.cumulative_prod(rd.zeros((2, 0)), 1, include_initial=True), [[1], [1]])
    check(rd.cumulative_sum(rd.asarray(3.0)), [3])


def test_bad_arguments():
    x = rd.ones((2, 3))
    with pytest.raises(ValueError, match=r"cumulative_sum: shape \[2, 3\] has several axes"):
        rd.cumulative_sum(x)
    with pytest.raises(IndexError, match="cumulative_min"):
        rd.cumulative_min(x, 2)
    with pytest.raises(TypeError, match=r"cumulative_prod: .*bool"):
        rd.cumulative_prod(x, 0, dtype=rd.bool)
    with pytest.raises(TypeError, match=r"cumulative_max: .*complex64"):
        rd.cumulative_max(rd.astype(x, rd.complex64), 0)
