"""The `raddle` program."""

import json
import os
import re
import subprocess
import sys

import pytest

import raddle as rd
from generate_support import PROGRAM
from support import run_python


def run(*arguments, **variables):
    command = [PROGRAM.with_name("raddle"), *arguments]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        timeout=300,
    )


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
    for arguments in [
        (),
        ("abacus",),
        ("devices", "--abacus"),
        ("cache",),
        ("bundle", "create", "file"),
        *(("cache", "prune", f"--max-size={size}") for size in ("much", "-1")),
    ]:
        process = run(*arguments)
        assert (process.returncode, process.stdout) == (2, "")
        assert "--help" in process.stderr


def as_json(*arguments, status=0, **variables):
    process = run(*arguments[:2], "--json", *arguments[2:], **variables)
    assert process.returncode == status, process.stderr
    return json.loads(process.stdout)


def test_each_command_has_help():
    commands = ["devices", "doctor", "bench", "cache show", "cache prune", "cache clear"]
    for command in [*commands, "bundle create", "bundle show", "bundle merge"]:
        process = run(*command.split(), "--help")
        assert (process.returncode, "--json" in process.stdout) == (0, True), command


def test_the_devices_as_json():
    listing = as_json("devices")
    assert [device["name"] for device in listing["devices"]] == [device.name for device in rd.devices()]
    assert listing["devices"][0]["dtypes"] == list(map(str, rd.Device("cpu").info().dtypes))


def test_the_doctor_says_what_is_missing_and_how_to_get_it(tmp_path):
    def findings(status=0, **variables):
        return {check["part"]: check for check in as_json("doctor", status=status, **variables)["checks"]}

    healthy = findings(RADDLE_CPU_JIT=1)
    parts = ["default device", "LLVM", "cache", "LAPACK", "audio", *map(str, rd.devices())]
    assert {healthy[part]["status"] for part in parts} == {"ok"}
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1").chmod(0o777)
    absent = {f"RADDLE_{name}_LIBRARY": "/absent.so" for name in ("LLVM", "LAPACK", "SHADERC")}
    lacking = findings(RADDLE_CACHE_DIR=tmp_path, **absent)
    advice = {"LLVM": "install libLLVM", "LAPACK": "/absent.so", "cache": "others can write"}
    if "shaderc" in healthy:
        assert healthy["shaderc"]["status"] == "ok"
        advice["shaderc"] = "Install it"
    for part, words in advice.items():
        assert (lacking[part]["status"], words in lacking[part]["detail"]) == ("missing", True), part
    assert findings(1, RADDLE_DEVICE="abacus")["default device"]["status"] == "broken"
    assert "RADDLE_THREADS" in str(findings(1, RADDLE_THREADS="many"))
    assert run("doctor").stdout.endswith("What is missing is optional.\n")


def test_bench_reports_rates_and_shows_progress():
    process = run("bench", "--device", "cpu", "--json", RADDLE_AUTOTUNE=0)
    report = json.loads(process.stdout)
    rows = {row["name"]: row for row in report["rows"]}
    assert f"[{len(rows)}/{len(rows)}]" in process.stderr
    matmul, chain = rows["matmul"], rows["fused chain"]
    assert matmul["flops"] == pytest.approx(2 * matmul["shape"][0] ** 3)
    assert chain["share_of_peak"] == pytest.approx(
        chain["bytes"] / chain["seconds"] / report["bytes_per_second"]
    )
    refused = run("bench", "--quiet", "--device", "abacus")
    assert (refused.returncode, refused.stderr[:24]) == (1, "raddle: device: 'abacus'")


WORKLOAD = "import raddle as rd; print([f(rd.ones(9, device='cpu')).tolist()[0] for f in (rd.FUNCTIONS)])"


def workload(functions):
    return sys.executable, "-c", WORKLOAD.replace("rd.FUNCTIONS", functions)


def test_the_cache_is_shown_pruned_by_age_and_cleared(tmp_path):
    variables = {"RADDLE_CACHE_DIR": str(tmp_path), "RADDLE_CPU_JIT": "1"}
    subprocess.run(workload("rd.exp, rd.sqrt, rd.log"), env=os.environ | variables, check=True)
    oldest, *others = (tmp_path / "v1").iterdir()
    os.utime(oldest, (0, 0))
    mine = [tmp_path / "notes.txt", tmp_path / "v1" / "notes.txt"]
    for path in mine:
        path.write_text("not Raddle's")
    size = sum(path.stat().st_size for path in [oldest, *others])
    shown = as_json("cache", "show", **variables)
    assert (shown["folder"], shown["entries"], shown["bytes"]) == (str(tmp_path), 3, size)
    assert as_json("cache", "prune", "--max-size", "1MiB", **variables)["removed_entries"] == 0
    assert as_json("cache", "prune", "--max-size", str(size - 1), **variables)["removed_entries"] == 1
    assert not oldest.exists()
    assert run("cache", "clear", **variables).stdout.startswith("Removed 2 entries.")
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == mine


def test_a_bundle_is_made_from_a_workload(tmp_path):
    def binaries(*arguments):
        return sum(part["binaries"] for part in as_json("bundle", *arguments, RADDLE_CPU_JIT=1)["parts"])

    path = tmp_path / "my app; $x.bundle"
    assert binaries("create", path, "--", *workload("rd.exp, rd.log")) == 2
    assert binaries("create", "--append", path, "--", *workload("rd.sqrt,")) == 3
    assert binaries("merge", tmp_path / "copy", path, path) == binaries("show", path) == 3
    assert "3 binaries" in run("bundle", "show", path).stdout

    before = path.read_bytes()
    for command, cause in [
        (workload("rd.absent,"), "exited with 1"),
        (["absent"], "cannot run"),
        (["true"], "no device"),
    ]:
        process = run("bundle", "create", path, "--", *command)
        assert (process.returncode, cause in process.stderr, path.read_bytes()) == (1, True, before)
    (tmp_path / "copy").write_text("a script that was named by mistake")
    assert run("bundle", "create", tmp_path / "copy", "--", *workload("rd.exp,")).returncode == 1
    assert (tmp_path / "copy").read_text().startswith("a script")
    assert len(list(tmp_path.iterdir())) == 2
