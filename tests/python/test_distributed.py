"""`rd.distributed` among local processes, under both kinds of MPI."""

import os
from pathlib import Path

import pytest

import support
from ranks_support import launch_python, lines_of, under_each_launcher
from support import run_python
from test_hip import STAND_IN

CHECK_ALL = f"""
    import sys
    sys.path.insert(0, {str(Path(__file__).parent)!r})
    from rank_checks import check_all
    say(check_all(NAMES))"""
FEW = ["float32", "int8"]


def checked(mpi, ranks, names=None, **variables):
    return lines_of(mpi, ranks, CHECK_ALL.replace("NAMES", repr(names)), **variables)


@pytest.mark.parametrize(("mpi", "ranks"), [("openmpi", 3), ("mpich", 2)])
def test_every_operation_and_dtype_matches_numpy(mpi, ranks):
    assert checked(mpi, ranks) == ["mpi"] * ranks


def test_on_every_device(device):
    carriers = checked("openmpi", 2, None if support.full else FEW, RADDLE_DEVICE=device)
    assert carriers in (["mpi"] * 2, ["nccl"] * 2, ["rccl"] * 2)


@pytest.mark.parametrize("ranks", [1, 2])
def test_through_nccl(ranks):
    if not any(name.startswith("cuda") for name in support.device_names()):
        pytest.skip("RADDLE_TEST_DEVICES names no GPU of NVIDIA's")
    # NCCL lets two ranks share a GPU if they claim to be on different machines.
    apart = "import os; os.environ['NCCL_HOSTID'] = str(dist.Group.world().rank)\n"
    script = "    " + apart + CHECK_ALL.replace("NAMES", "None")
    assert (
        lines_of("openmpi", ranks, script, RADDLE_DEVICE="cuda", NCCL_SOCKET_IFNAME="lo") == ["nccl"] * ranks
    )


def test_through_a_stand_in_for_rccl_or_the_host_without_it():
    library = Path(os.environ.get("RADDLE_BIN", "")).resolve() / "librccl_stand_in.so"
    if not library.exists():
        pytest.skip("the stand-in for RCCL is not built")
    hip = {"RADDLE_DEVICE": "hip", "RADDLE_HIP_LIBRARY": STAND_IN / "libamdhip64.so.6"}
    assert checked("mpich", 2, ["float64"], RADDLE_NCCL_LIBRARY=library, **hip) == ["rccl"] * 2
    script = f"""
        rd.set_log_callback(lambda level, message: say(message) if "host" in message else None)
        dist.set_nccl_library({str(library)!r} if dist.Group.world().rank == 0 else "/absent.so")
        say(dist.all_reduce(rd.asarray([1.5])).tolist())"""
    first, second, *warnings = lines_of("mpich", 2, script, **hip)
    assert first == second == "[3.0]"
    assert ("/absent.so could not be loaded" in warnings[0], "another rank" in warnings[1]) == (True, True)


def test_a_process_that_no_launcher_started_is_a_group_of_one():
    script = CHECK_ALL.replace("NAMES", repr(FEW)).replace("say", "print")
    script += "\n    print('libmpi' in open('/proc/self/maps').read())"
    assert run_python(script, RADDLE_DEVICE="cpu").split() == ["none", "False"]


def test_bad_arguments_are_refused_before_anything_is_sent():
    script = """
        world, x = dist.Group.world(), rd.ones(3)
        for call in (
            lambda: dist.all_reduce(x, "avg"), lambda: dist.all_reduce(x > 0), lambda: dist.all_to_all(x),
            lambda: dist.all_reduce(rd.arange(2), "mean"), lambda: dist.all_reduce(x * 1j, "max"),
            lambda: dist.reduce_scatter(x), lambda: dist.all_gather(x, axis=1), lambda: dist.broadcast(x, 2),
            lambda: dist.send(x, world.rank), lambda: dist.receive(3, rd.float32, -1),
            lambda: world.split(-1), lambda: dist.set_mpi_library("late"),
        ) * world.rank:
            try:
                call()
            except (ValueError, TypeError, IndexError) as error:
                say(str(error).split(":")[0])
        assert dist.all_reduce(x).tolist() == [2, 2, 2]"""
    named = ["Group.split", "all_gather", *["all_reduce"] * 4, "all_to_all", "broadcast", "receive"]
    assert lines_of("openmpi", 2, script) == [*named, "reduce_scatter", "send", "set_mpi_library"]


ENDINGS = {
    "killed": ("os.kill(os.getpid(), 9)", ""),
    "raises": ("1 / 0", "ZeroDivisionError"),
    "exits": ("raise SystemExit", "still waits for it"),
    "fails and goes on": (
        "rd.set_memory_limit('cpu', 1)\n"
        "    try: dist.all_reduce(x)\n"
        "    except MemoryError: rd.set_memory_limit('cpu', 0)",
        "out of step",
    ),
}


@under_each_launcher
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_rank_that_dies_ends_the_job(mpi, ending):
    action, cause = ENDINGS[ending]
    script = f"""import os
x = dist.all_reduce(rd.ones(1000))
if dist.Group.world().rank == 1:
    {action}
print(dist.all_reduce(x)[0].item(), "is the sum")"""
    job = launch_python(mpi, 3, script)
    assert job.returncode != 0
    assert "is the sum" not in job.stdout
    assert cause in job.stderr


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("rank and dist.receive(1, rd.float32, 0)", "still waits for it"),
        ("dist.receive(3, rd.float32, 0) if rank else dist.send(rd.ones(2), 1)", "rank 0 sent 8 bytes"),
        ("dist.receive(1, rd.float32, 0) if rank else dist.send(rd.ones(2), 1)", "truncated"),
        ("dist.all_reduce(rd.ones(2, dtype=rd.int32 if rank else rd.float32))", "other sizes or dtypes"),
    ],
)
def test_calls_that_do_not_match_end_the_job(call, cause):
    job = launch_python("openmpi", 2, f"rank = dist.Group.world().rank\n{call}")
    assert (job.returncode != 0, cause in job.stderr) == (True, True), job.stderr


@under_each_launcher
def test_a_rank_that_is_done_may_leave_early(mpi):
    script = """
        import time
        world = dist.Group.world()
        pair = world.split(world.rank // 2)
        if world.rank < 2:
            time.sleep(1)
            say(dist.all_reduce(rd.ones(1), group=pair).item())"""
    assert lines_of(mpi, 3, script) == ["2.0"] * 2


@pytest.mark.parametrize("first", ["mpi4py", "raddle"])
def test_it_shares_mpi_with_the_program(first):
    pytest.importorskip("mpi4py")
    script = f"""
        if {first == "raddle"}:
            dist.Group.world()
        from mpi4py import MPI
        message = MPI.COMM_WORLD.irecv()
        total = dist.all_reduce(rd.ones(1)).item()
        MPI.COMM_WORLD.send(total, 1 - dist.Group.world().rank)
        say(message.wait())
        MPI.Finalize()
        try:
            dist.all_reduce(rd.ones(1))
        except RuntimeError as error:
            say(error)"""
    printed = lines_of("openmpi", 2, script, MPI4PY_LIBMPI="libmpi.so.40")
    assert printed == ["2.0"] * 2 + ["all_reduce: the program has finalized MPI."] * 2


def test_a_forked_child_is_no_rank():
    script = """
        x = dist.all_reduce(rd.ones(1))
        if os.fork() == 0:
            try:
                dist.all_reduce(x)
            except RuntimeError as error:
                say("forked" in str(error))
            raise SystemExit
        say(os.wait()[1], dist.all_reduce(x).item())"""
    assert lines_of("openmpi", 2, script) == ["0 4.0", "0 4.0", "True", "True"]


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("/absent.so", "could not be loaded"),
        ("libm.so.6", "has no symbol MPI_"),
        ("libmpich.so.12", "but libmpich"),
    ],
)
def test_the_wrong_library_is_refused(library, cause):
    job = launch_python("openmpi", 2, "dist.Group.world()", RADDLE_MPI_LIBRARY=library)
    assert (job.returncode != 0, cause in job.stderr) == (True, True), job.stderr


@pytest.mark.full
@under_each_launcher
def test_more_bytes_than_mpi_counts(mpi):
    script = """
        rank, n = dist.Group.world().rank, 2**28 + 3
        def ends(x):
            return [x[i].item() for i in (0, x.size // 2 - 1, x.size // 2, -1)]
        x = rd.arange(2 * n, dtype=rd.int32) + rank
        assert ends(dist.all_reduce(x)) == [1, 2 * n - 1, 2 * n + 1, 4 * n - 1]
        own = dist.reduce_scatter(x)
        assert (own[0].item(), own[-1].item()) == (2 * n * rank + 1, 2 * n * (rank + 1) - 1)
        del own
        assert ends(dist.all_to_all(x)) == [rank * n + i for i in (0, n - 1, 1, n)]
        assert ends(dist.all_gather(x[:n])) == [0, n - 1, 1, n]
        assert ends(dist.broadcast(x, 1)) == [1, n, n + 1, 2 * n]
        got = dist.receive(2 * n, rd.int32, 0) if rank else dist.send(x, 1)
        say(ends(got) == [0, n - 1, n, 2 * n - 1] if rank else got)"""
    assert lines_of(mpi, 2, script) == ["None", "True"]
