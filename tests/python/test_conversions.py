"""Between Python's and NumPy's values and tensors."""

import array
import inspect
import math
import operator
from pathlib import Path

import numpy as np
import pytest

import raddle as rd
from support import (
    ALL_DTYPES,
    DTYPES,
    FLOATS,
    VIEWS,
    check,
    combinations,
    draw,
    numpy_dtype,
    operand,
    run_python,
)

ARRAY_FORMS = {
    "contiguous": lambda x: x,
    "fortran": np.asfortranarray,
    "strided": lambda x: x[::-1, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 6)),
    "zero_axes": lambda x: x[0, 0, ...],
    "scalar": lambda x: x[0, 0],
    "empty": lambda x: x[:, :0],
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
}


@combinations(2, dtype=DTYPES, form=list(ARRAY_FORMS))
@pytest.mark.usefixtures("device")
def test_numpy_round_trip(rng, dtype, form):
    values = ARRAY_FORMS[form](draw(rng, (4, 6), dtype).astype(numpy_dtype(dtype)))
    x = rd.asarray(values)
    back = np.asarray(x)
    assert (x.dtype, back.dtype, back.shape) == (dtype, values.dtype, values.shape)
    assert back.tobytes() == np.asarray(values).tobytes()


@combinations(1, dtype=DTYPES, view=VIEWS)
@pytest.mark.usefixtures("device")
def test_lists_round_trip(rng, dtype, view):
    x, values = operand(rng, (2, 3, 4), dtype, view)
    assert repr(x.tolist()) == repr(values.tolist())
    check(rd.asarray(values.tolist(), dtype), values, dtype)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        (True, rd.bool),
        (3, rd.int64),
        (0.5, rd.float32),
        ([], rd.float32),
        ([[], []], rd.float32),
        ([True, 2], rd.int64),
        (([1, 2.5], (3, 4)), rd.float32),
        ([2**64 - 1], rd.uint64),
        (range(3), rd.int64),
        ([np.int8(1), np.float32(0.5)], rd.float32),
        ([np.ones(2, np.int16), np.zeros(2, np.int16)], rd.int16),
        (np.arange(6, dtype=">i4").reshape(2, 3).T, rd.int32),
        (np.array([1.5, -2], ">f8"), rd.float64),
        (array.array("h", [1, -2]), rd.int16),
        (memoryview(b"abcdef")[::2], rd.uint8),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.usefixtures("cpu")
def test_asarray_infers_the_dtype(source, dtype):
    check(rd.asarray(source), np.array(source), dtype)


def test_asarray_converts(device):
    if device.supports(rd.float64):
        check(rd.asarray([0.1, 1e300], rd.float64), [0.1, 1e300])
    check(rd.asarray(np.array([1.9, -300]), dtype=rd.int8), [1, -128], rd.int8)
    check(rd.asarray([0, 2, 0.5], rd.bool), [False, True, True], rd.bool)
    check(rd.asarray([10**30], rd.float32), [1e30])
    check(rd.asarray([rd.ones(2), [2, 3]]), [[1, 1], [2, 3]], rd.float32)
    assert np.asarray(rd.ones(2, rd.bfloat16), dtype=np.float64).dtype == np.float64


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("source", "keywords", "error"),
    [
        ([[1, 2], [3]], {}, ValueError),
        ([1, [2]], {}, ValueError),
        ([[], 1], {}, ValueError),
        ([[], [1]], {}, ValueError),
        (endless_list(), {}, ValueError),
        ([2**64], {}, ValueError),
        ([300], {"dtype": rd.uint8}, ValueError),
        ([-1], {"dtype": rd.uint64}, ValueError),
        (np.ones(2), {"copy": False}, ValueError),
        ("text", {}, TypeError),
        ([None], {}, TypeError),
        (1j, {"dtype": rd.float32}, TypeError),
        (np.array(["a"]), {}, TypeError),
        (np.array([1], "datetime64[s]"), {}, TypeError),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.usefixtures("cpu")
def test_asarray_refuses(source, keywords, error):
    with pytest.raises(error, match=r"^asarray: "):
        rd.asarray(source, **keywords)


@pytest.mark.usefixtures("device")
def test_python_protocols():
    x = rd.asarray([[1.5, -2.5, 0]])
    assert (x.shape, x.ndim, x.size, len(x), x.T.strides[0]) == ((1, 3), 2, 3, 1, 1)
    assert (float(x[0, 0]), int(x[0, 1]), bool(x[0, 2]), x[:, 0].item()) == (1.5, -2, False, 1.5)
    assert [item.item() for item in x[0]] == [1.5, -2.5, 0]
    assert operator.index(rd.asarray(2**62)) == 2**62
    assert f"{x[0, 0]:.2f}" == "1.50"
    assert (abs(x).tolist(), (-x).tolist(), (+x).tolist()) == ([[1.5, 2.5, 0]], [[-1.5, 2.5, 0]], x.tolist())
    assert all(part in repr(x) for part in ("1.5", "-2.5", "float32", x.device.name))
    assert len(repr(rd.zeros((100, 100)))) < 2000
    assert operator.eq(x, None) is False


@pytest.mark.usefixtures("cpu")
def test_python_protocols_refuse():
    for convert in (bool, float, int, rd.Tensor.item):
        with pytest.raises(ValueError, match="one element"):
            convert(rd.ones(2))
    for convert in (len, iter, hash, operator.index, lambda x: x + "text"):
        with pytest.raises(TypeError):
            convert(rd.ones(()))
    with pytest.raises(ValueError, match="from_dlpack"):
        np.asarray(rd.ones(2), copy=False)


def test_dtypes_and_constants():
    assert [getattr(rd, dtype.name) for dtype in rd.DType] == list(rd.DType)
    assert set(rd.DType) == set(ALL_DTYPES)
    assert [(str(dtype), dtype.itemsize) for dtype in FLOATS] == [
        (numpy_dtype(dtype).name, numpy_dtype(dtype).itemsize) for dtype in FLOATS
    ]
    assert (rd.pi, rd.e, rd.inf, rd.newaxis) == (math.pi, math.e, math.inf, None)


def test_it_works_without_numpy():
    source = """
        import sys
        sys.modules["numpy"] = None
        from raddle.nn import relu
        print(relu(rd.asarray([[-1, 2]]))[0, [1, 0]].tolist())
    """
    assert run_python(source, RADDLE_DEVICE="cpu") == "[2, 0]"


def test_bfloat16_widens_without_ml_dtypes():
    source = """
        import sys
        sys.modules["ml_dtypes"] = None
        import numpy
        print(repr(numpy.asarray(rd.full(1, 1.5, rd.bfloat16))))
    """
    assert run_python(source, RADDLE_DEVICE="cpu") == "array([1.5], dtype=float32)"


@pytest.mark.parametrize(
    ("module", "stub"), [(rd, "_core"), (rd.nn, "nn"), (rd.random, "random")], ids=["rd", "nn", "random"]
)
@pytest.mark.plain_build
def test_public_names_are_documented_and_typed(module, stub):
    package = Path(rd.__file__).parent
    declarations = (package / f"{stub}.pyi").read_text() + (package / "_capture.py").read_text()
    for name, value in vars(module).items():
        if callable(value) and not name.startswith("_"):
            assert f"{'class' if inspect.isclass(value) else 'def'} {name}" in declarations
            assert inspect.isclass(value) or "\n\n" in value.__doc__, name
