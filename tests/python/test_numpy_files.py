"""npy and npz files, as NumPy writes them."""

import io
import struct
import zipfile

import numpy as np
import pytest

import raddle as rd
from support import run_python

CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = [(), (0,), (3, 0, 2), (5,), (2, 3, 4)]


def sample(code, shape=(2, 3, 4)):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape) * 5 % 101
    return np.asarray(values + 0.5j * (values + 1) if "c" in code else values).astype(code)


def assert_same(tensor, array):
    assert (tensor.shape, str(tensor.dtype)) == (array.shape, array.dtype.name)
    np.testing.assert_array_equal(np.asarray(tensor), array)


def npy_bytes(array, **options):
    np.lib.format.write_array(file := io.BytesIO(), array, **options)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_every_dtype_in_every_order(cpu, tmp_path, write):
    arrays = {
        f"{endian}{code} {order} é/{shape}": np.asarray(sample(endian + code, shape), order=order)
        for code in CODES
        for endian in "<>"
        for order in "CF"
        for shape in SHAPES
    }
    write(tmp_path / "all.npz", **arrays)
    loaded = rd.load((tmp_path / "all.npz").rename(tmp_path / "données.NPZ"))
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_same(loaded[name], array)
    write(tmp_path / "none.npz")
    assert rd.load(tmp_path / "none.npz") == {}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_an_npy_file_is_one_tensor(device, tmp_path, version):
    (tmp_path / "link").symlink_to("A.NPY")
    for array in (sample("f4"), np.asfortranarray(sample(">i4")), sample("f4", ())):
        (tmp_path / "A.NPY").unlink(missing_ok=True)
        (tmp_path / "A.NPY").write_bytes(npy_bytes(array, version=version))
        loaded = rd.load(tmp_path / "link")
        assert loaded.device == device
        assert_same(loaded + 0, array)


def test_the_headers_of_other_writers(cpu, tmp_path):
    for header in (
        "{'descr':'<f4','fortran_order':False,'shape':(2L,)}",
        '{ "shape" : ( 2 , ) , "fortran_order" : True , "descr" : "f4" , } \r\n',
    ):
        (tmp_path / "a.npy").write_bytes(with_header(header, struct.pack("<2f", 1.5, -2)))
        assert rd.load(tmp_path / "a.npy").tolist() == [1.5, -2]


def test_an_archive_that_was_streamed_commented_or_made_on_a_mac(cpu, tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"made by hand"
        archive.writestr("run/", "")
        archive.writestr("run/a.npy", npy_bytes(sample("f4")))
        archive.writestr("__MACOSX/run/._a.npy", "resource fork")
    (tmp_path / "a.npz").write_bytes(pipe.getvalue())
    ((name, tensor),) = rd.load(tmp_path / "a.npz").items()
    assert name == "run/a"
    assert_same(tensor, sample("f4"))


def zipped(*members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return file.getvalue()


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


ONE = npy_bytes(sample("f4"))
REFUSALS = {
    "pickle": npy_bytes(np.array([print])),
    "named fields": npy_bytes(np.zeros(2, [("a", "f4")])),
    'unsupported dtype "<U1"': npy_bytes(np.array(["a"])),
    "byte other than 0 or 1": npy_bytes(np.uint8([2]).view(bool)),
    "may be more arrays": ONE + ONE,
    "npy version 9": ONE[:6] + b"\t" + ONE[7:],
    "header is over": b"\x93NUMPY\2\0\xff\xff\xff\x7f",
    "too large": shaped((1 << 40, 1 << 40)),
    "cut off": shaped((1 << 40,)),
    "axes": shaped((1,) * 200),
    "header is damaged": shaped((-1,)),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n",
    "HTML": b"<!DOCTYPE html><title>404</title>",
    '"notes.txt" is no npy file': zipped(("a.npy", ONE), ("notes.txt", "")),
    '"a.npy": it is not an npy file': zipped(("a.npy", "plain text")),
    "a way that NumPy does not use": zipped(("a.npy", ONE), method=zipfile.ZIP_BZIP2),
    "two arrays": zipped(("a.npy", ONE), ("b.npy", ONE)).replace(b"b.npy", b"a.npy"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(cpu, tmp_path, cause):
    (tmp_path / "bad.npy").write_bytes(REFUSALS[cause])
    with pytest.raises(OSError, match=f"bad.npy: .*{cause}"):
        rd.load(tmp_path / "bad.npy")


@pytest.mark.parametrize("write", [np.save, np.savez, np.savez_compressed])
def test_a_cut_is_refused_and_no_damage_to_an_archive_gives_other_numbers(cpu, tmp_path, write):
    write(file := io.BytesIO(), array := sample("i2"))
    whole, path = file.getvalue(), tmp_path / "bad"
    for size in range(1, len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(OSError, match=r"bad: .*cut off"):
            rd.load(path)
    for place in range(len(whole) if write is not np.save else 0):
        for bits in (1, 0x80, 0xFF):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :])
            try:
                loaded = rd.load(path)
            except OSError:
                continue
            assert_same(loaded["arr_0"], array)
            del loaded


@pytest.mark.plain_build
def test_opening_a_large_file_costs_no_memory(tmp_path):
    large = rd.zeros(50_000_000, device="cpu")
    rd.save(tmp_path / "a.npy", large)
    for name in ("a.npz", "a.safetensors"):
        rd.save(tmp_path / name, {"odd": rd.ones(3, dtype=rd.int8, device="cpu"), "large": large})
    values = np.asarray(large)
    np.savez(tmp_path / "b.npz", unaligned=values, swapped=values.astype(">f4").reshape(2, -1).T)
    script = f"""
        import pathlib, re
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
        rd.eval(rd.ones(2) + 1)
        before = peak()
        held = [rd.load(path) for path in pathlib.Path({str(tmp_path)!r}).iterdir()]
        seen = [(x.shape, x.device) for one in held if isinstance(one, dict) for x in one.values()]
        print(len(seen), peak() - before < 20_000)"""
    assert run_python(script, RADDLE_DEVICE="cpu") == "6 True"
