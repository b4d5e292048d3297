"""Source in each device's own language."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import raddle as rd
from support import check, counted, device_names, kernels_for, operand, run_python

LANGUAGES = {"cuda": "cuda", "hip": "cuda", "vulkan": "glsl", "webgpu": "wgsl", "metal": "msl"}
on_gpus = pytest.mark.parametrize(
    "device", [name for name in device_names() if name.split(":")[0] in LANGUAGES], indirect=True
)
HIP_STAND_IN = Path(os.environ.get("RADDLE_BIN", "")).resolve().parent / "hip_stand_in" / "libamdhip64.so.6"

C_LIKE = """const int i = group_id * group_size + thread_id;
if (i < n) {
  y[i] = T(alpha) * x[i] + (SHIFTS ? shifted(BY) : 0);
  index[i] = i;
}"""
AXPY = {
    "inputs": ["x"],
    "outputs": ["y", "index"],
    "scalars": {"n": rd.int32, "alpha": rd.float32},
    "cuda": C_LIKE,
    "msl": C_LIKE,
    "glsl": C_LIKE.replace("[i]", ".at[i]"),
    "wgsl": """let i = group_id * group_size + thread_id;
        if i < n {
          y[i] = T(alpha) * x[i] + T(select(0, shifted(BY), SHIFTS));
          index[i] = i;
        }""",
    "headers": {
        "cuda": "__device__ int shifted(int by) { return 1 << by; }",
        "glsl": "int shifted(int by) { return 1 << by; }",
        "msl": "int shifted(int by) { return 1 << by; }",
        "wgsl": "fn shifted(by: u32) -> i32 { return 1i << by; }",
    },
}
axpy = rd.kernel.Source("axpy", **AXPY)


def run_axpy(x, alpha=2, by=3, shifts=True):
    return axpy(
        x,
        outputs=[(x.shape, x.dtype), (x.shape, rd.int32)],
        workgroups=-(-x.size // 64),
        threads=64,
        scalars={"alpha": alpha, "n": x.size},
        parameters={"T": x.dtype, "BY": by, "SHIFTS": shifts},
    )


@on_gpus
@pytest.mark.parametrize("view", ["contiguous", "transposed", "misaligned"])
@pytest.mark.parametrize("dtype", [rd.float32, rd.int32])
def test_it_sees_its_tensors_in_row_major_order(device, rng, dtype, view):
    x, values = operand(rng, (7, 41), dtype, view, -9, 9)
    y, index = run_axpy(x)
    check(y + 1, 2 * values + 9, dtype, ulps=2, scale=32)
    check(index, np.arange(7 * 41).reshape(7, 41), rd.int32)
    assert run_axpy(x[:0])[0].shape == (0, 41)


@on_gpus
def test_parameters_make_new_kernels_and_scalars_do_not(device):
    x = rd.asarray([1.0, 2.0])
    assert run_axpy(x, by=4)[0].tolist() == [18, 20]
    assert run_axpy(x, by=4, shifts=False)[0].tolist() == [2, 4]
    assert counted("kernels_compiled", lambda: rd.eval(run_axpy(x, alpha=-1, by=4)[0])) == 0
    assert run_axpy(x, alpha=-1, by=4)[0].tolist() == [15, 14]
    assert kernels_for(lambda: run_axpy(x)[0]) == 1
    assert "shifted" in rd.explain(run_axpy(x)[0], source=True)


@on_gpus
def test_it_is_captured_on_a_stream(device):
    step = rd.capture(lambda x: run_axpy(run_axpy(x + 1)[0])[0] * 2)
    with rd.Stream(device):
        for first in (0.0, 1.0, 2.0):
            whole = rd.arange(200.0) + first
            assert step(whole[128:131]).tolist() == [8 * (i + first + 1) + 48 for i in range(128, 131)]
    assert step.replays == 2


@on_gpus
def test_outputs_can_start_as_zeros(device):
    body = "y[thread_id * 2] = 1.0f;"
    source = rd.kernel.Source(
        "evens", inputs=[], outputs=["y"], cuda=body, msl=body, wgsl=body, glsl=body.replace("y[", "y.at[")
    )
    for _ in range(2):
        rd.eval(rd.full(4, 7.0))
        assert source(outputs=[(4, rd.float32)], workgroups=1, threads=2, zeroed=True)[0].tolist() == [
            1,
            0,
            1,
            0,
        ]


@on_gpus
@pytest.mark.parametrize("part", ["body", "header"])
def test_a_mistake_has_its_line_and_the_compilers_log(device, part):
    language = LANGUAGES[device.runtime_name]
    wrong = {"body": "\n\ny_is_misspelt = 1;", "header": "\n\nconst wrong = y_is_misspelt;"}[part]
    parts = {language: wrong} if part == "body" else {language: " ", "headers": {language: wrong}}
    line = test_a_mistake_has_its_line_and_the_compilers_log.__code__.co_firstlineno + 7
    source = rd.kernel.Source("typo", inputs=[], outputs=["y"], **parts)
    (result,) = source(outputs=[(1, rd.float32)], workgroups=1, threads=1)
    with pytest.raises(
        rd.KernelError, match=rf"(?s)^typo: .*test_hand_written.py:{line}: .*typo\.{part}[:(]3"
    ):
        result.tolist()
    assert (rd.ones(2) * 2).tolist() == [2, 2]


@on_gpus
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"threads": 0}, ValueError, "threads, not 0"),
        ({"threads": 1 << 20}, ValueError, "threads"),
        ({"workgroups": -1}, ValueError, "workgroups"),
        ({"workgroups": 1 << 40}, ValueError, "workgroups"),
        ({"shared_bytes": 1 << 30}, ValueError, "shared memory"),
        ({"outputs": [(2, rd.float32)]}, ValueError, "2 outputs"),
        ({"scalars": {"n": 2}}, TypeError, "scalar alpha"),
        ({"scalars": {"n": 2.5, "alpha": 1}}, TypeError, "scalar n"),
        ({"scalars": {"n": 1 << 40, "alpha": 1}}, ValueError, "out of range"),
        ({"scalars": {"n": 2, "alpha": 1, "beta": 1}}, TypeError, "does not declare"),
        ({"parameters": {"BY": "1; }"}}, TypeError, "parameter BY"),
        ({"parameters": {"B Y": 1}}, ValueError, "not a name"),
        ({"parameters": {"x": 1}}, ValueError, "name x is taken"),
    ],
)
def test_a_bad_launch_is_refused_at_the_call(device, change, error, words):
    good = {"outputs": [(2, rd.float32)] * 2, "workgroups": 1, "threads": 2, "scalars": {"n": 2, "alpha": 1}}
    with pytest.raises(error, match=f"^axpy: .*{words}"):
        axpy(rd.ones(2), **(good | change))


@pytest.mark.parametrize(
    ("name", "change", "error"),
    [
        ("a; b", {}, ValueError),
        ("ok", {"inputs": ["x, float* z"]}, ValueError),
        ("ok", {"inputs": ["y"]}, ValueError),
        ("ok", {"inputs": ["thread_id"]}, ValueError),
        ("ok", {"outputs": []}, ValueError),
        ("ok", {"scalars": {"n": rd.int8}}, TypeError),
        ("ok", {"cuda": "a\0b"}, ValueError),
        ("ok", {"spirv": b"abc"}, ValueError),
        ("ok", {"headers": {"opencl": ""}}, ValueError),
    ],
)
def test_a_bad_definition_is_refused(name, change, error):
    with pytest.raises(error):
        rd.kernel.Source(name, **(AXPY | change))


def test_a_device_with_no_source_says_so(device):
    source = rd.kernel.Source("nothing", inputs=[], outputs=["y"])
    assert not source.runs_on(device)
    assert axpy.runs_on(device) == (device.runtime_name in LANGUAGES)
    with pytest.raises(ValueError, match=f"^nothing: .*{device.name}"):
        source(outputs=[(1, rd.float32)], workgroups=1, threads=1)


SHADER = """#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
layout(constant_id = 0) const int TIMES = 1;
layout(constant_id = 1) const bool NEGATES = false;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(push_constant) uniform Arguments {
  layout(offset = 16) Floats x;
  layout(offset = 24) Floats y;
  layout(offset = 32) float shift;
};
void main() {
  uint i = gl_GlobalInvocationID.x;
  y.at[i] = (NEGATES ? -TIMES : TIMES) * x.at[i] + shift;
}
"""


@pytest.mark.parametrize("device", [name for name in device_names() if "vulkan" in name], indirect=True)
def test_a_spirv_module_takes_its_parameters_as_constants(device, tmp_path):
    if not shutil.which("glslangValidator"):
        pytest.skip("glslangValidator is not installed")
    (tmp_path / "a.comp").write_text(SHADER)
    subprocess.run(["glslangValidator", "--target-env", "vulkan1.2", "a.comp"], cwd=tmp_path, check=True)
    module = (tmp_path / "comp.spv").read_bytes()

    def run(spirv=module, threads=4, parameters=None):
        source = rd.kernel.Source(
            "scale", inputs=["x"], outputs=["y"], scalars={"s": rd.float32}, spirv=spirv
        )
        launch = {"workgroups": 1, "threads": threads, "scalars": {"s": 0.5}, "parameters": parameters}
        return source(rd.arange(4.0), outputs=[(4, rd.float32)], **launch)[0].tolist()

    assert run() == [0.5, 1.5, 2.5, 3.5]
    assert run(parameters={"TIMES": 3, "NEGATES": True}) == [0.5, -2.5, -5.5, -8.5]
    for change, words in [
        ({"threads": 8}, "4 x 1 x 1"),
        ({"spirv": b"<html>404</html>" * 4}, "not SPIR-V"),
        ({"spirv": module[:-12]}, "SPIR-V"),
        ({"parameters": {"TIMES": True}}, "does not suit"),
    ]:
        with pytest.raises(rd.KernelError, match=words):
            run(**change)


@pytest.mark.skipif(not HIP_STAND_IN.exists(), reason="the HIP stand-in is not built")
def test_cuda_source_serves_hip():
    script = f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from test_hand_written import run_axpy
        x = rd.asarray([1.0, 2.0], dtype=rd.bfloat16, device="hip")
        print(*(result.tolist() for result in run_axpy(x)))"""
    assert (
        run_python(script, RADDLE_HIP_LIBRARY=HIP_STAND_IN, RADDLE_TEST_DEVICES="hip")
        == "[10.0, 12.0] [0, 1]"
    )
