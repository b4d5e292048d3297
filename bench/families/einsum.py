"""Tensor networks against opt_einsum over PyTorch. Nobody's search for an order is timed."""

import functools
import math
from collections.abc import Callable
from typing import Any

import opt_einsum
import torch

import raddle as rd
from bench import networks
from bench.workloads import Workload

TARGET = 1.2

Draw = Callable[[tuple[int, ...], torch.device], torch.Tensor]


def normal(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64, device=device)


def weights(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Positive, and of a size that keeps a lattice's sum near 1."""
    return torch.rand(shape, dtype=torch.float64, device=device) * (2 / math.sqrt(math.prod(shape)))


def gate(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """A unitary, or a qubit's state."""
    rows = math.prod(shape[:2])
    unitary = torch.linalg.qr(torch.randn(rows, math.prod(shape) // rows, dtype=torch.complex64)).Q
    return unitary.reshape(shape).contiguous().to(device)


def row(work: str, describe: Callable[[], networks.Network], draw: Draw, dtype: rd.DType) -> Workload:
    network = functools.cache(describe)

    @functools.cache
    def plan() -> rd.EinsumPlan:
        return rd.einsum_plan(network().equation, *network().shapes, dtype=dtype)

    @functools.cache
    def expression(has_our_path: bool) -> Any:
        search = "optimal" if len(network().inputs) <= 6 else "random-greedy-128"
        return opt_einsum.contract_expression(
            network().equation, *network().shapes, optimize=plan().path if has_our_path else search
        )

    def in_our_order(*tensors: Any) -> Any:
        return expression(True)(*tensors)

    return Workload(
        f"{work}, {dtype}",
        [],
        lambda *tensors: plan()(*tensors),
        lambda *tensors: expression(False)(*tensors),
        TARGET,
        compiles=False,
        eager_name="opt_einsum",
        inputs=lambda device, _: [draw(shape, device) for shape in network().shapes],
        reference=in_our_order,
        tolerance=1e-10 if dtype == rd.float64 else 2e-4,
        count_flops=lambda: plan().flops * (4 if dtype == rd.complex64 else 1),
        other_peers={"opt_einsum, our order": in_our_order},
    )


def workloads(on_gpu: bool) -> dict[str, Workload]:
    bond, occupied, virtual = (1024, 32, 128) if on_gpu else (400, 16, 80)
    side, link, depth = (8, 8, 28) if on_gpu else (9, 5, 22)
    return {
        "einsum_mps": row(f"two sites, bond {bond}", lambda: networks.mps_step(bond), normal, rd.float64),
        "einsum_coupled_cluster": row(
            f"ring, {occupied} and {virtual} orbitals",
            lambda: networks.coupled_cluster(occupied, virtual),
            normal,
            rd.float64,
        ),
        "einsum_lattice": row(
            f"{side} x {side}, bond {link}", lambda: networks.lattice(side, side, link), weights, rd.float64
        ),
        "einsum_circuit": row(
            f"28 qubits, depth {depth}, 1024 amplitudes",
            lambda: networks.random_circuit(4, 7, depth, 10),
            gate,
            rd.complex64,
        ),
    }
