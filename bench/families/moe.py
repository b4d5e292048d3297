"""A whole mixture-of-experts layer, from the router's logits on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.families.matmul import by_group, grouped
from bench.workloads import Workload


def torch_layer(
    multiply: Callable[..., Any], k: int, x: Any, logits: Any, gate: Any, up: Any, down: Any
) -> Any:
    weights, experts = logits.softmax(-1).topk(k)
    order = experts.flatten().argsort()
    counts = (experts.flatten() == torch.arange(len(gate), device=x.device)[:, None]).sum(1)
    rows = x[order // k]
    rows = multiply(functional.silu(multiply(rows, gate, counts)) * multiply(rows, up, counts), down, counts)
    chosen = rows[order.argsort()].view(len(x), k, -1)
    return (chosen * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(1).to(x.dtype)


def layer(tokens: int, experts: int, k: int, size: int, hidden: int, on_gpu: bool) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        draw = partial(torch.randn, dtype=dtype, device=device)
        shapes = [(hidden, size), (hidden, size), (size, hidden)]
        weights = [draw(experts, *shape) / shape[1] ** 0.5 for shape in shapes]
        return [draw(tokens, size), torch.randn(tokens, experts, device=device), *weights]

    return Workload(
        f"{tokens} tokens, top {k} of {experts}, {size} x {hidden}",
        [],
        lambda x, logits, *weights: rd.moe.layer(x, rd.moe.route(logits, k), *weights),
        partial(torch_layer, grouped if on_gpu else by_group, k),
        1.5 if on_gpu else TARGET,
        flops=6 * tokens * k * size * hidden,
        compiles=on_gpu,
        inputs=inputs,
        reference=partial(torch_layer, by_group, k),
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (64, 8, 2048, 1024) if on_gpu else (16, 4, 1024, 512)
    return {
        "moe_prefill": layer(4096 if on_gpu else 1024, *shape, on_gpu),
        "moe_decode": layer(4, *shape, on_gpu),
    }
