"""Fourier transforms beside PyTorch's, which are cuFFT and MKL."""

from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def transform(name: str, shape: Shape, dtype: torch.dtype, on_gpu: bool) -> Workload:
    ours: Any = getattr(rd.fft, name)
    is_power_of_two = shape[-1].bit_count() == 1
    return Workload(
        f"{sizes(shape)} {str(dtype).removeprefix('torch.')}",
        [shape],
        ours,
        getattr(torch.fft, name),
        0.9 if on_gpu and is_power_of_two else TARGET,
        compiles=False,
        gpu_library="cuFFT",
        inputs=lambda device, _: [torch.randn(shape, dtype=dtype, device=device)],
        tolerance=1e-5,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    lines = 16384 if on_gpu else 8192
    return {
        "fft": transform("fft", (lines, 1024), torch.complex64, on_gpu),
        "fft_real": transform("rfft", (8 * lines, 400), torch.float32, on_gpu),
        "fft_2d": transform("fft2", (lines // 1024, 1024, 1024), torch.complex64, on_gpu),
        "fft_long": transform("fft", (lines // 1024, 1 << 20), torch.complex64, on_gpu),
        "fft_prime": transform("fft", (1024 if on_gpu else 256, 10007), torch.complex64, on_gpu),
    }
