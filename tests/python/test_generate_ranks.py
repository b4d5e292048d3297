"""`generate` with a model split across processes, against transformers and one process."""

import numpy as np
import pytest

from generate_support import (
    REAL_MODELS,
    TINY_VOCABULARY,
    assert_matches_in_float32,
    complete,
    joined,
    launch,
    on_every_device,
    output_of,
    random_ids,
    real_model,
    tiny_model,
)
from ranks_support import launcher
from test_generate_quant import all_as, converted

PROMPT = random_ids(21, TINY_VOCABULARY)
SHAPE = {"hidden_size": 192, "num_attention_heads": 12, "num_key_value_heads": 6, "intermediate_size": 160}
BIASES = {"attention_bias": True, "mlp_bias": True}


@pytest.mark.parametrize(
    ("mpi", "ranks", "changes"),
    [("mpich", 2, {"tie_word_embeddings": True}), ("openmpi", 3, BIASES | {"intermediate_size": 101})],
)
def test_ranks_give_the_text_of_one_process_and_share_its_memory(tmp_path, mpi, ranks, changes):
    model = tiny_model("llama", **SHAPE | changes)
    model.save_pretrained(tmp_path)
    alone = complete(tmp_path, PROMPT, 8, "--device", "cpu")
    split = complete(tmp_path, PROMPT, 8, "--device", "cpu", launcher=launcher(mpi, ranks))
    assert_matches_in_float32(split, model, PROMPT)
    assert split.tokens == alone.tokens
    assert split.stats["cache_bytes"] * ranks == alone.stats["cache_bytes"]
    whole = model.model.embed_tokens.weight.nbytes
    assert split.stats["weight_bytes"] - whole < 1.2 * (alone.stats["weight_bytes"] - whole) / ranks


@on_every_device
def test_a_gguf_model_splits_between_its_blocks(device, tmp_path):
    model = tiny_model("llama", **SHAPE, tie_word_embeddings=True)
    path = converted(model, tmp_path / "a.gguf", all_as("q4_0"))
    options = ["--device", device, "--dtype", "float32"]
    assert_matches_in_float32(
        complete(path, PROMPT, 4, *options, launcher=launcher("openmpi", 2)), model, PROMPT
    )


def test_quantised_and_sampled_text_is_that_of_one_process(tmp_path):
    tiny_model("llama", **SHAPE, tie_word_embeddings=True).save_pretrained(tmp_path)
    options = ["--device", "cpu", "--quantize", "int4", "--temperature", 1, "--seed", 3]
    alone, split = (
        complete(tmp_path, PROMPT, 6, *options, launcher=how) for how in ((), launcher("openmpi", 3))
    )
    assert split.tokens == alone.tokens
    np.testing.assert_allclose(split.logits, alone.logits, atol=1e-3)


def test_a_real_model_on_three_ranks():
    arguments = [real_model(REAL_MODELS[0]), "Once upon a time", "--max-tokens", 24, "--device", "cpu"]
    assert output_of(*arguments, launcher=launcher("openmpi", 3)) == output_of(*arguments)


@pytest.mark.parametrize(
    ("model_type", "cause"),
    [
        ("llama", "4 heads and 2 key/value heads do not divide among 3 ranks"),
        ("gpt2", "only the Llama family"),
    ],
)
def test_a_model_that_does_not_split_is_refused(tmp_path, model_type, cause):
    tiny_model(model_type).save_pretrained(tmp_path)
    job = launch(tmp_path, "--prompt-ids", joined(PROMPT), "--print-ids", launcher=launcher("openmpi", 3))
    assert (job.returncode, job.stdout) == (1, b"")
    assert cause in job.stderr.decode()


def test_ranks_that_would_cut_blocks_are_refused(tmp_path):
    path = converted(tiny_model("llama", hidden_size=32), tmp_path / "a.gguf", all_as("q8_0"))
    job = launch(path, "--prompt-ids", "1", "--print-ids", launcher=launcher("openmpi", 2))
    assert (job.returncode, "32 columns in blocks of 32" in job.stderr.decode()) == (1, True)
