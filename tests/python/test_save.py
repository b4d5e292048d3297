"""Saved files, as the formats' own libraries read them."""

import os
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.torch

import raddle as rd
from support import run_python
from test_load import assert_same, samples
from test_numpy_files import CODES, SHAPES, sample

FORMATS = ["a.npy", "a.npz", "a.safetensors"]


def save(path, tensor):
    rd.save(path, tensor if path.suffix == ".npy" else {"x": tensor})


def load(path):
    return rd.load(path) if path.suffix == ".npy" else rd.load(path)["x"]


def test_safetensors_reads_every_dtype(device, tmp_path):
    expected = samples(device)
    safetensors.torch.save_file(expected, tmp_path / "theirs.safetensors")
    rd.save(
        path := tmp_path / "nôtre.SAFETENSORS",
        rd.load(tmp_path / "theirs.safetensors"),
        metadata={"format": "pt", "é": '"'},
    )
    assert safetensors.torch.save(safetensors.torch.load_file(path)) == safetensors.torch.save(expected)
    assert safetensors.safe_open(path, "pt").metadata() == {"format": "pt", "é": '"'}
    assert_same(rd.load(path), expected)


def test_numpy_reads_every_dtype(cpu, tmp_path):
    arrays = {f"é/{code} {shape}": sample(code, shape) for code in CODES for shape in SHAPES} | {
        "": sample("f4")
    }
    rd.save(tmp_path / "all.npz", {name: rd.asarray(array) for name, array in arrays.items()})
    assert zipfile.ZipFile(tmp_path / "all.npz").testzip() is None
    theirs, ours = np.load(tmp_path / "all.npz"), rd.load(tmp_path / "all.npz")
    assert set(theirs) == set(ours) == set(arrays)
    for name, array in arrays.items():
        rd.save(tmp_path / "one.npy", ours[name])
        np.testing.assert_array_equal(theirs[name], array, strict=True)
        np.testing.assert_array_equal(np.load(tmp_path / "one.npy"), array, strict=True)


def test_nothing_is_a_file_too(tmp_path):
    for name, read in (("a.npz", np.load), ("a.safetensors", safetensors.torch.load_file)):
        rd.save(tmp_path / name, {})
        assert dict(read(tmp_path / name)) == rd.load(tmp_path / name) == {}


def test_views_and_pending_work_are_saved_as_their_values(device, tmp_path):
    x = rd.reshape(rd.arange(24.0), (4, 6))
    tensors = {
        "pending": x * 2,
        "transposed": x.T,
        "stepped": x[::-1, 1::2],
        "spread": rd.broadcast_to(x[0], (3, 6)),
    }
    rd.save(tmp_path / "a.npz", tensors)
    assert {name: array.tolist() for name, array in np.load(tmp_path / "a.npz").items()} == {
        name: tensor.tolist() for name, tensor in tensors.items()
    }


@pytest.mark.parametrize("name", FORMATS)
def test_a_mapped_file_can_be_saved_over_itself(cpu, tmp_path, name):
    save(tmp_path / name, rd.arange(5_000_001))
    mapped = load(tmp_path / name)
    save(tmp_path / name, mapped[::-1])
    np.testing.assert_array_equal(np.asarray(load(tmp_path / name)), np.arange(5_000_001)[::-1])
    save(tmp_path / name, rd.ones(1))
    assert rd.sum(mapped).item() == 5_000_001 * 2_500_000


def test_links_and_permissions_stay(cpu, tmp_path):
    target, link = tmp_path / "store" / ("n" * 250 + ".npy"), tmp_path / "link.npy"
    target.parent.mkdir()
    link.symlink_to(target.relative_to(tmp_path))
    rd.save(link, rd.ones(1))
    target.chmod(0o640)
    rd.save(link, rd.ones(2))
    assert (link.is_symlink(), target.stat().st_mode & 0o777, np.load(target).tolist()) == (
        True,
        0o640,
        [1, 1],
    )


@pytest.mark.parametrize(
    ("name", "value", "options", "error", "words"),
    [
        ("a.npz", lambda x: {"a": x, "b": x.astype(rd.bfloat16)}, {}, TypeError, "NumPy has no bfloat16"),
        ("a.safetensors", lambda x: {"a": x.astype(rd.complex128)}, {}, TypeError, "has no complex128"),
        ("a.safetensors", lambda x: {"__metadata__": x}, {}, ValueError, "__metadata__"),
        ("a.safetensors", lambda x: {"\udc80": x}, {}, ValueError, "not UTF-8"),
        ("a.safetensors", lambda x: {"a": x, "b": x[rd.asarray([7])]}, {}, IndexError, "out of range"),
        ("a.safetensors", lambda x: x, {}, ValueError, "an .npy file"),
        ("a.npz", lambda x: {"a\0b": x}, {}, ValueError, "cannot have the name"),
        ("a.npz", lambda x: {1: x}, {}, TypeError, "names are strings"),
        ("a.npz", lambda x: {"a": [1]}, {}, TypeError, "not list"),
        ("a.npz", lambda x: {"a": x}, {"metadata": {"a": "b"}}, ValueError, "no metadata"),
        ("a.npy", lambda x: x, {"metadata": {"a": "b"}}, ValueError, "no metadata"),
        ("a.npy", lambda x: {"a": x}, {}, ValueError, ".safetensors or .npz"),
        ("a.pt", lambda x: {"a": x}, {}, ValueError, ".safetensors or .npz"),
    ],
)
def test_a_refusal_leaves_the_old_file(cpu, tmp_path, name, value, options, error, words):
    (tmp_path / name).write_text("old")
    with pytest.raises(error, match=words):
        rd.save(tmp_path / name, value(rd.ones(2)), **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_place_that_is_no_file_is_refused(cpu, tmp_path):
    (tmp_path / "folder.npy").mkdir()
    os.mkfifo(tmp_path / "pipe.npy")
    (tmp_path / "loop.npy").symlink_to("loop.npy")
    for name in ("folder.npy", "pipe.npy", "loop.npy", "absent/a.npy"):
        with pytest.raises(OSError, match=f"save: cannot write .*{name}"):
            rd.save(tmp_path / name, rd.ones(1))


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    script = f"""
        import resource
        x = rd.zeros(9999)
        rd.eval(x)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        try:
            rd.save({str(tmp_path / name)!r}, {"x" if name == "a.npy" else "dict(x=x)"})
        except OSError as error:
            print(error)"""
    assert run_python(script, RADDLE_DEVICE="cpu").endswith(f"{name}: File too large.")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_process_that_is_killed_leaves_a_whole_file(cpu, tmp_path):
    path = tmp_path / "a.npy"
    rd.save(path, rd.ones(3))
    script = f"import raddle as rd\nwhile True: rd.save({str(path)!r}, rd.ones(1 << 24, device='cpu'))"
    with subprocess.Popen([sys.executable, "-c", script]) as writer:
        while writer.poll() is None and not any(tmp_path.glob(".*.draft")):
            time.sleep(0.001)
        writer.kill()
    assert writer.returncode < 0
    assert np.load(path).sum() in (3, 1 << 24)


@pytest.mark.full
def test_an_archive_past_four_gibibytes(cpu, tmp_path):
    count = 2**29 + 1
    rd.save(tmp_path / "a.npz", {"large": rd.arange(count, dtype=rd.int64), "later": rd.asarray([7])})
    with np.load(tmp_path / "a.npz") as archive:
        np.savez(tmp_path / "b.npz", **archive)
    (tmp_path / "a.npz").unlink()
    loaded = rd.load(tmp_path / "b.npz")
    (tmp_path / "b.npz").unlink()
    assert (loaded["large"][-1].item(), loaded["later"].tolist()) == (count - 1, [7])
