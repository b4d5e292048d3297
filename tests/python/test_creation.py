import math

import numpy as np
import pytest

import raddle as rd
from support import DTYPES, FLOATS, NUMBERS, VIEWS, check, combinations, operand, sized

pytestmark = pytest.mark.usefixtures("device")


@combinations(1, dtype=DTYPES, shape=[(), (0,), (5,), (3, 0, 2), (7, 33)])
def test_filled(device, dtype, shape):
    check(rd.zeros(shape, dtype), np.zeros(shape), dtype)
    check(rd.ones(shape, dtype=dtype), np.ones(shape), dtype)
    check(rd.full(shape, 7, dtype), np.full(shape, 7, bool if dtype == rd.bool else int), dtype)
    unspecified = rd.empty(shape, dtype)
    assert (np.asarray(unspecified).shape, unspecified.dtype, unspecified.device) == (shape, dtype, device)


def test_default_dtypes():
    assert rd.zeros(1).dtype == rd.ones(1).dtype == rd.empty(1).dtype == rd.eye(1).dtype == rd.float32
    assert [rd.full(1, value).dtype for value in (True, 1, 1.0)] == [rd.bool, rd.int64, rd.float32]
    assert [rd.arange(stop).dtype for stop in (3, 3.0)] == [rd.int64, rd.float32]


def test_like_follows_its_model(device):
    x = rd.ones((2, 3), rd.int16).T
    rd.set_default_device("cpu")
    for made, value in [(rd.zeros_like(x), 0), (rd.ones_like(x), 1), (rd.full_like(x, -4), -4)]:
        check(made, np.full((3, 2), value), rd.int16)
        assert made.device == device
    other = rd.empty_like(x, dtype=rd.float16, device="cpu")
    assert (other.shape, other.dtype, other.device.name) == ((3, 2), rd.float16, "cpu")


@pytest.mark.parametrize(
    "arguments",
    [
        (0,),
        (5,),
        (-3,),
        (2, 9),
        (9, 2, -2),
        (1, 1000, 7),
        (5, 2),
        (0.5, 4),
        (1, 0, -0.125),
        (2**60, 2**60 + 3),
    ],
    ids=str,
)
def test_arange(arguments):
    check(rd.arange(*arguments), np.arange(*arguments))


@combinations(1, dtype=NUMBERS)
def test_arange_in_each_dtype(dtype):
    check(rd.arange(3, 120, 2, dtype=dtype), np.arange(3, 120, 2), dtype)


@combinations(2, count=[0, 1, 2, 50], dtype=FLOATS, endpoint=[True, False])
def test_linspace(count, dtype, endpoint):
    made = rd.linspace(-1, 2.3, count, dtype=dtype, endpoint=endpoint)
    check(made, np.linspace(-1, 2.3, count, endpoint=endpoint), dtype, ulps=2, scale=2.3)
    if endpoint and count > 1:
        check(made[:: count - 1], [-1, 2.3])


@combinations(1, k=[0, 1, -2, 40], shape=[(4, 4), (3, 9), (33, 2), (0, 3)], dtype=DTYPES)
def test_eye(k, shape, dtype):
    check(rd.eye(*shape, k=k, dtype=dtype), np.eye(*shape, k), dtype)


@combinations(2, 30, k=[0, 2, -1, 99, -99], shape=[(5, 5), (2, 3, 17), (0, 4)], dtype=DTYPES, view=VIEWS)
def test_triangles(rng, k, shape, dtype, view):
    x, values = operand(rng, shape, dtype, view)
    check(rd.tril(x, k), np.tril(values, k), dtype)
    check(rd.triu(x, k=k), np.triu(values, k), dtype)


@combinations(2, indexing=["xy", "ij"], sizes=[(3, 5), (2, 0, 4), (4,), (), (2, 3, 4)], view=VIEWS)
def test_meshgrid(rng, indexing, sizes, view):
    pairs = [operand(rng, (size,), rd.float32, view) for size in sizes]
    grids = rd.meshgrid(*(x for x, _ in pairs), indexing=indexing)
    for grid, expected in zip(
        grids, np.meshgrid(*(values for _, values in pairs), indexing=indexing), strict=True
    ):
        check(grid, expected)


def test_linspace_takes_0d_tensors():
    check(rd.linspace(0, rd.asarray(2.0), 3), [0, 1, 2], rd.float32)


def test_complex_ramps():
    check(rd.linspace(1j, 2 - 1j, 5), np.linspace(1j, 2 - 1j, 5), rd.complex64)
    check(rd.arange(0, 1, 0.25, dtype=rd.complex64), np.arange(0, 1, 0.25), rd.complex64)
    with pytest.raises(TypeError, match=r"^linspace: .*float32"):
        rd.linspace(0, 1j, 3, dtype=rd.float32)
    with pytest.raises(TypeError, match=r"^arange: .*real"):
        rd.arange(3j)


def test_triangles_clear_nan():
    check(rd.tril(rd.full((2, 2), math.nan)), [[math.nan, 0], [math.nan, math.nan]])


@combinations(4, name=["uniform", "normal"], dtype=FLOATS)
def test_random_follows_its_distribution(device, name, dtype):
    count = sized(device, simulated=5_000, cpu=200_000)
    drawn = getattr(rd.random, name)(count, dtype, seed=1)
    assert drawn.dtype == dtype
    values = np.asarray(drawn).astype(np.float64)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 5 / math.sqrt(count)
    if name == "uniform":
        assert values.min() >= 0
        assert values.max() < 1
    else:
        values = (1 + np.vectorize(math.erf)(values / math.sqrt(2))) / 2
    # Kolmogorov and Smirnov's distance, with room for the dtype's steps.
    distance = np.abs(np.sort(values) - np.arange(count) / count).max()
    assert distance < 2.5 / math.sqrt(count) + (2.0**-8 if dtype.itemsize == 2 else 0)


@combinations(1, dtype=FLOATS)
def test_a_seed_gives_the_same_bits_on_every_device(dtype):
    on_cpu = np.asarray(rd.random.uniform((3, 67), dtype, "cpu", seed=2**63 + 5))
    check(rd.random.uniform((3, 67), dtype, seed=2**63 + 5), on_cpu)


def test_the_sequence_restarts_and_moves_on():
    def two_draws():
        rd.random.seed(3)
        return rd.random.normal(8).tolist(), rd.random.normal(8).tolist()

    first, second = two_draws()
    assert first != second
    assert two_draws() == (first, second)


@pytest.mark.usefixtures("fusion")
def test_a_pending_random_tensor_has_one_value():
    x = rd.random.normal((9, 9))
    difference, flipped = x - x.T, rd.flip(x) * 1
    values = np.asarray(x)
    check(difference, values - values.T, ulps=1, scale=4)
    check(flipped, np.flip(values))
