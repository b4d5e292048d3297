"""`generate` with quantised weights and GGUF files, against transformers on the dequantised weights."""

import functools
import json
import re
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
import transformers

import raddle as rd
from generate_support import (
    REAL_MODELS,
    ROOT,
    TINY_VOCABULARY,
    assert_matches_in_float32,
    assert_refused,
    complete,
    launch,
    on_every_device,
    output_of,
    random_ids,
    real_model,
    tiny_model,
)
from quant_support import ggml_type, random_blocks, values_of, write_gguf
from test_tokenizer import STYLES, TEXTS, decode, encode, jumble

PROMPT = random_ids(21, TINY_VOCABULARY)
LICENCE = Path("/usr/share/common-licenses/GPL-3")
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 10000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


def add_tokenizer(writer, tokenizer, pre=None):
    """`tokenizer` is a tokenizer.json's text. Without `pre` it becomes a SentencePiece vocabulary."""
    content = json.loads(tokenizer)
    added = {entry["content"]: entry for entry in content["added_tokens"]}
    ids = content["model"]["vocab"] | {spelling: entry["id"] for spelling, entry in added.items()}
    spellings = sorted(ids, key=ids.get)

    def type_of(spelling):
        if spelling in added:
            return gguf.TokenType.CONTROL if added[spelling]["special"] else gguf.TokenType.USER_DEFINED
        return gguf.TokenType.BYTE if re.fullmatch("<0x..>", spelling) else gguf.TokenType.NORMAL

    writer.add_tokenizer_model("gpt2" if pre else "llama")
    writer.add_token_list(spellings)
    writer.add_token_types([type_of(spelling) for spelling in spellings])
    writer.add_bos_token_id(1)
    if pre:
        merges = content["model"]["merges"]
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    else:
        writer.add_token_scores([-float(place) for place in range(len(spellings))])


def converted(model, path, encode_matrix, edit=lambda writer: None):
    """Writes `model` as llama.cpp's converter would, and leaves it with the weights that the file holds."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    half = config.head_dim // 2
    if config.rope_parameters["rope_type"] == "llama3":
        plain = config.rope_parameters["rope_theta"] ** -(torch.arange(half) / half)
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        stored_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        rows = np.arange(len(values))
        if "q_proj" in name or "k_proj" in name:
            rows = rows.reshape(-1, 2, half).swapaxes(1, 2).ravel()
        kind, data = encode_matrix(stored_name, values[rows]) if values.ndim == 2 else ("f32", values[rows])
        writer.add_tensor(stored_name, data, raw_dtype=ggml_type(kind))
        values[rows] = gguf.dequantize(data, ggml_type(kind))
    edit(writer)
    write_gguf(writer)
    return path


def all_as(kind):
    return lambda name, values: (kind, gguf.quantize(values, ggml_type(kind)))


def k_mixture(name, values):
    """As in a Q4_K_M file, the values' weights have another format than the queries' and keys'."""
    kind = {"attn_q": "q4_k", "attn_k": "q4_k", "attn_v": "q6_k", "token_embd": "q6_k"}.get(
        name.split(".")[-2]
    )
    if kind is None:
        return all_as("q8_0")(name, values)
    return kind, random_blocks(np.random.default_rng(list(name.encode())), kind, values.shape)


@on_every_device
def test_a_gguf_model_matches_transformers(device, tmp_path):
    model = tiny_model("llama", tie_word_embeddings=True)
    path = converted(model, tmp_path / "a.gguf", all_as("q4_0"))
    completion = complete(path, PROMPT, 3, "--device", device, "--dtype", "float32")
    assert_matches_in_float32(completion, model, PROMPT)
    assert completion.stats["weight_bytes"] < path.stat().st_size


@pytest.mark.parametrize(
    ("encode_matrix", "changes"),
    [
        (all_as("f16"), {"rope_parameters": LLAMA3_ROPE, "max_position_embeddings": 16384}),
        (all_as("q8_0"), {"attention_bias": True, "mlp_bias": True}),
        (k_mixture, {"hidden_size": 256, "num_hidden_layers": 1}),
    ],
    ids=["f16 with scaled rope", "q8_0 with biases", "k formats"],
)
def test_variations_of_gguf_models(tmp_path, encode_matrix, changes):
    model = tiny_model("llama", **changes)
    path = converted(model, tmp_path / "a.gguf", encode_matrix)
    assert_matches_in_float32(complete(path, PROMPT, 3, "--device", "cpu"), model, PROMPT)


def test_rounded_activations_move_the_logits_a_little_and_a_warm_up_does_not(tmp_path):
    path = converted(tiny_model("llama"), tmp_path / "a.gguf", all_as("q5_0"))
    exact, warm, rounded = (
        np.asarray(complete(path, PROMPT, 1, "--device", "cpu", *options).logits)
        for options in ([], ["--warm-up"], ["--round-activations"])
    )
    assert np.linalg.norm(warm - exact) < 1e-5 * np.linalg.norm(exact)
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.1


@pytest.mark.parametrize(("model_type", "name"), [("llama", "int8"), ("llama", "int4"), ("gpt2", "int4")])
def test_quantize(cpu, tmp_path, model_type, name):
    model = tiny_model(model_type)
    model.save_pretrained(tmp_path)
    completion = complete(tmp_path, PROMPT, 3, "--device", "cpu", "--quantize", name)
    weight_bytes = 0
    for weight_name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if values.ndim == 1 or "wpe" in weight_name:
            weight_bytes += values.nbytes
            continue
        is_table = len(values) == TINY_VOCABULARY
        values = values.T if model_type == "gpt2" and not is_table else values
        narrow = {"format": "int4", "group_size": 32, "symmetric": False}
        q = rd.quant.quantize(
            rd.asarray(values), **({"format": "int8"} if is_table or name == "int8" else narrow)
        )
        values[:] = values_of(q)
        weight_bytes += q.nbytes
    assert_matches_in_float32(completion, model, PROMPT)
    assert completion.stats["weight_bytes"] == weight_bytes


@pytest.mark.parametrize(("style", "pre"), [("llama 2", None), ("llama 3", "llama-bpe")])
def test_gguf_tokenizers(tmp_path, style, pre):
    content = json.loads(STYLES[style]().to_str())
    del content["added_tokens"][3:]  # GGUF cannot say how the others take spaces.
    tokenizer = type(STYLES[style]()).from_str(json.dumps(content))
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    add_tokenizer(writer, tokenizer.to_str(), pre)
    write_gguf(writer)
    for text in [*TEXTS, jumble(0)]:
        ids = tokenizer.encode(text).ids
        assert encode(tmp_path / "a.gguf", text) == ids
        assert decode(tmp_path / "a.gguf", ids) == tokenizer.decode(ids)


def test_a_published_vocabulary_in_gguf(tmp_path):
    folder = real_model(REAL_MODELS[0])
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    add_tokenizer(writer, (folder / "tokenizer.json").read_text(), "smollm")
    write_gguf(writer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    assert encode(tmp_path / "a.gguf", jumble(1)) == tokenizer.encode(jumble(1))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda w: w.add_string("general.architecture", "gemma3"),
            '"gemma3" is not a supported architecture',
        ),
        (lambda w: w.add_expert_count(8), "expert_count"),
        (lambda w: w.add_rope_scaling_type(gguf.RopeScalingType.YARN), '"yarn"'),
        (lambda w: w.add_rope_dimension_count(8), "dimension_count"),
        (lambda w: w.add_head_count_kv(3), "should divide"),
        (lambda w: w.add_feed_forward_length(64), "blk.0.ffn_gate.weight has the shape"),
        (lambda w: w.add_block_count(3), "lacks blk.2."),
        (lambda w: w.add_block_count(1), "has blk.1."),
        (lambda w: w.add_tensor("rope_freqs.weight", np.arange(8, dtype=np.float32)), "Llama 3's scaling"),
        (lambda w: w.add_tensor("x", np.zeros(24, np.uint8), raw_dtype=ggml_type("q5_1")), "type Q5_1"),
        (lambda w: w.add_tokenizer_model("bert"), '"bert" is not a supported tokenizer'),
        (lambda w: w.add_tokenizer_pre("tekken"), '"tekken" is not a supported pre-tokenizer'),
    ],
)
def test_unsupported_gguf_files_are_refused(tmp_path, edit, cause):
    def change(writer):
        add_tokenizer(writer, small_tokenizer().to_str(), "gpt-2")
        edit(writer)

    path = converted(tiny_model("llama"), tmp_path / "a.gguf", all_as("q8_0"), change)
    assert_refused(launch(path, "--prompt-ids", "1,2", "--device", "cpu"), "a.gguf", cause)


@functools.cache
def small_tokenizer():
    return STYLES["llama 3"]()


def reference_perplexity(model, windows):
    with torch.no_grad():
        losses = [model(torch.tensor([ids]), labels=torch.tensor([ids])).loss.item() for ids in windows]
    return np.exp(np.average(losses, weights=[len(ids) - 1 for ids in windows]))


def test_perplexity(tmp_path):
    tokenizer = small_tokenizer()
    model = tiny_model("llama", vocab_size=tokenizer.get_vocab_size(), max_position_embeddings=300)
    model.save_pretrained(tmp_path)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    text = tmp_path / "text"
    text.write_bytes(f"Windows\r\nand old Macs\r\r\n{jumble(0)}".encode())
    ids = tokenizer.encode(text.read_text("utf-8")).ids
    measured = float(output_of(tmp_path, "--perplexity", text, "--max-tokens", 330, "--device", "cpu"))
    assert measured == pytest.approx(reference_perplexity(model, [ids[:300], [1, *ids[301:330]]]), rel=1e-4)

    assert_refused(launch(tmp_path, "--perplexity", tmp_path / "absent"), "absent")
    assert_refused(launch(tmp_path, "--perplexity", text, "Hello"), "excludes")
    for content, cause in [(b"", "at least 2 tokens"), (b"\xff", "not UTF-8")]:
        text.write_bytes(content)
        assert_refused(launch(tmp_path, "--perplexity", text), "text", cause)


@pytest.mark.full
@pytest.mark.parametrize("weights", ["unquantised", "int8", "int4", "Q8_0", "Q4_0"])
def test_the_documented_perplexities(tmp_path, weights):
    path = folder = real_model(REAL_MODELS[0])
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = folder / "tokenizer.json"
    if weights.startswith("Q"):

        def encode_matrix(name, values):
            return all_as("Q8_0" if "token_embd" in name else weights)(name, values)

        path = tmp_path / "a.gguf"
        converted(model, path, encode_matrix, lambda w: add_tokenizer(w, tokenizer.read_text(), "smollm"))
    options = ["--quantize", weights] if weights.startswith("int") else []
    output = output_of(path, "--perplexity", LICENCE, "--max-tokens", 1024, "--device", "cpu", *options)
    measured = float(output)
    if weights == "unquantised":
        ids = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer)).encode(LICENCE.read_text())
        assert measured == pytest.approx(reference_perplexity(model, [ids[:1024]]), rel=1e-3)
    row = next(
        line for line in (ROOT / "docs/generate.md").read_text().splitlines() if f"| {weights} |" in line
    )
    assert measured == pytest.approx(float(row.split("|")[2]), abs=0.02)
