"""How a new process finds HIP, with the stand-in for ROCm that the C++ tests build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STAND_IN = Path(os.environ.get("RADDLE_BIN", "")).resolve().parent / "hip_stand_in"
CONDA = Path(os.environ.get("CONDA_PREFIX", "/absent")) / "lib"

pytestmark = pytest.mark.skipif(not STAND_IN.is_dir(), reason="the HIP stand-in is not built")


def run(script, library=STAND_IN / "libamdhip64.so.6", **variables):
    """What the script prints, and then the message of an error that it ends with."""
    program = f"import raddle as rd\ntry:\n  {script}\nexcept RuntimeError as error:\n  print(error)"
    environment = {**os.environ, "RADDLE_HIP_LIBRARY": str(library), **variables}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"HIP_STAND_IN_CARDS": ""}, "HIP found no GPU"),
        ({"HIP_STAND_IN_CARDS": "gfx9999"}, "cannot compile for gfx9999"),
        ({"HIP_STAND_IN_VERSION": "50221153"}, "HIP 5.2 is too old"),
        ({"RADDLE_HIP_LIBRARY": "/absent.so"}, "RADDLE_HIP_LIBRARY names /absent.so"),
        ({"RADDLE_HIP_LIBRARY": "libm.so.6"}, "has no symbol hipRuntimeGetVersion"),
        ({"RADDLE_HIPRTC_LIBRARY": "/absent.so"}, "RADDLE_HIPRTC_LIBRARY names /absent.so"),
    ],
)
def test_an_absent_runtime_says_why(variables, reason):
    message = run("rd.Device('hip')", **variables)
    assert message.startswith("hip: unavailable: ")
    assert reason in message


def test_an_old_hiprtc_is_refused_before_it_can_abort(tmp_path):
    old = shutil.copy(STAND_IN / "libhiprtc.so.6", tmp_path / "libhiprtc.so.5.2.21153")
    assert "hiprtc 5.2.21153 is too old" in run("rd.Device('hip')", RADDLE_HIPRTC_LIBRARY=str(old))


def test_an_unknown_card_leaves_the_others_their_numbers():
    script = "print(rd.Device('hip'), rd.Device('hip:1')); rd.Device('hip:0')"
    assert run(script, HIP_STAND_IN_CARDS="gfx9999,gfx1030").splitlines() == [
        "hip:1 hip:1",
        "hip:0: unavailable: the card cannot be used, though hip:1 can.",
    ]


def test_a_card_with_no_matrix_unit_multiplies():
    script = (
        "x = rd.ones((40, 40), dtype=rd.float16, device='hip'); print((x @ x).tolist() == [[40] * 40] * 40)"
    )
    assert run(script, HIP_STAND_IN_CARDS="gfx1030") == "True"


def test_a_tensor_moves_between_cards():
    script = "x = rd.arange(4, device='hip:1') * 2; print(x.to_device('hip:0').tolist())"
    assert run(script) == "[0, 2, 4, 6]"


def test_two_of_condas_llvms_are_kept_apart(tmp_path):
    hiprtc, comgr = CONDA / "libhiprtc.so.6", CONDA / "libamd_comgr.so.2"
    llvms = sorted(CONDA.glob("libLLVM.so.*"))
    if not hiprtc.exists() or len(llvms) < 2:
        pytest.skip("conda's hiprtc and lavapipe are not both installed")
    load = "import ctypes; ctypes.CDLL({!r}); ".format
    message = run(load(str(llvms[-1])) + "rd.Device('hip')", RADDLE_HIPRTC_LIBRARY=str(hiprtc))
    assert f"cannot work in one process with {llvms[-1]}" in message
    script = load(str(comgr)) + "print((rd.arange(3, device='cpu') * 2).tolist())"
    assert run(script, RADDLE_LLVM_LIBRARY=str(llvms[-1]), RADDLE_CACHE_DIR=str(tmp_path)) == "[0, 2, 4]"


def test_a_captured_step_is_replayed_as_a_graph():
    script = (
        "import functools; rd.set_default_device('hip'); w = rd.asarray([[0, 1], [1, 1]]); "
        "step = rd.capture(lambda x: functools.reduce(rd.matmul, [x] + [w] * 8)); "
        "print([y.tolist()[0][1] for y in [step(w * i) for i in range(4)]], step.replays)"
    )
    assert run(script) == "[0, 34, 68, 102] 3"
