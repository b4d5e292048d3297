"""Casts, which should run at the rate of a copy."""

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (16384, 8192) if on_gpu else (8192, 8192)

    def cast(source: rd.DType, target: rd.DType, tolerance: float) -> Workload:
        torch_source, torch_target = getattr(torch, source.name), getattr(torch, target.name)
        return Workload(
            f"{sizes(shape)}, {source} to {target}",
            [shape],
            lambda x: rd.astype(x, target),
            lambda x: x.to(torch_target),
            TARGET,
            inputs=lambda device, _: [torch.randn(shape, device=device).to(torch_source)],
            reference=lambda x: x,
            tolerance=tolerance,
        )

    return {
        "cast_bfloat16": cast(rd.float32, rd.bfloat16, 2**-8),
        "cast_to_float8": cast(rd.bfloat16, rd.float8_e4m3fn, 2**-4),
        "cast_from_float8": cast(rd.float8_e4m3fn, rd.bfloat16, 2**-8),
    }
