import math

import numpy as np
import pytest

import raddle as rd
from support import FLOATS, INTEGERS, VIEWS, check, combinations, fusion, operand, sized

pytestmark = pytest.mark.usefixtures("device")

LAYOUTS = ["nn", "nt", "tn", "tt"]
GPU_FLOATS = [rd.bfloat16, rd.float16, rd.float32]


def operands(rng, sizes, dtype, layout):
    rows, inner, columns = sizes
    views = ["transposed" if letter == "t" else "contiguous" for letter in layout]
    return *operand(rng, (rows, inner), dtype, views[0]), *operand(rng, (inner, columns), dtype, views[1])


def check_product(result, expected, inner, dtype):
    """The float32 accumulator's error, and for 16-bit floats one rounding more."""
    __tracebackhide__ = True
    if dtype.itemsize == 2:
        check(result, expected, dtype, ulps=1, scale=inner / 1024)
    else:
        check(result, expected, dtype, ulps=8, scale=inner)


# Rows, inner size and columns.
SIZES = [(1, 1, 1), (2, 3, 4), (1, 257, 130), (130, 257, 1), (3, 64, 96), (17, 1, 33), (8, 1030, 9)]
SIZES += [(70, 90, 130), (64, 64, 64), (128, 32, 136)]


@combinations(4, sizes=SIZES, layout=LAYOUTS, dtype=FLOATS)
def test_matrices(rng, sizes, layout, dtype):
    a, left, b, right = operands(rng, sizes, dtype, layout)
    check_product(a @ b, left @ right, sizes[1], dtype)


@combinations(2, view=VIEWS, other_view=VIEWS, dtype=FLOATS)
def test_any_strides(rng, view, other_view, dtype):
    (a, left), (b, right) = operand(rng, (40, 72), dtype, view), operand(rng, (72, 48), dtype, other_view)
    check_product(rd.matmul(a, b), left @ right, 72, dtype)


BATCHED = [
    ((33,), (33,)),
    ((33,), (33, 5)),
    ((5, 33), (33,)),
    ((33,), (2, 33, 5)),
    ((2, 3, 5, 33), (33,)),
    ((3, 20, 33), (3, 33, 18)),
    ((3, 20, 32), (32, 24)),
    ((20, 33), (3, 33, 18)),
    ((2, 1, 5, 9), (3, 9, 4)),
    ((4, 1, 64), (4, 64, 40)),
    ((300, 2, 2), (300, 2, 2)),
    ((0, 4, 5), (5, 6)),
    ((2, 4, 0), (2, 0, 6)),
]


@combinations(2, shapes=BATCHED, dtype=FLOATS, view=VIEWS)
def test_vectors_and_batches(rng, shapes, dtype, view):
    (a, left), (b, right) = (operand(rng, shape, dtype, view) for shape in shapes)
    check_product(a @ b, left @ right, shapes[0][-1], dtype)


@combinations(1, dtype=INTEGERS, sizes=[(5, 7, 3), (1, 130, 9), (35, 40, 37)], layout=LAYOUTS)
def test_integers_are_exact_and_wrap(rng, dtype, sizes, layout):
    a, left, b, right = operands(rng, sizes, dtype, layout)
    check(a @ b, left @ right, dtype)


def test_mixed_dtypes_promote(rng):
    (a, left), (b, right) = operand(rng, (3, 40), rd.float32), operand(rng, (40, 9), rd.bfloat16)
    check_product(a @ b, left @ right, 40, rd.float32)


def test_operator_forms():
    x = rd.asarray([[1.0, 2.0], [3.0, 4.0]])
    check(np.eye(2, dtype=np.float32) @ x, [[1, 2], [3, 4]], rd.float32)
    x @= x
    check(x, [[7, 10], [15, 22]])


def test_float32_keeps_every_bit_of_its_operands(rng):
    x, values = operand(rng, (70, 96), rd.float32)
    check(x @ rd.eye(96), values)


@combinations(2, dtype=[rd.float16, rd.bfloat16], rows=[1, 40])
def test_16_bit_floats_accumulate_in_float32(dtype, rows):
    check(rd.ones((rows, 4096), dtype) @ rd.ones((4096, 8), dtype), np.full((rows, 8), 4096))


@combinations(1, dtype=FLOATS, layout=LAYOUTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_stays_in_its_row_and_column(rng, dtype, layout):
    a, left, b, right = operands(rng, (35, 41, 37), dtype, layout)
    a[34, 40] = left[34, 40] = math.nan
    b[0, 36] = right[0, 36] = math.inf
    check_product(a @ b, left @ right, 41, dtype)


def silu(xp, x):
    return rd.nn.silu(x) if xp is rd else x / (1 + np.exp(-x))


# Each takes the two operands, a row and a matrix of the result's shape.
EPILOGUES = {
    "bias": lambda xp, a, b, row, matrix: a @ b + row,
    "activation": lambda xp, a, b, row, matrix: silu(xp, a @ b + row) * matrix,
    "residual": lambda xp, a, b, row, matrix: matrix + a @ b * 0.5,
    "column": lambda xp, a, b, row, matrix: a @ b - matrix[:, :1],
    "transposed": lambda xp, a, b, row, matrix: (a @ b).T + matrix.T,
    "sliced": lambda xp, a, b, row, matrix: (a @ b)[:, ::2] * 2,
    "prologue": lambda xp, a, b, row, matrix: (a * 2) @ -b,
    "siblings": lambda xp, a, b, row, matrix: xp.tanh(a @ b / 16) * (a @ xp.flip(b, 1)),
    "reduced": lambda xp, a, b, row, matrix: xp.max(a @ b + row, axis=1),
}


@combinations(
    3, 24, name=list(EPILOGUES), dtype=FLOATS, rows=[1, 5, 70], layout=LAYOUTS, fuse=[True, True, False]
)
def test_epilogue(rng, name, dtype, rows, layout, fuse):
    a, left, b, right = operands(rng, (rows, 48, 72), dtype, layout)
    (row, row_values), (matrix, values) = operand(rng, (72,), dtype), operand(rng, (rows, 72), dtype)
    with fusion(fuse):
        result = EPILOGUES[name](rd, a, b, row, matrix)
        check(result, EPILOGUES[name](np, left, right, row_values, values), dtype, ulps=32, scale=8)


@pytest.mark.usefixtures("fusion")
def test_a_product_that_is_kept_beside_its_epilogue(rng):
    a, left, b, right = operands(rng, (33, 40, 50), rd.float32, "nt")
    product = a @ b
    narrow, positive = rd.astype(product, rd.bfloat16), product > 0
    check_product(product, left @ right, 40, rd.float32)
    check(narrow, np.asarray(product), rd.bfloat16)
    check(positive, np.asarray(product) > 0)


@combinations(1, shape=[(40,), (1, 40), (2, 7, 40)], dtype=FLOATS, biased=[True, False])
def test_linear(rng, shape, dtype, biased):
    (x, values), (weight, weights) = operand(rng, shape, dtype), operand(rng, (24, 40), dtype)
    bias, offsets = operand(rng, (24,), dtype) if biased else (None, 0)
    check(rd.nn.linear(x, weight, bias), values @ weights.T + offsets, dtype, ulps=32, scale=4)


# Sizes for the interpreter, a CPU and a GPU: past one block of every tuned path.
LARGE = {
    "round": [(128, 64, 128), (256, 512, 384), (2048, 1024, 2048)],
    "ragged": [(129, 67, 131), (301, 1031, 515), (1025, 1023, 1027)],
    "aligned_edges": [(136, 72, 88), (200, 520, 328), (2200, 1032, 1160)],
    "few_rows": [(16, 136, 264), (13, 1024, 1100), (128, 4096, 3584)],
    "deep": [(8, 2056, 16), (40, 9000, 48), (64, 16384, 128)],
    "matvec": [(1, 520, 300), (1, 2056, 2001), (1, 4096, 4104)],
    "deep_matvec": [(1, 9001, 5), (1, 100_003, 7), (1, 200_003, 24)],
}


@combinations(4, name=list(LARGE), layout=LAYOUTS, dtype=GPU_FLOATS)
def test_large(device, rng, name, layout, dtype):
    simulated, cpu, gpu = LARGE[name]
    sizes = sized(device, simulated=simulated, cpu=cpu, gpu=gpu)
    a, left, b, right = operands(rng, sizes, dtype, layout)
    bias, offsets = operand(rng, sizes[2:], dtype)
    expected = left @ right
    check_product(a @ b, expected, sizes[1], dtype)
    check(
        rd.nn.relu(a @ b + bias),
        np.maximum(expected + offsets, 0),
        ulps=8,
        scale=4 if dtype.itemsize == 2 else sizes[1],
    )


@combinations(
    2,
    dtype=[rd.float64, rd.float32, rd.complex128],
    layout=LAYOUTS,
    sizes=[(1100, 204, 1060), (301, 131, 257), (36, 3004, 68)],
)
def test_wide_floats_on_tensor_cores(device, rng, dtype, layout, sizes):
    if device.runtime_name != "cuda":
        pytest.skip("only CUDA has such kernels")
    a, left, b, right = operands(rng, sizes, dtype, layout)
    other, others = operand(rng, sizes[::2], dtype)
    check_product(a @ b - other, left @ right - others, sizes[1], dtype)


@combinations(1, dtype=GPU_FLOATS)
def test_large_batches(device, rng, dtype):
    side = sized(device, simulated=40, cpu=136, gpu=520)
    (a, left), (b, right) = (operand(rng, shape, dtype) for shape in [(2, 3, side, side), (3, side, side)])
    check_product(a @ b.mT, left @ right.mT, side, dtype)
