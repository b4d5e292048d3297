"""The Julia package's own tests, and its page's example."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
JULIA = shutil.which(os.environ.get("RADDLE_TEST_JULIA", "julia"))
LIBRARIES = list(Path(os.environ.get("RADDLE_BIN", "")).resolve().parent.glob("lib/libraddle_c.*"))


@pytest.mark.skipif(not JULIA or not LIBRARIES, reason="Julia or libraddle_c was not found")
def test_the_package(tmp_path):
    example = "\n".join(
        re.findall(r"```julia\n(.*?)```", (ROOT / "docs" / "julia.md").read_text(), re.DOTALL)
    )
    assert "@assert" in example
    (tmp_path / "example.jl").write_text(example)
    package = ROOT / "bindings" / "julia"
    script = "foreach(file -> Base.include(Module(), file), ARGS)"
    variables = {"RADDLE_C_LIBRARY": str(LIBRARIES[0]), "JULIA_DEPOT_PATH": f"{tmp_path}{os.pathsep}"}
    files = [package / "test" / "runtests.jl", tmp_path / "example.jl"]
    done = subprocess.run(
        [JULIA, "--startup-file=no", "-O0", f"--project={package}", "-e", script, *files],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Test Summary" in done.stdout
