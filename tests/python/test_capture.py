"""`rd.capture` gives what the function gives. A step has enough kernels for a device to replay it as one."""

import collections
import gc
import threading
import weakref

import numpy as np
import pytest

import raddle as rd


def host(x):
    return np.asarray(x).copy()


def draw(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def layers(library, x, w):
    for _ in range(8):
        x = library.tanh(x @ w)
    return x


def assert_close(actual, expected):
    np.testing.assert_allclose(host(actual), expected, rtol=1e-3, atol=1e-4)


@pytest.fixture
def weights(device):
    w = draw(8, 8) / 3
    return w, rd.asarray(w)


def test_replays_do_not_run_the_function_and_held_results_survive(weights, fusion):
    w, ours = weights
    calls = []
    step = rd.capture(lambda x: (calls.append(1), layers(rd, x, ours))[1])
    inputs = [draw(4, 8, seed=i) for i in range(5)]
    results = [step(rd.asarray(x)) for x in inputs]
    rd.trim()
    results.append(step(results[0]))
    for result, x in zip(results, [*inputs, layers(np, inputs[0], w)], strict=True):
        assert_close(result, layers(np, x, w))
    assert (len(calls), step.replays, step.obstacle) == (1, 5, None)


def test_a_result_may_be_read_behind_later_replays_and_then_be_a_state(weights):
    w, ours = weights
    step, x = rd.capture(lambda x: layers(rd, x, ours) + x), draw(4, 8)
    results = [rd.asarray(x)]
    for _ in range(6):
        results.append(step(results[-1]))
        assert_close(results[-2], x)
        x = layers(np, x, w) + x
    state = results.pop()
    del results

    @rd.capture
    def advance():
        state[...] = layers(rd, state, ours) + state

    for _ in range(5):
        advance()
        x = layers(np, x, w) + x
        assert_close(state, x)


def test_a_replay_launches_the_same_kernels_and_compiles_none(weights):
    _, w = weights
    step, x = rd.capture(lambda x: layers(rd, x, w)), rd.asarray(draw(4, 8))
    counts = []
    for _ in range(4):
        before = rd.stats()
        rd.eval(step(x))
        counts.append([rd.stats()[name] - before[name] for name in ("kernels_launched", "kernels_compiled")])
    assert counts[1:] == [[8, 0]] * 3


def test_shapes_strides_alignments_and_numbers_have_their_own_recordings(weights):
    w, ours = weights
    step = rd.capture(lambda x, by: layers(rd, x * by, ours))
    base = draw(9, 17)
    on_device = rd.asarray(base)
    views = [np.s_[:4, :8], np.s_[:4, 1:9], np.s_[:3, :8], np.s_[7::-2, :16:2]]
    for _ in range(2):
        for view in views:
            for by in (2, 0.5):
                assert_close(step(on_device[view], by), layers(np, base[view] * by, w))
    assert step.replays == 8


def test_structures_go_in_and_out(device):
    pair = collections.namedtuple("pair", "sum rest")

    @rd.capture
    def step(parts, *, scale):
        a, b = parts["a"], parts["b"][0]
        total = (a + b) * scale
        return pair(total, {"view": total[::-1], "same": a, "turned": b[::-1], "none": a[:0], "size": a.size})

    for i in range(3):
        a, b = draw(5, seed=i), draw(5, seed=9 - i)
        total, rest = step({"a": rd.asarray(a), "b": [rd.asarray(b)]}, scale=2)
        assert_close(total, (a + b) * 2)
        for name, expected in {
            "view": (a + b)[::-1] * 2,
            "same": a,
            "turned": b[::-1],
            "none": a[:0],
        }.items():
            assert_close(rest[name], expected)
        assert rest["size"] == 5
    assert step.replays == 2


def test_an_argument_given_twice_is_told_from_two(device):
    w = rd.asarray([1.0, 2.0])
    step = rd.capture(lambda a, b: a * 10 + b + w * 100)
    other = rd.asarray([3.0, 4.0])
    for a, b in [
        (w, w),
        (w, other),
        (other, other),
        (other, other[:]),
        (other + 1, other),
        (other, other + 2),
    ]:
        assert_close(step(a, b), host(a) * 10 + host(b) + host(w) * 100)


def test_changes_of_arguments_reach_the_caller(device):
    @rd.capture
    def step(x, state):
        x[0] = x[1] + 1
        x *= 2
        state["count"] = state["count"] + 1

    x, state = rd.asarray([0.0, 1.0]), {"count": rd.asarray(0)}
    earlier = x[:]
    for _ in range(3):
        step(x, state)
    assert (x.tolist(), earlier.tolist(), int(state["count"]), step.replays) == ([10, 8], [0, 1], 3, 2)


def test_state_is_written_in_place_and_followed_between_calls(weights, fusion):
    w, ours = weights

    def run(library, wrap, w):
        history, position, total = library.zeros((12, 8)), library.asarray([0]), library.zeros(8)

        def body(x):
            nonlocal position, total
            row = layers(library, x, w)
            history[position] = row
            position += 1
            total += row[0]
            return total

        step, seen = wrap(body), []
        for i in range(9):
            if i == 3:
                total *= 0.5
                w[0, 0] = 1
            if i == 6:
                snapshot = history[:] if library is rd else history.copy()
            seen.append(step(library.asarray(draw(1, 8, seed=i))) + 0)
        return step, [history, position, snapshot, *seen]

    step, actual = run(rd, rd.capture, ours)
    for result, expected in zip(actual, run(np, lambda body: body, w)[1], strict=True):
        assert_close(result, expected)
    # The snapshot makes one call copy the history, and the next records again.
    assert step.replays == 6


def test_two_functions_share_a_state(device):
    total = rd.ones(2)
    add, double = rd.capture(lambda: total.__iadd__(1)), rd.capture(lambda: total.__imul__(2))
    for _ in range(4):
        add(), double()
    assert (total.tolist(), add.replays, double.replays) == ([46, 46], 3, 3)


def test_a_replaced_or_copied_weight_is_noticed(device):
    model = {"w": rd.ones(2)}
    step, x = rd.capture(lambda x: x * model["w"]), rd.ones(2)
    step(x), step(x)
    model["w"] = rd.full(2, 3.0)
    assert step(x).tolist() == [3, 3]
    old = model["w"][:]
    model["w"][0] = 5
    assert (step(x).tolist(), old.tolist()) == ([5, 3], [3, 3])


def test_swapped_and_kept_tensors_are_never_replayed_wrongly(device):
    a, b, log = rd.zeros(1), rd.ones(1), []

    def swap():
        nonlocal a, b
        a, b = b + 0, a + b

    for body, cause in [(swap, "replaces a tensor"), (lambda: log.append(a + 1), "keeps a tensor")]:
        step = rd.capture(body)
        for _ in range(5):
            step()
        assert step.replays == 0
        assert cause in step.obstacle
    assert (a.tolist(), b.tolist(), [x.tolist() for x in log]) == ([5], [8], [[6]] * 5)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda x: x * 2 if float(x[0]) > 0 else x * 3, "reads values on the host"),
        (lambda x: x[x > 0], "reads values on the host"),
    ],
)
def test_a_function_that_reads_values_is_just_called(device, body, cause):
    step = rd.capture(body)
    for values in ([1.0, -1.0], [-1.0, 2.0], [3.0, 4.0]):
        assert step(rd.asarray(values)).tolist() == body(np.asarray(values)).tolist()
    assert cause in step.obstacle


def test_an_array_argument_is_read_in_every_call(cpu):
    step, values = rd.capture(lambda values: rd.asarray(values) + 1), np.zeros(1)
    step(values)
    values[0] = 4
    assert step(values).tolist() == [5]
    assert "may change unseen" in step.obstacle


def test_borrowed_memory_is_read_in_every_call(cpu):
    given, reached = np.zeros(3, np.float32), np.zeros(3, np.float32)
    x, w = rd.from_dlpack(given), rd.from_dlpack(reached)
    step, results = rd.capture(lambda x: (x + w, x[:])), []
    for i in range(3):
        given[:], reached[:] = i, 10 * i
        results.append(step(x))
    assert [(a.tolist(), b.tolist()) for a, b in results] == [([11 * i] * 3, [i] * 3) for i in range(3)]
    assert step.replays == 2


def test_constants_and_tables_are_kept(device):
    @rd.capture
    def step(x):
        table = rd.asarray([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
        table[0] = table[1] + x[0]
        return rd.fft.fft(rd.concat([x, table * 2])), rd.sort(table), rd.argsort(table)

    rd.trim()
    for i in range(3):
        x = draw(6, seed=i)
        table = np.array([2 + x[0], 2, 3, 4, 5, 6])
        spectrum, ordered, order = step(rd.asarray(x))
        assert_close(spectrum, np.fft.fft(np.concatenate([x, table * 2])))
        assert_close(ordered, np.sort(table))
        assert order.tolist() == np.argsort(table).tolist()
    assert step.replays == 2


def test_random_numbers_go_on_as_without_capture(weights):
    _, w = weights

    def body():
        return layers(rd, rd.random.normal((2, 8)), w), rd.random.randint(0, 2**40, (3,))

    step, runs = rd.capture(body), []
    for function in (body, step):
        rd.random.seed(7)
        runs.append([function() for _ in range(3)])
    for (floats, integers), (expected_floats, expected_integers) in zip(*runs, strict=True):
        assert_close(floats, host(expected_floats))
        assert integers.tolist() == expected_integers.tolist()
    assert step.replays == 2


def test_a_bad_index_spoils_its_own_call_alone(weights):
    w, ours = weights
    step = rd.capture(lambda at: layers(rd, rd.nn.embedding(at, ours), ours))
    results = [step(rd.asarray([i, 0])) for i in (1, 2, 8, 3)]
    with pytest.raises(IndexError, match=r"embedding.*size 8"):
        results.pop(2).tolist()
    for i, result in enumerate(results, 1):
        assert_close(result, layers(np, w[[i, 0]], w))
    assert step.replays == 3


def test_an_exception_leaves_no_recording_behind(device):
    step = rd.capture(lambda a, b: (a + 1) @ b)
    with pytest.raises(ValueError, match="inner sizes differ"):
        step(rd.ones((2, 3)), rd.ones((2, 3)))
    assert not rd.is_capturing()
    assert step(rd.ones((1, 2)), rd.ones((2, 1))).tolist() == [[4]]


@pytest.mark.parametrize("dtype", [rd.float32, rd.float16])
def test_a_cache_grows_through_replays(device, dtype):
    def decode(wrap):
        cache = rd.nn.KeyValueCache((2, 2, 9, 16), dtype=dtype)

        def body(x, cache):
            for _ in range(3):
                x = x * 1.1
                rd.eval(x)
            q = rd.nn.rope_and_append(x, x[:, :2], x[:, 2:], cache)
            return rd.nn.attention(q, cache, causal=True, window=(4, None))

        step, results = wrap(body), []
        for i, length in enumerate([2, 1, 1, 2, 1, 1, 1, 1, 1]):
            if i == 6:
                cache.truncate(6)
            results.append(host(step(rd.asarray(draw(2, 4, length, 16, seed=i), dtype=dtype), cache)))
        with pytest.raises(ValueError, match="the cache is full"):
            step(rd.zeros((2, 4, 1, 16), dtype=dtype), cache)
        assert cache.length == 9
        return step, [*results, host(cache.keys()), host(cache.values())]

    step, actual = decode(rd.capture)
    for result, expected in zip(actual, decode(lambda body: body)[1], strict=True):
        np.testing.assert_allclose(result, expected, rtol=4e-3, atol=4e-3)
    assert step.replays == 7


def test_the_length_of_a_cache_is_never_frozen(device):
    cache = rd.nn.KeyValueCache((1, 1, 4, 2))

    @rd.capture
    def step(x):
        cache.append(x, x)
        return rd.sum(cache.keys())

    assert [float(step(rd.ones((1, 1, 1, 2)))) for _ in range(3)] == [2, 4, 6]
    assert "KeyValueCache.keys depends on the cache's length" in step.obstacle


def test_captures_nest_and_serve_methods(device):
    class Model:
        def __init__(self, by):
            self.w = rd.full(2, by)

        @rd.capture
        def scale(self, x):
            return x * self.w

    first, second = Model(2.0), Model(3.0)
    step = rd.capture(lambda x: first.scale(second.scale(x)))
    for i in range(3):
        x = rd.full(2, float(i))
        assert [f(x).tolist()[0] for f in (step, first.scale, second.scale)] == [6 * i, 2 * i, 3 * i]
    assert (step.replays, Model.scale.replays) == (2, 4)
    alive = weakref.ref(second)
    second = None
    assert alive() is None


def test_memory_is_planned_and_given_back(device):
    x = rd.asarray(draw(64, 64))
    gc.collect()
    rd.synchronize()
    before = rd.stats()["bytes_in_use"]
    step = rd.capture(lambda x: layers(rd, layers(rd, x, x), x))
    for _ in range(3):
        rd.eval(step(x))
    assert 0 < rd.stats()["bytes_in_use"] - before <= 3 * x.size * 4
    del step
    assert rd.stats()["bytes_in_use"] == before


def test_threads_and_streams_share_a_function(weights):
    w, ours = weights
    step, results = rd.capture(lambda x: layers(rd, x, ours)), {}

    def work(i):
        with rd.Stream() if i % 2 else rd.Stream.current():
            for turn in range(6):
                results[i, turn] = step(rd.asarray(draw(4, 8, seed=10 * i + turn)))

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 24
    assert step.replays >= 10
    for (i, turn), result in results.items():
        assert_close(result, layers(np, draw(4, 8, seed=10 * i + turn), w))
