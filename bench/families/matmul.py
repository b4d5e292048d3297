"""Products beyond the plain one: batched, ragged, and in wider dtypes."""

from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def product(left: Shape, right: Shape, dtype: torch.dtype | None = None) -> Workload:
    def inputs(device: torch.device, default: torch.dtype) -> list[torch.Tensor]:
        return [torch.randn(shape, dtype=dtype or default, device=device) for shape in (left, right)]

    name = f" in {str(dtype).removeprefix('torch.')}" if dtype else ""
    flops = 2 * torch.Size(left).numel() * right[-1]
    work = f"{sizes(left)} @ {sizes(right)}{name}"
    target = 0.9 if dtype else TARGET
    return Workload(work, [], rd.matmul, torch.matmul, target, flops=flops, compiles=False, inputs=inputs)


def by_group(a: torch.Tensor, b: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    return torch.cat([rows @ matrix.T for rows, matrix in zip(a.split(counts.tolist()), b, strict=True)])


def grouped(a: torch.Tensor, b: torch.Tensor, counts: torch.Tensor) -> Any:
    return torch._grouped_mm(a, b.mT, counts.cumsum(0, dtype=torch.int32))


def ragged(rows: int, groups: int, columns: int, inner: int, on_gpu: bool) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        counts = torch.bincount(torch.randint(groups, (rows,), device=device), minlength=groups)
        shapes = [(rows, inner), (groups, columns, inner)]
        return [*(torch.randn(shape, dtype=dtype, device=device) for shape in shapes), counts]

    return Workload(
        f"{sizes((rows, columns, inner))} in {groups} groups",
        [],
        lambda a, b, counts: rd.ragged_matmul(a, b.mT, counts),
        grouped if on_gpu else by_group,
        TARGET,
        flops=2 * rows * columns * inner,
        compiles=False,
        inputs=inputs,
        reference=by_group,
    )


def mixed_pairs(count: int) -> Workload:
    """Each product is computed, and the last is checked."""
    sides = [[32 + 8 * (i * step % 29) for step in (3, 7, 11)] for i in range(count)]

    def products(*operands: rd.Tensor) -> rd.Tensor:
        results = rd.grouped_matmul(operands[::2], operands[1::2])
        rd.eval(*results)
        return results[-1]

    return Workload(
        f"{count} pairs with sides from 32 to 256",
        [shape for m, n, k in sides for shape in [(m, k), (k, n)]],
        products,
        lambda *operands: list(map(torch.matmul, operands[::2], operands[1::2]))[-1],
        TARGET,
        flops=sum(2 * m * n * k for m, n, k in sides),
        compiles=False,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    square, batch = ((4096, 4096), (256, 512, 512)) if on_gpu else ((1536, 1536), (64, 256, 256))
    rows = {
        "matmul_batched": product(batch, batch),
        "matmul_grouped": ragged(32768, 64, 1024, 2048, True)
        if on_gpu
        else ragged(4096, 16, 512, 1024, False),
        "matmul_mixed_pairs": mixed_pairs(40),
        "matmul_float64": product(square, square, torch.float64),
    }
    return rows | ({"matmul_float32": product(square, square, torch.float32)} if on_gpu else {})
