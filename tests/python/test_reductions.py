import math

import numpy as np
import pytest

import raddle as rd
from support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    VIEWS,
    check,
    combinations,
    operand,
    place,
    sized,
)

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

# A shape and the axes to reduce.
ONE_AXIS = [
    ((), None),
    ((1,), 0),
    ((1031,), None),
    ((7, 3), 1),
    ((5, 257), -1),
    ((257, 5), 0),
    ((33, 64), 0),
    ((33, 64), None),
    ((3, 65, 7), 1),
    ((4, 1, 9), 1),
    ((0, 5), 1),
]
SEVERAL_AXES = [*ONE_AXIS, ((3, 5, 67), (0, 2)), ((2, 3, 4, 5), (-1, 1)), ((6, 5, 4), (0, 1)), ((3, 4), ())]


def sum_dtype(dtype):
    return dtype if dtype in FLOATS else rd.int64 if dtype in [*SIGNED, rd.bool] else rd.uint64


def count_of(values, axis):
    return np.prod(values.shape if axis is None else np.take(values.shape, np.array(axis, int)))


@combinations(3, 40, case=SEVERAL_AXES, dtype=DTYPES, view=VIEWS, keepdims=[False, True])
def test_sum(rng, case, dtype, view, keepdims):
    shape, axis = case
    x, values = operand(rng, shape, dtype, view)
    # A 16-bit result is rounded once, so the terms' size does not enter its tolerance.
    scale = math.sqrt(count_of(values, axis)) * (1 if dtype.itemsize > 2 else 1e-3)
    expected = np.sum(values, axis, keepdims=keepdims)
    check(rd.sum(x, axis, keepdims=keepdims), expected, sum_dtype(dtype), ulps=32, scale=scale)


@combinations(1, 20, case=SEVERAL_AXES, dtype=DTYPES, view=VIEWS)
def test_prod(rng, case, dtype, view):
    shape, axis = case
    x, values = operand(rng, shape, dtype, view, *((0.97, 1.03) if dtype in FLOATS else (1, 3)))
    check(rd.prod(x, axis), np.prod(values, axis), sum_dtype(dtype), ulps=4 + count_of(values, axis))


@combinations(10, 150, name=["mean", "var", "std"], case=SEVERAL_AXES, dtype=NUMBERS, view=VIEWS)
def test_moments(rng, name, case, dtype, view):
    shape, axis = case
    x, values = operand(rng, shape, dtype, view, 0, 9)
    expected = getattr(np, name)(values.astype(np.float64), axis)
    check(getattr(rd, name)(x, axis), expected, dtype if dtype in FLOATS else rd.float32, ulps=32, scale=1)


@combinations(12, 200, name=["max", "min"], case=SEVERAL_AXES, dtype=DTYPES, view=VIEWS)
def test_extremes(rng, name, case, dtype, view):
    shape, axis = case
    x, values = operand(rng, shape, dtype, view)
    check(getattr(rd, name)(x, axis), getattr(np, name)(values, axis), dtype)


@combinations(
    12, 200, name=["argmax", "argmin"], case=ONE_AXIS, dtype=DTYPES, view=VIEWS, keepdims=[False, True]
)
def test_positions_take_the_first_of_a_tie(rng, name, case, dtype, view, keepdims):
    shape, axis = case
    x, values = operand(rng, shape, dtype, view, *((-3, 3) if dtype in INTEGERS else ()))
    expected = getattr(np, name)(values, axis, keepdims=keepdims)
    check(getattr(rd, name)(x, axis, keepdims=keepdims), expected, rd.int64)


@combinations(
    6, 80, name=["any", "all"], case=SEVERAL_AXES, dtype=[rd.bool, rd.int32, rd.float32], view=VIEWS
)
def test_any_and_all(rng, name, case, dtype, view):
    shape, axis = case
    rare = rng.random(shape) < 0.7 / max(count_of(np.empty(shape), axis), 1)
    values = np.asarray(rare if name == "any" else ~rare)
    check(getattr(rd, name)(place(values, dtype, view), axis), getattr(np, name)(values, axis), rd.bool)


@combinations(
    2, layout=["all", "long rows", "long columns", "short rows", "square"], dtype=FLOATS, view=VIEWS
)
@pytest.mark.usefixtures("fusion")
def test_large(device, rng, layout, dtype, view):
    long, side = sized(device, simulated=(20_011, 150), cpu=(400_009, 1100))
    shape, axis = {
        "all": ((3, long), None),
        "long rows": ((3, long), 1),
        "long columns": ((long, 3), 0),
        "short rows": ((long // 4, 3), 1),
        "square": ((side, side + 1), 0),
    }[layout]
    x, values = operand(rng, shape, dtype, view, 0, 1)
    # NumPy adds in pairs only along a row. One by one, float64 drifts further than the tolerance.
    rows = values.ravel() if axis is None else np.moveaxis(values, axis, -1).copy()
    check(rd.mean(x * 2, axis), np.mean(rows * 2, -1, np.float64), dtype, ulps=256)
    check(rd.argmax(x, axis), np.argmax(values, axis))


def test_a_long_float32_sum_does_not_stall(device):
    count = sized(device, simulated=2**17, cpu=2**25 + 64)
    check(rd.sum(rd.full(count, 0.1)), float(np.float32(0.1)) * count, ulps=1024)


@combinations(2, name=["max", "min", "argmax", "argmin", "sum"], dtype=FLOATS, axis=[0, 1, None])
def test_nan_and_infinity(name, dtype, axis):
    values = np.tile(np.arange(130.0) % 7, (6, 1))
    values[0, [77, 129]] = values[5, 77] = math.nan
    values[1, 3], values[2, 128], values[3] = math.inf, -math.inf, -math.inf
    check(getattr(rd, name)(place(values, dtype), axis), getattr(np, name)(values, axis), ulps=1)


@combinations(2, name=["max", "min"], dtype=[rd.int32, rd.uint32, rd.int16], length=[8, 64])
def test_extremes_of_negated_integers(rng, name, dtype, length):
    """NVIDIA's compilers drop a negation that they can see."""
    x, values = operand(rng, (256, length), dtype)
    check(getattr(rd, name)(-x, axis=-1), getattr(np, name)(-values, axis=-1), dtype)


def test_an_empty_axis_gives_the_identity_or_raises():
    x = rd.zeros((3, 0))
    check(rd.sum(x, 1), [0, 0, 0])
    check(rd.prod(x), 1)
    check(rd.any(x), False)
    check(rd.all(x, 1), [True] * 3)
    check(rd.mean(x, 1), [math.nan] * 3)
    for name in ("max", "min", "argmax", "argmin"):
        with pytest.raises(ValueError, match=f"^{name}: "):
            getattr(rd, name)(x, 1)


def test_correction(rng):
    x, values = operand(rng, (5, 9), rd.float32)
    check(rd.var(x, 1, correction=1), np.var(values, 1, ddof=1), ulps=16)
    check(rd.std(x, 0, correction=1.5, keepdims=True), np.std(values, 0, ddof=1.5, keepdims=True), ulps=16)


def test_variance_survives_a_large_mean():
    check(rd.var(rd.asarray([9999.0, 10000.0, 10001.0] * 100)), 2 / 3, ulps=64)


def test_dtype_keyword():
    check(rd.sum(rd.full(300, 1, rd.uint8), dtype=rd.uint8), 44, rd.uint8)
    check(rd.sum(rd.full(1000, 100, rd.float16), dtype=rd.float32), 100_000, rd.float32)
    check(rd.prod(rd.asarray([2.9, 3.9]), dtype=rd.int32), 6, rd.int32)
