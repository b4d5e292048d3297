"""Complex numbers: their parts, arithmetic, reductions, movement and matrix products."""

import numpy as np
import pytest

import raddle as rd
from support import (
    COMPLEXES,
    PART_OF,
    VIEWS,
    check,
    combinations,
    counted,
    kernels_for,
    operand,
    place,
    sized,
)

inf, nan = np.inf, np.nan


@combinations(dtype=COMPLEXES, view=VIEWS, shape=[(3, 37), (2, 4200), (), (0, 3)], each=2, limit=8)
def test_parts_and_arithmetic(device, rng, dtype, view, shape):
    x, a = operand(rng, shape, dtype, view)
    y, b = operand(rng, shape[-1:], dtype)
    r, c = operand(rng, shape, PART_OF[dtype])
    exact = [
        (rd.real(x), a.real, PART_OF[dtype]),
        (rd.imag(x), a.imag, PART_OF[dtype]),
        (rd.conj(x), a.conj(), dtype),
        (rd.make_complex(r, rd.real(y)), c + 1j * b.real, dtype),
        (x + y, a + b, dtype),
        (r - x, c - a, dtype),
        (-x, -a, dtype),
        (rd.round(x * 4), np.round(a * 4), dtype),
        (rd.where(r > 0, x, 2j), np.where(c > 0, a, 2j), dtype),
    ]
    close = [
        (x * y, a * b),
        (x / y, a / b),
        (r / x, c / a),
        (x / r, a / c),
        (rd.square(x), a * a),
        (x**3, a**3),
        (r * (0.1 - 0.3j), c * (0.1 - 0.3j)),
        (rd.polar(r, rd.real(x)), c * np.exp(1j * a.real)),
    ]
    for result, expected, result_dtype in exact:
        check(result, expected, result_dtype)
    for result, expected in close:
        check(result, expected, dtype, ulps=4)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_division_survives_huge_and_tiny_parts(device, dtype):
    huge = 1e30 if dtype == rd.complex64 else 1e300
    a = np.array([3 + 4j, 1 - 2j, 5j, 2]) * np.array([[huge], [1 / huge]])
    check(place(a, dtype) / place(a[:, ::-1], dtype), a / a[:, ::-1], dtype, ulps=4)
    by_zero = rd.asarray([1 - 1j, 0j], dtype) / rd.asarray([0j, 0j], dtype)
    check(rd.view_as_real(by_zero), [[inf, -inf], [nan, nan]])


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_predicates_look_at_both_parts(device, dtype):
    parts = [0, 1, inf, nan]
    a = np.array([complex(real, imag) for real in parts for imag in parts])
    x = place(a, dtype)
    for result, expected in [
        (rd.isnan(x), np.isnan(a)),
        (rd.isinf(x), np.isinf(a)),
        (rd.isfinite(x), np.isfinite(a)),
        (x == 1j, a == 1j),
        (x == 1, a == 1),
        (x != x, a != a),
        (rd.astype(x, rd.bool), a != 0),
        (rd.logical_not(x), a == 0),
        (rd.all(x[1:]), True),
    ]:
        check(result, expected, rd.bool)


@combinations(axis=[None, 0, 1], dtype=COMPLEXES, view=VIEWS, each=2, limit=6, on_software=2)
def test_reductions(device, rng, axis, dtype, view):
    x, a = operand(rng, (7, 44), dtype, view)
    check(rd.sum(x, axis), a.sum(axis), dtype, ulps=4, scale=20)
    check(rd.mean(x, axis), a.mean(axis), dtype, ulps=4, scale=1)
    check(rd.var(x, axis), a.var(axis), PART_OF[dtype], ulps=16, scale=1)
    turns, b = rd.polar(1, rd.real(x)), np.exp(1j * a.real)
    check(rd.prod(turns, axis), b.prod(axis), dtype, ulps=400)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_long_and_empty_sums(device, rng, dtype):
    x, a = operand(rng, (sized(device, simulated=20_000, cpu=200_000), 2), dtype)
    check(rd.sum(x), a.sum(), dtype, ulps=8, scale=500)
    # Down a column NumPy adds in order, and is further off than the kernels are.
    check(rd.sum(x, 0), [column.sum() for column in a.T], dtype, ulps=64, scale=500)
    check(rd.prod(x[:0], 0), [1, 1], dtype)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_creation_and_movement(device, rng, dtype):
    x, a = operand(rng, (4, 6), dtype)
    check(rd.full((2, 3), 0.1 - 2j, dtype), np.full((2, 3), 0.1 - 2j), dtype)
    check(rd.linspace(1, 2 - 3j, 7, dtype=dtype), np.linspace(1, 2 - 3j, 7), dtype, ulps=1)
    check(rd.eye(3, dtype=dtype), np.eye(3), dtype)
    check(x[rd.asarray([3, -4])], a[[3, -4]], dtype)
    check(rd.concat([x, rd.real(x)], 1), np.concatenate([a, a.real], 1), dtype)
    check(rd.tril(x), np.tril(a), dtype)
    x[1] = 3j
    x[:, 2] += rd.ones(4)
    a[1] = 3j
    a[:, 2] += 1
    check(x, a, dtype)


def test_python_and_numpy_numbers(device):
    x = rd.asarray([1, 2.5j])
    assert (x.dtype, x.tolist(), complex(x[1]), complex(rd.asarray(2))) == (rd.complex64, [1, 2.5j], 2.5j, 2)
    assert repr(x - 1j) == f"Tensor([1-1j, 0+1.5j], dtype=complex64, device={device.name})"
    assert rd.full(1, 1j).dtype == (rd.arange(2) * 1j).dtype == rd.complex64
    assert (rd.ones(2, rd.float16) * [1j, 2]).tolist() == [1j, 2]
    assert (x * np.complex64(2j)).tolist() == [2j, -5]
    assert rd.asarray(np.array([1 + 2j], ">c8")).tolist() == [1 + 2j]
    if device.supports(rd.float64):
        assert (rd.ones(1, rd.float64) * 0.1j).tolist() == [0.1j]
    else:
        with pytest.raises(TypeError, match=r"has no complex128\. Use complex64"):
            rd.ones(1, rd.complex128)


def test_complex_numbers_are_arguments_of_one_fused_kernel(device, rng, fused):
    x, _ = operand(rng, (100,), rd.complex64)
    assert kernels_for(lambda: rd.sum(rd.real(rd.conj(x) * x * (1 + 2j)))) == 1
    assert counted("kernels_compiled", lambda: rd.eval(rd.sum(rd.real(rd.conj(x) * x * (3 - 4j))))) == 0


@combinations(view=VIEWS, dtype=COMPLEXES)
def test_views_as_pairs(device, rng, view, dtype):
    x, a = operand(rng, (3, 5), dtype, view)
    assert counted("kernels_launched", lambda: rd.eval(rd.view_as_complex(rd.view_as_real(x)))) == 0
    check(rd.view_as_real(x * 2), np.stack([a.real, a.imag], -1) * 2, PART_OF[dtype])
    pairs, b = operand(rng, (3, 5, 2), PART_OF[dtype], view)
    check(rd.view_as_complex(pairs), b[..., 0] + 1j * b[..., 1], dtype)


PRODUCTS = [
    ((37, 21), (21, 18)),
    ((3, 40), (40, 50)),
    ((70,), (70, 9)),
    ((2, 1, 5, 9), (3, 9, 4)),
    ((4, 1, 9), (9, 6)),
    ((2, 9, 70), (70,)),
    ((70,), (70,)),
    ((5, 1), (1,)),
    ((3, 0), (0, 2)),
]


@combinations(shapes=PRODUCTS, dtype=COMPLEXES, view=VIEWS, each=2, limit=5, on_software=3)
def test_matmul(device, rng, shapes, dtype, view):
    x, a = operand(rng, shapes[0], dtype, view)
    y, b = operand(rng, shapes[1], dtype, view)
    check(x @ y, a @ b, dtype, ulps=8, scale=10)


def test_matmul_with_a_real_operand(device, rng):
    x, a = operand(rng, (9, 9), rd.float16)
    y, b = operand(rng, (9, 9), rd.complex64)
    check(x @ y, a @ b, rd.complex64, ulps=8, scale=4)
    product = y @ x
    product[0] = 0
    check(product[1:], (b @ a)[1:], rd.complex64, ulps=8, scale=4)


@pytest.mark.parametrize(
    "call",
    [
        "z < z",
        "z // z",
        "rd.linspace(0, 1j, 2, dtype=rd.float32)",
        "rd.atan2(z, z)",
        "z % 2",
        "z & z",
        "~z",
        "x < 1j",
        "rd.floor(z)",
        "rd.maximum(z, 0)",
        "rd.clip(z, 0, 1)",
        "rd.erf(z)",
        "rd.max(z)",
        "rd.min(z[:1], 0)",
        "rd.argmax(z[:1], 0)",
        "rd.sum(z, dtype=rd.float32)",
        "float(z[0, 0])",
        "x.__iadd__(z)",
        "x.__setitem__(0, 1j)",
        "x.__setitem__(0, z[0])",
        "rd.full(2, 1j, rd.float32)",
        "rd.make_complex(z, x)",
        "rd.polar(x, 1j)",
        "rd.view_as_real(x)",
        "rd.view_as_complex(z)",
        "rd.nn.relu(z)",
        "rd.nn.gelu(z)",
        "rd.nn.softmax(z)",
        "rd.nn.layer_norm(z)",
        "rd.nn.rms_norm(z)",
        "rd.nn.rope(z)",
        "rd.nn.attention(*[z[None, None]] * 3)",
        "rd.random.categorical(z)",
    ],
)
def test_what_has_no_complex_form_refuses(cpu, call):
    with pytest.raises(TypeError, match=r"complex|view_as_real"):
        eval(call, {"rd": rd, "x": rd.ones((2, 2)), "z": rd.ones((2, 2), rd.complex64)})
