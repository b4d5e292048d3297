"""`generate` against transformers, on seeded checkpoints."""

import copy
import shutil

import numpy as np
import pytest
import torch
import transformers

import raddle as rd
from generate_support import (
    GPUS,
    TINY_VOCABULARY,
    assert_matches_in_float32,
    assert_memory_is_bounded,
    assert_no_worse_when_narrow,
    complete,
    edit_json,
    ids_in,
    joined,
    launch,
    on_every_device,
    output_of,
    random_ids,
    seeded_model,
    tiny_model,
)
from support import only_first_on_software

PROMPT = random_ids(19, TINY_VOCABULARY)
LLAMA3_SCALING = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
SHORT_LLAMA3_SCALING = LLAMA3_SCALING | {"original_max_position_embeddings": 32}

CHECKPOINTS = {
    "llama, untied": ("llama", {}),
    "llama, tied, one key head": ("llama", {"tie_word_embeddings": True, "num_key_value_heads": 1}),
    "llama, biases, wide heads": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 24}),
    "llama 3": ("llama", {"rope_parameters": SHORT_LLAMA3_SCALING | {"rope_theta": 500.0}}),
    "mistral, inside its window": ("mistral", {"sliding_window": 32}),
    "qwen2": ("qwen2", {}),
    "gpt2": ("gpt2", {}),
    "gpt2, untied, scaled by layer": (
        "gpt2",
        {
            "tie_word_embeddings": False,
            "scale_attn_by_inverse_layer_idx": True,
            "activation_function": "gelu",
        },
    ),
}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    model, folder = tiny_model("llama"), tmp_path_factory.mktemp("llama")
    model.save_pretrained(folder)
    return model, folder


@on_every_device
@pytest.mark.parametrize("name", only_first_on_software(CHECKPOINTS))
def test_logits_match_transformers_on_a_sharded_checkpoint(name, device, tmp_path):
    model_type, changes = CHECKPOINTS[name]
    model = tiny_model(model_type, **changes)
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert_matches_in_float32(complete(tmp_path, PROMPT, 6, "--device", device), model, PROMPT)


def test_reads_the_rope_spelling_of_transformers_4(tmp_path):
    model = tiny_model("llama", **CHECKPOINTS["llama 3"][1])
    model.save_pretrained(tmp_path)
    edit_json(
        tmp_path / "config.json", ["rope_parameters"], rope_theta=500, rope_scaling=SHORT_LLAMA3_SCALING
    )
    assert_matches_in_float32(complete(tmp_path, PROMPT, 3, "--device", "cpu"), model, PROMPT)


@on_every_device
@pytest.mark.full_on_software
@pytest.mark.parametrize("length", [1, 1025])
def test_one_token_and_several_chunks_of_prompt(llama, length, device):
    model, folder = llama
    prompt = random_ids(length, TINY_VOCABULARY)
    assert_matches_in_float32(complete(folder, prompt, 3, "--device", device), model, prompt)


@pytest.mark.parametrize("variable", ["RADDLE_FUSION", "RADDLE_CPU_JIT"])
def test_works_without(llama, variable):
    model, folder = llama
    assert_matches_in_float32(
        complete(folder, PROMPT, 3, "--device", "cpu", **{variable: "0"}), model, PROMPT
    )


@on_every_device
@pytest.mark.parametrize("dtype", only_first_on_software(["bfloat16", "float16"]))
def test_16_bit_floats_are_as_accurate_as_in_transformers(dtype, device, tmp_path):
    tiny_model("llama").to(getattr(torch, dtype)).save_pretrained(tmp_path)
    wide, narrow = (
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=each) for each in ("float32", dtype)
    )
    completion = complete(tmp_path, PROMPT, 8, "--device", device, "--dtype", dtype)
    assert_no_worse_when_narrow(completion, wide, narrow, PROMPT)
    default = complete(tmp_path, PROMPT, 1, "--device", device).stats["dtype"]
    assert default == ("float32" if device == "cpu" else dtype)


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_stops_at_a_stop_token(llama, file, tmp_path):
    folder = shutil.copytree(llama[1], tmp_path / "model")
    tokens = complete(folder, PROMPT, 8).tokens
    edit_json(folder / file, eos_token_id=[2, tokens[4]])
    output = output_of(folder, "--prompt-ids", joined(PROMPT), "--print-ids")
    assert ids_in(output.splitlines()[1]) == tokens[: tokens.index(tokens[4]) + 1]
    assert complete(folder, PROMPT, 8).tokens == tokens


def test_stops_at_the_end_of_the_context_and_says_so(tmp_path):
    tiny_model("gpt2").save_pretrained(tmp_path)
    process = launch(tmp_path, "--prompt-ids", joined(PROMPT), "--print-ids", "--ignore-stop")
    assert process.returncode == 0
    assert len(ids_in(process.stdout.decode().splitlines()[1])) == 64 - len(PROMPT)
    assert b"end of the model's context" in process.stderr
    assert b"tokens/s" in process.stderr


@on_every_device
@pytest.mark.full_on_software
def test_sampling_follows_the_softmax_and_the_seed(llama, device):
    def sample(count, seed):
        return complete(llama[1], PROMPT, count, "--device", device, "--temperature", 0.7, "--seed", seed)

    completion = sample(1000, 1)
    log_chances = torch.log_softmax(torch.tensor(completion.logits, dtype=torch.float64) / 0.7, -1).numpy()
    chances = np.exp(log_chances)
    mean = (chances * log_chances).sum(-1)
    variance = (chances * log_chances**2).sum(-1) - mean**2
    drawn = log_chances[np.arange(1000), completion.tokens]
    assert abs((drawn - mean).sum()) < 4 * np.sqrt(variance.sum())
    assert sample(20, 1).tokens == completion.tokens[:20]
    assert sample(20, 2).tokens != completion.tokens[:20]


@on_every_device
@pytest.mark.full_on_software
def test_a_long_decode_compiles_little_and_a_second_process_nothing(device, tmp_path):
    folder = tmp_path / "model"
    tiny_model("llama", hidden_size=256, intermediate_size=512, num_hidden_layers=4).half().save_pretrained(
        folder
    )

    def stats_of(count):
        return complete(
            folder, PROMPT, count, "--device", device, RADDLE_CACHE_DIR=str(tmp_path / "cache")
        ).stats

    short, long, again = stats_of(10), stats_of(1000), stats_of(1000)
    assert (short["kernels_compiled"] > 0) == (device != "cpu" or rd.cpu_jit_enabled())
    assert short["kernels_compiled"] <= 100
    assert long["new_tokens"] == 1000
    assert long["kernels_compiled"] <= 20
    assert (again["kernels_compiled"], again["tuning_trials"]) == (0, 0)
    # The recorded step keeps its temporaries. A leak of one block for each token would be more.
    assert again["bytes_in_use"] <= again["bytes_in_use_at_first_token"] + (128 << 10)
    assert again["bytes_cached"] <= again["weight_bytes"] / 4
    assert_memory_is_bounded(again)
    assert_memory_is_bounded(long, "decode_bytes_peak")


@pytest.mark.skipif(not GPUS, reason="RADDLE_TEST_DEVICES names no GPU")
def test_logits_match_transformers_at_the_shape_of_llama_3_2_1b(tmp_path):
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        wide = seeded_model(
            "llama",
            vocab_size=128256,
            hidden_size=2048,
            intermediate_size=8192,
            num_hidden_layers=16,
            num_attention_heads=32,
            num_key_value_heads=8,
            max_position_embeddings=131072,
            rms_norm_eps=1e-5,
            tie_word_embeddings=True,
            rope_parameters=LLAMA3_SCALING | {"original_max_position_embeddings": 8192, "rope_theta": 5e5},
        )
    # Only the parameters are rounded: `to` would round the rotation's frequencies too.
    narrow = copy.deepcopy(wide)
    for exact, rounded in zip(wide.parameters(), narrow.parameters(), strict=True):
        rounded.data = rounded.data.bfloat16()
        exact.data = rounded.data.float()
    narrow.save_pretrained(tmp_path)
    prompt = random_ids(150, 128256)
    try:
        for device in GPUS:
            completion = complete(tmp_path, prompt, 8, "--device", device)
            assert completion.stats["dtype"] == "bfloat16"
            assert_no_worse_when_narrow(completion, wide, narrow, prompt)
            assert_memory_is_bounded(completion.stats, "decode_bytes_peak")
            options = ["--device", device, "--dtype", "float32"]
            assert_matches_in_float32(
                complete(tmp_path, prompt, 4, *options, RADDLE_AUTOTUNE="0"), wide, prompt
            )
    finally:
        shutil.rmtree(tmp_path)  # pytest would keep the 2.5 GB.
