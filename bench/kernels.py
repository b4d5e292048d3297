"""Runs one kernel row: makes the inputs, checks every contender against float64, and times them."""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import raddle as rd
from bench.measure import (
    TOLERANCE,
    Contender,
    DeviceClock,
    HostClock,
    checked_error,
    median_seconds,
    rotation,
)
from bench.results import Result, Settings, one_line
from bench.workloads import COPY, Workload

FLASH = "FlashAttention-2"
GPU_ATTENTION = {
    FLASH: SDPBackend.FLASH_ATTENTION,
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "memory-efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def last_level_cache_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).L2_cache_size)
    listed = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(path.read_text().strip().removesuffix("K")) << 10 for path in listed), default=64 << 20)


def bytes_of(tensors: list[torch.Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def input_copies(workload: Workload, device: torch.device, dtype: torch.dtype) -> list[list[torch.Tensor]]:
    """Enough sets of inputs that each has left the cache before its next turn."""
    cache_bytes = max(3 * last_level_cache_bytes(device), 256 << 20)
    torch.manual_seed(0)
    if workload.inputs:
        first = workload.inputs(device, dtype)
    else:
        draw = torch.rand if workload.positive else torch.randn
        first = [draw(shape, dtype=dtype, device=device) for shape in workload.shapes]
    count = min(max(2, math.ceil(cache_bytes / max(bytes_of(first), 1))), 64)
    return [first, *([tensor.clone() for tensor in first] for _ in range(count - 1))]


def with_backend(backend: SDPBackend, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*inputs: torch.Tensor) -> Any:
        # A back end that does not apply warns at length, and then raises.
        with sdpa_kernel(backend), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*inputs)

    return call


def torch_peers(workload: Workload, on_gpu: bool, settings: Settings) -> dict[str, Callable[..., Any]]:
    if workload.attention and on_gpu:
        return {name: with_backend(backend, workload.eager) for name, backend in GPU_ATTENTION.items()}
    peers = {workload.gpu_library if on_gpu and workload.gpu_library else "PyTorch eager": workload.eager}
    if workload.compiles and settings.compile:
        torch.compiler.reset()
        peers["torch.compile"] = torch.compile(workload.eager, dynamic=False, fullgraph=True)
    return peers


@contextlib.contextmanager
def on_raddles_stream(device: torch.device) -> Iterator[None]:
    """Puts PyTorch's work and events on Raddle's stream, so that one clock times both."""
    handle = rd.Stream.current().native_handle
    with torch.cuda.stream(torch.cuda.ExternalStream(handle, device)) if handle else contextlib.nullcontext():
        yield


def sample(workload: Workload, tensor: torch.Tensor) -> torch.Tensor:
    # The last batch's last eighth of the heads: float64 attention keeps its scores in memory.
    return tensor[-1:, -tensor.shape[1] // 8 :] if workload.attention else tensor


def reference(workload: Workload, inputs: list[torch.Tensor]) -> torch.Tensor:
    def widened(x: torch.Tensor) -> torch.Tensor:
        return x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x

    return widened(
        (workload.reference or workload.eager)(*(widened(sample(workload, tensor)) for tensor in inputs))
    )


def evaluating(workload: Workload) -> Callable[..., rd.Tensor]:
    def call(*inputs: rd.Tensor) -> rd.Tensor:
        result = workload.raddle(*inputs)
        rd.eval(result)
        return result

    return call


def settled(contender: Contender) -> Any:
    """Raddle may answer from a heuristic first, so this is its result once it has stopped tuning."""
    for _ in range(50):
        trials = rd.stats()["tuning_trials"]
        contender()
        if rd.stats()["tuning_trials"] == trials:
            break
    return contender()


def rate(workload: Workload, tensors: list[torch.Tensor], on_gpu: bool) -> tuple[float, str]:
    """The work in one call that reads and writes `tensors`, and the unit of its rate."""
    prefix, scale = ("T", 1e12) if on_gpu else ("G", 1e9)
    if workload.flops:
        return workload.flops / scale, f"{prefix}FLOP/s"
    return (workload.moved_bytes or bytes_of(tensors)) / scale, f"{prefix}B/s"


def measure(
    name: str, workload: Workload, device: torch.device, dtype: torch.dtype, settings: Settings
) -> Result:
    on_gpu = device.type == "cuda"
    copies = input_copies(workload, device, dtype)
    turn = rotation(len(copies))
    tolerance = workload.tolerance or TOLERANCE[dtype]

    def contender(
        function: Callable[..., Any],
        convert: Callable[[torch.Tensor], Any],
        prepare: Callable[..., Sequence[Any]] | None = None,
    ) -> Contender:
        converted = [(prepare or (lambda *x: x))(*map(convert, inputs)) for inputs in copies]
        return lambda: function(*converted[next(turn)])

    expected = reference(workload, copies[0])
    ours = contender(
        evaluating(workload), lambda tensor: rd.from_dlpack(tensor, constant=True), workload.prepare
    )
    output = torch.from_dlpack(settled(ours))
    error = checked_error(sample(workload, output), expected, tolerance)

    peers = {
        peer: contender(call, lambda x: x, workload.prepare_peer)
        for peer, call in torch_peers(workload, on_gpu, settings).items()
    }
    if workload.numpy is not None and not on_gpu:
        peers["NumPy"] = contender(workload.numpy, lambda tensor: tensor.numpy())
    notes = []
    for peer in list(peers):
        try:
            checked_error(sample(workload, torch.as_tensor(peers[peer]())), expected, tolerance)
        except Exception as failure:
            notes.append(f"{peer} left out ({one_line(failure)[:100]})")
            del peers[peer]

    seconds = median_seconds(
        {"raddle": ours, **peers}, DeviceClock() if on_gpu else HostClock(), settings.rounds
    )
    amount, unit = rate(workload, [*copies[0], output], on_gpu)
    return Result(
        name,
        workload.work,
        seconds.pop("raddle"),
        seconds,
        workload.target,
        target_peer=FLASH if workload.attention and on_gpu else None,
        amount=amount,
        unit=unit,
        error=error,
        notes=notes,
    )


@functools.cache
def copy_rate(device: torch.device, dtype: torch.dtype, settings: Settings) -> float:
    """Of whichever library copies fastest, in the unit of a row's rate."""
    copy = measure("copy", COPY, device, dtype, settings)
    return copy.amount / min(copy.seconds, *copy.peers.values())


def measure_with_ceiling(
    name: str, workload: Workload, device: torch.device, dtype: torch.dtype, settings: Settings
) -> Result:
    result = measure(name, workload, device, dtype, settings)
    if not workload.flops:
        result.copy_share = result.amount / result.seconds / copy_rate(device, dtype, settings)
    return result
