"""The kernel rows: each piece of work for Raddle and for its peers, at a size for the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import raddle as rd

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Yardstick:
    """A further peer that the target is set against, such as the same product with plain weights."""

    name: str
    call: Callable[..., Any]
    prepare: Callable[..., Sequence[Any]]


@dataclass(frozen=True)
class Workload:
    work: str
    shapes: list[Shape]
    raddle: Callable[..., rd.Tensor]
    eager: Callable[..., Any]  # Also the reference, in float64.
    target: float | None  # The ratio to reach against the fastest peer.
    numpy: Callable[..., Any] | None = None
    flops: float = 0  # Without it, the rate is of the bytes read and written.
    count_flops: Callable[[], float] | None = None  # In its place, where counting them takes a while.
    compiles: bool = True  # False where torch.compile only calls the library that eager calls.
    gpu_library: str = ""  # What eager PyTorch calls there, if that is all that it does.
    eager_name: str = "PyTorch eager"
    attention: bool = False
    positive: bool = False  # A sum of signed values is too near 0 to check.
    # For inputs other than normal values of `shapes`, given the device and the run's float dtype.
    inputs: Callable[[torch.device, torch.dtype], list[torch.Tensor]] | None = None
    # Untimed steps from the inputs to Raddle's arguments and to the peers', such as quantising a weight.
    prepare: Callable[..., Sequence[Any]] | None = None
    prepare_peer: Callable[..., Sequence[Any]] | None = None
    reference: Callable[..., Any] | None = None  # Where `eager` cannot take the inputs in float64.
    tolerance: float | None = None
    moved_bytes: int = 0  # Where that is not the size of the inputs and the result.
    # The share of the copy rate to reach: on a GPU besides `target`, and on a CPU instead of it.
    copy_target: float | None = None
    yardstick: Yardstick | None = None
    other_peers: dict[str, Callable[..., Any]] = field(default_factory=dict)  # Called as `eager` is.


COPY = Workload("16384 x 4096", [(16384, 4096)], rd.copy, torch.clone, 1.0, compiles=False)
LLAMA_CPP_ROWS = {
    f"llama_cpp_{phase}_{kind.lower()}": (phase, kind)
    for phase in ("decode", "prefill")
    for kind in ("Q8_0", "Q4_0", "Q4_K_M")
}


def sizes(shape: Shape) -> str:
    return " x ".join(map(str, shape))


def memory_bound(workload: Workload, on_gpu: bool) -> Workload:
    """With the targets of norms, softmax and the like."""
    return replace(workload, target=1.0 if on_gpu else 1.3, copy_target=0.85 if on_gpu else 0.9)


def matmul(rows: int, columns: int, inner: int, *, weights: bool = False, target: float = 1.0) -> Workload:
    """With `weights`, the second operand is stored as a model's is, with a row for each output."""

    def product(a: Any, b: Any) -> Any:
        return a @ (b.T if weights else b)

    shapes: list[Shape] = [(rows, inner), (columns, inner) if weights else (inner, columns)]
    flops = 2 * rows * columns * inner if rows > 1 else 0
    return Workload(
        sizes((rows, columns, inner)),
        shapes,
        product,
        product,
        target,
        product,
        flops,
        compiles=False,
        gpu_library="cuBLAS",
    )


def attention(
    batch: int,
    heads: int,
    key_heads: int,
    queries: int,
    keys: int,
    size: int,
    causal: bool,
    target: float | None = 1.0,
) -> Workload:
    return Workload(
        f"{batch} x {heads}/{key_heads} x {queries}/{keys} x {size}",
        [(batch, heads, queries, size), *[(batch, key_heads, keys, size)] * 2],
        partial(rd.nn.attention, causal=causal),
        partial(functional.scaled_dot_product_attention, is_causal=causal, enable_gqa=heads != key_heads),
        target,
        flops=(2 if causal else 4) * batch * heads * queries * keys * size if queries > 1 else 0,
        compiles=False,
        attention=True,
    )


def chain(library: Any) -> Callable[..., Any]:
    return lambda x, y, w: library.tanh(x * y + w) * x + y


def row_workloads(matrix: Shape, long_rows: Shape, on_gpu: bool) -> dict[str, Workload]:
    row = matrix[1:]

    def over(
        shapes: list[Shape], ours: Callable[..., rd.Tensor], eager: Callable[..., Any], **rest: Any
    ) -> Workload:
        return memory_bound(Workload(sizes(shapes[0]), shapes, ours, eager, None, **rest), on_gpu)

    def total(axis: int | None) -> Workload:
        by_numpy = partial(np.sum, axis=axis)
        return over(
            [matrix], partial(rd.sum, axis=axis), lambda x: x.sum(axis), numpy=by_numpy, positive=True
        )

    return {
        "chain": over([matrix, matrix, row], chain(rd), chain(torch), numpy=chain(np)),
        "rms_norm": over([matrix, row], rd.nn.rms_norm, lambda x, w: functional.rms_norm(x, row, w, 1e-6)),
        "layer_norm": over(
            [matrix, row, row], rd.nn.layer_norm, lambda x, w, b: functional.layer_norm(x, row, w, b)
        ),
        "softmax": over([matrix], rd.nn.softmax, lambda x: x.softmax(-1)),
        "softmax_long": over([long_rows], rd.nn.softmax, lambda x: x.softmax(-1)),
        "sum_last": total(-1),
        "sum_first": total(0),
        "sum_all": total(None),
        "transpose": over([matrix], lambda x: rd.contiguous(x.T), lambda x: x.T.contiguous()),
    }


def workloads(on_gpu: bool) -> dict[str, Workload]:
    if on_gpu:
        return {
            "matmul": matmul(4096, 4096, 4096, target=0.9),
            "matmul_large": matmul(8192, 8192, 8192, target=0.9),
            "matmul_ragged": matmul(4097, 4095, 4099, target=3),
            "matmul_transformer": matmul(4096, 14336, 4096, weights=True, target=0.9),
            "matvec": matmul(1, 14336, 4096, weights=True, target=1.05),
            **row_workloads((16384, 4096), (1024, 131072), on_gpu),
            "attention_full": attention(4, 32, 32, 4096, 4096, 128, causal=False),
            "attention_causal": attention(4, 32, 32, 4096, 4096, 128, causal=True),
            "attention_decode": replace(
                attention(16, 32, 8, 1, 8192, 128, causal=False, target=None), copy_target=0.9
            ),
        }
    return {
        "matmul": matmul(1024, 1024, 1024),
        "matmul_large": matmul(2048, 2048, 2048),
        "matmul_ragged": matmul(2049, 2047, 2051),
        "matmul_transformer": matmul(512, 8192, 2048, weights=True),
        "matvec": matmul(1, 14336, 4096, weights=True),
        **row_workloads((4096, 4096), (128, 131072), on_gpu),
        "attention_full": attention(1, 16, 16, 2048, 2048, 64, causal=False, target=1.1),
        "attention_causal": attention(1, 16, 16, 2048, 2048, 64, causal=True, target=1.1),
        "attention_decode": attention(2, 32, 8, 1, 8192, 128, causal=False, target=1.1),
    }
