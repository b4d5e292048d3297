"""Whisper's features of a batch of 30-second clips, beside the same steps in PyTorch."""

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def log_mel(x: torch.Tensor, window: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
    power = torch.stft(x, 400, 160, window=window, return_complex=True)[..., :-1].abs().square()
    features = (filters @ power).clamp(min=1e-10).log10()
    return (torch.maximum(features, features.amax((-2, -1), keepdim=True) - 8) + 4) / 4


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (64 if on_gpu else 16, 480000)

    def inputs(device: torch.device, _: torch.dtype) -> list[torch.Tensor]:
        filters = torch.from_dlpack(rd.audio.mel_filters(device="cpu")).to(device)
        return [torch.randn(shape, device=device), torch.hann_window(400, device=device), filters]

    return {
        "audio_log_mel": Workload(
            f"{sizes(shape)} float32",
            [shape],
            lambda x, *_: rd.audio.log_mel(x),
            log_mel,
            TARGET,
            inputs=inputs,
            tolerance=1e-4,
        )
    }
