"""Copying and adding rows, scattering single elements, and selecting by a mask."""

from collections.abc import Callable

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes

Inputs = Callable[[torch.device, torch.dtype], list[torch.Tensor]]


def rows(count: int, width: int, *, repeats: bool) -> Inputs:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        indices = torch.randint(count, (count,)) if repeats else torch.randperm(count)
        x, values = torch.randn((2, count, width), device=device, dtype=dtype)
        return [x, indices.to(device), values]

    return inputs


def elements(count: int, width: int) -> Inputs:
    def inputs(device: torch.device, _: torch.dtype) -> list[torch.Tensor]:
        x, values = torch.randn((2, count, width), device=device)
        return [x, torch.randint(width, (count, width), device=device), values]

    return inputs


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (16384, 4096) if on_gpu else (16384, 1024)
    square = (4096, 4096) if on_gpu else (2048, 2048)
    return {
        "gather_index_copy": Workload(
            sizes(shape),
            [],
            rd.index_copy,
            lambda x, indices, values: x.index_copy(0, indices, values),
            TARGET,
            compiles=False,
            inputs=rows(*shape, repeats=False),
            # Every row is replaced, so `x` need not be read.
            moved_bytes=shape[0] * (2 * shape[1] * (2 if on_gpu else 4) + 8),
        ),
        "gather_index_add": Workload(
            sizes(shape),
            [],
            rd.index_add,
            lambda x, indices, values: x.index_add(0, indices, values),
            TARGET,
            compiles=False,
            inputs=rows(*shape, repeats=True),
        ),
        "gather_scatter_add": Workload(
            f"{sizes(square)} float32",
            [],
            rd.scatter_add,
            lambda x, indices, values: x.scatter_add(1, indices, values),
            TARGET,
            compiles=False,
            inputs=elements(*square),
        ),
        "gather_mask": Workload(
            sizes(square), [square], lambda x: x[x > 0], lambda x: x[x > 0], TARGET, compiles=False
        ),
    }
