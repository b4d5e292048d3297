"""The CPU's dense products against MKL, oneDNN and OpenBLAS."""

import dataclasses
from typing import Any

import torch

import raddle as rd
from bench.workloads import Workload, sizes

FLOAT32_TARGET = 1.0
FLOAT64_TARGET = 0.9
NARROW_TARGET = 0.85


def by_onednn(a: torch.Tensor, b: torch.Tensor) -> Any:
    """PyTorch's own float32 product goes to MKL."""
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def product(dtype: torch.dtype, rows: int, columns: int, inner: int, layout: str, *batch: int) -> Workload:
    """Each letter of `layout` says whether an operand is stored as it is (n) or transposed (t)."""

    def inputs(device: torch.device, _: torch.dtype) -> list[torch.Tensor]:
        def operand(shape: tuple[int, int], letter: str) -> torch.Tensor:
            stored = (*batch, *(shape if letter == "n" else shape[::-1]))
            values = torch.randint(-128, 128, stored) if dtype == torch.int8 else torch.randn(stored)
            return values.to(device, dtype) if letter == "n" else values.to(device, dtype).mT

        return [operand((rows, inner), layout[0]), operand((inner, columns), layout[1])]

    row = Workload(
        f"{sizes((*batch, rows, columns, inner))}, {layout}",
        [],
        rd.matmul,
        torch.matmul,
        NARROW_TARGET,
        flops=2 * torch.Size(batch).numel() * rows * columns * inner,
        compiles=False,
        inputs=inputs,
    )
    if dtype == torch.float32:
        return dataclasses.replace(
            row, target=FLOAT32_TARGET, numpy=lambda a, b: a @ b, other_peers={"oneDNN": by_onednn}
        )
    if dtype == torch.float64:
        return dataclasses.replace(row, target=FLOAT64_TARGET, numpy=lambda a, b: a @ b, tolerance=1e-12)
    if dtype == torch.int8:
        return dataclasses.replace(
            row,
            raddle=rd.quant.int8_matmul,
            eager=torch._int_mm,
            reference=lambda a, b: a.double() @ b.double(),
            tolerance=1e-12,
        )
    return dataclasses.replace(row, tolerance=5e-3)


def with_bias_and_relu(rows: int, columns: int, inner: int) -> Workload:
    shapes = [(rows, inner), (columns, inner), (columns,)]
    return Workload(
        sizes((rows, columns, inner)),
        [],
        lambda x, w, bias: rd.nn.relu(rd.nn.linear(x, w, bias)),
        lambda x, w, bias: torch.nn.functional.linear(x, w, bias).relu_(),
        NARROW_TARGET,
        flops=2 * rows * columns * inner,
        compiles=False,
        inputs=lambda device, _: [torch.randn(shape, device=device).bfloat16() for shape in shapes],
        tolerance=1e-2,
        other_peers={"oneDNN": lambda *x: torch.ops.mkldnn._linear_pointwise(*x, "relu", [], "")},
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    if on_gpu:
        return {}
    return {
        "host_float32_square": product(torch.float32, 1024, 1024, 1024, "nn"),
        "host_float32_odd": product(torch.float32, 1531, 1277, 1789, "tn"),
        "host_float32_small": product(torch.float32, 300, 500, 400, "nt"),
        "host_float32_weights": product(torch.float32, 200, 4096, 2048, "nt"),
        "host_float64_odd": product(torch.float64, 1001, 1203, 999, "nt"),
        "host_bfloat16_square": product(torch.bfloat16, 2048, 2048, 2048, "nn"),
        "host_bfloat16_odd": product(torch.bfloat16, 2049, 2047, 2051, "tt"),
        "host_bfloat16_gradient": product(torch.bfloat16, 1000, 1500, 3000, "tn"),
        "host_bfloat16_weights": product(torch.bfloat16, 512, 8192, 2048, "nt"),
        "host_bfloat16_few_rows": product(torch.bfloat16, 13, 8192, 4096, "nt"),
        "host_bfloat16_batched": product(torch.bfloat16, 250, 250, 128, "nt", 64),
        "host_bfloat16_fused": with_bias_and_relu(1500, 3072, 768),
        "host_int8_square": product(torch.int8, 2048, 2048, 2048, "nt"),
        "host_int8_odd": product(torch.int8, 1001, 3003, 2002, "nn"),
        "host_int8_few_rows": product(torch.int8, 24, 8192, 4096, "nt"),
    }
