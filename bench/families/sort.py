"""Sorting rows and one huge row, routing tokens to experts, and choosing from a vocabulary."""

from functools import partial

import numpy as np
import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def top_k(shape: Shape, k: int) -> Workload:
    return Workload(
        f"{k} of {sizes(shape)}",
        [shape],
        lambda x: rd.top_k(x, k)[0],
        lambda x: torch.topk(x, k).values,
        TARGET,
        compiles=False,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    rows = (16384 if on_gpu else 4096, 1024)
    length = 16 << 20 if on_gpu else 4 << 20
    return {
        "sort_rows": Workload(
            sizes(rows), [rows], rd.sort, lambda x: torch.sort(x).values, TARGET, np.sort, compiles=False
        ),
        "sort_argsort_one_row": Workload(
            f"{length} float32",
            [(length,)],
            rd.argsort,
            partial(torch.argsort, stable=True),
            TARGET,
            compiles=False,
            inputs=lambda device, _: [torch.randn(length, device=device)],
        ),
        "sort_top_k_experts": top_k((131072, 64), 8),
        "sort_top_k_vocabulary": top_k((128, 128000), 50),
    }
