"""`transcribe` against transformers: a tiny random model, and whisper-tiny on synthetic speech."""

import difflib
import functools
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
import transformers

import raddle as rd
from generate_support import DEVICES, PROGRAM, assert_refused, edit_json, on_every_device, real_model
from support import is_software

RATE = 16000
on_real_devices = pytest.mark.parametrize(
    "device", [name for name in DEVICES if not is_software(rd.Device(name))]
)

SENTENCE = "The quick brown fox jumps over the lazy dog."
STORY = (
    "The train left the station early in the morning. We watched the fields and the rivers go by. "
    "My brother read a book about the history of music. I wrote a long letter to our mother. "
    "At twelve o'clock we ate some bread and cheese. The weather became cold and it started to rain. "
    "A man in a black coat asked to see our tickets. He told us that the bridge was closed for the winter. "
    "We waited for three hours in a small village. The children were playing football in the street. "
    "In the evening we could finally see the mountains. Our friends were waiting for us at the hotel."
)


def launch(folder, file, *arguments, **options):
    command = [PROGRAM.with_name("transcribe"), "--model", folder, file, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=600, check=False, **options)


def transcribe(folder, file, *arguments, **options):
    """The text, and the summary."""
    process = launch(folder, file, *arguments, **options)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode(), process.stderr.decode()


def reference_features(samples, seconds=30, mels=80):
    extractor = transformers.WhisperFeatureExtractor(feature_size=mels, chunk_length=seconds)
    padding = "longest" if len(samples) > seconds * RATE else "max_length"
    return extractor(
        samples, sampling_rate=RATE, truncation=False, padding=padding, return_tensors="pt"
    ).input_features


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model whose window is one second, a folder that holds it, and 2.6 seconds of noise."""
    torch.manual_seed(0)
    tokens = {"eos_token_id": 200, "pad_token_id": 200, "bos_token_id": 200, "decoder_start_token_id": 201}
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 48}
    stacks = {f"{stack}_{name}": size for stack in ["encoder", "decoder"] for name, size in sizes.items()}
    config = transformers.WhisperConfig(
        vocab_size=260,
        d_model=32,
        num_mel_bins=16,
        max_source_positions=50,
        max_target_positions=16,
        init_std=0.4,
        **stacks,
        **tokens,
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
    model.generation_config = transformers.GenerationConfig(
        is_multilingual=True,
        lang_to_id={"<|en|>": 202, "<|de|>": 203, "<|fr|>": 204},
        task_to_id={"transcribe": 205, "translate": 206},
        no_timestamps_token_id=208,
        max_initial_timestamp_index=5,
        suppress_tokens=list(range(0, 200, 3)),
        begin_suppress_tokens=[1, 200],
        max_length=16,
        **tokens,
    )
    folder = tmp_path_factory.mktemp("whisper")
    model.save_pretrained(folder)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 41600) * np.sin(np.arange(41600) / 900)
    soundfile.write(folder / "noise.wav", noise, RATE)
    return model, folder, folder / "noise.wav"


@on_every_device
@pytest.mark.full_on_software
@pytest.mark.parametrize(
    "options", [{"task": "transcribe"}, {"language": "de", "task": "translate"}], ids=["detected", "given"]
)
def test_a_random_model_equals_transformers(tiny, options, device):
    model, folder, file = tiny
    ids = model.generate(
        reference_features(soundfile.read(file)[0], 1, 16), return_timestamps=True, **options
    )[0]
    expected = [token for token in ids.tolist() if token < 200]
    assert len(set(expected)) > 1
    arguments = [f"--{name}={value}" for name, value in options.items()]
    assert (
        list(map(int, transcribe(folder, file, "--print-ids", "--device", device, *arguments)[0].split()))
        == expected
    )


@pytest.mark.parametrize("samples", [0, 1, 3 * RATE])
def test_silence_has_no_text(tiny, tmp_path, samples):
    soundfile.write(tmp_path / "a.wav", np.zeros((samples, 2)), 44100)
    text, summary = transcribe(tiny[1], tmp_path / "a.wav", "--print-ids")
    assert text == "\n"
    assert "no speech" in summary


def test_refusals(tiny, tmp_path):
    _, folder, file = tiny
    assert_refused(launch(folder, tmp_path / "missing.wav"), "missing.wav", "No such file")
    assert_refused(launch(folder, folder / "config.json"), "config.json", "not audio")
    assert_refused(launch(folder, file, "--language", "xx"), "--language xx", "de en fr")
    assert_refused(launch(folder, file, "--task", "sing"), "--task")
    assert_refused(launch(folder, file, "--device", "abacus"), "abacus")
    assert_refused(launch(tmp_path / "nowhere", file), "nowhere", "no such folder")
    soundfile.write(tmp_path / "a.wav", [0, np.nan, 0], RATE, "FLOAT")
    assert_refused(launch(folder, tmp_path / "a.wav"), "a.wav", "NaN")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("config.json", {"model_type": "llama"}, "only whisper"),
        ("config.json", {"encoder_ffn_dim": 64}, "fc1"),
        ("generation_config.json", {"suppress_tokens": [260]}, "outside the vocabulary"),
        ("generation_config.json", {"is_multilingual": False}, "only transcribes English"),
    ],
)
def test_a_checkpoint_that_cannot_run(tiny, tmp_path, name, changes, cause):
    folder = shutil.copytree(tiny[1], tmp_path / "model")
    edit_json(folder / name, **changes)
    assert_refused(launch(folder, tiny[2], "--print-ids", "--language", "de"), cause)


@functools.cache
def spoken(text, voice="en-us"):
    """A WAV as espeak-ng writes one to a pipe: 22,050 samples a second, and no length."""
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    return subprocess.run(
        ["espeak-ng", "-v", voice, "-s", "140", "--stdout", text], capture_output=True, check=True
    ).stdout


def samples_of(wav):
    """At 16 kHz, by SciPy's resampler."""
    samples, rate = soundfile.read(io.BytesIO(wav))
    return scipy.signal.resample_poly(samples, RATE, rate).astype(np.float32)


def words_of(text):
    return re.findall(r"[\w']+", text.lower())


@pytest.fixture(scope="module")
def whisper():
    return real_model("openai/whisper-tiny", "transcribe")


@pytest.fixture(scope="module")
def reference_text(whisper):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(whisper, dtype=torch.float32)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(whisper / "tokenizer.json"))

    @functools.cache
    def text_of(wav, task="transcribe"):
        features = reference_features(samples_of(wav))
        ids = model.generate(features, task=task, return_timestamps=features.shape[-1] > 3000)[0]
        return tokenizer.decode(ids[ids < model.config.eos_token_id]).lstrip() + "\n"

    return text_of


@on_real_devices
@pytest.mark.parametrize(
    ("speech", "voice", "task"),
    [
        (SENTENCE, "en-us", "transcribe"),
        ("Guten Morgen. Das Wetter ist heute sehr schön.", "de", "translate"),
        (STORY, "en-us", "transcribe"),
    ],
    ids=["sentence", "translation", "story"],
)
def test_text_and_features_equal_transformers(whisper, reference_text, tmp_path, speech, voice, task, device):
    samples = samples_of(spoken(speech, voice))
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    options = ["--device", device, "--dtype", "float32", "--task", task, "--features", tmp_path / "features"]
    text, summary = transcribe(whisper, tmp_path / "a.wav", *options)
    assert text == reference_text(spoken(speech, voice), task)
    assert summary.startswith(device)
    assert f"language {voice[:2]}" in summary
    windows = np.fromfile(tmp_path / "features", np.float32).reshape(-1, 80, 3000)
    np.testing.assert_allclose(windows[0], reference_features(samples)[0, :, :3000], rtol=0, atol=1e-4)
    assert (len(windows) > 1) == (speech == STORY)


def test_hiss_has_no_text(whisper, rng, tmp_path):
    soundfile.write(tmp_path / "a.wav", rng.normal(0, 0.002, 5 * RATE), RATE)
    assert transcribe(whisper, tmp_path / "a.wav")[0] == "\n"


def test_timestamps_run_on_across_the_cut(whisper):
    lines = transcribe(whisper, "-", "--timestamps", input=spoken(STORY))[0].splitlines()
    parts = [
        re.fullmatch(r"\[00:00:(\d\d\.\d{3}) --> 00:00:(\d\d\.\d{3})\] (\S.*)", line).groups()
        for line in lines
    ]
    times = [float(time) for part in parts for time in part[:2]]
    assert times == sorted(times)
    assert 30 < times[-1] <= len(samples_of(spoken(STORY))) / RATE + 0.01
    assert abs(len(words_of(" ".join(part[2] for part in parts))) - len(words_of(STORY))) <= 3


@on_real_devices
@pytest.mark.parametrize(
    ("name", "rate", "channels", "dtype"), [("a.flac", 44100, 2, "float32"), ("a.ogg", 48000, 3, "float16")]
)
def test_other_formats_are_understood(whisper, tmp_path, name, rate, channels, dtype, device):
    speech = "We watched the fields and the rivers go by."
    samples = 0.5 * scipy.signal.resample_poly(samples_of(spoken(speech)), rate, RATE)
    soundfile.write(tmp_path / name, np.tile(samples[:, None], channels), rate)
    words = words_of(transcribe(whisper, tmp_path / name, "--device", device, "--dtype", dtype)[0])
    # The model mishears a word or two of this voice.
    assert difflib.SequenceMatcher(None, words, words_of(speech)).ratio() > 0.75
