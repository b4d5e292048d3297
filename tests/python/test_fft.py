"""`rd.fft` against NumPy."""

from itertools import count

import numpy as np
import pytest

import raddle as rd
from support import (
    EPSILON,
    FLOATS,
    VIEWS,
    check,
    combinations,
    draw,
    is_simulated,
    kernels_for,
    only_first_on_software,
    operand,
    place,
    sized,
)

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2"]
NORMS = ["backward", "ortho", "forward"]
PRECISIONS = [rd.float32, rd.float64]
COMPLEX = {rd.float32: rd.complex64, rd.float64: rd.complex128}


def takes_real(name):
    return name.startswith("rfft") or name == "ihfft"


def gives_real(name):
    return name.startswith("irfft") or name == "hfft"


def signal(rng, name, shape, precision=rd.float32, view="contiguous"):
    if takes_real(name):
        return operand(rng, shape, precision, view)
    own = (1, *shape[1:]) if view == "broadcast" else shape
    values = draw(rng, own, precision) + 1j * draw(rng, own, precision)
    return rd.broadcast_to(place(values, COMPLEX[precision], view), shape), np.broadcast_to(values, shape)


def assert_transforms(name, x, values, precision=rd.float32, **options):
    """The worst bin of an accurate transform is a few roundings off, relative to the largest."""
    __tracebackhide__ = True
    result = getattr(rd.fft, name)(x, **options)
    expected = getattr(np.fft, name)(values, **options)
    assert (result.shape, result.dtype) == (
        expected.shape,
        precision if gives_real(name) else COMPLEX[precision],
    )
    np.testing.assert_allclose(
        np.asarray(result), expected, rtol=0, atol=8 * EPSILON[precision] * np.abs(expected).max()
    )


def assert_length(rng, name, length, lines, precision=rd.float32):
    __tracebackhide__ = True
    x, values = signal(rng, name, (lines, length // 2 + 1 if gives_real(name) else length), precision)
    assert_transforms(name, x, values, precision, n=length)


@combinations(
    each=2,
    limit=4,
    on_software=4,
    name=ONE_AXIS,
    length=[6, 12, 45, 64],
    view=VIEWS,
    axis=[0, 1, -1],
    norm=NORMS,
    precision=PRECISIONS,
)
def test_one_axis(device, rng, name, length, view, axis, norm, precision):
    shape = [3, 5, 2]
    shape[axis] = length // 2 + 1 if gives_real(name) else length
    x, values = signal(rng, name, tuple(shape), precision, view)
    assert_transforms(name, x, values, precision, n=length, axis=axis, norm=norm)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_every_short_length(cpu, rng, name, precision):
    for length in [*range(1, 131), 243, 256, 400, 625, 961, 1000, 1024, 2310, 8192]:
        assert_length(rng, name, length, 67 if length > 1024 else 19, precision)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_layouts_on_the_cpu(cpu, rng, name, view, axis):
    x, values = signal(rng, name, (18, 21, 40), view=view)
    assert_transforms(name, x, values, axis=axis)


# One point, Bluestein's algorithm, one butterfly, each kind of radix, and three stages.
@combinations(
    each=2,
    limit=2,
    on_software=2,
    length=[1, 37, 2, 16, 62, 77, 400, 1024, 202],
    name=["fft", "rfft", "irfft"],
)
def test_lengths(device, rng, length, name):
    assert_length(rng, name, length, sized(device, simulated=3, cpu=67, gpu=1001), rd.float32)


def beyond_one_pass(device):
    """A power of two of which even half takes several passes."""
    if device.runtime_name == "cpu":
        return 1 << 15
    return 1 << (device.info().shared_bytes * 3 // 32).bit_length() + 1


@combinations(limit=2, on_software=1, name=["ifft", "rfft", "irfft"], precision=PRECISIONS)
def test_several_passes(device, rng, name, precision):
    length = beyond_one_pass(device) * (3 if takes_real(name) or gives_real(name) else 1) // 2
    assert_length(rng, name, length, sized(device, simulated=1, cpu=3), precision)


@pytest.mark.full_on_software
@combinations(each=3, limit=3, length=[10007, 2 * 10007, 3**10, 3 * 37 * 1024], name=ONE_AXIS)
def test_long_awkward_lengths(device, rng, name, length):
    if is_simulated(device):
        pytest.skip("the interpreter would take minutes")
    assert_length(rng, name, length, 2)


@pytest.mark.full_on_software
@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_longest_single_pass(device, fused, rng, precision):
    length = beyond_one_pass(device) // 4
    if precision == rd.float64 and device.runtime_name != "cpu":
        length //= 2
    x, values = signal(rng, "fft", (sized(device, simulated=1, cpu=65), length), precision)
    assert_transforms("fft", x, values, precision)
    assert kernels_for(lambda: rd.fft.fft(x)) == 1


def test_a_long_real_line_takes_one_kernel_more(cpu, fused, rng):
    x, _ = signal(rng, "rfft", (1 << 15,))
    bins = rd.fft.rfft(x)
    assert kernels_for(lambda: rd.fft.rfft(x)) == 3
    assert kernels_for(lambda: rd.fft.irfft(bins)) == 3


def test_a_prime_beyond_one_pass_takes_three_kernels(device, fused, rng):
    length = next(n for n in count(beyond_one_pass(device) // 8 + 1) if all(n % d for d in range(2, n)))
    x, values = signal(rng, "ifft", (sized(device, simulated=2, cpu=5), length), view="flipped")
    assert_transforms("ifft", x, values)
    assert kernels_for(lambda: rd.fft.ifft(x)) == 3


@pytest.mark.parametrize(
    ("shape", "axis", "precision"),
    [
        ((521,), 0, rd.float64),
        ((2, 1031, 19), 1, rd.float32),
        ((3 * 4001, 3), 0, rd.float32),
        ((524309,), 0, rd.float32),
    ],
)
def test_large_primes(cpu, rng, shape, axis, precision):
    x, values = signal(rng, "fft", shape, precision)
    assert_transforms("fft", x, values, precision, axis=axis)


def test_three_passes(cpu, rng):
    assert_length(rng, "fft", 3 << 19, 1)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_a_long_strided_axis(cpu, rng, name):
    x, values = signal(rng, name, (2, 17001 if gives_real(name) else 34000, 3), view="flipped")
    assert_transforms(name, x, values, axis=1)


@combinations(
    limit=2, name=MANY_AXES, axes=[(0, 2), (-1, 0), (1, 2)], s=[None, (3, 4), (-1, 6)], norm=NORMS, view=VIEWS
)
def test_many_axes(device, rng, name, axes, s, norm, view):
    x, values = signal(rng, name, (4, 3, 4), view=view)
    assert_transforms(name, x, values, s=s, axes=axes, norm=norm)


@pytest.mark.parametrize("name", MANY_AXES)
def test_default_axes(cpu, rng, name):
    x, values = signal(rng, name, (3, 2, 1, 4, 2, 3, 2, 6), view="transposed")
    assert_transforms(name, x, values)
    np.testing.assert_array_equal(
        getattr(rd.fft, name)(x, s=(3, 4)), getattr(rd.fft, name)(x, s=(3, 4), axes=(-2, -1))
    )


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize("n", [None, 1, 5, 20])
def test_n_cuts_and_pads(cpu, rng, name, n):
    x, values = signal(rng, name, (2, 9))
    assert_transforms(name, x, values, n=n)


@pytest.mark.parametrize("dtype", [rd.float16, rd.bfloat16, rd.int32, rd.bool])
@pytest.mark.parametrize("name", ["fft", "rfft"])
def test_other_dtypes_widen(cpu, rng, name, dtype):
    x, values = operand(rng, (3, 10), dtype, low=0, high=50)
    assert_transforms(name, x, values.astype(np.float64))


@pytest.mark.parametrize("dtype", only_first_on_software(FLOATS))
def test_lengths_that_are_no_power_of_two(device, fusion, dtype):
    bins = np.asarray(rd.fft.rfft(place([1, 2, 3], dtype, "sliced")))
    np.testing.assert_allclose(bins, [6, -1.5 + 0.75**0.5 * 1j], atol=1e-6)
    bins = np.asarray(rd.fft.rfft(rd.ones(400, dtype=dtype)))
    np.testing.assert_allclose(bins, [400] + [0] * 200, atol=1e-4)


def test_a_bad_line_spoils_no_other(device, rng):
    values = draw(rng, (3, 400), rd.float32)
    values[1, 7] = np.nan
    result = np.asarray(rd.fft.rfft(place(values, rd.float32)))
    assert np.isnan(result[1]).all()
    np.testing.assert_allclose(result[::2], np.fft.rfft(values[::2]), atol=1e-4)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_no_lines(device, rng, name):
    x, values = signal(rng, name, (0, 6))
    assert getattr(rd.fft, name)(x).shape == getattr(np.fft, name)(values).shape


def test_a_line_that_fits_takes_one_kernel(device, fused, rng):
    x, _ = signal(rng, "rfft", (3, 400))
    assert kernels_for(lambda: rd.fft.rfft(x)) == 1


@combinations(limit=2, name=["fftfreq", "rfftfreq"], n=[1, 8, 9], dtype=[*PRECISIONS, rd.float16])
def test_frequencies(device, name, n, dtype):
    check(getattr(rd.fft, name)(n, d=0.3, dtype=dtype), getattr(np.fft, name)(n, d=0.3), dtype, ulps=4)


@combinations(limit=3, name=["fftshift", "ifftshift"], axes=[None, 1, (0, -1)])
def test_shifts(device, rng, name, axes):
    x, values = operand(rng, (5, 4, 3), rd.float32, "transposed")
    check(getattr(rd.fft, name)(x, axes=axes), getattr(np.fft, name)(values, axes=axes))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rd.fft.fft(rd.ones(4), n=0), ValueError, "fft: n must be at least 1"),
        (lambda: rd.fft.fft(rd.ones(4), n=1 << 62), ValueError, "fft: "),
        (lambda: rd.fft.ifft(rd.ones((2, 0))), ValueError, r"ifft: axis 1 of \[2, 0\]"),
        (lambda: rd.fft.irfft(rd.ones(1)), ValueError, "irfft: .* 0 points"),
        (lambda: rd.fft.fft(rd.ones(())), IndexError, "fft: "),
        (lambda: rd.fft.fft2(rd.ones(4)), IndexError, "fft2: "),
        (
            lambda: rd.fft.fft(rd.ones(4), norm="none"),
            ValueError,
            "fft: norm is 'backward', 'ortho' or 'forward'",
        ),
        (lambda: rd.fft.rfft(rd.ones(4, dtype=rd.complex64)), TypeError, "rfft: needs a real signal"),
        (lambda: rd.fft.fftn(rd.ones((2, 2)), s=(2,), axes=(0, 1)), ValueError, "fftn: s"),
        (lambda: rd.fft.fftn(rd.ones((2, 2)), axes=(0, -2)), ValueError, "fftn: "),
        (lambda: rd.fft.rfftn(rd.ones(())), ValueError, "rfftn: needs at least one axis"),
        (lambda: rd.fft.fftfreq(4, dtype=rd.int32), TypeError, "fftfreq: needs a real float"),
        (lambda: rd.fft.rfftfreq(0), ValueError, "rfftfreq: n must"),
    ],
)
def test_refusals(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call()
