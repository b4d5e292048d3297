import numpy as np
import pytest

import raddle as rd
from quant_support import CODES, FACTORS, MIDDLES, codes_in, random_packed, spread, values_of
from support import (
    check,
    combinations,
    extra_peak_bytes,
    kernels_for,
    only_first_on_software,
    operand,
    place,
    rounded,
    sized,
)

FLOATS = [rd.float32, rd.bfloat16, rd.float16]
VIEWS = ["contiguous", "transposed", "sliced", "misaligned"]
# A shape and its block. The sizes reach runs of 32, 8, 2 and 1 elements.
LAYOUTS = [((5, 96), (1, 32)), ((7, 72), (4, 16)), ((3, 10), None), ((2, 3, 13), (1, 5)), ((64,), ())]
# Each reaches another way to find codes, scales or zero points.
SCHEMES = {
    "int8": ("int8", {}),
    "uint8_zeros": ("uint8", {"block": (1, 64), "zero_points": True}),
    "int4": ("int4", {"block": (1, 32)}),
    "uint4_zeros": ("uint4", {"block": (1, 128), "zero_points": True, "nibble_order": "high_first"}),
    "fp8": ("float8_e4m3fn", {"block": (16, 128)}),
    "fp4": ("float4_e2m1", {"block": (1, 16)}),
    **{name: (name, {}) for name in FACTORS},
}


def weights(rng, scheme, shape, **more):
    name, options = SCHEMES[scheme]
    return random_packed(rng, name, shape, **options, **more)


def check_product(result, a, b, dtype):
    a, b = a.astype(np.float64), b.astype(np.float64)
    scale = np.sqrt(np.square(a) @ np.square(b)).max()
    check(result, a @ b, dtype, ulps=64 if dtype == rd.float32 else 3, scale=scale)


@combinations(
    each=3,
    limit=10,
    name=list(CODES),
    layout=LAYOUTS,
    zero_points=[False, True],
    order=["low_first", "high_first"],
    dtype=FLOATS,
    view=VIEWS,
)
def test_dequantize_is_exact(device, rng, name, layout, zero_points, order, dtype, view):
    zero_points = zero_points and "int" in name
    q, values = random_packed(rng, name, *layout, zero_points, view, nibble_order=order, dtype=dtype)
    check(rd.quant.dequantize(q), values, dtype)


@combinations(limit=2, name=list(FACTORS), view=["contiguous", "misaligned"])
def test_gguf_blocks_have_the_bits_of_the_gguf_package(device, rng, name, view):
    q, values = random_packed(rng, name, (3, 512), view=view)
    np.testing.assert_array_equal(np.asarray(rd.quant.dequantize(q)).view(np.uint32), values.view(np.uint32))


@pytest.mark.parametrize("name", CODES)
def test_unpack_gives_every_code(device, name):
    data = np.arange(256, dtype=np.uint8).reshape(4, 64)
    q = rd.quant.from_packed(rd.asarray(data), name, scales=rd.full((4,), 3.0))
    dtype = rd.float32 if "float" in name else rd.uint8 if name in MIDDLES else rd.int8
    check(rd.quant.unpack(q.T), codes_in(data, name, q.shape[1]).T, dtype)


def test_words_are_taken_apart_from_their_low_end(device):
    q = rd.quant.from_packed(rd.asarray([[0x76543210, -1]], dtype=rd.int32), "uint4", scales=rd.ones((1, 2)))
    assert (q.shape, q.block_size) == ((1, 16), (1, 8))
    assert rd.quant.dequantize(q).tolist() == [[*range(-8, 0), *[7] * 8]]


@combinations(
    each=2, limit=8, name=list(CODES), layout=LAYOUTS, symmetric=[True, False], dtype=FLOATS, view=VIEWS
)
def test_quantize_takes_the_nearest_code_and_spans_the_range(
    device, rng, name, layout, symmetric, dtype, view
):
    shape, block = layout
    symmetric = symmetric or "float" in name
    x, values = operand(rng, shape, dtype, view)
    order = str(rng.choice(["low_first", "high_first"]))
    q = rd.quant.quantize(
        x, name, block_size=block or None, per_tensor=block == (), symmetric=symmetric, nibble_order=order
    )
    assert (q.shape, q.dtype, q.format, q.zero_points is None) == (shape, dtype, name, symmetric)

    every_code = np.unique(codes_in(np.arange(256, dtype=np.uint8), name, None))
    every_code = every_code[np.isfinite(every_code)]
    scales = spread(q.scales, q.block_size, shape)
    zeros = MIDDLES.get(name, 0) if symmetric else spread(q.zero_points, q.block_size, shape)
    wanted = values / scales + zeros
    best = np.abs(wanted[..., None] - every_code).min(-1)
    assert np.all(np.abs(values_of(q) - values) / scales <= best + 1e-5 * (np.abs(wanted) + 1))
    # Neither clipped nor wasted: the extremes fall near the ends of the codes.
    assert every_code[0] - 0.6 <= wanted.min() and wanted.max() <= every_code[-1] * 1.01 + 0.6
    middle = (every_code[0] + every_code[-1]) / 2
    assert np.abs(wanted - middle).max() >= 0.9 * (every_code[-1] - middle)


def test_int8_rows_match_pytorch(cpu, rng):
    import torch

    x, values = operand(rng, (9, 100), rd.float32)
    scales = np.abs(values).max(1).astype(np.float32) / np.float32(127)
    levels = torch.fake_quantize_per_channel_affine(
        torch.tensor(values).float(), torch.tensor(scales), torch.zeros(9, dtype=torch.int32), 0, -128, 127
    )
    check(rd.quant.dequantize(rd.quant.quantize(x, "int8")), levels.numpy(), ulps=1)


def test_zeros_stay_and_nan_spoils_only_its_group(device):
    q = rd.quant.quantize(
        rd.asarray([0.0, 0.0, 1.0, np.nan, 0.0, -7.5]), "int4", group_size=2, symmetric=False
    )
    check(rd.quant.dequantize(q), [0, 0, np.nan, np.nan, 0, -7.5], ulps=2)


@pytest.mark.parametrize("shape", [(0, 32), (3, 0)])
@pytest.mark.parametrize("options", [{}, {"group_size": 8, "symmetric": False}, {"per_tensor": True}])
def test_empty(cpu, shape, options):
    q = rd.quant.quantize(rd.zeros(shape), "int4", **options)
    assert rd.quant.dequantize(q).shape == rd.quant.unpack(q).shape == shape
    check(rd.ones((2, shape[1])) @ q.T, np.zeros((2, shape[0])))


@combinations(limit=3, scheme=list(SCHEMES), rows=[1, 2, 3], dtype=FLOATS, view=VIEWS)
def test_matvec(device, rng, scheme, rows, dtype, view):
    n, k = sized(device, simulated=(7, 256), cpu=(203, 1280))
    q, w = weights(rng, scheme, (n, k), dtype=dtype)
    x, values = operand(rng, (rows, k), dtype, view)
    check_product(x @ q.T, values, w.T, dtype)


@combinations(
    each=4,
    limit=12,
    layout=[
        ("int4", 1312, {"block": (1, 32)}),
        ("uint4", 4192, {"block": (3, 128), "zero_points": True, "nibble_order": "high_first"}),
        ("uint4", 96, {}),
        ("int4", 640, {"block": (), "nibble_order": "high_first"}),
        ("q4_k", 1280, {}),
    ],
    rows=[1, 2, 3, 7, 13, 27],
    dtype=[rd.bfloat16, rd.float16],
    columns=[1048, 203],
)
def test_4_bit_matvec_on_tensor_cores(device, rng, layout, rows, dtype, columns):
    if device.runtime_name != "cuda":
        pytest.skip("only CUDA has such kernels")
    name, k, options = layout
    q, w = random_packed(rng, name, (columns, k), dtype=dtype, **options)
    x, values = operand(rng, (rows, k), dtype)
    check_product(x @ q.T, values, w.T, dtype)


@pytest.mark.parametrize(
    ("scheme", "dtype", "transposed"),
    [
        ("int4", rd.float16, True),
        ("q4_0", rd.float32, False),
        *(
            pytest.param(scheme, FLOATS[i % 3], i % 4 > 0, marks=pytest.mark.full_on_software)
            for i, scheme in enumerate(SCHEMES)
        ),
    ],
)
def test_many_rows(device, rng, scheme, dtype, transposed):
    m, n, k = sized(device, simulated=(19, 21, 256), cpu=(133, 150, 768))
    if not transposed:
        n, k = k, n
    q, w = weights(rng, scheme, (n, k) if transposed else (k, n), dtype=dtype)
    x, values = operand(rng, (m, k), dtype)
    check_product(x @ (q.T if transposed else q), values, w.T if transposed else w, dtype)


@combinations(limit=2, rows=[1, 19], size=[(5, 13), (3, 36)], dtype=FLOATS)
def test_awkward_sizes(device, rng, rows, size, dtype):
    q, w = random_packed(rng, "int4", size, (2, 6), zero_points=True)
    x, values = operand(rng, (rows, size[1]), dtype)
    check_product(x @ q.T, values, w.T, dtype)


@pytest.mark.parametrize("rows", only_first_on_software([1, 3, 12]))
def test_every_variant_gives_the_result(device, rng, rows):
    """Autotune tries each variant at this size, and keeps one that agrees with the first."""
    n, k = sized(device, simulated=(9, 64), cpu=(1030, 1024))
    q, w = weights(rng, "int4", (n, k))
    x, values = operand(rng, (rows, k), rd.float32)
    check_product(x @ q.T, values, w.T, rd.float32)


def test_shapes_and_sides(cpu, rng):
    q, w = weights(rng, "int4", (6, 64))
    x, values = operand(rng, (2, 3, 64), rd.float32)
    check_product(rd.matmul(x, q.T), values, w.T, rd.float32)
    check_product(x[0, 0] @ q.T, values[0, 0], w.T, rd.float32)
    check_product(q @ x[0, 0], w, values[0, 0], rd.float32)
    check_product(q @ x.mT, w, values.swapaxes(1, 2), rd.float32)
    check_product(q.T @ q, w.T, w, rd.float32)


@pytest.mark.parametrize("transposed", only_first_on_software([True, False]))
@pytest.mark.parametrize("rows", [2, 20])
def test_int8_sums_are_exact(device, rng, rows, transposed):
    """They pass 2^24, where float32 would lose their last bits."""
    rows, n, k = sized(device, simulated=(rows, 3, 1104), cpu=(5 * rows, 37, 2500))
    a, left = operand(rng, (rows, k), rd.int8, low=125, high=127)
    b, right = operand(rng, (k, n), rd.int8, "transposed" if transposed else "contiguous", -128, -125)
    check(rd.quant.int8_matmul(a, b), left.astype(np.int64) @ right, rd.int32)


@pytest.mark.parametrize("layout", ["transposed", "contiguous"])
@pytest.mark.parametrize(("rows", "inner"), [(131, 260), (131, 259), (3, 259), (12, 259)])
def test_int8_products_of_every_byte(cpu, rng, rows, inner, layout):
    a, left = operand(rng, (rows, inner), rd.int8)
    b, right = operand(rng, (inner, 83), rd.int8, layout)
    check(rd.quant.int8_matmul(a, b) + 1, left.astype(np.int64) @ right + 1, rd.int32)


@combinations(
    each=2,
    limit=4,
    recipe=[
        ("int8", {}, {}),
        ("fp8", {}, {"per_tensor": True}),
        ("fp8", {"group_size": 128}, {"block_size": (128, 128)}),
    ],
    rows=[19, 1],
    dtype=FLOATS,
)
@pytest.mark.full_on_software
def test_both_operands_quantised(device, rng, recipe, rows, dtype):
    name, x_options, w_options = recipe
    rows, n, k = sized(device, simulated=(rows, 9, 256), cpu=(rows * rows, 200, 1152))
    x = rd.quant.quantize(operand(rng, (rows, k), dtype)[0], name, **x_options)
    w = rd.quant.quantize(operand(rng, (n, k), dtype)[0], name, **w_options)
    check_product(rd.nn.linear(x, w), values_of(x), values_of(w).T, dtype)


@pytest.mark.parametrize("scheme", only_first_on_software(["int8", "int4"]))
@pytest.mark.parametrize("rows", only_first_on_software([1, 20]))
def test_later_steps_fuse(device, fused, rng, scheme, rows):
    q, w = weights(rng, scheme, (24, 64))
    x, values = operand(rng, (1, rows, 64), rd.float32)
    bias, biases = operand(rng, (24,), rd.float32)
    other, others = operand(rng, (1, rows, 24), rd.float32)

    def layer():
        return rd.nn.relu(rd.nn.linear(x, q, bias)) * other

    rd.eval(q.data, q.scales)
    assert kernels_for(layer) == 1
    check(layer(), np.maximum(values @ w.T + biases, 0) * others, ulps=64, scale=np.abs(w).max() * 16)
    assert kernels_for(lambda: rd.quant.dequantize(q) * 2 + 1) == 1


@pytest.mark.parametrize("rows", [1, 80])
def test_the_weights_are_never_dequantised(cpu, rng, rows):
    q, _ = weights(rng, "q4_0", (512, 2048))
    x = rd.asarray(np.ones((rows, 2048), np.float32))
    assert extra_peak_bytes(lambda: rd.eval(x @ q.T)) < q.nbytes


@combinations(limit=2, scheme=["int4", "q6_k"], index_dtype=[rd.int32, rd.int64, rd.uint8])
def test_embedding(device, rng, scheme, index_dtype):
    q, w = weights(rng, scheme, (11, 256))
    indices = rng.integers(11, size=(2, 3))
    rows = rd.nn.embedding(place(indices, index_dtype, "transposed"), q, dtype=rd.float16)
    check(rows, rounded(w[indices], rd.float16), rd.float16)
    for bad in (11, -1):
        with pytest.raises(IndexError, match="embedding"):
            rd.nn.embedding(place(np.full((2, 3), bad), index_dtype), q, dtype=rd.float16).tolist()


def test_to_device(device, rng):
    q, values = weights(rng, "uint4_zeros", (3, 128))
    moved = q.T.to_device("cpu")
    assert (moved.device, moved.shape, moved.nbytes) == (rd.Device("cpu"), (128, 3), 3 * (64 + 4 + 1))
    assert "uint4" in repr(moved)
    check(rd.quant.dequantize(moved), values.T)


def packed(shape=(4, 16), name="int4", **options):
    return rd.quant.from_packed(rd.zeros(shape, dtype=rd.uint8), name, **options)


def quantized(shape=(4, 32), name="int4", **options):
    return rd.quant.quantize(rd.ones(shape), name, **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: quantized(name="int3"), ValueError, "no format 'int3'"),
        (lambda: quantized(name="q4_k"), ValueError, "only read"),
        (lambda: quantized(()), ValueError, "at least one axis"),
        (lambda: quantized(group_size=0), ValueError, "1 or more"),
        (lambda: quantized(group_size=8, block_size=(2, 2)), ValueError, "not both"),
        (lambda: quantized(group_size=8, per_tensor=True), ValueError, "per_tensor"),
        (lambda: quantized((2, 3, 8), block_size=(2, 8)), ValueError, "must divide"),
        (lambda: quantized(name="fp8", symmetric=False), ValueError, "no zero points"),
        (lambda: quantized(nibble_order="low"), ValueError, "low_first"),
        (lambda: quantized(scale_dtype=rd.int8), TypeError, "scale_dtype"),
        (lambda: rd.quant.quantize(rd.arange(4), "int8"), TypeError, "quantize: .* not int"),
        (lambda: packed(), ValueError, "need scales"),
        (lambda: packed(scales=rd.ones((4, 5))), ValueError, r"\[4, 1\], not \[4, 5\].*group_size"),
        (lambda: packed(scales=rd.ones((4, 2)), group_size=8), ValueError, r"\[4, 4\], not \[4, 2\]"),
        (lambda: packed(scales=rd.arange(4)), TypeError, "must be floats"),
        (lambda: packed(scales=rd.ones(4), zero_points=rd.ones(4)), TypeError, "must be integers"),
        (lambda: packed(scales=rd.ones(4), zero_points=rd.arange(2)), ValueError, "one each"),
        (lambda: packed(scales=rd.ones(4), columns=33), ValueError, "hold 32 codes"),
        (lambda: packed(name="q4_0"), ValueError, "18-byte blocks"),
        (lambda: packed((4, 18), "q4_0", scales=rd.ones(4)), ValueError, "their own scales"),
        (lambda: rd.quant.from_packed(rd.ones(4), "int8"), TypeError, "not in float32"),
        (lambda: rd.quant.dequantize(quantized(), rd.int8), TypeError, "unpack"),
        (lambda: rd.ones((2, 32)) @ quantized(), ValueError, r"\[2, 32\] @ \[4, 32\].*transpose"),
        (lambda: rd.ones((2, 32)) @ quantized((2, 32, 4)), ValueError, "a matrix"),
        (lambda: rd.arange(32) @ quantized().T, TypeError, "matmul: .* not int"),
        (lambda: quantized() @ rd.ones(4), ValueError, r"\[4, 32\] @ \[4\]"),
        (lambda: rd.ones(32) @ quantized().T.to_device("interpreter"), ValueError, "different devices"),
        (lambda: rd.nn.linear(rd.ones(4), quantized()), ValueError, "linear"),
        (lambda: rd.nn.embedding(rd.ones(1), quantized()), TypeError, "integers"),
        (lambda: rd.nn.embedding(rd.arange(1), quantized().T), ValueError, "not transposed"),
        (lambda: rd.quant.int8_matmul(rd.ones(2), rd.ones((2, 2))), TypeError, "must be int8"),
        (lambda: rd.ones((4, 32)) + quantized(), TypeError, "QuantizedTensor"),
    ],
)
def test_errors(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call()
