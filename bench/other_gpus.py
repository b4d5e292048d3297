"""The rows for Vulkan, WebGPU, HIP and Metal. Their peer is Raddle's CUDA path, or for matmul cuBLAS."""

from collections.abc import Callable
from typing import Any

import torch

import raddle as rd
from bench import kernels
from bench.measure import TOLERANCE, Contender, HostClock, checked_error, median_seconds, rotation
from bench.results import Result, Settings
from bench.workloads import Workload, workloads

MEMORY_BOUND_TARGETS = {"vulkan": 0.85, "webgpu": 0.7}
MATMUL_TARGETS = {"vulkan": 0.45}


def rows() -> dict[str, Workload]:
    return {name: row for name, row in workloads(on_gpu=True).items() if name != "matmul_ragged"}


class SubmissionClock(HostClock):
    """Two runtimes share no device clock, so the host times a run of calls and the wait for them."""

    def wait(self) -> None:
        rd.synchronize()
        if torch.cuda.is_available():
            torch.cuda.synchronize()


def measure(name: str, settings: Settings) -> Result:
    workload, device = rows()[name], rd.default_device()
    has_cuda = torch.cuda.is_available()
    dtype = torch.float16 if workload.flops else torch.bfloat16
    copies = kernels.input_copies(workload, torch.device("cuda" if has_cuda else "cpu"), dtype)
    expected = kernels.reference(workload, copies[0])
    turn = rotation(len(copies))

    def contender(function: Callable[..., Any], convert: Callable[[torch.Tensor], Any]) -> Contender:
        converted = [[convert(tensor) for tensor in inputs] for inputs in copies]
        return lambda: function(*converted[next(turn)])

    def raddle_on(target: rd.Device) -> tuple[Contender, torch.Tensor, float]:
        call = contender(
            kernels.evaluating(workload),
            lambda tensor: rd.from_dlpack(tensor, constant=True).to_device(target),
        )
        output = torch.from_dlpack(kernels.settled(call).to_device("cpu"))
        return call, output, checked_error(kernels.sample(workload, output), expected, TOLERANCE[dtype])

    ours, output, error = raddle_on(device)
    contenders = {"raddle": ours}
    is_matmul = workload.flops > 0 and not workload.attention
    if has_cuda and is_matmul:
        contenders["cuBLAS"] = contender(workload.eager, lambda tensor: tensor)
    elif has_cuda:
        contenders["Raddle on CUDA"] = raddle_on(rd.Device("cuda:0"))[0]
    seconds = median_seconds(contenders, SubmissionClock(), settings.rounds)
    targets = MATMUL_TARGETS if is_matmul else {} if workload.attention else MEMORY_BOUND_TARGETS
    amount, unit = kernels.rate(workload, [*copies[0], output], on_gpu=True)
    return Result(
        name,
        workload.work,
        seconds.pop("raddle"),
        seconds,
        targets.get(device.runtime_name),
        is_kernel=True,
        amount=amount,
        unit=unit,
        error=error,
    )
