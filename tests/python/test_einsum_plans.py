"""The order of a contraction against opt_einsum's, and its memory."""

import itertools
import sys
from pathlib import Path

import numpy as np
import opt_einsum
import pytest
from opt_einsum.testing import rand_equation

import raddle as rd
import support
from support import check, combinations, extra_peak_bytes, operand, run_python

sys.path.insert(0, str(Path(__file__).parents[2]))
from bench import networks

UNLIMITED = 2**62


def plan_of(equation, shapes, **options):
    return rd.einsum_plan(
        equation, *map(tuple, shapes), **{"device": "cpu", "memory_limit": UNLIMITED} | options
    )


def their_plan(equation, shapes, optimize):
    path, info = opt_einsum.contract_path(equation, *shapes, shapes=True, optimize=optimize)
    return path, float(info.opt_cost)


def their_best(equation, shapes):
    searches = ["greedy", opt_einsum.RandomGreedy(max_repeats=128 if support.full else 16)]
    searches += (
        ["dp"] * (len(shapes) <= 20) + ["branch-2"] * (len(shapes) <= 10) + ["optimal"] * (len(shapes) <= 6)
    )
    return min(their_plan(equation, shapes, search)[1] for search in searches)


@combinations(2, 12, count=[3, 5, 6, 9, 13, 17, 20, 30, 60], seed=range(12))
def test_a_plan_costs_no_more_than_opt_einsums_best(count, seed):
    equation, shapes = rand_equation(
        count, 3, n_out=seed % 3, d_min=2, d_max=6, seed=seed, global_dim=seed % 4 == 0
    )
    plan = plan_of(equation, shapes)
    assert plan.flops <= their_plan(equation, shapes, plan.path)[1] * (1 + 1e-12)
    assert plan.flops <= their_best(equation, shapes) * (1 + 1e-12)


@pytest.mark.parametrize(
    "network",
    [
        networks.mps_step(200),
        networks.coupled_cluster(10, 50),
        networks.lattice(8, 8, 4),
        networks.lattice(12, 12, 2),
        networks.random_circuit(4, 7, 10, 6),
    ],
    ids=["mps", "coupled cluster", "lattice", "wide lattice", "circuit"],
)
def test_physical_networks(network):
    plan = plan_of(network.equation, network.shapes)
    assert plan.flops == their_plan(network.equation, network.shapes, plan.path)[1]
    assert plan.flops <= their_best(network.equation, network.shapes)


def test_an_outer_product_is_taken_where_it_is_best():
    assert plan_of("i,j,ijk->k", [(2,), (2,), (2, 2, 1000)]).path == [(0, 1), (0, 1)]


def test_more_search_finds_a_cheaper_order_and_time_another():
    network = networks.random_circuit(4, 7, 12, 0)
    greedy, searched, quick = (
        plan_of(network.equation, network.shapes, **options)
        for options in ({"optimize": "greedy"}, {}, {"minimize": "time"})
    )
    assert searched.flops < greedy.flops
    assert quick.path != searched.path


def test_a_plan_is_the_same_in_every_process():
    network = networks.lattice(6, 6, 3)
    call = f"print(rd.einsum_plan({network.equation!r}, *{network.shapes}, device='cpu').path)"
    assert run_python(call, RADDLE_THREADS=5) == str(plan_of(network.equation, network.shapes).path)


def test_a_long_chain_and_an_index_in_every_tensor():
    arguments = itertools.chain.from_iterable(((2, 2, 3), [i, i + 1, -1]) for i in range(3000))
    assert rd.einsum_plan(*arguments, [0, 3000, -1], device="cpu").flops == 2999 * 48


def test_parentheses_and_paths_fix_the_order(cpu, rng):
    shapes = [(30, 2), (2, 30), (30, 2), (2, 1)]
    tensors, values = zip(*(operand(rng, shape, rd.float64) for shape in shapes), strict=True)
    free = "ij,jk,kl,lm"
    for equation, optimize, first_step in [
        (free, True, (2, 3)),
        ("(ij,jk),kl,lm", True, (0, 1)),
        ("ij,((jk,kl),lm)->im", True, (1, 2)),
        ("((ij),(jk,kl,lm))", True, (2, 3)),
        (free, [(0, 3), (0, 1), (0, 1)], (0, 3)),
        (free, ["einsum_path", (1, 0), (0,), (0, 1, 2)], (0, 1)),
    ]:
        plan = rd.einsum_plan(equation, *tensors, optimize=optimize)
        assert plan.path[0] == first_step
        check(plan(*tensors), np.linalg.multi_dot(values), ulps=64, scale=30)
    assert plan_of(free, shapes, optimize=plan.path).path == plan.path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"optimize": [(0, 3), (0, 1)]},
            "step 0 of the path must name different positions below 3, but has 3",
        ),
        ({"optimize": [(0, 1), (1, 1)]}, "step 1"),
        ({"optimize": [(0, 1)]}, "leaves 2 tensors"),
        ({"optimize": [(), (0, 1, 2)]}, "is empty"),
        ({"optimize": "best"}, "optimize is 'greedy'"),
        ({"memory_limit": 0}, "must be positive"),
        ({"effort": float("nan")}, "effort must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=f"^einsum: .*{message}"):
        plan_of("ij,jk,kl", [(2, 2)] * 3, **options)


def test_a_plan_checks_its_operands_and_shows_itself(cpu):
    plan = plan_of("ij,jk,kl", [(64, 32), (32, 16), (16, 8)], dtype=rd.complex64)
    assert (plan.shape, plan.flops, plan.peak_bytes, plan.slices) == ((64, 8), 40960, (256 + 512) * 8, 1)
    assert "flops 4.096e+04, peak memory 6 KiB, slices 1" in repr(plan)
    a, b, c = rd.ones((64, 32)), rd.ones((32, 16)), rd.ones((16, 8))
    check(plan(a, b, c), np.full((64, 8), 512), rd.complex64)
    with pytest.raises(ValueError, match=r"operand 2 of shape \[16, 8\], not \[32, 16\]"):
        plan(a, b, b)
    with pytest.raises(ValueError, match="for 3 operands, not 2"):
        plan(a, b)
    with pytest.raises(TypeError, match="cannot hold float64"):
        plan(a, b, rd.astype(c, rd.float64))
    with pytest.raises(ValueError, match="not by both"):
        plan_of("(ij,jk),kl", [(2, 2)] * 3, optimize=[(0, 1), (0, 1)])


SLICED = {
    "sum": (networks.lattice(4, 4, 7), 20),
    "result": (networks.mps_step(37), 6),
    "diagonal": (networks.written("iak,kbj,abl,lj->ii", i=9, j=31, k=29, l=27, a=10, b=11), 10),
    "circuit": (networks.random_circuit(3, 4, 14, 3), 6),
}


@pytest.mark.usefixtures("fusion")
@combinations(1, on_software=1, name=list(SLICED), dtype=[rd.float32, rd.complex64, rd.float64])
def test_slices_keep_to_the_limit(device, rng, name, dtype):
    network, share = SLICED[name]
    if support.is_simulated(device) and name != "diagonal":
        pytest.skip("the interpreter would take minutes")
    tensors, values = zip(
        *(operand(rng, shape, dtype, low=0, high=1) for shape in network.shapes), strict=True
    )
    values = [x / np.linalg.norm(x) * 2 for x in values]
    tensors = [support.place(x, dtype) for x in values]
    whole = rd.einsum_plan(network.equation, *tensors)
    sliced = rd.einsum_plan(network.equation, *tensors, memory_limit=whole.peak_bytes // share)
    assert (whole.slices, sliced.slices > 1, sliced.peak_bytes <= whole.peak_bytes // share) == (
        1,
        True,
        True,
    )
    equation = network.equation[:-1] if name == "diagonal" else network.equation
    expected = opt_einsum.contract(equation, *values)
    expected = np.diag(expected) if name == "diagonal" else expected
    for plan in (whole, sliced):
        check(plan(*tensors), expected, ulps=400, scale=abs(expected).max())
        # Blocks are a little larger than asked for, and none is small.
        assert extra_peak_bytes(lambda plan=plan: rd.eval(plan(*tensors))) <= 1.1 * plan.peak_bytes + 16384


def test_by_default_the_limit_is_the_devices_memory(cpu):
    network = networks.lattice(6, 6, 64)
    plan = rd.einsum_plan(network.equation, *network.shapes, effort=0.1)
    assert plan.slices > 1
    assert plan.peak_bytes <= cpu.info().memory_bytes


def test_a_result_past_the_limit_is_refused_before_any_work(cpu):
    with pytest.raises(MemoryError, match=r"^einsum: no slicing fits in 100 bytes.*\[8, 8\], takes 256"):
        rd.einsum("i,j", rd.ones(8), rd.ones(8), memory_limit=100)
