"""Each bad input gives one line that names the cause, and a non-zero exit."""

import shutil

import pytest
import safetensors.torch
import torch

from generate_support import assert_refused, edit_json, joined, launch, output_of, tiny_model

IDS = ["--prompt-ids", "5,6,7", "--print-ids", "--max-tokens", "8"]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 269060552\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    tiny_model("llama").save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_missing_file(folder, file):
    (folder / file).unlink()
    assert_refused(launch(folder, *IDS), str(folder), file)


def test_a_missing_tokenizer_or_folder(folder):
    assert_refused(launch(folder, "Hello"), "tokenizer.json", "No such file")
    assert_refused(launch(folder / "absent", "Hello"), "absent", "no such folder")


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "model.safetensors"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut off"),
        (lambda _: LFS_POINTER, "Git LFS"),
        (lambda _: b"<!DOCTYPE html><title>Sign in</title>", "HTML"),
    ],
    ids=["cut off", "lfs", "html"],
)
def test_a_damaged_file(folder, file, damage, cause):
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    assert_refused(launch(folder, *IDS), file, cause)


def test_a_config_as_windows_saves_it(folder):
    expected = output_of(folder, *IDS)
    config = folder / "config.json"
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert output_of(folder, *IDS) == expected
    config.write_bytes(config.read_text(encoding="utf-8-sig").encode("utf-16"))
    assert_refused(launch(folder, *IDS), "config.json", "UTF-16")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "bert"}, '"bert" is not a supported architecture'),
        ({"model_type": None}, '"model_type" is missing'),
        ({"hidden_size": "64"}, '"hidden_size": "64" should be a whole number'),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 3}, "should divide"),
        ({"intermediate_size": 97}, "has the shape [96, 64], but config.json calls for [97, 64]"),
        ({"num_hidden_layers": 3}, "lacks model.layers.2."),
        ({"num_hidden_layers": 1}, "has model.layers.1."),
        ({"hidden_act": "mish"}, "mish"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4.0}}, '"yarn" is not a supported rope type'),
        ({"rope_scaling": {"type": "linear", "factor": 2.0}}, '"linear" is not a supported rope type'),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"model_type": "mistral", "sliding_window": 8}, "sliding-window"),
        ({"quantization_config": {"quant_method": "gptq"}}, "quantised"),
    ],
    ids=str,
)
def test_a_config_that_cannot_run(folder, changes, cause):
    edit_json(folder / "config.json", **changes)
    assert_refused(launch(folder, *IDS), cause)


def test_integer_weights(folder):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    weights["lm_head.weight"] = weights["lm_head.weight"].to(torch.int8)
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    assert_refused(launch(folder, *IDS), "lm_head.weight is int8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--device", "abacus"], "abacus"),
        (["--device", "cuda:99"], "cuda"),
        (["--dtype", "int32"], "--dtype"),
        (["--max-tokens", "-1"], "--max-tokens"),
        (["--max-tokens", "many"], "--max-tokens"),
        (["--temperature", "-1"], "--temperature"),
        (["--temperature", "nan"], "--temperature"),
        (["--unheard-of"], "--unheard-of"),
        (["--prompt-ids", "301"], "outside this model's vocabulary"),
        (["--prompt-ids", joined([1] * 2048)], "too long"),
        (["--logits", "/dev/null/logits"], "cannot write"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_argument(original, arguments, cause):
    assert_refused(launch(original, *IDS, *arguments), cause)


def test_no_prompt_or_one_without_quotes(original):
    assert_refused(launch(original), "a prompt is needed")
    assert_refused(launch(original, "Once", "upon"), "in quotes")
