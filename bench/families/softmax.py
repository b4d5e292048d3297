from functools import partial

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, memory_bound, sizes


def cross_entropy(rows: int, classes: int) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        return [
            torch.randn(rows, classes, dtype=dtype, device=device),
            torch.randint(classes, (rows,), device=device),
        ]

    return Workload(
        sizes((rows, classes)), [], rd.nn.cross_entropy, functional.cross_entropy, TARGET, inputs=inputs
    )


def ctc_loss(time: int, batch: int, classes: int, labels: int) -> Workload:
    def inputs(device: torch.device, _: torch.dtype) -> list[torch.Tensor]:
        # PyTorch's takes no 16-bit floats.
        return [
            torch.randn(time, batch, classes, device=device).log_softmax(-1),
            torch.randint(1, classes, (batch, labels), device=device),
            *(torch.full((batch,), length, device=device) for length in (time, labels)),
        ]

    return Workload(
        sizes((time, batch, classes, labels)),
        [],
        partial(rd.nn.ctc_loss, reduction="none"),
        partial(functional.ctc_loss, reduction="none"),
        TARGET,
        compiles=False,
        inputs=inputs,
        # Lengths on a GPU would make PyTorch wait to read them.
        prepare_peer=lambda scores, targets, *lengths: (scores, targets, *(x.tolist() for x in lengths)),
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    rows = (16384, 4096) if on_gpu else (8192, 4096)
    return {
        "softmax_logsumexp": memory_bound(
            Workload(sizes(rows), [rows], rd.nn.logsumexp, lambda x: x.logsumexp(-1), None), on_gpu
        ),
        "softmax_cross_entropy": cross_entropy(2048 if on_gpu else 256, 128256),
        "softmax_ctc_loss": ctc_loss(800, 64, 32, 200),
    }
