"""What Metal says where there is none. The C++ tests drive the runtime itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")


def test_verify_metal_says_in_one_line_that_it_needs_a_mac():
    run = Path(__file__).resolve().parents[2] / "run"
    process = subprocess.run([run, "verify-metal"], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (1, "")
    assert len(process.stderr.splitlines()) == 1
    assert "needs a Mac" in process.stderr


@pytest.mark.parametrize(
    ("library", "reason"),
    [
        ("", "Metal exists only on macOS"),
        ("libabsent.so", "Correct or unset RADDLE_METAL_LIBRARY"),
        ("libm.so.6", "has no symbol objc_msgSend"),
    ],
)
def test_the_reason_for_no_device(library, reason):
    process = subprocess.run(
        [sys.executable, "-c", "import raddle; raddle.Device('metal:0')"],
        env={**os.environ, "RADDLE_METAL_LIBRARY": library},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert reason in process.stderr
