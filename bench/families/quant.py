"""Products with quantised operands, beside PyTorch's own kernels for them or else its plain product."""

from typing import Any

import torch

import raddle as rd
from bench.families import TARGET
from bench.workloads import Workload, Yardstick, sizes

GROUP = 32


def int4_product(rows: int, columns: int, inner: int, on_gpu: bool) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        codes = torch.randint(256, (columns, inner // 2), dtype=torch.uint8, device=device)
        scales = (torch.rand(columns, inner // GROUP, device=device) + 0.5).bfloat16()
        return [torch.randn(rows, inner, device=device).bfloat16().to(dtype), codes, scales]

    def unpacked(codes: torch.Tensor) -> torch.Tensor:
        return torch.stack([codes >> 4, codes & 15], -1).flatten(1)

    def plain(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return x, (unpacked(codes).to(x.dtype) - 8) * scales.repeat_interleave(GROUP, 1)

    def prepare(x: rd.Tensor, codes: rd.Tensor, scales: rd.Tensor) -> tuple[Any, ...]:
        return x, rd.quant.from_packed(codes, "uint4", scales=scales, nibble_order="high_first")

    def prepare_peer(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> tuple[Any, ...]:
        if on_gpu:
            packed = torch._convert_weight_to_int4pack(codes, 8)
        else:
            packed = torch._convert_weight_to_int4pack_for_cpu(unpacked(codes).int(), 1)
        # PyTorch vectorises only its bfloat16 kernel.
        return (
            x.bfloat16(),
            packed,
            GROUP,
            torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous(),
        )

    has_yardstick = on_gpu and rows == 1
    return Workload(
        sizes((rows, columns, inner)),
        [],
        rd.nn.linear,
        torch._weight_int4pack_mm if on_gpu else torch._weight_int4pack_mm_for_cpu,
        2.5 if has_yardstick else TARGET,
        flops=2 * rows * columns * inner if rows > 1 else 0,
        compiles=False,
        inputs=inputs,
        prepare=prepare,
        prepare_peer=prepare_peer,
        reference=lambda *inputs: torch.nn.functional.linear(*plain(*inputs)),
        tolerance=0.02,
        yardstick=Yardstick("bfloat16 cuBLAS", torch.nn.functional.linear, plain) if has_yardstick else None,
    )


def int8_matvec(columns: int, inner: int) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        codes = torch.randint(-128, 128, (columns, inner), dtype=torch.int8, device=device)
        scales = (torch.rand(columns, device=device) + 0.5).bfloat16()
        return [torch.randn(1, inner, device=device).bfloat16().to(dtype), codes, scales]

    return Workload(
        sizes((1, columns, inner)),
        [],
        rd.nn.linear,
        torch._weight_int8pack_mm,
        TARGET,
        compiles=False,
        inputs=inputs,
        prepare=lambda x, codes, scales: (x, rd.quant.from_packed(codes, "int8", scales=scales)),
        prepare_peer=lambda x, codes, scales: (x.bfloat16(), codes, scales),
        reference=lambda x, codes, scales: x @ codes.double().T * scales,
        tolerance=0.02,
    )


def q4_k_matvec(columns: int, inner: int) -> Workload:
    """PyTorch has no such kernel, so the peer is its plain product with the dequantised weights."""

    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        blocks = torch.randint(256, (columns, inner // 256, 144), dtype=torch.uint8, device=device)
        blocks[..., :4] = (torch.rand(*blocks.shape[:2], 2, device=device) / 256).half().view(torch.uint8)
        return [torch.randn(1, inner, dtype=dtype, device=device), blocks.flatten(1)]

    def plain(x: torch.Tensor, blocks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = rd.quant.dequantize(rd.quant.from_packed(rd.from_dlpack(blocks), "q4_k"))
        return x, torch.from_dlpack(values).to(x.dtype, copy=True)

    return Workload(
        sizes((1, columns, inner)),
        [],
        rd.nn.linear,
        torch.nn.functional.linear,
        TARGET,
        compiles=False,
        inputs=inputs,
        prepare=lambda x, blocks: (x, rd.quant.from_packed(blocks, "q4_k")),
        prepare_peer=plain,
        reference=lambda x, blocks: torch.nn.functional.linear(*plain(x, blocks)),
    )


def int8_product(rows: int, columns: int, inner: int, target: float) -> Workload:
    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        return [
            torch.randint(-128, 128, (n, inner), dtype=torch.int8, device=device) for n in (rows, columns)
        ]

    return Workload(
        sizes((rows, columns, inner)),
        [],
        lambda a, b: rd.quant.int8_matmul(a, b.T),
        lambda a, b: torch._int_mm(a, b.T),
        target,
        flops=2 * rows * columns * inner,
        compiles=False,
        inputs=inputs,
        reference=lambda a, b: a.double() @ b.double().T,
        tolerance=1e-12,
    )


def fp8_product(rows: int, columns: int, inner: int) -> Workload:
    """Scales for each 128 activations and each 128 x 128 weights, as DeepSeek's models have."""
    block = 128

    def inputs(device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
        codes = [torch.randn(n, inner, device=device).to(torch.float8_e4m3fn) for n in (rows, columns)]
        scales = [torch.rand(n, inner // block, device=device) + 0.5 for n in (rows, columns // block)]
        return [*(x.view(torch.uint8) for x in codes), *scales]

    def reference(*parts: torch.Tensor) -> torch.Tensor:
        a, b = (x.view(torch.float8_e4m3fn).double() for x in parts[:2])
        a_scales, b_scales = (x.repeat_interleave(block, 1) for x in parts[2:])
        return (a * a_scales) @ (b * b_scales.repeat_interleave(block, 0)).T

    def prepare(*parts: rd.Tensor) -> list[rd.quant.QuantizedTensor]:
        return [rd.quant.from_packed(parts[i], "fp8", scales=parts[i + 2], dtype=rd.bfloat16) for i in (0, 1)]

    def prepare_peer(*parts: torch.Tensor) -> tuple[torch.Tensor, ...]:
        a, b = (x.view(torch.float8_e4m3fn) for x in parts[:2])
        return a, b.T, parts[2].T.contiguous().T, parts[3].T

    return Workload(
        sizes((rows, columns, inner)),
        [],
        rd.nn.linear,
        lambda *parts: torch._scaled_mm(*parts, out_dtype=torch.bfloat16),
        0.9,
        flops=2 * rows * columns * inner,
        compiles=False,
        inputs=inputs,
        prepare=prepare,
        prepare_peer=prepare_peer,
        reference=reference,
        tolerance=0.02,
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    return {
        "quant_int4_matvec": int4_product(1, 28672, 8192, on_gpu),
        "quant_int8_matvec": int8_matvec(28672, 8192),
        "quant_q4_k_matvec": q4_k_matvec(28672 if on_gpu else 14336, 8192),
        "quant_int4_batch": int4_product(32, 14336, 4096, on_gpu),
        "quant_int4_matmul": int4_product(*((2048, 14336, 4096) if on_gpu else (512, 8192, 2048)), on_gpu),
        "quant_int8_matmul": int8_product(
            *((4096, 14336, 4096, TARGET) if on_gpu else (512, 8192, 2048, 0.85))
        ),
    } | ({"quant_fp8_matmul": fp8_product(4096, 14336, 4096)} if on_gpu else {})
