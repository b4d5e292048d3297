"""Starts programs under each MPI launcher."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

LAUNCHERS = {
    "openmpi": ["--oversubscribe", "--allow-run-as-root", "--bind-to", "none"],
    "mpich": [],
}
under_each_launcher = pytest.mark.parametrize("mpi", LAUNCHERS)


def launcher(mpi, ranks):
    """Debian's name for it, or else the one that RADDLE_TEST_MPIEXEC names."""
    if chosen := os.environ.get("RADDLE_TEST_MPIEXEC"):
        return [*chosen.split(), "-n", str(ranks)]
    if not (program := shutil.which(f"mpiexec.{mpi}")):
        pytest.skip(f"mpiexec.{mpi} is not installed")
    return [program, *LAUNCHERS[mpi], "-n", str(ranks)]


def launch_python(mpi, ranks, source, **variables):
    """The finished job. `source` has rd and dist. A job that hangs fails the test."""
    prelude = "import raddle as rd\nfrom raddle import distributed as dist\n"
    script = prelude + textwrap.dedent(source)
    environment = os.environ | {"RADDLE_DEVICE": "cpu", "RADDLE_THREADS": "1"}
    environment |= {name: str(value) for name, value in variables.items()}
    command = [*launcher(mpi, ranks), sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)


def lines_of(mpi, ranks, source, **variables):
    """What the ranks print, sorted."""
    say = "import os\ndef say(*words): os.write(1, (' '.join(map(str, words)) + '\\n').encode())\n"
    job = launch_python(mpi, ranks, say + textwrap.dedent(source), **variables)
    assert job.returncode == 0, job.stdout + job.stderr
    return sorted(job.stdout.splitlines())
