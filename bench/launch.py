"""The processes that measure. Only they import PyTorch, which takes seconds."""

import contextlib
import multiprocessing
import os
import queue
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from bench.results import Settings

# For each value of RADDLE_CPU_ISA, what holds MKL, oneDNN, PyTorch's own loops and OpenBLAS to the same.
PEER_LIMITS = {
    "avx2": {
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "OPENBLAS_CORETYPE": "Haswell",
    },
    "avx512": {"MKL_ENABLE_INSTRUCTIONS": "AVX512_E3", "ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"},
}


def limit_peers() -> None:
    """Gives the CPU's peers Raddle's instruction set and threads. They read these as they are loaded."""
    os.environ.update(PEER_LIMITS.get(os.environ.get("RADDLE_CPU_ISA", ""), {}))
    if threads := os.environ.get("RADDLE_THREADS"):
        os.environ["OPENBLAS_NUM_THREADS"] = threads


def call(function: str, *arguments: Any) -> Any:
    from bench import worker

    return getattr(worker, function)(*arguments)


class Workers:
    """A row is timed by the process that has warmed it up, and otherwise by the main one."""

    def __init__(self, settings: Settings, jobs: int) -> None:
        self.settings, self.jobs = settings, jobs
        self.context = multiprocessing.get_context("forkserver" if jobs else "spawn")
        # Keeps quiet the profiler that counts PyTorch's memory on the CPU.
        os.environ.setdefault("KINETO_LOG_LEVEL", "10")
        if jobs:
            # The server imports once for all, and must not start CUDA as it does.
            os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
            compiler = ["torch._inductor.compile_fx"] if settings.compile else []
            multiprocessing.set_forkserver_preload(["bench.worker", *compiler])
        self.main = self.start()
        self.warmed: dict[str, ProcessPoolExecutor] = {}
        self.helpers: list[ProcessPoolExecutor] = []

    def start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self.context)

    def ask(self, function: str, *arguments: Any, row: str = "") -> Any:
        """Calls a function of `bench.worker`, with the settings last."""
        process = self.warmed.pop(row, self.main)
        try:
            return process.submit(call, function, *arguments, self.settings).result()
        except Exception:
            # A failure may have left the process's device unusable.
            self.warmed = {name: other for name, other in self.warmed.items() if other is not process}
            process.shutdown()
            if process is self.main:
                self.main = self.start()
            raise

    def end_helpers(self) -> None:
        """Ends all but the main process."""
        with ThreadPoolExecutor(max(self.jobs, 1)) as threads:
            list(threads.map(ProcessPoolExecutor.shutdown, self.helpers))
        self.helpers, self.warmed = [], {}

    def warm_up(self, names: list[str]) -> None:
        """Compiles the rows side by side, and returns once every process is idle."""
        waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
        for name in names:
            waiting.put(name)

        def serve(cache: str) -> None:
            process = self.start()
            done = []
            with contextlib.suppress(queue.Empty):
                while True:
                    name = waiting.get_nowait()
                    try:
                        process.submit(call, "warm_up", name, cache, self.settings).result()
                        done.append(name)
                    except Exception:
                        # The main process takes these rows, and reports the failure if it comes again.
                        process.shutdown()
                        process, done = self.start(), []
            self.warmed.update(dict.fromkeys(done, process))
            self.helpers.append(process)

        with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(self.jobs) as threads:
            list(threads.map(serve, [cache] * self.jobs))
