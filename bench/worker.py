"""The process that measures. It is replaced after a failure, which may have left its device unusable."""

import contextlib
import ctypes
import faulthandler
import functools
import gc
import importlib
import platform
from collections.abc import Callable, Iterator

import numpy as np
import torch

import raddle as rd
from bench import first_call, kernels, other_gpus, overheads
from bench.families import family_workloads
from bench.measure import dtype_name
from bench.results import Result, Settings
from bench.workloads import COPY, LLAMA_CPP_ROWS, Workload, workloads

Row = Callable[[str, torch.device, torch.dtype, Settings], Result]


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


@functools.cache
def kernel_rows(device: torch.device) -> dict[str, Workload]:
    rows = workloads(device.type == "cuda") | family_workloads(device.type == "cuda")
    # Otherwise each collection would walk all of PyTorch's objects.
    gc.freeze()
    return rows


def describe(settings: Settings) -> tuple[dict[str, str], list[str], list[str]]:
    """The machine, the names of the kernel rows, and those of the other rows."""
    device, dtype = prepare(settings)
    info = rd.default_device().info()
    machine = {
        "device": f"{rd.default_device()} ({info.description}; {info.compiler})",
        "dtype": dtype_name(dtype),
        "threads": str(rd.threads()),
        "raddle": rd.__version__,
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    if not torch_has_device():
        return (
            machine | {"dtype": "bfloat16, and float16 for matmul and prefill"},
            [],
            list(other_gpus.rows()),
        )
    return machine, list(kernel_rows(device)), list(other_rows(device))


def model_row(module: str, function: str) -> Row:
    def measure(name: str, device: torch.device, dtype: torch.dtype, settings: Settings) -> Result:
        # These modules need transformers, which takes seconds to import.
        row: Row = getattr(importlib.import_module(f"bench.{module}"), function)
        return row(name, device, dtype, settings)

    return measure


def other_rows(device: torch.device) -> dict[str, Row]:
    rows: dict[str, Row] = {"overhead_python": overheads.evaluated, "overhead_stream": overheads.streamed}
    if device.type == "cpu":
        rows["overhead_cpp"] = overheads.from_cpp
        rows |= dict.fromkeys(LLAMA_CPP_ROWS, model_row("llama_cpp", "measure"))
    return rows | {
        "first_call": first_call.measure,
        "first_token": model_row("decode", "measure_first_token"),
        "decode": model_row("decode", "measure"),
    }


@contextlib.contextmanager
def one_task(settings: Settings) -> Iterator[tuple[torch.device, torch.dtype]]:
    """Ends the process if the task takes too long. Afterwards, leaves the device's memory to the others."""
    faulthandler.dump_traceback_later(settings.timeout, exit=True)
    try:
        yield prepare(settings)
        gc.collect()
        torch.cuda.empty_cache()
        rd.trim()
    finally:
        faulthandler.cancel_dump_traceback_later()


def copy_rate(settings: Settings) -> float:
    """In bytes a second, of whichever library copies fastest. 0 on a device that PyTorch does not have."""
    with one_task(settings) as (device, dtype):
        if not torch_has_device():
            return 0
        with kernels.on_raddles_stream(device):
            copy = kernels.measure("copy", COPY, device, dtype, settings)
        return copy.moved_bytes / min(copy.seconds, *copy.peers.values())


def warm_up(name: str, cache: str, settings: Settings) -> None:
    """Leaves the row's kernels compiled in this process.

    Trials on a shared device are worthless. Their results stay with a stream and a cache folder that
    nothing is timed on.
    """
    kept_cache = rd.cache_dir()
    rd.set_cache_dir(cache)
    with one_task(settings) as (device, dtype), rd.Stream(), kernels.on_raddles_stream(device):
        kernels.warm_up(name, kernel_rows(device)[name], device, dtype, settings)
    rd.set_cache_dir(kept_cache)
    gc.freeze()


def run_row(name: str, settings: Settings) -> Result:
    with one_task(settings) as (device, dtype):
        if not torch_has_device():
            return other_gpus.measure(name, settings)
        if name in other_rows(device):
            return other_rows(device)[name](name, device, dtype, settings)
        with kernels.on_raddles_stream(device):
            return kernels.measure(name, kernel_rows(device)[name], device, dtype, settings)
