import numpy as np
import pytest
import torch
from torch.nn import functional

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, counted, operand
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device", "fused")

# The planner fuses small tensors more freely, since computing a value again is then cheap.
SMALL, LARGE = (3, 40), (65, 256)


def launches(work):
    """The kernels that `work()` and its results take. It runs once, so must be too small to tune."""
    return counted("kernels_launched", lambda: rd.eval(*work()))


@combinations(
    2, 6, on_software=1, shape=[SMALL, LARGE], dtype=FLOATS, view=VIEWS, name=["rms_norm", "layer_norm"]
)
def test_add_and_norm(rng, shape, dtype, view, name):
    (x, values), (residual, residuals) = (operand(rng, shape, dtype, view) for _ in range(2))
    weight, weights = operand(rng, shape[-1:], dtype)
    add_and_norm = getattr(rd.nn, f"add_{name}")
    assert launches(lambda: add_and_norm(x, residual, weight)) == 1
    results = add_and_norm(x, residual, weight, eps=0.01)
    expected = by_torch(getattr(functional, name), values + residuals, shape[-1:], weights, eps=0.01)
    check(results[0], expected, dtype, ulps=128, scale=1)
    check(results[1], values + residuals, dtype, ulps=1)


def test_a_residual_may_be_wider(rng):
    (x, values), (residual, residuals) = operand(rng, SMALL, rd.bfloat16), operand(rng, SMALL, rd.float32)
    normalized, total = rd.nn.add_rms_norm(x, residual, rd.zeros(40), weight_offset=2)
    check(normalized, 2 * by_torch(functional.rms_norm, values + residuals, (40,)), rd.bfloat16, ulps=1)
    check(total, values + residuals, rd.float32, ulps=1)


@combinations(
    2, 6, on_software=1, model=["qwen3_next", "zamba2"], dtype=FLOATS, view=VIEWS, shape=[SMALL, LARGE]
)
def test_gated_rms_norm_matches_transformers(rng, model, dtype, view, shape):
    from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated
    from transformers.models.zamba2.modeling_zamba2 import Zamba2RMSNormGated

    (x, values), (gate, gates) = (operand(rng, shape, dtype, view) for _ in range(2))
    weight, weights = operand(rng, shape[-1:], dtype)
    grouped = model == "zamba2"
    layer = Zamba2RMSNormGated(shape[-1], 8) if grouped else Qwen3NextRMSNormGated(shape[-1])
    layer.weight.data = torch.from_numpy(weights)
    options = {"norm_before_gate": not grouped, "group_size": 8 if grouped else None}
    assert launches(lambda: [rd.nn.gated_rms_norm(x, gate, weight, **options)]) == 1
    result = rd.nn.gated_rms_norm(x, gate, weight, **options)
    # transformers works in float32.
    check(
        rd.astype(result, rd.float32) if dtype == rd.float64 else result,
        by_torch(layer, values, gates),
        ulps=32,
        scale=1,
    )


@pytest.mark.parametrize("norm_before_gate", [True, False])
def test_gated_layer_norm(rng, norm_before_gate):
    (x, values), (gate, gates) = (operand(rng, LARGE, rd.float32) for _ in range(2))
    (weight, weights), (bias, biases) = (operand(rng, LARGE[-1:], rd.float32) for _ in range(2))
    before, after = (1, by_torch(torch.sigmoid, gates))[:: 1 if norm_before_gate else -1]

    def gated():
        return rd.nn.gated_layer_norm(
            x, gate, weight, bias, norm_before_gate=norm_before_gate, activation="sigmoid"
        )

    check(
        gated(),
        by_torch(functional.layer_norm, values * before, LARGE[-1:], weights, biases) * after,
        ulps=32,
        scale=1,
    )
    assert launches(lambda: [gated()]) == 1


def rotated(values, first):
    half = values.shape[-1] // 2
    angles = np.arange(first, first + values.shape[-2])[:, None] * 10_000.0 ** (-np.arange(half) / half)
    turned = (values[..., :half] + 1j * values[..., half:]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], -1)


@combinations(1, 3, on_software=1, length=[1, 66], dtype=FLOATS, normalized=[True, False])
def test_norm_rope_and_append(device, rng, length, dtype, normalized):
    # As a projection leaves them: side by side, with the heads inside the positions.
    packed, values = operand(rng, (2, length, 8, 64), dtype)
    weight, weights = operand(rng, (64,), dtype, low=0.5, high=1.5)
    heads, values = rd.permute_dims(packed, (0, 2, 1, 3)), values.transpose(0, 2, 1, 3)
    cache = rd.nn.KeyValueCache((2, 2, 70, 64), dtype)
    cache.append(rd.ones((2, 2, 3, 64), dtype), rd.ones((2, 2, 3, 64), dtype))
    results = []

    def step():
        q, k = heads[:, :4], heads[:, 4:6]
        if normalized:
            q, k = rd.nn.qk_norm(q, k, weight, weight)
        results.append(rd.nn.rope_and_append(q, k, heads[:, 6:], cache, offset=2))
        return results

    # One each for the queries, keys and values. Many positions get their sines and cosines from tables.
    spare = 0 if device.info().max_bindings > 8 else 2
    assert 3 <= launches(step) <= (3 if length == 1 else 7) + spare
    both = by_torch(functional.rms_norm, values[:, :6], (64,), weights, 1e-6) if normalized else values[:, :6]
    turned = rotated(both, 5)
    check(results[0], turned[:, :4], dtype, ulps=128, scale=4)
    check(cache.keys()[:, :, 3:], turned[:, 4:], dtype, ulps=128, scale=4)
    check(cache.values()[:, :, 3:], values[:, 6:], dtype)


def test_positions_replace_the_caches_length(rng):
    x, values = operand(rng, (1, 1, 2, 8), rd.float32)
    cache = rd.nn.KeyValueCache((1, 1, 4, 8))
    cache.append(x, x)
    check(
        rd.nn.rope_and_append(x, x, x, cache, positions=rd.asarray([7, 8])),
        rotated(values, 7),
        ulps=16,
        scale=4,
    )


def filled_cache(rng, dtype):
    (k, keys), (v, values) = (operand(rng, (2, 3, 9, 8), dtype) for _ in range(2))
    cache = rd.nn.KeyValueCache((2, 3, 10, 8), dtype)
    assert launches(lambda: cache.append(k, v) or []) == 2
    return cache, np.stack([keys, values])


def check_cache(cache, expected):
    check(cache.keys(), expected[0])
    check(cache.values(), expected[1])


@combinations(1, 2, on_software=1, span=[(2, 0), (1, 4), (5, 4), (0, 3)], dtype=FLOATS)
def test_slide(rng, span, dtype):
    count, keep = span
    cache, both = filled_cache(rng, dtype)
    assert launches(lambda: cache.slide(count, keep) or []) == (4 if 0 < count < 9 - keep else 0)
    check_cache(cache, np.delete(both, np.s_[keep : keep + count], 3))
    cache.append(*rd.ones((2, 2, 3, 1, 8), dtype))
    assert cache.length == 10 - count


@combinations(1, 2, on_software=1, shape=[(4,), (2, 1, 3), (2, 3, 5), (0,)], dtype=FLOATS, keep=[0, 3])
def test_compact(rng, shape, dtype, keep):
    cache, both = filled_cache(rng, dtype)
    indices, places = operand(rng, shape, rd.int32, low=0, high=8)
    assert launches(lambda: cache.compact(indices, keep) or []) == (4 if places.size else 0)
    chosen = np.take_along_axis(both, np.broadcast_to(places, (2, 2, 3, shape[-1]))[..., None], 3)
    check_cache(cache, np.concatenate([both[:, :, :, :keep], chosen], 3))


def test_compacting_to_an_unwritten_position_raises(rng):
    cache, _ = filled_cache(rng, rd.float32)
    cache.compact(rd.asarray([0, 9]))
    with pytest.raises(IndexError, match=r"^KeyValueCache.compact"):
        np.asarray(cache.keys())


def test_bad_arguments_change_nothing(rng):
    cache, both = filled_cache(rng, rd.float32)
    x, first = rd.ones((2, 3, 2, 8)), rd.asarray([0])
    for call, words in [
        (lambda: cache.slide(6, 4), "KeyValueCache.slide: .* 9"),
        (lambda: cache.slide(-1), "KeyValueCache.slide"),
        (lambda: cache.compact(first, 9), "KeyValueCache.compact: .* 9"),
        (lambda: cache.compact(first[None]), r"KeyValueCache.compact: .*\[1, 1\]"),
        (lambda: (cache.values(), cache.slide(1)), "KeyValueCache.slide: .*held"),
        (lambda: (cache.keys(), cache.compact(first)), "KeyValueCache.compact: .*held"),
        (lambda: rd.nn.rope_and_append(x, x, x, cache), "KeyValueCache.append: .*full"),
        (lambda: rd.nn.rope_and_append(x[:1], x, x, cache), r"rope_and_append: .*\[1, 3, 2, 8\]"),
        (lambda: rd.nn.add_rms_norm(x, x[0]), "add_rms_norm: residual"),
        (lambda: rd.nn.gated_rms_norm(x, x, group_size=3), "gated_rms_norm: group_size"),
        (lambda: rd.nn.gated_layer_norm(x, x, activation="relu"), "gated_layer_norm: activation"),
        (lambda: rd.nn.qk_norm(x, x, None, rd.ones(3)), r"qk_norm: .*\[3\]"),
    ]:
        with pytest.raises(ValueError, match=f"^{words}"):
            call()
    check_cache(cache, both)
