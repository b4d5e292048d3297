"""Operands and a reference for the attention tests."""

import math

import numpy as np
import torch

import raddle as rd
from support import check, operand

GPU_FLOATS = [rd.bfloat16, rd.float16, rd.float32]


def attention_by_torch(q, k, v, mask=None, causal=False, scale=None):
    queries, keys = q.shape[2], k.shape[2]
    bias = np.zeros((queries, keys))
    if mask is not None:
        bias = bias + (np.where(mask, 0, -math.inf) if mask.dtype == bool else mask)
    if causal:
        bias = np.where(np.tri(queries, keys, keys - queries, dtype=bool), bias, -math.inf)
    tensors = (torch.from_numpy(np.array(x)) for x in (q, k, v, bias))
    return torch.nn.functional.scaled_dot_product_attention(*tensors, scale=scale, enable_gqa=True).numpy()


def scores_of(q, k):
    return q @ np.repeat(k, q.shape[1] // k.shape[1], axis=1).swapaxes(2, 3) / math.sqrt(q.shape[3])


def distances(queries, keys):
    """From each query's position to each key."""
    return np.arange(keys) - np.arange(keys - queries, keys)[:, None]


def inputs(rng, sizes, dtype, view="contiguous"):
    """`sizes` are batch, heads, key heads, queries, keys and head size."""
    batch, heads, key_heads, queries, keys, size = sizes
    shapes = [(batch, heads, queries, size), *[(batch, key_heads, keys, size)] * 2]
    return zip(*(operand(rng, shape, dtype, view) for shape in shapes), strict=True)


def check_attention(result, expected, dtype):
    __tracebackhide__ = True
    typical = float(np.sqrt(np.mean(np.square(np.nan_to_num(expected))))) if expected.size else 0
    check(result, expected, dtype, ulps=128, scale=typical)
