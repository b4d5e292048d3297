"""Looking rows up, and averaging bags of them."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def lookup(
    shape: Shape, table: Shape, ours: Callable[..., rd.Tensor], theirs: Callable[..., Any], on_gpu: bool
) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        return [torch.randint(table[0], shape, device=device), torch.randn(table, device=device, dtype=dtype)]

    # Random indices leave some of the table's rows unread.
    count = math.prod(shape)
    rows = shape[0] + round(table[0] * -math.expm1(-count / table[0]))
    moved = rows * table[1] * (2 if on_gpu else 4) + 8 * count
    return Workload(
        f"{sizes(shape)} of {sizes(table)}", [], ours, theirs, TARGET, inputs=inputs, moved_bytes=moved
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    return {
        "embedding": lookup(
            (32768,), (32768, 4096 if on_gpu else 768), rd.nn.embedding, functional.embedding, on_gpu
        ),
        "embedding_bag": lookup(
            (16384 if on_gpu else 8192, 32),
            (1 << 19, 128),
            rd.nn.embedding_bag,
            functional.embedding_bag,
            on_gpu,
        ),
    }
