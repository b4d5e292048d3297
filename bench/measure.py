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


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def checked_error(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
    """The norm of the difference over that of `expected`.

    Raises if any difference is NaN, or more than `tolerance` of the largest expected element.
    """
    if actual.shape != expected.shape:
        raise ValueError(f"the result has the shape {tuple(actual.shape)}, not {tuple(expected.shape)}")
    expected = expected if expected.is_complex() else expected.double()
    difference, size = (actual.to(expected) - expected).abs(), expected.abs()
    error = float(difference.max() / size.max())
    if not error <= tolerance:
        raise ValueError(f"the result is off from float64 by {error:.2g} of its largest element")
    return float(difference.norm() / size.norm())


def raddle_peak_bytes(contender: Contender) -> int:
    """The most that one call has allocated at any time, with its result."""
    rd.synchronize()
    rd.reset_peak_memory()
    before = rd.stats()["bytes_in_use"]
    contender()
    return rd.stats()["bytes_peak"] - before


def torch_peak_bytes(contender: Contender, device: torch.device) -> int:
    """The same, by PyTorch's allocator."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_stats(device)["requested_bytes.all.current"]
        contender()
        return int(torch.cuda.memory_stats(device)["requested_bytes.all.peak"] - before)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        contender()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return int(max(itertools.accumulate((event.nbytes() for event in changes), initial=0)))


class HostClock:
    sample_seconds = 0.05
    most_calls = 200
    glance_seconds = 0.01
    most_glances = 100

    def wait(self) -> None:
        rd.synchronize()

    def rest(self) -> None:
        """Until the last contender's threads have stopped spinning, which takes OpenBLAS's over 0.1 s."""
        for _ in range(self.most_glances):
            used = time.process_time()
            time.sleep(self.glance_seconds)
            if time.process_time() - used < self.glance_seconds / 4:
                return

    def time(self, contender: Contender, calls: int) -> float:
        self.rest()
        # Wakes this contender's threads before the clock starts.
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

    first_hold_cycles = 2_000_000
    longest_hold_cycles = 128_000_000

    def __init__(self) -> None:
        # 0 for a contender that no hold outlasts, as it waits for the device itself.
        self.hold_cycles: dict[Contender, int] = {}

    def time(self, contender: Contender, calls: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        while True:
            hold = self.hold_cycles.get(contender, self.first_hold_cycles)
            torch.cuda._sleep(hold)
            contender()
            start.record()
            for _ in range(calls):
                contender()
            end.record()
            queued_in_time = not start.query()
            end.synchronize()
            if queued_in_time or hold == 0:
                return float(start.elapsed_time(end)) / 1e3 / calls
            self.hold_cycles[contender] = 4 * hold if hold < self.longest_hold_cycles else 0


def median_seconds(
    contenders: dict[str, Contender], clock: HostClock | DeviceClock, rounds: int
) -> dict[str, float]:
    """Times the contenders in turn. The first is Raddle.

    A peer far behind the best one, or very far behind Raddle, gets only the better of two calls.
    """
    estimates = {name: min(clock.time(call, 1) for _ in range(2)) for name, call in contenders.items()}
    ours, *peers = estimates
    limit = min(3 * min((estimates[peer] for peer in peers), default=0), 30 * estimates[ours])
    close = [ours, *(peer for peer in peers if estimates[peer] < limit)]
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
