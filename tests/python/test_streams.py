from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle as rd
from support import check, run_python, sized

pytestmark = pytest.mark.usefixtures("device")


def slow_ones(device):
    """Ones that take the device a while, so that a missing wait shows."""
    side = sized(device, simulated=32, cpu=256, gpu=2048)
    x = rd.ones((side, side))
    for _ in range(3):
        x = x @ x / side
    return x


def test_scopes_nest(device):
    default, outer, inner = rd.Stream.current(), rd.Stream(), rd.Stream(device)
    assert len({default, outer, inner, rd.Stream.current()}) == 3
    with outer as entered:
        assert entered is outer
        with pytest.raises(KeyError), inner:
            assert rd.Stream.current(device) == inner
            raise KeyError
        assert rd.Stream.current() == outer
        assert ThreadPoolExecutor(1).submit(rd.Stream.current).result() == default
    assert rd.Stream.current() == default
    assert outer.device == device
    with pytest.raises(ValueError, match="innermost"):
        outer.__exit__(None, None, None)


@pytest.mark.usefixtures("fusion")
def test_a_pending_tensor_crosses_streams(device):
    first, second = rd.Stream(), rd.Stream()
    with first:
        x = slow_ones(device)
    for _ in range(3):
        with second:
            x = x + 1
        with first:
            x = x * 2
    check(x, np.full(x.shape, 22))


def test_a_write_waits_for_a_reader_on_another_stream(device):
    x = slow_ones(device)
    rd.eval(x)
    with rd.Stream():
        total = rd.mean(slow_ones(device) * x)
    x[...] = 5
    rd.eval(x)
    check(total, 1, ulps=1)


def test_memory_freed_on_one_stream_is_not_reused_under_another(device):
    x = slow_ones(device)
    rd.eval(x)
    with rd.Stream() as other:
        y = slow_ones(device) + x
        other.flush()
    del x
    rd.eval(*[rd.full(y.shape, 9.0) for _ in range(3)])
    check(y, np.full(y.shape, 2))


def test_a_tensor_outlives_its_stream():
    with rd.Stream():
        x = rd.arange(4) * 2
    check(x + 1, [1, 3, 5, 7])


def test_events(device):
    stream, other = rd.Stream(), rd.Stream()
    with stream:
        start = stream.record()
        x = slow_ones(device)
        end = stream.record()
    other.wait(end)
    other.synchronize()
    assert start.done()
    assert end.done()
    end.synchronize()
    assert end.seconds_since(start) > 0
    check(x[0, 0], 1)


def test_threads_with_their_own_streams_share_a_pending_tensor(device):
    x = slow_ones(device)

    def work(i):
        with rd.Stream():
            return [rd.max(x * i + step).item() for step in range(5)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[i + step for step in range(5)] for i in range(8)]


def test_threads_change_and_read_one_python_object():
    x = rd.zeros((4, 50), rd.int32)

    def work(row):
        target = x
        for column in range(50):
            target[row, column] += column
            assert target[row, column].item() == column

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    check(x, np.tile(np.arange(50), (4, 1)))


def test_a_process_exits_cleanly_with_work_in_flight(device):
    source = """
        import threading

        def spin():
            while True:
                rd.sum(rd.arange(100) * 2).item()
                running.set()

        running = threading.Event()
        threading.Thread(target=spin, daemon=True).start()
        running.wait()
        rd.Stream().__enter__()
        pending = rd.ones(10) * 3
        print("done")
    """
    assert run_python(source, RADDLE_DEVICE=device) == "done"
