"""Traces, NVTX ranges, the log and profiles."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import raddle as rd
from support import is_simulated, run_python

WORK = """
    x = rd.ones((3001, 700))
    rd.eval(x)
    with rd.Stream():
        rd.eval(rd.sum(x, axis=0))
    rd.eval(rd.exp(x) + 1)
"""


def spans(events, category):
    return [event for event in events if event.get("cat") == category]


def test_the_variable_traces_a_whole_run(tmp_path):
    path = tmp_path / "trace é.json"
    run_python(
        WORK,
        RADDLE_TRACE=path,
        RADDLE_DEVICE="cpu",
        RADDLE_CACHE_DIR=tmp_path,
        RADDLE_AUTOTUNE=1,
        RADDLE_CPU_JIT=1,
    )
    events = json.loads(path.read_text())["traceEvents"]
    assert {"ones", "sum", "exp", "add", "eval"} <= {event["name"] for event in spans(events, "operation")}
    assert spans(events, "compile")
    (tuning,) = spans(events, "tune")
    kernels = {event["name"]: event for event in spans(events, "kernel")}
    assert tuning["args"]["winner"] == kernels["sum"]["args"]["variant"]
    assert kernels["exp + add"]["args"]["bytes"] == 2 * 4 * 3001 * 700
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {tracks[event["tid"]] for event in kernels.values()} == {"cpu stream 0", "cpu stream 1"}
    assert max(event["args"]["bytes_in_use"] for event in spans(events, "memory")) >= 2 * 4 * 3001 * 700
    assert all(event["dur"] >= 0 and event["ts"] >= 0 for event in events if event["ph"] == "X")


def test_each_device_has_its_kernels_in_order(device, tmp_path):
    x = rd.arange(64.0)
    step = rd.capture(lambda x: rd.cumulative_sum(x * 2) + rd.flip(rd.cumulative_sum(x)))
    rd.eval(step(x), step(x))
    rd.start_trace(tmp_path / "trace.json")
    results = [step(x), x + 1]
    rd.eval(*results)
    rd.stop_trace()
    rd.eval(x - 1)
    kernels = spans(json.loads((tmp_path / "trace.json").read_text())["traceEvents"], "kernel")
    names = [event["name"] for event in kernels]
    assert (names.count("cumulative_sum") >= 1, names[-1], step.replays) == (True, "add", 2)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 0.01 for a, b in pairwise(kernels))
    assert results[0].tolist()[:2] == [2016, 1955]


def test_work_in_flight_at_exit_is_in_the_trace(device, tmp_path):
    run_python("rd.eval(rd.exp(rd.ones(8)))", RADDLE_TRACE=tmp_path / "t", RADDLE_DEVICE=device)
    assert spans(json.loads((tmp_path / "t").read_text())["traceEvents"], "kernel")[-1]["name"].endswith(
        "exp"
    )


def test_a_killed_process_leaves_a_whole_document(tmp_path):
    script = "import os\nfor _ in range(2000): rd.eval(rd.ones(2) + 1)\nos._exit(0)"
    run_python(script, RADDLE_TRACE=tmp_path / "t", RADDLE_DEVICE="cpu")
    assert len(json.loads((tmp_path / "t").read_text())["traceEvents"]) > 1000


def test_a_trace_that_cannot_be_written_is_an_error(cpu, tmp_path):
    with pytest.raises(OSError, match=r"start_trace: cannot write .*absent"):
        rd.start_trace(tmp_path / "absent" / "trace.json")
    script = "try: rd.ones(1)\nexcept OSError as error: print(error)"
    assert run_python(script, RADDLE_TRACE=tmp_path).startswith("RADDLE_TRACE: cannot write")


PROFILER = """
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <cstdio>
static int push(const char* name) { return std::printf("push %s\\n", name); }
static int pop() { return std::printf("pop\\n"); }
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
  auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get(NVTX_ETID_CALLBACKS));
  auto* version = static_cast<const NvtxExportTableVersionInfo*>(get(NVTX_ETID_VERSIONINFO));
  if (callbacks->struct_size != sizeof *callbacks || version->struct_size != sizeof *version) return 0;
  version->SetInjectionNvtxVersion(NVTX_VERSION);
  const unsigned sizes[] = {0, NVTX_CBID_CORE_SIZE, NVTX_CBID_CUDA_SIZE, NVTX_CBID_OPENCL_SIZE,
                            NVTX_CBID_CUDART_SIZE, NVTX_CBID_CORE2_SIZE, NVTX_CBID_SYNC_SIZE};
  NvtxFunctionTable table;
  unsigned size;
  for (int module = NVTX_CB_MODULE_SIZE - 1; module >= NVTX_CB_MODULE_CORE; --module)
    if (!callbacks->GetModuleFunctionTable(NvtxCallbackModule(module), &table, &size) ||
        size != sizes[module])
      return 0;
  *table[NVTX_CBID_CORE_RangePushA] = NvtxFunctionPointer(push);
  *table[NVTX_CBID_CORE_RangePop] = NvtxFunctionPointer(pop);
  return version->version == NVTX_VERSION;
}
"""


def test_a_profiler_built_on_nvidias_header_gets_ranges(tmp_path):
    headers = [path for folder in sys.path for path in Path(folder).glob("nvidia/*/include/nvtx3")]
    if not headers:
        pytest.skip("NVTX's header, which comes with PyTorch's CUDA build, is not installed")
    tool = tmp_path / "profiler.so"
    command = ["c++", "-xc++", "-", "-shared", "-fPIC", "-I", headers[0].parent, "-o", tool]
    subprocess.run(command, input=PROFILER.encode(), check=True)
    lines = run_python(
        "rd.eval(rd.exp(rd.ones(2)))", NVTX_INJECTION64_PATH=tool, RADDLE_DEVICE="cpu"
    ).splitlines()
    assert {"push raddle operation: exp", "push raddle launch: ones + exp"} <= set(lines)
    assert 2 * lines.count("pop") == len(lines)


def test_the_log_tells_of_compilation_and_tuning(tmp_path):
    script = "    rd.set_log_callback(print)" + WORK + "    rd.set_log_callback(None)\n    rd.eval(rd.sin(x))"
    lines = run_python(
        script, RADDLE_DEVICE="cpu", RADDLE_CACHE_DIR=tmp_path, RADDLE_AUTOTUNE=1, RADDLE_CPU_JIT=1
    ).splitlines()
    assert sum(line.startswith("debug compiled map for cpu") for line in lines) == 2
    assert sum(line.startswith("info tuned sum over") for line in lines) == 1
    script = "rd.set_log_callback(print)\nrd.eval(rd.ones(2))"
    assert run_python(
        script, RADDLE_DEVICE="cpu", RADDLE_CPU_JIT=1, RADDLE_LLVM_LIBRARY="/absent"
    ).startswith("warning cpu: runs on precompiled loops: /absent")


def test_a_profile_has_each_kernels_time_and_share(device, fused):
    side = 32 if is_simulated(device) else 128
    x = rd.ones((side, side))
    before = rd.exp(x)
    with rd.Profile() as profile:
        for _ in range(3):
            rd.eval(rd.tanh(x @ x))
        last = x + before
    rd.eval(last - 1)
    rows = {row.operations: row for row in profile.rows}
    assert {name: row.calls for name, row in rows.items()} == {"matmul + tanh": 3, "add": 1}
    product, add = rows["matmul + tanh"], rows["add"]
    assert (product.flops, add.flops, add.bytes, add.device) == (
        3 * 2 * side**3,
        0,
        3 * 4 * side**2,
        device.name,
    )
    assert add.bandwidth_share == pytest.approx(add.bytes / add.seconds / rd.measured_bandwidth())
    assert product.flops_share == pytest.approx(
        product.flops / product.seconds / rd.measured_flops(rd.float32)
    )
    assert [row.seconds for row in profile.rows] == sorted(
        (row.seconds for row in profile.rows), reverse=True
    )
    heading, *lines = str(profile).splitlines()
    assert "of bandwidth" in heading
    assert [row.operations in line for row, line in zip(profile.rows, lines, strict=True)] == [True, True]
