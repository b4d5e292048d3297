import math

import numpy as np
import pytest
from torch.nn import functional

import raddle as rd
from support import FLOAT8S, FLOATS, VIEWS, check, combinations, kernels_for, operand, place, rounded, sized
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")

IMAGES = [(3, 6), (2, 6, 7), (2, 12, 5, 8), (0, 6, 3)]


def affine(rng, size, dtype, view, count):
    """The first `count` of a weight and a bias, as tensors and as arrays."""
    return zip(
        *(operand(rng, (size,), dtype, view) if i < count else (None, None) for i in range(2)), strict=True
    )


@combinations(1, 3, on_software=1, dtype=[*FLOATS, FLOAT8S[0]], view=VIEWS)
def test_rms_norm_adds_its_offset_in_float32(rng, dtype, view):
    x, values = operand(rng, (5, 37), dtype, view)
    weight, weights = operand(rng, (37,), dtype, view, -0.1, 0.1)
    expected = by_torch(functional.rms_norm, values, (37,), weights + 1, 1e-6)
    check(rd.nn.rms_norm(x, weight, weight_offset=1), expected, dtype, ulps=1 if dtype.itemsize < 4 else 16)


@combinations(
    2, 8, on_software=2, shape=IMAGES, dtype=FLOATS, view=VIEWS, groups=[1, 3], parameters=[0, 1, 2]
)
def test_group_norm(rng, shape, dtype, view, groups, parameters):
    x, values = operand(rng, shape, dtype, view)
    tensors, arrays = affine(rng, shape[1], dtype, view, parameters)
    expected = by_torch(functional.group_norm, values, groups, *arrays, 0.01)
    check(rd.nn.group_norm(x, groups, *tensors, 0.01), expected, dtype, ulps=64, scale=1)


@combinations(2, 8, on_software=2, shape=IMAGES, dtype=FLOATS, view=VIEWS, parameters=[0, 1, 2])
def test_batch_norm(rng, shape, dtype, view, parameters):
    x, values = operand(rng, shape, dtype, view)
    mean, means = operand(rng, shape[1:2], dtype, view)
    variance, variances = operand(rng, shape[1:2], dtype, view, 0.5, 2)
    tensors, arrays = affine(rng, shape[1], dtype, view, parameters)
    expected = by_torch(functional.batch_norm, values, means, variances, *arrays, eps=0.01)
    check(rd.nn.batch_norm(x, mean, variance, *tensors, eps=0.01), expected, dtype, ulps=16, scale=2)


@combinations(2, 8, on_software=1, p=[2, 1, 3.5, math.inf], dtype=FLOATS, view=VIEWS, axis=[0, 1, -1])
def test_normalize(rng, p, dtype, view, axis):
    x, values = operand(rng, (3, 5, 33), dtype, view)
    check(rd.nn.normalize(x, p, axis), by_torch(functional.normalize, values, p, axis), dtype, ulps=32)


def test_normalize_leaves_zeros_and_empty_rows():
    check(rd.nn.normalize(rd.asarray([[0.0, 0], [3, 4]])), [[0, 0], [0.6, 0.8]], ulps=4)
    assert rd.nn.normalize(rd.ones((2, 0)), math.inf).shape == (2, 0)


@pytest.mark.usefixtures("fused")
def test_large_norms_are_one_kernel(rng):
    x, _ = operand(rng, (4, 16, 18, 16), rd.float32)
    weight, _ = operand(rng, (16,), rd.float32)
    assert kernels_for(lambda: rd.nn.silu(rd.nn.group_norm(x, 4, weight, weight))) == 1
    assert kernels_for(lambda: rd.nn.normalize(x)) == 1
    assert kernels_for(lambda: rd.nn.rms_norm(x, weight, weight_offset=1)) == 1


def sparsemax_by_sorting(values, axis):
    """Algorithm 1 of Martins and Astudillo, "From Softmax to Sparsemax"."""
    rows = np.moveaxis(values - values.max(axis, keepdims=True), axis, -1)
    ordered = -np.sort(-rows)
    levels = (np.cumsum(ordered, -1) - 1) / np.arange(1, rows.shape[-1] + 1)
    return np.moveaxis(np.maximum(rows - levels.max(-1, keepdims=True), 0), -1, axis)


@combinations(
    2,
    8,
    on_software=4,
    shape=[(1,), (70, 3), (3, 2, 64), (3, 1031), "long"],
    dtype=FLOATS,
    view=VIEWS,
    spread=[1e-3, 3],
)
def test_sparsemax(device, rng, shape, dtype, view, spread):
    shape = sized(device, simulated=(1, 4100), cpu=(3, 50_004)) if shape == "long" else shape
    x, values = operand(rng, shape, dtype, view, -spread, spread)
    for axis in {-1, 0 if len(shape) == 3 else -1}:
        check(
            rd.nn.sparsemax(x, axis),
            sparsemax_by_sorting(values, axis),
            dtype,
            ulps=4,
            scale=min(spread * 8, 1),
        )


def test_sparsemax_of_neighbouring_leaders(rng):
    """The few elements that stay above 0 may all fall to one thread."""
    values = rng.uniform(-4, 0, (5, 2056))
    for row, first in enumerate([0, 3, 1020, 2050]):
        values[row, first : first + 6] = rng.uniform(1, 1.3, 6)
    values = rounded(values, rd.float16)
    check(
        rd.nn.sparsemax(place(values, rd.float16)),
        sparsemax_by_sorting(values, -1),
        rd.float16,
        ulps=1,
        scale=1e-3,
    )


def test_sparsemax_of_extreme_rows():
    values = np.full((6, 40), -math.inf)
    values[1, 1], values[2, 1], values[3, :2] = math.nan, math.inf, [1e6, 1e6 + 0.5]
    values[4], values[5] = -3e38, 0.5 ** np.arange(40) - 1
    values = rounded(values, rd.float32)
    expected = np.concatenate([np.full((3, 40), math.nan), sparsemax_by_sorting(values[3:], -1)])
    check(rd.nn.sparsemax(place(values, rd.float32)), expected, ulps=4, scale=1)
    assert rd.nn.sparsemax(rd.ones((2, 0))).shape == (2, 0)


def test_bad_arguments():
    x, three = rd.ones((2, 6)), rd.ones(3)
    for name, arguments, words in [
        ("group_norm", [x, 4], r"\[2, 6\].* 4"),
        ("group_norm", [x, 0], "num_groups"),
        ("group_norm", [three, 1], r"channels.*\[3\]"),
        ("group_norm", [x, 2, None, three], r"bias .*\[6\]"),
        ("batch_norm", [x, x[0], three], r"running_var .*\[6\]"),
        ("normalize", [x, 0], "positive"),
    ]:
        with pytest.raises(ValueError, match=f"^{name}: .*{words}"):
            getattr(rd.nn, name)(*arguments)
    with pytest.raises(IndexError, match=r"^sparsemax"):
        rd.nn.sparsemax(x, 2)
    for name in ["sparsemax", "normalize", "layer_norm"]:
        with pytest.raises(TypeError, match=f"^{name}: .*complex64"):
            getattr(rd.nn, name)(rd.astype(x, rd.complex64))
