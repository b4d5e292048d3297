"""Seeded GGUF files that llama.cpp quantises, and their logits in float64."""

import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch

from bench import processes

START_TOKEN = 1
FIRST_BYTE_TOKEN = 3
NORM_EPSILON = 1e-5


def tokens_of(text: str) -> list[int]:
    """A seeded file's vocabulary spells text byte by byte."""
    return [START_TOKEN, *(FIRST_BYTE_TOKEN + byte for byte in text.encode())]


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    kinds = gguf.TokenType
    types = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL}
    types |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    types |= {f"<{token}>": kinds.NORMAL for token in range(len(types), size)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(types))
    writer.add_token_types(list(types.values()))
    writer.add_token_scores([0.0] * size)
    writer.add_bos_token_id(START_TOKEN)
    writer.add_add_space_prefix(False)


def write_seeded(path: Path, shape: dict[str, Any]) -> None:
    """Float16 weights with tied embeddings. `shape` has the names of transformers' LlamaConfig."""
    hidden, inner = shape["hidden_size"], shape["intermediate_size"]
    keys = hidden // shape["num_attention_heads"] * shape["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_context_length(shape["max_position_embeddings"])
    writer.add_block_count(shape["num_hidden_layers"])
    writer.add_embedding_length(hidden)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(shape["num_attention_heads"])
    writer.add_head_count_kv(shape["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(NORM_EPSILON)
    writer.add_rope_freq_base(shape["rope_parameters"]["rope_theta"])
    add_vocabulary(writer, shape["vocab_size"])
    layer = {
        "attn_norm": [hidden],
        "attn_q": [hidden, hidden],
        "attn_k": [keys, hidden],
        "attn_v": [keys, hidden],
        "attn_output": [hidden, hidden],
        "ffn_norm": [hidden],
        "ffn_gate": [inner, hidden],
        "ffn_up": [inner, hidden],
        "ffn_down": [hidden, inner],
    }
    sizes = {"token_embd": [shape["vocab_size"], hidden], "output_norm": [hidden]}
    sizes |= {f"blk.{i}.{name}": layer[name] for i in range(shape["num_hidden_layers"]) for name in layer}
    generator = torch.Generator().manual_seed(0)
    for name, size in sizes.items():
        noise = torch.randn(size, generator=generator).mul_(0.02)
        writer.add_tensor(f"{name}.weight", (noise + 1 if "norm" in name else noise.half()).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seeded_gguf(name: str, shape: dict[str, Any], kind: str, models: Path, quantize: str) -> Path:
    """The file that the program `quantize` makes of seeded weights. Both are kept in `models`."""
    source, path = (models / f"{name}-seeded-{suffix}.gguf" for suffix in ("F16", kind))
    if path.exists():
        return path
    models.mkdir(parents=True, exist_ok=True)
    # The renames keep a run that is cut short from leaving half a file.
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        draft = Path(scratch) / "draft.gguf"
        if not source.exists():
            write_seeded(draft, shape)
            draft.rename(source)
        processes.run([quantize, str(source), str(draft), kind])
        draft.rename(path)
    return path


def float64_logits(path: Path, shape: dict[str, Any], tokens: list[int], last: int) -> torch.Tensor:
    """For the `last` positions. A whole model in float64 is large, so this widens some rows at a time."""
    tensors = {tensor.name.removesuffix(".weight"): tensor for tensor in gguf.GGUFReader(path).tensors}

    def weight(name: str, rows: slice | list[int] = slice(None)) -> torch.Tensor:
        values = gguf.dequantize(np.asarray(tensors[name].data[rows]), tensors[name].tensor_type)
        return torch.from_numpy(values.astype(np.float64))

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        starts = range(0, len(tensors[name].data), 512)
        return torch.cat([x @ weight(name, slice(row, row + 512)).T for row in starts], -1)

    def normalize(x: torch.Tensor, name: str) -> torch.Tensor:
        return torch.nn.functional.rms_norm(x, x.shape[-1:], weight(name), NORM_EPSILON)

    size = shape["hidden_size"] // shape["num_attention_heads"]
    frequencies = shape["rope_parameters"]["rope_theta"] ** -(torch.arange(0, size, 2).double() / size)
    turns = torch.exp(1j * torch.outer(torch.arange(len(tokens)), frequencies))

    def rotate(heads: torch.Tensor) -> torch.Tensor:
        return torch.view_as_real(torch.view_as_complex(heads.unflatten(-1, (-1, 2))) * turns).flatten(-2)

    x = weight("token_embd", tokens)
    for layer in (f"blk.{i}" for i in range(shape["num_hidden_layers"])):
        y = normalize(x, f"{layer}.attn_norm")
        q, k, v = (
            linear(y, f"{layer}.attn_{part}").unflatten(-1, (-1, size)).swapaxes(0, 1) for part in "qkv"
        )
        y = torch.nn.functional.scaled_dot_product_attention(
            rotate(q), rotate(k), v, is_causal=True, enable_gqa=True
        )
        x = x + linear(y.swapaxes(0, 1).flatten(1), f"{layer}.attn_output")
        y = normalize(x, f"{layer}.ffn_norm")
        y = torch.nn.functional.silu(linear(y, f"{layer}.ffn_gate")) * linear(y, f"{layer}.ffn_up")
        x = x + linear(y, f"{layer}.ffn_down")
    return linear(normalize(x[-last:], "output_norm"), "token_embd")
