import ctypes
import gc
import weakref

import numpy as np
import pytest
import torch

import raddle as rd
from support import DTYPES, check, combinations, draw, operand, run_python

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != rd.bfloat16]
ARRAY_VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "offset": lambda x: x[1:, 1::2],
    "flipped": lambda x: x[::-1, ::-2],
    "scalar": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}


def has_dlpack(device):
    return device.runtime_name in ("cpu", "cuda", "hip")


@pytest.fixture
def real_device(device):
    if not has_dlpack(device):
        pytest.skip(f"DLPack has no name for {device.runtime_name}")
    return device


@pytest.fixture
def cuda(device):
    if device.runtime_name != "cuda":
        pytest.skip("only CUDA has streams in DLPack")
    return device


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@combinations(2, view=list(ARRAY_VIEWS), dtype=NUMPY_DTYPES)
@pytest.mark.usefixtures("cpu")
def test_numpy_round_trip_shares_memory(rng, view, dtype):
    array = ARRAY_VIEWS[view](draw(rng, (4, 6), dtype).astype(dtype.name))
    for source in (array, Legacy(array), array.__dlpack__()):
        x = rd.from_dlpack(source)
        check(x, array, dtype)
        for back in (np.from_dlpack(x), np.from_dlpack(Legacy(x))):
            np.testing.assert_array_equal(back, array, strict=True)
            assert array.size == 0 or back.ctypes.data == array.ctypes.data


@pytest.mark.needs_addresses
@combinations(1, dtype=DTYPES, view=["contiguous", "transposed", "sliced", "broadcast", "misaligned"])
def test_torch_round_trip_shares_memory(real_device, torch_device, rng, dtype, view):
    x, values = operand(rng, (5, 7), dtype, view)
    shared = torch.from_dlpack(x)
    assert (shared.dtype, shared.device) == (getattr(torch, dtype.name), torch_device)
    assert shared.tolist() == values.tolist()
    back = rd.from_dlpack(shared)
    assert (back.device, back.strides) == (real_device, x.strides)
    assert rd.export_memory(back).data == shared.data_ptr() == rd.export_memory(x).data
    check(back, values, dtype)


@pytest.mark.needs_addresses
def test_exported_memory_is_ordered_like_borrowed_memory(real_device, torch_device):
    x = rd.ones(100) * 2
    shared = torch.from_dlpack(x)
    before = x + 1
    shared.fill_(7)
    check(x + 1, np.full(100, 8))
    check(before, np.full(100, 3))
    x *= 2
    rd.eval(x)
    assert shared.eq(7).all()


@pytest.mark.needs_addresses
def test_eval_into_takes_an_array(real_device, torch_device):
    memory = torch.zeros(3, device=torch_device)
    rd.eval_into(rd.arange(3.0) + 1, memory)
    assert memory.tolist() == [1, 2, 3]


@pytest.mark.needs_addresses
def test_asarray_copies_from_torch(real_device, torch_device):
    memory = torch.ones(3, dtype=torch.bfloat16, device=torch_device)
    snapshots = [rd.asarray(memory), rd.asarray(memory, device="cpu"), rd.from_dlpack(memory, copy=True)]
    memory.fill_(5)
    for snapshot in snapshots:
        check(snapshot, [1, 1, 1], rd.bfloat16)


def test_from_dlpack_keeps_the_sources_device_unless_asked(device):
    array = np.arange(3)
    assert rd.from_dlpack(array).device.name == "cpu"
    moved = rd.from_dlpack(array, device=device)
    assert (moved.device, moved.tolist()) == (device, [0, 1, 2])
    if device.name != "cpu":
        with pytest.raises(ValueError, match="copy=False"):
            rd.from_dlpack(array, device=device, copy=False)


def test_any_device_exports_a_copy_to_the_host(device):
    x = rd.arange(3)
    array = np.from_dlpack(x, device="cpu", copy=True)
    array[0] = 9
    assert (array.tolist(), x.tolist()) == ([9, 1, 2], [0, 1, 2])
    if device.name != "cpu":
        with pytest.raises(BufferError, match="copy=False"):
            x.__dlpack__(dl_device=(1, 0), copy=False)


def test_dlpack_names_the_device_or_refuses_it(device, torch_device):
    x = rd.ones(1)
    if has_dlpack(device):
        assert x.__dlpack_device__() == torch.ones(1, device=torch_device).__dlpack_device__()
        return
    for share in (rd.Tensor.__dlpack_device__, rd.Tensor.__dlpack__, torch.from_dlpack, np.from_dlpack):
        with pytest.raises(BufferError, match=f"memory of {device}. Use to_device"):
            share(x)


@pytest.mark.usefixtures("cpu")
def test_read_only_is_kept():
    array = np.ones(3, np.float32)
    array.flags.writeable = False
    x = rd.from_dlpack(array)
    assert not np.from_dlpack(x).flags.writeable
    assert not np.shares_memory(np.from_dlpack(Legacy(x)), array)
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__(copy=False)
    with pytest.raises(ValueError, match="read-only"):
        rd.eval_into(x * 2, x)


def test_byte_offset():
    array = np.arange(6, dtype=np.int32)
    capsule = array[:4].__dlpack__()
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    byte_offset_field = 40
    ctypes.c_uint64.from_address(address + byte_offset_field).value = 8
    assert rd.from_dlpack(capsule).tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("keywords", [{}, {"max_version": (1, 0)}], ids=["legacy", "versioned"])
def test_the_producer_is_released_once_by_whoever_holds_it_last(keywords):
    array = np.ones(3)
    alive = weakref.ref(array)
    capsule = array.__dlpack__(**keywords)
    unused = rd.from_dlpack(capsule).__dlpack__(**keywords)
    with pytest.raises(ValueError, match="used already"):
        rd.from_dlpack(capsule)
    del array, capsule
    gc.collect()
    assert alive() is not None
    del unused
    rd.synchronize()
    assert alive() is None


def test_what_cannot_be_shared_is_refused():
    with pytest.raises(TypeError, match="asarray"):
        rd.from_dlpack([1, 2])
    with pytest.raises(TypeError, match="no dtype"):
        rd.from_dlpack(torch.zeros(2, dtype=torch.float8_e4m3fnuz))
    with pytest.raises(ValueError, match="stream"):
        rd.ones(1, device="cpu").__dlpack__(stream=5)


def test_a_process_exits_cleanly_while_memory_is_shared():
    source = """
        import numpy as np
        borrowed = rd.from_dlpack(np.ones(9), constant=True)
        pending = rd.from_dlpack(np.ones(9), constant=True) * 2
        exported, capsule = np.from_dlpack(rd.ones(9) * 2), borrowed.__dlpack__()
        print(exported[0])
    """
    assert run_python(source, RADDLE_DEVICE="cpu") == "2.0"


def slow_chain(x):
    for _ in range(8):
        x = x @ x / len(x)
    return x + 1


@pytest.mark.needs_addresses
@pytest.mark.parametrize("side_stream", [False, True])
def test_streams_are_ordered_both_ways(cuda, side_stream):
    side = 2048
    stream = torch.cuda.Stream(cuda.name) if side_stream else torch.cuda.default_stream(cuda.name)
    with torch.cuda.stream(stream), rd.Stream(cuda):
        # The first round compiles, which would hide a missing wait.
        for value in (0.0, 1.0):
            assert torch.from_dlpack(slow_chain(rd.full((side, side), value))).eq(value + 1).all()
            produced = slow_chain(torch.full((side, side), value, device=cuda.name))
            assert rd.all(rd.from_dlpack(produced) == value + 1)
