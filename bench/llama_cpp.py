"""Decode and prefill: the `generate` example against llama.cpp, on the same GGUF file and threads."""

import json
import re
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import torch

import raddle as rd
from bench import processes
from bench.checkpoints import SHAPES
from bench.decode import run_generate
from bench.gguf_models import float64_logits, seeded_gguf, tokens_of
from bench.measure import checked_error
from bench.results import Result, Settings
from bench.workloads import LLAMA_CPP_ROWS

MODEL = "Llama-3.2-1B"
PREFILL_TOKENS = 512
# A build for any x86 processor decodes only about a token a second on two threads.
MOST_NEW_TOKENS = 32
TEXT = "The-quick-brown-fox-jumps-over-the-lazy-dog." * 12
ROUNDING = "--round-activations"
# Tells wrong logits from those of rounded activations.
TOLERANCE = 0.15


def llama_program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise FileNotFoundError(
            f"{name} is not on PATH. Install llama.cpp, as `./run bench` does if it finds micromamba, mamba "
            "or conda."
        )
    return found


def llama_command(name: str, path: Path) -> list[str]:
    return [llama_program(name), "-m", str(path), "-t", str(rd.threads()), "-ngl", "0"]


def generate_command(settings: Settings, path: Path, prompt: list[int], new_tokens: int) -> list[str]:
    command = [str(processes.program("generate", settings)), "--model", str(path), "--device", "cpu"]
    command += ["--max-tokens", str(new_tokens), "--prompt-ids", ",".join(map(str, prompt))]
    return [*command, "--print-ids", "--ignore-stop", "--stats"]


def raddle_logits(command: list[str]) -> tuple[list[int], torch.Tensor]:
    with tempfile.NamedTemporaryFile() as file:
        tokens, _ = run_generate([*command, "--logits", file.name])
        return tokens, torch.from_numpy(np.fromfile(file.name, np.float32)).view(len(tokens), -1)


def llama_logits(path: Path, text: str) -> tuple[torch.Tensor, str]:
    """Those that follow `text`, and the widest instruction set that this build names."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["-p", text, "-c", "512", "--no-warmup", "--save-logits", "--logits-output-dir", folder]
        done = processes.run([*llama_command("llama-debug", path), *options])
        logits = np.fromfile(Path(folder) / f"llamacpp-{path.stem}.bin", np.float32)
    sets = re.findall(r"\b((?:S?SSE|AVX|AMX|NEON|DOTPROD|SVE)\w*) = 1", done.stdout + done.stderr)
    return torch.from_numpy(logits), sets[-1] if sets else "unnamed instructions"


def llama_seconds(path: Path, prompt_tokens: int, new_tokens: int) -> tuple[float, str]:
    """For one token, after llama-bench's own warm-up; and which build it is."""
    options = ["-p", str(prompt_tokens), "-n", str(new_tokens), "-r", "1", "-o", "json"]
    (row,) = json.loads(processes.run([*llama_command("llama-bench", path), *options]).stdout)
    return 1 / row["avg_ts"], f"{row['build_commit']}, backend {row['backends']}"


def logits_errors(phase: str, path: Path, settings: Settings) -> tuple[float, float, float, str]:
    """Raddle's without and with rounded activations, then llama.cpp's, and its instruction set."""
    # From 32 tokens on, both take the same kernels as for the timed prompt.
    text, new_tokens = (TEXT[:3], 2) if phase == "decode" else (TEXT[:63], 1)
    prompt = tokens_of(text)
    tokens, rounded = raddle_logits([*generate_command(settings, path, prompt, new_tokens), ROUNDING])
    expected = float64_logits(path, SHAPES[MODEL], prompt + tokens[:-1], new_tokens)
    checked_error(rounded, expected, TOLERANCE)
    _, exact = raddle_logits(generate_command(settings, path, prompt, 1))
    theirs, instructions = llama_logits(path, text)
    return (
        checked_error(exact[0], expected[0], 1e-3),
        checked_error(rounded[0], expected[0], TOLERANCE),
        checked_error(theirs, expected[0], TOLERANCE),
        instructions,
    )


def measure(name: str, device: torch.device, _dtype: torch.dtype, settings: Settings) -> Result:
    if device.type != "cpu":
        raise ValueError(f"{name} is a row for the CPU. Pass --device cpu.")
    phase, kind = LLAMA_CPP_ROWS[name]
    path = seeded_gguf(MODEL, SHAPES[MODEL], kind, settings.models, llama_program("llama-quantize"))
    exact_error, rounded_error, peer_error, instructions = logits_errors(phase, path, settings)
    prompt_tokens = PREFILL_TOKENS if phase == "prefill" else 0
    new_tokens = min(settings.tokens, MOST_NEW_TOKENS) if phase == "decode" else 0
    # generate times decoding from its first new token on.
    command = generate_command(settings, path, tokens_of(TEXT)[: max(prompt_tokens, 1)], 1 + new_tokens)

    def raddle_seconds(rounds: bool) -> float:
        _, stats = run_generate([*command, "--warm-up", *[ROUNDING] * rounds])
        if phase == "decode":
            return float(1 / stats["decode_tokens_per_second"])
        return float(stats["seconds_to_first_token"] / prompt_tokens)

    # Raddle rounds its activations only where llama.cpp does, which a build with BLAS does not in prefill.
    rounds = rounded_error < 1.25 * peer_error
    ours, theirs = [], []
    for _ in range(min(settings.rounds, 3)):
        ours.append(raddle_seconds(rounds))
        seconds, build = llama_seconds(path, prompt_tokens, new_tokens)
        theirs.append(seconds)
    peer = statistics.median(theirs)
    notes = [f"llama.cpp ({build}, {instructions}) {1 / peer:.1f} tokens/s"]
    if rounds:
        notes.append(f"with {ROUNDING}")
    else:
        notes.append(f"{ROUNDING} gives {1 / raddle_seconds(True):.1f} tokens/s, error {rounded_error:.2g}")
    return Result(
        name,
        f"{MODEL}'s shape, {prompt_tokens + new_tokens} tokens",
        statistics.median(ours),
        {"llama.cpp": peer},
        1.0,
        amount=1,
        unit="tokens/s",
        error=rounded_error if rounds else exact_error,
        peer_errors={"llama.cpp": peer_error},
        notes=notes,
    )
