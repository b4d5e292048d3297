"""The module against array-api-strict, the standard's reference implementation."""

import ast
import inspect
import itertools
import types
from pathlib import Path

import array_api_strict as strict
import ml_dtypes
import numpy as np
import pytest

import raddle as rd
from support import ALL_DTYPES, FLOAT8S, FLOATS, INTEGERS, check, numpy_dtype

VERSION = "2024.12"
KINDS = [
    "bool",
    "signed integer",
    "unsigned integer",
    "integral",
    "real floating",
    "complex floating",
    "numeric",
]
LATER_VERSIONS = {"isin", "broadcast_shapes", "eig", "eigvals"}
STANDARD_DTYPES = [dtype for dtype in ALL_DTYPES if hasattr(strict, dtype.name)]


@pytest.fixture(autouse=True)
def strict_version():
    with strict.ArrayAPIStrictFlags(api_version=VERSION):
        yield


def names_in(namespace):
    if isinstance(namespace, type):
        internal = {
            "__module__",
            "__dict__",
            "__weakref__",
            "__slots__",
            "__annotations__",
            "__new__",
            "__buffer__",
        }
        internal |= {"__release_buffer__", "__firstlineno__", "__static_attributes__", "__getstate__"}
        return {name for name in vars(namespace) if name[0] != "_" or name[-1] == "_"} - internal
    own = {name for name in namespace.__all__ if "strict" in name.lower() or name in ("Device", "Array")}
    return set(namespace.__all__) - own - LATER_VERSIONS


def signatures_of(function):
    """A compiled function only has its signatures as text."""
    for text, *_ in getattr(function, "__wrapped__", function).__nb_signature__:
        arguments = ast.parse(text.replace("\\=", "").replace("\\", "") + ": ...").body[0].args
        required = len(arguments.posonlyargs) + len(arguments.args) - len(arguments.defaults)
        kind, empty = inspect.Parameter, inspect.Parameter.empty
        positional = [(at.arg, kind.POSITIONAL_ONLY) for at in arguments.posonlyargs]
        positional += [(at.arg, kind.POSITIONAL_OR_KEYWORD) for at in arguments.args]
        parameters = [kind(*at, default=empty if i < required else None) for i, at in enumerate(positional)]
        parameters += [kind(arguments.vararg.arg, kind.VAR_POSITIONAL)] if arguments.vararg else []
        for at, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
            parameters.append(kind(at.arg, kind.KEYWORD_ONLY, default=None if default else empty))
        yield inspect.Signature(parameters)


def calls_of(function):
    """The least and the fullest calls that a signature allows, with as few and as many keywords as can be."""
    for fullest, by_name in itertools.product([False, True], repeat=2):
        arguments, keywords = [], {}
        for parameter in inspect.signature(function).parameters.values():
            if parameter.default is not parameter.empty and not fullest:
                continue
            if parameter.kind == parameter.KEYWORD_ONLY or (
                by_name and parameter.kind == parameter.POSITIONAL_OR_KEYWORD
            ):
                keywords[parameter.name] = None
            else:
                arguments.append(None)
        yield arguments, keywords


def accepts(signature, arguments, keywords):
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


@pytest.fixture(params=["raddle", "linalg", "fft", "Tensor"])
def namespaces(request):
    """Ours and the standard's."""
    if request.param == "Tensor":
        return rd.Tensor, type(strict.zeros(1))
    return (
        (rd, strict)
        if request.param == "raddle"
        else (getattr(rd, request.param), getattr(strict, request.param))
    )


def test_no_name_is_missing(namespaces):
    ours, standard = namespaces
    assert sorted(name for name in names_in(standard) if not hasattr(ours, name)) == []


def test_every_call_of_the_standard_is_accepted(namespaces):
    ours, standard = namespaces
    names = [name for name in names_in(standard) if inspect.isfunction(getattr(standard, name))]
    compiled = [name for name in names if hasattr(getattr(ours, name, None), "__nb_signature__")]
    assert len(compiled) >= 10
    refused = [
        (name, call)
        for name in compiled
        for call in calls_of(getattr(standard, name))
        if not any(accepts(signature, *call) for signature in signatures_of(getattr(ours, name)))
    ]
    assert refused == []


def public_modules(module=rd):
    yield module
    for name, value in vars(module).items():
        if (
            isinstance(value, types.ModuleType)
            and value.__name__ == f"{module.__name__}.{name}"
            and name[0] != "_"
        ):
            yield from public_modules(value)


@pytest.mark.parametrize("module", list(public_modules()), ids=lambda module: module.__name__)
@pytest.mark.plain_build
def test_every_function_has_a_docstring_and_a_stub(module):
    functions = {name: value for name, value in vars(module).items() if hasattr(value, "__nb_signature__")}
    assert [
        name for name, value in functions.items() if not any(doc for _, doc, *_ in value.__nb_signature__)
    ] == []
    stem = "_core" if module is rd else module.__name__.removeprefix("raddle.")
    stub = ast.parse((Path(rd.__file__).parent / f"{stem}.pyi").read_text())
    assert set(functions) - {node.name for node in stub.body if isinstance(node, ast.FunctionDef)} == set()


def test_the_namespace_is_found_from_a_tensor(cpu):
    x = rd.zeros(1)
    assert rd.__array_api_version__ == VERSION
    assert x.__array_namespace__() is x.__array_namespace__(api_version=VERSION) is rd
    with pytest.raises(ValueError, match=r"2099\.12"):
        x.__array_namespace__(api_version="2099.12")
    with pytest.raises(ValueError, match=r"^to_device: .*stream"):
        x.to_device(cpu, stream=1)


def test_inspection(device):
    info, standard = rd.__array_namespace_info__(), strict.__array_namespace_info__()
    assert info.capabilities() == standard.capabilities()
    assert (info.default_device(), info.devices()) == (device, rd.devices())
    made = [rd.asarray(1.0), rd.asarray(1j), rd.asarray(1), rd.argmax(rd.ones(2))]
    assert info.default_dtypes() == dict(zip(standard.default_dtypes(), (x.dtype for x in made), strict=True))
    for kind in [None, *KINDS, ("bool", "integral")]:
        expected = {name: getattr(rd, name) for name in standard.dtypes(kind=kind)}
        assert info.dtypes(device=device.name, kind=kind) == {
            name: dtype for name, dtype in expected.items() if device.supports(dtype)
        }


@pytest.mark.parametrize("dtype", STANDARD_DTYPES, ids=str)
def test_kinds_casts_and_promotion(dtype):
    same = getattr(strict, dtype.name)
    for kind in [*KINDS, ("bool", "real floating")]:
        assert rd.isdtype(dtype, kind) == strict.isdtype(same, kind)
    pairs = [(other, getattr(strict, other.name)) for other in STANDARD_DTYPES]
    for ours, theirs in pairs:
        assert rd.can_cast(dtype, ours) == strict.can_cast(same, theirs)
        assert rd.isdtype(dtype, ours) == rd.isdtype(dtype, (ours,)) == (dtype == ours)
    for ours, theirs in pairs + [(number, number) for number in (True, 1, 1.0, 1j)]:
        try:
            expected = strict.result_type(same, theirs)
        except TypeError:
            continue  # The standard leaves it open.
        assert getattr(strict, rd.result_type(ours, dtype).name) == expected


@pytest.mark.parametrize("dtype", [*FLOATS, *FLOAT8S, rd.complex64, rd.complex128], ids=str)
def test_finfo(dtype):
    ours, expected = rd.finfo(dtype), ml_dtypes.finfo(numpy_dtype(dtype))
    for name in ("bits", "eps", "max", "min", "smallest_normal"):
        assert getattr(ours, name) == float(getattr(expected, name))
    assert ours.dtype.name == expected.dtype.name


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_iinfo(cpu, dtype):
    ours, expected = rd.iinfo(rd.zeros(1, dtype)), np.iinfo(dtype.name)
    assert (ours.bits, ours.min, ours.max, ours.dtype) == (expected.bits, expected.min, expected.max, dtype)


def test_dtype_errors():
    with pytest.raises(TypeError, match=r"^finfo: int8"):
        rd.finfo(rd.int8)
    with pytest.raises(TypeError, match=r"^iinfo: .*str"):
        rd.iinfo("int8")
    with pytest.raises(ValueError, match=r"^isdtype: 'float'"):
        rd.isdtype(rd.int8, ("integral", "float"))
    with pytest.raises(ValueError, match=r"^result_type: .*tensor or dtype"):
        rd.result_type(1, 2.0)


def test_a_program_for_the_standard_runs_unchanged(device, rng):
    def program(x):
        xp = x.__array_namespace__()
        rows, columns = xp.meshgrid(x[:, 0], x[0, :], indexing="ij")
        steps = xp.diff(xp.roll(xp.atan2(rows, columns), 2, axis=1), axis=0, prepend=x[:1, :])
        steps /= xp.linalg.vector_norm(x, axis=1, keepdims=True) + xp.finfo(x.dtype).eps
        return xp.tensordot(xp.tile(steps, (2, 1)), x.mT, axes=1)

    values = rng.standard_normal((4, 5)).astype(np.float32)
    check(program(rd.asarray(values)), np.from_dlpack(program(strict.asarray(values))), ulps=8, scale=8)
