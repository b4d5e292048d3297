"""A bundle lets a fresh machine run with no compiler and no tuning."""

import json
import struct
from pathlib import Path

import pytest

import raddle as rd
from support import device_names, is_simulated, is_software, run_python
from test_hand_written import HIP_STAND_IN

FIRST_FORMAT = Path(__file__).with_name("data") / "format_1.bundle"
NO_COMPILERS = {f"RADDLE_{name}_LIBRARY": "/absent.so" for name in ("LLVM", "NVRTC", "HIPRTC", "SHADERC")}
WORKLOAD = """
import json
warnings = []
rd.set_log_callback(lambda level, message: warnings.append(message) if level == "warning" else None)
x = rd.reshape(rd.sin(rd.arange(ROWS * 700.0)), (ROWS, 700))
rd.eval(x)
values = [rd.sum(x, axis=0)[:3], rd.nn.softmax(rd.tanh(x[:40] @ x[:50].T))[0, :3], rd.pow(abs(x[1, :3]), 1.5)]
values = [value.tolist() for value in values]
stats = rd.stats()
print(json.dumps({"values": values, "compiled": stats["kernels_compiled"], "trials": stats["tuning_trials"],
                  "compiler": x.device.info().compiler, "warnings": warnings}))
"""


def run(cache, device="cpu", rows=3001, before="", after="", **variables):
    script = "\n".join([before, WORKLOAD.replace("ROWS", str(rows)), after])
    variables = {"RADDLE_AUTOTUNE": 1, "RADDLE_CPU_JIT": 1} | variables
    return json.loads(run_python(script, RADDLE_DEVICE=device, RADDLE_CACHE_DIR=cache, **variables))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A bundle for the CPU, and what its workload printed."""
    folder = tmp_path_factory.mktemp("bundle")
    return folder / "app.bundle", run(folder, after=f"rd.save_bundle({str(folder / 'app.bundle')!r})")


def test_a_fresh_machine_compiles_and_tunes_nothing(device, tmp_path):
    if device.runtime_name == "interpreter":
        pytest.skip("this runtime keeps nothing on disk")
    bundle, rows = tmp_path / "app.bundle", 50 if is_simulated(device) or is_software(device) else 3001
    first = run(tmp_path / "a", device, rows, RADDLE_SAVE_BUNDLE=bundle)
    fresh = run(tmp_path / "b", device, rows, RADDLE_BUNDLE=bundle, **NO_COMPILERS)
    assert first["compiled"] > 0
    assert (fresh["compiled"], fresh["trials"], fresh["warnings"]) == (0, 0, [])
    assert fresh["values"] == first["values"]
    if device.runtime_name in ("cpu", "cuda", "hip"):
        assert fresh["compiler"].startswith("a bundle")


@pytest.mark.skipif(not HIP_STAND_IN.exists(), reason="the HIP stand-in is not built")
def test_a_card_with_no_compiler_runs_only_what_is_bundled(tmp_path):
    script = """
        for function in FUNCTIONS:
            try:
                print(function(rd.zeros(2, device="hip")).tolist())
            except RuntimeError as error:
                print(error)"""
    common = {
        "RADDLE_HIP_LIBRARY": HIP_STAND_IN,
        "RADDLE_CACHE_DIR": tmp_path,
        "HIP_STAND_IN_CARDS": "gfx942",
    }
    run_python(script.replace("FUNCTIONS", "[rd.exp]"), RADDLE_SAVE_BUNDLE=tmp_path / "b", **common)
    script, common = script.replace("FUNCTIONS", "[rd.cos, rd.exp]"), common | NO_COMPILERS
    missing, present = run_python(script, RADDLE_BUNDLE=tmp_path / "b", **common).splitlines()
    assert ("the bundle lacks" in missing, "RADDLE_HIPRTC_LIBRARY" in missing, present) == (
        True,
        True,
        "[1.0, 1.0]",
    )
    other_card = run_python(
        script, RADDLE_BUNDLE=tmp_path / "b", **common | {"HIP_STAND_IN_CARDS": "gfx1100"}
    )
    assert other_card.startswith("hip: unavailable")


def test_it_holds_the_winners_and_their_tuning_results(made, tmp_path):
    bundle, first = made
    parts = rd.inspect_bundle(bundle).parts
    assert first["trials"] > 0
    assert sum(part.tuning_results for part in parts) > 0
    assert 0 < sum(part.binaries for part in parts) <= first["compiled"]
    # From a warm cache, the same workload makes the same bundle.
    assert run(bundle.parent, RADDLE_SAVE_BUNDLE=tmp_path / "again")["compiled"] == 0
    assert (tmp_path / "again").read_bytes() == bundle.read_bytes()


@pytest.mark.parametrize(
    "device", [name for name in device_names() if name[:4] in ("cuda", "vulk")], indirect=True
)
def test_it_leaves_out_the_variants_that_lost(device, tmp_path):
    first = run(
        tmp_path,
        device,
        RADDLE_SAVE_BUNDLE=tmp_path / "b",
        before="rd.eval(rd.max(rd.empty((777, 1999)), axis=0))",
    )
    assert first["trials"] > 2
    assert sum(part.binaries for part in rd.inspect_bundle(tmp_path / "b").parts) < first["compiled"]


def test_it_serves_beside_a_compiler_too(made, tmp_path):
    bundle, first = made
    beside = run(tmp_path, before=f"rd.load_bundle({str(bundle)!r})")
    assert (beside["compiled"], beside["trials"], beside["values"]) == (0, 0, first["values"])


def test_with_no_llvm_a_kernel_that_it_lacks_is_slow_but_right(made, tmp_path):
    bundled = run(
        tmp_path,
        rows=2000,
        RADDLE_BUNDLE=made[0],
        after="assert rd.cos(rd.zeros(99)).tolist() == [1] * 99",
        **NO_COMPILERS,
    )
    assert bundled["trials"] == 0
    assert bundled["values"][1] == pytest.approx(made[1]["values"][1], rel=1e-4)


def test_another_instruction_sets_code_is_passed_over(made, tmp_path):
    if "avx2" not in rd.Device("cpu").info().features:
        pytest.skip("this processor lacks the instruction set")
    other = run(tmp_path, RADDLE_BUNDLE=made[0], RADDLE_CPU_ISA="baseline", **NO_COMPILERS)
    assert other["compiler"].startswith("precompiled loops")
    assert other["values"][1] == pytest.approx(made[1]["values"][1], rel=1e-4)


def test_the_first_format_opens_whole_and_its_release_is_passed_over(tmp_path):
    info = rd.inspect_bundle(FIRST_FORMAT)
    assert info.format_version == 1
    assert {part.release for part in info.parts} == {"0.0.0"}
    assert [(part.binaries, part.tuning_results) for part in info.parts] == [(0, 1), (3, 0)]
    rd.merge_bundles([FIRST_FORMAT], tmp_path / "copy")
    assert [part.bytes for part in rd.inspect_bundle(tmp_path / "copy").parts] == [
        part.bytes for part in info.parts
    ]
    old = run(tmp_path, RADDLE_BUNDLE=FIRST_FORMAT, **NO_COMPILERS)
    assert old["compiler"].startswith("precompiled loops")
    assert sum("from release 0.0.0" in warning for warning in old["warnings"]) == 2


def test_processes_add_to_one_file_and_bundles_merge(made, tmp_path):
    def binaries(path):
        return sum(part.binaries for part in rd.inspect_bundle(path).parts)

    for function in ("cos", "sqrt"):
        run_python(
            f"rd.eval(rd.{function}(rd.ones(9)))",
            RADDLE_DEVICE="cpu",
            RADDLE_CPU_JIT=1,
            RADDLE_SAVE_BUNDLE=tmp_path / "two",
        )
    assert binaries(tmp_path / "two") == 2
    rd.merge_bundles([made[0], tmp_path / "two", made[0]], tmp_path / "two")
    assert binaries(tmp_path / "two") == 2 + binaries(made[0])


def test_a_damaged_bundle_is_refused_by_name(made, tmp_path):
    whole, path = made[0].read_bytes(), tmp_path / "bad.bundle"
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(12, len(whole), 997)]
    cases = [
        (data, "damaged or cut short")
        for data in [*flipped, whole[:-1], whole[:16], whole[:40], whole + b"\0"]
    ]
    cases += [(data, "not a bundle") for data in (b"", whole[:9], b"<html>404 Not Found</html>")]
    cases += [(whole[:8] + struct.pack("<I", 99) + whole[12:], "format version 99")]
    for data, words in cases:
        path.write_bytes(data)
        with pytest.raises(OSError, match=f"^load_bundle: .*bad.bundle.*{words}"):
            rd.load_bundle(path)
    for absent in (tmp_path / "absent", tmp_path):
        with pytest.raises(OSError, match="cannot read"):
            rd.load_bundle(absent)
    script = "try: rd.ones(1)\nexcept OSError as error: print(error)"
    assert run_python(script, RADDLE_BUNDLE=path).startswith("RADDLE_BUNDLE: ")


def test_a_failed_save_leaves_the_old_file(made, tmp_path):
    (tmp_path / "app.bundle").write_bytes(made[0].read_bytes())
    script = f"""
        import resource, signal
        rd.eval(rd.exp(rd.ones(9)))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
        try:
            rd.save_bundle({str(tmp_path / "app.bundle")!r})
        except OSError as error:
            print(error)"""
    assert "cannot write" in run_python(script, RADDLE_DEVICE="cpu")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [made[0].read_bytes()]
