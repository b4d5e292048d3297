"""PyTorch has no kernels for these, so the peers are what transformers falls back on, and plain scans."""

from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def scan(a: Any, b: Any) -> Any:
    """`h = a * h + b` along axis 1: step by step on a CPU, and by doubling on a GPU."""
    if not b.is_cuda:
        states = [b[:, 0]]
        for time in range(1, b.shape[1]):
            states.append(torch.addcmul(b[:, time], a[:, time], states[-1]))
        return torch.stack(states, 1)
    for doubling in range((b.shape[1] - 1).bit_length()):
        back = 1 << doubling
        b = torch.cat([b[:, :back], torch.addcmul(b[:, back:], a[:, back:], b[:, :-back])], 1)
        a = torch.cat([a[:, :back], a[:, back:] * a[:, :-back]], 1)
    return b


def linear_recurrence(shape: Shape) -> Workload:
    return Workload(
        sizes(shape),
        [shape, shape],
        lambda a, b: rd.recurrent.linear_recurrence(a, b)[0],
        scan,
        TARGET,
        compiles=False,
        positive=True,
    )


def selective_scan(batch: int, length: int, channels: int, states: int) -> Workload:
    def ours(x: Any, delta: Any, a: Any, b: Any, c: Any, d: Any, z: Any) -> rd.Tensor:
        return rd.recurrent.selective_scan(x.mT, delta.mT, -rd.exp(a), b.mT, c.mT, d, z.mT)[0].mT

    def eager(x: Any, delta: Any, a: Any, b: Any, c: Any, d: Any, z: Any) -> Any:
        wide = delta.to(torch.promote_types(x.dtype, torch.float32))[..., None]
        h = scan((wide * -a.exp()).exp(), wide * x[..., None] * b[:, :, None])
        return ((h * c[:, :, None]).sum(-1) + x * d) * functional.silu(z)

    sequence, projection = (batch, length, channels), (batch, length, states)
    return Workload(
        sizes((*sequence, states)),
        [sequence, sequence, (channels, states), projection, projection, (channels,), sequence],
        ours,
        eager,
        TARGET,
        compiles=False,
        positive=True,
    )


def gated_delta_rule(batch: int, length: int, key_heads: int, heads: int, size: int) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        vectors = [
            torch.randn(batch, length, count, size, device=device) for count in (key_heads, key_heads, heads)
        ]
        g, beta = torch.rand(2, batch, length, heads, device=device)
        state = torch.randn(batch, heads, size, size, device=device)
        return [*(x.to(dtype) for x in vectors), g * -0.1, beta.to(dtype), state]

    def ours(q: Any, k: Any, v: Any, g: Any, beta: Any, state: Any) -> rd.Tensor:
        return rd.recurrent.gated_delta_rule(q, k, v, g, beta, normalize_qk=True, initial_state=state)[0]

    def eager(q: Any, k: Any, v: Any, g: Any, beta: Any, state: Any) -> Any:
        from transformers.models.qwen3_next import modeling_qwen3_next as model

        rule = model.torch_chunk_gated_delta_rule if length > 1 else model.torch_recurrent_gated_delta_rule
        q, k = (x.repeat_interleave(heads // key_heads, 2) for x in (q, k))
        return rule(
            q, k, v, g, beta, initial_state=state, output_final_state=True, use_qk_l2norm_in_kernel=True
        )[0]

    states = batch * heads * size * size
    return Workload(
        f"{batch} x {length} x {heads}/{key_heads} x {size}",
        [],
        ours,
        eager,
        TARGET,
        flops=6 * length * states if length > 1 else 0,
        compiles=False,
        inputs=inputs,
        moved_bytes=8 * states,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    return {
        "recurrent_gated_delta": gated_delta_rule(2 if on_gpu else 1, 2048, 16, 32, 128),
        "recurrent_gated_delta_step": gated_delta_rule(128 if on_gpu else 32, 1, 16, 32, 128),
        "recurrent_selective_scan": selective_scan(2 if on_gpu else 1, 2048 if on_gpu else 1024, 4096, 16),
        "recurrent_linear": linear_recurrence((8, 4096, 2560) if on_gpu else (4, 2048, 2560)),
    }
