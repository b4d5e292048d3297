"""Compiling ahead, the tuning budget, cancellation, and work in slices."""

import math

import numpy as np
import pytest

import raddle as rd
from support import counted, run_python


@pytest.fixture
def untuned(cpu, tmp_path):
    """Gives a function that counts the trials of a problem which nothing has been stored for."""
    folder = rd.cache_dir()
    rd.set_cache_dir(tmp_path)
    x = rd.ones((3001, 700))

    def column_sum():
        assert rd.sum(x, axis=0).tolist() == [3001] * 700

    rd.eval(x)
    with rd.Stream():
        yield lambda: counted("tuning_trials", column_sum)
    rd.set_tuning_budget(math.inf)
    rd.set_tuning_callback(None)
    rd.set_cache_dir(folder)


def test_a_spent_budget_leaves_the_choice_open_for_the_next(untuned):
    rd.set_tuning_budget(0)
    assert untuned() == 0
    rd.set_tuning_budget(1000)
    assert untuned() > 1
    assert 0 < rd.tuning_budget() < 1000
    rd.set_tuning_budget(1000)
    assert (untuned(), rd.tuning_budget()) == (0, 1000)


def test_the_callback_hears_each_step_and_can_stop_the_trials(untuned):
    rd.set_tuning_callback(lambda progress: rd.set_tuning_budget(0))
    assert untuned() == 0
    heard = []
    rd.set_tuning_callback(heard.append)
    rd.set_tuning_budget(math.inf)
    assert untuned() > 1
    assert [progress.step for progress in heard] == list(range(heard[0].steps + 1))
    assert {(progress.operation, progress.device) for progress in heard} == {("sum", "cpu")}


def test_a_callback_that_uses_tensors_gets_an_error_and_no_deadlock(untuned):
    refused = []

    def meddle(progress):
        for action in (lambda: rd.ones(2), rd.synchronize, rd.Stream.current().flush):
            with pytest.raises(ValueError, match="inside a callback") as caught:
                action()
            refused.append(caught)

    rd.set_tuning_callback(meddle)
    assert untuned() > 1
    assert len(refused) > 3


def test_a_bad_budget_is_refused():
    for seconds in (-1, math.nan):
        with pytest.raises(ValueError, match="not a number of seconds"):
            rd.set_tuning_budget(seconds)
    script = "try: print(rd.tuning_budget())\nexcept ValueError as error: print(error)"
    assert run_python(script, RADDLE_TUNING_BUDGET="1.5") == "1.5"
    assert run_python(script, RADDLE_TUNING_BUDGET="soon").startswith("RADDLE_TUNING_BUDGET: 'soon'")


def test_what_is_compiled_ahead_is_not_compiled_again(device, tmp_path):
    script = """
        x = rd.asarray([[0.0] * 24] * 24)
        y = rd.sum(rd.nn.softmax(rd.tanh(x @ x)) @ (x + 1))
        launched = rd.stats()["kernels_launched"]
        compilation = rd.Compilation(y, x)
        compilation.wait()
        ahead = rd.stats()
        rd.eval(y)
        late = rd.stats()["kernels_compiled"] - ahead["kernels_compiled"]
        early = ahead["kernels_launched"] - launched
        print(compilation.done(), compilation.kernels > 2, early, round(float(y)))
        print(late)
        left_running = rd.Compilation(rd.sort(rd.cumulative_sum(rd.cos(x), axis=0)))"""
    outcome, compiled = run_python(script, RADDLE_DEVICE=device, RADDLE_CACHE_DIR=tmp_path).splitlines()
    assert outcome == "True True 0 576"
    # A WebGPU pipeline depends on which buffers alias, which only a launch tells.
    assert compiled == "0" or device.runtime_name == "webgpu"


def test_cancelled_work_does_not_run_and_the_stream_goes_on(device):
    x = rd.arange(4.0)
    rd.eval(x)
    elsewhere = x + 1
    with rd.Stream(device) as stream:
        done = x * 2
        rd.eval(done)
        dropped = rd.exp(done)
        launches = rd.stats()["kernels_launched"]
        stream.cancel()
        for spoilt in (dropped, dropped + 1):
            with pytest.raises(rd.CancelledError):
                spoilt.tolist()
        assert rd.stats()["kernels_launched"] == launches
        assert ((done + elsewhere).tolist(), x.tolist()) == ([1, 4, 7, 10], [0, 1, 2, 3])


def test_steps_finish_the_work_with_the_same_result(device):
    turn = np.roll(np.eye(8, dtype=np.float32), 1, axis=0)
    with rd.Stream(device) as stream:
        stream.set_submission_limit(1e-9)
        matrix = x = rd.asarray(turn)
        for _ in range(140):
            x = x @ matrix
        launches = rd.stats()["kernels_launched"]
        assert not stream.step()
        assert rd.stats()["kernels_launched"] - launches <= 1
        while not stream.step():
            pass
        assert rd.explain(x).endswith("waits for no kernel.\n")
        np.testing.assert_array_equal(np.asarray(x), np.linalg.matrix_power(turn, 141))
        with pytest.raises(ValueError, match="not a number of seconds"):
            stream.set_submission_limit(-1)
