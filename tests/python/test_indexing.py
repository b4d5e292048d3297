import numpy as np
import pytest

import raddle as rd
from support import DTYPES, INTEGERS, VIEWS, check, combinations, operand, sized

pytestmark = pytest.mark.usefixtures("device")


def key(text):
    return eval(f"np.s_[{text}]")


# Subscripts of a [4, 5, 6] array.
BASIC = [
    "()",
    "...",
    "2",
    "-1, -5, 3",
    "np.int64(1), np.uint8(2)",
    "1:3",
    ":, ::2, 1::3",
    "::-1",
    "..., 4:0:-2",
    "-100:100, 100:-100:-1",
    "2:2",
    "3:1, 0",
    ":, 10**30:",
    "::10**18, ::-10**18",
    "None, 1, ..., None",
    ":, None, -2",
    "1, 2, 3, ...",
]
ADVANCED = [
    "[3, 0, -1]",
    "[]",
    ":, np.array([[0, 4], [-5, 1]])",
    "..., np.array([5, 5], np.uint8)",
    "1, :, [0, 2]",
    "1, [0, 2]",
    ":, 1, [0, 2]",
    "[0, 3], [1, -1]",
    ":, [[0], [4]], [1, 2, -6]",
    "[0, 1], :, [2, 3]",
    ":, [0, 1], None, [2, 3]",
    ":, [0, 1], ..., [2, 3]",
    "None, [1, 2], ::-2",
    "[1], [2, 3], [[4], [5]]",
    "..., [1, 0], 1:4",
    "[], []",
    "[True, False, True, True]",
    "np.eye(4, 5, dtype=bool)",
    "..., np.eye(5, 6, 1, dtype=bool)",
    "np.zeros((4, 5, 6), bool)",
    "[1, 2], :, np.arange(6) % 3 == 0",
    "2, np.arange(5) > 2, None",
    "True",
    ":, False, 1",
    "[0, 3], True",
]


@combinations(1, 12, subscript=BASIC + ADVANCED, dtype=DTYPES, view=VIEWS)
def test_read(rng, subscript, dtype, view):
    x, values = operand(rng, (4, 5, 6), dtype, view)
    check(x[key(subscript)], values[key(subscript)], dtype)


@combinations(
    1, 12, subscript=BASIC + ADVANCED, source=["number", "tensor", "row", "array"], dtype=DTYPES, view=VIEWS
)
def test_write(rng, subscript, source, dtype, view):
    x, values = operand(rng, (4, 5, 6), dtype, view)
    shape = values[key(subscript)].shape
    written, expected = (
        (1, 1) if source == "number" else operand(rng, shape[-(source == "row") :], dtype, "flipped")
    )
    x[key(subscript)] = expected if source == "array" else written
    values[key(subscript)] = expected
    check(x, values, dtype)


def test_write_casts():
    x = rd.zeros(5, rd.uint8)
    x[0], x[1:3], x[3:] = 2.9, rd.asarray([300.0, -1.0]), [7, 8]
    check(x, [2, 255, 0, 7, 8], rd.uint8)


@pytest.mark.parametrize("dtype", [rd.float32, rd.float64], ids=str)
def test_a_written_list_keeps_its_bits(dtype):
    precise = rd.zeros(1, dtype)
    precise[:] = [0.1]
    check(precise, [0.1])


def test_augmented_write():
    x = rd.zeros((2, 3))
    x[0] += 1
    x[:, 1] *= 5
    check(x, [[1, 5, 1], [0, 0, 0]])


def test_tensors_as_indices():
    x = rd.reshape(rd.arange(12), (3, 4))
    best = rd.argmax(x[0])
    check(x[:, best], [3, 7, 11])
    check(x[rd.arange(3), rd.argmin(x, 1) + 1], [1, 5, 9])
    check(x[1, :best], [4, 5, 6])
    x[0, best] = -1
    check(x[0], [0, 1, 2, -1])


@combinations(1, dtype=DTYPES, view=VIEWS)
def test_write_through_a_mask(rng, dtype, view):
    x, values = operand(rng, (4, 5, 6), dtype, view)
    for before, shape in [((), (4, 5, 6)), ((), (4,)), ((...,), (6,)), ((1, slice(1, 3)), (6,))]:
        mask, chosen = operand(rng, shape, rd.bool)
        fill = len(before) % 2
        x[(*before, mask)] = fill
        values[(*before, chosen)] = fill
        check(x, values, dtype)


def test_masks_may_be_lists_or_arrays_and_values_tensors():
    x = rd.arange(4)
    x[[True, False, False, False]] = 9
    x[np.arange(4) == 1] = rd.asarray(7.5)
    x[x == 3] = -1
    check(x, [9, 7, 2, -1], rd.int64)


@combinations(
    3, 40, axis=[0, 1, -1, None], dtype=DTYPES, index_dtype=INTEGERS, view=VIEWS, shape=[(), (0,), (2, 9)]
)
def test_take(rng, axis, dtype, index_dtype, view, shape):
    x, values = operand(rng, (5, 6, 33), dtype, view)
    indices, positions = operand(rng, shape, index_dtype, view, -5, 4)
    check(rd.take(x, indices, axis), np.take(values, positions.astype(np.int64), axis), dtype)


@combinations(2, 30, axis=[0, 1, -1], dtype=DTYPES, view=VIEWS, shape=[(5, 6, 7), (1, 6, 1), (5, 1, 7)])
def test_take_along_axis(rng, axis, dtype, view, shape):
    x, values = operand(rng, (5, 6, 7), dtype, view)
    indices, positions = operand(rng, shape, rd.int64, view, -5, 4)
    check(rd.take_along_axis(x, indices, axis), np.take_along_axis(values, positions, axis), dtype)


@pytest.mark.usefixtures("fusion")
def test_large_gather_inside_a_chain(device, rng):
    x, values = operand(rng, (300, 65), rd.float32)
    indices, positions = operand(rng, (sized(device, simulated=200, cpu=20_000),), rd.int32, low=0, high=149)
    check(rd.max((-x)[indices * 2] * 2, 1), np.max(-values[positions * 2] * 2, 1))


@pytest.mark.parametrize("position", [4, -5, 2**31, 2**32 + 1, -(2**63), 2**63 - 1])
@pytest.mark.usefixtures("fusion")
def test_an_index_out_of_range_raises_on_its_own_result(position):
    x = rd.arange(4) * 2
    before, bad, after = x[[1, 2]] + 1, x[[0, position]], x[[3, 0]]
    derived = bad + 1
    check(after, [6, 0])
    for failed in (bad, derived, bad, rd.sum(bad)):
        with pytest.raises(IndexError, match=r"^take: "):
            failed.tolist()
    check(before, [3, 5])
    check(x + 1, [1, 3, 5, 7])


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[[0], [4]],
        lambda x: x[[1], [-5]],
        lambda x: x[:0][[0]],
        lambda x: rd.take(x, rd.asarray([2**64 - 1], rd.uint64)),
        lambda x: rd.take_along_axis(x, rd.asarray([[4]]), 1),
        lambda x: rd.nn.embedding(rd.asarray([3]), x),
        lambda x: rd.nn.embedding(rd.asarray([-1]), x),
    ],
)
def test_each_index_is_bounded_by_its_own_axis(read):
    with pytest.raises(IndexError):
        read(rd.ones((3, 4))).tolist()


@pytest.mark.parametrize(
    "subscript", ["3", "0, -5", "0, 0, 0", "..., ...", "1.5", "'a'", "[0.5]", "10**30", "[0, 1], [0, 1, 2]"]
)
def test_a_bad_subscript_raises_at_once(subscript):
    with pytest.raises(IndexError):
        rd.ones((3, 4))[key(subscript)]


def test_a_refused_write_changes_nothing():
    x = rd.arange(4)
    with pytest.raises(ValueError, match=r"shape \[3\] does not broadcast .* \[2\]"):
        x[x > 1] = rd.asarray([7, 8, 9])
    with pytest.raises(IndexError, match=r"mask of shape \[3\]"):
        x[[True, False, True]] = 5
    with pytest.raises(ValueError, match="step"):
        x[::0]
    check(x, [0, 1, 2, 3])
