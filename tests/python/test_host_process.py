"""Raddle inside someone else's process."""

import json
import os
import subprocess
import sys

import pytest

from support import run_python

NO_FORK_WARNING = {"PYTHONWARNINGS": "ignore::DeprecationWarning"}
RESIDENT = """
        import pathlib
        def resident_megabytes():
            return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) / 256
"""


def test_after_a_fork_the_cpu_goes_on_and_a_gpu_raises(device):
    script = """
        import os, signal
        ready, on_cpu, stream = rd.arange(4.0) + 1, rd.ones((300, 300), device="cpu"), rd.Stream()
        rd.eval(ready, on_cpu @ on_cpu)
        pending, event = ready * 2, stream.record()
        if os.fork() == 0:
            signal.alarm(60)
            uses = [ready.tolist, pending.tolist, lambda: ready + 1, lambda: rd.eval(pending), rd.Stream,
                    stream.record, stream.synchronize, stream.step, event.synchronize, event.done,
                    ready.device.info,
                    lambda: on_cpu.to_device(ready.device), lambda: ready.to_device("cpu")]
            refused = 0
            for use in uses:
                try:
                    use()
                except RuntimeError as error:
                    refused += "before this process was forked" in str(error)
            count = len(uses)
            del ready, pending, stream, event, use, uses
            rd.synchronize()
            rd.trim()
            print(refused / count, rd.sum(rd.exp(on_cpu - 1) @ on_cpu[:, :2]).item(), flush=True)
            os._exit(0)
        print(os.wait()[1], pending.tolist())"""
    refused = float(device.runtime_name not in ("cpu", "interpreter"))
    printed = run_python(script, RADDLE_DEVICE=device, **NO_FORK_WARNING)
    assert printed.splitlines() == [f"{refused} 180000.0", "0 [2.0, 4.0, 6.0, 8.0]"]


def test_a_host_out_of_memory_raises_and_goes_on():
    script = """
        import pathlib, resource
        def fill(megabytes):
            return rd.sum(rd.sort(rd.ones((megabytes << 12, 64)))[:, 0]).item()
        fill(4)
        held = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) << 12
        resource.setrlimit(resource.RLIMIT_AS, (held + (900 << 20), resource.RLIM_INFINITY))
        for megabytes in (2000, 150, 170, 190, 210, 2000, 4):
            try:
                print(fill(megabytes) == megabytes << 12)
            except MemoryError:
                print("refused")"""
    printed = run_python(script, RADDLE_DEVICE="cpu", RADDLE_THREADS=2, RADDLE_AUTOTUNE=0, MALLOC_ARENA_MAX=1)
    assert printed.split() == ["refused", "True", "True", "True", "True", "refused", "True"]


def test_a_million_pending_operations_hold_few_inputs():
    script = f"""{RESIDENT}
        x = rd.zeros(1024)
        for step in range(500_000):
            x = x + rd.asarray(memoryview(bytearray(b"\\1" * 1024)))
            x = -x if step % 2 else x * -1
            if step == 20_000:
                early = resident_megabytes()
        print(x[0].item() == 0, rd.stats()["bytes_peak"] < 2 << 20, resident_megabytes() - early < 20)"""
    assert run_python(script, RADDLE_DEVICE="cpu") == "True True True"


@pytest.mark.full
def test_a_soak_of_changing_shapes_levels_off():
    script = f"""{RESIDENT}
        import random
        random.seed(0)
        marks = []
        for _ in range(10):
            for _ in range(10_000):
                x = rd.ones((random.randint(1, 40), random.randint(1, 40)))
                y = rd.nn.softmax(rd.exp(x) @ x.T)
                y[0] = 0
                rd.eval(rd.max(rd.concat([y, y * 2]), axis=0), rd.cumulative_sum(x, axis=1) + 1)
            marks.append((resident_megabytes(), rd.stats()["kernels_compiled"], rd.stats()["bytes_in_use"]))
        print([late - early for early, late in zip(marks[4], marks[-1])])"""
    megabytes, kernels, held = json.loads(run_python(script, RADDLE_DEVICE="cpu"))
    assert (megabytes < 10, kernels < 20, held < 1 << 16) == (True, True, True)


def test_a_locale_with_a_decimal_comma_changes_no_kernel(device, tmp_path):
    made = subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=False)
    if made.returncode != 0:
        pytest.skip("the locales' sources are not installed")
    script = """
        import locale
        locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
        x = rd.linspace(0.5, 1234.5, 2001)
        mean = rd.mean(rd.nn.gelu(x * 1.5) + 0.25).item()
        print(locale.str(0.5), round(mean, 2), repr(x[:1]), rd.tuning_budget())"""
    variables = {"LOCPATH": tmp_path, "RADDLE_CACHE_DIR": tmp_path / "cache", "RADDLE_TUNING_BUDGET": "0.0"}
    comma, mean, rest = run_python(script, RADDLE_DEVICE=device, **variables).split(" ", 2)
    assert (comma, mean, "[0.5]" in rest) == ("0,5", "926.5", True)


def test_eight_processes_share_a_cache_that_others_were_killed_in(tmp_path):
    script = """import raddle as rd
x = rd.reshape(rd.arange(3000 * 400) % 3, (3000, 400))
print(flush=True)
print([rd.sum(rd.max(x * scale, axis=0) // scale).item() for scale in (1, 2.0)], rd.sum(x == 1).item())"""
    variables = os.environ | {
        "RADDLE_DEVICE": "cpu",
        "RADDLE_CACHE_DIR": str(tmp_path),
        "RADDLE_CPU_JIT": "1",
    }

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", script], env=variables, stdout=subprocess.PIPE, text=True
        )

    with start() as victim:
        while victim.poll() is None and not any(path.is_file() for path in tmp_path.rglob("*")):
            pass
        victim.kill()
    for damages in (False, True):
        processes = [start() for _ in range(8)]
        assert {process.communicate()[0].strip() for process in processes} == {"[800, 800.0] 400000"}
        entries = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert entries
        assert all(path.parent.stat().st_mode & 0o077 == 0 for path in entries)
        for number, path in enumerate([] if damages else entries):
            path.write_bytes(path.read_bytes()[: -number - 1] + b"x" * (number % 2))
