"""Moves between devices, what a device refuses, and work that is larger than its limits."""

import gc

import numpy as np
import pytest
import safetensors.numpy

import raddle as rd
from support import DTYPES, check, combinations, counted, device_names, is_simulated, operand

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("target", dict.fromkeys([*device_names(), "cpu", "interpreter", "interpreter:1"]))
def test_tensors_move_between_any_two_devices(device, rng, target):
    target = rd.Device(target)
    for dtype in DTYPES:
        if not device.supports(dtype):
            continue
        # Odd sizes and offsets leave narrow elements in the middle of a word.
        x, values = operand(rng, (5, 7), dtype, "misaligned")
        if not target.supports(dtype):
            with pytest.raises(TypeError, match=f"^to_device: {target} has no {dtype}"):
                x.to_device(target)
            continue
        for part in (np.s_[...], np.s_[1, 2], np.s_[:0]):
            there = x[part].to_device(target)
            assert there.device == rd.asarray(there).device == target
            check(there, values[part], dtype)
            check(there.to_device(device), values[part], dtype)
    x, values = operand(rng, (5, 7), rd.float32, "sliced")
    there = (x * 2).T.to_device(target)
    check(rd.asarray(there + there, device=device), values.T * 4)


def test_a_failed_result_does_not_move():
    with pytest.raises(IndexError, match=r"^take: "):
        rd.arange(4)[[4]].to_device("interpreter:1").to_device("cpu")


def test_copied_bytes_are_counted():
    values = np.ones(1000, np.float32)
    x = rd.asarray(values)
    assert counted("bytes_copied", lambda: rd.asarray(values)) == 4000
    assert counted("bytes_copied", lambda: np.asarray(x[:10])) == 40
    assert counted("bytes_copied", lambda: rd.eval(x * 2)) == 0


def load_float64(folder):
    safetensors.numpy.save_file({"x": np.ones(3)}, folder / "x.safetensors")
    return rd.load(folder, device=rd.default_device())["x"]


FLOAT64_SOURCES = {
    "ones": lambda _: rd.ones(3, rd.float64),
    "asarray": lambda _: rd.asarray(np.ones(3)),
    "astype": lambda _: rd.astype(rd.ones(3), rd.float64),
    "arange": lambda _: rd.arange(3, dtype=rd.float64) * 0 + 1,
    "linspace": lambda _: rd.linspace(1, 1, 3, dtype=rd.float64),
    "load": load_float64,
}


@pytest.mark.parametrize("name", FLOAT64_SOURCES)
def test_float64_works_or_is_refused_by_name(device, tmp_path, name):
    assert device.info().dtypes == [dtype for dtype in rd.DType if device.supports(dtype)]
    if device.supports(rd.float64):
        check(FLOAT64_SOURCES[name](tmp_path), np.ones(3), rd.float64)
        return
    with pytest.raises(TypeError, match=f"^{name}: .*{device} has no float64"):
        FLOAT64_SOURCES[name](tmp_path)


def test_host_float64_is_converted_on_the_way():
    x = rd.asarray(np.array([0.1, 0.2]), rd.float32)
    x[1:] = np.array([0.3])
    check(x, [0.1, 0.3], rd.float32)
    assert x.tolist() == np.float32([0.1, 0.3]).tolist()


def test_addresses_are_given_or_refused_by_name(device):
    x = rd.arange(3)
    if device.info().has_addresses:
        exported = rd.export_memory(x)
        check(rd.borrow(exported.data, 3, rd.int64, device, owner=exported), [0, 1, 2])
        return
    with pytest.raises(ValueError, match=f"^export_memory: the memory of {device} has no addresses"):
        rd.export_memory(x)
    with pytest.raises(ValueError, match=f"^borrow: the memory of {device} has no addresses"):
        rd.borrow(np.zeros(3).ctypes.data, 3, rd.int64, device)


def test_a_tensor_past_the_largest_buffer_is_refused_by_name(device):
    largest = device.info().max_buffer_bytes
    with pytest.raises(MemoryError, match=f"^empty: .*largest buffer of {device}, {largest} bytes"):
        rd.empty(largest + 1, rd.int8)


def test_memory_limit_and_trim(device):
    gc.collect()
    rd.eval(rd.asarray(np.zeros(1 << 20, np.uint8)))
    rd.synchronize()
    assert rd.stats()["bytes_cached"] > 0
    rd.trim()
    assert rd.stats()["bytes_cached"] == 0
    rd.set_memory_limit(device, rd.stats()["bytes_in_use"] + (8 << 20))
    try:
        with pytest.raises(MemoryError):
            np.asarray(rd.arange(4 << 20) * 2)
        check(rd.arange(4) * 2, [0, 2, 4, 6])
    finally:
        rd.set_memory_limit(device, 0)


def test_trim_frees_cached_tables(cpu):
    x = rd.asarray(np.ones(10007, np.complex64))
    gc.collect()
    rd.synchronize()
    rd.trim()
    before = rd.stats()["bytes_in_use"]
    for _ in range(2):
        assert rd.fft.fft(x)[0].item() == pytest.approx(10007, rel=1e-5)
        assert rd.stats()["bytes_in_use"] > before + 8 * 10007
        rd.trim()
        assert rd.stats()["bytes_in_use"] == before


def test_a_table_that_failed_is_made_again(cpu):
    x = rd.random.normal((4096,))
    front = rd.audio.FrontEnd(n_fft=2048, win_length=999, hop_length=1024, n_mels=4)
    rd.eval(x)
    gc.collect()
    rd.trim()
    # A short window is padded on the device, so it fails only after it was cached.
    features = rd.audio.log_mel(x, front)
    rd.set_memory_limit(cpu, rd.stats()["bytes_in_use"] + 1)
    try:
        with pytest.raises(MemoryError):
            np.asarray(features)
    finally:
        rd.set_memory_limit(cpu, 0)
    assert np.isfinite(rd.audio.log_mel(x, front)).all()


MANY_INPUTS = {
    "map": lambda xp, xs: sum(x * (i + 1) for i, x in enumerate(xs)),
    "reduction": lambda xp, xs: xp.max(sum(xs), axis=1, keepdims=True) - xs[0],
    "epilogue": lambda xp, xs: sum(xs[2:], xs[0] @ xs[1]),
    "gathers": lambda xp, xs: sum(xp.take(x, xp.arange(8) * 3 % 8, axis=0) for x in xs),
}


@combinations(name=list(MANY_INPUTS))
@pytest.mark.usefixtures("fused")
def test_more_inputs_than_bindings(device, rng, name):
    count = min(device.info().max_bindings, 32) + 3
    arrays = rng.integers(-3, 4, (count, 8, 8)).astype(np.float32)
    check(MANY_INPUTS[name](rd, [rd.asarray(array) for array in arrays]), MANY_INPUTS[name](np, list(arrays)))


@pytest.mark.usefixtures("fused")
def test_more_outputs_than_bindings(device):
    chain = [rd.asarray(np.arange(9, dtype=np.int32))]
    for _ in range(min(device.info().max_bindings, 32) + 3):
        chain.append(chain[-1] + 1)
    for i, x in enumerate(chain):
        check(x, np.arange(9) + i)


def test_more_rows_and_batches_than_a_grid_axis(device):
    if is_simulated(device):
        pytest.skip("the interpreter would take minutes for this many workgroups")
    count = 70_000
    numbers = np.arange(count, dtype=np.float32)[:, None, None]
    values = numbers * np.eye(2, dtype=np.float32)
    x, ones = rd.asarray(values), rd.ones((count, 2, 2))
    check(x @ ones, values @ np.ones((2, 2)))
    mixed = rd.nn.attention(ones[:, None], ones[:, None], x[:, None])
    check(mixed[:, 0], np.broadcast_to(numbers / 2, values.shape), ulps=4)


def test_a_tensor_larger_than_one_binding(device):
    info = device.info()
    window = info.max_binding_bytes // 4
    # Where one binding shows the largest buffer there is no seam, and the same steps run on a small tensor.
    has_seam = info.max_binding_bytes + (64 << 10) <= info.max_buffer_bytes
    if has_seam and is_simulated(device):
        pytest.skip("the interpreter would take minutes for this many elements")
    rows = (window if has_seam else 1 << 16) // 1024 + 8
    x = rd.reshape(rd.arange(rows * 1024, dtype=rd.int32), (rows, 1024)) ^ 1
    rd.eval(x)

    def expected(positions):
        return (np.asarray(positions)[:, None] * 1024 + np.arange(1024)) ^ 1

    seam = np.arange(rows - 12, rows)
    check(x[-12:], expected(seam))
    check(rd.flip(x[-12:], 0) + x[:12], expected(seam[::-1]) + expected(range(12)))
    check(x[[0, -1, rows - 9, rows - 8]], expected([0, rows - 1, rows - 9, rows - 8]))
    check(rd.max(x, 1), np.arange(rows) * 1024 + 1023)
    assert rd.argmax(x).item() == rows * 1024 - 2
    weights = np.arange(3 * 1024, dtype=np.int32).reshape(1024, 3) % 5
    check(x[-12:] @ rd.asarray(weights), (expected(seam) @ weights).astype(np.int32))
    x[-10:-6] = -1
    check(x[-12:], np.where(np.isin(seam, seam[2:6])[:, None], -1, expected(seam)))
    del x
    rd.trim()
