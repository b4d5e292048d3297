import numpy as np
import pytest
import torch

import raddle as rd
from support import FLOATS, VIEWS, check, combinations, fusion, kernels_for, operand, place
from torch_support import by_torch

pytestmark = pytest.mark.usefixtures("device")

LLAMA3 = {
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


def rope_by_transformers(values, offset, base, scaling, kind="llama3"):
    """`offset` is the first position, or `[batch, length]` of them."""
    from transformers import LlamaConfig
    from transformers.models.llama import modeling_llama

    length, size = values.shape[-2:]
    positions = torch.as_tensor(offset) if np.ndim(offset) else torch.arange(offset, offset + length)[None]
    parameters = {"rope_theta": base, "rope_type": kind if scaling else "default", **(scaling or {})}
    config = LlamaConfig(head_dim=size, max_position_embeddings=131_072, rope_parameters=parameters)
    x = torch.from_numpy(values)
    cos, sin = modeling_llama.LlamaRotaryEmbedding(config)(x, positions)
    return modeling_llama.apply_rotary_pos_emb(x, x, cos, sin)[0].numpy()


@combinations(
    3,
    40,
    on_software=1,
    offset=[0, 7, 3000],
    scaled=[False, True],
    size=[2, 64, 80],
    dtype=FLOATS,
    view=VIEWS,
    fuse=[True, False],
)
def test_rope_matches_transformers(rng, offset, scaled, size, dtype, view, fuse):
    x, values = operand(rng, (2, 3, 9, size), dtype, view)
    base, scaling = (500_000.0, rd.nn.Llama3Scaling(**LLAMA3)) if scaled else (10_000.0, None)
    with fusion(fuse):
        result = rd.nn.rope(x, offset=offset, base=base, scaling=scaling)
        assert result.dtype == dtype
        # transformers works out its angles in float32, whatever the dtype.
        expected = rope_by_transformers(values, offset, base, LLAMA3 if scaled else None)
        tolerance = 1e-6 * (offset + 9) + (0.04 if dtype.itemsize == 2 else 0)
        np.testing.assert_allclose(np.asarray(result).astype(np.float64), expected, atol=tolerance, rtol=0)


def test_llama3_scaling_reaches_every_band(rng):
    x, values = operand(rng, (1, 1, 4, 128), rd.float32)
    result = rd.nn.rope(x, offset=5000, base=500_000.0, scaling=rd.nn.Llama3Scaling(**LLAMA3))
    np.testing.assert_allclose(result, rope_by_transformers(values, 5000, 500_000.0, LLAMA3), atol=5e-3)


@combinations(1, on_software=1, dtype=FLOATS, view=VIEWS)
def test_interleaved_rope_is_a_complex_rotation(rng, dtype, view):
    x, values = operand(rng, (3, 5, 16), dtype, view)
    angles = np.arange(2, 7)[:, None] * 100.0 ** (-np.arange(8) / 8)
    expected = (np.ascontiguousarray(values).view(np.complex128) * np.exp(1j * angles)).view(np.float64)
    check(rd.nn.rope(x, offset=2, base=100, interleaved=True), expected, dtype, ulps=16, scale=2)


@combinations(1, 4, on_software=1, dtype=FLOATS[2::-1], view=VIEWS[::5], rotary_size=[64, 16])
def test_large_interleaved_rope_agrees_with_small(rng, dtype, view, rotary_size):
    x, _ = operand(rng, (2, 4, 65, 64), dtype, view)
    options = {"interleaved": True, "rotary_size": rotary_size, "yarn": rd.nn.YarnScaling(factor=4)}
    expected = np.asarray(rd.nn.rope(x[1, 2:], **options)).astype(np.float64)
    check(rd.nn.rope(x, **options)[1, 2:], expected, dtype, ulps=2, scale=2)


def check_near(result, expected, dtype):
    """transformers works out its angles in float32, whatever the dtype. Positions here stay below 100."""
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    tolerance = 0.04 if dtype.itemsize == 2 else 1e-4
    np.testing.assert_allclose(np.asarray(result).astype(np.float64), expected, atol=tolerance, rtol=0)


YARNS = {
    "qwen": {"factor": 4.0, "original_max_position_embeddings": 32768},
    "deepseek": {
        "factor": 40.0,
        "original_max_position_embeddings": 4096,
        "mscale": 1.0,
        "mscale_all_dim": 0.7,
    },
    "gpt_oss": {"factor": 32.0, "original_max_position_embeddings": 4096, "truncate": False},
    "given": {"factor": 2.0, "original_max_position_embeddings": 64, "beta_fast": 4, "attention_factor": 0.9},
}


@pytest.mark.parametrize("model", YARNS)
def test_yarn_matches_transformers(rng, model):
    x, values = operand(rng, (1, 2, 4, 64), rd.float32)
    result = rd.nn.rope(x, offset=90, yarn=rd.nn.YarnScaling(**YARNS[model]))
    check_near(result, rope_by_transformers(values, 90, 10_000.0, YARNS[model], "yarn"), rd.float32)


@combinations(2, 6, on_software=1, index_dtype=[rd.int64, rd.int32, rd.float32], dtype=FLOATS, view=VIEWS)
def test_positions_on_the_device(rng, index_dtype, dtype, view):
    x, values = operand(rng, (2, 3, 5, 16), dtype, view)
    positions, places = operand(rng, (2, 5), index_dtype, view, 0, 90)
    result = rd.nn.rope(x, positions=positions[:, None], offset=3)
    check_near(result, rope_by_transformers(values, places + 3, 10_000.0, None), dtype)
    check_near(
        rd.nn.rope(x, positions=positions[1]), rope_by_transformers(values, places[1:], 10_000.0, None), dtype
    )


@combinations(2, 6, on_software=2, size=[32, 21, 8], interleaved=[False, True], dtype=FLOATS, view=VIEWS)
def test_partial_rope(rng, size, interleaved, dtype, view):
    from transformers import GlmConfig, GPTNeoXConfig
    from transformers.models.glm import modeling_glm
    from transformers.models.gpt_neox import modeling_gpt_neox

    x, values = operand(rng, (2, 3, 5, size), dtype, view)
    parameters = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 8.5 / size}
    sizes = {"hidden_size": size, "num_attention_heads": 1, "head_dim": size, "rope_parameters": parameters}
    model = modeling_glm if interleaved else modeling_gpt_neox
    tables = (
        model.GlmRotaryEmbedding(GlmConfig(**sizes))
        if interleaved
        else model.GPTNeoXRotaryEmbedding(GPTNeoXConfig(**sizes))
    )
    expected, _ = by_torch(
        model.apply_rotary_pos_emb, values, values, *by_torch(tables, values, np.arange(5)[None])
    )
    check_near(rd.nn.rope(x, base=100, interleaved=interleaved, rotary_size=8), expected, dtype)


def test_partial_rope_leaves_the_rest_alone():
    values = np.array([[1, 2, np.inf, np.nan]] * 2)
    check(rd.nn.rope(place(values, rd.float32), rotary_size=2)[:, 2:], values[:, 2:])
    check(rd.nn.rope(place(values, rd.float32), rotary_size=0), values)


@combinations(1, 4, on_software=1, layout=["consecutive", "cyclic"], dtype=FLOATS, view=VIEWS)
def test_multi_axis_rope(rng, layout, dtype, view):
    from transformers import Qwen2VLTextConfig, Qwen3VLTextConfig
    from transformers.models.qwen2_vl.modeling_qwen2_vl import Qwen2VLRotaryEmbedding
    from transformers.models.qwen3_vl.modeling_qwen3_vl import (
        Qwen3VLTextRotaryEmbedding,
        apply_rotary_pos_emb,
    )

    x, values = operand(rng, (2, 3, 5, 24), dtype, view)
    positions, places = operand(rng, (3, 2, 5), rd.int32, view, 0, 90)
    parameters = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [6, 3, 3]}
    sizes = {"head_dim": 24, "rope_parameters": parameters}
    tables = (
        Qwen3VLTextRotaryEmbedding(Qwen3VLTextConfig(**sizes))
        if layout == "cyclic"
        else Qwen2VLRotaryEmbedding(Qwen2VLTextConfig(**sizes))
    )
    expected, _ = by_torch(apply_rotary_pos_emb, values, values, *by_torch(tables, values, places))
    result = rd.nn.rope(
        x, base=100, positions=positions[:, :, None], sections=[6, 3, 3], section_layout=layout
    )
    check_near(result, expected, dtype)


def test_independent_sections_are_ropes_side_by_side(rng):
    x, values = operand(rng, (3, 5, 20), rd.float32)
    positions, places = operand(rng, (2, 5), rd.int32, low=0, high=30)
    angles = np.hstack(
        [row[:, None] * 100.0 ** (-np.arange(n) / n) for row, n in zip(places, [4, 6], strict=True)]
    )
    expected = (values.view(np.complex128) * np.exp(1j * angles)).view(np.float64)
    options = {"positions": positions, "sections": [4, 6], "section_layout": "independent"}
    check_near(rd.nn.rope(x, base=100, interleaved=True, **options), expected, rd.float32)


@pytest.mark.usefixtures("fused")
def test_a_decoding_step_is_one_kernel(device, rng):
    x, _ = operand(rng, (2, 4, 1, 64), rd.bfloat16)
    positions, _ = operand(rng, (3, 2, 1, 1), rd.int32, low=0, high=90)
    options = {
        "positions": positions,
        "sections": [2, 3, 3],
        "rotary_size": 16,
        "yarn": rd.nn.YarnScaling(factor=2),
    }
    assert kernels_for(lambda: rd.nn.rope(x, **options)) == (1 if device.info().max_bindings > 8 else 2)


@pytest.mark.parametrize("heads", [1, 8, 12])
def test_alibi_matches_bloom(heads):
    from transformers.models.bloom.modeling_bloom import build_alibi_tensor

    # BLOOM counts from the first key, which softmax cannot tell from counting from the query.
    by_key = by_torch(build_alibi_tensor, np.ones((1, 7)), heads, torch.float64)
    slopes = rd.nn.alibi_slopes(heads)
    check(slopes, by_key[:, 0, 1], rd.float32, ulps=16)
    check(rd.nn.alibi_bias(slopes, 3, 7), -np.abs(by_key - by_key.mT[:, 4:]), rd.float32, ulps=64)


def test_alibi_matches_mpt():
    from transformers.models.mpt.modeling_mpt import build_mpt_alibi_tensor

    bias = rd.nn.alibi_bias(rd.nn.alibi_slopes(6, 16, dtype=rd.bfloat16), 1, 9)
    check(bias, by_torch(build_mpt_alibi_tensor, 6, 9, 16), rd.bfloat16, ulps=2)


@combinations(1, on_software=1, dtype=FLOATS)
def test_sinusoidal_matches_transformers(dtype):
    from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings
    from transformers.models.whisper.modeling_whisper import sinusoids

    positions = rd.arange(50, dtype=rd.int32)
    check_near(
        rd.nn.sinusoidal(positions, 20, endpoint=True, dtype=dtype), by_torch(sinusoids, 50, 20), dtype
    )
    expected = by_torch(create_sinusoidal_embeddings, 50, 20, np.empty((50, 20), np.float32))
    result = rd.nn.sinusoidal(rd.reshape(positions, (5, 10)), 20, interleaved=True, dtype=dtype)
    check_near(result, expected.reshape(5, 10, 20), dtype)


def test_bad_arguments():
    x, rows = rd.ones((2, 2, 3, 8)), rd.zeros((2, 3), rd.int32)
    for keywords, words in [
        ({"rotary_size": 3}, "rotary_size"),
        ({"rotary_size": 10}, "rotary_size"),
        ({"positions": rows}, r"\[2, 3\].*\[2, 2, 3\]"),
        ({"positions": rows[:, 0]}, r"\[2\]"),
        ({"positions": rows, "sections": [2, 1]}, r"\[2, 1\].* 4 "),
        ({"sections": [2, 2]}, "need positions"),
        ({"section_layout": "other"}, "section_layout"),
        ({"yarn": rd.nn.YarnScaling(factor=0)}, "yarn"),
        ({"yarn": rd.nn.YarnScaling(), "scaling": rd.nn.Llama3Scaling()}, "not both"),
    ]:
        with pytest.raises(ValueError, match=f"^rope: .*{words}"):
            rd.nn.rope(x, **keywords)
    with pytest.raises(ValueError, match=r"^sinusoidal: .*even"):
        rd.nn.sinusoidal(rows, 3)
    with pytest.raises(ValueError, match=r"^alibi_slopes"):
        rd.nn.alibi_slopes(-1)
    with pytest.raises(ValueError, match=r"^alibi_bias"):
        rd.nn.alibi_bias(rd.ones(2), -1, 3)
