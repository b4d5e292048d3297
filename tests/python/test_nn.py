import math

import numpy as np
import pytest
from torch.nn import functional

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, fusion, operand, place, rounded, sized
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")

ROWS = [(1,), (5, 3), (2, 3, 64), (7, 257), (3, 1031), (2, 4096), (300, 8), (0, 5)]


@combinations(
    3, 40, shape=ROWS, name=["softmax", "log_softmax"], dtype=FLOATS, view=VIEWS, fuse=[True, False]
)
def test_softmax(rng, shape, name, dtype, view, fuse):
    x, values = operand(rng, shape, dtype, view, -4, 4)
    with fusion(fuse):
        for axis in {-1, -len(shape)}:
            expected = by_torch(getattr(functional, name), values, dim=axis)
            check(getattr(rd.nn, name)(x, axis), expected, dtype, ulps=32, scale=name == "log_softmax")


def test_log_softmax_reads_nothing_before_a_broadcast_column(device, rng):
    x, values = operand(rng, (3, 1031), rd.bfloat16, "broadcast", -4, 4)
    expected = by_torch(functional.log_softmax, values, dim=0)
    check(rd.nn.log_softmax(x, 0), expected, rd.bfloat16, ulps=32, scale=1)


@combinations(1, dtype=FLOATS, length=[3, 700])
@pytest.mark.usefixtures("fusion")
def test_softmax_of_extreme_rows(dtype, length):
    values = np.full((6, length), -math.inf)
    values[1, -1], values[2], values[3], values[4:] = 0, 60_000, -60_000, 1
    values[4, 1], values[5, 1] = math.nan, math.inf
    values = rounded(values, dtype)
    for name in ("softmax", "log_softmax"):
        expected = by_torch(getattr(functional, name), values, dim=-1)
        check(getattr(rd.nn, name)(place(values, dtype)), expected, dtype, ulps=8)


@combinations(3, 40, shape=ROWS, dtype=FLOATS, view=VIEWS, affine=[0, 1, 2], fuse=[True, False])
def test_norms(rng, shape, dtype, view, affine, fuse):
    x, values = operand(rng, shape, dtype, view)
    (weight, weights), (bias, biases) = (
        operand(rng, shape[-1:], dtype, view) if affine > i else (None, None) for i in range(2)
    )
    with fusion(fuse):
        expected = by_torch(functional.rms_norm, values, shape[-1:], weights, eps=1e-6)
        check(rd.nn.rms_norm(x, weight), expected, dtype, ulps=32)
        expected = by_torch(functional.layer_norm, values, shape[-1:], weights, biases, eps=0.01)
        # The mean's rounding error is magnified in a row that hardly varies.
        scale = np.max(np.abs(values.mean(-1)) / np.sqrt(values.var(-1) + 0.01), initial=1)
        check(rd.nn.layer_norm(x, weight, bias, eps=0.01), expected, dtype, ulps=64, scale=scale)


def test_norms_of_float16_do_not_overflow():
    x = rd.asarray([[60_000, -60_000] * 50], rd.float16)
    check(rd.nn.rms_norm(x), [[1, -1] * 50], rd.float16)
    check(rd.nn.layer_norm(x), [[1, -1] * 50], rd.float16)


@combinations(3, name=["softmax", "rms_norm", "layer_norm"], dtype=FLOATS, shape=["long", "longer", "many"])
def test_large_rows_inside_a_chain(device, rng, name, dtype, shape):
    shape = {
        "long": sized(device, simulated=(2, 9001), cpu=(5, 32_768)),
        "longer": sized(device, simulated=(1, 40_003), cpu=(3, 300_007)),
        "many": sized(device, simulated=(70, 192), cpu=(2000, 768)),
    }[shape]
    x, values = operand(rng, shape, dtype)
    arguments = {"dim": -1} if name == "softmax" else {"normalized_shape": shape[-1:], "eps": 1e-5}
    keywords = {} if name == "softmax" else {"eps": 1e-5}
    expected = by_torch(getattr(functional, name), values * 2, **arguments) * -4
    check(getattr(rd.nn, name)(x * 2, **keywords) * -4, expected, dtype, ulps=128, scale=name == "layer_norm")


@combinations(1, dtype=FLOATS, index_dtype=[rd.int32, rd.int64], view=VIEWS, shape=[(), (0,), (3, 11)])
def test_embedding(rng, dtype, index_dtype, view, shape):
    weight, weights = operand(rng, (50, 72), dtype, view)
    indices, positions = operand(rng, shape, index_dtype, view, 0, 49)
    check(rd.nn.embedding(indices, weight), weights[positions], dtype)
