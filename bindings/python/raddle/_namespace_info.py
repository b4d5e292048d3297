"""The Array API standard's way to ask what a library offers."""

from typing import TypeAlias

from raddle import _core
from raddle._core import Device, DType

_DeviceChoice: TypeAlias = Device | str | None

_MAX_RANK = 64
_BEYOND_THE_STANDARD = {DType.float16, DType.bfloat16, DType.float8_e4m3fn, DType.float8_e5m2}


def _resolve(device: _DeviceChoice) -> Device:
    return Device(device) if isinstance(device, str) else device or _core.default_device()


class __array_namespace_info__:
    """Raddle's capabilities, devices and dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        """Operations whose shape depends on values work, and wait for those values."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _MAX_RANK}

    def default_device(self) -> Device:
        """Where new tensors go unless told otherwise."""
        return _core.default_device()

    def devices(self) -> list[Device]:
        """Every device but the interpreter, the CPU first."""
        return _core.devices()

    def default_dtypes(self, *, device: _DeviceChoice = None) -> dict[str, DType]:
        """The dtypes that Python's numbers and indices get, which are the same on every device."""
        _resolve(device)
        return {
            "real floating": DType.float32,
            "complex floating": DType.complex64,
            "integral": DType.int64,
            "indexing": DType.int64,
        }

    def dtypes(
        self, *, device: _DeviceChoice = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that a device has, by name. `Device.info().dtypes` lists the others too."""
        return {
            dtype.name: dtype
            for dtype in _resolve(device).info().dtypes
            if dtype not in _BEYOND_THE_STANDARD and (kind is None or _core.isdtype(dtype, kind))
        }
