import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, kernels_for, operand, place, rounded, sized
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")

REDUCTIONS = ["mean", "none", "sum"]


@combinations(1, 4, on_software=1, dtype=FLOATS, view=VIEWS, axis=[0, -1])
def test_softmin(rng, dtype, view, axis):
    x, values = operand(rng, (5, 67), dtype, view, -4, 4)
    check(rd.nn.softmin(x, axis), by_torch(functional.softmin, values, axis), dtype, ulps=32)


@combinations(
    2, 8, on_software=1, axis=[-1, 0, (0, 2), None], dtype=FLOATS, view=VIEWS, keepdims=[False, True]
)
def test_logsumexp(rng, axis, dtype, view, keepdims):
    x, values = operand(rng, (3, 5, 67), dtype, view, -200, 200)
    expected = by_torch(torch.logsumexp, values, (0, 1, 2) if axis is None else axis, keepdims)
    check(rd.nn.logsumexp(x, axis, keepdims=keepdims), expected, dtype, ulps=4, scale=1)


def test_logsumexp_of_extreme_rows(device, rng):
    values = np.array([[-math.inf] * 2, [math.inf, 1e30], [math.nan, 0], [3e38, 3e38], [-1e30, -math.inf]])
    check(rd.nn.logsumexp(place(values, rd.float32)), by_torch(torch.logsumexp, values, -1), ulps=2)
    check(rd.nn.logsumexp(rd.ones((2, 0))), [-math.inf] * 2)
    x, values = operand(rng, (2, sized(device, simulated=9001, cpu=700_001)), rd.float32)
    check(rd.nn.logsumexp(x), by_torch(torch.logsumexp, values, -1), ulps=8)


@combinations(
    3,
    12,
    on_software=1,
    shape=[(9, 131), (7,), (9, 1), (4, 6, 3, 5)],
    dtype=FLOATS,
    view=VIEWS,
    reduction=REDUCTIONS,
    weighted=[False, True],
    smoothing=[0.0, 0.2],
    index_dtype=[rd.int64, rd.int32, rd.uint8],
)
def test_cross_entropy(rng, shape, dtype, view, reduction, weighted, smoothing, index_dtype):
    classes = shape[:2][-1]
    logits, values = operand(rng, shape, dtype, view, -5, 5)
    weight, weights = operand(rng, (classes,), dtype, view, 0.5, 2) if weighted else (None, None)
    ignored = 255 if index_dtype == rd.uint8 else -100
    labels = np.asarray(rng.integers(classes, size=shape[:1] + shape[2:] if len(shape) > 1 else ()))
    labels.reshape(-1)[1::4] = ignored
    keywords = {"reduction": reduction, "label_smoothing": smoothing}
    expected = by_torch(functional.cross_entropy, values, labels, weights, ignore_index=ignored, **keywords)
    result = rd.nn.cross_entropy(logits, place(labels, index_dtype), weight, ignore_index=ignored, **keywords)
    check(result, expected, dtype, ulps=32, scale=1)

    target, shares = operand(rng, shape, dtype, view, 0, 1 / classes)
    expected = by_torch(functional.cross_entropy, values, shares, weights, **keywords)
    check(rd.nn.cross_entropy(logits, target, weight, **keywords), expected, dtype, ulps=32, scale=1)


def test_cross_entropy_of_extreme_rows():
    values = np.array([[1e6, 1e6 + 1], [math.nan, 0], [-math.inf, 0], [-math.inf, 0]])
    labels = np.array([0, -100, 1, 0])
    logits, target = place(values, rd.float32), rd.asarray(labels)
    expected = by_torch(functional.cross_entropy, values, labels, reduction="none")
    check(rd.nn.cross_entropy(logits, target, reduction="none"), expected, ulps=8, scale=1)
    assert math.isnan(rd.nn.cross_entropy(logits[1:2], target[1:2]).item())
    assert rd.nn.cross_entropy(logits[:0], target[:0], reduction="sum").item() == 0


def test_cross_entropy_of_a_large_vocabulary(rng):
    values = rounded(rng.standard_normal((2, 20_400)) - 1e4, rd.float32)
    # A GPU takes such a row in parts, of which one is then all masked.
    values[1, :15_000] = -math.inf
    labels = np.array([3, 20_399])
    expected = by_torch(functional.cross_entropy, values, labels, reduction="none")
    logits, target = place(values, rd.float32), rd.asarray(labels)
    check(rd.nn.cross_entropy(logits, target, reduction="none"), expected, ulps=8)
    assert kernels_for(lambda: rd.nn.logsumexp(logits)) <= 2 or not rd.fusion_enabled()


@pytest.mark.parametrize("label", [3, -1, 2**32])
def test_a_class_out_of_range_raises(label):
    loss = rd.nn.cross_entropy(rd.ones((2, 3)), rd.asarray([0, label]))
    with pytest.raises(IndexError, match=r"^cross_entropy"):
        loss.item()


@pytest.mark.usefixtures("fused")
def test_the_losses_of_rows_are_one_kernel(device, rng):
    logits, _ = operand(rng, (20, 1000), rd.bfloat16)
    target, _ = operand(rng, (20,), rd.int32, low=0, high=999)
    assert kernels_for(lambda: rd.nn.logsumexp(logits)) == 1
    count = kernels_for(lambda: rd.nn.cross_entropy(logits, target, reduction="none", label_smoothing=0.1))
    assert count == 1 if device.info().max_bindings > 8 else count <= 3


def ctc_inputs(rng, time, longest, dtype, blank):
    """Among the samples are a full one, an empty target, and a target that is too long for its input."""
    values = rounded(by_torch(functional.log_softmax, rng.standard_normal((time, 4, 5)), -1), dtype)
    labels = (rng.integers(1, 5, (4, longest)) + blank) % 5
    return values, labels, [time, time - 2, longest - 1, time // 2 + 1], [longest, 0, longest, longest // 3]


@combinations(
    2,
    8,
    on_software=2,
    longest=[2, 17, 40],
    dtype=FLOATS,
    view=VIEWS[:4],
    blank=[0, 4],
    packed=[False, True],
    reduction=REDUCTIONS,
)
def test_ctc_loss(rng, longest, dtype, view, blank, packed, reduction):
    values, labels, inputs, lengths = ctc_inputs(rng, 2 * longest + 1, longest, dtype, blank)
    if packed:
        labels = np.concatenate([row[:length] for row, length in zip(labels, lengths, strict=True)])
    options = (blank, reduction, reduction != "none")
    expected = by_torch(functional.ctc_loss, values, labels, inputs, lengths, *options)
    targets = place(labels, rd.int32, view)
    result = rd.nn.ctc_loss(place(values, dtype, view), targets, inputs, rd.asarray(lengths), *options)
    check(result, expected, dtype, ulps=64)


def test_ctc_loss_of_a_target_longer_than_a_workgroup(rng):
    labels = np.arange(520) % 4 + 1
    labels[511] = labels[512]
    values = rounded(by_torch(functional.log_softmax, rng.standard_normal((530, 5)), -1), rd.float32)
    expected = by_torch(functional.ctc_loss, values, labels, (530,), (520,), reduction="none")
    result = rd.nn.ctc_loss(place(values, rd.float32), rd.asarray(labels), [530], [520], reduction="none")
    check(result, expected.reshape(()), ulps=256)


def test_ctc_loss_of_nothing():
    none = rd.zeros((2, 0), rd.int32)
    check(rd.nn.ctc_loss(rd.full((3, 2, 4), -1.0), none, [3, 0], [0, 0], reduction="none"), [3, 0], ulps=2)
    check(rd.nn.ctc_loss(rd.ones((0, 2, 4)), none, [0, 0], [0, 0], reduction="none"), [0, 0])
    assert rd.nn.ctc_loss(rd.ones((3, 0, 4)), none.T, [], [], reduction="none").shape == (0,)


def test_ctc_labels_and_lengths_out_of_range_raise():
    for labels, inputs, lengths in [
        ([[1, 4], [1, 1]], [3, 3], [2, 1]),
        ([[1, 1], [-1, 1]], [3, 3], [2, 1]),
        ([[1, 1], [1, 1]], [4, 3], [2, 1]),
        ([[1, 1], [1, 1]], [3, 3], [2**32 + 1, 1]),
        ([1, 1], [3, 3], [2, 1]),
        ([1, 1], [3, 3], [-1, 1]),
    ]:
        loss = rd.nn.ctc_loss(rd.zeros((3, 2, 4)), rd.asarray(labels), inputs, lengths)
        with pytest.raises(IndexError, match=r"^ctc_loss"):
            loss.item()


def test_bad_arguments():
    x, labels = rd.ones((2, 3)), rd.asarray([0, 1])
    for call, words in [
        (lambda: rd.nn.cross_entropy(x.T, labels), r"cross_entropy: .*\[2\].*\[3, 2\]"),
        (lambda: rd.nn.cross_entropy(x, x[0]), r"cross_entropy: .*probabilities"),
        (lambda: rd.nn.cross_entropy(x, labels, rd.ones(2)), r"cross_entropy: weight"),
        (lambda: rd.nn.cross_entropy(x, labels, label_smoothing=2), r"cross_entropy: label_smoothing"),
        (lambda: rd.nn.cross_entropy(x, labels, reduction="max"), r"cross_entropy: reduction"),
        (lambda: rd.nn.ctc_loss(x, labels, [2], [2], blank=3), r"ctc_loss: blank"),
        (lambda: rd.nn.ctc_loss(x, labels, [2, 2], [2]), r"ctc_loss: input_lengths"),
        (lambda: rd.nn.ctc_loss(x[0], labels, [2], [2]), r"ctc_loss: log_probs .*\[3\]"),
    ]:
        with pytest.raises(ValueError, match=f"^{words}"):
            call()
    with pytest.raises(TypeError, match=r"^ctc_loss: targets .*float32"):
        rd.nn.ctc_loss(x, x[0], [2], [2])
