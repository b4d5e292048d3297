"""Batch-1 greedy decoding: the `generate` example against transformers, after the first new token."""

import copy
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import raddle as rd
from bench import processes
from bench.checkpoints import model_for
from bench.measure import checked_error, dtype_name
from bench.report import duration
from bench.results import Result, Settings

PROMPT = [6403, 1980, 253, 655, 28, 665, 436, 253]
COMPILED = "compiled transformers"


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


def run_generate(
    command: list[str], environment: dict[str, str] | None = None
) -> tuple[list[int], dict[str, Any]]:
    """The new tokens and the statistics."""
    done = processes.run(command, environment)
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


def load_model(folder: Path, device: torch.device, dtype: torch.dtype) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device)
    model.generation_config.eos_token_id = None
    return model


def generate_command(folder: Path, dtype: torch.dtype, tokens: int, settings: Settings) -> list[str]:
    command = [str(processes.program("generate", settings)), "--model", str(folder)]
    command += [
        "--device",
        rd.default_device().name,
        "--dtype",
        dtype_name(dtype),
        "--max-tokens",
        str(tokens),
    ]
    return [*command, "--prompt-ids", ",".join(map(str, PROMPT)), "--print-ids", "--ignore-stop", "--stats"]


def measure_first_token(name: str, device: torch.device, dtype: torch.dtype, settings: Settings) -> Result:
    """From a loaded model, with empty caches. Both compile their decoding step for the second token."""
    description, folder = model_for(device, settings.models)
    command = generate_command(folder, dtype, 2, settings)
    with processes.empty_caches() as environment:
        (_, cold), (_, warm) = (run_generate(command, environment) for _ in range(2))

    def seconds(stats: dict[str, Any]) -> float:
        return float(stats["seconds_to_first_token"] + 1 / stats["decode_tokens_per_second"])

    def work(stats: dict[str, Any]) -> str:
        return f"{stats['kernels_compiled']} kernels compiled and {stats['tuning_trials']} trials"

    result = Result(name, f"{description}, 2 new", seconds(cold), {}, 10)
    result.notes = [
        f"the first token after {duration(cold['seconds_to_first_token'])}",
        work(cold),
        f"with a warm cache {duration(seconds(warm))}, {work(warm)}",
    ]
    if warm["kernels_compiled"] or warm["tuning_trials"]:
        result.shortfalls.append("it compiles or tunes with a warm cache")
    if device.type == "cuda" and settings.compile:
        arguments = str(folder), str(device), dtype_name(dtype)
        result.peers[COMPILED] = processes.seconds_from_cold("bench.decode", *arguments)
    return result


def measure(name: str, device: torch.device, dtype: torch.dtype, settings: Settings) -> Result:
    description, folder = model_for(device, settings.models)
    command = generate_command(folder, dtype, settings.tokens, settings)
    model = load_model(folder, device, dtype)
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
    return Result(
        name,
        f"{description}, {settings.tokens} new",
        statistics.median(ours),
        {COMPILED if compiled else "transformers": peer},
        None if device.type == "cuda" else 1.5,
        copy_target=0.65 if device.type == "cuda" else None,
        moved_bytes=last["weight_bytes"],
        amount=1,
        unit="tokens/s",
        error=error,
        notes=notes,
    )


def first_call_seconds(folder: str, device: str, dtype: str) -> float:
    model = load_model(Path(folder), torch.device(device), getattr(torch, dtype))
    start = time.perf_counter()
    transformers_seconds(model, 2, compiled=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(first_call_seconds(*sys.argv[1:]))
