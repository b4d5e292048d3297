"""What each rank of test_distributed.py runs. All make every rank's operands, so NumPy has the answers."""

import ml_dtypes
import numpy as np

import raddle as rd
from raddle import distributed as dist

REDUCTIONS = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min, "mean": np.mean}


def operands(group, name, shape):
    """Floats are small whole numbers, whose sums are exact in any order, and integers overflow."""
    rng = np.random.default_rng(list(name.encode()))
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    shape = (group.size, *shape)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype=dtype)
    values = rng.integers(-4, 5, shape)
    return (
        values > 0 if name == "bool" else (values * (1 + 2j) if dtype.kind == "c" else values).astype(dtype)
    )


def assert_same(actual, expected):
    actual = np.asarray(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), (actual, expected)
    wide = actual.dtype if actual.dtype.kind in "biuc" else np.float64
    np.testing.assert_array_equal(actual.astype(wide), expected.astype(wide))


def check_reductions(group, name):
    every = operands(group, name, (3, 2 * group.size))
    is_whole, is_complex = every.dtype.kind in "biu", every.dtype.kind == "c"
    if not is_whole and not is_complex:
        every[-1, 0, 0], every[0, 1, 1], every[0, 2, 1] = np.nan, -np.nan, -np.inf
    x = rd.asarray(every[group.rank])
    wide = every if is_whole or is_complex else every.astype(np.float64)
    for reduction in ["max", "min"] if name == "bool" else ["sum"] if is_complex else list(REDUCTIONS)[:4]:
        with np.errstate(invalid="ignore"):
            expected = REDUCTIONS[reduction](wide, axis=0).astype(every.dtype)
        assert_same(dist.all_reduce(x, reduction, group=group), expected)
        own = np.split(expected, group.size, axis=1)[group.rank]
        assert_same(dist.reduce_scatter(x, reduction, axis=-1, group=group), own)


def check_moves(group, name, shape):
    every = operands(group, name, shape)
    x = rd.asarray(every[group.rank].T.copy()).T
    for axis in (0, 1):
        assert_same(dist.all_gather(x, axis=axis, group=group), np.concatenate(every, axis))
        if shape[axis] % group.size == 0:
            parts = [np.split(theirs, group.size, axis)[group.rank] for theirs in every]
            assert_same(dist.all_to_all(x, axis=axis, group=group), np.concatenate(parts, axis))
    assert_same(dist.broadcast(x, group.size - 1, group=group), every[-1])
    if group.rank > 0:
        assert_same(dist.receive(shape, x.dtype, group.rank - 1, group=group), every[group.rank - 1])
    if group.rank + 1 < group.size:
        dist.send(x, group.rank + 1, group=group)


def check_order(group):
    """Unread results, streams and replays keep the ranks in step."""
    total = group.size * (group.size + 1) // 2
    x = rd.full(5, group.rank + 1.0)
    dist.all_reduce(x * 100, group=group)
    with rd.Stream():
        first = dist.all_reduce(x * 2, group=group)
    x[0] = 0
    assert (first + dist.all_reduce(x, group=group)).tolist() == [2 * total] + [3 * total] * 4
    step = rd.capture(lambda y: dist.all_gather(dist.all_reduce(y + 1, group=group) * 2, group=group) - 1)
    for value in range(4):
        assert step(rd.full(2, value)).tolist() == [2 * group.size * (value + 1) - 1] * 2 * group.size
    assert step.replays == 3
    relay = rd.capture(lambda y: dist.broadcast(y * 2, group=group) + y)
    assert [relay(rd.asarray(value + group.rank)).item() - group.rank for value in range(3)] == [0, 3, 6]
    assert dist.all_gather(rd.asarray(group.rank), group=group).tolist() == list(range(group.size))
    assert (
        abs(dist.all_reduce(rd.asarray(group.rank + 1.0), "mean", group=group).item() - total / group.size)
        < 1e-6
    )
    # In bfloat16, 256 + 1 is 256.
    rounded = dist.all_reduce(rd.asarray(1 if group.rank else 256, dtype=rd.bfloat16), group=group)
    assert rounded.item() == float(ml_dtypes.bfloat16(255 + group.size))


def check_all(names):
    world = dist.Group.world()
    for name in names or [dtype.name for dtype in rd.DType]:
        if rd.default_device().supports(rd.DType[name]):
            check_reductions(world, name)
            check_moves(world, name, (world.size, 3 * world.size))
    for shape in [(0, world.size), (1, 3), (300 * world.size, 501)]:
        check_moves(world, "uint8", shape)
    check_order(world)
    half = world.split(world.rank % 2)
    assert (half.rank, half.size) == (world.rank // 2, (world.size + 1 - world.rank % 2) // 2)
    check_moves(half, "float32", (2, 2))
    world.barrier()
    return world.connect()
