import math
from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    length = 2048
    shape = (16 if on_gpu else 8, length, length)

    def ours(x: rd.Tensor) -> rd.Tensor:
        return rd.nn.softmax(rd.masked_fill(x, ~rd.causal_mask(length), -math.inf))

    def eager(x: Any) -> Any:
        keeps = torch.ones(length, length, dtype=torch.bool, device=x.device).tril()
        return x.masked_fill(~keeps, -math.inf).softmax(-1)

    return {
        "mask_causal_softmax": Workload(sizes(shape), [shape], ours, eager, TARGET),
        "mask_tril": Workload(sizes(shape), [shape], rd.tril, torch.tril, TARGET),
        "mask_count_nonzero": Workload(sizes(shape), [shape], rd.count_nonzero, torch.count_nonzero, TARGET),
    }
