"""What one operation costs the host, on tensors so small that the device has nothing to do."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import raddle as rd
from bench import processes
from bench.measure import checked_error
from bench.results import Result, Settings

SIZE = 16
OPERATIONS = 2000
Loop = Callable[[Any, Any], Any]


def from_python(
    name: str, work: str, ours: Loop, theirs: Loop, device: torch.device, settings: Settings
) -> Result:
    """The clock stops when the device is done. PyTorch runs in inference mode, which is its fastest."""
    x, y = torch.randint(1, 100, (2, SIZE), device=device).float()
    tensors = [rd.copy(rd.from_dlpack(tensor, constant=True)) for tensor in (x, y)]
    checked_error(torch.from_dlpack(ours(*tensors)), theirs(x.double(), y.double()), 0)

    def seconds(loop: Loop, *operands: Any) -> float:
        start = time.perf_counter()
        result = loop(*operands)
        rd.synchronize()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        del result
        return (time.perf_counter() - start) / OPERATIONS

    with torch.inference_mode():
        x, y = x.clone(), y.clone()
        pairs = [(seconds(ours, *tensors), seconds(theirs, x, y)) for _ in range(3 * settings.rounds)]
    our_seconds, their_seconds = map(statistics.median, zip(*pairs, strict=True))
    return Result(
        name, work, our_seconds, {"PyTorch eager": their_seconds}, 3 if device.type == "cuda" else None
    )


def evaluated(name: str, device: torch.device, _: torch.dtype, settings: Settings) -> Result:
    def ours(x: Any, y: Any) -> Any:
        for _ in range(OPERATIONS):
            total = x + y
            rd.eval(total)
        return total

    def theirs(x: Any, y: Any) -> Any:
        for _ in range(OPERATIONS):
            total = x + y
        return total

    return from_python(name, f"x + y on {SIZE} floats, each evaluated", ours, theirs, device, settings)


def streamed(name: str, device: torch.device, _: torch.dtype, settings: Settings) -> Result:
    def chain(x: Any, y: Any) -> Any:
        for _ in range(OPERATIONS):
            x = x + y
        return x

    return from_python(name, f"x = x + y on {SIZE} floats, in a loop", chain, chain, device, settings)


def build_libtorch_peer(output: str) -> None:
    source = Path(__file__).with_name("programs") / "tiny_operation_in_libtorch.cc"
    root = Path(torch.__file__).parent
    command = [os.environ.get("CXX", "c++"), "-O2", "-std=c++20", str(source), "-o", output]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}", f"-I{root}/include"]
    processes.run([*command, f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-ltorch_cpu", "-lc10"])


def from_cpp(name: str, device: torch.device, _: torch.dtype, settings: Settings) -> Result:
    """The peer is `at::add` in inference mode, from the libtorch that comes with the installed PyTorch."""
    with tempfile.TemporaryDirectory() as folder:
        programs = [str(processes.program("tiny_operation", settings)), f"{folder}/peer"]
        build_libtorch_peer(programs[1])
        pairs = [
            [processes.printed_seconds([path]) for path in programs] for _ in range(min(settings.rounds, 3))
        ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return Result(name, f"x + y on {SIZE} floats, each evaluated", ours, {"libtorch": theirs}, 2)
