"""A GPU's dense products: every layout, few rows against a weight, and products with steps after them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.workloads import Workload, sizes

Sizes = tuple[int, int, int]  # Rows, columns, inner.

LARGE = [
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (3000, 5000, 3496),
]
WEIGHTS = [(14336, 4096), (4096, 14336), (4096, 4096), (5000, 3496)]


def name_of(work: Sizes) -> str:
    return "x".join(map(str, work))


def product(work: Sizes, layout: str, target: float) -> Workload:
    """The layout has a letter for each operand: "t" if it is stored transposed, and else "n"."""
    rows, columns, inner = work
    flips_a, flips_b = (letter == "t" for letter in layout)

    def multiply(a: Any, b: Any) -> Any:
        return (a.T if flips_a else a) @ (b.T if flips_b else b)

    return Workload(
        sizes(work),
        [(inner, rows) if flips_a else (rows, inner), (columns, inner) if flips_b else (inner, columns)],
        multiply,
        multiply,
        target,
        flops=2 * rows * columns * inner if rows > 128 else 0,
        compiles=False,
        gpu_library="cuBLAS",
    )


def layer(
    work: Sizes, weights: int, has_bias: bool, ours: Callable[..., rd.Tensor], eager: Callable[..., Any]
) -> Workload:
    rows, columns, inner = work

    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        def draw(*shape: int) -> torch.Tensor:
            return torch.randn(shape, dtype=dtype, device=device)

        matrices = [draw(columns, inner) / inner**0.5 for _ in range(weights)]
        return [draw(rows, inner), *matrices, *([draw(columns)] if has_bias else [])]

    flops = 2 * weights * rows * columns * inner if rows > 128 else 0
    return Workload(sizes(work), [], ours, eager, 1.1, flops=flops, inputs=inputs)


def bias_and_gelu(work: Sizes) -> Workload:
    return layer(
        work,
        1,
        True,
        lambda x, w, b: rd.nn.gelu(rd.nn.linear(x, w, b)),
        lambda x, w, b: functional.gelu(functional.linear(x, w, b)),
    )


def swiglu(work: Sizes) -> Workload:
    def gated(silu: Callable[[Any], Any]) -> Callable[..., Any]:
        return lambda x, g, u: silu(x @ g.T) * (x @ u.T)

    return layer(work, 2, False, gated(rd.nn.silu), gated(functional.silu))


def workloads(on_gpu: bool) -> dict[str, Workload]:
    if not on_gpu:
        return {}
    rows = {}
    for work in LARGE:
        for layout in ("nn", "nt", "tn", "tt"):
            rows[f"dense_{layout}_{name_of(work)}"] = product(work, layout, 1.0)
    for columns, inner in WEIGHTS:
        for count in (2, 8, 16, 32, 64, 100, 128):
            work = (count, columns, inner)
            rows[f"dense_rows_{name_of(work)}"] = product(work, "nt", 1.05)
    for work in [(4096, 14336, 4096), (8192, 4096, 1024), (3000, 5000, 3496)]:
        rows[f"dense_gelu_{name_of(work)}"] = bias_and_gelu(work)
    for work in [(4096, 14336, 4096), (2048, 8192, 2048), (3000, 5000, 3496), (16, 14336, 4096)]:
        rows[f"dense_swiglu_{name_of(work)}"] = swiglu(work)
    return rows
