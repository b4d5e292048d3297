"""Finds the LAPACK that pip installs beside Raddle."""

from importlib.util import find_spec
from pathlib import Path

from raddle._core import lapack_library, set_lapack_library


def use_packaged_lapack() -> None:
    """Importing the package would load its library at once, and with global symbols."""
    package = None if lapack_library() else find_spec("scipy_openblas32")
    if package is not None and package.origin is not None:
        for library in Path(package.origin).parent.glob("lib/libscipy_openblas*"):
            set_lapack_library(library)
