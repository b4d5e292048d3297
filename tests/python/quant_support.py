"""Packed tensors with random codes, and their values as NumPy, ml_dtypes and the gguf package decode them."""

import gguf
import ml_dtypes
import numpy as np

import raddle as rd
from support import place, rounded

CODES = {
    "int8": np.int8,
    "uint8": np.uint8,
    "int4": ml_dtypes.int4,
    "uint4": ml_dtypes.uint4,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
    "float4_e2m1": ml_dtypes.float4_e2m1fn,
}
# Where each of GGUF's blocks has its float16 factors.
FACTORS = {"q8_0": [0], "q5_0": [0], "q4_0": [0], "q4_k": [0, 2], "q6_k": [208]}
MIDDLES = {"uint8": 128, "uint4": 8}


def is_narrow(name):
    return name in ("int4", "uint4", "float4_e2m1")


def ggml_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def random_blocks(rng, name, shape):
    """Random bytes but for the factors, which are finite. The gguf package cannot quantise to K formats."""
    codes, size = gguf.GGML_QUANT_SIZES[ggml_type(name)]
    blocks = rng.integers(256, size=(*shape[:-1], shape[-1] // codes, size), dtype=np.uint8)
    for at in FACTORS[name]:
        factors = rng.uniform(-1, 1, (*blocks.shape[:-1], 1)) / (16 if codes == 32 else 1024)
        blocks[..., at : at + 2] = factors.astype(np.float16).view(np.uint8)
    return blocks.reshape(*shape[:-1], -1)


def codes_in(data, name, columns, nibble_order="low_first"):
    data = np.ascontiguousarray(data).view(np.uint8)
    if is_narrow(name):
        halves = [data & 15, data >> 4][:: 1 if nibble_order == "low_first" else -1]
        data = np.stack(halves, -1).reshape(*data.shape[:-1], 2 * data.shape[-1])
    return data.view(CODES[name])[..., :columns].astype(np.float32)


def spread(per_block, block, shape):
    """A value for each element."""
    per_block = np.asarray(per_block).astype(np.float32)
    for back in range(1, min(per_block.ndim, 2) + 1):
        per_block = np.repeat(per_block, block[-back], -back).take(range(shape[-back]), -back)
    return per_block


def values_of(q):
    """What the parts of `q` stand for."""
    if q.format in FACTORS:
        return gguf.dequantize(np.asarray(q.data), ggml_type(q.format))
    codes = codes_in(np.asarray(q.data), q.format, q.shape[-1], q.nibble_order)
    zero_points = MIDDLES.get(q.format, 0) if q.zero_points is None else q.zero_points
    return (codes - spread(zero_points, q.block_size, q.shape)) * spread(q.scales, q.block_size, q.shape)


def random_packed(rng, name, shape, block=None, zero_points=False, view="contiguous", **options):
    """A quantised tensor, and its float32 values. `block` is None for a scale a row, and () for only one."""
    if name in FACTORS:
        data = random_blocks(rng, name, shape)
        q = rd.quant.from_packed(place(data, rd.uint8, view), name, **options)
        return q, gguf.dequantize(data, ggml_type(name))
    *leading, columns = shape
    data = rng.integers(
        256, size=(*leading, -(-columns // 2) if is_narrow(name) else columns), dtype=np.uint8
    )
    if name.startswith("float8"):
        data &= 0xBF  # Finite and below 2.
    scale_shape = [*leading, 1] if block != () else []
    if block:
        scale_shape[-1] = -(-columns // block[1])
        if leading:
            scale_shape[-2] = -(-leading[-1] // block[0])
    scale_dtype = options.get("dtype", rd.float32)
    scales = rounded(rng.uniform(0.01, 0.03, scale_shape), scale_dtype)
    zeros = rng.integers(8, size=scale_shape, dtype=np.int8) if zero_points else MIDDLES.get(name, 0)
    q = rd.quant.from_packed(
        place(data, rd.uint8, view),
        name,
        scales=place(scales, scale_dtype, view),
        zero_points=rd.asarray(np.asarray(zeros)) if zero_points else None,
        block_size=block or None,
        columns=columns,
        **options,
    )
    codes = codes_in(data, name, columns, options.get("nibble_order", "low_first"))
    block = block or (1, columns)
    return q, (codes - spread(zeros, block, shape)) * spread(scales, block, shape)


def write_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
