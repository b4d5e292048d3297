"""A million mixed operations on changing shapes. Prints the memory and latency of each tenth as JSON."""

import json
import random
import statistics
import time
from pathlib import Path

import raddle as rd

TENTHS = 10
STEPS = 10_000


def step() -> float:
    """The seconds of ten operations."""
    start = time.perf_counter()
    x = rd.ones((random.randint(1, 40), random.randint(1, 40)))
    y = rd.nn.softmax(rd.exp(x) @ x.T)
    y[0] = 0
    rd.eval(rd.max(rd.concat([y, y * 2]), axis=0), rd.cumulative_sum(x, axis=1) + 1)
    return time.perf_counter() - start


def main() -> None:
    random.seed(0)
    for _ in range(TENTHS):
        percentiles = statistics.quantiles([step() for _ in range(STEPS)], n=100)
        mark = {
            "resident_mib": int(Path("/proc/self/statm").read_text().split()[1]) // 256,
            "median_us": round(percentiles[49] * 1e6),
            "p99_us": round(percentiles[98] * 1e6),
        }
        print(json.dumps(mark | {name: rd.stats()[name] for name in ("kernels_compiled", "bytes_in_use")}))


if __name__ == "__main__":
    main()
