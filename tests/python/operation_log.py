"""Notes which operations the passing tests ran, with which dtypes and on which runtimes.

scripts/support_table.py turns the logs into docs/support.md.
"""

import types
from pathlib import Path

import pytest

import raddle as rd

# These take tensors, but compute nothing.
NOT_OPERATIONS = {"eval", "eval_into", "borrow", "export_memory", "from_dlpack", "load", "explain"}


class Watched:
    """Stands for one public function."""

    def __init__(self, name, function, calls):
        self._name, self.__wrapped__, self._calls = name, function, calls
        self.__doc__ = function.__doc__

    def __getattr__(self, name):
        return getattr(self.__wrapped__, name)

    def __call__(self, *arguments, **keywords):
        result = self.__wrapped__(*arguments, **keywords)
        given, made = tensors_in(arguments), tensors_in([result])
        if made:
            subject = subject_of(self._name, given or made)
            self._calls.add(f"{self._name} {subject.dtype.name} {made[0].device.runtime_name}\n")
        return result


def tensors_in(values):
    flat = [x for value in values for x in (value if isinstance(value, list | tuple) else [value])]
    return [x for x in flat if isinstance(x, rd.Tensor)]


def subject_of(name, tensors):
    """The tensor whose dtype the call stands for: the first, unless that only selects from the others."""
    selects = name in ("where", "nn.embedding", "nn.embedding_bag")
    return tensors[1] if selects and len(tensors) > 1 else tensors[0]


def watch(module, calls):
    prefix = (module.__name__ + ".").removeprefix("raddle.")
    for name, value in list(vars(module).items()):
        if name.startswith("_") or name in NOT_OPERATIONS or isinstance(value, type):
            continue
        if isinstance(value, types.ModuleType):
            if value.__name__ == f"{module.__name__}.{name}":
                watch(value, calls)
        elif callable(value):
            setattr(module, name, Watched(prefix + name, value, calls))


class OperationLog:
    def __init__(self, path):
        self.path, self.calls, self.passed = Path(path), set(), set()
        watch(rd, self.calls)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        self.calls.clear()
        result = yield
        if "device" in item.fixturenames:
            self.passed |= self.calls
        return result

    def pytest_sessionfinish(self):
        # Workers share the file, so each appends all of its lines at once.
        with self.path.open("ab", buffering=0) as file:
            file.write("".join(sorted(self.passed)).encode())
