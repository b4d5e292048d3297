"""Names that the generated type stubs refer to."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias


class SupportsArray(Protocol):
    """A tensor, or a NumPy array or scalar."""

    def __array__(self) -> Any: ...


Operand: TypeAlias = SupportsArray | bool | int | float | complex | Sequence[Any]
