"""Pooling and resampling, which are bound by memory."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.images import images
from bench.workloads import Shape, Workload, sizes


def row(name: str, shape: Shape, *, channels_last: bool, **options: Any) -> Workload:
    return Workload(
        sizes(shape),
        [shape],
        partial(getattr(rd.nn, name), **options),
        partial(getattr(functional, name), **options),
        TARGET,
        inputs=images([shape], channels_last=channels_last),
    )


def warp(shape: Shape) -> Workload:
    """A slight rotation. Its grid has the images' dtype, which PyTorch needs."""

    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        turn = torch.tensor([[0.98, 0.2, 0], [-0.2, 0.98, 0]], device=device).expand(shape[0], 2, 3)
        grid = functional.affine_grid(turn, list(shape), align_corners=False)
        return [torch.randn(shape, dtype=dtype, device=device), grid.to(dtype)]

    eager = partial(functional.grid_sample, align_corners=False)
    return Workload(sizes(shape), [shape], rd.nn.grid_sample, eager, TARGET, inputs=inputs)


def workloads(on_gpu: bool) -> dict[str, Workload]:
    batch = 128 if on_gpu else 16
    stem = partial(row, "max_pool2d", (batch, 64, 112, 112), kernel_size=3, stride=2, padding=1)
    double = partial(row, "interpolate", (batch, 64, 64, 64), scale_factor=2, mode="bilinear")
    return {
        "pooling_max": stem(channels_last=True),
        "pooling_max_planar": stem(channels_last=False),
        "pooling_bilinear": double(channels_last=True),
        "pooling_bilinear_planar": double(channels_last=False),
        "pooling_grid_sample": warp((batch, 32, 128, 128)),
    }
