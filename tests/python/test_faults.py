"""A device whose calls fail in turn. Each result is right or is an error, and nothing is left behind."""

import pytest

from support import run_python
from test_outside_runtime import LIBRARY

WORKLOADS = {
    "layers": """
        x = rd.asarray(values)
        return rd.sum(rd.nn.softmax(rd.tanh(x @ x.T)) @ x + rd.cumulative_sum(x, axis=1), axis=0)""",
    "writes and indices": """
        x = rd.asarray(values)
        before = x[1]
        x[rd.asarray([2, 0])] += 1
        x[1:, :2] = 7
        return rd.concat([rd.sort(x, axis=0)[0], before, x[x > 0.5]])""",
    "two streams": """
        with rd.Stream() as stream:
            x = rd.exp(rd.asarray(values))
            done = stream.record()
        rd.Stream.current().wait(done)
        return rd.max(x, axis=0) + x""",
    "capture": """
        step = rd.capture(lambda x: rd.tanh(x @ x.T) @ x)
        return step(step(step(rd.asarray(values))))""",
}
SCRIPT = """
import ctypes, gc, itertools, os, tempfile
import numpy as np

lockstep = ctypes.CDLL(LIBRARY)
lockstep.lockstep_fail.argtypes = [ctypes.c_int64, ctypes.c_int64]
values = np.sin(np.arange(24, dtype=np.float32)).reshape(4, 6)

def work():WORK

def attempt(device):
    rd.set_default_device(device)
    return np.asarray(work())

def trial(first, count):
    rd.load_runtime(LIBRARY)
    lockstep.lockstep_fail(first, count)
    try:
        np.testing.assert_allclose(attempt("lockstep"), expected, rtol=1e-4, atol=1e-5)
        outcome = "right"
    except (MemoryError, RuntimeError) as error:
        assert "injected fault" in str(error) or "out of memory" in str(error), error
        outcome = type(error).__name__
    calls = lockstep.lockstep_fail(0, 0)
    np.testing.assert_allclose(attempt("lockstep"), expected, rtol=1e-4, atol=1e-5)
    gc.collect()
    rd.synchronize()
    rd.trim()
    assert lockstep.lockstep_live_objects() == 0, (first, count)
    return outcome if calls > first else ""

expected = attempt("cpu")
outcomes = set()
# One failure is retried where it can be, and then all the later calls fail too.
for count in (1, 1 << 40):
    for first in itertools.count():
        # A new process, so that every kernel has to be compiled.
        reader, writer = os.pipe()
        if os.fork() == 0:
            with tempfile.TemporaryDirectory() as folder:
                rd.set_cache_dir(folder)
                os.write(writer, trial(first, count).encode())
            os._exit(0)
        os.close(writer)
        assert os.wait()[1] == 0, (first, count)
        with open(reader) as pipe:
            if not (outcome := pipe.read()):
                break
        outcomes.add(outcome)
print(*sorted(outcomes))
"""


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_call_fails_in_turn(name):
    script = SCRIPT.replace("WORK", WORKLOADS[name]).replace("LIBRARY", repr(str(LIBRARY)))
    variables = {"RADDLE_RUNTIMES": "", "PYTHONWARNINGS": "ignore::DeprecationWarning"}
    assert run_python(script, **variables) == "MemoryError RuntimeError right"
