"""Running the build's programs, and processes that start with empty caches."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import raddle as rd
from bench.results import Settings


def program(name: str, settings: Settings) -> Path:
    generate = settings.generate or Path(rd.__file__).parents[2] / "bin" / "generate"
    path = generate if name == "generate" else generate.with_name(name)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Build the examples, or pass --generate.")
    return path


def run(command: list[str], environment: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(
            f"{Path(command[0]).name} exited with {done.returncode}: {done.stderr.strip()[-250:]}"
        )
    return done


def printed_seconds(command: list[str], environment: dict[str, str] | None = None) -> float:
    return float(run(command, environment).stdout.splitlines()[-1])


@contextlib.contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """An environment in which no compiler finds anything from before."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        caches = {f"{owner}_CACHE_DIR": f"{empty}/{owner}" for owner in ("RADDLE", "TORCHINDUCTOR", "TRITON")}
        yield os.environ | caches | {"CUDA_CACHE_DISABLE": "1"}


def seconds_from_cold(module: str, *arguments: str) -> float:
    """What a module prints last, in a process with empty caches."""
    with empty_caches() as environment:
        folders = [str(Path(file).resolve().parents[1]) for file in (__file__, rd.__file__)]
        environment["PYTHONPATH"] = os.pathsep.join([*folders, environment.get("PYTHONPATH", "")])
        return printed_seconds([sys.executable, "-m", module, *arguments], environment)
