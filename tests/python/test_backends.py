"""Loading vendors' libraries. Each test has a process of its own, since a load lasts."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import raddle as rd
import support
from support import run_python

PROGRAMS = Path(os.environ.get("RADDLE_BIN", "")).resolve()
STAND_INS = {make: PROGRAMS / f"lib{make}_stand_in.so" for make in ("cutensor", "hiptensor")}
SLOTS = {"cutensor": "cuda", "hiptensor": "rocm"}
HIP_STAND_IN = PROGRAMS.parent / "hip_stand_in" / "libamdhip64.so.6"
CUTENSOR = Path(os.environ.get("RADDLE_TEST_CUTENSOR", "/absent"))

each_make = pytest.mark.parametrize("make", STAND_INS)
needs_cutensor = pytest.mark.skipif(not CUTENSOR.is_file(), reason="RADDLE_TEST_CUTENSOR names no file")


def test_only_the_cpu_is_there_at_first():
    own = rd.backends.cpu()
    assert (own.name, own.version, own.path) == ("raddle", rd.__version__, None)
    assert (rd.backends.cuda(), rd.backends.rocm()) == (None, None)


@each_make
def test_a_load_fills_its_own_slot_with_that_very_file(make, tmp_path):
    copy = shutil.copy(STAND_INS[make], tmp_path / "libm.so.6")
    script = f"""
        import os
        print(rd.backends.load_{make}({str(STAND_INS[make])!r}), rd.backends.cuda(), rd.backends.rocm())
        os.chdir({str(tmp_path)!r})
        rd.backends.load_{make}("libm.so.6")
        print(rd.backends.{SLOTS[make]}().path)
    """
    loaded = f"Backend({make} 2.2.1)"
    slots = f"{loaded} None" if make == "cutensor" else f"None {loaded}"
    assert run_python(script).splitlines() == [f"{loaded} {slots}", str(copy)]


@each_make
def test_a_failed_load_names_the_path_and_the_cause_and_changes_nothing(make, tmp_path):
    (tmp_path / "page.so").write_text("<html>Not found</html>" * 9)
    shutil.copy(STAND_INS[make], tmp_path / "old.so")
    version = 2_000_000 if make == "hiptensor" else 20_000
    source = f"unsigned long {make}GetVersion(void) {{ return {version}; }}"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "part.so"],
        input=source,
        text=True,
        check=True,
    )
    other = STAND_INS["hiptensor" if make == "cutensor" else "cutensor"]
    causes = {
        "absent.so": "No such file",
        "": "",
        STAND_INS[make].name: "No such file",  # Though the loader's own search would find it.
        ".": "not a file",
        "page.so": "invalid ELF header",
        str(other): f"no symbol {make}GetVersion",
        "part.so": f"no symbol {make}Create",
        "old.so": "1.7.0, and Raddle needs version 2",
    }
    script = f"""
        import os
        os.chdir({str(tmp_path)!r})
        first = rd.backends.load_{make}({str(STAND_INS[make])!r})
        os.environ["TENSOR_STAND_IN_VERSION"] = "{1007000 if make == "hiptensor" else 10700}"
        for path in {list(causes)}:
            try:
                rd.backends.load_{make}(path)
            except OSError as error:
                print(error)
            assert rd.backends.{SLOTS[make]}().path == first.path
        assert "old.so" not in open("/proc/self/maps").read()
    """
    folders = os.pathsep.join([str(PROGRAMS), os.environ.get("LD_LIBRARY_PATH", "")])
    messages = run_python(script, LD_LIBRARY_PATH=folders).splitlines()
    for (path, cause), message in zip(causes.items(), messages, strict=True):
        assert message.startswith(f"load_{make}: {path}: ")
        assert cause in message


@needs_cutensor
def test_the_real_cutensor_loads_with_no_gpu():
    script = f"print(rd.backends.load_cutensor({str(CUTENSOR)!r}).version, rd.backends.cuda().path)"
    version, path = run_python(script, CUDA_VISIBLE_DEVICES="").split()
    assert (version[:2], path) == ("2.", str(CUTENSOR.resolve()))


TRIALS = """
    import numpy as np
    rng = np.random.default_rng(0)
    values = rng.integers(-2, 3, ({size}, 32, 32)).astype(np.float32)
    x = rd.asarray(values, device="{device}")
    works = [
        lambda xp, x: xp.einsum("ajk,blj->aklb", x[:12], x[:32]),
        lambda xp, x: xp.sum(x, axis=1),
        lambda xp, x: xp.reshape(xp.permute_dims(x, (2, 0, 1)), (-1, 64)),
    ]
    def trials():
        counts = []
        for work in works:
            before = rd.stats()["tuning_trials"]
            assert (np.asarray(work(rd, x)) == work(np, values)).all()
            counts.append(rd.stats()["tuning_trials"] - before)
        return counts
    trials()
    assert trials() == [0, 0, 0]
    rd.backends.load_{make}("{path}")
    assert min(trials()) >= 2
    assert trials() == [0, 0, 0]
"""


@pytest.mark.skipif(not HIP_STAND_IN.is_file(), reason="the HIP stand-in is not built")
def test_hiptensor_joins_the_trials(tmp_path):
    script = TRIALS.format(size=1024, device="hip:0", make="hiptensor", path=STAND_INS["hiptensor"])
    script += f"    import ctypes; print(ctypes.CDLL('{STAND_INS['hiptensor']}').stand_in_executions())"
    assert int(run_python(script, RADDLE_HIP_LIBRARY=HIP_STAND_IN, RADDLE_CACHE_DIR=tmp_path)) >= 3


@needs_cutensor
@pytest.mark.skipif(
    "cuda:0" not in support.device_names(), reason="RADDLE_TEST_DEVICES names no GPU of NVIDIA's"
)
def test_the_real_cutensor_joins_the_trials(tmp_path):
    script = TRIALS.format(size=4096, device="cuda:0", make="cutensor", path=CUTENSOR) + "    print('ran')"
    assert run_python(script, RADDLE_CACHE_DIR=tmp_path) == "ran"
