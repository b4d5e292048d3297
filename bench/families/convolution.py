"""Convolutions against cuDNN and oneDNN, through PyTorch."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import raddle as rd
from bench.families import TARGET
from bench.images import images
from bench.workloads import Shape, Workload, sizes


def convolution(shape: Shape, weight: Shape, *, channels_last: bool = True, stride: int = 1) -> Workload:
    groups = shape[1] // weight[1]
    options = {"stride": stride, "padding": weight[-1] // 2, "groups": groups}
    name = f"conv{len(shape) - 2}d"
    pixels = shape[0] * math.prod(size // stride for size in shape[2:])
    return Workload(
        f"{sizes(shape)}, {sizes(weight)}",
        [shape, weight],
        partial(getattr(rd.nn, name), **options),
        partial(getattr(functional, name), **options),
        TARGET,
        flops=2 * pixels * math.prod(weight) if groups == 1 else 0,
        compiles=False,
        gpu_library="cuDNN",
        inputs=images([shape, weight], channels_last=channels_last),
    )


def weight_gradient(shape: Shape, weight: Shape) -> Workload:
    gradient = (shape[0], weight[0], *shape[2:])

    def by(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, y: function(x, weight, y, padding=weight[-1] // 2)

    return Workload(
        f"{sizes(shape)}, {sizes(weight)}",
        [shape, gradient],
        by(rd.nn.conv_weight_gradient),
        by(torch.nn.grad.conv2d_weight),
        TARGET,
        flops=2 * math.prod(gradient) * math.prod(weight[1:]),
        compiles=False,
        gpu_library="cuDNN",
        inputs=images([shape, gradient], channels_last=True),
    )


def transposed(shape: Shape, weight: Shape) -> Workload:
    return Workload(
        f"{sizes(shape)}, {sizes(weight)}",
        [shape, weight],
        partial(rd.nn.conv_transpose2d, stride=2, padding=1),
        partial(functional.conv_transpose2d, stride=2, padding=1),
        TARGET,
        flops=2 * math.prod(shape) * math.prod(weight[1:]),
        compiles=False,
        gpu_library="cuDNN",
        inputs=images([shape, weight], channels_last=True),
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    batch, target = (64, 0.85) if on_gpu else (8, 0.9)
    shape, weight = (batch, 128, 56, 56), (128, 128, 3, 3)
    depthwise = (batch, 384, 56, 56), (384, 1, 3, 3)
    return {
        "convolution": replace(convolution(shape, weight), target=target),
        "convolution_planar": replace(convolution(shape, weight, channels_last=False), target=target),
        "convolution_stem": convolution((batch, 3, 224, 224), (64, 3, 7, 7), stride=2),
        "convolution_depthwise": convolution(*depthwise),
        "convolution_depthwise_planar": convolution(*depthwise, channels_last=False),
        "convolution_transposed": transposed((batch, 256, 32, 32), (256, 128, 4, 4)),
        "convolution_weight_gradient": weight_gradient(shape, weight),
    }
