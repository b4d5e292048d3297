import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    matrix, points = ((16384, 4096), (1 << 24, 3)) if on_gpu else ((8192, 4096), (1 << 22, 3))
    size = 64 if on_gpu else 32
    block = (size,) * 4
    return {
        "linalg_vecdot": Workload(sizes(matrix), [matrix] * 2, rd.vecdot, torch.linalg.vecdot, TARGET),
        "linalg_cross": Workload(sizes(points), [points] * 2, rd.linalg.cross, torch.linalg.cross, TARGET),
        "linalg_tensordot": Workload(
            sizes(block),
            [block] * 2,
            lambda a, b: rd.tensordot(a, b, axes=([1, 3], [0, 2])),
            lambda a, b: torch.tensordot(a, b, ([1, 3], [0, 2])),
            TARGET,
            flops=2 * size**6,
            compiles=False,
        ),
    }
