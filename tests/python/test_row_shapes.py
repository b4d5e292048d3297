"""Maps and rows whose shapes get kernels of their own: long rows, short ones, halves and transposes."""

import numpy as np
import pytest
import scipy.special
from torch.nn import functional

import raddle as rd
from support import check, kernels_for, operand, place, sized
from torch_support import by_torch

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.full_on_software]


@pytest.mark.parametrize(("dtype", "length"), [(rd.bfloat16, 100_008), (rd.float32, 33_332)], ids=str)
def test_long_rows(device, rng, dtype, length):
    shape = sized(device, simulated=(2, 8_200), cpu=(3, length), gpu=(67, length))
    x, values = operand(rng, shape, dtype)
    check(rd.nn.softmax(x), scipy.special.softmax(values, -1), dtype, ulps=32)
    check(rd.var(x, -1), values.var(-1), dtype, ulps=32)
    check(rd.argmax(x, -1), values.argmax(-1), rd.int64)


def test_long_rows_of_two_inputs_and_two_outputs(device, rng):
    shape = sized(device, simulated=(2, 8_200), cpu=(3, 8_200), gpu=(67, 20_008))
    (x, values), (residual, others) = operand(rng, shape, rd.float16), operand(rng, shape, rd.float32)
    weight, weights = operand(rng, shape[1:], rd.float32)
    normalized, total = rd.nn.add_layer_norm(x, residual, weight)
    rd.eval(normalized, total)
    check(total, values + others, rd.float32, ulps=1)
    expected = by_torch(functional.layer_norm, values + others, shape[1:], weights)
    check(normalized, expected, rd.float16, ulps=2, scale=1)


def test_long_groups(device, rng):
    shape = sized(device, simulated=(1, 6, 2_736), cpu=(2, 6, 2_736), gpu=(5, 6, 13_336))
    x, values = operand(rng, shape, rd.bfloat16)
    weight, weights = operand(rng, (6,), rd.bfloat16)
    expected = by_torch(functional.group_norm, values, 2, weights)
    check(rd.nn.group_norm(x, 2, weight), expected, rd.bfloat16, ulps=2, scale=1)


@pytest.mark.parametrize(("dtype", "length"), [(rd.bfloat16, 3), (rd.int8, 7), (rd.complex64, 5)], ids=str)
def test_short_rows(device, rng, dtype, length):
    rows = sized(device, simulated=2_051, cpu=20_003, gpu=140_003)
    (x, values), (scale, scales) = operand(rng, (rows, length), dtype), operand(rng, (rows, 1), dtype)
    product, above = x * scale, x != x[0]
    rd.eval(product, above)
    check(product, values * scales, dtype, ulps=2)
    check(above, values != values[0], rd.bool)


@pytest.mark.usefixtures("fused")
def test_cross_of_narrow_floats_is_one_kernel(device, rng):
    shape = (sized(device, simulated=6_001, cpu=20_003, gpu=140_003), 3)
    (a, x), (b, y) = operand(rng, shape, rd.bfloat16), operand(rng, shape, rd.bfloat16)
    assert kernels_for(lambda: rd.linalg.cross(a, b)) == 1 or device.info().max_bindings <= 8
    check(rd.linalg.cross(a, b), np.linalg.cross(x, y), rd.bfloat16, ulps=1, scale=1e-3)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(("dtype", "size"), [(rd.bfloat16, 80), (rd.float32, 20)], ids=str)
def test_rope_of_many_rows(device, rng, dtype, size, normalized):
    length = sized(device, simulated=101, cpu=101, gpu=2_503)
    x, values = operand(rng, (7, length, size), dtype)
    if normalized:
        weight, weights = operand(rng, (size,), dtype)
        x, values = rd.nn.rms_norm(x, weight), by_torch(functional.rms_norm, values, (size,), weights, 1e-6)
    positions = np.arange(length) % 13
    turned = rd.nn.rope(x, positions=place(positions, rd.int32))
    del x
    first, second = np.split(values, 2, -1)
    expected = (first + 1j * second) * np.exp(1j * positions[:, None] * 1e4 ** -np.arange(0, 1, 2 / size))
    check(
        turned,
        np.concatenate([expected.real, expected.imag], -1),
        dtype,
        ulps=2 if dtype.itemsize == 2 else 16,
        scale=2,
    )


@pytest.mark.parametrize("dtype", [rd.bool, rd.bfloat16, rd.int32, rd.int64], ids=str)
@pytest.mark.parametrize("shape", [(136, 144), (131, 149)], ids=str)
def test_transposing_copy(rng, shape, dtype):
    values = rng.integers(2 if dtype == rd.bool else 250, size=shape)
    check(rd.contiguous(place(values, dtype).T), values.T, dtype)


@pytest.mark.parametrize("columns", [2, 3, 4])
@pytest.mark.parametrize("dtype", [rd.float32, rd.uint8, rd.bfloat16, rd.complex128], ids=str)
def test_rows_of_few_columns(rng, columns, dtype):
    for rows in (64, 75):
        x, values = operand(rng, (2, rows, columns), dtype, low=-3, high=3)
        scale, scales = operand(rng, (columns,), dtype, low=1, high=3)
        product, is_first = x * scale, x == x[..., :1]
        rd.eval(product, is_first)
        check(product, values * scales, dtype, ulps=2)
        check(is_first, values == values[..., :1], rd.bool)
        check(rd.repeat(x[..., 0], columns, axis=1), values[..., 0].repeat(columns, 1), dtype)
        check(rd.sum(x, -1, dtype=dtype), values.sum(-1), dtype, ulps=2, scale=3)


def test_softmax_and_argmax_of_few_columns(rng):
    x, values = operand(rng, (77, 3), rd.float32)
    check(rd.nn.softmax(x), scipy.special.softmax(values, -1), rd.float32, ulps=8)
    check(rd.argmax(x, -1), values.argmax(-1), rd.int64)


@pytest.mark.parametrize("dtype", [rd.float32, rd.int8, rd.float64], ids=str)
def test_small_steps_touch_only_their_elements(rng, dtype):
    x, values = operand(rng, (3, 201), dtype)
    for step in (-4, -3, -2, -1, 2, 3, 4, 5):
        check(rd.contiguous(x[:, ::step]), values[:, ::step], dtype)
        target, expected = rd.zeros_like(x), np.zeros_like(values)
        target[:, ::step] = x[:, : values[:, ::step].shape[1]]
        expected[:, ::step] = values[:, : values[:, ::step].shape[1]]
        check(target, expected, dtype)
