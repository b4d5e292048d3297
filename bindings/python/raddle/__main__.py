"""Starts the `raddle` command, which the wheel carries, with the libraries that the package uses."""

import os
import sys
from pathlib import Path

from raddle._core import lapack_library


def main() -> None:
    program = Path(__file__).with_name("raddle")
    if not program.is_file():
        sys.exit("raddle: this package was built without the command. In a checkout, use ./run raddle.")
    if lapack_library():
        os.environ["RADDLE_LAPACK_LIBRARY"] = lapack_library()
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
