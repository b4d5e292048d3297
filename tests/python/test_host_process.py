"""Raddle inside someone else's process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import run_python, sized

ROOT = Path(__file__).parents[2]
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


@pytest.mark.plain_build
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
@pytest.mark.plain_build
def test_a_soak_of_changing_shapes_levels_off():
    script = f"import runpy; runpy.run_path({str(ROOT / 'bench/soak.py')!r}, run_name='__main__')"
    marks = [json.loads(line) for line in run_python(script, RADDLE_DEVICE="cpu").splitlines()]
    limits = {"resident_mib": 10, "kernels_compiled": 20, "bytes_in_use": 1 << 16}
    assert [name for name, limit in limits.items() if marks[-1][name] - marks[4][name] >= limit] == []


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


LONG_WORK = """
        import os, signal, threading, time
        # A job in the background starts with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = rd.ones((SIZE, SIZE)) / SIZE
        def queued(steps):
            y = x
            for _ in range(steps):
                y = y @ x
            return y
        queued(2)[0, 0].item()
        def press_ctrl_c_once_kernels_run():
            before = rd.stats()["kernels_launched"]
            def press():
                while rd.stats()["kernels_launched"] == before:
                    time.sleep(0.001)
                os.kill(os.getpid(), signal.SIGINT)
            threading.Thread(target=press).start()
"""


@pytest.mark.parametrize("wait", ["y[0, 0].item()", "rd.synchronize()", "rd.Stream.current().synchronize()"])
@pytest.mark.plain_build
def test_ctrl_c_ends_a_wait_and_loses_nothing(device, wait):
    """The other thread presses it, which it could not if the GIL were held."""
    script = f"""{LONG_WORK}
        def is_cut_short():
            try:
                press_ctrl_c_once_kernels_run()
                {wait}
                time.sleep(60)
            except KeyboardInterrupt:
                launched = rd.stats()["kernels_launched"]
                was_running = not rd.Stream.current().record().done()
                return was_running or rd.stats()["kernels_launched"] > launched
        # Short work may be over before the signal is seen.
        for steps in (8, 24, 72, 120, 120):
            rd.synchronize()
            y = queued(steps)
            if was_cut_short := is_cut_short():
                break
        print(was_cut_short)
        print(abs(y[0, 0].item() * SIZE - 1) < 1e-3)"""
    size = sized(device, simulated=64, software=512, cpu=2048, gpu=8192)
    assert run_python(script.replace("SIZE", str(size)), RADDLE_DEVICE=device).split() == ["True", "True"]


@pytest.mark.plain_build
def test_children_forked_while_the_parent_compiles_go_on_and_exit():
    script = """
        import os, signal, sys, time
        x = rd.ones((64, 64))
        peaks = [rd.max(rd.sin(rd.astype(x, dtype) * 1.0), axis=0) for dtype in
                 (rd.int8, rd.int16, rd.int32, rd.float16, rd.float64)]
        compilation = rd.Compilation(*peaks)
        children = 0
        while children == 0 or (children < 8 and compilation.kernels_done < compilation.kernels):
            children += 1
            time.sleep(0.004)
            if os.fork() == 0:
                signal.alarm(60)
                compilation.wait()
                sys.exit(int(any(abs(peak[0].item() - 0.841) > 0.001 for peak in peaks)))
        print({os.wait()[1] for _ in range(children)})"""
    printed = run_python(script, RADDLE_DEVICE="cpu", RADDLE_CACHE_DIR="/dev/null/none", **NO_FORK_WARNING)
    assert printed == "{0}"


def test_a_programs_own_handler_for_ctrl_c_may_use_tensors():
    script = f"""{LONG_WORK}
        seen = []
        signal.signal(signal.SIGINT, lambda *_: seen.append(rd.sum(rd.ones(3)).item()))
        y = queued(20)
        press_ctrl_c_once_kernels_run()
        print(round(y[0, 0].item() * SIZE), end=" ")
        while not seen:
            time.sleep(0.01)
        print(seen)"""
    assert run_python(script.replace("SIZE", "1024"), RADDLE_DEVICE="cpu") == "1 [3.0]"


def test_exit_with_work_in_flight(device):
    script = """
        import threading
        x = rd.ones((48, 48))
        def work():
            with rd.Stream():
                while True:
                    rd.eval(rd.tanh(x @ x))
                    started.set()
        started = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        rd.eval(x @ x @ x)
        pending = rd.exp(x) @ x
        print("done")"""
    assert run_python(script, RADDLE_DEVICE=device) == "done"


@pytest.mark.parametrize("is_first", [False, True])
def test_beside_pytorch_and_other_llvms(tmp_path, is_first):
    pytest.importorskip("llvmlite")
    script = f"""
        import ctypes, importlib.util
        if {is_first}:
            assert rd.sum(rd.arange(1000.0) * 2).item() == 999000
        import torch, llvmlite.binding as llvm
        if importlib.util.find_spec("triton"):
            import triton._C.libtriton
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        module = llvm.parse_assembly("define i32 @seven() {{ ret i32 7 }}")
        engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine())
        engine.finalize_object()
        compiled = rd.stats()["kernels_compiled"]
        after = rd.max(rd.from_dlpack(torch.ones(300, 300) @ torch.ones(300, 2)) + 1).item()
        print(after, rd.stats()["kernels_compiled"] > compiled or not rd.cpu_jit_enabled(),
              ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("seven"))())"""
    printed = run_python(script, RADDLE_DEVICE="cpu", RADDLE_CACHE_DIR=tmp_path)
    assert printed == "301.0 True 7"


def test_a_cache_that_is_full_or_from_another_version(tmp_path):
    script = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MOST, MOST))
        print(rd.sum(rd.arange(4) * 2).item(), rd.stats()["kernels_compiled"], rd.cache_info().entries)"""

    def run(limit=1 << 30):
        variables = {"RADDLE_DEVICE": "cpu", "RADDLE_CACHE_DIR": tmp_path, "RADDLE_CPU_JIT": 1}
        return run_python(script.replace("MOST", str(limit)), **variables)

    assert [run(limit=100), run(), run()] == ["12 1 0", "12 1 1", "12 0 1"]
    (entry,) = tmp_path.glob("*/*")
    entry.write_bytes(entry.read_bytes().replace(b"RADDLE01", b"RADDLE02", 1))
    assert [run(), run()] == ["12 1 1", "12 0 1"]
