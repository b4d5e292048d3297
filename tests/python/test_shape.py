import re

import numpy as np
import pytest
import torch

import raddle as rd
from support import ALL_DTYPES, COMPLEXES, VIEWS, check, combinations, counted, kernels_for, operand, sized

pytestmark = pytest.mark.usefixtures("device")

MODES = {"constant": "constant", "reflect": "reflect", "edge": "edge", "circular": "wrap"}
# Aligned and odd rows, a last axis that stays, rows shorter than a vector, and widths beyond the axis.
PADS = {
    "aligned": ((3, 32), ((1, 2), (8, 16))),
    "odd": ((2, 5, 37), ((0, 0), (2, 1), (3, 4))),
    "whole_vectors": ((3, 29), ((0, 0), (1, 2))),
    "channels_last": ((2, 4, 5, 8), ((0, 0), (1, 1), (2, 0), (0, 0))),
    "short_rows": ((6, 1, 2), ((1, 0), (2, 2), (0, 1))),
    "far": ((2, 3), ((5, 4), (7, 20))),
    "vector": ((301,), ((200, 0),)),
}


def numpy_pad(values, widths, mode, fill):
    return np.pad(values, widths, MODES[mode], **({"constant_values": fill} if mode == "constant" else {}))


@combinations(4, 16, on_software=3, case=list(PADS), mode=list(MODES), dtype=ALL_DTYPES, view=VIEWS)
def test_pad(rng, case, mode, dtype, view):
    shape, widths = PADS[case]
    x, values = operand(rng, shape, dtype, view)
    check(rd.pad(x, widths, mode, constant_values=3), numpy_pad(values, widths, mode, 3), dtype)


@pytest.mark.full_on_software
@combinations(1, mode=list(MODES), dtype=[rd.int16, rd.int32])
def test_pad_of_random_geometry(device, rng, mode, dtype):
    for _ in range(sized(device, simulated=12, cpu=12, software=2)):
        shape = rng.choice([1, 2, 3, 8, 17], 2)
        widths = rng.choice([0, 0, 1, 2, 8, 19], (2, 2)).tolist()
        x, values = operand(rng, tuple(shape), dtype)
        check(rd.pad(x, widths, mode, constant_values=-7), numpy_pad(values, widths, mode, -7))


@pytest.mark.full_on_software
@pytest.mark.parametrize("mode", MODES)
def test_large_pad(device, mode):
    # Large enough for the variants that stream, or that give a thread several vectors.
    shape = sized(device, simulated=(5, 1001), cpu=(51, 42001), gpu=(101, 42001))
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    check(rd.pad(rd.asarray(values), (1, 4), mode), numpy_pad(values, (1, 4), mode, 0))


@pytest.mark.full_on_software
@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_pad_and_concat_of_complex_numbers(rng, dtype):
    x, values = operand(rng, (3, 7), dtype)
    check(rd.pad(x, 1, constant_values=2 - 3j), np.pad(values, 1, constant_values=2 - 3j), dtype)
    check(rd.concat([x, x[:, 2:]], axis=1), np.concat([values, values[:, 2:]], axis=1), dtype)


@pytest.mark.full_on_software
def test_channels_stay_last(rng):
    x, values = operand(rng, (2, 4, 5, 8), rd.float32)
    padded = rd.nn.pad(rd.moveaxis(x, -1, 1), (1, 2, 3, 0), "reflect")
    assert padded.strides[1] == 1
    check(padded, np.pad(np.moveaxis(values, -1, 1), ((0, 0), (0, 0), (3, 0), (1, 2)), "reflect"))


@combinations(1, 3, on_software=1, unit=[8, 2, 1], dtype=ALL_DTYPES)
def test_concat_of_many_parts(rng, unit, dtype):
    x, values = operand(rng, (3, 2, 100 * unit), dtype)
    cuts = [slice(i * unit, (i + size) * unit) for i, size in enumerate([1, 0, 90, 3, 2] * 2)] * 3
    # A pending part and a reversed one take kernels of their own.
    parts = [rd.copy(x), *(x[::-1, ::-1, cut] for cut in cuts), x[..., ::-1]]
    expected = np.concat([values, *(values[::-1, ::-1, cut] for cut in cuts), values[..., ::-1]], -1)
    check(rd.concat(parts, axis=-1), expected, dtype)


def test_parts_in_memory_share_a_gpus_launch(device, rng):
    tensors, arrays = zip(*(operand(rng, (4, 8), rd.float32) for _ in range(5)), strict=True)
    check(rd.stack(tensors, -1), np.stack(arrays, -1))
    assert kernels_for(lambda: rd.stack(tensors, -1)) == (5 if device.runtime_name == "cpu" else 1)


@pytest.mark.full_on_software
def test_pad_forms():
    x = rd.asarray([[1.0, 2.0]])
    assert rd.pad(x, 1).shape == rd.pad(x, (0, 2)).shape == rd.pad(x, [(2, 0)]).shape == (3, 4)
    check(rd.pad(x, 0, "reflect"), [[1, 2]])
    check(rd.pad(x[0, 0], 3), 1)
    check(rd.pad(x[:0], 1, constant_values=-np.inf), np.full((2, 4), -np.inf))
    check(rd.pad(x[:0], ((0, 0), (1, 1)), "edge"), np.zeros((0, 4)))


@combinations(
    2,
    on_software=1,
    mode=["constant", "reflect", "replicate", "circular"],
    widths=[(2, 3, 1, 0), (-1, 2, 3, -2), (0, -2, -1, -1), (4, -1, 0, 0)],
)
def test_nn_pad(rng, mode, widths):
    x, values = operand(rng, (2, 3, 6, 7), rd.float32)
    value = 1.5 if mode == "constant" else None
    expected = torch.nn.functional.pad(torch.asarray(values), widths, mode, value)
    check(rd.nn.pad(x, widths, mode, value), expected.numpy())


ROLLS = [(3, None), (-40, -1), (8, 2), (1, 0), ((1, -2), (0, 2)), (2, (1, 2)), ((1, 2), (2, 2)), (0, 1)]


@combinations(2, 10, on_software=2, case=ROLLS, dtype=ALL_DTYPES, view=VIEWS)
def test_roll(rng, case, dtype, view):
    x, values = operand(rng, (3, 5, 24), dtype, view)
    check(rd.roll(x, case[0], axis=case[1]), np.roll(values, *case), dtype)


@combinations(
    2,
    8,
    on_software=1,
    repetitions=[(2,), (2, 1, 3), (2, 1, 1, 2), (1, 0, 1), ()],
    dtype=ALL_DTYPES,
    view=VIEWS,
)
def test_tile(rng, repetitions, dtype, view):
    x, values = operand(rng, (3, 1, 7), dtype, view)
    check(rd.tile(x, repetitions), np.tile(values, repetitions), dtype)


@combinations(2, 10, on_software=1, axis=[None, 0, 1, -1], count=[0, 1, 2, 5], dtype=ALL_DTYPES, view=VIEWS)
def test_repeat(rng, axis, count, dtype, view):
    x, values = operand(rng, (3, 1, 7), dtype, view)
    check(rd.repeat(x, count, axis=axis), np.repeat(values, count, axis), dtype)


@combinations(1, 3, on_software=1, count=[2, 3], dtype=[rd.int16, rd.float32], view=VIEWS)
def test_repeat_in_short_runs(rng, count, dtype, view):
    x, values = operand(rng, (129, 131), dtype, view)
    check(rd.repeat(x, count, axis=-1), np.repeat(values, count, -1), dtype)


@pytest.mark.full_on_software
def test_large_repeat(device):
    values = np.arange(sized(device, simulated=17_001, cpu=800_001), dtype=np.int32)
    check(rd.repeat(rd.asarray(values), 3), np.repeat(values, 3))


@combinations(1, 4, on_software=1, axis=[None, 0, -1], dtype=ALL_DTYPES, view=VIEWS)
def test_repeat_with_a_count_for_each(rng, axis, dtype, view):
    x, values = operand(rng, (4, 9), dtype, view)
    counts, numbers = operand(rng, (values.size if axis is None else x.shape[axis],), rd.int32, view, 0, 3)
    check(rd.repeat(x, counts, axis=axis), np.repeat(values, numbers, axis), dtype)
    assert rd.repeat(x, counts * 0, axis=axis).size == 0
    assert rd.repeat(x, [2], axis=axis).size == 2 * x.size


@combinations(
    2,
    8,
    on_software=1,
    case=[(-1, 8, 4), (1, 3, 1), (2, 21, 9), (0, 1, 2), (2, 0, 5)],
    dtype=ALL_DTYPES,
    view=VIEWS,
)
def test_unfold(rng, case, dtype, view):
    x, values = operand(rng, (3, 4, 21), dtype, view)
    positions = torch.arange(x.size).reshape(x.shape).unfold(*case).numpy()
    assert counted("kernels_launched", lambda: rd.eval(rd.unfold(x, *case))) == 0
    check(rd.unfold(x, *case), values.ravel()[positions], dtype)


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fusion")
def test_windows_of_a_pending_tensor_are_values(rng):
    x, values = operand(rng, (40,), rd.int32, low=-9, high=9)
    expected = np.lib.stride_tricks.sliding_window_view(values * 2, 6)[::3].copy()
    windows = rd.unfold(x * 2, 0, 6, 3)
    check(rd.sum(windows, -1), expected.sum(-1))
    windows[0, 4] = expected[0, 4] = 99
    check(windows, expected)


@combinations(
    1, 4, on_software=1, offset=[0, 2, -3, 9, -(2**63)], axes=[(0, 1), (2, 0), (-2, -1)], view=VIEWS
)
def test_diagonal(rng, offset, axes, view):
    x, values = operand(rng, (4, 5, 6), rd.float32, view)
    check(rd.diagonal(x, offset, *axes), np.diagonal(values, max(offset, -99), *axes))


@pytest.mark.parametrize("cuts", [3, 1, [2], [1, 4, 99], [-2, 3], []])
def test_split(rng, cuts):
    x, values = operand(rng, (2, 6), rd.int32)
    for part, expected in zip(rd.split(x, cuts, -1), np.split(values, cuts, -1), strict=True):
        check(part, expected)


def test_broadcast_arrays(rng):
    tensors, arrays = zip(*(operand(rng, shape, rd.int32) for shape in [(3, 1), (4,), ()]), strict=True)
    for view, expected in zip(rd.broadcast_arrays(*tensors), np.broadcast_arrays(*arrays), strict=True):
        check(view, expected)
    assert rd.broadcast_arrays() == []


@combinations(
    2, 8, on_software=2, n=[0, 1, 2, 12], axis=[0, -1], dtype=[rd.float32, rd.int8, rd.bool], view=VIEWS
)
def test_diff(rng, n, axis, dtype, view):
    x, values = operand(rng, (4, 9), dtype, view)
    check(rd.diff(x, n=n, axis=axis), np.diff(values, n, axis), dtype, ulps=2, scale=16)


def test_diff_joins_its_ends_first():
    x = rd.asarray([1, 4, 9])
    check(rd.diff(x, prepend=rd.asarray([0]), append=x[:2]), [1, 3, 5, -8, 3])


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fused")
def test_each_is_one_kernel_whatever_its_widths(rng):
    x, _ = operand(rng, (6, 40), rd.float32)
    assert kernels_for(lambda: rd.pad(x, ((1, 2), (3, 4)), "reflect")) == 1
    assert kernels_for(lambda: rd.roll(x, (1, 3), (0, 1))) == 1
    assert kernels_for(lambda: rd.tile(x, (2, 3)) + 1) == 1
    assert kernels_for(lambda: rd.repeat(x, 3, 0) + 1) == 1
    assert counted("kernels_compiled", lambda: rd.eval(rd.pad(x, ((4, 0), (1, 8)), "reflect"))) == 0


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("pad(x, -1)", ValueError, "negative"),
        ("pad(x, [(1, 1)] * 3)", ValueError, "[2, 3]"),
        ("pad(x, 1, 'mean')", ValueError, "'mean'"),
        ("pad(x[:0], 1, 'edge')", ValueError, "empty"),
        ("pad(x, 2**62)", ValueError, "too many"),
        ("pad(rd.ones(2, rd.uint8), 1, constant_values=-1)", ValueError, "uint8"),
        ("nn.pad(x, (1, 1, 1))", ValueError, "[2, 3]"),
        ("nn.pad(x, (-2, -2))", ValueError, "crops"),
        ("roll(x, (1, 2), 0)", ValueError, "[1, 2]"),
        ("roll(x, 1, 2)", IndexError, "axis 2"),
        ("tile(x, (-1,))", ValueError, "negative"),
        ("tile(x, (2**57,))", ValueError, "too many"),
        ("repeat(x, -1)", ValueError, "negative"),
        ("repeat(x, 1.5)", TypeError, "integer"),
        ("repeat(x, [1, -1], 0)", ValueError, "negative"),
        ("repeat(x, [1, 2], 1)", ValueError, "[2, 3]"),
        ("repeat(x, [1, 2**50], 0)", MemoryError, ""),
        ("repeat(x, x[0], 1)", TypeError, "float32"),
        ("unfold(x, 1, 4)", ValueError, "[2, 3]"),
        ("unfold(x, 1, 2, 0)", ValueError, "step"),
        ("diagonal(x, 0, 1, -1)", ValueError, "twice"),
        ("split(x, 2, 1)", ValueError, "[2, 3]"),
        ("broadcast_arrays(x, x.T)", ValueError, "[3, 2]"),
        ("diff(x, n=-1)", ValueError, "negative"),
    ],
)
def test_errors(call, error, text):
    name = call.partition("(")[0].removeprefix("nn.")
    with pytest.raises(error, match=f"^{name}: .*{re.escape(text)}"):
        eval(f"rd.{call}", {"rd": rd, "x": rd.ones((2, 3))})
