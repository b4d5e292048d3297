from typing import Any

from torch.nn import functional

import raddle as rd
from bench.families.positional import half_split, with_tables
from bench.workloads import Workload, memory_bound, sizes


def rms_norm(x: Any, weight: Any) -> Any:
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def add_rms_norm(x: rd.Tensor, residual: rd.Tensor, weight: rd.Tensor) -> rd.Tensor:
    both = rd.nn.add_rms_norm(x, residual, weight)
    rd.eval(*both)
    return both[0]


def peer_add_rms_norm(x: Any, residual: Any, weight: Any) -> Any:
    """Keeps the sum too, as the next layer's residual."""
    total = x + residual
    return rms_norm(total, weight), total


def norm_and_rope(x: Any, weight: Any, cos: Any, sin: Any) -> Any:
    return half_split(rms_norm(x, weight), cos, sin)


def workloads(on_gpu: bool) -> dict[str, Workload]:
    rows = (16384, 4096) if on_gpu else (4096, 4096)
    heads = (8, 32, 2048, 128) if on_gpu else (4, 32, 1024, 128)
    norms = {
        "fused_add_rms_norm": Workload(
            sizes(rows),
            [rows, rows, rows[1:]],
            add_rms_norm,
            peer_add_rms_norm,
            None,
            moved_bytes=4 * rows[0] * rows[1] * (2 if on_gpu else 4),
        ),
        "fused_gated_rms_norm": Workload(
            sizes(heads),
            [heads, heads, heads[-1:]],
            rd.nn.gated_rms_norm,
            lambda x, gate, weight: rms_norm(x, weight) * functional.silu(gate),
            None,
        ),
        "fused_norm_rope": Workload(
            sizes(heads),
            [heads, heads[-1:]],
            lambda x, weight: rd.nn.rope(rd.nn.rms_norm(x, weight)),
            norm_and_rope,
            None,
            prepare_peer=with_tables,
            reference=lambda *inputs: norm_and_rope(*with_tables(*inputs)),
        ),
    }
    return {name: memory_bound(norm, on_gpu) for name, norm in norms.items()}
