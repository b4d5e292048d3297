"""Copies with odd offsets, which should keep up with a plain one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, sizes


def workloads(on_gpu: bool) -> dict[str, Workload]:
    rows = 16384 if on_gpu else 8192
    matrix, images = (rows, 4096), (rows // 128, 256, 56, 56)

    def over(shapes: list[Shape], ours: Callable[..., rd.Tensor], eager: Callable[..., Any]) -> Workload:
        return Workload(sizes(shapes[0]), shapes, ours, eager, TARGET)

    def padding(shape: Shape, widths: Shape, mode: str) -> Workload:
        return over(
            [shape], partial(rd.nn.pad, pad=widths, mode=mode), lambda x: functional.pad(x, widths, mode)
        )

    return {
        "shape_pad": padding(images, (1, 1, 1, 1), "constant"),
        "shape_pad_reflect": padding(matrix, (200, 200), "reflect"),
        "shape_roll": over([matrix], lambda x: rd.roll(x, (3, 5), (0, 1)), lambda x: x.roll((3, 5), (0, 1))),
        "shape_concat": over(
            [(rows, 2047), (rows, 2048)], lambda *x: rd.concat(x, axis=1), lambda *x: torch.cat(x, 1)
        ),
        "shape_repeat": over(
            [(rows, 2048)], lambda x: rd.repeat(x, 2, axis=1), lambda x: x.repeat_interleave(2, 1)
        ),
        "shape_flip": over([matrix], lambda x: rd.contiguous(rd.flip(x, 1)), lambda x: x.flip(1)),
    }
