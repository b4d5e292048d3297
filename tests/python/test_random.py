"""The discrete and the complex distributions. Seeds are fixed, so each statistical test has one outcome."""

import math

import numpy as np
import pytest
import scipy.special
import scipy.stats

import raddle as rd
from support import COMPLEXES, FLOAT8S, FLOATS, VIEWS, check, combinations, kernels_for, operand, place, sized

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture
def count(device):
    return sized(device, simulated=1_000, cpu=100_000, software=10_000)


def assert_frequencies(drawn, probabilities):
    counts = np.bincount(np.asarray(drawn).ravel(), minlength=len(probabilities))
    assert scipy.stats.chisquare(counts, np.asarray(probabilities) * counts.sum()).pvalue > 1e-4


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(-3, 3, rd.int32), (250, 256, rd.uint8), (0, 6 << 29, rd.uint32), (-(2**63), 2**62, rd.int64)],
    ids=str,
)
def test_randint(count, low, high, dtype):
    drawn = rd.random.randint(low, high, count, dtype, seed=1)
    values = np.asarray(drawn).astype(object) - low
    assert_frequencies((values * 6 // (high - low)).astype(int), [1 / 6] * 6)
    # Scaling too few bits would favour some remainders.
    assert_frequencies((values % 3).astype(int), [1 / 3] * 3)
    check(drawn, np.asarray(rd.random.randint(low, high, count, dtype, "cpu", seed=1)), dtype)


@pytest.mark.full_on_software
@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_uniform_in_8_bits(count, dtype):
    steps = round(2 / rd.finfo(dtype).eps)
    drawn = np.asarray(rd.random.uniform(count, dtype, seed=5)).astype(np.float64)
    assert_frequencies((drawn * steps).astype(int), [1 / steps] * steps)


@pytest.mark.full_on_software
@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_numbers_have_independent_parts(count, dtype):
    for draw, law in [
        (rd.random.uniform, scipy.stats.uniform),
        (rd.random.normal, scipy.stats.norm(0, 0.5**0.5)),
    ]:
        drawn = draw(count, dtype, seed=7)
        assert (drawn.shape, drawn.dtype) == ((count,), dtype)
        real, imag = ((law.cdf(np.asarray(part(drawn))) * 4).astype(int) for part in (rd.real, rd.imag))
        assert_frequencies(4 * real + imag, [1 / 16] * 16)


def test_bernoulli(count):
    drawn = rd.random.bernoulli(0.3, count, seed=2)
    assert_frequencies(drawn, [0.7, 0.3])
    check(drawn, np.asarray(rd.random.uniform(count, device="cpu", seed=2)) < np.float32(0.3), rd.bool)
    never, rarely, always = np.asarray(rd.random.bernoulli(rd.asarray([0, 0.1, 1]), (count, 3), seed=3)).T
    assert_frequencies(rarely, [0.9, 0.1])
    assert (never.any(), always.all()) == (False, True)


@combinations(1, on_software=1, dtype=FLOATS, view=VIEWS)
def test_categorical(count, dtype, view):
    logits = np.array([[0.5, -math.inf, 2, -1, 0], [8, -math.inf, 8, 7, 9]])
    drawn = rd.random.categorical(place(logits.T, dtype, view), axis=0, num_samples=count // 2, seed=4)
    assert (drawn.shape, drawn.dtype) == ((2, count // 2), rd.int64)
    for row, probabilities in zip(np.asarray(drawn), scipy.special.softmax(logits, axis=1), strict=True):
        assert 1 not in row
        assert_frequencies(row - (row > 1), np.delete(probabilities, 1))


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fused")
def test_sampling_is_part_of_its_neighbours_kernel(rng):
    x, _ = operand(rng, (4, 300), rd.float32)
    assert kernels_for(lambda: rd.random.categorical(x / 0.7)) == 1
    assert kernels_for(lambda: rd.where(rd.random.bernoulli(0.9, x.shape), x / 0.9, 0)) == 1


def test_errors():
    with pytest.raises(ValueError, match=r"^randint: .*from 3 up to 3"):
        rd.random.randint(3, 3, 2)
    with pytest.raises(ValueError, match=r"^randint: 256 .*uint8"):
        rd.random.randint(0, 257, 2, rd.uint8)
    with pytest.raises(TypeError, match=r"^randint: .*float32"):
        rd.random.randint(0, 2, 2, rd.float32)
    with pytest.raises(ValueError, match=r"^bernoulli: .*1\.5"):
        rd.random.bernoulli(1.5)
    with pytest.raises(TypeError, match=r"^categorical: .*int64"):
        rd.random.categorical(rd.arange(3))
    with pytest.raises(ValueError, match=r"^categorical: .*empty"):
        rd.random.categorical(rd.ones((2, 0)))
