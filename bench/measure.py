"""Checking a result, and timing contenders side by side."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator

import torch

import raddle as rd

# Each call does the work once, on the next copy of the inputs.
Contender = Callable[[], object]

TOLERANCE = {torch.float32: 2e-4, torch.bfloat16: 4e-2, torch.float16: 5e-3}


def checked_error(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
    """The largest difference, relative to the largest expected element. Raises if it is NaN or too large."""
    if actual.shape != expected.shape:
        raise ValueError(f"the result has the shape {tuple(actual.shape)}, not {tuple(expected.shape)}")
    expected = expected if expected.is_complex() else expected.double()
    error = float((actual.to(expected) - expected).abs().max() / expected.abs().max())
    if not error <= tolerance:
        raise ValueError(f"the result is off from float64 by {error:.2g} of its largest element")
    return error


class HostClock:
    sample_seconds = 0.05
    most_calls = 200
    rest_seconds = 0.1

    def wait(self) -> None:
        rd.synchronize()

    def time(self, contender: Contender, calls: int) -> float:
        # The last contender's threads spin for a while; then this one's are woken before the clock starts.
        time.sleep(self.rest_seconds)
        contender()
        self.wait()
        start = time.perf_counter()
        for _ in range(calls):
            contender()
        self.wait()
        return (time.perf_counter() - start) / calls


class DeviceClock:
    """Events on the current CUDA stream, which is held up until every launch is queued behind it."""

    sample_seconds = 0.01
    most_calls = 40

    def __init__(self) -> None:
        self.hold_cycles = 10_000_000

    def time(self, contender: Contender, calls: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        for _ in range(4):
            torch.cuda._sleep(self.hold_cycles)
            contender()
            start.record()
            for _ in range(calls):
                contender()
            end.record()
            queued_in_time = not start.query()
            end.synchronize()
            if queued_in_time or self.hold_cycles >= 160_000_000:
                break
            self.hold_cycles *= 2
        return float(start.elapsed_time(end)) / 1e3 / calls


def median_seconds(
    contenders: dict[str, Contender], clock: HostClock | DeviceClock, rounds: int
) -> dict[str, float]:
    """Times the contenders in turn. The first is Raddle; a CPU peer far behind the best is dropped early."""
    on_gpu = isinstance(clock, DeviceClock)
    estimates = {name: min(clock.time(call, 1) for _ in range(2)) for name, call in contenders.items()}
    ours, *peers = estimates
    best_peer = min((estimates[peer] for peer in peers), default=0)
    close = [ours, *(peer for peer in peers if on_gpu or estimates[peer] < 3 * best_peer)]
    samples: dict[str, list[float]] = {name: [] for name in close}
    for first in range(rounds):
        # The order turns, so that nobody always runs on a device that another has heated.
        for name in close[first % len(close) :] + close[: first % len(close)]:
            calls = max(1, min(clock.most_calls, round(clock.sample_seconds / estimates[name])))
            samples[name].append(clock.time(contenders[name], calls))
    return estimates | {name: statistics.median(times) for name, times in samples.items()}


def rotation(count: int) -> Iterator[int]:
    """Shared by the contenders, so that none finds inputs that another has brought into the cache."""
    return itertools.cycle(range(count))
