"""Block-sparse and top-k attention, and what selects their keys."""

import math

import numpy as np
import pytest

import raddle as rd
from attention_support import GPU_FLOATS, attention_by_torch, check_attention, distances, inputs
from support import FLOATS, check, combinations, operand, place

pytestmark = pytest.mark.usefixtures("device")


def expanded(blocks, block_size, heads, queries, keys):
    keep = np.repeat(np.repeat(blocks, block_size[0], axis=2), block_size[1], axis=3)[..., :queries, :keys]
    return np.repeat(keep, heads // blocks.shape[1], axis=1)


@combinations(
    2,
    6,
    block_size=[(64, 64), (16, 32), (7, 5)],
    heads=[1, 2, 4],
    queries=[1, 70],
    dtype=FLOATS,
    causal=[False, True],
    on_software=1,
)
def test_block_masks(rng, block_size, heads, queries, dtype, causal):
    (q, _, _), (q_values, k, v) = inputs(rng, (2, 4, 2, queries, 150, 16), dtype)
    shape = (1 if heads == 2 else 2, heads, -(-queries // block_size[0]), -(-150 // block_size[1]))
    mask, blocks = operand(rng, shape, rd.bool)
    mask[..., 1] = blocks[..., 1] = False
    expected = attention_by_torch(q_values, k, v, expanded(blocks, block_size, 4, queries, 150), causal)
    # A block that is left out is never read.
    v[:, :, block_size[1] : 2 * block_size[1]] = math.nan
    k, v = place(k, dtype), place(v, dtype)
    check_attention(
        rd.nn.attention(q, k, v, block_mask=mask, block_size=block_size, causal=causal), expected, dtype
    )


@combinations(1, 3, dtype=GPU_FLOATS, block_size=[(32, 64), (9, 11)], on_software=1)
def test_a_block_mask_from_a_mask_function(rng, dtype, block_size):
    tensors, arrays = inputs(rng, (1, 2, 1, 140, 140, 16), dtype)
    documents = np.repeat([0, 1, 2], [30, 65, 45])
    on_device = rd.asarray(documents)

    def function(batch, head, query, key):
        return (on_device[query] == on_device[key]) & (key <= query)

    keep = (documents[:, None] == documents) & (distances(140, 140) <= 0)
    blocks = rd.nn.block_mask(function, (1, 1, 140, 140), block_size)
    starts = [np.arange(0, 140, size) for size in block_size]
    check(blocks[0, 0], np.logical_or.reduceat(np.logical_or.reduceat(keep, starts[0], 0), starts[1], 1))
    result = rd.nn.attention(*tensors, mask_function=function, block_mask=blocks, block_size=block_size)
    check_attention(result, attention_by_torch(*arrays, keep), dtype)


@combinations(1, 4, queries=[1, 19], heads=[1, 2, 4], dtype=FLOATS, causal=[False, True], on_software=1)
def test_key_indices(rng, queries, heads, dtype, causal):
    tensors, arrays = inputs(rng, (2, 4, 2, queries, 150, 16), dtype)
    indices = np.argsort(rng.random((2, heads, queries, 150)))[..., :70]
    indices[rng.random(indices.shape) < 0.2] = -1
    indices[0, 0, 0] = -7
    keep = np.repeat((indices[..., None] == np.arange(150)).any(axis=3), 4 // heads, axis=1)
    result = rd.nn.attention(*tensors, key_indices=rd.asarray(indices), causal=causal)
    check_attention(result, attention_by_torch(*arrays, keep, causal), dtype)


@combinations(1, dtype=GPU_FLOATS)
@pytest.mark.full_on_software
def test_top_k_latent_attention_on_pages(rng, dtype):
    q, q_values = operand(rng, (2, 4, 1, 48), dtype)
    pages, values = operand(rng, (6, 1, 8, 48), dtype)
    table, lengths = rng.permutation(6).reshape(2, 3), np.array([24, 11])
    indices = np.argsort(rng.random((2, 1, 1, 24)))[..., :9]
    keep = (indices[..., None] == np.arange(24)).any(axis=3) & (np.arange(24) < lengths[:, None, None, None])
    latent = values[table].reshape(2, 1, 24, 48)
    layout = {"page_table": table, "key_lengths": lengths, "key_indices": indices}
    result = rd.nn.latent_attention(q, pages, 32, **{name: rd.asarray(x) for name, x in layout.items()})
    check_attention(result, attention_by_torch(q_values, latent, latent[..., :32], keep), dtype)


def test_selecting_blocks(rng):
    (q, k, _), (q_values, k_values, _) = inputs(rng, (2, 4, 2, 30, 62, 8), rd.float32)

    def means(x):
        return np.stack([x[:, :, i : i + 8].mean(axis=2) for i in range(0, x.shape[2], 8)], axis=2)

    def best_three(scores):
        return scores >= np.sort(scores)[..., -3:-2]

    scores = means(q_values).reshape(2, 2, 2, 4, 8).sum(axis=2) @ means(k_values).swapaxes(2, 3)
    check(rd.nn.select_blocks(q, k, 3, block_size=8), best_three(scores), rd.bool)
    distance = distances(4, 8)
    scores = np.where(distance < 0, scores, np.where(distance == 0, math.inf, -math.inf))
    check(rd.nn.select_blocks(q, k, 3, block_size=8, causal=True), best_three(scores), rd.bool)


@combinations(1, is_weighted=[False, True], count=[9, 25], on_software=1)
def test_selecting_keys(rng, is_weighted, count):
    (q, k, _), (q_values, k_values, _) = inputs(rng, (2, 4, 2, 17, 20, 8), rd.float32)
    weights, factors = operand(rng, (2, 4, 17), rd.float32)
    scores = q_values @ np.repeat(k_values, 2, axis=1).swapaxes(2, 3)
    scores = np.maximum(scores, 0) * factors[..., None] if is_weighted else scores
    scores = np.where(distances(17, 20) <= 0, scores.reshape(2, 2, 2, 17, 20).sum(axis=2), -math.inf)
    scores = np.concatenate([scores, np.full((2, 2, 17, 5), -math.inf)], axis=3)
    expected = np.argsort(-scores, kind="stable")[..., :count]
    expected[np.take_along_axis(scores, expected, 3) == -math.inf] = -1
    indices = rd.nn.select_keys(q, k, count, weights=weights if is_weighted else None, causal=True)
    check(indices, expected, rd.int32)


def test_bad_sparsity():
    x = rd.ones((1, 2, 3, 4))
    with pytest.raises(IndexError, match=r"attention.*size 3"):
        np.asarray(rd.nn.attention(x, x, x, key_indices=rd.full((1, 1, 3, 2), 3)))
    blocks = rd.ones((1, 1, 1, 1), rd.bool)
    for options, error in [
        ({"block_mask": blocks, "block_size": 2}, ValueError),
        ({"block_mask": blocks, "block_size": 0}, ValueError),
        ({"block_mask": rd.ones((1, 1, 1, 1))}, TypeError),
        ({"key_indices": rd.zeros((1, 3, 3, 1), rd.int32)}, ValueError),
        ({"key_indices": rd.zeros((1, 1, 3, 1), rd.int32), "block_mask": blocks}, ValueError),
    ]:
        with pytest.raises(error, match=r"^attention: "):
            rd.nn.attention(x, x, x, **options)
    with pytest.raises(TypeError, match="must give bool"):
        rd.nn.block_mask(lambda b, h, i, j: i - j, (1, 1, 4, 4))
