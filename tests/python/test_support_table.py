"""The table of operations, dtypes and runtimes says what passing tests ran, and nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SCRIPT = HERE.parents[1] / "scripts" / "support_table.py"
TESTS = """
import pytest
import raddle as rd

def test_passes(device):
    x = rd.asarray([1.0]).astype(rd.float16)
    assert rd.nn.relu(rd.where(x > 0, x, x)).tolist() == [1]
    with pytest.raises(TypeError):
        rd.bitwise_invert(x)

def test_fails(device):
    assert rd.sin(rd.asarray([0.0])).tolist() == [1]
"""


def test_the_log_has_only_what_passing_tests_ran(tmp_path):
    for name in ("conftest.py", "support.py", "operation_log.py"):
        shutil.copy(HERE / name, tmp_path)
    (tmp_path / "test_sample.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--log-operations=log"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"RADDLE_TEST_DEVICES": "cpu"}, capture_output=True
    )
    assert (tmp_path / "log").read_text() == "asarray float32 cpu\nnn.relu float16 cpu\nwhere float16 cpu\n"


def test_a_log_replaces_only_its_own_runtimes_columns(tmp_path):
    page, log = tmp_path / "page.md", tmp_path / "log"
    page.write_text("# Title\n")

    def update(lines):
        log.write_text("".join(line + "\n" for line in lines))
        subprocess.run([sys.executable, SCRIPT, "--page", page, log], check=True)

    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    update(["tan float64 cpu", *(f"{name} {dtype} cuda" for name in ("abs", "sign") for dtype in integers)])
    update(["nn.relu float32 cpu", "nn.relu bfloat16 cpu"])
    rows = [line for line in page.read_text().splitlines() if line.startswith(("#", "| `"))]
    assert rows == [
        "# Title",
        "## rd",
        "| `abs`, `sign` |  | ints |",
        "## rd.nn",
        "| `nn.relu` | bf16 f32 |  |",
    ]
