"""`generate` against transformers, on published models."""

import json

import pytest
import torch
import transformers

from generate_support import (
    REAL_MODELS,
    assert_matches_in_float32,
    assert_memory_is_bounded,
    assert_refused,
    complete,
    launch,
    on_every_device,
    real_model,
)
from support import only_first_on_software

PROMPTS = ["Once upon a time", "Café 日本語のテキスト、😀 und Grüße. В 2024 году"]
COUNT = 16


@pytest.fixture(scope="module", params=only_first_on_software(REAL_MODELS))
def published(request):
    folder = real_model(request.param)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return folder, model, transformers.AutoTokenizer.from_pretrained(folder)


def greedy(model, ids):
    ids = torch.tensor([ids])
    return model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=COUNT, do_sample=False)[0]


@on_every_device
@pytest.mark.parametrize("prompt", only_first_on_software(PROMPTS), ids=["english", "other scripts"])
def test_greedy_text_equals_transformers(published, prompt, device):
    folder, model, tokenizer = published
    process = launch(
        folder, prompt, "--max-tokens", COUNT, "--device", device, "--dtype", "float32", "--stats"
    )
    assert process.returncode == 0, process.stderr.decode()
    expected = tokenizer.decode(greedy(model, tokenizer.encode(prompt)), skip_special_tokens=True)
    assert process.stdout.decode() == expected + "\n"
    summary, stats = process.stderr.decode().splitlines()
    assert summary.startswith(device)
    assert "tokens/s" in summary
    assert_memory_is_bounded(json.loads(stats), "decode_bytes_peak")


@on_every_device
@pytest.mark.full_on_software
def test_greedy_ids_and_logits_equal_transformers(published, device):
    folder, model, tokenizer = published
    prompt = tokenizer.encode(PROMPTS[1])
    completion = complete(folder, prompt, COUNT, "--device", device, "--dtype", "float32")
    assert prompt + completion.tokens == greedy(model, prompt).tolist()
    assert_matches_in_float32(completion, model, prompt)
    # GPT-2's file is not aligned, so on the way to a GPU its tensors also have a copy on the host.
    assert_memory_is_bounded(completion.stats, "bytes_peak" if device == "cpu" else "decode_bytes_peak")


def test_an_empty_prompt_starts_from_the_start_token(published):
    folder, model, _ = published
    process = launch(folder, "", "--max-tokens", 1, "--print-ids")
    assert process.stdout.decode().splitlines()[0] == str(model.config.bos_token_id)


def test_a_prompt_that_is_too_long(published):
    assert_refused(launch(published[0], "word " * 9000), "too long", "9001 tokens")
