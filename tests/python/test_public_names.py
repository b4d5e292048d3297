"""A public name is a promise: the lists in data only ever grow."""

import inspect
import subprocess
from pathlib import Path

import pytest

import raddle as rd
from test_c_example import LIBRARIES

DATA = Path(__file__).with_name("data")


def python_names(holder=rd, prefix="raddle"):
    for name, value in vars(holder).items():
        is_special = name.startswith("__") and name.endswith("__") and type(value).__name__ == "nb_method"
        if name.startswith("_") and not is_special:
            continue
        yield f"{prefix}.{name}"
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
        if (inspect.ismodule(value) or inspect.isclass(value)) and home.startswith("raddle"):
            yield from python_names(value, f"{prefix}.{name}")


def c_symbols():
    table = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARIES / "libraddle_c.so"], text=True)
    return [line.split()[-1].split("@")[0] for line in table.splitlines() if " A " not in line]


@pytest.mark.parametrize("names", [python_names, c_symbols])
def test_none_has_gone_and_each_new_one_is_listed(names):
    if names is c_symbols and not (LIBRARIES / "libraddle_c.so").exists():
        pytest.skip("libraddle_c.so was not found")
    listed, present = set((DATA / f"{names.__name__}.txt").read_text().split()), set(names())
    assert not listed - present, "programs may use these, so they have to stay"
    assert not present - listed, f"add these to {names.__name__}.txt, or make them private"
