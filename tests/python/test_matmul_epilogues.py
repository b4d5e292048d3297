"""Products of 16-bit floats with steps after them, alone and in pairs. Every sum is exact."""

import numpy as np
import pytest

import raddle as rd
from support import check, combinations, kernels_for, place, sized

NARROW = [rd.bfloat16, rd.float16]
# Rows, columns and inner, on a GPU.
SIZES = [(2100, 2312, 520), (4100, 1288, 40), (3, 4104, 2056), (100, 1000, 1000), (333, 71, 96)]


def draw(rng, shape, dtype):
    values = rng.integers(-2, 3, shape).astype(np.float64)
    return place(values, dtype), values


def fitting(device, sizes):
    small = tuple(min(size, 24 + size % 8) for size in sizes)
    return sized(device, simulated=small, cpu=small, gpu=sizes)


@combinations(sizes=SIZES, on_software=1, dtype=NARROW, backwards=[False, True], each=2)
def test_scales_and_a_bias_written_into_a_slice(device, fused, rng, sizes, dtype, backwards):
    m, n, k = fitting(device, sizes)
    (x, left), (w, right) = draw(rng, (2, m, k), dtype), draw(rng, (2, n, k), dtype)
    (bias, biases), (scale, scales) = draw(rng, (n,), dtype), draw(rng, (2, m, 1), dtype)
    place_of_it = np.s_[:, m:0:-1, 8:-8] if backwards else np.s_[:, 1:-1, 8:-8]
    target, expected = draw(rng, (2, m + 2, n + 16), dtype)
    target[place_of_it] = rd.maximum((x @ w.mT) * scale + bias, -3)
    expected[place_of_it] = np.maximum((left @ right.mT) * scales + biases, -3)
    check(target, expected, dtype)


@combinations(
    sizes=SIZES, on_software=1, dtype=NARROW, transposed=[True, False], residual=[False, True], each=4
)
def test_two_products_of_one_input(device, fused, rng, sizes, dtype, transposed, residual):
    m, n, k = fitting(device, sizes)
    x, left = draw(rng, (m, k), dtype)
    weights, rights = draw(rng, (2, n, k) if transposed else (2, k, n), dtype)
    g, u, gate, up = (w[i].T if transposed else w[i] for w in (weights, rights) for i in (0, 1))
    extra, extras = draw(rng, (m, n) if residual else (n,), dtype)

    def build():
        return rd.maximum(x @ g, 0) - (x @ u) + extra

    # Where the products run apart, one of them is rounded on its way through memory.
    expected = np.maximum(left @ gate, 0) - left @ up + extras
    check(build(), expected, dtype, ulps=1, scale=np.abs(left @ gate).max())
    if device.runtime_name == "cuda" and any(card in device.info().description for card in ("H100", "H200")):
        assert kernels_for(build) == (1 if transposed or n % 8 == 0 else 2)


@pytest.mark.parametrize("rows", [2, 40, 300])
def test_a_layer_of_experts_with_many_tiles(device, rng, rows):
    experts, size, hidden = sized(device, simulated=(3, 8, 8), cpu=(5, 24, 40), gpu=(23, 520, 648))
    tokens = sized(device, simulated=rows // 20 + 1, cpu=rows, gpu=rows * experts // 2)
    chosen = rng.integers(0, experts - 1, (tokens, 2))
    x, inputs = draw(rng, (tokens, size), rd.bfloat16)
    (gate, gates), (up, ups) = (draw(rng, (experts, hidden, size), rd.bfloat16) for _ in range(2))
    down, downs = draw(rng, (experts, size, hidden), rd.bfloat16)
    expected = np.zeros_like(inputs)
    for expert in range(experts):
        own, _ = np.nonzero(chosen == expert)
        lifted = np.maximum(inputs[own] @ gates[expert].T, 0) * (inputs[own] @ ups[expert].T)
        np.add.at(expected, own, lifted @ downs[expert].T)
    routing = rd.ones((tokens, 2)), rd.asarray(chosen)
    result = rd.moe.layer(x, routing, gate, up, down, activation="relu")
    check(result, expected, rd.bfloat16, ulps=4, scale=expected.std())
