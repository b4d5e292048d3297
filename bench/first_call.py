"""The first call of a new elementwise chain, in a process with empty caches that has run one other chain."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import raddle as rd
from bench import processes
from bench.measure import TOLERANCE, checked_error, dtype_name
from bench.results import Result, Settings

SHAPE = (256, 1024)
# The first is the warm-up.
CHAINS: list[Callable[[Any, Any, Any], Any]] = [
    lambda library, x, y: library.abs(x - y) * 0.5 + x,
    lambda library, x, y: library.tanh(x * y + 1) * x + y,
    lambda library, x, y: library.exp(-x * x) * y - x,
    lambda library, x, y: library.sqrt(x * x + y * y + 1) / (y * y + 2),
]


def first_call_seconds(contender: str, device: str, dtype: torch.dtype) -> float:
    """The median over the new chains, in this process."""
    inputs = [torch.randn(SHAPE, dtype=dtype, device=device) for _ in range(2)]
    wait = partial(torch.cuda.synchronize, device) if device != "cpu" else rd.synchronize
    times = []
    for chain in CHAINS:
        ours = [rd.from_dlpack(x, constant=True) for x in inputs] if contender == "raddle" else None
        wait()
        start = time.perf_counter()
        if ours:
            result = chain(rd, *ours)
            rd.eval(result)
        else:
            result = torch.compile(chain, dynamic=False, fullgraph=True)(torch, *inputs)
        wait()
        times.append(time.perf_counter() - start)
        checked_error(
            torch.from_dlpack(result), chain(torch, *(x.double() for x in inputs)), TOLERANCE[dtype]
        )
    return statistics.median(times[1:])


def in_new_process(contender: str, dtype: torch.dtype) -> float:
    return processes.seconds_from_cold(
        "bench.first_call", contender, rd.default_device().name, dtype_name(dtype)
    )


def measure(name: str, device: torch.device, dtype: torch.dtype, settings: Settings) -> Result:
    ours = in_new_process("raddle", dtype)
    peers = {"torch.compile": in_new_process("torch.compile", dtype)} if settings.compile else {}
    return Result(
        name, f"a new chain on {SHAPE[0]} x {SHAPE[1]}", ours, peers, 5 if device.type == "cuda" else 50
    )


if __name__ == "__main__":
    print(first_call_seconds(sys.argv[1], sys.argv[2], getattr(torch, sys.argv[3])))
