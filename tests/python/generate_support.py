"""Runs the `generate` program, and makes checkpoints for it with transformers."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import raddle as rd
from support import device_names, is_simulated

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("RADDLE_BIN", ROOT / "build/release/bin")).resolve() / "generate"
# The interpreter would take hours over a model.
DEVICES = [name for name in device_names() if not is_simulated(rd.Device(name))]
GPUS = [name for name in DEVICES if name != "cpu" and not rd.Device(name).info().software]
REAL_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]

on_every_device = pytest.mark.parametrize("device", DEVICES)


def launch(folder, *arguments, launcher=(), **variables):
    """The finished process. Its output is bytes, so that no newline is translated."""
    command = [
        *launcher,
        PROGRAM,
        "--model",
        folder,
        *(a if isinstance(a, bytes) else str(a) for a in arguments),
    ]
    return subprocess.run(command, capture_output=True, env=os.environ | variables, timeout=600, check=False)


def output_of(folder, *arguments, **variables):
    process = launch(folder, *arguments, **variables)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode()


def assert_refused(process, *causes):
    message = process.stderr.decode()
    assert process.returncode == 1, message
    assert process.stdout == b""
    assert len(message.splitlines()) == 1, message
    for cause in causes:
        assert cause in message


def joined(ids):
    return ",".join(map(str, ids))


def ids_in(line):
    return [int(number) for number in line.split(",") if number]


@dataclass
class Completion:
    tokens: list
    logits: np.ndarray
    stats: dict


def complete(folder, prompt, count, *arguments, **variables):
    """`count` tokens after the ids of `prompt`, stop tokens or not."""
    with tempfile.NamedTemporaryFile() as logits:
        options = ["--print-ids", "--ignore-stop", "--stats", "--max-tokens", count, "--logits", logits.name]
        process = launch(folder, "--prompt-ids", joined(prompt), *options, *arguments, **variables)
        assert process.returncode == 0, process.stderr.decode()
        echoed, tokens = map(ids_in, process.stdout.decode().splitlines())
        assert echoed == list(prompt)
        values = np.fromfile(logits.name, np.float32).reshape(len(tokens), -1)
    return Completion(tokens, values, json.loads(process.stderr.splitlines()[-1]))


@functools.cache
def fetch(name, program):
    script = ROOT / "scripts/fetch_model.py"
    return subprocess.run(
        [sys.executable, script, "--program", program, name], capture_output=True, text=True, check=False
    )


def real_model(name, program="generate"):
    process = fetch(name, program)
    if "the hub cannot be reached" in process.stderr or "the hub does not serve it" in process.stderr:
        pytest.skip(process.stderr.strip())
    assert process.returncode == 0, process.stderr
    return Path(process.stdout.strip())


def random_ids(count, vocabulary):
    return np.random.default_rng(count).integers(vocabulary, size=count).tolist()


def edit_json(path, remove=(), **changes):
    content = {key: value for key, value in json.loads(path.read_text()).items() if key not in remove}
    path.write_text(json.dumps(content | changes))


def seeded_model(model_type, **config):
    """Every parameter is random: transformers' own zeros and ones would hide a lost bias or norm."""
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **config)
    )
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


TINY_VOCABULARY = 301
TINY_COMMON = {"vocab_size": TINY_VOCABULARY, "initializer_range": 0.15, "bos_token_id": 1, "eos_token_id": 2}
TINY_GPT2 = TINY_COMMON | {"n_embd": 64, "n_head": 4, "n_layer": 2, "n_positions": 64}
TINY_LLAMA = TINY_COMMON | {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 2048,
}


def tiny_model(model_type, **changes):
    return seeded_model(model_type, **(TINY_GPT2 if model_type == "gpt2" else TINY_LLAMA) | changes)


def reference_logits(model, prompt, tokens):
    """What transformers gives before each of `tokens`."""
    import torch

    with torch.no_grad():
        ids = torch.tensor([[*prompt, *tokens[:-1]]], device=model.device)
        return model(ids, logits_to_keep=len(tokens)).logits[0].float().cpu().numpy()


def assert_matches_in_float32(completion, model, prompt):
    expected = reference_logits(model, prompt, completion.tokens)
    np.testing.assert_allclose(completion.logits, expected, rtol=0, atol=2e-4 * np.abs(expected).max())
    assert completion.tokens == completion.logits.argmax(-1).tolist()


def assert_no_worse_when_narrow(completion, wide_model, narrow_model, prompt):
    """Rounding differs between libraries, so the bar is transformers' own distance from float32."""
    exact = reference_logits(wide_model, prompt, completion.tokens)
    theirs = reference_logits(narrow_model, prompt, completion.tokens)
    assert np.linalg.norm(completion.logits - exact) < 1.5 * np.linalg.norm(theirs - exact)
    assert completion.tokens == completion.logits.argmax(-1).tolist()


def assert_memory_is_bounded(stats, peak="bytes_peak"):
    assert stats[peak] <= 1.15 * (stats["weight_bytes"] + stats["cache_bytes"])
