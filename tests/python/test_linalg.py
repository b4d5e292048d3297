import math
import re

import numpy as np
import pytest

import raddle as rd
from support import (
    COMPLEXES,
    FLOATS,
    PART_OF,
    VIEWS,
    check,
    combinations,
    kernels_for,
    only_first_on_software,
    operand,
    place,
    rounded,
    sized,
)

pytestmark = pytest.mark.usefixtures("device")

DTYPES = [*FLOATS, rd.int32]
ORDERS = [2, 1, 0, math.inf, -math.inf, 3, 0.5, -2]


@combinations(
    2,
    10,
    on_software=2,
    order=ORDERS,
    axis=[None, -1, 0, (2, 0)],
    keepdims=[False, True],
    dtype=FLOATS,
    view=VIEWS,
)
def test_vector_norm(rng, order, axis, keepdims, dtype, view):
    x, values = operand(rng, (3, 4, 19), dtype, view)
    expected = np.linalg.vector_norm(values, axis=axis, keepdims=keepdims, ord=order)
    check(rd.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=order), expected, dtype, ulps=16)


@pytest.mark.usefixtures("fusion")
@combinations(2, on_software=1, dtype=FLOATS, order=[2, 3])
def test_a_norm_overflows_only_if_its_result_does(rng, dtype, order):
    limits = rd.finfo(dtype)
    scales = np.array([limits.max / 64, math.sqrt(limits.max), 1, limits.smallest_normal * 4, 0])[:, None]
    values = rounded(rng.uniform(0.5, 1, (5, 70)) * scales, dtype)
    scales[-1] = 1
    expected = np.linalg.vector_norm(values / scales, axis=1, ord=order) * scales[:, 0]
    check(rd.linalg.vector_norm(place(values, dtype), axis=1, ord=order), expected, dtype, ulps=16)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@combinations(1, on_software=1, order=ORDERS, dtype=[rd.float32])
def test_norm_of_special_values(order, dtype):
    values = np.array([[0, 0], [0, 2], [math.inf, 1], [math.inf, math.nan], [-math.inf, math.inf]])
    expected = np.linalg.vector_norm(values, axis=1, ord=order)
    check(rd.linalg.vector_norm(place(values, dtype), axis=1, ord=order), expected, ulps=4)
    check(rd.linalg.vector_norm(rd.zeros((2, 0)), axis=1, ord=order), [0 if order >= 0 else math.inf] * 2)


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fused")
def test_the_euclidean_norm_takes_one_pass(device, rng):
    x, values = operand(rng, sized(device, simulated=(3, 3001), cpu=(3, 300_001)), rd.bfloat16)
    check(rd.linalg.vector_norm(x), np.linalg.vector_norm(values), ulps=1)
    assert kernels_for(lambda: rd.linalg.vector_norm(x)) == kernels_for(lambda: rd.sum(x))
    check(rd.linalg.vector_norm(rd.asarray([3, -4])), 5, rd.float32, ulps=1)


@combinations(
    1,
    6,
    on_software=2,
    order=["fro", 1, -1, math.inf, -math.inf],
    keepdims=[False, True],
    dtype=FLOATS,
    view=VIEWS,
)
def test_matrix_norm(rng, order, keepdims, dtype, view):
    x, values = operand(rng, (2, 5, 19), dtype, view)
    expected = np.linalg.matrix_norm(values, keepdims=keepdims, ord=order)
    check(rd.linalg.matrix_norm(x, keepdims=keepdims, ord=order), expected, dtype, ulps=8)


@combinations(1, 5, on_software=1, axes=[([0, -1], [2, 1]), 0, 1, 2, ([], [])], dtype=DTYPES, view=VIEWS)
def test_tensordot(rng, axes, dtype, view):
    (a, x), (b, y) = operand(rng, (3, 4, 4), dtype, view), operand(rng, (4, 4, 3), dtype, view)
    check(rd.tensordot(a, b, axes=axes), np.tensordot(x, y, axes), dtype, ulps=2, scale=16)


@combinations(1, 4, on_software=1, dtype=DTYPES, axis=[-1, -2], view=VIEWS)
def test_vecdot(rng, dtype, axis, view):
    (a, x), (b, y) = operand(rng, (2, 5, 37), dtype, view), operand(rng, (5, 37), dtype, view)
    check(rd.vecdot(a, b, axis=axis), np.vecdot(x, y, axis=axis), dtype, ulps=2, scale=16)


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fusion")
def test_vecdot_keeps_products_beyond_its_dtype():
    check(rd.vecdot(place([300, 300], rd.float16), place([300, -299], rd.float16)), 300, rd.float16)


@combinations(1, 4, on_software=1, dtype=DTYPES, axis=[-1, -2], view=VIEWS)
def test_cross(rng, dtype, axis, view):
    (a, x), (b, y) = operand(rng, (19, 3, 3), dtype, view), operand(rng, (3, 3), dtype, view)
    check(rd.linalg.cross(a, b, axis=axis), np.linalg.cross(x, y, axis=axis), dtype, ulps=2, scale=8)


@pytest.mark.full_on_software
def test_cross_of_enough_points_to_fill_a_gpu(device, rng):
    shape = (sized(device, simulated=5_000, cpu=20_000, gpu=400_000), 3)
    (a, x), (b, y) = operand(rng, shape, rd.int32), operand(rng, shape, rd.int32)
    check(rd.linalg.cross(a, b), np.linalg.cross(x, y))


@combinations(1, 3, on_software=1, offset=[0, 2, -1, 9], dtype=DTYPES, view=VIEWS)
def test_diagonal_and_trace(rng, offset, dtype, view):
    x, values = operand(rng, (2, 5, 7), dtype, view)
    check(rd.linalg.diagonal(x, offset=offset), np.linalg.diagonal(values, offset=offset), dtype)
    check(rd.linalg.trace(x, offset=offset), np.linalg.trace(values, offset=offset), ulps=2, scale=8)


@pytest.mark.full_on_software
@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_operands(rng, dtype):
    (a, x), (b, y) = operand(rng, (5, 3), dtype), operand(rng, (3,), dtype)
    check(rd.vecdot(a, b), np.vecdot(x, y), dtype, ulps=2, scale=8)
    check(rd.linalg.cross(a, b), np.linalg.cross(x, y), dtype, ulps=2, scale=8)
    check(rd.linalg.matrix_norm(a), np.linalg.matrix_norm(x), PART_OF[dtype], ulps=8)


def test_trace_in_another_dtype():
    check(rd.linalg.trace(rd.full((3, 3), 100), dtype=rd.uint8), 44, rd.uint8)


def test_outer_and_the_shared_names(rng):
    (a, x), (b, y) = operand(rng, (5,), rd.int32, "sliced"), operand(rng, (9,), rd.int32)
    product = rd.linalg.outer(a, b)
    check(product, np.outer(x, y))
    check(rd.linalg.matmul(rd.linalg.matrix_transpose(product), a), np.outer(x, y).T @ x)
    check(rd.linalg.tensordot(a, a, axes=1), x @ x)
    check(rd.linalg.vecdot(b, b), y @ y)


@pytest.mark.parametrize("n", only_first_on_software([0, 1, 2, 11], 2))
def test_matrix_power(rng, n):
    x, values = operand(rng, (2, 4, 4), rd.int32, "transposed", -2, 2)
    check(rd.linalg.matrix_power(x, n), np.linalg.matrix_power(values, n), rd.int32)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("tensordot(x, x, axes=1)", ValueError, "[2, 3]"),
        ("tensordot(x, x, axes=3)", ValueError, "[2, 3]"),
        ("tensordot(x, x, axes=([0, 0], [0, 1]))", ValueError, "twice"),
        ("vecdot(x, x[:, :1])", ValueError, "[2, 1]"),
        ("vecdot(x, x[0], axis=-2)", IndexError, "-2"),
        ("vecdot(x > 0, x > 0)", TypeError, "bool"),
        ("cross(x, x, axis=-2)", ValueError, "size 3"),
        ("outer(x, x[0])", ValueError, "[2, 3]"),
        ("trace(x[0])", ValueError, "[3]"),
        ("matrix_power(x, 2)", ValueError, "[2, 3]"),
        ("vector_norm(x, axis=2)", IndexError, "axis 2"),
        ("matrix_norm(x[0])", ValueError, "[3]"),
        ("matrix_norm(x, ord=3)", ValueError, "order 3"),
        ("matrix_norm(x, ord='max')", ValueError, "'max'"),
    ],
)
def test_errors(call, error, text):
    with pytest.raises(error, match=f"^{call.partition('(')[0]}: .*{re.escape(text)}"):
        eval(f"rd.linalg.{call}", {"rd": rd, "x": rd.ones((2, 3))})
