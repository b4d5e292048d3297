import math

import numpy as np
import pytest
import torch

import raddle as rd
from support import ALL_DTYPES, INTEGERS, VIEWS, check, combinations, kernels_for, operand

pytestmark = pytest.mark.usefixtures("device")


@combinations(
    2, 10, on_software=1, axis=[None, 0, (0, 2), -1], keepdims=[False, True], dtype=ALL_DTYPES, view=VIEWS
)
def test_count_nonzero(rng, axis, keepdims, dtype, view):
    x, values = operand(rng, (3, 4, 37), dtype, view, -1, 1)
    expected = np.count_nonzero(values, axis, keepdims=keepdims)
    check(rd.count_nonzero(x, axis=axis, keepdims=keepdims), expected, rd.int64)


def test_count_nonzero_of_special_values():
    check(rd.count_nonzero(rd.asarray([0.0, -0.0, math.nan, math.inf])), 2)
    check(rd.count_nonzero(rd.zeros((2, 0)), axis=1), [0, 0])


@pytest.mark.parametrize("shape", [(5, 5), (3, 37), (6, 2), (0, 3)], ids=str)
def test_causal_mask(shape):
    expected = np.tri(*shape, shape[1] - shape[0], bool)
    check(rd.causal_mask(*shape), expected, rd.bool)
    newer_keys = np.cumsum(expected[:, ::-1], axis=1)[:, ::-1]
    for window in (2, 2**63 - 1):
        check(rd.causal_mask(*shape, window=window), expected & (newer_keys <= window))


@combinations(1, 2, on_software=1, dtype=INTEGERS, view=VIEWS)
def test_length_mask(rng, dtype, view):
    lengths, values = operand(rng, (2, 5), dtype, view, -2, 120)
    for size in (0, 37, 300):
        check(rd.length_mask(lengths, size), np.arange(size) < values[..., None], rd.bool)


@combinations(1, 5, on_software=1, view=VIEWS, dtype=ALL_DTYPES)
def test_masked_fill(rng, view, dtype):
    (x, values), (mask, chosen) = operand(rng, (3, 4, 9), dtype, view), operand(rng, (4, 1), rd.bool, view)
    check(rd.masked_fill(x, mask, 1), np.where(chosen, np.ones_like(values), values), dtype)
    check(rd.masked_fill(x, mask, rd.zeros(9)), np.where(chosen, np.zeros_like(values), values), dtype)


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fused")
def test_masks_are_computed_where_they_are_read(rng):
    scores, values = operand(rng, (2, 5, 7), rd.float32)
    lengths = rd.asarray([[7], [4]])

    def weights():
        keeps = rd.causal_mask(5, 7) & rd.length_mask(lengths, 7)
        return rd.nn.softmax(rd.masked_fill(scores, ~keeps, -math.inf))

    keeps = torch.ones(5, 7, dtype=torch.bool).tril(2) & (torch.arange(7) < torch.tensor([[[7]], [[4]]]))
    check(weights(), torch.asarray(values).masked_fill(~keeps, -math.inf).softmax(-1).numpy(), ulps=8)
    assert kernels_for(weights) == 1


def test_errors():
    x = rd.ones((2, 3))
    with pytest.raises(TypeError, match=r"^masked_fill: .*float32"):
        rd.masked_fill(x, x, 0)
    with pytest.raises(ValueError, match=r"^masked_fill: .*\[2, 3\]"):
        rd.masked_fill(x[0], x > 0, 0)
    with pytest.raises(TypeError, match=r"^length_mask: .*float32"):
        rd.length_mask(x, 3)
    with pytest.raises(ValueError, match=r"^length_mask: .*negative"):
        rd.length_mask(rd.arange(2), -1)
    with pytest.raises(ValueError, match=r"^causal_mask: .*negative"):
        rd.causal_mask(2, -1)
    with pytest.raises(ValueError, match=r"^causal_mask: .*window"):
        rd.causal_mask(2, window=0)
