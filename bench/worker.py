"""The process that measures. It is replaced after a failure, which may have left its device unusable."""

import ctypes
import faulthandler
import gc
import platform

import numpy as np
import torch

import raddle as rd
from bench import first_call, kernels, other_gpus
from bench.families import family_workloads
from bench.results import Result, Settings
from bench.workloads import Workload, workloads


def keep_freed_memory() -> None:
    """Makes glibc a caching allocator. Otherwise a CPU peer pays page faults for every large output."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(most_mappings, 0)


def torch_has_device() -> bool:
    return rd.default_device().runtime_name in ("cpu", "cuda")


def prepare(settings: Settings) -> tuple[torch.device, torch.dtype]:
    if settings.device:
        rd.set_default_device(settings.device)
    if rd.default_device() not in rd.devices():
        raise ValueError(
            f"{rd.default_device()} has no peers. Choose one of {', '.join(map(str, rd.devices()))}."
        )
    torch.set_grad_enabled(False)
    if not torch_has_device():
        return torch.device("cpu"), torch.bfloat16
    device = torch.device(rd.default_device().name)
    torch.set_num_threads(rd.threads())
    if device.type == "cuda":
        torch.cuda.set_device(device)
        return device, torch.bfloat16
    keep_freed_memory()
    return device, torch.float32


def kernel_rows(device: torch.device) -> dict[str, Workload]:
    return workloads(device.type == "cuda") | family_workloads(device.type == "cuda")


def describe(settings: Settings) -> tuple[dict[str, str], list[str]]:
    """The machine, and the rows' names."""
    device, dtype = prepare(settings)
    info = rd.default_device().info()
    machine = {
        "device": f"{rd.default_device()} ({info.description}; {info.compiler})",
        "dtype": str(dtype).removeprefix("torch."),
        "threads": str(rd.threads()),
        "raddle": rd.__version__,
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    if not torch_has_device():
        return machine | {"dtype": "bfloat16, and float16 for matmul and prefill"}, list(other_gpus.rows())
    return machine, [*kernel_rows(device), "first_call", "decode"]


def run_row(name: str, settings: Settings) -> Result:
    faulthandler.dump_traceback_later(settings.timeout, exit=True)
    try:
        device, dtype = prepare(settings)
        if not torch_has_device():
            return other_gpus.measure(name, settings)
        if name == "first_call":
            return first_call.measure(name, device, dtype, settings)
        if name == "decode":
            from bench import decode  # transformers takes seconds to import.

            return decode.measure(name, device, dtype, settings)
        with kernels.on_raddles_stream(device):
            return kernels.measure_with_ceiling(name, kernel_rows(device)[name], device, dtype, settings)
    finally:
        faulthandler.cancel_dump_traceback_later()
        gc.collect()
