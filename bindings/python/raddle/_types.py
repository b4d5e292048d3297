"""Names that the generated type stubs refer to, and the named tuples that functions return."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from raddle._core import Tensor


class SupportsArray(Protocol):
    """A tensor, or a NumPy array or scalar."""

    def __array__(self) -> Any: ...


Operand: TypeAlias = SupportsArray | bool | int | float | complex | Sequence[Any]


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor
