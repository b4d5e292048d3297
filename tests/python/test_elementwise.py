import math
import operator

import numpy as np
import pytest

import raddle as rd
from support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    VIEWS,
    check,
    combinations,
    fusion,
    numpy_dtype,
    operand,
    place,
    rounded,
    sized,
)

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

SHAPES = [(), (0, 3), (1,), (67,), (5, 33), (16, 64), (3, 1, 129), (2, 3, 4, 5)]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 3.0, 1e-3, -1e-3, 20.0, -20.0, 100.0, -100.0]
SPECIAL += [6e4, -6e4, 1e-30, 1e30, -1e30, math.inf, -math.inf, math.nan]

REFERENCES = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
}
# Each with the range that its operands are drawn from.
REAL_FUNCTIONS = {
    "reciprocal": (-9, 9),
    "sqrt": (0, 100),
    "rsqrt": (0, 100),
    "exp": (-10, 10),
    "expm1": (-2, 2),
    "log": (0, 100),
    "log1p": (-1, 3),
    "log2": (0, 100),
    "log10": (0, 100),
    "sin": (-50, 50),
    "cos": (-50, 50),
    "tan": (-9, 9),
    "tanh": (-6, 6),
    "erf": (-4, 4),
}
EXACT_FUNCTIONS = ["negative", "positive", "abs", "sign", "square", "floor", "ceil", "trunc", "round"]
PREDICATES = ["isnan", "isinf", "isfinite"]
ARITHMETIC = ["add", "subtract", "multiply", "maximum", "minimum", "floor_divide", "remainder"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def reference(name):
    return REFERENCES.get(name) or getattr(np, name)


@combinations(3, 40, name=list(REAL_FUNCTIONS), dtype=FLOATS, view=VIEWS, shape=SHAPES)
def test_real_function(rng, name, dtype, view, shape):
    x, values = operand(rng, shape, dtype, view, *REAL_FUNCTIONS[name])
    check(getattr(rd, name)(x), reference(name)(values), dtype, ulps=4)


@pytest.mark.full_on_software
@combinations(1, name=list(REAL_FUNCTIONS), dtype=[*INTEGERS, rd.bool])
def test_real_function_of_integers_is_float32(rng, name, dtype):
    x, values = operand(rng, (19,), dtype, low=0, high=9)
    check(getattr(rd, name)(x), reference(name)(values.astype(np.float64)), rd.float32, ulps=4)


@combinations(3, 40, name=EXACT_FUNCTIONS + PREDICATES, dtype=NUMBERS, view=VIEWS, shape=SHAPES)
def test_exact_function(rng, name, dtype, view, shape):
    x, values = operand(rng, shape, dtype, view, *((-9, 9) if dtype in FLOATS else ()))
    check(getattr(rd, name)(x), reference(name)(values), rd.bool if name in PREDICATES else dtype)


@combinations(2, name=[*REAL_FUNCTIONS, *EXACT_FUNCTIONS, *PREDICATES], dtype=FLOATS)
def test_special_values(name, dtype):
    values = rounded(SPECIAL, dtype)
    result, expected = getattr(rd, name)(place(values, dtype)), reference(name)(values)
    check(result, expected, ulps=4 if name in REAL_FUNCTIONS else 0)
    if name not in [*PREDICATES, "sign"]:
        zeros = expected == 0
        signs = np.signbit(np.asarray(result).astype(np.float64))
        np.testing.assert_array_equal(signs[zeros], np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", [rd.float32, rd.float64], ids=str)
def test_halves_become_whole_numbers(dtype):
    large = [2**23 - 0.5, 2**24 + 1.5, -(2**40) - 0.5, 2**52 - 0.5, 2**52 + 1]
    values = rounded([*np.arange(-6, 7) / 2, 0.4999999, *large], dtype)
    for name in ("round", "trunc", "floor", "ceil"):
        check(getattr(rd, name)(place(values, dtype)), getattr(np, name)(values), dtype)


@combinations(4, 60, name=ARITHMETIC + COMPARISONS, dtype=NUMBERS, view=VIEWS, shape=SHAPES)
def test_binary_function(rng, name, dtype, view, shape):
    limits = (-3, 3) if name in COMPARISONS else ()
    a, left = operand(rng, shape, dtype, view, *limits)
    b, right = operand(rng, shape[rng.integers(len(shape) + 1) :], dtype, rng.choice(VIEWS), *limits)
    check(
        getattr(rd, name)(a, b),
        reference(name)(left, right),
        rd.bool if name in COMPARISONS else dtype,
        ulps=1,
    )


@combinations(2, name=[*ARITHMETIC, *COMPARISONS, "divide", "pow"], dtype=FLOATS)
def test_every_pair_of_special_values(name, dtype):
    values = rounded(SPECIAL, dtype)
    x = place(values, dtype)
    check(getattr(rd, name)(x[:, None], x), reference(name)(values[:, None], values), ulps=4)


@combinations(2, dtype=INTEGERS, name=ARITHMETIC + COMPARISONS)
def test_every_pair_of_extreme_integers(dtype, name):
    limits = np.iinfo(dtype.name)
    values = np.array([limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max - 1, limits.max], object)
    values = values[values >= limits.min].astype(dtype.name)
    x = place(values, dtype)
    check(getattr(rd, name)(x[:, None], x), reference(name)(values[:, None], values))


@combinations(1, dtype=NUMBERS, view=VIEWS)
def test_divide_and_pow(rng, dtype, view):
    a, left = operand(rng, (7, 19), dtype, view, 1, 9)
    b, right = operand(rng, (19,), dtype, view, 0, 5)
    check(a / b, left.astype(np.float64) / right, dtype if dtype in FLOATS else rd.float32, ulps=1)
    check(a**b, left**right, dtype, ulps=4)


@combinations(2, exponent=[0, 1, 2, 3, -1, -2, 0.5, -0.5, 2.5], dtype=FLOATS)
def test_pow_with_a_number(exponent, dtype):
    values = rounded([0.0, 1.0, -1.0, 0.3, -2.5, 7.0, math.inf, math.nan], dtype)
    check(place(values, dtype) ** exponent, np.power(values, np.full(8, exponent)), dtype, ulps=4)


@combinations(3, 30, name=["and", "or", "xor"], dtype=[*INTEGERS, rd.bool], view=VIEWS, shape=SHAPES)
def test_bitwise(rng, name, dtype, view, shape):
    (a, left), (b, right) = operand(rng, shape, dtype, view), operand(rng, shape, dtype)
    check(getattr(rd, f"bitwise_{name}")(~a, b), reference(f"bitwise_{name}")(~left, right), dtype)


@combinations(2, name=["logical_and", "logical_or", "logical_xor"], view=VIEWS)
def test_logical(rng, name, view):
    (a, left), (b, right) = operand(rng, (5, 33), rd.bool, view), operand(rng, (33,), rd.bool)
    check(getattr(rd, name)(rd.logical_not(a), b), reference(name)(~left, right), rd.bool)


@combinations(3, name=["bitwise_left_shift", "bitwise_right_shift"], dtype=INTEGERS)
def test_shift_by_any_count(rng, name, dtype):
    x, values = operand(rng, (9, 1), dtype)
    counts = np.arange(70).astype(dtype.name)
    check(getattr(rd, name)(x, place(counts, dtype)), reference(name)(values, counts), dtype)


@combinations(1, 12, dtype=DTYPES, view=VIEWS, shape=SHAPES)
def test_where(rng, dtype, view, shape):
    condition, chosen = operand(rng, shape, rd.bool, view)
    (a, left), (b, right) = operand(rng, shape[1:], dtype), operand(rng, shape, dtype, view)
    check(rd.where(condition, a, b), np.where(chosen, left, right), dtype)


def test_where_takes_numbers_and_hides_nan():
    x = rd.asarray([1.0, math.nan, -2.0])
    check(rd.where(rd.isnan(x), 0, x), [1, 0, -2], rd.float32)
    check(rd.where(x > 0, 1.5, -1), [1.5, -1, -1], rd.float32)


@combinations(1, dtype=NUMBERS, view=VIEWS)
def test_clip(rng, dtype, view):
    x, values = operand(rng, (5, 33), dtype, view, 0, 9)
    top, limits = operand(rng, (33,), dtype, low=5, high=8)
    check(rd.clip(x, 2, top), np.clip(values, 2, limits), dtype)
    check(rd.clip(x, max=4), np.minimum(values, 4), dtype)
    check(rd.clip(x), values, dtype)


def test_clip_passes_nan():
    check(rd.clip(rd.asarray([math.nan, -5.0, 5.0]), -1, 1), [math.nan, -1, 1])


def saturated(values, dtype):
    limits = np.iinfo(dtype.name)
    exact = [
        0 if math.isnan(value) else int(max(limits.min, min(limits.max, value))) for value in values.tolist()
    ]
    return np.array(exact, dtype.name)


@combinations(4, source=DTYPES, target=DTYPES)
def test_astype(rng, source, target):
    if source in FLOATS:
        edges = [sign * 2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
        values = rounded([*SPECIAL, *edges, *(rng.standard_normal(40) * 200)], source)
        x = place(values, source)
    else:
        x, values = operand(rng, (67,), source)
    expected = (
        saturated(values, target) if source in FLOATS and target in INTEGERS else rounded(values, target)
    )
    check(rd.astype(x, target), expected, target)


@pytest.mark.parametrize("dtype", [rd.float16, rd.bfloat16], ids=str)
def test_every_16_bit_float_survives_a_round_trip(device, dtype):
    bits = np.arange(0, 2**16, sized(device, simulated=7, cpu=1)).astype(np.uint16)
    values = bits.view(numpy_dtype(dtype))
    wide = rd.astype(rd.asarray(values), rd.float32)
    check(wide, values.astype(np.float32))
    check(rd.astype(wide, dtype), values.astype(np.float32), dtype)


@pytest.mark.parametrize(("dtype", "step"), [(rd.float16, 2.0**-10), (rd.bfloat16, 2.0**-7)], ids=str)
@pytest.mark.usefixtures("fusion")
def test_a_cast_inside_a_chain_rounds_to_even(dtype, step):
    x = rd.asarray([step / 2, 3 * step / 2, step * 0.51])
    check(rd.astype(rd.astype(x + 1, dtype), rd.float32) - 1, [0, 2 * step, step], rd.float32)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (rd.bool, rd.int8, rd.int8),
        (rd.int8, rd.uint8, rd.int16),
        (rd.int32, rd.uint32, rd.int64),
        (rd.int32, rd.int64, rd.int64),
        (rd.uint8, rd.uint64, rd.uint64),
        (rd.int64, rd.float16, rd.float16),
        (rd.float16, rd.bfloat16, rd.float32),
        (rd.bfloat16, rd.float32, rd.float32),
        (rd.float32, rd.float64, rd.float64),
    ],
    ids=str,
)
def test_promotion(left, right, expected):
    assert rd.result_type(left, right) == rd.result_type(rd.ones(1, right), left) == expected
    check(rd.ones(3, left) + rd.ones((), right), [2, 2, 2], expected)


@pytest.mark.parametrize(
    ("dtype", "number", "expected"),
    [
        (rd.float16, 2.5, rd.float16),
        (rd.bfloat16, 2, rd.bfloat16),
        (rd.float32, np.float64(2), rd.float32),
        (rd.int8, 2, rd.int8),
        (rd.uint8, True, rd.uint8),
        (rd.int32, 2.5, rd.float32),
        (rd.bool, 2, rd.int64),
    ],
    ids=str,
)
def test_a_number_does_not_widen(dtype, number, expected):
    check(number * rd.ones(2, dtype), [number, number], expected)


def test_integers_keep_every_bit():
    check(rd.zeros(1, rd.int64) + (2**62 + 1), [2**62 + 1])
    check(rd.zeros(1, rd.uint64) + (2**64 - 1), np.array([2**64 - 1], np.uint64))


@pytest.mark.parametrize("dtype", [rd.float32, rd.float64], ids=str)
def test_floats_keep_every_bit(dtype):
    check(rd.ones(1, dtype) * 0.1, [0.1], dtype)
    check(rd.ones(1, dtype) * [0.1], [0.1], dtype)


OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


@pytest.mark.full_on_software
@combinations(1, name=[*OPERATORS, "eq", "ne", "lt", "le", "gt", "ge"])
def test_operators_take_every_kind_of_operand_on_either_side(name):
    apply = getattr(operator, f"__{name}__")
    values, others = np.array([1, 2, 3, 4]), np.array([3, 2, 1, 2])
    x = rd.asarray(values)
    for other in (2, np.int32(2), others, others.tolist(), rd.asarray(others)):
        check(apply(x, other), apply(values, np.asarray(other)), ulps=1)
        check(apply(other, x), apply(np.asarray(other), values), ulps=1)


@pytest.mark.full_on_software
@combinations(1, name=OPERATORS)
def test_in_place_operators_change_the_object_and_not_its_views(name):
    values = np.array([9, 8, 7], np.float32 if name == "truediv" else np.int32)
    x = rd.asarray(values)
    alias, view = x, x[:]
    assert getattr(operator, f"__i{name}__")(x, 2) is alias
    check(alias, getattr(operator, f"__{name}__")(values, 2), view.dtype)
    check(view, values)


def test_in_place_operators_keep_dtype_and_shape():
    x = rd.ones(3, rd.float16)
    x += rd.ones(3, rd.float32)
    check(x, [2, 2, 2], rd.float16)
    with pytest.raises(ValueError, match=r"add: .*\[2, 3\]"):
        x += rd.ones((2, 3), rd.float16)
    counts = rd.ones(3, rd.int32)
    with pytest.raises(TypeError, match=r"multiply: .*float32.*int32"):
        counts *= 0.5
    check(counts, [1, 1, 1], rd.int32)


@combinations(2, dtype=FLOATS, view=VIEWS, fuse=[True, False])
def test_large_chain(device, rng, dtype, view, fuse):
    shape = sized(device, simulated=(33, 257), cpu=(515, 1031))
    (x, a), (y, b), (w, c) = (operand(rng, s, dtype, view) for s in (shape, shape, shape[1:]))
    with fusion(fuse):
        check(rd.tanh(x * y + w) * x + y, np.tanh(a * b + c) * a + b, dtype, ulps=4, scale=4)
