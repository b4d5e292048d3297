from typing import Any

from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def swiglu(x: Any) -> Any:
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (8192, 16384) if on_gpu else (2048, 16384)
    return {
        "activation_swiglu": Workload(sizes(shape), [shape], rd.nn.swiglu, swiglu, TARGET),
        "activation_mish": Workload(sizes(shape), [shape], rd.nn.mish, functional.mish, TARGET),
        "activation_softplus": Workload(sizes(shape), [shape], rd.nn.softplus, functional.softplus, TARGET),
    }
