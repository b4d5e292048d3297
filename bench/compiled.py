"""torch.compile, in a way that lets a row be compiled long before it is timed."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

functions: dict[str, Callable[..., Any]] = {}
may_run = True


class NotRunError(Exception):
    pass


@contextlib.contextmanager
def without_running() -> Iterator[None]:
    """A compiled function raises instead of running, since its first run times its kernels' variants."""
    global may_run
    from torch._inductor import config

    may_run = False
    try:
        # The other cores have rows of their own.
        with config.patch(compile_threads=1):
            yield
    finally:
        may_run = True


def inductor(graph: Any, inputs: Any) -> Callable[..., Any]:
    compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)

    def run(*arguments: Any) -> Any:
        if not may_run:
            raise NotRunError
        return compiled(*arguments)

    return run


def once(row: str, function: Callable[..., Any]) -> Callable[..., Any]:
    if row not in functions:
        # Many rows share their code, and differ in what it closes over.
        torch._dynamo.config.recompile_limit = 256
        functions[row] = torch.compile(function, backend=inductor, dynamic=False, fullgraph=True)
    return functions[row]
