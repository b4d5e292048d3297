"""The tokenizer of `generate` against transformers' on published files, and `tokenizers` on trained ones."""

import json
import random

import pytest
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters

from generate_support import (
    REAL_MODELS,
    assert_refused,
    edit_json,
    ids_in,
    joined,
    launch,
    output_of,
    real_model,
)

TEXTS = [
    "Once upon a time",
    "",
    " ",
    "  two  spaces,\ttab\r\nand   \n\n lines \n",
    "I'm sure they'RE right; it's 3.14159, not 1234567 or ½ or ٣٤٥!",
    "Café cafe\u0301 naïve Ångström \u212b ﬁn Grüße",
    "日本語のテキスト、中文，한국어 русский текст العربية हिन्दी",
    "😀👩‍👩‍👧 🇫🇷 \u00a0\u2003\u180e\u0085\ufeff\x01\x7f ▁mark",
    "<s>a</s> <s> b<|endoftext|><|im_start|>user\n<|im_start <<s>>",
    "a  <left> b <right>  c word swords word. é<plain>e<plain x> <plain>",
    "- def f(x):\n    return x**2  # $5 + <=>^`|~",
]
CORPUS = [*TEXTS[:6], "the quick brown fox jumps over the lazy dog, again and again, aaaaaaaa 2024 100"] * 3
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def jumble(seed):
    """Pieces of all the texts in a random order, to meet boundaries that nobody thought of."""
    generator, source = random.Random(seed), "".join(TEXTS)
    starts = [generator.randrange(len(source)) for _ in range(600)]
    return "".join(source[start : start + generator.randint(1, 12)] for start in starts)


def trained(model, normalizer, splitter, decoder, *, alphabet=(), fallback_bytes=False):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, splitter, decoder
    specials = ["<unk>", "<s>", "</s>"]
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)] if fallback_bytes else []
    trainer = trainers.BpeTrainer(
        vocab_size=520,
        special_tokens=specials + byte_tokens,
        initial_alphabet=list(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    content = json.loads(tokenizer.to_str())
    del content["added_tokens"][len(specials) :]  # The bytes belong to the vocabulary alone.
    if content["model"]["ignore_merges"]:
        del content["model"]["merges"][-60:]  # So that some words can only be found whole.
    tokenizer = Tokenizer.from_str(json.dumps(content))
    tokenizer.add_special_tokens([AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)])
    tokenizer.add_tokens([AddedToken("word", single_word=True), "<plain>", "<plain x>"])
    start = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), start])
    return tokenizer


def byte_level(*steps, normalizer=None, add_prefix_space=False, **options):
    splitter = splitters.Sequence([*steps, splitters.ByteLevel(add_prefix_space, use_regex=not steps)])
    alphabet = splitters.ByteLevel.alphabet()
    return trained(models.BPE(**options), normalizer, splitter, decoders.ByteLevel(), alphabet=alphabet)


def byte_fallback(normalizer=None, splitter=None):
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    model = models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    return trained(model, normalizer, splitter, decoders.Sequence(steps), fallback_bytes=True)


def with_unknowns(fuse):
    model = models.BPE(unk_token="<unk>", fuse_unk=fuse)
    return trained(model, normalizers.NFKC(), splitters.Metaspace(), decoders.Metaspace())


STYLES = {
    "llama 2": lambda: byte_fallback(
        normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
    "mistral": lambda: byte_fallback(splitter=splitters.Metaspace(prepend_scheme="first", split=False)),
    "llama 3": lambda: byte_level(splitters.Split(Regex(LLAMA3_PATTERN), "isolated"), ignore_merges=True),
    "qwen2": lambda: byte_level(
        splitters.Split(Regex(LLAMA3_PATTERN.replace("{1,3}", "")), "isolated"), normalizer=normalizers.NFC()
    ),
    "prefix space": lambda: byte_level(add_prefix_space=True),
    "digits and punctuation": lambda: byte_level(splitters.Punctuation("contiguous"), splitters.Digits()),
    "other splits": lambda: byte_level(
        splitters.Split("e", "merged_with_previous"),
        splitters.Split(Regex(r"\s"), "merged_with_next"),
        splitters.Split(Regex("[^o]+"), "removed", invert=True),
    ),
    "fused unknowns": lambda: with_unknowns(True),
    "separate unknowns": lambda: with_unknowns(False),
}


def encode(folder, text):
    return ids_in(output_of(folder, "--max-tokens", 0, "--print-ids", "--", text).strip())


def decode(folder, ids):
    return output_of(folder, "--max-tokens", 0, "--prompt-ids", joined(ids)).removesuffix("\n")


def saved(style, folder):
    tokenizer = STYLES[style]()
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.mark.parametrize("name", REAL_MODELS)
def test_published_tokenizers_equal_transformers(name):
    folder = real_model(name)
    # This class follows tokenizer.json. In transformers 5, AutoTokenizer drops SmolLM2's Digits step.
    reference = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    for text in [*TEXTS, jumble(0), "a" * 100_000, "ab" * 20_000 + " " * 20_000 + "é" * 20_000]:
        assert encode(folder, text) == reference.encode(text), text[:100]
    # Random tokens split characters and leave them unfinished.
    ids = random.Random(0).choices(range(600), k=3000)
    assert decode(folder, ids) == reference.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("style", STYLES)
def test_trained_tokenizers_equal_the_tokenizers_package(style, tmp_path):
    reference = saved(style, tmp_path)
    for text in [*TEXTS, *CORPUS[-1:], jumble(1), jumble(2)]:
        ids = reference.encode(text).ids
        assert encode(tmp_path, text) == ids, text[:100]
        assert decode(tmp_path, ids) == reference.decode(ids), text[:100]


def test_merges_written_as_strings(tmp_path):
    reference = saved("llama 3", tmp_path)
    model = json.loads(reference.to_str())["model"]
    assert isinstance(model["merges"][0], list)
    edit_json(tmp_path / "tokenizer.json", model=model | {"merges": [" ".join(m) for m in model["merges"]]})
    assert encode(tmp_path, jumble(3)) == reference.encode(jumble(3)).ids


def test_half_a_character_is_never_printed(tmp_path):
    reference = saved("llama 2", tmp_path)
    ids = [reference.token_to_id(f"<0x{byte:02X}>") for byte in "😀".encode()]
    assert decode(tmp_path, ids) == "😀"
    assert decode(tmp_path, ids[:3]) == "\ufffd"
    assert decode(tmp_path, [*ids[:2], reference.token_to_id("a"), *ids]) == "\ufffda😀"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": {"type": "Unigram", "vocab": []}}, "Unigram"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, "not in the vocabulary"),
        ({"model": None}, "is missing"),
        ({"normalizer": {"type": "Precompiled"}}, "Precompiled"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated"}}, "pattern"),
        ({"post_processor": {"type": "BertProcessing"}}, "BertProcessing"),
        ({"decoder": {"type": "WordPiece"}}, "WordPiece"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_tokenizer_that_cannot_run(changes, cause, tmp_path):
    saved("llama 3", tmp_path)
    edit_json(tmp_path / "tokenizer.json", **changes)
    assert_refused(launch(tmp_path, "Hello", "--max-tokens", 0), "tokenizer.json", cause)


def test_a_prompt_that_is_not_utf8(tmp_path):
    saved("llama 3", tmp_path)
    assert_refused(launch(tmp_path, "café".encode("latin-1"), "--max-tokens", 0), "not valid UTF-8")
