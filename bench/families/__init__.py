"""A module for each family of operations, whose `workloads(on_gpu)` gives its rows."""

import importlib
import pkgutil

from bench.workloads import Workload

TARGET = 0.7


def family_workloads(on_gpu: bool) -> dict[str, Workload]:
    rows: dict[str, Workload] = {}
    for module in pkgutil.iter_modules(__path__):
        rows |= importlib.import_module(f"{__name__}.{module.name}").workloads(on_gpu)
    return rows
