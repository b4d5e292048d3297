"""Loading a runtime by path. `./run test outside-runtime` runs the conformance suite on it."""

import shutil

import pytest

from generate_support import PROGRAM
from support import run_python

LIBRARY = PROGRAM.with_name("liblockstep_runtime.so")


def test_its_devices_are_listed_and_compute_but_are_never_the_best():
    script = f"""
        (device,) = rd.load_runtime({str(LIBRARY)!r})
        assert rd.load_runtime({str(LIBRARY)!r}) == [device] == [rd.Device("lockstep")] == rd.devices()[-1:]
        assert rd.Device.best() != device and rd.runtimes()[-1].name == "lockstep"
        x = rd.asarray([[1.0, 2], [3, 4]], device=device)
        print(device, device.info().description, (x @ x + 1).tolist())"""
    assert run_python(script, RADDLE_RUNTIMES="") == "lockstep:0 Lockstep GPU [[8.0, 11.0], [16.0, 23.0]]"


def test_the_variable_loads_it_and_its_failures_have_its_words(tmp_path):
    script = "try: print(rd.exp(rd.zeros(1)).tolist())\nexcept RuntimeError as error: print(error)"
    common = {"RADDLE_RUNTIMES": f":{LIBRARY}", "RADDLE_DEVICE": "lockstep:0", "RADDLE_CACHE_DIR": tmp_path}
    assert run_python(script, LOCKSTEP_FLAW="compile", **common) == "exp: lockstep: the compiler is missing."
    assert run_python(script, **common) == "[1.0]"
    assert run_python(script, LOCKSTEP_FLAW="compile", **common) == "[1.0]", "the cache has its binary"


def attempt(path, **variables):
    script = f"""
        before = rd.devices()
        try:
            rd.load_runtime({str(path)!r})
        except OSError as error:
            print(error)
        assert rd.devices() == before"""
    message = run_python(script, **{"RADDLE_RUNTIMES": ""} | variables)
    assert message.startswith(f"load_runtime: cannot load {path}: ")
    return message


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("version", "not for version 1"),
        ("name", "a runtime called cuda already"),
        ("function", "is NULL"),
        ("device", "the card is on fire"),
        ("threads", "needs 256 threads"),
    ],
)
def test_a_flawed_library_is_refused_and_changes_nothing(flaw, cause):
    assert cause in attempt(LIBRARY, LOCKSTEP_FLAW=flaw)


def test_another_file_is_refused(tmp_path):
    assert "No such file" in attempt("liblockstep_runtime.so")
    assert "no symbol raddle_get_runtime" in attempt(LIBRARY.with_name("libcutensor_stand_in.so"))
    assert "called lockstep already" in attempt(shutil.copy(LIBRARY, tmp_path), RADDLE_RUNTIMES=LIBRARY)
