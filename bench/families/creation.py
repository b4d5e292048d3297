"""Each library draws other numbers, so the random rows compare a statistic of them."""

from collections.abc import Callable
from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (16384 if on_gpu else 2048, 4096)

    def over(ours: Callable[..., rd.Tensor], eager: Callable[..., Any]) -> Workload:
        return Workload(sizes(shape), [shape], ours, eager, TARGET, positive=True, tolerance=0.1)

    return {
        "creation_full": Workload(
            sizes(shape),
            [(1,)],
            lambda x: rd.full(shape, 1.5, x.dtype),
            lambda x: x.new_full(shape, 1.5),
            TARGET,
        ),
        "creation_normal": over(
            lambda x: rd.mean(rd.abs(x + rd.random.normal(shape, x.dtype))),
            lambda x: (x + torch.randn_like(x)).abs().mean(),
        ),
        "creation_bernoulli": over(
            lambda x: rd.mean(rd.where(rd.random.bernoulli(0.9, shape), x, 0)),
            lambda x: torch.where(torch.rand_like(x) < 0.9, x, 0).mean(),
        ),
        "creation_categorical": over(
            lambda x: rd.mean(rd.random.categorical(x)),
            lambda x: torch.multinomial(x.softmax(-1), 1).float().mean(),
        ),
    }
