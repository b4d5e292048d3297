"""Tensors are values, whenever their work runs."""

import copy

import numpy as np
import pytest

import raddle as rd
from support import check, extra_peak_bytes, sized

pytestmark = pytest.mark.usefixtures("device", "fusion")


@pytest.fixture(params=["stored", "pending"])
def make(request):
    """Makes [[0, 1, 2], [3, 4, 5]], with no other handle to it."""
    if request.param == "stored":
        return lambda: rd.asarray([[0, 1, 2], [3, 4, 5]])
    return lambda: rd.reshape(rd.arange(1, 7), (2, 3)) - 1


def test_a_write_to_a_view_leaves_its_base(make):
    x = make()
    y = x[0]
    y[1] = 9
    check(y, [0, 9, 2])
    check(x, [[0, 1, 2], [3, 4, 5]])


def test_a_write_to_a_base_leaves_its_views_and_copies(make):
    x = make()
    others = [x.T.T, rd.asarray(x), copy.copy(x), copy.deepcopy(x), x.to_device(x.device)]
    x[0] = 9
    check(x, [[9, 9, 9], [3, 4, 5]])
    for other in others:
        check(other, [[0, 1, 2], [3, 4, 5]])


def test_a_write_that_would_be_lost_raises(make):
    x = make()
    with pytest.raises(TypeError, match=r"x\[0, 1\] = 5"):
        x[0][1] = 5
    with pytest.raises(TypeError, match="lost"):
        x.T[0] += 5
    holder = {"x": x}
    del x
    holder["x"][0, 1] = 5
    check(holder["x"], [[0, 5, 2], [3, 4, 5]])


def test_queued_readers_run_before_a_write(make):
    x = make()
    sums = []
    for i in range(3):
        sums.append(rd.sum(x))
        x[:, i] = 0
    check(x, np.zeros((2, 3)))
    assert [total.item() for total in sums] == [15, 12, 7]


def test_a_write_to_a_broadcast_changes_one_element():
    x = rd.broadcast_to(rd.asarray([1, 2]), (2, 2))
    x[0, 0] = 9
    check(x, [[9, 2], [1, 2]])


def test_a_tensor_written_from_its_own_transpose(device):
    side = sized(device, simulated=40, cpu=600)
    values = np.arange(side * side, dtype=np.int32).reshape(side, side)
    x = rd.asarray(values)
    x[...] = x.T
    x += x.T * 2
    check(x, values.T + 2 * values)


def test_a_dead_operand_is_not_overwritten_while_it_is_read(device):
    values = np.arange(sized(device, simulated=5000, cpu=500_000), dtype=np.int32)
    x = rd.asarray(values)
    x = x + rd.flip(x) * 2 + x[0] + x[-1]
    check(x, values + values[::-1] * 2 + values[-1])


def test_asarray_takes_a_snapshot():
    values = np.ones(1000, np.float32)
    x = rd.asarray(values)
    y = x * 2
    values[:] = 7
    np.asarray(x)[:] = 8
    check(y, np.full(1000, 2))
    check(x, np.ones(1000))


def test_a_write_reuses_memory_that_nothing_else_holds():
    x = rd.asarray(np.zeros((256, 256), np.float32))

    def write():
        total = rd.sum(x[:4])
        x[3] = 1
        x[4:6] += 2
        rd.eval(x, total)

    write()
    assert extra_peak_bytes(write) < x.size
    held = x[0]
    assert extra_peak_bytes(write) >= 4 * x.size
    check(held, np.zeros(256))
