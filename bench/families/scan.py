"""Running sums of many rows, of one huge row and down columns."""

from functools import partial

import numpy as np
import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def cumulative_sum(shape: Shape, axis: int) -> Workload:
    return Workload(
        f"{sizes(shape)}, axis {axis}",
        [shape],
        partial(rd.cumulative_sum, axis=axis),
        partial(torch.cumsum, dim=axis),
        TARGET,
        partial(np.cumsum, axis=axis),
        compiles=False,
        # PyTorch sums 16-bit floats in 16 bits, so its result would not pass the check.
        inputs=lambda device, _: [torch.rand(shape, device=device)],
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    side = 8192 if on_gpu else 4096
    return {
        "scan_rows": cumulative_sum((side * side // 1024, 1024), 1),
        "scan_one_row": cumulative_sum((side * side,), 0),
        "scan_columns": cumulative_sum((side, side), 0),
    }
