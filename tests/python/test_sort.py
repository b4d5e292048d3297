import ml_dtypes
import numpy as np
import pytest
import torch

import raddle as rd
from support import (
    DTYPES,
    FLOATS,
    VIEWS,
    check,
    combinations,
    draw,
    only_first_on_software,
    operand,
    place,
    sized,
)

pytestmark = pytest.mark.usefixtures("device")

PLACES = [((5, 1), 1), ((70, 3), 1), ((33, 2, 3), 0), ((3, 200), -1), ((2, 700), 1)]
SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]


def with_ties(rng, shape, dtype):
    """Values of which many repeat, among them the ends of the dtype's range."""
    values = draw(rng, shape, dtype)
    if dtype == rd.bool:
        return values
    ends = SPECIAL if dtype in FLOATS else [np.iinfo(dtype.name).min, np.iinfo(dtype.name).max]
    common = np.concatenate([np.asarray(ends, values.dtype), values.ravel()[:3]])
    return np.where(rng.random(shape) < 0.3, rng.choice(common, shape), values)


def stable_order(values, axis, descending):
    if not descending:
        return np.argsort(values, axis, kind="stable")
    return values.shape[axis] - 1 - np.flip(np.argsort(np.flip(values, axis), axis, kind="stable"), axis)


def check_sorts(values, dtype, axis, descending, view="contiguous"):
    x = place(values, dtype, view)
    order = stable_order(values, axis, descending)
    check(rd.argsort(x, axis=axis, descending=descending), order, rd.int64)
    check(rd.sort(x, axis=axis, descending=descending), np.take_along_axis(values, order, axis), dtype)


def check_top_k(values, dtype, k, axis, largest, view="contiguous"):
    found, indices = rd.top_k(place(values, dtype, view), k, axis, largest=largest)
    order = np.take(stable_order(values, axis, largest), range(k), axis)
    check(indices, order, rd.int64)
    check(found, np.take_along_axis(values, order, axis), dtype)


@combinations(3, 8, where=PLACES, dtype=DTYPES, view=VIEWS, descending=[False, True])
def test_short_rows(rng, where, dtype, view, descending):
    check_sorts(with_ties(rng, where[0], dtype), dtype, where[1], descending, view)


@pytest.mark.parametrize(
    "dtype", only_first_on_software([rd.bfloat16, rd.float32, rd.int64, rd.uint8]), ids=str
)
def test_long_rows(device, rng, dtype):
    shape = sized(device, simulated=(2, 8203), software=(2, 1100), cpu=(1, 70_001), gpu=(3, 700_001))
    check_sorts(with_ties(rng, shape, dtype), dtype, 1, descending=dtype.itemsize > 2)


def test_many_rows(device, rng):
    check_sorts(with_ties(rng, (sized(device, simulated=70, cpu=4100), 61), rd.float32), rd.float32, 1, True)


@combinations(
    2,
    6,
    sizes=[(3, 64, 8), (70, 64, 8), (2, 300, 300), (3, 1000, 1), (2, 9001, 50), (1, 9001, 4000)],
    dtype=DTYPES,
    largest=[True, False],
    view=VIEWS,
)
def test_top_k(rng, sizes, dtype, largest, view):
    check_top_k(with_ties(rng, sizes[:2], dtype), dtype, sizes[2], -1, largest, view)


def test_top_k_of_a_vocabulary(device, rng):
    values = draw(rng, (sized(device, simulated=20_000, cpu=300_000), 1), rd.float32)
    found, indices = rd.top_k(place(values, rd.float32), 50, axis=0)
    expected = torch.topk(torch.from_numpy(values), 50, dim=0)
    check(found, expected.values.numpy())
    check(indices, expected.indices.numpy())


@pytest.mark.parametrize("values", [np.arange(5000.0), np.full(5000, np.nan)], ids=["rising", "all last"])
def test_top_k_where_every_entry_contends(values):
    for largest in (True, False):
        check_top_k(values, rd.float32, 100, 0, largest)


def test_sort_keeps_every_bit():
    bits = np.array([0x7FC00123, 0x80000000, 0xFFC00456, 1, 0, 0x80000001], np.uint32)
    result = np.asarray(rd.sort(rd.asarray(bits.view(np.float32)))).view(np.uint32)
    assert result[:4].tolist() == [0x80000001, 0x80000000, 0, 1]
    assert set(result[4:].tolist()) == {0x7FC00123, 0xFFC00456}


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_every_8_bit_float(rng, name):
    values = rng.permutation(256).astype(np.uint8).view(getattr(ml_dtypes, name))
    check(rd.argsort(rd.asarray(values)), np.argsort(values.astype(np.float32), kind="stable"))


@combinations(3, 13, side=["left", "right"], dtype=DTYPES, length=[1, 64, 301], view=VIEWS)
def test_searchsorted(rng, side, dtype, length, view):
    values = with_ties(rng, (3, length + 40), dtype)
    known = np.sort(values[0, :length])
    found = rd.searchsorted(place(known, dtype, view), place(values, dtype, view), side=side)
    check(found, np.searchsorted(known, values, side), rd.int64)


def test_searchsorted_by_rows_with_a_sorter_and_promotion(rng):
    x, known = operand(rng, (2, 3, 17), rd.int32, low=-5, high=5)
    wanted, values = operand(rng, (2, 3, 9), rd.float32)
    expected = torch.searchsorted(torch.from_numpy(np.sort(known)), torch.from_numpy(values))
    check(rd.searchsorted(x, wanted, sorter=rd.argsort(x)), expected.numpy())


def test_empty_and_0d():
    check(rd.sort(rd.zeros((3, 0))), np.zeros((3, 0)), rd.float32)
    check(rd.argsort(rd.zeros((0, 3))), np.zeros((0, 3)), rd.int64)
    check(rd.sort(rd.asarray(2.5)), 2.5)
    check(rd.top_k(rd.ones((2, 3)), 0)[0], np.zeros((2, 0)))
    check(rd.searchsorted(rd.zeros(0), rd.ones(2)), [0, 0])
    check(rd.searchsorted(rd.zeros(2), rd.asarray(1.0)), 2)


def test_bad_arguments():
    x = rd.ones((2, 3))
    with pytest.raises(ValueError, match=r"top_k: k must .*\[2, 3\], not 4"):
        rd.top_k(x, 4)
    with pytest.raises(IndexError, match="argsort"):
        rd.argsort(x, 2)
    with pytest.raises(TypeError, match=r"sort: .*complex64"):
        rd.sort(rd.astype(x, rd.complex64))
    with pytest.raises(ValueError, match=r"searchsorted: .*\[2, 3\].*\[3, 3\]"):
        rd.searchsorted(x, rd.ones((3, 3)))
    with pytest.raises(ValueError, match="side"):
        rd.searchsorted(x[0], x, side="middle")
