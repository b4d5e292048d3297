"""Looking rows up, and averaging bags of them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def lookup(
    shape: Shape, table: Shape, ours: Callable[..., rd.Tensor], theirs: Callable[..., Any]
) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        return [torch.randint(table[0], shape, device=device), torch.randn(table, device=device, dtype=dtype)]

    return Workload(f"{sizes(shape)} of {sizes(table)}", [], ours, theirs, TARGET, inputs=inputs)


def workloads(on_gpu: bool) -> dict[str, Workload]:
    return {
        "embedding": lookup(
            (32768,), (32768, 4096 if on_gpu else 768), rd.nn.embedding, functional.embedding
        ),
        "embedding_bag": lookup(
            (16384 if on_gpu else 8192, 32), (1 << 19, 128), rd.nn.embedding_bag, functional.embedding_bag
        ),
    }
