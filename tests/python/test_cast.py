"""Casts between every pair of dtypes, bit casts, and 8-bit floats."""

import numpy as np
import pytest
import safetensors.torch
import torch

import raddle as rd
from support import (
    ALL_DTYPES,
    COMPLEXES,
    FLOAT8S,
    VIEWS,
    check,
    combinations,
    counted,
    kernels_for,
    numpy_dtype,
    only_first_on_software,
    operand,
    place,
    rounded,
    run_python,
    sized,
)

NEW_DTYPES = FLOAT8S + COMPLEXES
WITH_BITS = [dtype for dtype in ALL_DTYPES if dtype != rd.bool]


def every_value(dtype):
    return np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype))


@combinations(source=ALL_DTYPES, view=VIEWS, limit=2)
def test_every_pair_of_dtypes(device, rng, source, view):
    x, values = operand(rng, (3, 20), source, view, low=0, high=100)
    targets = [dtype for dtype in ALL_DTYPES if device.supports(dtype)]
    if source in COMPLEXES:
        for target in set(targets) - {rd.bool, *COMPLEXES}:
            with pytest.raises(TypeError, match=f"astype: does not turn {source} into {target}"):
                rd.astype(x, target)
        targets = [dtype for dtype in targets if dtype in (rd.bool, *COMPLEXES)]
    # All at once, so that they share kernels.
    results = [rd.astype(x, target) for target in targets]
    for target, result in zip(targets, results, strict=True):
        check(result, rounded(values, target), target)


@pytest.mark.parametrize("dtype", FLOAT8S)
def test_every_8_bit_float_widens_exactly(device, dtype):
    values = every_value(dtype)
    x = rd.asarray(values)
    assert x.dtype == dtype
    for wide in (np.asarray(rd.astype(x, rd.float32)), np.array(x.tolist(), np.float32)):
        np.testing.assert_array_equal(wide, values.astype(np.float32))
        assert np.signbit(wide[128])
    np.testing.assert_array_equal(np.asarray(rd.flip(x) * 1).astype(np.float32), wide[::-1])
    np.testing.assert_array_equal(np.asarray(rd.flip(x)).view(np.uint8), np.arange(256)[::-1])


@pytest.mark.parametrize("dtype", FLOAT8S)
def test_rounding_to_8_bits_has_the_bits_of_ml_dtypes(device, dtype):
    exact = every_value(dtype)[:128].astype(np.float32)
    exact = exact[np.isfinite(exact)]
    exact = np.append(exact, 2 * exact[-1] - exact[-2])
    ties = (exact[1:] + exact[:-1]) / 2
    beyond = np.array([1e-30, 1e6, 3e38, np.inf], np.float32)
    values = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), beyond])
    values = np.concatenate([values, -values, np.array([np.nan], np.float32)])
    with np.errstate(all="ignore"):
        expected = values.astype(numpy_dtype(dtype))
    np.testing.assert_array_equal(
        np.asarray(rd.astype(rd.asarray(values), dtype)).view(np.uint8), expected.view(np.uint8)
    )
    # A number is rounded on the host.
    sample = slice(None, None, 1 if device.runtime_name == "cpu" else 97)
    filled = [rd.full((), float(value), dtype).item() for value in values[sample]]
    np.testing.assert_array_equal(filled, expected[sample].astype(np.float64))


@pytest.mark.parametrize("dtype", only_first_on_software(FLOAT8S))
def test_a_cast_rounds_inside_a_fused_chain(device, rng, fusion, dtype):
    x, values = operand(rng, (50,), rd.float32)
    check(rd.astype(x, dtype) + x, rounded(values, dtype) + values, rd.float32)


@combinations(dtype=FLOAT8S, view=VIEWS, limit=3)
def test_8_bit_floats_compute_in_float32(device, rng, dtype, view):
    x, a = operand(rng, (5, 300), dtype, view)
    y, b = operand(rng, (300,), dtype)
    check(x * y, a * b, dtype)
    check(rd.exp(x), np.exp(a), dtype, ulps=1)
    check(x < y, a < b, rd.bool)
    check(rd.sum(x, axis=1), a.sum(1), dtype, ulps=1)
    check(rd.max(x, axis=0), a.max(0), dtype)
    check(rd.argmin(x, axis=1), a.argmin(1), rd.int64)
    check(x[rd.asarray([4, 0])], a[[4, 0]], dtype)


@combinations(shape=[(33, 70, 19), (1, 70, 19)], dtype=FLOAT8S)
def test_8_bit_matmul_accumulates_in_float32(device, rng, shape, dtype):
    rows, inner, columns = shape
    x, a = operand(rng, (rows, inner), dtype)
    y, b = operand(rng, (inner, columns), dtype, "transposed")
    check(x @ y, a @ b, dtype, ulps=1)


def test_promotion():
    for a, b, expected in [
        (rd.float8_e4m3fn, rd.float8_e5m2, rd.float32),
        (rd.float8_e4m3fn, rd.bfloat16, rd.bfloat16),
        (rd.float8_e5m2, rd.int64, rd.float8_e5m2),
        (rd.complex64, rd.float16, rd.complex64),
        (rd.complex64, rd.int64, rd.complex64),
        (rd.complex64, rd.float64, rd.complex128),
        (rd.complex64, rd.complex128, rd.complex128),
    ]:
        x, y = (rd.ones(1, dtype, "cpu") for dtype in (a, b))
        assert (x + y).dtype == (y * x).dtype == expected


def random_bytes(rng, shape, dtype):
    return rng.integers(0, 256, (*shape[:-1], shape[-1] * dtype.itemsize), np.uint8).view(numpy_dtype(dtype))


def bytes_of(x):
    return np.ascontiguousarray(x).view(np.uint8)


@pytest.mark.parametrize("source", only_first_on_software(WITH_BITS, 3))
def test_bitcasts_between_equal_sizes_keep_every_bit(device, rng, source):
    values = random_bytes(rng, (3, 200), source)
    x = rd.asarray(values)[:, ::-1]
    targets = [dtype for dtype in WITH_BITS if dtype.itemsize == source.itemsize and device.supports(dtype)]
    for target, result in zip(targets, [rd.bitcast(x, target) for target in targets], strict=True):
        assert result.dtype == target
        np.testing.assert_array_equal(bytes_of(result), bytes_of(values[:, ::-1]))


def test_a_bitcast_fuses_and_sees_a_rounded_value(device, rng, fused):
    x, values = operand(rng, (40,), rd.float16)
    expected = (values * 3).astype(np.float16).view(np.int16) + 1
    assert kernels_for(lambda: rd.bitcast(x * 3, rd.int16) + 1) == 1
    check(rd.bitcast(x * 3, rd.int16) + 1, expected, rd.int16)


@combinations(view=VIEWS[:4] + VIEWS[5:], source=[rd.uint8, rd.int16, rd.int32, rd.uint64], each=2)
def test_bitcasts_between_sizes_scale_the_last_axis(device, rng, view, source):
    values = random_bytes(rng, (3, 16), source)
    x = place(values, source, view)
    for target in (rd.float8_e5m2, rd.bfloat16, rd.uint32, rd.complex64):
        result, expected = rd.bitcast(x, target), values.view(numpy_dtype(target))
        assert (result.shape, result.dtype) == (expected.shape, target)
        np.testing.assert_array_equal(bytes_of(result), bytes_of(expected))
    assert rd.bitcast(x[:0], rd.uint16).shape == (0, 8 * source.itemsize)


def test_a_bitcast_view_shares_memory_and_is_still_a_value(device):
    words = rd.asarray([[1, 2], [3, 4]], rd.uint32) + 0
    rd.eval(words)
    assert counted("kernels_launched", lambda: rd.eval(rd.bitcast(words[1:], rd.uint8))) == 0
    halves = rd.bitcast(words, rd.uint16)
    wide = rd.bitcast(halves, rd.uint64)
    words[0, 0] = 7
    halves[1, 1] = 9
    assert (words.tolist(), halves.tolist()) == ([[7, 2], [3, 4]], [[1, 0, 2, 0], [3, 9, 4, 0]])
    words = halves = None
    assert (wide + 0).tolist() == [[1 + (2 << 32)], [3 + (4 << 32)]]


def test_a_bitcast_view_carries_its_source_s_fault(device):
    with pytest.raises(IndexError, match="out of range"):
        rd.bitcast(rd.ones(4)[rd.asarray([9])], rd.uint8).tolist()


def test_a_bitcast_of_borrowed_memory_is_aligned_and_ordered(cpu):
    memory = np.arange(32, dtype=np.uint8)
    for first in (0, 1):
        window = memory[first : first + 16]
        expected = window.copy().view(np.uint32)
        result = rd.bitcast(rd.from_dlpack(window), rd.uint32) + 0
        memory += 1
        check(result, expected)


def test_bitcast_refusals(cpu):
    with pytest.raises(TypeError, match=r"bitcast: .*bool"):
        rd.bitcast(rd.ones(4, rd.bool), rd.uint8)
    for shape in ((), (2, 3)):
        with pytest.raises(ValueError, match=r"bitcast: .*last axis whose bytes are a multiple of 4"):
            rd.bitcast(rd.ones(shape, rd.uint8), rd.float32)


@pytest.mark.parametrize("dtype", NEW_DTYPES)
def test_a_large_transposed_copy(device, rng, dtype):
    x, values = operand(rng, (130, sized(device, simulated=132, cpu=600)), dtype, "transposed")
    check(x + x, values * 2, dtype)


@pytest.mark.parametrize("dtype", NEW_DTYPES)
def test_dlpack_shares_with_pytorch(rng, dtype):
    source = torch.from_numpy(rng.standard_normal((4, 6))).to(getattr(torch, dtype.name))
    x = rd.from_dlpack(source)
    assert x.dtype == dtype
    back = torch.from_dlpack(-x)
    assert back.dtype == source.dtype
    assert back.tolist() == [[-value for value in row] for row in source.tolist()]


def test_safetensors(tmp_path):
    stored = {str(dtype): torch.tensor([1.5, -6]).to(getattr(torch, dtype.name)) for dtype in NEW_DTYPES[:3]}
    safetensors.torch.save_file(stored, tmp_path / "a.safetensors")
    loaded = rd.load(tmp_path / "a.safetensors", device="cpu")
    assert {name: (str(x.dtype), x.tolist()) for name, x in loaded.items()} == {
        name: (name, [1.5, -6]) for name in stored
    }


def test_8_bit_floats_widen_without_ml_dtypes():
    printed = run_python("""
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy as np
        print(repr(np.asarray(rd.asarray([1.5, 448], rd.float8_e4m3fn, "cpu"))))
    """)
    assert printed == "array([  1.5, 448. ], dtype=float32)"
