"""`capture`: Python's arguments and results, flattened to the tensors that a recording takes."""

import functools
import threading
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

from raddle._core import Tensor, _Recordings, is_capturing

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_MOST_SIGNATURES = 16

# A value with its tensors taken out: a kind, and what that kind needs to make the value again.
_Form = tuple[Any, ...]


def _parts(value: Any) -> list[Any] | None:
    """What a tuple, a list or a dict holds. Subclasses but for named tuples may hold more, and give None."""
    kind = type(value)
    if kind is dict:
        return [part for item in value.items() for part in item]
    if kind is tuple or kind is list or (isinstance(value, tuple) and hasattr(value, "_make")):
        return list(value)
    return None


def _join(kind: Any, parts: list[Any]) -> Any:
    if kind is dict:
        return dict(zip(parts[::2], parts[1::2], strict=True))
    return kind(parts) if kind is tuple or kind is list else kind._make(parts)


def _key_of(value: Any) -> Hashable:
    """Tells 1 from 1.0 and 0.0 from -0.0, and keeps no object alive that is only equal to itself."""
    kind: Any = type(value)
    if isinstance(value, float | complex):
        return kind, repr(value)
    if kind.__eq__ is object.__eq__ and kind.__weakrefoffset__:
        return weakref.ref(value)
    return kind, value


class _Arguments:
    """One call's arguments. `objects` has each tensor and container once, a container after what it holds."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values
        self.objects: list[Any] = []
        self.tensors: list[Tensor] = []
        self._places: dict[int, int] = {}
        self.key = self._visit(values)

    def _visit(self, value: Any) -> Hashable:
        if id(value) in self._places:
            return self._places[id(value)]
        key: Hashable
        if isinstance(value, Tensor):
            self.tensors.append(value)
            key = Tensor, value.shape, value.dtype
        elif (parts := _parts(value)) is not None:
            key = type(value), *map(self._visit, parts)
        else:
            return _key_of(value)
        self._places[id(value)] = len(self.objects)
        self.objects.append(value)
        return key

    def twins(self, stand_ins: list[Tensor]) -> list[Any]:
        """`objects`, made anew around other tensors."""
        tensors = iter(stand_ins)
        made: list[Any] = []
        for value in self.objects:
            parts = _parts(value)
            if parts is None:
                made.append(next(tensors))
            else:
                own = [made[self._places[id(part)]] if id(part) in self._places else part for part in parts]
                made.append(_join(type(value), own))
        return made


def _form_of(value: Any, places: dict[int, int], tensors: list[Tensor]) -> _Form:
    if id(value) in places:
        return "argument", places[id(value)]
    if isinstance(value, Tensor):
        tensors.append(value)
        return "tensor", len(tensors) - 1
    parts = _parts(value)
    if parts is None:
        return "constant", value
    return type(value), [_form_of(part, places, tensors) for part in parts]


def _fill(form: _Form, objects: list[Any], tensors: list[Tensor]) -> Any:
    kind, content = form
    if kind == "argument":
        return objects[content]
    if kind == "tensor":
        return tensors[content]
    return content if kind == "constant" else _join(kind, [_fill(part, objects, tensors) for part in content])


def _trace(
    function: Callable[..., Any], arguments: _Arguments, stand_ins: list[Tensor]
) -> tuple[_Form, list[Tensor]]:
    """Calls the function. The form is of its result, and of the lists and dicts that it changed."""
    twins = arguments.twins(stand_ins)
    before = [_parts(twin) or [] for twin in twins]
    positional, keywords = twins[-1]
    result = function(*positional, **keywords)
    changes = [
        (twin, twin.copy())
        for twin, parts in zip(twins, before, strict=True)
        if list(map(id, _parts(twin) or [])) != list(map(id, parts))
    ]
    tensors: list[Tensor] = []
    return _form_of((result, changes), {id(twin): i for i, twin in enumerate(twins)}, tensors), tensors


class _Signature:
    def __init__(self) -> None:
        self.recordings = _Recordings()
        self.form: _Form = ()


class Captured(Generic[_Parameters, _Result]):
    """What `capture` gives."""

    replays: int
    """How many calls were replayed."""
    obstacle: str | None
    """Why the last call of the function itself left no recording, or None if it left one."""

    def __init__(self, function: Callable[_Parameters, _Result]) -> None:
        if not callable(function):
            raise TypeError(f"capture: needs a function, not {type(function).__name__}.")
        functools.update_wrapper(self, function, updated=())
        self.replays = 0
        self.obstacle = None
        self._function = function
        self._lock = threading.Lock()
        self._signatures: dict[Hashable, _Signature] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _signature(self, key: Hashable) -> _Signature:
        with self._lock:
            signature = self._signatures.pop(key) if key in self._signatures else _Signature()
            self._signatures[key] = signature
            if len(self._signatures) > _MOST_SIGNATURES:
                del self._signatures[next(iter(self._signatures))]
        return signature

    def __call__(self, *positional: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        if is_capturing():
            return self._function(*positional, **keywords)
        try:
            arguments = _Arguments((positional, keywords))
            signature = self._signature(arguments.key)
        except TypeError as error:
            self.obstacle = f"an argument may change unseen ({error}). Pass tensors, numbers or tuples."
            signature = None
        if signature is None:
            return self._function(*positional, **keywords)
        form = None

        def run(stand_ins: list[Tensor]) -> list[Tensor]:
            nonlocal form
            form, results = _trace(self._function, arguments, stand_ins)
            # Another thread may replay the recording before this one returns.
            signature.form = signature.form or form
            return results

        tensors = signature.recordings.call(run, arguments.tensors)
        if form is None:
            self.replays += 1
            form = signature.form
        else:
            self.obstacle = signature.recordings.obstacle or None
            if self.obstacle is None:
                signature.form = form
        result: _Result
        result, changes = _fill(form, arguments.objects, tensors)
        for container, content in changes:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(content)
        return result


def capture(function: Callable[_Parameters, _Result]) -> Captured[_Parameters, _Result]:
    """A callable with the results of `function`, which records its kernels once and then replays them.

    Tensors may be passed and returned inside tuples, lists and dicts. There is a recording for each choice
    of their shapes and of the other arguments. A replay does not run the function, so whatever else it reads
    from Python stays as it was. Tensors that it reaches for by itself are followed through their writes.
    """
    return Captured(function)
