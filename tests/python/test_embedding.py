import numpy as np
import pytest
import torch
from torch.nn import functional

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, extra_peak_bytes, operand

pytestmark = pytest.mark.usefixtures("device")


@combinations(2, 6, mode=["sum", "mean", "max"], is_ragged=[False, True], dtype=FLOATS, view=VIEWS)
def test_bags(rng, mode, is_ragged, dtype, view):
    weight, table = operand(rng, (30, 20), dtype, view)
    indices, positions = operand(rng, (35,) if is_ragged else (5, 7), rd.int64, view, 0, 29)
    scales, factors = operand(rng, positions.shape, dtype) if mode == "sum" else (None, None)
    starts = np.array([0, 3, 3, 20, 35]) if is_ragged else None
    given = [None if x is None else torch.from_numpy(x) for x in (positions, table, starts, factors)]
    expected = functional.embedding_bag(*given[:3], mode=mode, per_sample_weights=given[3])
    offsets = rd.asarray(starts) if is_ragged else None
    result = rd.nn.embedding_bag(indices, weight, offsets, mode=mode, per_sample_weights=scales)
    check(result, expected.numpy(), dtype, ulps=4, scale=4)


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_wide_rows_in_ragged_bags(rng, mode):
    weight, table = operand(rng, (9, 300), rd.float32)
    positions, starts = rng.integers(0, 9, 12), np.array([0, 0, 5, 12])
    expected = functional.embedding_bag(*map(torch.from_numpy, (positions, table, starts)), mode=mode)
    result = rd.nn.embedding_bag(rd.asarray(positions), weight, rd.asarray(starts), mode=mode)
    check(result, expected.numpy(), ulps=4, scale=4)


@pytest.mark.usefixtures("fused")
def test_equal_bags_keep_no_rows_in_memory(rng):
    weight, indices = operand(rng, (30, 256), rd.float32)[0], rd.asarray(rng.integers(0, 30, (2, 64)))
    rd.eval(weight, indices)
    assert extra_peak_bytes(lambda: rd.eval(rd.nn.embedding_bag(indices, weight))) < 64 * 256 * 4


def test_empty_bags():
    weight = rd.ones((3, 2))
    check(rd.nn.embedding_bag(rd.zeros(2, rd.int32), weight, rd.zeros(0, rd.int32)), np.zeros((0, 2)))
    check(rd.nn.embedding_bag(rd.zeros((2, 0), rd.int32), weight), np.zeros((2, 2)))
    check(
        rd.nn.embedding_bag(rd.zeros(0, rd.int32), weight, rd.zeros(2, rd.int32), mode="max"),
        np.zeros((2, 2)),
    )


def test_bad_arguments():
    weight, indices = rd.ones((3, 2)), rd.asarray([[0, 3]])
    with pytest.raises(IndexError, match="embedding_bag"):
        rd.nn.embedding_bag(indices, weight).tolist()
    with pytest.raises(ValueError, match=r"indices of shape \[2\]"):
        rd.nn.embedding_bag(indices[0], weight)
    with pytest.raises(ValueError, match="per_sample_weights"):
        rd.nn.embedding_bag(indices, weight, per_sample_weights=rd.ones((1, 2)))
    with pytest.raises(ValueError, match="mode"):
        rd.nn.embedding_bag(indices, weight, mode="min")
