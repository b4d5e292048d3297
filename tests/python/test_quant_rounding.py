"""`linear` with `allow_rounding`: the CPU's integer products of GGUF's blocks."""

import itertools
from pathlib import Path

import gguf
import numpy as np
import pytest

import raddle as rd
from quant_support import FACTORS, ggml_type, random_blocks, random_packed
from support import check, combinations, kernels_for, operand, place, run_python


def linear(x, q, bias=None):
    return rd.nn.linear(x, q, bias, allow_rounding=True)


def on_the_grid(rng, shape):
    """Floats that rounding leaves alone: each 4 reach 127 steps, and each 32 share a step."""
    steps = rng.integers(-127, 128, (*shape[:-1], shape[-1] // 4, 4))
    np.put_along_axis(steps, rng.integers(4, size=(*steps.shape[:-1], 1)), rng.choice([-127, 127]), -1)
    return steps.reshape(shape) * np.repeat(
        2.0 ** rng.integers(-9, -5, (*shape[:-1], shape[-1] // 32)), 32, -1
    )


def check_exact(result, x, w, dtype=rd.float32):
    scale = (np.abs(x) @ np.abs(w).T).max() / (1 if dtype == rd.float32 else np.sqrt(x.shape[-1]))
    check(result, x @ w.T.astype(np.float64), dtype, ulps=4, scale=scale)


def check_every_kernel():
    """The sizes end inside vectors, tiles, panels and parts of k."""
    rng = np.random.default_rng(0)
    for name in FACTORS:
        block, _ = gguf.GGML_QUANT_SIZES[ggml_type(name)]
        depths = (32, 576, 1120) if block == 32 else (256, 1280)
        for k, (m, n) in itertools.product(depths, [(1, 203), (4, 1), (17, 7), (70, 203)]):
            q, w = random_packed(rng, name, (n, k))
            x = on_the_grid(rng, (m, k))
            check_exact(linear(place(x, rd.float32), q), x, w)
        # The extreme codes by the extreme steps would saturate sums of 16 bits.
        for byte, m in itertools.product([0x7F, 0x80, 0xFF], [2, 20]):
            data = np.full_like(random_blocks(rng, name, (1, 256)), byte).reshape(256 // block, -1)
            for at in FACTORS[name]:
                data[:, at : at + 2] = np.float16([0.25]).view(np.uint8)
            data = data.reshape(1, -1)
            x = np.resize([127.0, -127.0], (m, 1)).repeat(256, 1)
            result = linear(place(x, rd.float32), rd.quant.from_packed(rd.asarray(data), name))
            check_exact(result, x, gguf.dequantize(data, ggml_type(name)))


@pytest.mark.parametrize("instructions", ["avx512", "avx2", "baseline"])
def test_each_instruction_set_multiplies_exactly(instructions):
    source = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        import test_quant_rounding
        test_quant_rounding.check_every_kernel()
    """
    run_python(source, RADDLE_DEVICE="cpu", RADDLE_CPU_ISA=instructions)


@combinations(
    name=list(FACTORS),
    leading=[(), (2, 3), (3, 11), (1100,)],
    dtype=[rd.float32, rd.bfloat16, rd.float16],
    view=["contiguous", "sliced", "misaligned"],
)
def test_any_input(cpu, rng, name, leading, dtype, view):
    q, w = random_packed(rng, name, (37, 768), view=view)
    x = on_the_grid(rng, (*leading, 768))
    check_exact(linear(place(x, dtype, view), q), x, w, dtype)


@pytest.mark.parametrize("rows", [4, 40])
@pytest.mark.parametrize("name", FACTORS)
def test_the_error_is_no_larger_than_that_of_ggufs_own_rounding(cpu, rng, name, rows):
    q, w = random_packed(rng, name, (512, 2048))
    x, values = operand(rng, (rows, 2048), rd.float32)
    kind = ggml_type("q8_0")
    theirs = gguf.dequantize(gguf.quantize(values.astype(np.float32), kind), kind)
    exact = values.astype(np.float64) @ w.T
    their_error = np.linalg.norm(theirs.astype(np.float64) @ w.T - exact)
    assert np.linalg.norm(np.asarray(linear(x, q)) - exact) < 1.02 * their_error
    assert np.linalg.norm(np.asarray(rd.nn.linear(x, q)) - exact) < 0.001 * their_error


@pytest.mark.parametrize("rows", [4, 40])
def test_special_values_spoil_only_their_row(cpu, rng, rows):
    q, w = random_packed(rng, "q4_0", (9, 96))
    x = on_the_grid(rng, (rows, 96))
    x[0, 5], x[1, 70], x[2], x[3, :32] = np.nan, -np.inf, 0, 1e-40
    result = linear(place(x, rd.float32), q)
    assert np.isnan(np.asarray(result[:2])).all()
    check_exact(result[2:], x[2:], w)


@pytest.mark.parametrize("rows", [1, 40])
def test_later_steps_fuse(cpu, rng, rows):
    q, w = random_packed(rng, "q4_k", (203, 256))
    values = on_the_grid(rng, (rows, 256))
    x, (bias, shifts) = place(values, rd.float32), operand(rng, (203,), rd.float32)
    assert kernels_for(lambda: rd.nn.relu(linear(x, q, bias))) == 1
    expected = np.maximum(values @ w.T + shifts, 0)
    check(rd.nn.relu(linear(x, q, bias)), expected, ulps=64, scale=expected.max())


def test_other_products_stay_as_they_are(device, rng):
    x, _ = operand(rng, (2, 64), rd.float32)
    others = [random_packed(rng, "int4", (5, 64), (1, 32))[0], random_packed(rng, "q8_0", (64, 32))[0].T]
    if device.runtime_name != "cpu":
        others.append(random_packed(rng, "q8_0", (5, 64))[0])
    for q in others:
        check(linear(x, q), np.asarray(rd.nn.linear(x, q)))


def test_empty_and_bad_inputs(cpu, rng):
    q, _ = random_packed(rng, "q8_0", (5, 64))
    assert linear(rd.zeros((0, 64)), q).shape == (0, 5)
    check(
        linear(rd.zeros((2, 0)), rd.quant.from_packed(rd.zeros((5, 0), dtype=rd.uint8), "q8_0")),
        np.zeros((2, 5)),
    )
    with pytest.raises(ValueError, match=r"linear: an input of shape \[2, 32\]"):
        linear(rd.zeros((2, 32)), q)
    with pytest.raises(TypeError, match=r"linear: .*int32"):
        linear(rd.zeros((2, 64), dtype=rd.int32), q)
