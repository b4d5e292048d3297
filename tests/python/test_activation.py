import math

import numpy as np
import pytest
from torch.nn import functional

import raddle as rd
from support import FLOAT8S, FLOATS, VIEWS, check, combinations, kernels_for, operand, place, rounded
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")

PLAIN = "relu relu6 selu sigmoid logsigmoid silu mish softsign tanhshrink hardsigmoid hardswish"
ACTIVATIONS = {name: [{}] for name in PLAIN.split()} | {
    "leaky_relu": [{}, {"negative_slope": 1.5}],
    "elu": [{}, {"alpha": 0.25}],
    "celu": [{}, {"alpha": 2.5}],
    "gelu": [{}, {"approximate": "tanh"}],
    "softplus": [{}, {"beta": 2.0, "threshold": 3.0}, {"beta": -0.5}],
    "hardtanh": [{}, {"min_val": -2.5, "max_val": 0.125}],
    "hardshrink": [{}, {"lambd": 2.0}],
    "softshrink": [{}, {"lambd": 2.0}],
    "threshold": [{"threshold": 0.5, "value": -3}],
}


@combinations(2, 6, name=list(ACTIVATIONS), dtype=FLOATS, view=VIEWS[:5])
def test_activation(name, dtype, view):
    extremes = [1e-12, 20, 100, 1e4, 6e4 if dtype == rd.float16 else 3e38 / 4]
    values = rounded([*np.linspace(-9, 9, 145), *extremes, *np.negative(extremes), math.nan], dtype)
    for keywords in ACTIVATIONS[name]:
        expected = by_torch(getattr(functional, name), values, **keywords)
        expected[-1] = math.nan
        # In gelu's negative tail, 1 + erf cancels, so the error is that of its terms and not of the result.
        check(
            getattr(rd.nn, name)(place(values, dtype, view), **keywords), expected, dtype, ulps=8, scale=0.5
        )


@pytest.mark.parametrize("name", ["softplus", "logsigmoid", "mish", "elu"])
def test_small_results_keep_their_digits(name):
    values = rounded([-60, -30, -1e-9, 1e-9, 19, 30, 60], rd.float32)
    check(
        getattr(rd.nn, name)(place(values, rd.float32)), by_torch(getattr(functional, name), values), ulps=64
    )


def test_infinities_give_the_limits():
    x = rd.asarray([-math.inf, math.inf])
    check(rd.nn.softplus(x), [0, math.inf])
    check(rd.nn.logsigmoid(x), [-math.inf, 0])
    check(rd.nn.softsign(x), [-1, 1], ulps=1)
    check(rd.nn.elu(x), [-1, math.inf], ulps=1)


def test_integers():
    x = rd.asarray([-3, 2, 9], rd.int32)
    check(rd.nn.relu6(x), [0, 2, 6], rd.int32)
    check(rd.nn.threshold(x, 2, 7), [7, 7, 9], rd.int32)
    check(rd.nn.leaky_relu(x, 0.5), [-1.5, 2, 9], rd.float32)


@combinations(2, 8, name=["swiglu", "geglu"], dtype=FLOATS + FLOAT8S, view=VIEWS, half=[0, 7, 64])
@pytest.mark.usefixtures("fused")
def test_gated_units(rng, name, dtype, view, half):
    x, values = operand(rng, (3, 2 * half), dtype, view)
    keywords = {"approximate": "tanh"} if name == "geglu" else {}
    activate = functional.gelu if name == "geglu" else functional.silu
    expected = by_torch(activate, values[:, :half], **keywords) * values[:, half:]
    unit = getattr(rd.nn, name)
    check(unit(x, **keywords), expected, dtype, ulps=16, scale=0.5)
    check(unit(x[:, :half], x[:, half:], **keywords), expected, dtype, ulps=16, scale=0.5)
    assert kernels_for(lambda: unit(x, **keywords)) == (half > 0)


def test_bad_arguments():
    x = rd.ones((2, 3))
    for name, arguments, words in [
        ("celu", [0], "alpha"),
        ("softplus", [0], "beta"),
        ("hardtanh", [1, -1], "min_val"),
        ("softshrink", [-1], "lambd"),
        ("swiglu", [], r"even size, not \[2, 3\]"),
        ("geglu", [rd.ones(4)], "broadcast"),
    ]:
        with pytest.raises(ValueError, match=f"^{name}: .*{words}"):
            getattr(rd.nn, name)(x, *arguments)
    with pytest.raises(TypeError, match=r"^mish: .*complex64"):
        rd.nn.mish(rd.astype(x, rd.complex64))
