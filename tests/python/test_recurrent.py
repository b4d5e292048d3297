import math

import numpy as np
import pytest
from scipy import signal
from torch.nn import functional

import raddle as rd
from support import FLOAT8S, FLOATS, VIEWS, check, combinations, kernels_for, operand, place, rounded, sized
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")


def wide(dtype):
    return dtype if dtype.itemsize > 4 else rd.float32


def check_near(tensor, expected, dtype, tolerance):
    """The error is measured against the largest element. transformers' references work in float32."""
    assert (tensor.shape, tensor.dtype) == (expected.shape, dtype)
    largest = max(np.abs(expected).max(initial=0), 2.0**-6 if dtype in FLOAT8S else 0)
    # A lone element may be the small difference of terms near 1.
    largest = max(largest, 0.25 if expected.size == 1 else 0)
    np.testing.assert_allclose(
        np.asarray(tensor).astype(np.float64), expected, atol=tolerance * largest, rtol=0
    )


def tolerance_of(dtype):
    return {rd.bfloat16: 0.015, rd.float16: 0.002, rd.float8_e4m3fn: 0.07}.get(dtype, 1e-5)


def linear_by_definition(a, b, axis, state):
    a, b = (np.moveaxis(x, axis, 0) for x in np.broadcast_arrays(a, b))
    states = [state := factor * state + term for factor, term in zip(a, b, strict=True)]
    return np.moveaxis(np.array(states), 0, axis), state


@combinations(
    2,
    8,
    on_software=2,
    case=[((2, 75, 36), -2), ((5, 1040), -1), ((3, 9, 5, 7), 1), ((2, 3, 37), 2), ((1, 70), 0), ((11,), 0)],
    dtype=[*FLOATS, FLOAT8S[0], rd.complex128],
    view=VIEWS,
    starts=[False, True],
)
def test_linear_recurrence(rng, case, dtype, view, starts):
    shape, axis = case
    # A factor that never changes magnifies rounding errors without bound as it nears 1.
    limit = 0.6 if view == "broadcast" else 1
    a, factors = operand(rng, shape, dtype, view, -limit, limit)
    b, terms = operand(rng, shape, dtype, view)
    first, firsts = operand(rng, tuple(np.delete(shape, axis)), dtype, view) if starts else (None, 0)
    output, last = rd.recurrent.linear_recurrence(a, b, axis=axis, initial_state=first)
    expected = linear_by_definition(factors, terms, axis, firsts)
    check(output, expected[0], dtype, ulps=16, scale=2)
    check(last, expected[1], wide(dtype), ulps=16, scale=2)


@combinations(
    2,
    on_software=0,
    case=[((2, 75, 36), -2), ((5, 1040), -1), ((4203, 3), 0)],
    dtypes=[(rd.complex64, rd.complex64), (rd.complex64, rd.bfloat16), (rd.float32, rd.complex64)],
    view=VIEWS[:3],
)
def test_complex_linear_recurrence(rng, case, dtypes, view):
    shape, axis = case
    a, factors = operand(rng, shape, dtypes[0], view, -0.7, 0.7)
    b, terms = operand(rng, shape, dtypes[1], view)
    first, firsts = operand(rng, tuple(np.delete(shape, axis)), rd.complex64)
    results = rd.recurrent.linear_recurrence(a, b, axis=axis, initial_state=first)
    expected = linear_by_definition(factors, terms + 0j, axis, firsts)
    for result, values in zip(results, expected, strict=True):
        check(result, values, rd.complex64, ulps=16, scale=2)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_long_recurrence_is_a_filter(device, rng, channels):
    threads = rd.threads()
    # With threads to spare, a CPU cuts the length into parts as a GPU does.
    rd.set_threads(4)
    try:
        b, terms = operand(rng, (sized(device, simulated=4203, cpu=70_001), channels), rd.float32)
        first = rd.full(channels, 50.0)
        output, last = rd.recurrent.linear_recurrence(rd.asarray(1 - 2.0**-12), b, initial_state=first)
    finally:
        rd.set_threads(threads)
    decay = 1 - 2.0**-12
    expected, _ = signal.lfilter([1], [1, -decay], terms, axis=0, zi=np.full((1, channels), 50 * decay))
    check_near(output, expected, rd.float32, 1e-4)
    check_near(last, expected[-1], rd.float32, 1e-3)


def scan_operands(rng, sizes, dtype, view, groups=None):
    """Those of `selective_scan`, through `delta_bias`, as tensors and as arrays."""
    batch, channels, states, length = sizes
    sequence, projection = (batch, channels, length), (batch, *([groups] if groups else []), states, length)
    pairs = [
        operand(rng, sequence, dtype, view),
        operand(rng, sequence, dtype, view, 0.01, 0.5),
        operand(rng, (channels, states), wide(dtype), view, -2, -0.01),
        *(operand(rng, projection, dtype, view) for _ in range(2)),
        operand(rng, (channels,), wide(dtype), view),
        operand(rng, sequence, dtype, view),
        operand(rng, (channels,), wide(dtype), view, -3, 0),
    ]
    return [list(column) for column in zip(*pairs, strict=True)]


def scan_by_transformers(arrays, softplus):
    from transformers.models.mamba.modeling_mamba import mamba_selective_scan

    return by_torch(mamba_selective_scan, *arrays, delta_softplus=softplus, return_last_state=True)


@combinations(
    2,
    6,
    on_software=1,
    sizes=[(2, 37, 16, 9), (1, 20, 3, 131), (2, 5, 35, 4), (1, 1, 1, 1), (1, 40, 43, 37)],
    dtype=FLOATS,
    view=VIEWS,
    whole=[True, False],
)
def test_selective_scan_matches_mamba(rng, sizes, dtype, view, whole):
    tensors, arrays = (both[: 8 if whole else 5] for both in scan_operands(rng, sizes, dtype, view))
    output, last = rd.recurrent.selective_scan(*tensors, delta_softplus=whole)
    expected = scan_by_transformers(arrays, whole)
    check_near(output, expected[0], dtype, tolerance_of(dtype))
    check_near(last, expected[1], wide(dtype), 1e-5)


@combinations(1, 3, on_software=1, groups=[None, 3, 2], dtype=FLOATS, view=VIEWS)
def test_a_scan_in_pieces_and_steps_is_the_whole(rng, groups, dtype, view):
    tensors, arrays = scan_operands(rng, (2, 18, 4, 104), dtype, view, groups)
    outputs, state = [], None
    for times in [0, slice(1, 101), 101, slice(102, 102), slice(102, None)]:
        piece = [x[..., times] if x.ndim > 2 else x for x in tensors]
        scan = rd.recurrent.selective_scan if isinstance(times, slice) else rd.recurrent.selective_scan_step
        output, state = scan(*piece, True, initial_state=state)
        outputs.append(np.asarray(output).reshape(2, 18, -1))
    for group, run in enumerate(np.split(np.arange(18), groups or 1)):
        x, delta, a, b, c, d, z, bias = arrays
        b, c = (b[:, group], c[:, group]) if groups else (b, c)
        expected = scan_by_transformers(
            [x[:, run], delta[:, run], a[run], b, c, d[run], z[:, run], bias[run]], True
        )
        check_near(rd.asarray(np.concatenate(outputs, -1)[:, run]), expected[0], dtype, tolerance_of(dtype))
        check_near(state[:, run[0] : run[-1] + 1], expected[1], wide(dtype), 1e-5)


def delta_operands(rng, sizes, dtype, view, normalizes):
    batch, length, key_heads, heads, key_size, value_size = sizes
    reach = 1 if normalizes else 1.5 / math.sqrt(key_size)
    pairs = [
        *(operand(rng, (batch, length, key_heads, key_size), dtype, view, -reach, reach) for _ in range(2)),
        operand(rng, (batch, length, heads, value_size), dtype, view),
        operand(rng, (batch, length, heads), rd.float32, view, -0.2, 0),
        operand(rng, (batch, length, heads), dtype, view, 0, 1),
        operand(rng, (batch, heads, key_size, value_size), wide(dtype), view),
    ]
    return [list(column) for column in zip(*pairs, strict=True)]


def delta_by_transformers(arrays, first, normalizes, name="chunk"):
    from transformers.models.qwen3_next import modeling_qwen3_next

    # Older releases leave it to the caller to give each head its queries and keys.
    arrays = [*(np.repeat(x, arrays[2].shape[2] // x.shape[2], 2) for x in arrays[:2]), *arrays[2:]]
    rule = getattr(modeling_qwen3_next, f"torch_{name}_gated_delta_rule")
    return by_torch(
        rule, *arrays, initial_state=first, output_final_state=True, use_qk_l2norm_in_kernel=normalizes
    )


def check_delta_rule(rng, sizes, dtype, view, normalizes, starts):
    (*tensors, first), (*arrays, firsts) = delta_operands(rng, sizes, dtype, view, normalizes)
    output, last = rd.recurrent.gated_delta_rule(
        *tensors, normalize_qk=normalizes, initial_state=first if starts else None
    )
    expected = delta_by_transformers(arrays, firsts if starts else None, normalizes)
    check_near(output, expected[0], dtype, tolerance_of(dtype))
    check_near(last, expected[1], wide(dtype), tolerance_of(dtype))


@combinations(
    2,
    6,
    on_software=2,
    sizes=[(2, 21, 1, 2, 16, 8), (1, 70, 2, 2, 5, 3), (1, 7, 1, 1, 130, 20), (2, 2, 2, 4, 1, 1)],
    dtype=[*FLOATS, FLOAT8S[0]],
    view=VIEWS,
    normalizes=[False, True],
    starts=[False, True],
)
def test_gated_delta_rule_matches_qwen3_next(rng, sizes, dtype, view, normalizes, starts):
    check_delta_rule(rng, sizes, dtype, view, normalizes, starts)


@combinations(
    1,
    4,
    on_software=1,
    sizes=[(2, 37, 1, 2, 32, 32), (1, 16, 1, 1, 48, 16), (1, 100, 1, 1, 128, 128)],
    dtype=[rd.bfloat16, rd.float16],
    normalizes=[False, True],
    starts=[True, False],
)
def test_gated_delta_rule_in_whole_tiles(rng, sizes, dtype, normalizes, starts):
    check_delta_rule(rng, sizes, dtype, "contiguous", normalizes, starts)


@combinations(1, 3, on_software=1, sizes=[(2, 3, 1, 2, 64, 40), (1, 3, 2, 2, 7, 5)], dtype=FLOATS, view=VIEWS)
def test_gated_delta_steps_match_qwen3_next(rng, sizes, dtype, view):
    (*tensors, state), (*arrays, first) = delta_operands(rng, sizes, dtype, view, True)
    outputs, last = delta_by_transformers(arrays, first, True, "recurrent")
    for time in range(sizes[1]):
        inputs = [x[:, time] for x in tensors]
        output, state = rd.recurrent.gated_delta_rule_step(
            *inputs, scale=1, normalize_qk=True, initial_state=state
        )
        check_near(output, outputs[:, time] * math.sqrt(sizes[4]), dtype, tolerance_of(dtype))
    check_near(state, last, wide(dtype), 1e-5)


@pytest.mark.parametrize("dtype", [rd.float32, rd.bfloat16])
def test_a_gate_may_forget_everything(rng, dtype):
    (*tensors, first), (*arrays, firsts) = delta_operands(
        rng, (1, 20, 1, 1, 16, 16), dtype, "contiguous", True
    )
    arrays[3][0, 5], arrays[3][0, 9] = -math.inf, -1e30
    tensors[3] = place(arrays[3], rd.float32)
    output, _ = rd.recurrent.gated_delta_rule(*tensors, normalize_qk=True, initial_state=first)
    check_near(
        output, delta_by_transformers(arrays, firsts, True, "recurrent")[0], dtype, tolerance_of(dtype)
    )


@combinations(1, 2, on_software=1, dtype=FLOATS, view=VIEWS)
def test_gated_delta_inputs(rng, dtype, view):
    shapes = [(2, 5, 2 * 2 * 8 + 4 * 3), (2, 5, 4), (2, 5, 4), (4,), (4,)]
    tensors, (qkv, a, b, a_log, bias) = zip(
        *(operand(rng, shape, dtype, view) for shape in shapes), strict=True
    )
    q, k, v, g, beta = rd.recurrent.gated_delta_inputs(*tensors, key_heads=2, key_size=8)
    for part, expected, heads in zip([q, k, v], np.split(qkv, [16, 32], -1), [2, 2, 4], strict=True):
        check(part, expected.reshape(2, 5, heads, -1), dtype)
    check(g, -np.exp(a_log) * by_torch(functional.softplus, a + bias), wide(dtype), ulps=32)
    check(beta, rounded(by_torch(functional.sigmoid, b), dtype), dtype, ulps=8)


@pytest.mark.usefixtures("fused")
def test_kernel_counts(device, rng):
    x, delta, a, b, c, d, z, _ = scan_operands(rng, (1, 32, 4, 8), rd.float32, "transposed")[0]
    rd.eval(a := rd.contiguous(a), b := rd.contiguous(b.mT).mT, c := rd.contiguous(c.mT).mT)
    rd.eval(x := rd.contiguous(x.mT).mT, delta := rd.contiguous(delta.mT).mT, z := rd.contiguous(z.mT).mT)
    # The skip and the gate ride on the scan where the device has the bindings.
    most = 1 if device.info().max_bindings > 8 else 2
    assert kernels_for(lambda: rd.recurrent.selective_scan(x, delta, a, b, c, d, z)[0]) <= most
    state = rd.recurrent.selective_scan(x, delta, a, b, c)[1]
    step = [x[..., 0], delta[..., 0], a, b[..., 0], c[..., 0]]
    assert kernels_for(lambda: rd.recurrent.selective_scan_step(*step, initial_state=state)[0]) <= most
    *tensors, first = delta_operands(rng, (2, 1, 1, 2, 16, 16), rd.bfloat16, "contiguous", True)[0]
    assert (
        kernels_for(
            lambda: rd.recurrent.gated_delta_rule(*tensors, normalize_qk=True, initial_state=first)[0]
        )
        == 1
    )


def test_no_steps_leave_the_state():
    first = rd.ones((1, 2, 3, 4))
    none = [rd.ones((1, 0, 2, 3))] * 2 + [rd.ones((1, 0, 2, 4))] + [rd.ones((1, 0, 2))] * 2
    output, last = rd.recurrent.gated_delta_rule(*none, initial_state=first)
    assert output.shape == (1, 0, 2, 4)
    check(last, np.ones(first.shape))
    output, last = rd.recurrent.linear_recurrence(rd.ones(3), rd.ones((2, 0, 3)))
    assert output.shape == (2, 0, 3)
    check(last, np.zeros((2, 3)))


def test_bad_arguments():
    def ones(*shapes):
        return [rd.ones(shape) for shape in shapes]

    gates = [(1, 4, 2)] * 2
    for name, arguments, keywords, words in [
        ("linear_recurrence", ones((2, 3), (3, 2)), {}, r"\[2, 3\] and \[3, 2\]"),
        ("linear_recurrence", ones((2, 3), (2, 3)), {"initial_state": rd.ones(2)}, r"initial_state .*\[3\]"),
        ("selective_scan", ones(*[(1, 4, 5)] * 2, (4, 2), *[(1, 5, 2)] * 2), {}, r"b .*\[1, 2, 5\]"),
        ("selective_scan", ones(*[(1, 4, 5)] * 2, (4, 2), *[(1, 3, 2, 5)] * 2), {}, "groups"),
        ("selective_scan_step", ones(*[(1, 4, 5)] * 2, (4, 2), *[(1, 2)] * 2), {}, r"\[1, 4, 5\]"),
        ("gated_delta_rule", ones(*[(1, 4, 3, 8)] * 2, (1, 4, 2, 8), *gates), {}, "multiple"),
        ("gated_delta_rule", ones(*[(1, 4, 2, 1025)] * 3, *gates), {}, "at most 1024"),
        ("gated_delta_rule", ones(*[(1, 4, 2, 8)] * 3, (1, 4, 2), (1, 2, 4)), {}, r"beta .*\[1, 4, 2\]"),
        ("gated_delta_rule_step", ones(*[(1, 4, 2, 8)] * 3, *gates), {}, r"\[batch, heads, size\]"),
        ("gated_delta_inputs", ones((1, 4, 21), *gates, 2, 2), {"key_heads": 1, "key_size": 8}, "split"),
    ]:
        with pytest.raises(ValueError, match=f"^{name}: .*{words}"):
            getattr(rd.recurrent, name)(*arguments, **keywords)
    with pytest.raises(TypeError, match=r"^linear_recurrence: .*int32"):
        rd.recurrent.linear_recurrence(rd.ones((2, 2), rd.int32), rd.ones((2, 2)))
