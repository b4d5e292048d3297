import struct

import gguf
import ml_dtypes
import numpy as np
import pytest

import raddle as rd
from quant_support import FACTORS, ggml_type, random_blocks, write_gguf
from support import extra_peak_bytes

PLAIN = [np.float32, np.float16, np.int8, np.int16, np.int32, np.int64]


def write_sample(path, rng, alignment=None):
    """Returns what the file's tensors stand for."""
    writer = gguf.GGUFWriter(path, "test")
    if alignment:
        writer.add_custom_alignment(alignment)
    expected = {np.dtype(dtype).name: rng.uniform(-99, 99, (2, 1, 3)).astype(dtype) for dtype in PLAIN}
    for name, values in expected.items():
        writer.add_tensor(name, values)
    expected["bfloat16"] = rng.standard_normal(5).astype(ml_dtypes.bfloat16)
    writer.add_tensor("bfloat16", expected["bfloat16"].view(np.uint8), raw_dtype=ggml_type("bf16"))
    for name in FACTORS:
        blocks = random_blocks(rng, name, (3, 512))
        writer.add_tensor(name, blocks, raw_dtype=ggml_type(name))
        expected[name] = gguf.dequantize(blocks, ggml_type(name))
    write_gguf(writer)
    return expected


def assert_holds(tensors, expected):
    assert tensors.keys() == expected.keys()
    for name, tensor in tensors.items():
        assert isinstance(tensor, rd.quant.QuantizedTensor) == (name in FACTORS)
        values = np.asarray(rd.quant.dequantize(tensor) if name in FACTORS else tensor)
        np.testing.assert_array_equal(values, expected[name], strict=True)


def test_every_type(device, rng, tmp_path):
    expected = write_sample(tmp_path / "a.gguf", rng)
    tensors = rd.load(tmp_path / "a.gguf")
    assert {tensor.device for tensor in tensors.values()} == {device}
    assert_holds(tensors, expected)


@pytest.mark.parametrize("alignment", [2, 8, 256])
def test_version_2_with_any_alignment_and_name(cpu, rng, tmp_path, alignment):
    path = tmp_path / "blob"
    expected = write_sample(path, rng, alignment)
    path.write_bytes(b"GGUF\2" + path.read_bytes()[5:])
    assert_holds(rd.load(path), expected)


def test_the_cpu_maps_the_file(cpu, rng, tmp_path):
    write_sample(tmp_path / "a.gguf", rng)
    assert extra_peak_bytes(lambda: rd.load(tmp_path / "a.gguf")) == 0
    assert rd.export_memory(rd.load(tmp_path / "a.gguf")["q4_k"].data).read_only


def test_metadata(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "test")
    numbers = {"uint8": 255, "int8": -128, "uint16": 65535, "int16": -2, "uint32": 2**32 - 1, "int32": -3}
    numbers |= {"uint64": 2**64 - 1, "int64": -(2**63), "float32": 0.5, "float64": 0.1, "bool": True}
    for name, value in numbers.items():
        getattr(writer, f"add_{name}")(name, value)
    lists = {"words": ["é", "", "a\0b"], "nested": [[1, 2], [3]]}
    for name, value in lists.items():
        writer.add_array(name, value)
    writer.add_tensor("unreadable", np.zeros(22, np.uint8), raw_dtype=ggml_type("q5_0"))
    write_gguf(writer)
    assert rd.load_gguf_metadata(tmp_path / "a.gguf") == {"general.architecture": "test", **numbers, **lists}


def string(text):
    return struct.pack("<Q", len(text)) + text


def key(name, value_type, payload):
    return string(name) + struct.pack("<I", value_type) + payload


def tensor(sizes=(4,), ggml=0, offset=0, name=b"w"):
    return string(name) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, ggml, offset)


def file(tensors=(), keys=(), version=3, counts=None):
    head = struct.pack("<4sIQQ", b"GGUF", version, *(counts or (len(tensors), len(keys))))
    return head + b"".join([*keys, *tensors]) + bytes(128)


MALFORMED = {
    "version 1": file(version=1),
    "big-endian": file(version=3 << 24),
    "not a GGUF file": b"ggml" + bytes(64),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "tensors, over the limit": file(counts=(2**62, 0)),
    "metadata keys, over the limit": file(counts=(0, 2**64 - 1)),
    "before the 1000 tensors": file(counts=(1000, 0)),
    "bytes in a string, over the limit": file(keys=[key(b"k", 8, struct.pack("<Q", 2**63))]),
    "values in arrays, over the limit": file(keys=[key(b"k", 9, struct.pack("<IQ", 0, 2**40))]),
    '"k" nests deeper': file(keys=[key(b"k", 9, struct.pack("<IQ", 9, 1) * 1000)]),
    '"k" has the unknown value type 13': file(keys=[key(b"k", 13, b"")]),
    'key "k" appears twice': file(keys=[key(b"k", 0, b"\0")] * 2),
    "general.alignment": file(keys=[key(b"general.alignment", 4, bytes(4))]),
    'tensor "w" appears twice': file([tensor(), tensor(offset=32)]),
    "5 axes": file([tensor((1,) * 5)]),
    'tensor "w" is too large': file([tensor((2**40, 0, 2**40))]),
    'tensor "x" is too large': file([tensor((2**63,), name=b"x")]),
    "the type Q5_K": file([tensor((256,), 13)]),
    "the type 999": file([tensor(ggml=999)]),
    "rows of Q4_0 are multiples of 32": file([tensor((16, 2), 2)]),
    "multiple of the alignment": file([tensor(offset=4)]),
    "overlaps": file([tensor(), tensor(name=b"v")]),
    'cut off before the end of tensor "w"': file([tensor(offset=2**64 - 32)]),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_malformed_file_is_named_with_its_cause(cpu, tmp_path, cause):
    (tmp_path / "bad.gguf").write_bytes(MALFORMED[cause])
    with pytest.raises(OSError, match=f"bad.gguf: .*{cause}"):
        rd.load(tmp_path / "bad.gguf")


def test_a_file_that_is_cut_anywhere_is_refused(cpu, rng, tmp_path):
    write_sample(tmp_path / "a.gguf", rng)
    whole = (tmp_path / "a.gguf").read_bytes()
    for size in [*range(1, 600), *range(600, len(whole) - 32, 97)]:
        (tmp_path / "cut.gguf").write_bytes(whole[:size])
        with pytest.raises(OSError, match=r"cut\.gguf: the file is cut off"):
            rd.load(tmp_path / "cut.gguf")


def test_a_damaged_header_is_read_or_refused(cpu, rng, tmp_path):
    write_sample(tmp_path / "a.gguf", rng)
    whole = np.fromfile(tmp_path / "a.gguf", np.uint8)
    outcomes = set()
    for at in range(4, 560):
        damaged = whole.copy()
        damaged[at] ^= 1 << rng.integers(8)
        damaged.tofile(tmp_path / "damaged.gguf")
        try:
            outcomes.add(bool(rd.load(tmp_path / "damaged.gguf")))
        except OSError as error:
            outcomes.add("damaged.gguf" in str(error) and "refused")
    assert outcomes == {True, "refused"}
