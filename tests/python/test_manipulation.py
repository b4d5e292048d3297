import numpy as np
import pytest

import raddle as rd
from support import DTYPES, VIEWS, check, combinations, counted, operand, sized

pytestmark = pytest.mark.usefixtures("device")

# Each applies to a [2, 1, 3, 4] array of either library.
VIEW_OPERATIONS = {
    "permute_dims": lambda xp, x: xp.permute_dims(x, (2, 0, -1, 1)),
    "swapaxes": lambda xp, x: xp.swapaxes(x, 0, -1),
    "moveaxis": lambda xp, x: xp.moveaxis(x, 0, 2),
    "moveaxis_several": lambda xp, x: xp.moveaxis(x, (0, -1), (2, 0)),
    "matrix_transpose": lambda xp, x: xp.matrix_transpose(x),
    "mT": lambda xp, x: x.mT,
    "T": lambda xp, x: x[1, 0].T,
    "broadcast_to": lambda xp, x: xp.broadcast_to(x, (3, 2, 5, 3, 4)),
    "broadcast_to_empty": lambda xp, x: xp.broadcast_to(x, (2, 0, 3, 4)),
    "expand_dims": lambda xp, x: xp.expand_dims(xp.expand_dims(x, axis=-1), axis=1),
    "squeeze": lambda xp, x: xp.squeeze(x, axis=1),
    "squeeze_all": lambda xp, x: xp.squeeze(x[:1]),
    "flip": lambda xp, x: xp.flip(x, axis=(0, -1)),
    "flip_all": lambda xp, x: xp.flip(x),
    "unstack": lambda xp, x: xp.unstack(x, axis=2)[1],
    "split_an_axis": lambda xp, x: xp.reshape(x, (2, 3, 2, -1)),
}


@combinations(2, 20, name=list(VIEW_OPERATIONS), dtype=DTYPES, view=VIEWS)
def test_view(rng, name, dtype, view):
    x, values = operand(rng, (2, 1, 3, 4), dtype, view)
    apply = VIEW_OPERATIONS[name]
    assert counted("kernels_launched", lambda: rd.eval(apply(rd, x))) == 0
    check(apply(rd, x), apply(np, values), dtype)


@combinations(1, name=list(VIEW_OPERATIONS))
@pytest.mark.usefixtures("fusion")
def test_view_in_the_middle_of_a_chain(rng, name):
    x, values = operand(rng, (2, 1, 3, 4), rd.int32, low=-9, high=9)
    apply = VIEW_OPERATIONS[name]
    check(apply(rd, x * 3 + x[0, 0, 0]) - 1, apply(np, values * 3 + values[0, 0, 0]) - 1)


@combinations(
    2, view=VIEWS, shape=[(-1,), (6, 20), (4, 5, 6), (2, 2, -1, 3), (1, 120, 1)], pending=[False, True]
)
def test_reshape(rng, view, shape, pending):
    x, values = operand(rng, (4, 6, 5), rd.float32, view)
    check(
        rd.reshape((-x).mT if pending else x, shape), np.reshape((-values).mT if pending else values, shape)
    )


def test_reshape_forms():
    x = rd.arange(6)
    assert (
        x.reshape(3, 2).shape == x.reshape((3, -1)).shape == rd.reshape(x, [3, 2], copy=False).shape == (3, 2)
    )
    assert rd.reshape(x[:1], ()).shape == ()
    assert rd.reshape(rd.zeros((0, 4)), (2, 0, 7)).shape == (2, 0, 7)
    with pytest.raises(ValueError, match=r"^reshape: .*copy"):
        rd.reshape(rd.asarray([[1, 2], [3, 4]]).T, 4, copy=False)


@combinations(2, view=VIEWS, dtype=DTYPES)
def test_copies_are_row_major(device, rng, view, dtype):
    x, values = operand(rng, sized(device, simulated=(67, 45), cpu=(515, 259)), dtype, view)
    for result in (rd.contiguous(x), rd.copy(x)):
        assert result.is_contiguous()
        assert result.strides == (x.shape[1], 1)
        check(result, values, dtype)


@combinations(2, dtype=DTYPES, shape=[(131, 136), (3, 72, 77)])
@pytest.mark.usefixtures("fused")
def test_large_transposed_reads_and_writes(rng, dtype, shape):
    (x, values), (y, others) = operand(rng, shape, dtype), operand(rng, shape, dtype, "transposed")
    # One kernel stores `chosen` across the grain of `result`.
    chosen = rd.where(x > y, x, y)
    result = rd.contiguous(chosen.mT)
    check(result, np.maximum(values, others).mT, dtype)
    check(chosen, np.maximum(values, others), dtype)
    y[..., 1:, :] = x[..., :-1, :]
    others[..., 1:, :] = values[..., :-1, :]
    check(y, others, dtype)


@combinations(3, 30, axis=[0, 1, -1, None], dtype=DTYPES, view=VIEWS)
@pytest.mark.usefixtures("fusion")
def test_concat(rng, axis, dtype, view):
    shapes = [tuple(np.insert([3, 5], (axis or 0) % 3, size).tolist()) for size in (2, 0, 1, 17)]
    tensors, arrays = zip(*(operand(rng, shape, dtype, view) for shape in shapes), strict=True)
    check(rd.concat(tensors, axis=axis), np.concat(arrays, axis=axis), dtype)


@combinations(1, axis=[0, 1, 2, -1, -3], count=[1, 3, 70], view=VIEWS)
def test_stack_of_pending_tensors(rng, axis, count, view):
    x, values = operand(rng, (3, 5), rd.int32, view, -9, 9)
    check(rd.stack([x + i for i in range(count)], axis), np.stack([values + i for i in range(count)], axis))


def test_concat_promotes():
    check(rd.concat([rd.ones(1, rd.int8), rd.full(2, 0.5, rd.float16)]), [1, 0.5, 0.5], rd.float16)


def test_broadcast_shapes():
    assert rd.broadcast_shapes((3, 1), (4,), (2, 1, 1)) == (2, 3, 4)


@pytest.mark.usefixtures("fusion")
def test_64_axes(rng):
    shape = (2, 1, 1, 1, 1, 1, 1, 1) * 7 + (1, 1, 1, 1, 1, 2, 1, 3)
    x, values = operand(rng, shape, rd.int32, "transposed", -9, 9)
    result = rd.sum(x * rd.flip(x) + 1, axis=(0, 16, 63))
    check(result, np.sum(values * np.flip(values) + 1, axis=(0, 16, 63)))
    with pytest.raises(ValueError, match="64"):
        rd.expand_dims(x)
    with pytest.raises(ValueError, match="64"):
        rd.zeros((1,) * 65)


def test_many_axes_that_do_not_collapse(rng):
    x, values = operand(rng, (2,) * 11, rd.int32, low=-9, high=9)
    order = rng.permutation(11).tolist()
    check(rd.permute_dims(x, order) - x, np.permute_dims(values, order) - values)
    check(rd.max(x, axis=(0, 2, 4, 6, 8, 10)), np.max(values, axis=(0, 2, 4, 6, 8, 10)))
