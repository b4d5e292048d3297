"""Batch-1 greedy decoding: the `generate` example against transformers, after the first new token."""

import copy
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import raddle as rd
from bench.checkpoints import model_for
from bench.measure import checked_error
from bench.results import Result, Settings

PROMPT = [6403, 1980, 253, 655, 28, 665, 436, 253]


class TokenClock:
    """A transformers streamer that notes when each token arrives."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        del self.times[0]  # The prompt.


def transformers_seconds(model: Any, tokens: int, compiled: bool) -> float:
    clock, prompt = TokenClock(), torch.tensor([PROMPT], device=model.device)
    # With a static cache on a GPU, generate compiles the decoding step into a CUDA graph.
    options = {"cache_implementation": "static"} if compiled else {}
    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=tokens,
        do_sample=False,
        streamer=clock,
        **options,
    )
    return (clock.times[-1] - clock.times[0]) / (len(clock.times) - 1)


def run_generate(command: list[str]) -> tuple[list[int], dict[str, Any]]:
    """The new tokens and the statistics."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"generate exited with {done.returncode}: {done.stderr.strip()[-250:]}")
    tokens = [int(token) for token in done.stdout.splitlines()[-1].split(",")]
    return tokens, json.loads(done.stderr.splitlines()[-1])


def logits_error(command: list[str], model: Any, tolerance: float) -> float:
    """Compares every step's logits with float64's for the same tokens."""
    with tempfile.NamedTemporaryFile() as file:
        tokens, _ = run_generate([*command, "--logits", file.name])
        logits = torch.from_numpy(np.fromfile(file.name, np.float32)).view(len(tokens), -1)
    sequence = torch.tensor([PROMPT + tokens[:-1]], device=model.device)
    expected = copy.deepcopy(model).double()(sequence).logits[0, len(PROMPT) - 1 :]
    return checked_error(logits, expected.double(), tolerance)


def measure(name: str, device: torch.device, dtype: torch.dtype, settings: Settings) -> Result:
    program = settings.generate or Path(rd.__file__).parents[2] / "bin" / "generate"
    if not program.is_file():
        raise FileNotFoundError(f"{program} is missing. Build the examples, or pass --generate.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    description, folder = model_for(device, settings.models)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device)
    model.generation_config.eos_token_id = None
    command = [str(program), "--model", str(folder), "--device", rd.default_device().name]
    command += ["--dtype", str(dtype).removeprefix("torch."), "--max-tokens", str(settings.tokens)]
    command += ["--prompt-ids", ",".join(map(str, PROMPT)), "--print-ids", "--ignore-stop", "--stats"]

    error = logits_error(command, model, 0.1 if dtype == torch.bfloat16 else 1e-3)
    compiled = device.type == "cuda" and settings.compile
    transformers_seconds(model, settings.tokens if compiled else 4, compiled)
    ours, theirs = [], []
    for _ in range(min(settings.rounds, 3)):
        _, last = run_generate(command)
        ours.append(1 / last["decode_tokens_per_second"])
        theirs.append(transformers_seconds(model, settings.tokens, compiled))

    peer = statistics.median(theirs)
    memory = last["decode_bytes_peak"] / (last["weight_bytes"] + last["cache_bytes"])
    notes = [
        f"transformers {1 / peer:.1f} tokens/s",
        f"{last['decode_kernels_launched'] / (settings.tokens - 1):.0f} kernels a token",
        f"{last['kernels_compiled']} compiled and {last['tuning_trials']} trials in the last process",
        f"allocated peak {memory:.2f}x weights plus cache",
    ]
    if device.type == "cuda" and not compiled:
        notes.append("the target is set against compiled transformers")
    return Result(
        name,
        f"{description}, {settings.tokens} new",
        statistics.median(ours),
        {"compiled" if compiled else "eager": peer},
        1.5,
        amount=1,
        unit="tokens/s",
        error=error,
        notes=notes,
    )
