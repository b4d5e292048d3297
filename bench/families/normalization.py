from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, memory_bound, sizes


def sparsemax(x: Any) -> Any:
    wide = x.float() if x.element_size() == 2 else x
    ranks = torch.arange(1, x.shape[-1] + 1, device=x.device)
    levels = (wide.sort(descending=True).values.cumsum(-1) - 1) / ranks
    return (wide - levels.amax(-1, keepdim=True)).relu().to(x.dtype)


def workloads(on_gpu: bool) -> dict[str, Workload]:
    images = (64 if on_gpu else 16, 320, 64, 64)
    rows = (16384, 4096) if on_gpu else (4096, 4096)
    channels = images[1:2]
    norms = {
        "normalization_group": Workload(
            sizes(images),
            [images, channels, channels],
            lambda x, w, b: rd.nn.group_norm(x, 32, w, b),
            lambda x, w, b: functional.group_norm(x, 32, w, b),
            None,
        ),
        "normalization_batch": Workload(
            sizes(images),
            [images, *[channels] * 4],
            rd.nn.batch_norm,
            functional.batch_norm,
            None,
            positive=True,
        ),
        "normalization_l2": Workload(sizes(rows), [rows], rd.nn.normalize, functional.normalize, None),
    }
    return {name: memory_bound(norm, on_gpu) for name, norm in norms.items()} | {
        "normalization_sparsemax": Workload(
            sizes(rows), [rows], rd.nn.sparsemax, sparsemax, TARGET, compiles=False
        ),
    }
