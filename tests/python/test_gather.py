import numpy as np
import pytest

import raddle as rd
from support import (
    ALL_DTYPES,
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    VIEWS,
    check,
    combinations,
    kernels_for,
    operand,
    place,
    rounded,
    sized,
)

pytestmark = pytest.mark.usefixtures("device")

UFUNCS = {"add": np.add, "max": np.maximum, "min": np.minimum}


def scattered(values, subscript, source, reduce):
    """NumPy writes duplicates in order, so the last wins."""
    result = values.copy()
    if reduce is None:
        result[subscript] = source
    else:
        UFUNCS[reduce].at(result, subscript, source)
    return result


def along(positions, shape, axis):
    subscript = list(np.indices(shape, sparse=True))
    subscript[axis] = positions
    return tuple(subscript)


@combinations(3, 13, reduce=[None, *UFUNCS], dtype=DTYPES, view=VIEWS, axis=[0, 1, -1], steps=[1, 9, 130])
def test_scatter(rng, reduce, dtype, view, axis, steps):
    x, values = operand(rng, (5, 6, 7), dtype, view)
    shape = [5, 6, 7]
    shape[axis] = steps
    indices, positions = operand(rng, tuple(shape), rd.int64, view, -5, 4)
    source, written = operand(rng, tuple(shape), dtype, view)
    expected = scattered(values, along(positions, values.shape, axis), written, reduce)
    check(
        rd.scatter(x, indices, source, axis, reduce=reduce),
        expected,
        dtype,
        ulps=4 * (reduce == "add"),
        scale=8,
    )
    check(x, values)


@combinations(2, 8, steps=[1, 20, 150], dtype=ALL_DTYPES, index_dtype=INTEGERS, view=VIEWS, axis=[0, 1])
def test_index_copy(rng, steps, dtype, index_dtype, view, axis):
    x, values = operand(rng, (11, 9, 16), dtype, view)
    indices, positions = operand(rng, (steps,), index_dtype, view, -9, 8)
    source, written = operand(rng, np.take(values, [0] * steps, axis).shape, dtype, view)
    rd.index_copy_into(x, indices, source, axis)
    check(x, scattered(values, (*[slice(None)] * axis, positions.astype(np.int64)), written, None), dtype)


@combinations(2, 5, width=[1, 24, 33], dtype=[rd.float32, rd.bfloat16, rd.int64, rd.int32, rd.complex64])
def test_index_add_with_long_runs(rng, dtype, width):
    x, values = operand(rng, (300, width), dtype)
    positions = np.where(rng.random(700) < 0.6, 7, rng.integers(-300, 300, 700))
    source, written = operand(rng, (700, width), dtype)
    check(
        rd.index_add(x, rd.asarray(positions), source),
        scattered(values, positions, written, "add"),
        ulps=32,
        scale=40,
    )


@pytest.mark.parametrize("reduce", [None, "add"])
def test_rows_that_threads_share_out(device, rng, reduce):
    rows, width = sized(device, simulated=(3, 8200), cpu=(60, 8200))
    x, values = operand(rng, (5, width), rd.int32)
    source, written = operand(rng, (rows, width), rd.int32)
    positions = rng.integers(0, 2, rows)
    check(
        rd.index_copy(x, rd.asarray(positions), source, reduce=reduce),
        scattered(values, positions, written, reduce),
    )


def test_many_rows(device, rng):
    count = sized(device, simulated=1100, cpu=40_000)
    x, values = operand(rng, (count, 64), rd.float32)
    source, written = operand(rng, (count, 64), rd.float32)
    positions = rng.integers(0, count, count)
    check(rd.index_copy(x, rd.asarray(positions), source), scattered(values, positions, written, None))


def many_elements(device):
    """Enough for a GPU to copy and scatter in one pass."""
    return 33_000 * sized(device, simulated=1, cpu=1, gpu=device.info().compute_units)


@combinations(
    1,
    4,
    reduce=["add", None, "max"],
    dtype=[rd.bfloat16, rd.int32, rd.int8, rd.float64],
    width=[264, 33],
    view=["contiguous", "misaligned", "flipped"],
)
def test_rows_are_copied_and_scattered_together(device, rng, reduce, dtype, width, view):
    rows = many_elements(device) // (2 * width) + 1
    x, values = operand(rng, (2, rows, width), dtype, "misaligned" if view == "misaligned" else "contiguous")
    positions = rng.integers(-rows, rows, rows // 3 + 260)
    positions[rng.random(positions.size) < 200 / positions.size] = 7
    source, written = operand(rng, (2, positions.size, width), dtype, view)
    expected = scattered(values, (slice(None), positions), written, reduce)
    rd.eval(x)
    result = rd.index_copy(x, rd.asarray(positions), source, 1, reduce=reduce)
    check(result, expected, dtype, ulps=4 * (reduce == "add"), scale=16)
    check(x, values)
    positions[5] = rows
    with pytest.raises(IndexError, match="index_copy"):
        np.asarray(rd.index_copy(x, rd.asarray(positions), source, 1, reduce=reduce) > 0)


@combinations(1, 2, dtype=[rd.float32, rd.int32], in_place=[False, True])
def test_sums_along_many_lines(device, rng, dtype, in_place):
    lines = sized(device, simulated=3, cpu=300)
    x, values = operand(rng, (lines, 301), dtype)
    indices, positions = operand(rng, (lines, 2100), rd.int32, low=-301, high=300)
    source, written = operand(rng, (lines, 2100), dtype)
    expected = scattered(values, along(positions, values.shape, 1), written, "add")
    with pytest.raises(IndexError, match="scatter_add"):
        np.asarray(rd.scatter_add(x, indices + 1, source, 1))
    if in_place:
        x = x + 0
        rd.scatter_into(x, indices, source, 1, reduce="add", in_place=True)
    check(x if in_place else rd.scatter_add(x, indices, source, 1), expected, dtype, ulps=16, scale=8)


def test_few_values_in_a_long_axis(rng):
    x = rd.empty(9 << 20, rd.int8)
    positions = rng.choice([0, 77, (9 << 20) - 1], 150)
    x[positions] = rd.arange(-75, 75)
    last = dict(zip(positions.tolist(), range(-75, 75), strict=True))
    check(x[list(last)], list(last.values()))


def test_narrow_floats_add_in_float32():
    for width in (1, 32):
        x = rd.zeros((2, width), rd.bfloat16)
        check(rd.index_add(x, rd.zeros(1000, rd.int32), 1), [[1000] * width, [0] * width], rd.bfloat16)


def test_sums_repeat_without_autotune(device, rng):
    count = sized(device, simulated=600, cpu=200_000)
    source, written = operand(rng, (count,), rd.float32)
    indices, positions = operand(rng, (count,), rd.int32, low=0, high=4)
    before = rd.autotune_enabled()
    rd.set_autotune(False)
    try:
        first, second = (rd.scatter_add(rd.zeros(5), indices, source) for _ in range(2))
        check(first, np.bincount(positions, written), ulps=32, scale=count**0.5)
        check(second, np.asarray(first))
    finally:
        rd.set_autotune(before)


def test_unique_indices_and_broadcasts(rng):
    x, values = operand(rng, (4, 50), rd.float32)
    positions = rng.permutation(50)[None, :40]
    expected = values.copy()
    np.put_along_axis(expected, positions, [[1], [2], [3], [4]], 1)
    check(rd.scatter(x, rd.asarray(positions), [[1], [2], [3], [4]], unique_indices=True), expected)


def test_a_cache_takes_its_rows_in_place_in_one_kernel():
    cache, rows, slots = rd.zeros((64, 2, 8)), rd.ones((3, 2, 8)), rd.asarray([5, 9, 1])
    rd.eval(cache, rows, slots)

    def append():
        rd.index_copy_into(cache, slots, rows, in_place=True)
        return cache

    assert kernels_for(append) == 1
    earlier = cache[:]
    with pytest.raises(ValueError, match="index_copy_into: cannot write in place"):
        append()
    rd.scatter_into(cache, rd.asarray([[[5]]]), 2, 0)
    check(earlier[:, 0, 0], np.isin(range(64), [5, 9, 1]))
    check(cache[4:6, 1, 3], [0, 2])


def test_a_write_may_read_its_target():
    x = rd.arange(5)
    x[[1, 2, 3, 4]] = x[:-1]
    check(x, [0, 0, 1, 2, 3])
    x[x] = x + 10
    check(x, [10, 11, 12, 13, 3])


@combinations(1, 4, depth=[1, 2, 3], dtype=DTYPES, view=VIEWS, reduce=[None, "max"])
def test_nd(rng, depth, dtype, view, reduce):
    x, values = operand(rng, (4, 5, 6), dtype, view)
    indices, positions = operand(rng, (2, 9, depth), rd.int32, view, -4, 3)
    subscript = tuple(np.moveaxis(positions, -1, 0))
    check(rd.gather_nd(x, indices), values[subscript], dtype)
    source, written = operand(rng, values[subscript].shape, dtype)
    check(
        rd.scatter_nd(x, indices, source, reduce=reduce), scattered(values, subscript, written, reduce), dtype
    )


@pytest.mark.parametrize("position", [4, -5, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize(("steps", "reduce"), [(1, None), (3, None), (130, None), (40, "add"), (40, "min")])
def test_an_index_out_of_range_raises(position, steps, reduce):
    x = rd.zeros(4)
    with pytest.raises(IndexError, match=r"^scatter: .* size 4"):
        rd.scatter(x, rd.asarray([position] + [1] * (steps - 1)), 1, reduce=reduce).tolist()
    check(x, [0, 0, 0, 0])


def test_each_written_index_is_bounded_by_its_own_axis():
    with pytest.raises(IndexError, match=r"^scatter_nd: .* size 4"):
        rd.scatter_nd(rd.zeros((3, 4)), rd.asarray([[0, 4]]), 1).tolist()


@combinations(1, 4, shape=[(1,), (3, 0), (7, 5, 3), (4100,)], dtype=ALL_DTYPES, view=VIEWS)
def test_nonzero(rng, shape, dtype, view):
    values = rounded(rng.random(shape) < 0.4, dtype)
    found = rd.nonzero(place(values, dtype, view))
    for coordinates, expected in zip(found, np.nonzero(values), strict=True):
        check(coordinates, expected, rd.int64)


@combinations(1, 2, dtype=[rd.bfloat16, rd.int8, rd.complex64], view=["contiguous", "misaligned"])
def test_a_mask_of_the_whole_tensor(rng, dtype, view):
    x, values = operand(rng, (7, 613), dtype, view)
    mask, chosen = operand(rng, (7, 613), rd.bool, view)
    check(x[mask], values[chosen.astype(bool)], dtype)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_masked_select(device, rng, share):
    x, values = operand(rng, (3, sized(device, simulated=1500, cpu=50_000)), rd.float32)
    chosen = rng.random(values.shape[1]) < share
    check(rd.masked_select(x, rd.asarray(chosen)), values[np.broadcast_to(chosen, values.shape)])


@combinations(1, 4, shape=[(), (0, 2), (9, 13)], dtype=DTYPES + COMPLEXES, view=VIEWS)
def test_unique(rng, shape, dtype, view):
    pool = rounded(rng.integers(0, 9, 12) + (1j * rng.integers(0, 2, 12) if dtype in COMPLEXES else 0), dtype)
    values = np.asarray(rng.choice(pool, shape))
    x, expected = (
        place(values, dtype, view),
        np.unique(values, return_index=True, return_inverse=True, return_counts=True),
    )
    for result, fields in [
        (rd.unique_all(x), range(4)),
        (rd.unique_counts(x), [0, 3]),
        (rd.unique_inverse(x), [0, 2]),
    ]:
        for found, field in zip(result, fields, strict=True):
            check(found, expected[field], rd.int64 if field else dtype)
    check(rd.unique_values(x), expected[0], dtype)


@pytest.mark.parametrize("dtype", FLOATS[:1] + COMPLEXES[:1], ids=str)
def test_unique_keeps_nans_apart_and_zeros_together(dtype):
    found = rd.unique_all(place([np.nan, 0.0, -0.0, np.nan, 1], dtype))
    check(found.counts, [2, 1, 1, 1])
    check(found.inverse_indices, [2, 0, 0, 3, 1])


def test_bad_arguments():
    x, indices = rd.ones((2, 3)), rd.zeros((2, 2), rd.int32)
    with pytest.raises(TypeError, match="scatter: indices must be integers"):
        rd.scatter(x, x, 1)
    with pytest.raises(ValueError, match=r"scatter_add: indices of shape \[2, 2\]"):
        rd.scatter_add(x[:1], indices, 1)
    with pytest.raises(ValueError, match=r"index_add: a value of shape \[2\]"):
        rd.index_add(x, indices, [1, 2])
    with pytest.raises(IndexError, match="index_copy: every index"):
        rd.index_copy(x[:0], indices, 1)
    with pytest.raises(ValueError, match="reduce must be"):
        rd.scatter(x, indices, 1, reduce="mean")
    with pytest.raises(TypeError, match="complex64 has no order"):
        rd.scatter(rd.astype(x, rd.complex64), indices, 1, reduce="max")
    with pytest.raises(ValueError, match=r"gather_nd: .*from 1 to 1 coordinates"):
        rd.gather_nd(x[0], indices)
    with pytest.raises(TypeError, match="masked_select: the mask must be bool"):
        rd.masked_select(x, x)
    with pytest.raises(ValueError, match="nonzero"):
        rd.nonzero(x[0, 0])
