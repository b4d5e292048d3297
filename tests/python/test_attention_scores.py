"""The options that change or hide single scores, and the log-sum-exp."""

import math

import numpy as np
import pytest
import scipy.special

import raddle as rd
from attention_support import GPU_FLOATS, attention_by_torch, check_attention, distances, inputs, scores_of
from support import FLOATS, check, combinations, counted, extra_peak_bytes, operand, place, sized

pytestmark = pytest.mark.usefixtures("device")

# Decode, and enough queries for the kernels with the largest tiles.
QUERIES = [1, 67]


def grid(q, k):
    return np.ix_(*map(np.arange, (*q.shape[:3], k.shape[2])))


@combinations(
    2,
    6,
    window=[(5, 0), (70, None), (0, 9), (3, 2)],
    queries=QUERIES,
    dilation=[1, 3],
    dtype=FLOATS,
    on_software=1,
)
def test_windows(rng, window, queries, dilation, dtype):
    tensors, arrays = inputs(rng, (1, 2, 1, queries, 260, 16), dtype)
    before, after = window
    distance = distances(queries, 260)
    keep = (distance >= -before * dilation) & (distance % dilation == 0)
    keep &= distance <= (math.inf if after is None else after * dilation)
    result = rd.nn.attention(*tensors, window=window, dilation=dilation)
    check_attention(result, attention_by_torch(*arrays, keep), dtype)


@combinations(1, dtype=GPU_FLOATS, queries=QUERIES)
@pytest.mark.full_on_software
def test_keys_before_the_window_are_never_read(rng, dtype, queries):
    (q, _, _), (q_values, k, v) = inputs(rng, (1, 2, 1, queries, 260, 16), dtype)
    expected = attention_by_torch(q_values, k, v, distances(queries, 260) >= -20, causal=True)
    k[:, :, :173] = v[:, :, :173] = math.nan
    result = rd.nn.attention(q, place(k, dtype), place(v, dtype), causal=True, window=(20, 2**62))
    check_attention(result, expected, dtype)


@combinations(2, 4, queries=QUERIES, dtype=FLOATS, scale=[None, -0.25], on_software=1)
def test_soft_cap_then_bias_beside_a_mask(rng, queries, dtype, scale):
    tensors, arrays = inputs(rng, (2, 4, 2, queries, 75, 16), dtype)
    bias, bias_values = operand(rng, (4, queries, 75), dtype, "transposed")
    mask, keep = operand(rng, (2, 1, 1, 75), rd.bool, "flipped")
    scores = scores_of(*arrays[:2]) * (-1 if scale else 1)
    change = np.where(keep, 1.5 * np.tanh(scores / 1.5) - scores + bias_values, -math.inf)
    result = rd.nn.attention(*tensors, mask=mask, bias=bias, soft_cap=1.5, causal=True, scale=scale)
    check_attention(result, attention_by_torch(*arrays, change, causal=True, scale=scale), dtype)


@combinations(2, 4, queries=QUERIES, dtype=FLOATS, keys=[30, 300], on_software=1)
def test_sinks_and_log_sum_exp(rng, queries, dtype, keys):
    tensors, (q, k, v) = inputs(rng, (2, 4, 2, queries, keys, 16), dtype)
    sinks = np.array([3, -math.inf, 0.5, -2])
    scores = np.where(distances(queries, keys) <= 0, scores_of(q, k), -math.inf)
    scores = np.concatenate([scores, np.broadcast_to(sinks[:, None, None], (2, 4, queries, 1))], axis=3)
    with np.errstate(invalid="ignore"):
        expected = np.nan_to_num(scipy.special.softmax(scores, axis=3))[..., :-1] @ np.repeat(v, 2, axis=1)
    output, log_sum_exp = rd.nn.partial_attention(*tensors, causal=True, sinks=place(sinks, dtype))
    check_attention(output, expected, dtype)
    wide = rd.float64 if dtype == rd.float64 else rd.float32
    check(log_sum_exp, scipy.special.logsumexp(scores, axis=3), wide, ulps=64, scale=1)


@combinations(1, 4, queries=QUERIES, dtype=FLOATS, on_software=1)
def test_merged_parts_equal_the_whole(rng, queries, dtype):
    (q, k, v), arrays = inputs(rng, (1, 2, 2, queries, 90, 16), dtype)
    mask, keep = operand(rng, (2, queries, 90), rd.bool)
    mask[0, 0] = keep[0, 0] = False
    parts = [
        rd.nn.partial_attention(q, k[:, :, cut], v[:, :, cut], mask=mask[..., cut])
        for cut in (slice(0, 0), slice(0, 67), slice(67, 90))
    ]
    output, log_sum_exp = rd.nn.merge_attention(parts)
    check_attention(output, attention_by_torch(*arrays, keep), dtype)
    expected = scipy.special.logsumexp(np.where(keep, scores_of(*arrays[:2]), -math.inf), axis=3)
    check(log_sum_exp, expected, ulps=64, scale=1)


def functions_for(xp, rng, queries, keys):
    """Pairs of a score and a mask function that work on Raddle's placeholders and on NumPy's grids."""
    slopes = xp.asarray(rng.uniform(0, 0.2, 4).astype(np.float32))
    documents = xp.asarray(np.sort(rng.integers(0, 3, (2, keys), dtype=np.int32)))
    table = xp.asarray(rng.standard_normal((4, 9)).astype(np.float32))
    temperature = xp.asarray(np.float32(0.5))
    shift = keys - queries
    return {
        "alibi": (lambda s, b, h, i, j: s - slopes[h] * abs(i + shift - j), None),
        "documents": (None, lambda b, h, i, j: documents[b, i + shift] == documents[b, j]),
        # The index is out of range wherever the mask hides the score.
        "relative": (
            lambda s, b, h, i, j: s * temperature + table[h, xp.minimum(i + shift - j, 8)],
            lambda b, h, i, j: (i + shift - j >= -9) & (j % 5 != b),
        ),
        "huge_fill": (lambda s, b, h, i, j: xp.where((j > 20) & (h > 0), xp.tanh(s), -3e38), None),
    }


@combinations(
    2, 4, name=["relative", "alibi", "documents", "huge_fill"], queries=QUERIES, dtype=FLOATS, on_software=1
)
def test_score_and_mask_functions(rng, name, queries, dtype):
    tensors, (q, k, v) = inputs(rng, (2, 4, 2, queries, 75, 16), dtype)
    score, mask = functions_for(rd, np.random.default_rng(0), queries, 75)[name]
    result = rd.nn.attention(*tensors, score_function=score, mask_function=mask)

    score, mask = functions_for(np, np.random.default_rng(0), queries, 75)[name]
    b, h, i, j = grid(q, k)
    keep = mask(b, h, i, j) if mask else True
    scores = scores_of(q, k)
    scores = np.where(keep, score(scores, b, h, i, np.where(keep, j, 0)) if score else scores, -math.inf)
    expected = scipy.special.softmax(scores, axis=3) @ np.repeat(v, 2, axis=1)
    # The captured tensors are float32.
    check_attention(rd.astype(result, rd.float32) if dtype == rd.float64 else result, expected, None)


@combinations(1, dtype=GPU_FLOATS, queries=QUERIES, on_software=1)
def test_an_index_in_a_function_is_checked_only_where_the_score_shows(rng, dtype, queries):
    tensors, arrays = inputs(rng, (1, 2, 1, queries, 75, 16), dtype)
    table, values = operand(rng, (8,), rd.float32)

    def attend(before):
        def relative(score, batch, head, query, key):
            return score + rd.take(table, query + (75 - queries) - key)

        return rd.nn.attention(*tensors, causal=True, window=(before, None), score_function=relative)

    distance = distances(queries, 75)
    bias = np.where(distance >= -7, values[np.clip(-distance, 0, 7)], -math.inf)
    check_attention(attend(7), attention_by_torch(*arrays, bias, causal=True), dtype)
    with pytest.raises(IndexError, match=r"attention.*size 8"):
        np.asarray(attend(8))


@pytest.mark.full_on_software
def test_a_function_may_read_more_tensors_than_a_device_has_bindings(rng):
    tensors, arrays = inputs(rng, (1, 1, 1, 20, 30, 8), rd.float32)
    tables, values = zip(*(operand(rng, (30,), rd.float32, "sliced") for _ in range(30)), strict=True)
    result = rd.nn.attention(*tensors, score_function=lambda s, b, h, i, j: s + sum(x[j] for x in tables))
    check_attention(result, attention_by_torch(*arrays, sum(values)), rd.float32)


@pytest.mark.full_on_software
def test_numbers_in_a_function_compile_nothing_new(rng):
    tensors, _ = inputs(rng, (1, 1, 1, 20, 30, 8), rd.float32)

    def attend(n):
        result = rd.nn.attention(*tensors, soft_cap=n, mask_function=lambda b, h, i, j: i - j < n)
        rd.eval(result)

    attend(3)
    assert counted("kernels_compiled", lambda: attend(4)) == 0


@pytest.mark.full_on_software
def test_a_function_survives_a_flush_and_builds_no_score_matrix(device, rng):
    length = sized(device, simulated=256, cpu=2048)
    tensors, arrays = inputs(rng, (1, 1, 1, length, length, 16), rd.float16)

    def score(s, b, h, i, j):
        pending = rd.arange(length, dtype=rd.float32) / length
        shifted = s + pending[j]
        del pending
        rd.synchronize()
        return shifted + 1

    expected = attention_by_torch(*arrays, np.arange(length) / length)
    check_attention(rd.nn.attention(*tensors, score_function=score), expected, rd.float16)
    assert extra_peak_bytes(lambda: rd.eval(rd.nn.attention(*tensors, score_function=score))) < length**2


def test_what_a_function_cannot_do():
    x = rd.ones((1, 1, 2, 4))
    kept = []
    rd.nn.attention(x, x, x, score_function=lambda s, *indices: kept.append(s) or s)

    def endless(score, *indices):
        while True:
            score = score + 1

    for function, error, message in [
        (lambda s, b, h, i, j: s if i > j else -s, ValueError, "no values"),
        (lambda s, b, h, i, j: s + x, ValueError, "one element at a time"),
        (lambda s, b, h, i, j: rd.sum(x[0, 0][i]), ValueError, "one element at a time"),
        (lambda s, b, h, i, j: x, ValueError, "one element"),
        (lambda s, b, h, i, j: s + kept[0], ValueError, "another call"),
        (endless, ValueError, "at most 256"),
        (lambda s, b, h, i, j: 1 / 0, ZeroDivisionError, "division"),
        (lambda s, b, h, i, j: 1.0, TypeError, "Tensor"),
    ]:
        with pytest.raises(error, match=message):
            rd.nn.attention(x, x, x, score_function=function)
    with pytest.raises(TypeError, match="must give bool"):
        rd.nn.attention(x, x, x, mask_function=lambda b, h, i, j: i - j)


def test_bad_options():
    x = rd.ones((1, 2, 3, 4))
    for options, error in [
        ({"window": (-1, 0)}, ValueError),
        ({"dilation": 0}, ValueError),
        ({"soft_cap": 0}, ValueError),
        ({"sinks": rd.ones(3)}, ValueError),
        ({"bias": rd.ones((2, 2))}, ValueError),
        ({"bias": rd.ones(3, dtype=rd.int32)}, TypeError),
        ({"bias": rd.ones(3), "mask": rd.ones(3)}, TypeError),
    ]:
        with pytest.raises(error, match=r"^attention: "):
            rd.nn.attention(x, x, x, **options)
    with pytest.raises(ValueError, match="merge_attention"):
        rd.nn.merge_attention([(x, x)])


@pytest.mark.full_on_software
def test_eight_bit_floats(rng):
    tensors = [rd.astype(x, rd.float8_e4m3fn) for x in next(inputs(rng, (1, 2, 1, 5, 40, 16), rd.float32))]
    result = rd.nn.attention(*tensors)
    assert result.dtype == rd.float8_e4m3fn
    expected = attention_by_torch(*(np.asarray(rd.astype(x, rd.float32)).astype(np.float64) for x in tensors))
    np.testing.assert_allclose(np.asarray(rd.astype(result, rd.float32)), expected, rtol=2**-3, atol=2**-8)
