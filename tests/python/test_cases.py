"""Faults that users of tensor libraries have met: each small, large, through views and in each dtype."""

import math
import struct
import threading

import numpy as np
import pytest

import raddle as rd
from support import (
    FLOATS,
    SIGNED,
    check,
    combinations,
    counted,
    only_first_on_software,
    place,
    rounded,
    run_python,
    sized,
)

pytestmark = pytest.mark.usefixtures("device")

FORMS = [
    (1, "contiguous"),
    (1, "sliced"),
    ("many", "contiguous"),
    ("many", "transposed"),
    ("many", "flipped"),
]


class Rows:
    """Repeats a case along a new first axis, in one dtype and layout."""

    def __init__(self, count, view, dtype):
        self.count, self.view, self.dtype = count, view, dtype

    def repeated(self, values):
        return np.broadcast_to(values, (self.count, *np.shape(values)))

    def __call__(self, values, dtype=None):
        return place(self.repeated(values), dtype or self.dtype, self.view)

    def check(self, result, expected, **tolerance):
        __tracebackhide__ = True
        check(result, self.repeated(expected), **tolerance)


@pytest.fixture
def rows(device, fusion, form, dtype):
    count, view = form
    return Rows(sized(device, simulated=70, cpu=3001) if count == "many" else count, view, dtype)


each_float = combinations(1, dtype=FLOATS, form=FORMS)


@each_float
def test_fused_reduction_over_a_view(rows):
    t = rows([[1, 2, 3], [3, 6, 9]]).mT
    rows.check(rd.mean((t - rd.mean(t, -1, keepdims=True)) ** 2, -1), [1, 4, 9], ulps=1)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.usefixtures("fusion")
def test_a_write_overlaps_its_source(device, large):
    count = sized(device, simulated=20_000, cpu=2_000_000) if large else 5
    x = rd.arange(count)
    x[1:] = x[:-1]
    check(x, np.maximum(np.arange(count) - 1, 0))
    x[:-1] = x[1:] + 0
    check(x, np.minimum(np.arange(count), count - 2))


@each_float
def test_a_write_overlaps_its_source_through_a_view(rows):
    x = rows([0, 1, 2, 3, 4])
    x[:, 1:] = x[:, :-1]
    rows.check(x, [0, 0, 1, 2, 3])
    x[...] = x[:, ::-1] * 2
    rows.check(x, [6, 4, 2, 0, 0])


@each_float
def test_more_inputs_than_bindings(rows):
    stored = [rows([i, i]) for i in range(40)]
    rows.check(sum(rd.astype(x, rd.float32) for x in stored), [780, 780])


@pytest.mark.usefixtures("fusion")
def test_hundreds_of_inputs():
    check(sum(rd.asarray([i, i]) for i in range(700)), [244_650, 244_650])


@each_float
def test_a_constant_keeps_its_bits(rows):
    rows.check(rows([1]) * (1 / 3), [1 / 3])
    assert np.asarray(rd.ones(1) * np.float32(1 / 3)).view(np.uint32) == 0x3EAAAAAB


@each_float
def test_empty_contraction(rows):
    rows.check(rows(np.ones((2, 0))) @ rows(np.ones((0, 2))) + 1, np.ones((2, 2)))
    check(rd.ones((2, 0), rows.dtype) @ rd.ones((0, 2), rows.dtype), np.zeros((2, 2)))
    rows.check(rows(np.ones((0, 3))) @ rows(np.ones((3, 2))), np.zeros((0, 2)))


@pytest.mark.full
@pytest.mark.usefixtures("fusion")
def test_more_than_2_to_the_31_elements(device):
    if device.info().max_buffer_bytes < 2**31 + 8:
        with pytest.raises(MemoryError, match=f"^zeros: .*largest buffer of {device}"):
            rd.zeros(2**31 + 8, rd.int8)
        return
    x = rd.zeros(2**31 + 8, rd.int8)
    x[-1] = 5
    assert rd.argmax(x).item() == 2_147_483_655
    assert rd.argmax(rd.flip(x)[1:] + x[1:]).item() == 2_147_483_654
    assert x[[-1, 2**31]].tolist() == [5, 0]
    del x
    rd.trim()


@combinations(1, dtype=[rd.int64, *FLOATS], view=["contiguous", "transposed", "sliced"])
@pytest.mark.usefixtures("fusion")
def test_grid_limits(dtype, view):
    table = np.arange(6).reshape(3, 2)
    picked = place(table, dtype, view)[rd.arange(65_537) % 3]
    assert picked[-1].tolist() == [2, 3]
    check(picked, table[np.arange(65_537) % 3], dtype)


@each_float
def test_nan_in_reductions(rows):
    x = rows([2, math.nan, 7])
    rows.check(rd.max(x, -1), math.nan)
    rows.check(rd.argmax(x, -1), 1)
    check(rd.max(x), math.nan)
    check(rd.argmax(x), 1)


@each_float
def test_a_fully_masked_row(rows):
    zeros = rows([[[0], [0]]])
    mask = rd.asarray([[True, True], [False, False]])
    rows.check(rd.nn.attention(zeros, zeros, rows([[[2], [4]]]), mask=mask), [[[3], [0]]])


@each_float
def test_narrow_accumulators(rows):
    rows.check(rd.mean(rows(np.full(1000, 100)), -1), 100, ulps=1)
    check(rd.mean(rd.full(1000, 100, rd.float16)), 100)


@each_float
def test_cancellation(rows):
    # The largest mean whose neighbours the dtype can still tell apart.
    middle = {rd.float16: 2000, rd.bfloat16: 250}.get(rows.dtype, 10_000)
    expected = np.array([-1, 0, 1]) / math.sqrt(2 / 3 + 1e-5)
    rows.check(rd.nn.layer_norm(rows([middle - 1, middle, middle + 1])), expected, ulps=8, scale=1)


@combinations(1, dtype=SIGNED + FLOATS, form=FORMS)
def test_signed_division(rows):
    a, b = rows([-9, 9]), rows([4, -4])
    rows.check(a // b, [-3, -3])
    rows.check(a % b, [3, -3])


@each_float
def test_casts_out_of_range(rows):
    rows.check(rd.astype(rows([260, -3, math.nan]), rd.uint8), [255, 0, 0])


@each_float
def test_overflow_inside_a_function(rows):
    result = rd.nn.gelu(rows([-20, 20]), approximate="tanh")
    rows.check(result, [0, 20], ulps=1, scale=1e-30)
    assert np.signbit(rounded(result, rd.float64)[:, 0]).all()
    rows.check(rd.tanh(rows([100, -100])), [1, -1])


@pytest.mark.parametrize("fuse", only_first_on_software([1, 0]))
def test_tuning_does_not_repeat_a_write(device, tmp_path, fuse):
    dtypes = [dtype.name for dtype in FLOATS if device.supports(dtype)][: sized(device, simulated=2, cpu=4)]
    source = f"""
        for dtype in map(rd.DType.__getitem__, {dtypes}):
            x = rd.ones(3, dtype)
            x *= 2
            assert x.tolist() == [2, 2, 2]
            side = {sized(device, simulated=64, software=128, cpu=512)}
            y, identity = rd.ones((side, side), dtype), rd.eye(side, dtype=dtype)
            rd.eval(y, identity)
            y *= 2
            rd.eval(y)
            y[1:] += identity[1:] @ identity
            print(rd.sum(y, dtype=rd.int64).item() - 2 * side * side - side)
    """
    printed = run_python(source, RADDLE_DEVICE=device, RADDLE_CACHE_DIR=tmp_path, RADDLE_FUSION=fuse)
    assert printed.split() == ["-1"] * len(dtypes)


@each_float
def test_a_pending_tensor_shared_by_threads(device, rows):
    x = rows([0, 1, 2, 3]) + 0
    rounds = sized(device, simulated=2, cpu=10)
    start, results = threading.Barrier(8), {}

    def work(i):
        start.wait()
        results[i] = [rd.sum(x * i, -1).tolist() for _ in range(rounds)]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {i: [[6 * i] * rows.count] * rounds for i in range(8)}


@pytest.mark.full_on_software
@pytest.mark.usefixtures("fusion")
def test_no_kernel_for_every_shape(device):
    step = sized(device, simulated=37, cpu=1)

    def sweep(sizes):
        for n in sizes:
            assert rd.sum(rd.ones(n) * 2).item() == 2 * n

    assert counted("kernels_compiled", lambda: sweep(range(1, 2500, step))) <= 60
    before = rd.stats()
    assert counted("kernels_compiled", lambda: sweep(range(2500, 5001, step))) <= 15
    after = rd.stats()
    assert after["bytes_in_use"] <= before["bytes_in_use"]
    assert after["bytes_cached"] - before["bytes_cached"] <= 4 << 20


@combinations(2, dtype=FLOATS, remainder=[2, 1], count=[1, 5000])
@pytest.mark.usefixtures("fusion")
def test_unaligned_file_data(tmp_path, dtype, remainder, count):
    values = np.tile([1.5, -2], count)
    data = np.asarray(place(values, dtype)).tobytes()
    code = {rd.float32: "F32", rd.float16: "F16", rd.bfloat16: "BF16", rd.float64: "F64"}[dtype]
    header = f'{{"x":{{"dtype":"{code}","shape":[{values.size}],"data_offsets":[0,{len(data)}]}}}}'.encode()
    header += b" " * ((remainder - len(header)) % 4)
    path = tmp_path / "x.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)
    x = rd.load(path)["x"]
    check(x, values, dtype)
    check(x[::-1] * 2, values[::-1] * 2, dtype)
