"""Names that the generated type stubs refer to, and the named tuples that functions return."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from raddle._core import Tensor


class SupportsArray(Protocol):
    """A tensor, or a NumPy array or scalar."""

    def __array__(self) -> Any: ...


Operand: TypeAlias = SupportsArray | bool | int | float | complex | Sequence[Any]
Optimize: TypeAlias = bool | str | Sequence[Sequence[int] | str]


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


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class LUResult(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class TruncatedSVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor
    discarded: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor
