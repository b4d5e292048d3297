"""Operands, comparisons and sampling for the conformance suite."""

import contextlib
import functools
import gc
import itertools
import os
import random
import subprocess
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import raddle as rd

full = False  # Set from --full before any test module is imported.
programs = range(0)  # And from --programs.

FLOATS = [rd.float32, rd.float16, rd.bfloat16, rd.float64]
SIGNED = [rd.int32, rd.int64, rd.int8, rd.int16]
INTEGERS = [*SIGNED, rd.uint8, rd.uint16, rd.uint32, rd.uint64]
NUMBERS = FLOATS + INTEGERS
DTYPES = [*NUMBERS, rd.bool]
# The lists above leave these out.
FLOAT8S = [rd.float8_e4m3fn, rd.float8_e5m2]
COMPLEXES = [rd.complex64, rd.complex128]
ALL_DTYPES = DTYPES + FLOAT8S + COMPLEXES
PART_OF = {rd.complex64: rd.float32, rd.complex128: rd.float64}
VIEWS = ["contiguous", "transposed", "sliced", "flipped", "broadcast", "misaligned"]
EPSILON = {rd.float16: 2.0**-10, rd.bfloat16: 2.0**-7, rd.float32: 2.0**-23, rd.float64: 2.0**-52}
EPSILON |= {rd.float8_e4m3fn: 2.0**-3, rd.float8_e5m2: 2.0**-2}
EPSILON |= {dtype: EPSILON[part] for dtype, part in PART_OF.items()}


def device_names():
    """The devices under test."""
    chosen = [name.strip() for name in os.environ.get("RADDLE_TEST_DEVICES", "").split(",") if name.strip()]
    return [device.name for device in map(rd.Device, chosen or [*rd.devices(), "interpreter"])]


def label(value):
    if isinstance(value, tuple) and all(isinstance(size, int) for size in value):
        return "x".join(map(str, value)) or "scalar"
    return str(value).replace(" ", "")


def combinations(each=1, limit=None, *, on_software=None, **axes):
    """Parametrizes over every value of the first axis, each with a sample of the other axes' product.

    `--full` takes the whole product, or `limit` entries of it. The sample is the same in every process.

    Without `--full`, a software GPU gets one entry for each value of the first axis, or for the first
    `on_software` of them.
    """
    first, *others = axes.values()
    rest = list(itertools.product(*others))
    count = (limit or len(rest)) if full else each
    rows = []
    for position, value in enumerate(first):
        is_early = on_software is None or position < on_software
        sample = random.Random(f"{list(axes)} {value}").sample(rest, len(rest))
        # The entry that every device runs must not need a dtype that some lack.
        portable = next(
            i for i, row in enumerate(sample) if not any(x is rd.float64 or x is rd.complex128 for x in row)
        )
        sample.insert(0, sample.pop(portable))
        for i, row in enumerate(sample[:count]):
            marks = [] if i == 0 and is_early else [pytest.mark.full_on_software]
            rows.append(pytest.param(value, *row, marks=marks, id="-".join(map(label, (value, *row)))))
    return pytest.mark.parametrize(list(axes), rows)


def only_first_on_software(values, count=1):
    """Parameters of which a software GPU gets the first `count`, unless with `--full`."""
    later = [pytest.mark.full_on_software]
    return [pytest.param(value, marks=later if i >= count else []) for i, value in enumerate(values)]


def is_simulated(device):
    return device.runtime_name in ("interpreter", "lockstep")


@functools.cache
def is_software(device):
    """A GPU driver that runs on the CPU, where each new kernel costs a slow compile."""
    info = device.info()
    return (info.software and not is_simulated(device)) or info.description == "Stand-in GPU"


def may_flush_subnormals(device):
    """These APIs let a driver treat subnormal numbers as zero."""
    return device.runtime_name in ("vulkan", "webgpu", "metal")


def sized(device, *, simulated, cpu, gpu=None, software=None):
    """The size that suits the device's speed. A software GPU gets the CPU's with `--full`."""
    if is_simulated(device):
        return simulated
    if is_software(device):
        return cpu if full else software or simulated
    return cpu if gpu is None or device.runtime_name == "cpu" else gpu


@contextlib.contextmanager
def fusion(enabled):
    before = rd.fusion_enabled()
    try:
        rd.set_fusion(enabled)
    except ValueError as error:
        pytest.skip(str(error))
    try:
        yield
    finally:
        rd.set_fusion(before)


def numpy_dtype(dtype):
    return np.dtype(getattr(ml_dtypes, dtype.name) if dtype in (rd.bfloat16, *FLOAT8S) else dtype.name)


def rounded(values, dtype):
    """`values` as `dtype` holds them; floats come back as float64, and complex numbers as complex128."""
    with np.errstate(all="ignore"):
        stored = np.asarray(values).astype(numpy_dtype(dtype))
        if dtype in COMPLEXES:
            return stored.astype(np.complex128)
        return stored.astype(np.float64) if dtype in FLOATS + FLOAT8S else stored


def draw(rng, shape, dtype, low=None, high=None):
    if dtype in COMPLEXES:
        real, imag = draw(rng, (2, *shape), PART_OF[dtype], low, high)
        return np.asarray(real + 1j * imag)
    if dtype in FLOATS + FLOAT8S:
        values = rng.standard_normal(shape) if low is None else rng.uniform(low, high, shape)
        return rounded(values, dtype)
    if dtype == rd.bool:
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(dtype.name)
    low, high = (limits.min, limits.max) if low is None else (max(int(low), limits.min), int(high))
    return np.asarray(rng.integers(low, high, shape, dtype=dtype.name, endpoint=True))


def place(values, dtype, view="contiguous"):
    """A tensor of `values`, laid out as `view` says. What lies between its elements is poison."""
    values = np.asarray(values).astype(numpy_dtype(dtype))
    poison = np.nan if dtype in FLOATS + FLOAT8S + COMPLEXES else 77
    if view == "transposed":
        return rd.permute_dims(rd.asarray(values.T), tuple(reversed(range(values.ndim))))
    if view == "flipped":
        return rd.flip(rd.asarray(np.flip(values)))
    if view == "sliced" and values.ndim > 0:
        *leading, last = values.shape
        padded = np.full([size + 1 for size in leading] + [2 * last + 3], poison, values.dtype)
        window = (*[slice(1, None)] * len(leading), slice(1, 2 * last + 1, 2))
        padded[window] = values
        return rd.asarray(padded)[window]
    if view == "misaligned":
        padded = np.full(values.size + 2, poison, values.dtype)
        padded[1:-1] = values.ravel()
        return rd.reshape(rd.asarray(padded)[1:-1], values.shape)
    return rd.asarray(values)


def operand(rng, shape, dtype, view="contiguous", low=None, high=None):
    """A random tensor, and its values for the reference."""
    if view == "broadcast" and shape:
        axis = rng.integers(len(shape))
        values = draw(rng, (*shape[:axis], 1, *shape[axis + 1 :]), dtype, low, high)
        return rd.broadcast_to(place(values, dtype), shape), np.broadcast_to(values, shape).copy()
    values = draw(rng, shape, dtype, low, high)
    return place(values, dtype, view), values


def check(tensor, expected, dtype=None, *, ulps=0, scale=0.0):
    """Compares shape, dtype and values. NaN equals only NaN.

    A float may be off by `ulps` roundings of the expected value plus as many of `scale`, the size of the
    terms that were summed to make it. 16-bit floats are worked out in float32, so they get at most 4,
    and 8-bit ones 1. A complex number's error is measured against its magnitude.
    """
    __tracebackhide__ = True
    dtype = dtype or tensor.dtype
    assert (tensor.shape, tensor.dtype) == (np.shape(expected), dtype)
    actual = np.asarray(tensor)
    if dtype not in EPSILON:
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = rounded(actual, dtype), rounded(expected, dtype)
    tolerance = min(ulps, {1: 1, 2: 4}.get(dtype.itemsize, ulps)) * EPSILON[dtype]
    limits = ml_dtypes.finfo(numpy_dtype(PART_OF.get(dtype, dtype)))
    smallest = float(limits.smallest_subnormal) * min(ulps, 4)
    if (
        ulps
        and dtype in (rd.float32, rd.bfloat16, rd.float64, rd.complex64)
        and may_flush_subnormals(tensor.device)
    ):
        smallest += float(limits.smallest_normal)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale + smallest)


def counted(name, work):
    """How far `work()` moves a counter."""
    rd.synchronize()
    before = rd.stats()[name]
    work()
    rd.synchronize()
    return rd.stats()[name] - before


def kernels_for(build):
    """The kernels that `build()`'s result takes once tuning, which launches trials, is over."""
    for _ in range(20):
        if counted("tuning_trials", lambda: rd.eval(build())) == 0:
            break
    return counted("kernels_launched", lambda: rd.eval(build()))


def extra_peak_bytes(work):
    gc.collect()
    rd.synchronize()
    rd.reset_peak_memory()
    return counted("bytes_peak", work)


def run_python(source, **variables):
    """Runs `source` in a new process that has imported raddle as rd, and returns what it prints."""
    path = os.pathsep.join([str(Path(rd.__file__).parent.parent), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path} | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", "import raddle as rd\n" + textwrap.dedent(source)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout.strip()
