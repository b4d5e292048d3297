"""Functions with much arithmetic for each element. The row `chain` has the cheap ones."""

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (16384 if on_gpu else 8192, 4096)
    arities = {"asinh": 1, "erfc": 1, "atan2": 2, "logaddexp": 2}
    return {
        f"elementwise_{name}": Workload(
            sizes(shape), [shape] * count, getattr(rd, name), getattr(torch, name), TARGET
        )
        for name, count in arities.items()
    }
