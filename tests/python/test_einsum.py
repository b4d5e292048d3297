"""Contractions against NumPy's. test_einsum_plans.py has the search and the slicing."""

import functools
import itertools
import string

import numpy as np
import pytest

import raddle as rd
from support import (
    COMPLEXES,
    FLOAT8S,
    FLOATS,
    VIEWS,
    check,
    combinations,
    counted,
    extra_peak_bytes,
    kernels_for,
    operand,
    place,
    sized,
)

pytestmark = pytest.mark.usefixtures("device")

MAIN = [rd.float32, rd.complex64, rd.float64, rd.complex128]
SIZES = dict(zip("ijklmnABxyz", [3, 4, 5, 2, 3, 2, 2, 3, 1, 0, 7], strict=True))
SEMIRINGS = {"max_plus": (np.max, np.add), "min_plus": (np.min, np.add), "max_times": (np.max, np.multiply)}


def draw(rng, equation, sizes, dtype, view="contiguous", **bounds):
    terms = equation.partition("->")[0].replace("(", "").replace(")", "").replace(" ", "").split(",")
    pairs = [operand(rng, tuple(sizes[index] for index in term), dtype, view, **bounds) for term in terms]
    return [tensor for tensor, _ in pairs], [values for _, values in pairs]


def check_einsum(result, equation, values, dtype, ulps=64):
    __tracebackhide__ = True
    expected = np.einsum(equation, *values, optimize=len(values) > 1)
    # The sum of the terms' squares bounds the error far more tightly than that of their magnitudes.
    scale = np.sqrt(np.max(np.einsum(equation, *(abs(x) ** 2 for x in values), optimize=True), initial=0))
    check(result, expected, dtype, ulps=ulps, scale=scale)


@combinations(
    2,
    8,
    on_software=6,
    equation=[
        *["ij,jk->ik", "iij,jkk,kl->li", "ij,ij,ij->i", "ijk,kjl", "ii", "ij,kl->kilj"],
        *["ij->ji", "ij->", "ii->i", "iji->ij", "Bi,iA", ",ij,->ji", "ij,j,jk,kl,li->", "ijk,ijl->ikl"],
        *["ix,xj->ij", "iy,yj->ij", "iy,ij->yj", "ij,ik,il,im->jklm", "ijk,lm->i", " i j , j -> i ", "i,i"],
    ],
    dtype=MAIN,
    view=VIEWS,
)
def test_notation(rng, equation, dtype, view):
    tensors, values = draw(rng, equation, SIZES, dtype, view)
    check_einsum(rd.einsum(equation, *tensors), equation, values, dtype)


@combinations(
    1,
    4,
    on_software=2,
    case=[
        ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
        ("i...,i...->...", (3, 2, 4), (3, 4)),
        ("i...j,j->j...i", (2, 3, 4, 5), (5,)),
        ("...ii->...i", (2, 3, 3)),
        ("...,...", (), (3,)),
        ("ij,ij->ij", (1, 4), (3, 1)),
        ("ij,jk->ik", (3, 1), (4, 2)),
    ],
    dtype=MAIN,
)
def test_ellipsis_and_broadcasting(rng, case, dtype):
    equation, *shapes = case
    tensors, values = zip(*(operand(rng, shape, dtype) for shape in shapes), strict=True)
    check(rd.einsum(equation, *tensors), np.einsum(equation, *values), dtype, ulps=16, scale=8)


@pytest.mark.usefixtures("fusion")
@combinations(1, 6, on_software=2, seed=range(12), dtype=MAIN)
def test_random_networks(rng, seed, dtype):
    sizes = {index: int(rng.choice([1, 2, 2, 3, 4, 5])) for index in string.ascii_letters[:9]}
    terms = ["".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(2, 7))]
    used = sorted(set("".join(terms)))
    equation = ",".join(terms) + "->" + "".join(rng.permutation(used)[: rng.integers(4)])
    tensors, values = draw(rng, equation, sizes, dtype, VIEWS[seed % len(VIEWS)])
    check_einsum(rd.einsum(equation, *tensors), equation, values, dtype)


# Each reaches another kernel. The capital letters grow with the device.
PAIRS = {
    "gate": ("abcd,cXdYZ->aXbYZ", {"a": 2, "b": 2, "c": 2, "d": 2, "X": 9, "Y": 32, "Z": 32}),
    "low gate": ("abcd,XYdZc->XYbZa", {"a": 3, "b": 3, "c": 3, "d": 3, "X": 31, "Y": 33, "Z": 2}),
    "ragged gate": ("abc,cXbY->aXY", {"a": 19, "b": 7, "c": 5, "X": 13, "Y": 17}),
    "tiles": ("aXbc,cdaY->dXYb", {"a": 5, "b": 7, "c": 9, "d": 3, "X": 11, "Y": 25}),
    "aligned tiles": ("aXbc,dacY->XbdY", {"a": 2, "b": 8, "c": 16, "d": 3, "X": 8, "Y": 24}),
    "matrices": ("Xa,Ya->XY", {"a": 70, "X": 40, "Y": 50}),
    "batch": ("aXbc,Ycba->aXY", {"a": 5, "b": 6, "c": 7, "X": 20, "Y": 35}),
    "deep": ("XaYb,Yc X->abc", {"a": 3, "b": 2, "c": 5, "X": 61, "Y": 149}),
    "deep with a remainder": ("Xa,Xb->ab", {"a": 5, "b": 6, "X": 8209}),
    "dot": ("XaY,YXb->ab", {"a": 2, "b": 3, "X": 30, "Y": 40}),
}


def grown(device, sizes):
    factor = sized(device, simulated=1, cpu=3, gpu=9)
    return {index: size * factor if index in "XY" else size for index, size in sizes.items()}


@combinations(2, 12, pair=list(PAIRS), dtype=MAIN + FLOATS[1:3], view=VIEWS, conjugated=[0, 1])
def test_large_pairs(device, rng, pair, dtype, view, conjugated):
    equation, sizes = PAIRS[pair]
    tensors, values = draw(rng, equation, grown(device, sizes), dtype, view)
    tensors[conjugated], values[conjugated] = rd.conj(tensors[conjugated]), np.conj(values[conjugated])
    # The roundings of thousands of equal terms do not cancel.
    has_equal_terms = view == "broadcast" and pair.startswith("deep") and dtype in MAIN
    check_einsum(rd.einsum(equation, *tensors), equation, values, dtype, 2048 if has_equal_terms else 64)


def in_semiring(equation, values, semiring):
    total, product = SEMIRINGS[semiring]
    inputs, output = equation.replace(" ", "").split("->")
    every = output + "".join(sorted(set(inputs) - set(output) - {","}))
    spread = [
        np.einsum(f"{term}->{''.join(i for i in every if i in term)}", x)[
            tuple(slice(None) if i in term else None for i in every)
        ]
        for term, x in zip(inputs.split(","), values, strict=True)
    ]
    return total(functools.reduce(product, spread), axis=tuple(range(len(output), len(every))))


@combinations(
    1,
    6,
    on_software=4,
    pair=["ragged gate", "tiles", "deep", "dot", "gate", "matrices", "batch"],
    semiring=list(SEMIRINGS),
    dtype=[rd.float32, rd.int32, rd.float64, rd.float16],
)
def test_semirings(rng, pair, semiring, dtype):
    equation, sizes = PAIRS[pair]
    # On the far side of 0, which must not stand in for an empty sum.
    low, high = (-90, -1) if semiring == "max_plus" else (1, 90)
    tensors, values = draw(rng, equation, sizes, dtype, low=low, high=high)
    check(
        rd.einsum(equation, *tensors, semiring=semiring),
        in_semiring(equation, values, semiring),
        dtype,
        ulps=1,
    )


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_network_in_a_semiring(rng, semiring):
    equation = "ijm,jk,kll,ki,n->i"
    tensors, values = draw(rng, equation, SIZES, rd.float32, low=0.5, high=2)
    addend, start = operand(rng, (3,), rd.float32, low=4, high=12)
    total, product = SEMIRINGS[semiring]
    expected = total([product(in_semiring(equation, values, semiring), 2), product(start, 0.5)], axis=0)
    result = rd.einsum(
        equation, *tensors, semiring=semiring, alpha=2, beta=0.5, addend=addend, memory_limit=100
    )
    check(result, expected, ulps=8)


def test_shortest_paths_with_missing_edges():
    edges = rd.asarray([[0, 1, np.inf], [np.inf, 0, 2], [np.inf, np.inf, 0]], dtype=rd.float32)
    paths = rd.einsum("ij,jk->ik", edges, edges, semiring="min_plus")
    assert paths.tolist() == [[0, 1, 3], [np.inf, 0, 2], [np.inf, np.inf, 0]]
    assert rd.einsum("ij->i", rd.ones((2, 0)), semiring="max_plus").tolist() == [-np.inf] * 2


@combinations(1, on_software=2, dtype=[rd.int32, rd.bool, rd.int8, rd.uint8, rd.int64], pair=["tiles", "dot"])
def test_integers_wrap_and_bool_is_logic(rng, dtype, pair):
    equation, sizes = PAIRS[pair]
    tensors, values = draw(rng, equation, sizes, dtype)
    if dtype == rd.bool:
        values = [rng.random(x.shape) < 0.07 for x in values]
        tensors = [rd.asarray(x) for x in values]
    check(rd.einsum(equation, *tensors), np.einsum(equation, *values), dtype)


def test_dtypes_promote(rng):
    real, x = operand(rng, (3, 4), rd.float32)
    wave, z = operand(rng, (4, 5), rd.complex64)
    count, n = operand(rng, (5,), rd.int32, low=-3, high=3)
    check(rd.einsum("ij,jk,k", real, wave, count), x @ z @ n, rd.complex64, ulps=16, scale=10)
    check(rd.einsum("i,i", count, count, alpha=0.5), n @ n / 2, rd.float32)
    check(rd.einsum("ij->j", real, alpha=1j), x.sum(0) * 1j, rd.complex64, ulps=8, scale=3)
    check(rd.einsum("ij,j", real, [1.0, 0, 0, 0]), x[:, 0], rd.float32)
    small, y = operand(rng, (4, 4), FLOAT8S[0])
    check(rd.einsum("ij,jk", small, small), y @ y, FLOAT8S[0], ulps=1)


@combinations(1, on_software=2, equation=["i->ii", "ij,jk->kiki", "ii->ii", "ix->xixi"], dtype=MAIN)
def test_a_repeated_output_index_makes_a_diagonal(rng, equation, dtype):
    tensors, values = draw(rng, equation, SIZES, dtype)
    inputs, output = equation.split("->")
    distinct = "".join(dict.fromkeys(output))
    expected = np.zeros([SIZES[index] for index in output], values[0].dtype)
    np.einsum(f"{output}->{distinct}", expected)[...] = np.einsum(f"{inputs}->{distinct}", *values)
    check(rd.einsum(equation, *tensors), expected, dtype, ulps=16, scale=4)


def test_labels_are_any_integers_or_letters(rng):
    a, x = operand(rng, (2, 3, 4), rd.float32)
    b, y = operand(rng, (4, 5), rd.float32)
    for result in [
        rd.einsum(a, [..., -7, 2**62], b, (2**62, np.int64(1000))),
        rd.einsum(a, [0, 1, 2], b, [2, 3], [0, 1, 3]),
        rd.einsum("aβ漢,漢𝕏", a, b),
    ]:
        check(result, x @ y, ulps=16, scale=4)


@pytest.mark.full_on_software
def test_a_chain_of_hundreds(rng):
    turns = [np.linalg.qr(rng.standard_normal((3, 3)))[0].astype(np.float32) for _ in range(300)]
    arguments = itertools.chain.from_iterable((rd.asarray(x), [i, i + 1]) for i, x in enumerate(turns))
    expected = functools.reduce(np.matmul, turns, np.eye(3))
    check(rd.einsum(*arguments), expected, ulps=200, scale=1)


def test_64_axes_and_more_indices_than_that():
    shape = (2, *[1] * 62, 3)
    a = rd.reshape(rd.arange(6.0), shape)
    result = rd.einsum(a, list(range(64)), a, [*range(100, 163), 63], [0, 100])
    assert result.tolist() == [[5, 14], [14, 50]]


@pytest.mark.usefixtures("fused")
@combinations(1, on_software=1, pair=["gate", "tiles"], dtype=COMPLEXES)
def test_conjugates_permutations_and_scaling_take_no_kernel_or_memory(rng, pair, dtype):
    equation, sizes = PAIRS[pair]
    (a, b), (x, y) = draw(rng, equation, sizes, dtype, "transposed")
    addend, start = operand(rng, tuple(sizes[index] for index in equation.split("->")[1]), dtype)

    def contract():
        return rd.einsum(equation, rd.conj(a), rd.conj(b)[...], alpha=2j, beta=-3, addend=addend)

    check(contract(), 2j * np.einsum(equation, x, y).conj() - 3 * start, ulps=64, scale=30)
    assert kernels_for(contract) == 1
    assert extra_peak_bytes(lambda: rd.eval(contract())) <= 1.1 * start.size * dtype.itemsize


@combinations(1, on_software=1, dtype=COMPLEXES)
def test_no_conjugate_is_lost(rng, dtype):
    a, x = operand(rng, (4, 4), dtype)
    ready = rd.conj(a)
    rd.eval(ready)
    for build, expected in [
        (lambda: rd.einsum("ij->ji", rd.conj(a)), x.conj().T),
        (lambda: rd.einsum("ii", rd.conj(a)), np.trace(x).conj()),
        (lambda: rd.einsum("ij,ij", rd.conj(a), a), np.vdot(x, x)),
        (lambda: rd.einsum("ij,k", rd.conj(a), a[0]), np.einsum("ij,k", x.conj(), x[0])),
        (lambda: rd.einsum("ij,jk->k", rd.conj(a), a), (x.conj() @ x).sum(0)),
        (lambda: rd.einsum("ij,jk", rd.conj(a.T)[::-1, 1:], a[1:]), x.T.conj()[::-1, 1:] @ x[1:]),
        (
            lambda: rd.einsum("i,i", rd.reshape(rd.conj(a.T), (-1,))[2:6], a[0]),
            x.T.conj().ravel()[2:6] @ x[0],
        ),
        (lambda: rd.einsum("ij,jk", rd.conj(rd.conj(a)), ready), x @ x.conj()),
        (lambda: rd.einsum("ij,jk", rd.conj(a * 2), a), 2 * x.conj() @ x),
    ]:
        check(build(), expected, dtype, ulps=16, scale=10)
    pending = rd.conj(a)
    a[0, 0] = 100
    check(rd.einsum("ij,j", pending, a[1]), x.conj() @ x[1], ulps=16, scale=10)


def test_a_beta_of_zero_hides_the_addend():
    addend = place([np.nan, 1], rd.float32)
    assert rd.einsum("ij->i", rd.ones((2, 3)), beta=0, addend=addend).tolist() == [3, 3]
    assert rd.einsum("ij->i", rd.ones((2, 3)), addend=rd.ones(())).tolist() == [4, 4]


def test_it_can_be_captured(rng):
    equation, sizes = "abX,Xc,cbY->aY", {"a": 3, "b": 4, "c": 5, "X": 6, "Y": 40}
    step = rd.capture(lambda a, b, c: rd.einsum(equation, a, rd.conj(b), c))
    for _ in range(3):
        tensors, (x, y, z) = draw(rng, equation, sizes, rd.complex64)
        check_einsum(step(*tensors), equation, [x, y.conj(), z], rd.complex64)
    assert counted("kernels_compiled", lambda: rd.eval(step(*tensors))) == 0


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (4, 5)], "'j' has size 3 in operand 0, but 4 in operand 1"),
        ("ij,jk", [(2, 3)], "for 2 operands, but there are 1"),
        ("ijk", [(2, 3)], r"operand 0 has the shape \[2, 3\], but 3 subscripts"),
        ("ii", [(1, 3)], "repeats the index 'i' on axes of sizes 1 and 3"),
        ("i->é", [(2,)], "no operand has the output's index 'é'"),
        ("...i->i", [(2, 3)], "the output needs it too"),
        ("...,...", [(2,), (3,)], r"'\.\.\.' has size 2"),
        ("...i...", [(2, 3)], "only one"),
        ("i..j", [(2, 3)], "at byte 1 of 'i..j'"),
        ("i1", [(2, 3)], "expected a letter"),
        ("i->i->i", [(2,)], "at byte 4"),
        ("(i,j", [(2,), (2,)], r"or '\)'"),
        ("i),j", [(2,), (2,)], "at byte 1"),
        ("{}", [(2,)], "of '{}'"),
    ],
)
def test_a_bad_equation_is_named(equation, shapes, message):
    with pytest.raises(ValueError, match=f"^einsum: .*{message}"):
        rd.einsum(equation, *map(rd.ones, shapes))


def test_bad_options_are_named(device):
    a = rd.ones((2, 2))
    for error, message, call in [
        (ValueError, "semiring is 'plus_times'", lambda: rd.einsum("ij", a, semiring="tropical")),
        (TypeError, "no order", lambda: rd.einsum("ij", a * 1j, semiring="max_plus")),
        (TypeError, "not defined for bool", lambda: rd.einsum("ij", a > 0, semiring="min_plus")),
        (ValueError, "beta needs an addend", lambda: rd.einsum("ij", a, beta=1)),
        (ValueError, "does not broadcast", lambda: rd.einsum("ij->i", a, addend=a)),
        (TypeError, "a label is an integer", lambda: rd.einsum(a, ["i", "j"])),
        (ValueError, "needs an equation", lambda: rd.einsum(a)),
        (ValueError, "at least one operand", lambda: rd.einsum("")),
    ]:
        with pytest.raises(error, match=f"^einsum: .*{message}"):
            call()
    other = "interpreter" if device.name == "cpu" else "cpu"
    with pytest.raises(ValueError, match=f"operand 1 is on {other}"):
        rd.einsum("ij,jk", a, a.to_device(other))
