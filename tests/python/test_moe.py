"""Products of many matrices, and mixtures of experts."""

import numpy as np
import pytest
import torch
from transformers import MixtralConfig
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, counted, operand, place, sized


def ragged_reference(a, b, sizes):
    parts = np.split(a, np.cumsum(sizes)[:-1])
    return np.concatenate([part @ matrix for part, matrix in zip(parts, b, strict=True)])


@combinations(
    limit=6,
    dtype=[*FLOATS, rd.int32, rd.complex64, rd.float8_e4m3fn],
    on_software=5,
    view=VIEWS,
    transposed=[True, False],
    sizes=[(0, 17, 1, 0, 0, 16, 35), (70,), (1, 0, 2)],
    columns=[24, 7],
)
def test_ragged_matmul(device, rng, dtype, view, transposed, sizes, columns):
    a, left = operand(rng, (sum(sizes), 40), dtype, view, -3, 3)
    b, right = operand(
        rng, (len(sizes), *((columns, 40) if transposed else (40, columns))), dtype, low=-3, high=3
    )
    b, right = (b.mT, right.mT) if transposed else (b, right)
    result = rd.ragged_matmul(a, b, place(sizes, rd.int64, view))
    check(result, ragged_reference(left, right, sizes), dtype, ulps=8, scale=20)


@pytest.mark.full_on_software
@pytest.mark.parametrize("rows", [2, 40, 300])
@pytest.mark.parametrize("dtype", [rd.bfloat16, rd.float32], ids=str)
def test_ragged_matmul_with_a_fused_epilogue_and_many_tiles(device, fused, rng, rows, dtype):
    groups, columns, inner = sized(device, simulated=(2, 16, 16), cpu=(9, 136, 72), gpu=(37, 1032, 200))
    sizes = rng.integers(1, 2 * rows, groups) * (np.arange(groups) % 5 != 3)
    left, right = rng.integers(-2, 3, (sizes.sum(), inner)), rng.integers(-2, 3, (groups, columns, inner))
    a, b, counts = place(left, dtype), place(right, dtype).mT, rd.asarray(sizes)
    expected = np.maximum(ragged_reference(left * 1.0, right.mT * 1.0, sizes), 0)
    check(rd.nn.relu(rd.ragged_matmul(a, b, counts)), expected, dtype)
    launches = counted("kernels_launched", lambda: rd.eval(rd.nn.relu(rd.ragged_matmul(a, b, counts))))
    assert launches == 2


@pytest.mark.parametrize("sizes", [[2, 2], [4, 2], [-1, 6], [2**32 + 2, 3]], ids=str)
def test_sizes_that_do_not_add_up_raise_when_read(device, sizes):
    result = rd.ragged_matmul(rd.ones((5, 4)), rd.ones((2, 4, 3)), rd.asarray(sizes))
    with pytest.raises(IndexError, match="ragged_matmul"):
        result.tolist()


def test_matvec_and_products_of_mixed_shapes(device, rng):
    (a, left), (v, vectors) = operand(rng, (3, 1, 5, 9), rd.float32), operand(rng, (2, 9), rd.float32)
    check(
        rd.matvec(a, v),
        np.einsum("abmk,bk->abm", np.broadcast_to(left, (3, 2, 5, 9)), vectors),
        ulps=8,
        scale=3,
    )
    first, second = rd.grouped_matmul([a, v.T], [v.T, v])
    check(first, left @ vectors.T, ulps=8, scale=3)
    check(second, vectors.T @ vectors, ulps=8, scale=3)


@combinations(dtype=[rd.bfloat16, rd.float32, rd.int32], step=[8, 1], each=2)
def test_small_pairs_share_launches(device, rng, dtype, step):
    if device.runtime_name not in ("cuda", "hip"):
        pytest.skip("each pair has its own launch")

    def pair(view):
        m, k, n = (int(size) for size in rng.integers(1, 140 // step, 3) * step + step)
        k, n = (k | 1, n | 1) if step == 1 else (k, n)
        return *operand(rng, (m, k), dtype, low=-2, high=2), *operand(rng, (k, n), dtype, view, -2, 2)

    a, left, b, right = zip(*map(pair, ["contiguous", "transposed"] * 4 + ["transposed"] * 13), strict=True)
    for product, x, y in zip(rd.grouped_matmul(a, b), left, right, strict=True):
        check(product, x @ y, dtype, ulps=8, scale=20)
    assert counted("kernels_launched", lambda: rd.eval(*rd.grouped_matmul(a, b))) == 3


@combinations(limit=2, scoring=["softmax", "sigmoid"], dtype=FLOATS, view=VIEWS[:4])
def test_route(device, rng, scoring, dtype, view):
    values = rng.permuted(np.tile(np.arange(-6, 7) / 4, (2, 5, 1)), axis=-1)
    logits, bias = place(values, dtype, view), np.linspace(0, 0.1, 13, dtype=np.float32)
    scores = getattr(torch, scoring)(torch.tensor(values), *([-1] if scoring == "softmax" else []))
    weights, experts = rd.moe.route(logits, 3, scoring=scoring)
    best = scores.topk(3)
    check(experts, best.indices.numpy())
    check(weights, (best.values / best.values.sum(-1, keepdim=True)).numpy(), ulps=16)

    weights, experts = rd.moe.route(
        logits, 3, scoring=scoring, normalize=False, bias=rd.asarray(bias), scale=2.5
    )
    chosen = (scores + torch.tensor(bias)).topk(3).indices
    check(experts, chosen.numpy())
    check(weights, scores.gather(-1, chosen).numpy() * 2.5, ulps=16)


@combinations(block=[4, 1], tokens=[9, 1], count=[6, 300])
def test_align(device, rng, block, tokens, count):
    experts = rng.choice([0, 1, 4, count - 1], (tokens, 3))
    expected, owners = [], []
    for expert in range(count):
        own = np.flatnonzero(experts == expert).tolist()
        own += [experts.size] * (-len(own) % block)
        expected += own
        owners += [expert] * (len(own) // block)
    choices, block_experts, length = rd.moe.align(rd.asarray(experts), count, block)
    spare = block_experts.size - len(owners)
    assert block_experts.tolist() == owners + [-1] * spare
    assert choices.tolist() == expected + [experts.size] * (spare * block)
    assert length.item() == len(expected)


@combinations(limit=3, shared=[True, False], dtype=FLOATS, view=VIEWS)
def test_linear(device, rng, shared, dtype, view):
    experts = rng.integers(0, 5, (2, 7, 3))
    x, inputs = operand(rng, (2, 7, 16) if shared else (2, 7, 3, 16), dtype, view)
    weight, weights = operand(rng, (5, 11, 16), dtype)
    expected = np.einsum("btkoi,btki->btko", weights[experts], inputs.reshape(2, 7, -1, 16))
    check(rd.moe.linear(x, weight, rd.asarray(experts)), expected, dtype, ulps=8, scale=4)


@combinations(
    limit=3, activation=["silu", "gelu", "gelu_tanh", "relu"], tokens=[(2, 9), (1, 1)], dtype=FLOATS
)
def test_the_layer_is_mixtrals(device, rng, activation, tokens, dtype):
    config = MixtralConfig(
        hidden_size=16,
        intermediate_size=24,
        num_local_experts=6,
        hidden_act=activation.replace("_tanh", "_pytorch_tanh"),
    )
    config._experts_implementation = "eager"
    block = MixtralSparseMoeBlock(config).double().requires_grad_(False)
    tensors = []
    for parameter in (block.gate.weight, block.experts.gate_up_proj, block.experts.down_proj):
        tensor, values = operand(rng, tuple(parameter.shape), dtype, low=-0.4, high=0.4)
        parameter.copy_(torch.tensor(values))
        tensors.append(tensor)
    router, packed, down = tensors
    x, inputs = operand(rng, (*tokens, 16), dtype)

    routing = rd.moe.route(x.astype(rd.float32) @ router.astype(rd.float32).T, 2)
    result = rd.moe.layer(x, routing, packed[:, :24], packed[:, 24:], down, activation=activation)
    # transformers routes in float32.
    ulps = 2**34 if dtype == rd.float64 else 32
    check(result, block(torch.tensor(inputs)).numpy(), dtype, ulps=ulps, scale=1)


def test_the_layer_reads_nothing_back(device):
    x, weight = rd.ones((5, 8)), rd.ones((4, 8, 8))
    logits = rd.reshape(rd.arange(20.0), (5, 4))

    def run():
        rd.eval(rd.moe.layer(x, rd.moe.route(logits, 2), weight, weight, weight))

    assert counted("bytes_copied", run) == 0


@pytest.mark.parametrize("expert", [-1, 4, 256])
def test_an_expert_out_of_range_raises_when_read(device, expert):
    experts = rd.asarray([[0, expert]])
    for result in (rd.moe.linear(rd.ones((1, 8)), rd.ones((4, 3, 8)), experts), *rd.moe.align(experts, 4, 2)):
        with pytest.raises(IndexError, match="size 4"):
            result.tolist()


def test_empty_inputs(device):
    weight, none = rd.ones((4, 8, 8)), rd.zeros((0, 2), rd.int32)
    assert rd.moe.layer(rd.ones((0, 8)), rd.moe.route(rd.ones((0, 4)), 2), weight, weight, weight).shape == (
        0,
        8,
    )
    assert rd.moe.linear(rd.ones((0, 8)), weight, none).shape == (0, 2, 8)
    assert [x.tolist() for x in rd.moe.align(none, 4, 2)] == [[], [], 0]
    assert rd.ragged_matmul(rd.ones((2, 0)), rd.ones((1, 0, 1)), rd.asarray([2])).tolist() == [[0], [0]]


def test_bad_arguments_are_named(cpu):
    x, weight, experts = rd.ones((2, 8)), rd.ones((4, 6, 8)), rd.zeros((2, 1), rd.int32)
    for error, words, call in [
        (ValueError, r"ragged_matmul: .* \[4, 6, 8\]", lambda: rd.ragged_matmul(x, weight, rd.asarray([2]))),
        (TypeError, "must be integers", lambda: rd.ragged_matmul(x, weight.mT, rd.ones(4))),
        (ValueError, "grouped_matmul: has 1 left", lambda: rd.grouped_matmul([x], [])),
        (ValueError, "matvec: needs", lambda: rd.matvec(x, rd.ones(2))),
        (ValueError, "cannot choose 9", lambda: rd.moe.route(x, 9)),
        (ValueError, "block_size", lambda: rd.moe.align(experts, 4, 0)),
        (ValueError, "a row of 6", lambda: rd.moe.linear(x, weight.mT, experts)),
        (ValueError, "down is", lambda: rd.moe.layer(x, (x, experts), weight, weight, weight)),
    ]:
        with pytest.raises(error, match=words):
            call()
