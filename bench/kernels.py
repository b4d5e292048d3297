"""Runs one kernel row: makes the inputs, checks every contender against float64, and times them."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import raddle as rd
from bench import compiled
from bench.measure import (
    TOLERANCE,
    Contender,
    DeviceClock,
    HostClock,
    checked_error,
    median_seconds,
    raddle_peak_bytes,
    rotation,
    torch_peak_bytes,
)
from bench.results import Result, Settings, one_line
from bench.workloads import Workload

NUMPY = "NumPy"
GPU_ATTENTION = {
    "FlashAttention-2": SDPBackend.FLASH_ATTENTION,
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


def draw_inputs(workload: Workload, device: torch.device, dtype: torch.dtype) -> list[torch.Tensor]:
    torch.manual_seed(0)
    if workload.inputs:
        return workload.inputs(device, dtype)
    draw = torch.rand if workload.positive else torch.randn
    return [draw(shape, dtype=dtype, device=device) for shape in workload.shapes]


def input_copies(workload: Workload, device: torch.device, dtype: torch.dtype) -> list[list[torch.Tensor]]:
    """Enough sets of inputs that each has left the cache before its next turn."""
    cache_bytes = max(3 * last_level_cache_bytes(device), 256 << 20)
    first = draw_inputs(workload, device, dtype)
    count = min(max(2, math.ceil(cache_bytes / max(bytes_of(first), 1))), 64)
    return [first, *([tensor.clone() for tensor in first] for _ in range(count - 1))]


def with_backend(backend: SDPBackend, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*inputs: torch.Tensor) -> Any:
        # A back end that does not apply warns at length, and then raises.
        with sdpa_kernel(backend), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*inputs)

    return call


def torch_peers(
    name: str, workload: Workload, on_gpu: bool, settings: Settings
) -> dict[str, Callable[..., Any]]:
    if workload.attention and on_gpu:
        return {peer: with_backend(backend, workload.eager) for peer, backend in GPU_ATTENTION.items()}
    peers = {workload.gpu_library if on_gpu and workload.gpu_library else workload.eager_name: workload.eager}
    if workload.compiles and settings.compile:
        peers["torch.compile"] = compiled.once(name, workload.eager)
    return peers | workload.other_peers


@contextlib.contextmanager
def on_raddles_stream(device: torch.device) -> Iterator[None]:
    """Puts PyTorch's work and events on Raddle's stream, so that one clock times both."""
    handle = rd.Stream.current().native_handle
    with torch.cuda.stream(torch.cuda.ExternalStream(handle, device)) if handle else contextlib.nullcontext():
        yield


def sample(workload: Workload, tensor: torch.Tensor) -> torch.Tensor:
    # The last batch's last eighth of the heads: float64 attention keeps its scores in memory.
    return tensor[-1:, -tensor.shape[1] // 8 :] if workload.attention else tensor


def first_of(results: Any) -> torch.Tensor:
    """Of a peer's several results, the first is checked."""
    return torch.as_tensor(results[0] if isinstance(results, tuple) else results)


def reference(workload: Workload, inputs: list[torch.Tensor]) -> torch.Tensor:
    def widened(x: torch.Tensor) -> torch.Tensor:
        return x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x

    exact = workload.reference or workload.eager
    return widened(first_of(exact(*(widened(sample(workload, tensor)) for tensor in inputs))))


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


def contenders(
    name: str, workload: Workload, copies: list[list[torch.Tensor]], on_gpu: bool, settings: Settings
) -> tuple[Contender, dict[str, Contender]]:
    """Raddle, and its peers."""
    turn = rotation(len(copies))

    def contender(
        function: Callable[..., Any],
        prepare: Callable[..., Sequence[Any]] | None,
        convert: Callable[[torch.Tensor], Any] = lambda tensor: tensor,
    ) -> Contender:
        converted = [(prepare or (lambda *x: x))(*map(convert, inputs)) for inputs in copies]
        return lambda: function(*converted[next(turn)])

    ours = contender(evaluating(workload), workload.prepare, lambda x: rd.from_dlpack(x, constant=True))
    peers = {
        peer: contender(call, workload.prepare_peer)
        for peer, call in torch_peers(name, workload, on_gpu, settings).items()
    }
    if workload.yardstick:
        peers[workload.yardstick.name] = contender(workload.yardstick.call, workload.yardstick.prepare)
    if workload.numpy is not None and not on_gpu:
        peers[NUMPY] = contender(workload.numpy, None, lambda tensor: tensor.numpy())
    return ours, peers


def warm_up(
    name: str, workload: Workload, device: torch.device, dtype: torch.dtype, settings: Settings
) -> None:
    ours, peers = contenders(
        name, workload, [draw_inputs(workload, device, dtype)], device.type == "cuda", settings
    )
    ours()
    with compiled.without_running():
        for peer in peers.values():
            # `measure` reports a peer that fails.
            with contextlib.suppress(Exception):
                peer()
    rd.synchronize()


def measure(
    name: str, workload: Workload, device: torch.device, dtype: torch.dtype, settings: Settings
) -> Result:
    on_gpu = device.type == "cuda"
    if workload.count_flops:
        workload = dataclasses.replace(workload, flops=workload.count_flops())
    copies = input_copies(workload, device, dtype)
    tolerance = workload.tolerance or TOLERANCE[dtype]
    expected = reference(workload, copies[0])
    ours, peers = contenders(name, workload, copies, on_gpu, settings)
    output = torch.from_dlpack(settled(ours))
    amount, unit = rate(workload, [*copies[0], output], on_gpu)
    result = Result(
        name,
        workload.work,
        0,
        {},
        workload.target,
        target_peer=workload.yardstick.name if workload.yardstick else None,
        copy_target=workload.copy_target,
        either_target=not on_gpu and workload.copy_target is not None,
        is_kernel=True,
        amount=amount,
        unit=unit,
        moved_bytes=0 if workload.flops else workload.moved_bytes or bytes_of([*copies[0], output]),
        error=checked_error(sample(workload, output), expected, tolerance),
        peak_bytes=raddle_peak_bytes(ours),
    )
    for peer, call in list(peers.items()):
        try:
            result.peer_errors[peer] = checked_error(sample(workload, first_of(call())), expected, tolerance)
        except Exception as failure:
            result.notes.append(f"{peer} left out ({one_line(failure)[:100]})")
            del peers[peer]
    if output.dtype == torch.float64:
        # The peer that gave the reference has no error to compare with.
        result.peer_errors = {peer: error for peer, error in result.peer_errors.items() if error > 0}

    clock = DeviceClock() if on_gpu else HostClock()
    result.peers = median_seconds({"raddle": ours, **peers}, clock, settings.rounds)
    result.seconds = result.peers.pop("raddle")
    if fastest := result.fastest(peer for peer in peers if peer != NUMPY):
        result.peer_peak_bytes[fastest] = torch_peak_bytes(peers[fastest], device)
    return result
