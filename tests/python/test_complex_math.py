"""The complex forms of the elementwise functions, against NumPy's in a wider precision."""

import numpy as np
import pytest

import raddle as rd
from support import COMPLEXES, EPSILON, PART_OF, check, combinations, draw, place, rounded

inf, nan = np.inf, np.nan

NAMES = [
    "abs",
    "angle",
    "sign",
    "sqrt",
    "rsqrt",
    "reciprocal",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
]
NAMES += ["sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
GROWING = {"exp", "expm1", "sin", "cos", "sinh", "cosh", "tan", "tanh"}


def log1p(z):
    # NumPy's adds the 1 first.
    return np.where(abs(z) < 0.1, 2 * np.atanh(z / (2 + z)), np.log(z - (-1 + 0j)))


REFERENCES = {"rsqrt": lambda z: 1 / np.sqrt(z), "log1p": log1p}


def grid(reals, imaginaries):
    return np.array([complex(x, y) for x in reals for y in imaginaries])


def signed(*magnitudes):
    return [sign * float(magnitude) for magnitude in magnitudes for sign in (1, -1)]


def reference(name, z):
    with np.errstate(all="ignore"):
        return (REFERENCES.get(name) or getattr(np, name))(z.astype(np.clongdouble))


def same_limits(actual, expected):
    """Infinities and NaN must be in the same parts."""
    for part in (np.real, np.imag):
        ours, theirs = part(actual), part(expected)
        special = ~np.isfinite(theirs)
        np.testing.assert_array_equal(ours[special], theirs[special])
        np.testing.assert_allclose(ours[~special], theirs[~special], rtol=1e-5, atol=1e-30)


@combinations(name=NAMES, dtype=COMPLEXES, each=2)
def test_values_cuts_and_extremes(device, rng, name, dtype):
    far = 1e36 if dtype == rd.complex64 else 1e300
    parts = signed(0, 1e-30, 1e-4, 0.5, 0.999, 1, 1.001, 3, 60, *([] if name in GROWING else [1e10, far]))
    z = rounded(np.concatenate([grid(parts, parts), draw(rng, (200,), dtype) * 2]), dtype)
    expected = reference(name, z)
    is_ordinary = np.isfinite(expected) & ((abs(expected) > 1e-35) | (expected == 0))
    actual = getattr(rd, name)(place(z, dtype))
    assert actual.dtype == (PART_OF[dtype] if name in ("abs", "angle") else dtype)
    error = abs(np.asarray(actual)[is_ordinary] - expected[is_ordinary])
    is_off = ~(error <= 8 * EPSILON[dtype] * abs(expected[is_ordinary]))
    assert not is_off.any(), z[is_ordinary][is_off]


@combinations(
    name=["abs", "angle", "sqrt", "exp", "log", "tanh", "asin", "acosh", "atanh"],
    dtype=COMPLEXES,
    on_software=4,
)
def test_infinities_and_poles(device, name, dtype):
    parts = signed(0, 1, inf)
    z = np.append(grid(parts, parts), complex(nan, nan))
    same_limits(np.asarray(getattr(rd, name)(place(z, dtype))), reference(name, z))


def test_nothing_overflows_before_the_result_does(device):
    largest = np.array([3e38 + 3e38j, -3e38 + 1j])
    for name, z in [("sqrt", largest), ("log", largest), ("exp", np.array([88.9 + 0.8j]))]:
        z = rounded(z, rd.complex64)
        check(getattr(rd, name)(place(z, rd.complex64)), reference(name, z), rd.complex64, ulps=8)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_pow(device, rng, dtype):
    a, b = draw(rng, (2, 50), dtype)
    a[:2], b[1:3] = 0, 0
    b[0] = 2 + 1j
    x, y = place(a, dtype), place(b, dtype)
    check(x**y, a**b, dtype, ulps=40)
    check(x[2:] ** (2 + 1j), a[2:] ** (2 + 1j), dtype, ulps=40)


def test_real_tensors_have_parts_too(device):
    x = rd.asarray([2, 0, -3], rd.int32)
    check(rd.angle(x), [0, 0, np.pi], rd.float32, ulps=1)
    assert [part(x).tolist() for part in (rd.real, rd.imag, rd.conj)] == [[2, 0, -3], [0, 0, 0], [2, 0, -3]]
