"""The models of the decode row."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPES: dict[str, dict[str, Any]] = {
    "SmolLM2-135M": {
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "max_position_embeddings": 8192,
        "rope_parameters": {"rope_type": "default", "rope_theta": 100000.0},
    },
    "Llama-3.2-1B": {
        "vocab_size": 128256,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 500000.0,
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 8192,
        },
    },
}


def seeded_checkpoint(shape: str, models: Path, device: torch.device) -> Path:
    """A bfloat16 checkpoint of random weights, drawn on `device` and kept in `models` for the next run."""
    folder = models / f"{shape}-seeded"
    if folder.exists():
        return folder
    config = LlamaConfig(**SHAPES[shape], rms_norm_eps=1e-5, tie_word_embeddings=True)
    config.architectures = ["LlamaForCausalLM"]
    with torch.device("meta"):
        parameters = dict(LlamaForCausalLM(config).named_parameters())
    torch.manual_seed(0)
    weights = {}
    for name, parameter in parameters.items():
        noise = 0.02 * torch.randn(parameter.shape, device=device)
        weights[name] = (noise + 1 if "norm" in name else noise).to(torch.bfloat16).cpu()
    models.mkdir(parents=True, exist_ok=True)
    # The rename keeps a run that is cut short from leaving half a checkpoint.
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        draft = Path(scratch) / "draft"
        config.save_pretrained(draft)
        save_file(weights, draft / "model.safetensors", metadata={"format": "pt"})
        draft.rename(folder)
    return folder


def model_for(device: torch.device, models: Path) -> tuple[str, Path]:
    """The model's description and its folder."""
    if device.type == "cuda":
        return "Llama-3.2-1B's shape", seeded_checkpoint("Llama-3.2-1B", models, device)
    from huggingface_hub import hf_hub_download

    for offline in (True, False):
        try:
            files = [
                hf_hub_download(SMALL_MODEL, name, local_files_only=offline, etag_timeout=3)
                for name in ("config.json", "model.safetensors")
            ]
        except Exception:  # The client's errors for "not cached" and "no network" differ between versions.
            continue
        return "SmolLM2-135M", Path(files[0]).parent
    return "SmolLM2-135M's shape", seeded_checkpoint("SmolLM2-135M", models, device)
