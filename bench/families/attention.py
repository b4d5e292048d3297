"""Attention beyond the plain rows, against flex_attention and scaled_dot_product_attention."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import flex_attention as flex

import raddle as rd
from bench.families import TARGET
from bench.workloads import Shape, Workload, attention, sizes

Mask = Callable[[Any, Any, Any, Any], Any]


def dense_mask(mask: Mask, q: torch.Tensor) -> torch.Tensor:
    places = torch.arange(q.shape[2], device=q.device)
    keep: torch.Tensor = mask(0, 0, places[:, None], places)
    return keep


def flexible(
    shape: Shape, mask: Mask, ours: Callable[..., rd.Tensor], score: Callable[..., Any] | None = None
) -> Workload:
    """Only the scores that the mask keeps count as work. The peer's block mask is made once, untimed."""
    batch, heads, length, size = shape
    kept = int(dense_mask(mask, torch.empty(1, 1, length)).sum())

    @functools.cache
    def blocks(device: torch.device) -> Any:
        return flex.create_block_mask(mask, None, None, length, length, device)

    def reference(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        keep = dense_mask(mask, q)

        def one_head(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
            scores = q @ k.mT * size**-0.5
            scores = score(scores, 0, 0, 0, 0) if score else scores
            return scores.masked_fill(~keep, -torch.inf).softmax(-1) @ v

        return torch.stack(list(map(one_head, q.unbind(1), k.unbind(1), v.unbind(1))), 1)

    return Workload(
        sizes(shape),
        [shape] * 3,
        ours,
        lambda q, k, v, block_mask: flex.flex_attention(q, k, v, score, block_mask),
        TARGET,
        flops=4 * batch * heads * kept * size,
        prepare_peer=lambda q, k, v: (q, k, v, blocks(q.device)),
        reference=reference,
    )


def capped_window(shape: Shape, width: int) -> Workload:
    return flexible(
        shape,
        lambda batch, head, query, key: (key <= query) & (query - key < width),
        lambda q, k, v: rd.nn.attention(q, k, v, window=(width - 1, 0), soft_cap=30),
        lambda score, *indices: torch.tanh(score / 30) * 30,
    )


def block_sparse(shape: Shape) -> Workload:
    def mask(batch: Any, head: Any, query: Any, key: Any) -> Any:
        return (query // 128 - key // 128) % 4 == 0

    @functools.cache
    def blocks(device: rd.Device) -> rd.Tensor:
        return rd.nn.block_mask(mask, (1, 1, shape[2], shape[2]), device=device)

    return flexible(shape, mask, lambda q, k, v: rd.nn.attention(q, k, v, block_mask=blocks(q.device)))


def paged_decode(batch: int, heads: int, key_heads: int, keys: int, size: int, *, on_gpu: bool) -> Workload:
    """The peers read the same keys with no pages."""
    page_size = 16

    def paged(q: rd.Tensor, k: rd.Tensor, v: rd.Tensor) -> tuple[rd.Tensor, ...]:
        count = batch * keys // page_size
        table = rd.reshape(rd.from_dlpack(torch.randperm(count)).to_device(q.device), (batch, -1))
        lengths = rd.full(batch, keys, device=q.device)
        caches = [rd.empty((count, key_heads, page_size, size), q.dtype, q.device) for _ in range(2)]
        for pages, values in zip(caches, (k, v), strict=True):
            rd.nn.write_pages(pages, values, table, lengths)
        return q, *caches, table, lengths

    return Workload(
        f"{batch} x {heads}/{key_heads} x 1/{keys} x {size}",
        [(batch, heads, 1, size), *[(batch, key_heads, keys, size)] * 2],
        lambda q, k, v, table, lengths: rd.nn.attention(q, k, v, page_table=table, key_lengths=lengths),
        functools.partial(functional.scaled_dot_product_attention, enable_gqa=True),
        None if on_gpu else TARGET,
        compiles=False,
        attention=True,
        prepare=paged,
        copy_target=0.9 if on_gpu else None,
    )


def latent_decode(batch: int, heads: int, keys: int) -> Workload:
    def by_products(q: torch.Tensor, latent: torch.Tensor) -> torch.Tensor:
        # With one key head, the heads of a single query are the rows of one product.
        weights = (q.transpose(1, 2) @ latent.mT * 576**-0.5).softmax(-1)
        return (weights @ latent[..., :512]).transpose(1, 2)

    return Workload(
        f"{batch} x {heads}/1 x 1/{keys} x 576",
        [(batch, heads, 1, 576), (batch, 1, keys, 576)],
        lambda q, latent: rd.nn.latent_attention(q, latent, 512),
        by_products,
        TARGET,
    )


def prefill(batch: int, heads: int, length: int, size: int, causal: bool) -> Workload:
    return replace(attention(batch, heads, heads, length, length, size, causal), target=1.0)


def workloads(on_gpu: bool) -> dict[str, Workload]:
    shape = (2, 16, 4096, 128) if on_gpu else (1, 16, 2048, 64)
    rows = {
        "attention_capped_window": capped_window(shape, shape[2] // 4),
        "attention_block_sparse": block_sparse(shape),
        "attention_paged": paged_decode(16 if on_gpu else 2, 32, 8, 8192, 128, on_gpu=on_gpu),
        "attention_latent": latent_decode(64 if on_gpu else 8, 16, 4096),
    }
    if on_gpu:
        for name, causal in (("full", False), ("causal", True)):
            rows[f"attention_{name}_64"] = prefill(4, 32, 4096, 64, causal)
            rows[f"attention_{name}_64_odd"] = prefill(3, 20, 3000, 64, causal)
            rows[f"attention_{name}_128_odd"] = prefill(3, 20, 3000, 128, causal)
    return rows
