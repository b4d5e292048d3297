"""Norms and reductions of several passes. The rows `sum_*` have the plain ones."""

from collections.abc import Callable
from typing import Any

import torch

import raddle as rd
from bench.workloads import Workload, memory_bound, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (32768 if on_gpu else 16384, 4096)

    def over(
        ours: Callable[..., rd.Tensor], eager: Callable[..., Any], tolerance: float | None = None
    ) -> Workload:
        return memory_bound(Workload(sizes(shape), [shape], ours, eager, None, tolerance=tolerance), on_gpu)

    return {
        "reduction_norm_rows": over(
            lambda x: rd.linalg.vector_norm(x, axis=-1), lambda x: torch.linalg.vector_norm(x, dim=-1)
        ),
        # PyTorch's one long sum on the CPU drifts.
        "reduction_norm_all": over(rd.linalg.vector_norm, torch.linalg.vector_norm, tolerance=4e-2),
        "reduction_var": over(lambda x: rd.var(x, -1), lambda x: x.var(-1, correction=0)),
        "reduction_argmax": over(lambda x: rd.argmax(x, -1), lambda x: x.argmax(-1)),
    }
