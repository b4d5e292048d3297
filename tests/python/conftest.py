"""The conformance suite's devices and switches.

RADDLE_TEST_DEVICES (comma-separated) chooses the devices; by default they are every real one and the
interpreter. `--full` runs whole matrices instead of samples, and the huge tensors.
"""

import gc
import os
import shutil
import tempfile
import zlib

import numpy as np
import pytest

import raddle as rd
import support
from operation_log import OperationLog


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every combination, and the huge tensors")
    parser.addoption("--programs", metavar="FIRST:STOP", default="0:0", help="seeds for random programs")
    parser.addoption("--log-operations", metavar="FILE", help="append what the passing tests ran")


def pytest_configure(config):
    support.full = config.getoption("--full")
    support.programs = range(*map(int, config.getoption("--programs").split(":")))
    if log := config.getoption("--log-operations"):
        config.pluginmanager.register(OperationLog(log))
    try:
        support.device_names()
    except (RuntimeError, ValueError) as error:
        raise pytest.UsageError(f"RADDLE_TEST_DEVICES: {error}") from None
    if not os.environ.get("RADDLE_CACHE_DIR"):
        # Workers and child processes inherit the variable, and so share the folder.
        folder = os.environ["RADDLE_CACHE_DIR"] = tempfile.mkdtemp(prefix="raddle-test-")
        rd.set_cache_dir(folder)
        config.add_cleanup(lambda: (rd.set_cache_dir(""), shutil.rmtree(folder, ignore_errors=True)))


def applies(item):
    """Whether a test belongs to this tier, and to its device. test_devices.py checks what devices refuse."""
    if item.get_closest_marker("full") and not support.full:
        return False
    if "device" not in item.fixturenames:
        return True
    parameters = item.callspec.params
    if not isinstance(parameters["device"], str):  # It applies to none of the devices under test.
        return False
    device = rd.Device(parameters["device"])
    if item.get_closest_marker("full_on_software") and not support.full and support.is_software(device):
        return False
    if item.get_closest_marker("never_on_software") and support.is_software(device):
        return False
    if item.get_closest_marker("needs_addresses") and not device.info().has_addresses:
        return False
    return all(device.supports(value) for value in parameters.values() if isinstance(value, rd.DType))


# First, so that `-m` sees the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    kept, dropped = [], []
    for item in items:
        if "device" in item.fixturenames:
            item.add_marker("per_device")
        (kept if applies(item) else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_collection_finish():
    # PyTorch's and transformers' objects would make every later collection slow.
    gc.freeze()


def pytest_report_header():
    devices = ", ".join(support.device_names())
    return f"raddle {rd.__version__}: devices {devices}; CPU JIT {rd.cpu_jit_enabled()}"


def pytest_generate_tests(metafunc):
    chosen_by_test = any("device" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not chosen_by_test:
        metafunc.parametrize("device", support.device_names(), indirect=True)


def use_default_device(name):
    before = rd.default_device()
    rd.set_default_device(name)
    yield rd.default_device()
    rd.set_default_device(before)


@pytest.fixture
def device(request):
    """Each chosen device in turn, as the default device."""
    yield from use_default_device(request.param)


@pytest.fixture
def cpu():
    """The CPU as the default device, for what does not depend on the runtime."""
    yield from use_default_device("cpu")


@pytest.fixture(params=support.only_first_on_software([True, False]), ids=["fused", "unfused"])
def fusion(request):
    with support.fusion(request.param):
        yield request.param


@pytest.fixture
def fused():
    with support.fusion(True):
        yield


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that a test sees the same data alone and among others."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def torch_device(device):
    """Where PyTorch keeps memory that `device` can borrow. On a GPU, both use one stream."""
    import torch

    if device.runtime_name not in ("cuda", "hip"):
        yield torch.device("cpu")
        return
    stream = torch.cuda.Stream(device.index)
    with torch.cuda.stream(stream), rd.Stream.adopt(device, stream.cuda_stream):
        yield torch.device("cuda", device.index)
        rd.synchronize()
