"""Complex maps and matrix products. torch.compile generates no code for complex numbers."""

import operator
from collections.abc import Callable
from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def row(
    shapes: list[Shape],
    ours: Callable[..., rd.Tensor],
    eager: Callable[..., Any],
    dtype: torch.dtype = torch.complex64,
    flops: float = 0,
) -> Workload:
    return Workload(
        f"{sizes(shapes[0])}, {str(dtype).removeprefix('torch.')}",
        shapes,
        ours,
        eager,
        TARGET,
        flops=flops,
        compiles=False,
        inputs=lambda device, _: [torch.randn(shape, dtype=dtype, device=device) for shape in shapes],
        tolerance=1e-4,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    matrix = (8192, 4096) if on_gpu else (4096, 4096)
    half = (matrix[0] // 2, matrix[1])
    side = 2048 if on_gpu else 1024
    return {
        "complex_multiply": row([matrix] * 2, operator.mul, operator.mul),
        "complex_multiply_double": row([half] * 2, operator.mul, operator.mul, torch.complex128),
        "complex_exp": row([matrix], rd.exp, torch.exp),
        "complex_matmul": row([(side, side)] * 2, operator.matmul, operator.matmul, flops=8 * side**3),
    }
