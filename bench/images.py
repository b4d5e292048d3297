"""Inputs for the rows that work on images."""

from collections.abc import Callable

import torch

from bench.workloads import Shape


def images(
    shapes: list[Shape], *, channels_last: bool
) -> Callable[[torch.device, torch.dtype], list[torch.Tensor]]:
    layout = torch.channels_last if channels_last else torch.contiguous_format

    def make(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        return [torch.randn(shape, dtype=dtype, device=device).to(memory_format=layout) for shape in shapes]

    return make
