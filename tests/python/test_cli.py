"""The `raddle` program."""

import os
import re
import subprocess

import pytest

import raddle as rd
from generate_support import PROGRAM
from support import run_python


def run(*arguments, **variables):
    command = [PROGRAM.with_name("raddle"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=120)


def listed(**variables):
    """For each device or runtime, the rest of its first line and its indented fields."""
    process = run("devices", **variables)
    assert process.returncode == 0, process.stderr
    entries = {}
    for name, title, body in re.findall(r"^(\S+): (.*)\n((?:  .*\n)*)", process.stdout, re.MULTILINE):
        entries[name] = title, dict(re.findall(r"  (\w+) *(.*)\n", body))
    return entries


def test_each_device_has_its_capabilities_and_each_absent_runtime_its_reason():
    entries = listed(RADDLE_DEVICE="")
    absent = {status.name: status.reason for status in rd.runtimes() if not status.available}
    assert list(entries) == [*map(str, rd.devices()), *absent]
    for name, reason in absent.items():
        assert entries[name] == (f"unavailable: {reason}", {})
    # Which LLVM a process takes depends on whether a GPU driver has brought its own by then.
    cpu_compiler = run_python("print(rd.devices()[0].info().compiler)")
    for device in rd.devices():
        (title, fields), info = entries[device.name], device.info()
        assert title == info.description + (" (default)" if device == rd.Device.best() else "")
        assert fields["compiler"] == (cpu_compiler if device.name == "cpu" else info.compiler)
        assert fields["features"] == ", ".join(info.features)
        assert fields["dtypes"] == ", ".join(map(str, info.dtypes))
        assert f"at most {info.max_buffer_bytes / 2**20:.0f} MiB" in fields["memory"]
        if device.name != "cpu":
            assert fields["workgroup"].startswith(f"{info.max_threads} threads")
            assert fields["bindings"] == f"{info.max_bindings} of {info.max_binding_bytes / 2**20:.0f} MiB"
        assert ("note" in fields) == (info.software or info.unverified)
        assert rd.why_passed_over(device) in fields.get("note", "")


def test_the_default_follows_the_environment():
    last = rd.devices()[-1].name
    entries = listed(RADDLE_DEVICE=last)
    assert [name for name, (title, _) in entries.items() if title.endswith("(default)")] == [last]


@pytest.mark.parametrize(("chosen", "cause"), [("abacus", "'abacus' is unknown"), ("cuda:99", "cuda")])
def test_a_bad_default_is_reported_after_the_list(chosen, cause):
    process = run("devices", RADDLE_DEVICE=chosen)
    assert (process.returncode, process.stdout[:5]) == (1, "cpu: ")
    assert process.stderr.startswith("raddle: RADDLE_DEVICE: ")
    assert cause in process.stderr


def test_version_and_usage():
    assert run("--version").stdout == f"{rd.__version__}\n"
    for arguments in [(), ("abacus",), ("devices", "--abacus")]:
        process = run(*arguments)
        assert (process.returncode, process.stdout) == (2, "")
        assert "--help" in process.stderr
