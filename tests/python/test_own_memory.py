"""Borrowing the caller's memory, and computing into it."""

import gc
import weakref

import numpy as np
import pytest
import torch

import raddle as rd
from support import FLOATS, check, combinations, counted, operand, sized

pytestmark = [pytest.mark.usefixtures("torch_device"), pytest.mark.needs_addresses]


def borrow(memory, **options):
    dtype = rd.DType[str(memory.dtype).removeprefix("torch.")]
    return rd.borrow(
        memory.data_ptr(),
        memory.shape,
        dtype,
        rd.default_device(),
        strides=memory.stride(),
        owner=memory,
        **options,
    )


def test_a_product_of_the_callers_arrays(torch_device):
    a, b, product = (
        torch.tensor(v, device=torch_device) for v in ([1.0, 2, 3, 4], [5.0, 6, 7, 8], [0.0] * 4)
    )
    rd.eval_into(borrow(a.view(2, 2)) @ borrow(b.view(2, 2)), borrow(product.view(2, 2)))
    assert product.tolist() == [19, 22, 43, 50]


def test_scaling_in_place_on_the_callers_stream(torch_device):
    memory = torch.empty(4, device=torch_device).fill_(2)
    x = borrow(memory)
    rd.eval_into(x * 3, x)
    assert memory.tolist() == [6, 6, 6, 6]


READERS = {
    "elementwise": lambda xp, x: x + 1,
    "view": lambda xp, x: x.T[1:] * 2,
    "sum": lambda xp, x: xp.sum(x, axis=0),
    "matmul": lambda xp, x: x @ x,
    "copy": lambda xp, x: xp.copy(x),
    "astype": lambda xp, x: xp.astype(x, x.dtype),
    "concat": lambda xp, x: xp.concat([x, x]),
    "take": lambda xp, x: x[[1, 0]],
}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.usefixtures("fusion")
def test_an_operation_comes_before_the_callers_next_write(torch_device, name):
    memory = torch.ones((8, 8), device=torch_device)
    x = borrow(memory)
    before = READERS[name](rd, x)
    memory.fill_(3)
    after = READERS[name](rd, x)
    memory.fill_(5)
    check(before, READERS[name](np, np.ones((8, 8))))
    check(after, READERS[name](np, np.full((8, 8), 3)))


@pytest.mark.usefixtures("fused")
def test_constant_memory_waits_and_fuses(torch_device):
    x = borrow(torch.ones(64, device=torch_device), constant=True)
    rd.eval(x * 2 + x)
    assert counted("kernels_launched", lambda: rd.eval(x * 2 + x)) == 1


@pytest.mark.parametrize("constant", [False, True])
def test_borrowed_memory_is_never_written_or_reused(torch_device, constant):
    memory = torch.ones(4096, device=torch_device)
    x = borrow(memory, constant=constant)
    x[0] = 5
    y = borrow(memory, constant=constant)
    y *= 2
    z = borrow(memory, constant=constant) + 2
    assert (x[0].item(), y[0].item(), z[0].item()) == (5, 2, 3)
    assert memory.eq(1).all()


def test_the_owner_lives_as_long_as_it_is_needed(torch_device):
    memory = torch.ones(64, device=torch_device)
    alive = weakref.ref(memory)
    pending = borrow(memory, constant=True)[1:] * 2
    del memory
    check(pending, np.full(63, 2))
    view = borrow(held := torch.ones(4, device=torch_device))[1:]
    still_alive = weakref.ref(held)
    del held
    gc.collect()
    rd.synchronize()
    assert alive() is None
    assert still_alive() is not None
    del view
    rd.synchronize()
    assert still_alive() is None


# Each gives a result of the shape of `x`, which is square.
PRODUCERS = {
    "copy": lambda x: x,
    "chain": lambda x: x * 2 + x.T,
    "broadcast": lambda x: rd.sum(x, 0),
    "constant": lambda x: rd.ones((), x.dtype),
    "softmax": lambda x: rd.nn.softmax(x),
    "matmul": lambda x: x @ x.T,
    "epilogue": lambda x: rd.nn.relu(x @ x + x),
    "take": lambda x: x[rd.flip(rd.arange(len(x)))],
    "attention": lambda x: rd.nn.attention(*[x[None, None]] * 3)[0, 0],
}
WINDOWS = {
    "contiguous": lambda memory, n: memory.view(-1)[64 : 64 + n * n].view(n, n),
    "misaligned": lambda memory, n: memory.view(-1)[1 : 1 + n * n].view(n, n),
    "padded": lambda memory, n: memory[1 : n + 1, 8 : n + 8],
    "transposed": lambda memory, n: memory[1 : n + 1, 3 : n + 3].T,
    "strided": lambda memory, n: memory[1 : n + 1, 1 : 2 * n : 2],
}


@combinations(3, name=list(PRODUCERS), window=list(WINDOWS), dtype=FLOATS, side=[37, 72])
def test_eval_into_writes_every_element_and_no_other(torch_device, rng, name, window, dtype, side):
    x, _ = operand(rng, (side, side), dtype)
    memory = torch.full(
        (side + 2, 2 * side + 16), -77.0, dtype=getattr(torch, dtype.name), device=torch_device
    )
    destination = WINDOWS[window](memory, side).fill_(torch.nan)
    rd.eval_into(PRODUCERS[name](x), borrow(destination))
    written = destination.double().cpu().numpy().copy()
    assert not np.isnan(written).any()
    check(rd.broadcast_to(PRODUCERS[name](x), x.shape), written, ulps=16, scale=8)
    destination.fill_(-77)
    assert memory.eq(-77).all()


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.usefixtures("fusion")
def test_eval_into_memory_that_the_value_reads(device, torch_device, constant):
    side = sized(device, simulated=40, cpu=300)
    memory = torch.arange(side * side, device=torch_device).view(side, side) % 7
    values = memory.cpu().numpy().copy()
    source, destination = borrow(memory, constant=constant), borrow(memory)
    rd.eval_into(source.T + 1, destination)
    rd.eval_into(destination[:-1], destination[1:])
    expected = values.T + 1
    expected[1:] = expected[:-1].copy()
    np.testing.assert_array_equal(memory.cpu(), expected)


def test_a_value_does_not_follow_its_destination(torch_device):
    memory = torch.zeros(4, device=torch_device)
    value = rd.arange(4.0) * 2
    rd.eval_into(value, borrow(memory))
    memory.fill_(9)
    check(value, [0, 2, 4, 6])


@pytest.mark.usefixtures("fused")
def test_eval_into_needs_no_copy(torch_device):
    x, destination = rd.asarray(np.ones(4096, np.float32)), borrow(torch.empty(4096, device=torch_device))
    rd.eval_into(x * 2 + 1, destination)
    assert counted("kernels_launched", lambda: rd.eval_into(x * 2 + 1, destination)) == 1


def test_eval_into_refuses_what_it_must_not_write(torch_device):
    memory, value = torch.zeros(4, device=torch_device), rd.ones(4)
    for destination in (
        rd.zeros(4),
        borrow(memory, read_only=True),
        borrow(memory[:3]),
        borrow(memory[:1].expand(4)),
    ):
        with pytest.raises(ValueError, match=r"^eval_into: "):
            rd.eval_into(value, destination)
    with pytest.raises(TypeError, match=r"^eval_into: "):
        rd.eval_into(rd.ones(4, rd.int32), borrow(memory))
    assert memory.tolist() == [0] * 4


def test_borrow_checks_its_arguments(device, torch_device):
    memory = torch.zeros(4, device=torch_device)
    for address, strides in [(0, None), (memory.data_ptr() + 1, None), (memory.data_ptr(), (1, 1))]:
        with pytest.raises(ValueError, match=r"^borrow: "):
            rd.borrow(address, 2, rd.float32, device, strides=strides)


def test_exported_memory_outlives_its_tensor(device):
    exported = rd.export_memory(rd.arange(1000) * 2)
    assert not exported.read_only
    rd.eval(*[rd.arange(1000) + 1 for _ in range(4)])
    check(rd.borrow(exported.data, 1000, rd.int64, device, owner=exported), np.arange(1000) * 2)
