"""Why the WebGPU runtime says that it is absent."""

import shutil
import subprocess

import pytest

from support import run_python

REASON = "print(next(status.reason for status in rd.runtimes() if status.name == 'webgpu'))"


def reason(**variables):
    printed = run_python(REASON, **variables)
    if "RADDLE_WITH_WEBGPU=OFF" in printed:
        pytest.skip(printed)
    return printed


def test_a_library_that_is_not_there(tmp_path):
    path = tmp_path / "absent.so"
    assert f"{path}, which could not be loaded" in reason(RADDLE_WEBGPU_LIBRARY=path)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int other;", "is not wgpu-native"),
        ("unsigned wgpuGetVersion(void) { return 25u << 24; }", "is wgpu-native 25, whose interface differs"),
        ("unsigned wgpuGetVersion(void) { return 27u << 24; }", "has no symbol wgpuCreateInstance"),
    ],
    ids=["another library", "another version", "incomplete"],
)
def test_a_library_that_does_not_fit(tmp_path, source, expected):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    path = tmp_path / "library.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    assert expected in reason(RADDLE_WEBGPU_LIBRARY=path)


def test_a_baseline_flag_that_is_neither_0_nor_1():
    assert "Set it to 0 or 1" in reason(RADDLE_WEBGPU_BASELINE="maybe")
