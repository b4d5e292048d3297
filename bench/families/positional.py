from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def with_tables(x: Any, *rest: Any) -> tuple[Any, ...]:
    """Adds the cosines and sines, which a model works out once for all its layers."""
    length, size = x.shape[-2:]
    steps = torch.arange(size // 2, device=x.device) / (size // 2)
    angles = torch.arange(length, device=x.device)[:, None] * (1 / 10_000.0**steps)
    return x, *rest, angles.cos().to(x.dtype), angles.sin().to(x.dtype)


def half_split(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def interleaved(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x[..., 0::2], x[..., 1::2]
    return torch.stack([first * cos - second * sin, second * cos + first * sin], -1).flatten(-2)


def rope(shape: Shape, is_interleaved: bool) -> Workload:
    eager = interleaved if is_interleaved else half_split
    return Workload(
        sizes(shape),
        [shape],
        lambda x: rd.nn.rope(x, interleaved=is_interleaved),
        eager,
        TARGET,
        prepare_peer=with_tables,
        reference=lambda x: eager(*with_tables(x)),
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (16, 32, 2048, 128) if on_gpu else (8, 32, 1024, 128)
    return {"positional_rope": rope(shape, False), "positional_rope_interleaved": rope(shape, True)}
