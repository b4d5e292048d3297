import math

import numpy as np
import pytest

import raddle as rd
from attention_support import GPU_FLOATS, attention_by_torch, check_attention, inputs
from support import FLOATS, VIEWS, check, combinations, counted, extra_peak_bytes, operand, place, sized

pytestmark = pytest.mark.usefixtures("device")

# Batch, heads, key heads, queries, keys and head size.
SIZES = [
    (1, 1, 1, 1, 1, 16),
    (2, 4, 4, 70, 70, 64),
    (1, 4, 2, 33, 131, 32),
    (1, 2, 1, 90, 20, 64),
    (2, 6, 2, 1, 77, 64),
    (1, 8, 1, 1, 300, 128),
    (1, 3, 3, 4, 260, 64),
    (1, 2, 2, 128, 128, 16),
]


@combinations(3, sizes=SIZES, dtype=FLOATS, causal=[False, True])
def test_prefill_and_decode(rng, sizes, dtype, causal):
    tensors, arrays = inputs(rng, sizes, dtype)
    check_attention(
        rd.nn.attention(*tensors, causal=causal), attention_by_torch(*arrays, causal=causal), dtype
    )


@combinations(2, size=[1, 7, 16, 24, 40, 80, 96, 100, 128, 192, 256], queries=[1, 37], dtype=GPU_FLOATS)
def test_head_sizes(rng, size, queries, dtype):
    tensors, arrays = inputs(rng, (1, 2, 1, queries, 70, size), dtype)
    check_attention(rd.nn.attention(*tensors, causal=True), attention_by_torch(*arrays, causal=True), dtype)


@combinations(2, view=VIEWS, queries=[1, 40], dtype=FLOATS)
def test_any_strides_and_a_scale(rng, view, queries, dtype):
    tensors, arrays = inputs(rng, (2, 2, 2, queries, 45, 32), dtype, view)
    check_attention(rd.nn.attention(*tensors, scale=-0.1), attention_by_torch(*arrays, scale=-0.1), dtype)


@combinations(2, dtype=GPU_FLOATS, queries=[1, 40])
@pytest.mark.usefixtures("fusion")
def test_heads_split_from_one_projection(rng, dtype, queries):
    x, values = operand(rng, (2, 40, 3, 2, 32), dtype)

    def layer(xp, attend, packed):
        q, k, v = xp.unstack(xp.permute_dims(packed * 0.5, (2, 0, 3, 1, 4)))
        mixed = attend(q[:, :, -queries:], k, v, causal=True)
        return xp.reshape(xp.swapaxes(mixed, 1, 2), (2, queries, 64)) * 2

    check_attention(layer(rd, rd.nn.attention, x), layer(np, attention_by_torch, values), dtype)


@combinations(
    3,
    30,
    form=["full", "keys", "matrix", "rows"],
    kind=["bool", "float"],
    queries=[1, 40],
    dtype=FLOATS,
    causal=[False, True],
)
def test_masks(rng, form, kind, queries, dtype, causal):
    tensors, arrays = inputs(rng, (2, 4, 2, queries, 75, 32), dtype)
    shape = {
        "full": (2, 4, queries, 75),
        "keys": (2, 1, 1, 75),
        "matrix": (queries, 75),
        "rows": (4, queries, 1),
    }
    mask, values = operand(rng, shape[form], rd.bool if kind == "bool" else dtype, rng.choice(VIEWS))
    expected = attention_by_torch(*arrays, mask=values, causal=causal)
    check_attention(rd.nn.attention(*tensors, mask=mask, causal=causal), expected, dtype)


@combinations(4, kind=["bool", "float"], queries=[1, 40], dtype=FLOATS)
def test_a_masked_score_never_reaches_the_output(rng, kind, queries, dtype):
    (q, _, v), (q_values, k_values, v_values) = inputs(rng, (2, 2, 2, queries, 140, 32), dtype)
    keep = np.ones((2, 1, 1, 140), bool)
    keep[0, ..., :70] = keep[0, ..., 139] = keep[1] = False
    expected = attention_by_torch(q_values, k_values, v_values, keep)
    assert not expected[1].any()
    k_values[:, :, 3], k_values[:, :, 139] = math.nan, math.inf
    mask = rd.asarray(keep) if kind == "bool" else place(np.where(keep, 0, -math.inf), dtype)
    check_attention(rd.nn.attention(q, place(k_values, dtype), v, mask=mask), expected, dtype)


@combinations(1, dtype=FLOATS)
def test_a_later_nan_key_reaches_only_the_queries_that_see_it(rng, dtype):
    (q, k, v), arrays = inputs(rng, (1, 1, 1, 40, 40, 32), dtype)
    expected = attention_by_torch(*arrays, causal=True)
    k[:, :, 30] = expected[:, :, 30:] = math.nan
    check_attention(rd.nn.attention(q, k, v, causal=True), expected, dtype)


@combinations(2, dtype=GPU_FLOATS, queries=[1, 40])
def test_large_scores_do_not_overflow(dtype, queries):
    keys = np.zeros((1, 1, 200, 16))
    keys[..., 150, :] = 200
    values = np.broadcast_to(np.arange(200)[:, None], keys.shape)
    result = rd.nn.attention(
        rd.full((1, 1, queries, 16), 200, dtype), place(keys, dtype), place(values, dtype)
    )
    check(result, np.full((1, 1, queries, 16), 150), dtype, ulps=1)


# In float32, the rounding of such large scores would outweigh what this looks for.
@combinations(1, dtype=[rd.bfloat16, rd.float16], rise=[0.3, 3, 30, -3], size=[64, 128], causal=[False, True])
def test_scores_that_keep_rising(device, rng, dtype, rise, size, causal):
    """`rise` is for each 128 keys. A kernel may let its running peak lag behind a slow one."""
    queries, keys = sized(device, simulated=(2, 300), cpu=(70, 700), gpu=(450, 2900))
    q, k, v = (rng.standard_normal((1, 2, length, size)) for length in (queries, keys, keys))
    q[..., 0], k[..., 0] = size**0.5, np.arange(keys) * rise / 128
    tensors = [place(x, dtype) for x in (q, k, v)]
    arrays = [np.asarray(rd.astype(x, rd.float32)).astype(np.float64) for x in tensors]
    check_attention(
        rd.nn.attention(*tensors, causal=causal), attention_by_torch(*arrays, causal=causal), dtype
    )


def test_empty():
    some, none = rd.ones((1, 2, 3, 8)), rd.ones((1, 2, 0, 8))
    check(rd.nn.attention(none, some, some), np.zeros((1, 2, 0, 8)))
    check(rd.nn.attention(some, none, none), np.zeros((1, 2, 3, 8)))


# Sizes for the interpreter, a CPU and a GPU.
LARGE = {
    "prefill": [(1, 1, 1, 200, 200, 64), (1, 4, 2, 600, 600, 64), (2, 8, 2, 1100, 1100, 128)],
    "continued": [(1, 2, 1, 65, 260, 64), (1, 3, 3, 130, 1500, 128), (1, 8, 8, 256, 2048, 64)],
    "long_decode": [(1, 2, 1, 1, 2100, 32), (1, 8, 2, 1, 9001, 64), (1, 32, 8, 1, 20_001, 128)],
    "batched_decode": [(5, 4, 2, 1, 130, 32), (8, 8, 2, 1, 700, 64), (16, 32, 8, 1, 1024, 64)],
}


@combinations(2, name=list(LARGE), dtype=GPU_FLOATS, causal=[False, True])
def test_large(device, rng, name, dtype, causal):
    simulated, cpu, gpu = LARGE[name]
    tensors, arrays = inputs(rng, sized(device, simulated=simulated, cpu=cpu, gpu=gpu), dtype)
    check_attention(
        rd.nn.attention(*tensors, causal=causal), attention_by_torch(*arrays, causal=causal), dtype
    )


def test_the_score_matrix_is_never_in_memory(device, rng):
    length = sized(device, simulated=384, cpu=2048)
    (q, k, v), _ = inputs(rng, (1, 1, 1, length, length, 16), rd.float16)
    rd.eval(rd.nn.attention(q, k, v))
    assert extra_peak_bytes(lambda: rd.eval(rd.nn.attention(q, k, v))) < length * length


@combinations(1, dtype=GPU_FLOATS)
@pytest.mark.usefixtures("fusion")
def test_decoding_with_a_cache_equals_one_causal_pass(rng, dtype):
    (q, k, v), arrays = inputs(rng, (2, 4, 2, 12, 12, 32), dtype)
    cache = rd.nn.KeyValueCache((2, 2, 20, 32), dtype)
    steps = []
    for window in [slice(0, 7), *(slice(i, i + 1) for i in range(7, 12))]:
        cache.append(k[:, :, window], v[:, :, window])
        steps.append(rd.nn.attention(q[:, :, window], cache.keys(), cache.values(), causal=True))
    assert (cache.length, cache.capacity) == (12, 20)
    check_attention(rd.concat(steps, axis=2), attention_by_torch(*arrays, causal=True), dtype)


def test_the_cache_refuses_to_copy_or_overflow():
    cache, row = rd.nn.KeyValueCache((1, 1, 3, 2)), rd.ones((1, 1, 1, 2))
    cache.append(row, row * 2)
    held = cache.values()
    with pytest.raises(ValueError, match="append"):
        cache.append(row, row)
    del held
    with pytest.raises(ValueError, match="append"):
        cache.append(rd.ones((1, 1, 3, 2)), rd.ones((1, 1, 3, 2)))
    with pytest.raises(ValueError, match="append"):
        cache.append(row, rd.ones((1, 1, 1, 3)))
    assert cache.length == 1
    cache.append(row * 3, row * 4)
    check(cache.keys()[0, 0], [[1, 1], [3, 3]])


@pytest.mark.usefixtures("fusion")
def test_a_queued_reader_sees_the_cache_before_it_is_overwritten():
    cache, row = rd.nn.KeyValueCache((1, 1, 3, 2)), rd.ones((1, 1, 1, 2))
    cache.append(row, row)
    earlier = rd.sum(cache.values())
    cache.truncate(0)
    cache.append(row, row * 5)
    assert (rd.sum(cache.values()).item(), earlier.item()) == (10, 2)


def test_a_growing_cache_compiles_little_and_keeps_memory_flat(device, rng):
    steps = sized(device, simulated=100, cpu=1000)
    (q, k, v), _ = inputs(rng, (1, 2, 1, 1, 1, 64), rd.float32)
    cache = rd.nn.KeyValueCache((1, 1, steps, 64))
    in_use = []

    def decode():
        for step in range(steps):
            cache.append(rd.nn.rope(k, offset=step), v)
            rd.sum(rd.nn.attention(rd.nn.rope(q, offset=step), cache.keys(), cache.values())).item()
            in_use.append(rd.stats()["bytes_in_use"])

    assert counted("kernels_compiled", decode) <= 30
    assert max(in_use[steps // 2 :]) <= max(in_use[: steps // 2])
