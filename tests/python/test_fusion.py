"""What fusion and the caches promise, by the library's counters."""

import json

import numpy as np
import pytest

import raddle as rd
from support import (
    check,
    counted,
    extra_peak_bytes,
    fusion,
    kernels_for,
    only_first_on_software,
    operand,
    run_python,
    sized,
)

pytestmark = pytest.mark.usefixtures("device", "fused")

# Each takes two [64, 64] matrices and a row.
ONE_KERNEL = {
    "chain": lambda x, y, row: rd.tanh(x * y + row) * x + y,
    "casts": lambda x, y, row: rd.astype(rd.where(x > 0, rd.astype(x, rd.float16), 1), rd.int32) + 1,
    "creation": lambda x, y, row: x * rd.arange(64) + rd.ones((64, 1)),
    "views_of_inputs": lambda x, y, row: x.T[::2] * rd.flip(y)[:32] + row,
    "transpose_inside": lambda x, y, row: (x * 2).T + y,
    "reshape_inside": lambda x, y, row: rd.reshape(x + y, (8, 512)) * 2,
    "slice_inside": lambda x, y, row: (x + y)[1:, ::2] * 2,
    "broadcast_inside": lambda x, y, row: rd.exp(row) * x,
    "chain_into_a_sum": lambda x, y, row: rd.sqrt(rd.sum((x - y) ** 2, -1)),
    "softmax": lambda x, y, row: rd.nn.softmax(x * 0.5 + y),
    "softmax_by_hand": lambda x, y, row: (lambda e: e / rd.sum(e, -1, keepdims=True))(
        rd.exp(x - rd.max(x, -1, keepdims=True))
    ),
    "rms_norm": lambda x, y, row: rd.nn.rms_norm(x + y, row),
    "layer_norm": lambda x, y, row: rd.nn.layer_norm(x, row, row) + y,
    "rope": lambda x, y, row: rd.nn.rope(x, offset=3),
    "matmul_epilogue": lambda x, y, row: rd.nn.silu(x @ y + row) * x,
    "linear": lambda x, y, row: rd.nn.gelu(rd.nn.linear(x, y, row)),
    "matvec_epilogue": lambda x, y, row: rd.nn.relu(x @ row + row),
    "attention": lambda x, y, row: rd.nn.attention(x[None, None], y[None, None], y[None, None], causal=True),
}


@pytest.fixture
def inputs(rng):
    return [operand(rng, shape, rd.float32)[0] for shape in [(64, 64), (64, 64), (64,)]]


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(inputs, name):
    assert kernels_for(lambda: ONE_KERNEL[name](*inputs)) == 1
    result = ONE_KERNEL[name](*inputs)
    rd.eval(result)
    with fusion(False):
        rd.set_default_device("cpu")
        expected = np.asarray(ONE_KERNEL[name](*(x.to_device("cpu") for x in inputs)))
    check(result, expected, ulps=64, scale=8)


def test_without_fusion_each_operation_is_a_kernel(inputs):
    with fusion(False):
        assert kernels_for(lambda: ONE_KERNEL["chain"](*inputs)) == 5


def test_work_that_nobody_holds_is_not_run(inputs):
    assert counted("kernels_launched", lambda: (inputs[0] * 2 + 1).shape) == 0


def test_a_held_intermediate_is_stored_by_the_same_kernel(inputs):
    held = []

    def build():
        held[:] = [inputs[0] * 2]
        return held[0] + 1

    assert kernels_for(build) == 1
    assert counted("kernels_launched", lambda: rd.eval(held[0])) == 0


def test_a_long_chain_is_cut_and_stays_right():
    x = rd.zeros(5, rd.int32)
    for i in range(3000):
        x = x + i
    check(x, np.full(5, 3000 * 2999 // 2))


def test_new_numbers_and_sizes_compile_nothing():
    def run(rows, factor):
        rd.eval(rd.nn.softmax(rd.asarray(np.ones((rows, 64), np.float32)) * factor))

    run(40, 0.3)
    assert counted("kernels_compiled", lambda: [run(40 + 4 * i, 1.7 + i) for i in range(6)]) == 0


def test_a_chain_stores_no_intermediate_and_reuses_a_dead_buffer(device):
    values = np.ones(sized(device, simulated=1 << 15, cpu=1 << 20), np.float32)
    state = [rd.asarray(values)]

    def keep_the_input():
        rd.eval(rd.exp(state[0] * 2) + state[0])

    def drop_the_input():
        state[0] = rd.abs(state[0] * 2 - 3)
        rd.eval(state[0])

    keep_the_input()
    drop_the_input()
    assert values.nbytes <= extra_peak_bytes(keep_the_input) < 1.5 * values.nbytes
    assert extra_peak_bytes(drop_the_input) < values.nbytes / 2
    check(state[0], values)


def run_program(device, folder, **variables):
    """The results and the counters of a new process."""
    source = f"""
        import json
        x = rd.random.uniform(({sized(device, simulated=64, software=128, cpu=512)},) * 2, seed=1)
        y = rd.nn.softmax(rd.nn.rms_norm(x @ x.T) * 2)
        print(json.dumps([rd.sum(rd.arange(4) * 2).item(), rd.sum(y * x, 0).tolist(), rd.stats()]))
    """
    return json.loads(run_python(source, RADDLE_DEVICE=device, RADDLE_CACHE_DIR=folder, **variables))


def test_a_second_process_compiles_and_tunes_nothing(device, tmp_path):
    _, first, _ = run_program(device, tmp_path)
    _, second, counters = run_program(device, tmp_path)
    assert (counters["kernels_compiled"], counters["tuning_trials"]) == (0, 0)
    np.testing.assert_allclose(second, first, rtol=1e-4)


DAMAGE = {
    "appended": lambda data: data + b"junk",
    "cut": lambda data: data[: len(data) // 2],
    "flipped": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
}


@pytest.mark.parametrize("damage", only_first_on_software(DAMAGE))
def test_a_damaged_cache_is_rebuilt(device, tmp_path, damage):
    _, expected, cold = run_program(device, tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    if not files:
        pytest.skip("this runtime keeps nothing on disk")
    for path in files:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    total, values, rebuilt = run_program(device, tmp_path)
    assert total == 12
    np.testing.assert_allclose(values, expected, rtol=1e-4)
    assert (rebuilt["kernels_compiled"] > 0) == (cold["kernels_compiled"] > 0)
    assert run_program(device, tmp_path)[2]["kernels_compiled"] == 0


@pytest.mark.full_on_software
def test_a_cache_that_cannot_be_written_is_no_error(device, tmp_path):
    (tmp_path / "file").touch()
    assert run_program(device, tmp_path / "file" / "cache")[0] == 12


def test_without_autotune_every_run_gives_the_same_bits(device, tmp_path):
    first, second = (run_program(device, tmp_path / name, RADDLE_AUTOTUNE=0) for name in "ab")
    assert first[1] == second[1]
    assert first[2]["tuning_trials"] == 0
