"""Ragged batches, lengths on the device, pages, packed and latent operands."""

import math

import numpy as np
import pytest
import scipy.special

import raddle as rd
from attention_support import GPU_FLOATS, attention_by_torch, check_attention, distances, inputs, scores_of
from support import FLOATS, check, combinations, counted, operand, place, sized

pytestmark = pytest.mark.usefixtures("device")


def heads_first(tokens):
    return tokens.swapaxes(0, 1)[None]


def offsets_of(lengths):
    return np.cumsum([0, *lengths])


def sequence_by_torch(q, k, v, **options):
    """For `[tokens, heads, size]`."""
    if len(q) == 0 or len(k) == 0:
        return np.zeros((*q.shape[:2], v.shape[2]))
    return attention_by_torch(*map(heads_first, (q, k, v)), **options)[0].swapaxes(0, 1)


# The queries and the keys of each sequence.
RAGGED = {
    "prefill": ([70, 0, 1, 33, 5], [70, 4, 1, 100, 0]),
    "decode": ([1, 1, 2, 0, 1, 1, 1], [300, 1, 77, 5, 0, 64, 129]),
}


@combinations(
    2, 6, name=list(RAGGED), dtype=FLOATS, causal=[True, False], integer=[rd.int32, rd.int64], on_software=1
)
def test_ragged_batches(device, rng, name, dtype, causal, integer):
    factor = sized(device, simulated=1, cpu=5) if name == "prefill" else 1
    queries, keys = (offsets_of(lengths) * factor for lengths in RAGGED[name])
    # Three tokens belong to no sequence.
    q, q_values = operand(rng, (queries[-1] + 3, 4, 16), dtype)
    k, k_values = operand(rng, (keys[-1], 2, 16), dtype)
    v, v_values = operand(rng, (keys[-1], 2, 24), dtype)
    output, log_sum_exp = rd.nn.partial_attention(
        q,
        k,
        v,
        causal=causal,
        query_offsets=place(queries, integer),
        key_offsets=place(keys, integer, "sliced"),
    )
    expected, logarithms = np.zeros((len(q_values), 4, 24)), np.full((len(q_values), 4), -math.inf)
    for own, seen in zip(map(slice, queries, queries[1:]), map(slice, keys, keys[1:]), strict=True):
        expected[own] = sequence_by_torch(q_values[own], k_values[seen], v_values[seen], causal=causal)
        scores = scores_of(heads_first(q_values[own]), heads_first(k_values[seen]))[0]
        if scores.size:
            scores = np.where(causal & (distances(*scores.shape[1:]) > 0), -math.inf, scores)
            logarithms[own] = scipy.special.logsumexp(scores, axis=2).T
    check_attention(output * 2, expected * 2, dtype)
    check(log_sum_exp, logarithms, ulps=64, scale=1)


@combinations(2, 4, queries=[1, 66], dtype=FLOATS)
@pytest.mark.full_on_software
def test_keys_past_a_length_are_never_read(rng, queries, dtype):
    lengths = [200, 0, 7, 65]
    (q, _, _), (q_values, k, v) = inputs(rng, (4, 2, 1, queries, 200, 16), dtype)
    expected = np.zeros(q_values.shape)
    for b, length in enumerate(lengths):
        own = (x[b : b + 1, :, :length] for x in (k, v))
        if length:
            keep = distances(queries, length) >= -100
            expected[b] = attention_by_torch(q_values[b : b + 1], *own, keep, causal=True)
        k[b, :, length:] = v[b, :, length:] = math.nan
    result = rd.nn.attention(
        q, place(k, dtype), place(v, dtype), causal=True, window=(100, 0), key_lengths=rd.asarray(lengths)
    )
    check_attention(result, expected, dtype)


def shuffled_table(rng, lengths, page_size):
    """A page table whose unused entries are out of range, and the count of pages."""
    used = np.arange(-(-max(lengths) // page_size) + 1) * page_size < np.array(lengths)[:, None]
    table = np.where(rng.random(used.shape) < 0.5, -1, 10**6).astype(np.int32)
    table[used] = rng.permutation(used.sum() + 2)[:-2]
    return table, int(used.sum()) + 2


@combinations(2, 4, page_size=[16, 1, 5, 128], dtype=FLOATS, on_software=1)
def test_a_paged_cache_through_prefill_and_decode(device, rng, page_size, dtype):
    prompts = np.array([40, 0, 75]) * sized(device, simulated=1, cpu=5)
    table, pages = shuffled_table(rng, prompts + 1, page_size)
    caches = [rd.full((pages, 2, page_size, 16), math.nan, dtype) for _ in range(2)]
    sequences = [[operand(rng, (n + 1, heads, 16), dtype)[1] for heads in (4, 2, 2)] for n in prompts]
    expected = [sequence_by_torch(*sequence, causal=True) for sequence in sequences]

    def step(gather, **layout):
        q, k, v = (place(gather(parts), dtype) for parts in zip(*sequences, strict=True))
        rd.nn.write_pages(caches[0], k, rd.asarray(table), **layout)
        rd.nn.write_pages(caches[1], v, rd.asarray(table), **layout)
        result = rd.nn.attention(q, *caches, causal=True, page_table=rd.asarray(table), **layout)
        check_attention(result, gather(expected), dtype)

    step(
        lambda parts: np.concatenate([x[:-1] for x in parts]),
        key_lengths=rd.asarray(prompts),
        query_offsets=rd.asarray(offsets_of(prompts)),
    )
    step(lambda parts: np.stack([x[-1, :, None] for x in parts]), key_lengths=rd.asarray(prompts + 1))


@combinations(1, dtype=[rd.float32, rd.float16], on_software=1)
def test_bad_pages_offsets_and_lengths_raise(dtype):
    q, pages = rd.ones((2, 1, 1, 16), dtype), rd.ones((3, 1, 4, 16), dtype)

    def paged(table, lengths):
        return rd.nn.attention(q, pages, pages, page_table=rd.asarray(table), key_lengths=rd.asarray(lengths))

    def ragged(queries, keys):
        tokens = rd.ones((5, 1, 16), dtype)
        offsets = {"query_offsets": rd.asarray(queries), "key_offsets": rd.asarray(keys)}
        return rd.nn.attention(tokens, tokens, tokens, **offsets)

    check(paged([[0, 2], [1, 3]], [8, 4]), np.ones(q.shape), ulps=2)
    for result in [
        paged([[0, 2], [1, 3]], [8, 5]),
        paged([[0, -1], [1, 2]], [8, 5]),
        paged([[0, 2**32], [1, 2]], [8, 5]),
        paged([[0, 1], [1, 2]], [9, 5]),
        paged([[0, 1], [1, 2]], [-1, 5]),
        ragged([0, 2, 6], [0, 2, 5]),
        ragged([1, 2, 5], [0, 2, 5]),
        ragged([0, 4, 2], [0, 2, 5]),
        ragged([0, 2, 5], [0, 6, 5]),
        ragged([0, 2, 5], [-(2**32), 2, 5]),
    ]:
        with pytest.raises(IndexError, match="attention"):
            np.asarray(result)


def test_writing_pages():
    def written(table, lengths):
        pages = rd.flip(rd.zeros((3, 1, 2, 3), rd.int8))
        values = rd.reshape(rd.arange(6), (1, 1, 2, 3))
        rd.nn.write_pages(pages, values, rd.asarray([table]), rd.asarray([lengths]))
        return pages

    expected = np.zeros((3, 1, 2, 3))
    expected[2, 0, 1], expected[0, 0, 0] = [0, 1, 2], [3, 4, 5]
    check(written([2, 0], 3), expected, rd.int8)
    for table, length in [([2, 3], 3), ([-1, 0], 3), ([2, 0], 5), ([2, 0], 1)]:
        with pytest.raises(IndexError, match="write_pages"):
            np.asarray(written(table, length))
    pages = rd.zeros((3, 1, 2, 3))
    with pytest.raises(ValueError, match="in place"):
        rd.nn.write_pages(pages, pages[:1], rd.asarray([[0]]), rd.asarray([2]))


@pytest.mark.full_on_software
def test_growing_lengths_and_tables_compile_nothing_new(rng):
    q, pages = rd.ones((2, 4, 1, 16), rd.float16), rd.ones((40, 2, 16, 16), rd.float16)

    def attend(count):
        table = rd.asarray(rng.integers(0, 40, (2, count)))
        lengths = rd.asarray([16 * count, 3])
        rd.eval(rd.nn.attention(q, pages, pages, page_table=table, key_lengths=lengths, window=(90, 0)))

    attend(1)
    assert counted("kernels_compiled", lambda: [attend(count) for count in (2, 7, 30)]) == 0


@combinations(1, 3, is_ragged=[False, True], dtype=GPU_FLOATS, on_software=1)
def test_packed_projections(rng, is_ragged, dtype):
    qkv, values = operand(rng, (2, 37, 8 * 16), dtype)
    q, k, v = np.split(values.reshape(2, 37, 8, 16).swapaxes(1, 2), [4, 6], axis=1)
    expected = attention_by_torch(q, k, v, causal=True).swapaxes(1, 2).reshape(2, 37, 64)
    layout = {"query_offsets": rd.asarray([0, 37, 74])} if is_ragged else {}
    result = rd.nn.packed_attention(
        rd.reshape(qkv, (74, -1)) if is_ragged else qkv, 4, 2, causal=True, **layout
    )
    check_attention(result, expected.reshape(74, 64) if is_ragged else expected, dtype)


@combinations(
    2, 4, sizes=[(576, 512), (40, 24), (296, 264)], heads=[3, 20, 40], dtype=GPU_FLOATS, on_software=1
)
def test_latent_attention(device, rng, sizes, heads, dtype):
    size, value_size = sizes
    keys = sized(device, simulated=70, cpu=700)
    (q, latent, _), (q_values, values, _) = inputs(rng, (1, heads, 1, 1, keys, size), dtype)
    expected = attention_by_torch(q_values, values, values[..., :value_size], scale=0.05)
    check_attention(rd.nn.latent_attention(q, latent, value_size, scale=0.05), expected, dtype)


@combinations(3, 3, heads=[3, 20], page_size=[16, 48], sizes=[(320, 272), (64, 48)], on_software=1)
def test_a_long_paged_decode_goes_round_its_stages(device, rng, heads, page_size, sizes):
    size, value_size = sizes
    # So many sequences that the keys of one are not split.
    batch, keys = sized(device, simulated=5, cpu=5, gpu=600), 192
    q, q_values = operand(rng, (batch, heads, 1, size), rd.float16)
    pages, values = operand(rng, (20, 1, page_size, size), rd.float16)
    table, lengths = rng.integers(0, 20, (batch, keys // page_size)), rng.integers(150, keys, batch)
    latent = values[table].reshape(batch, 1, keys, size)
    keep = np.arange(keys) < lengths[:, None, None, None]
    layout = {"page_table": rd.asarray(table), "key_lengths": rd.asarray(lengths)}
    result = rd.nn.latent_attention(q, pages, value_size, **layout)
    check_attention(result, attention_by_torch(q_values, latent, latent[..., :value_size], keep), rd.float16)


def test_empty_layouts():
    q, none = rd.ones((3, 2, 8)), rd.ones((0, 2, 8))
    offsets = {"query_offsets": rd.asarray([0, 3]), "key_offsets": rd.asarray([0, 0])}
    output, log_sum_exp = rd.nn.partial_attention(q, none, none, sinks=rd.asarray([1.0, 2.0]), **offsets)
    check(output, np.zeros((3, 2, 8)))
    check(log_sum_exp, [[1, 2]] * 3)
    x = rd.zeros((1, 1, 4, 8))
    check(rd.nn.partial_attention(x, x, x[..., :0])[1], np.full((1, 1, 4), math.log(4)), ulps=8)


def test_bad_layouts():
    x, lengths = rd.ones((2, 2, 3, 4)), rd.asarray([1, 2])
    for options, error in [
        ({"key_lengths": rd.asarray([1])}, ValueError),
        ({"key_lengths": rd.ones(2)}, TypeError),
        ({"query_offsets": rd.asarray([0, 1, 2])}, ValueError),
        ({"page_table": rd.zeros((2, 1), rd.int32)}, ValueError),
        ({"page_table": rd.zeros((3, 1), rd.int32), "key_lengths": lengths}, ValueError),
    ]:
        with pytest.raises(error, match=r"^attention: "):
            rd.nn.attention(x, x, x, **options)
    with pytest.raises(ValueError, match="no mask"):
        rd.nn.attention(x[0], x[0], x[0], query_offsets=lengths, key_offsets=lengths, mask=rd.ones(1))
    with pytest.raises(ValueError, match="packed_attention"):
        rd.nn.packed_attention(x[0], 1, 1)
    with pytest.raises(ValueError, match="latent_attention"):
        rd.nn.latent_attention(x, x, 5)
