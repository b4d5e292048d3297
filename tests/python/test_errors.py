"""Bad arguments raise at the call, with the operation's name and what was given."""

import copy

import pytest

import raddle as rd
from support import check, run_python


def ones(*shape):
    return rd.ones(shape)


def indices(*shape):
    return rd.zeros(shape, rd.int32)


def assign(x, key, value):
    x[key] = value


# The call, the error, and what its message holds, the first at its start.
CASES = [
    ("ones(2, 3) + ones(4)", ValueError, "add", "[2, 3]", "[4]"),
    ("ones(32, 128) @ ones(64, 10)", ValueError, "matmul", "[32, 128]", "[64, 10]"),
    ("ones(4, 8) @ ones(5, 8)", ValueError, "matmul", "transpose"),
    ("ones(2, 3, 3) @ ones(4, 3, 3)", ValueError, "matmul", "[2, 3, 3]"),
    ("ones() @ ones(3)", ValueError, "matmul"),
    ("ones(3) @ 2", ValueError, "matmul"),
    ("ones(2) & ones(2)", TypeError, "bitwise_and", "float32"),
    ("~ones(2)", TypeError, "bitwise_invert", "float32"),
    ("rd.ones(1, rd.uint64) + rd.ones(1, rd.int8)", TypeError, "", "uint64", "int8"),
    ("rd.where(ones(2) > 0, ones(3), 0)", ValueError, "where", "[2]", "[3]"),
    ("rd.sum(ones(2, 3), 2)", IndexError, "sum", "2"),
    ("rd.sum(ones(2, 3), (0, -2))", ValueError, "sum"),
    ("rd.mean(ones(2, 3), 2**32)", IndexError, "mean"),
    ("rd.argmax(ones(2), -2)", IndexError, "argmax"),
    ("rd.reshape(ones(2, 3), (4, 2))", ValueError, "reshape", "[2, 3]", "[4, 2]"),
    ("rd.reshape(ones(4), (-1, -1))", ValueError, "reshape"),
    ("rd.reshape(ones(0), (0, -1))", ValueError, "reshape"),
    ("rd.permute_dims(ones(2, 3), (0, 0))", ValueError, "permute_dims"),
    ("rd.permute_dims(ones(2, 3), (0,))", ValueError, "permute_dims"),
    ("rd.moveaxis(ones(2, 3), 0, 2)", IndexError, "moveaxis"),
    ("rd.broadcast_to(ones(2, 3), (3, 3))", ValueError, "broadcast_to", "[2, 3]", "[3, 3]"),
    ("rd.squeeze(ones(2, 3), 0)", ValueError, "squeeze", "[2, 3]"),
    ("rd.expand_dims(ones(2), 3)", IndexError, "expand_dims"),
    ("ones(3).mT", ValueError, "matrix_transpose", "[3]"),
    ("ones(3).T", ValueError, "T", "[3]"),
    ("rd.concat([])", ValueError, "concat"),
    ("rd.concat([ones(2, 3), ones(2, 4)])", ValueError, "concat", "[2, 3]", "[2, 4]"),
    ("rd.stack([ones(2), ones(3)])", ValueError, "stack", "[2]", "[3]"),
    ("assign(ones(4), slice(2), ones(3))", ValueError, "write_slice", "[3]", "[2]"),
    ("rd.take(ones(3), ones(1))", TypeError, "take", "float32"),
    ("rd.take_along_axis(ones(2, 3), indices(2))", ValueError, "take_along_axis"),
    ("rd.zeros((2, -1))", ValueError, "zeros", "[2, -1]"),
    ("rd.zeros((2**40, 2**40))", (ValueError, MemoryError), "zeros"),
    ("rd.broadcast_to(ones(1), (2**40, 2**40))", (ValueError, MemoryError), "broadcast_to"),
    ("rd.arange(0, 5, 0)", ValueError, "arange", "step"),
    ("rd.arange(rd.inf)", ValueError, "arange"),
    ("rd.linspace(0, 1, -1)", ValueError, "linspace"),
    ("rd.tril(ones(3))", ValueError, "tril"),
    ("rd.random.normal(3, rd.int32)", TypeError, "", "normal", "int32"),
    ("rd.nn.softmax(ones(3), 1)", IndexError, "softmax"),
    ("rd.nn.gelu(ones(3), 'fast')", ValueError, "gelu", "tanh"),
    ("rd.nn.rms_norm(ones(2, 3), ones(4))", ValueError, "rms_norm", "[2, 3]", "[4]"),
    ("rd.nn.layer_norm(ones(2, 3), None, ones(4))", ValueError, "layer_norm", "[4]"),
    ("rd.nn.linear(ones(2, 3), ones(3, 4))", ValueError, "linear", "[2, 3]", "[3, 4]"),
    ("rd.nn.embedding(ones(2), ones(3, 4))", TypeError, "embedding", "float32"),
    ("rd.nn.rope(ones(2, 3))", ValueError, "rope", "[2, 3]"),
    ("rd.nn.attention(ones(2, 4), ones(2, 4), ones(2, 4))", ValueError, "attention", "[2, 4]"),
    ("rd.nn.attention(ones(1, 3, 2, 4), *[ones(1, 2, 2, 4)] * 2)", ValueError, "attention", "heads"),
    ("rd.nn.attention(ones(1, 1, 2, 4), *[ones(1, 1, 2, 8)] * 2)", ValueError, "attention", "[1, 1, 2, 8]"),
    ("rd.nn.attention(*[ones(1, 1, 2, 4)] * 3, mask=ones(3, 3) > 0)", ValueError, "attention", "[3, 3]"),
    ("rd.nn.KeyValueCache((2, 3))", ValueError, "KeyValueCache", "[2, 3]"),
    ("rd.nn.KeyValueCache((1, 1, 4, 2)).truncate(1)", ValueError, "", "truncate"),
    ("rd.eval([ones(1)])", TypeError, "eval", "list"),
    ("rd.Device('abacus')", ValueError, "", "abacus", "cpu"),
    ("rd.ones(1, device='cuda:99')", RuntimeError, "cuda"),
    ("rd.load('no-such-file.safetensors')", OSError, "", "no-such-file.safetensors"),
    ("rd.set_threads(-1)", ValueError, "set_threads"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
@pytest.mark.usefixtures("device")
def test_error(case):
    call, error, operation, *details = case
    with pytest.raises(error) as raised:
        eval(call)
    message = str(raised.value)
    assert message.startswith(operation)
    assert "\n" not in message
    assert [detail for detail in details if detail not in message] == []


def test_a_size_does_not_pass_for_a_dtype():
    with pytest.raises(TypeError):
        rd.zeros(2, 3)


def test_mixing_devices(device):
    other = rd.ones((2, 2), device="interpreter" if device.name == "cpu" else "cpu")
    x = ones(2, 2)
    for mix in (rd.add, rd.matmul, lambda a, b: rd.concat([a, b]), lambda a, b: assign(a, ..., b)):
        with pytest.raises(ValueError, match="to_device") as raised:
            mix(x, other)
        assert device.name in str(raised.value)


@pytest.mark.usefixtures("device")
def test_a_tensor_too_large_for_the_device():
    small = rd.arange(3) + 1
    with pytest.raises(MemoryError):
        rd.eval(rd.arange(2**50) + 1)
    check(small, [1, 2, 3])


def test_devices_and_runtimes(device):
    assert rd.devices()[0] == rd.Device.cpu() == rd.Device("cpu")
    assert rd.Device.best() in rd.devices()
    assert {rd.Device(), rd.Device(device.name), rd.ones(1).device, copy.deepcopy(device)} == {device}
    assert device.info().description
    assert device.info().compute_units > 0
    working = {status.name for status in rd.runtimes() if status.available}
    assert working == {each.runtime_name for each in rd.devices()}
    assert all(status.reason for status in rd.runtimes() if not status.available)


def test_the_environment_and_the_setters(tmp_path):
    source = """
        def show():
            print(rd.default_device(), rd.fusion_enabled(), rd.autotune_enabled(), end=" ")
            print(rd.threads(), rd.cache_dir())
        show()
        rd.set_default_device("cpu"), rd.set_threads(2), rd.set_cache_dir("elsewhere")
        show()
        print(rd.cpu_jit_enabled(), *sorted(rd.stats()))
    """
    switches = {f"RADDLE_{name}": 0 for name in ("FUSION", "AUTOTUNE", "CPU_JIT")}
    printed = run_python(
        source, RADDLE_DEVICE="interpreter", RADDLE_THREADS=3, RADDLE_CACHE_DIR=tmp_path, **switches
    )
    assert printed.splitlines() == [
        f"interpreter False False 3 {tmp_path}",
        "cpu False False 2 elsewhere",
        "False bytes_cached bytes_copied bytes_in_use bytes_peak"
        " kernels_compiled kernels_launched tuning_trials",
    ]


@pytest.mark.parametrize("variable", ["RADDLE_DEVICE", "RADDLE_THREADS", "RADDLE_FUSION"])
def test_a_bad_variable_raises_at_first_use(variable):
    source = """
        try:
            (rd.ones(1) + 1).item()
        except ValueError as error:
            print(error)
    """
    assert "abacus" in run_python(source, **{variable: "abacus"})
