"""`raddle.load` against the safetensors package. Damaged files are in tests/io."""

import json

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

import raddle as rd

DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]


def samples(device):
    generator = torch.Generator().manual_seed(0)
    tensors = {
        f"{name} {shape}": (torch.rand(shape, generator=generator) * 3).floor().to(getattr(torch, name))
        for name in DTYPES
        if device.supports(rd.DType[name])
        for shape in [(), (7,), (0, 3), (2, 3, 5)]
    }
    return tensors | {'größe/"日本"': torch.tensor([float("nan"), -float("inf"), 1e-40, 1 / 3])}


def assert_same(loaded, expected):
    assert loaded.keys() == expected.keys()
    for name, tensor in expected.items():
        assert loaded[name].shape == tuple(tensor.shape), name
        assert loaded[name].dtype == getattr(rd, str(tensor.dtype).removeprefix("torch.")), name
        np.testing.assert_array_equal(loaded[name].tolist(), tensor.tolist(), err_msg=name)


@pytest.mark.parametrize("padding", [0, 1, 2, 4])
def test_every_dtype_at_every_alignment(padding, device, tmp_path):
    expected = samples(device)
    data = safetensors.torch.save(expected, metadata={"format": "pt"})
    length = int.from_bytes(data[:8], "little")
    header = data[8 : 8 + length] + b" " * padding
    path = tmp_path / "modèle.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + data[8 + length :])
    loaded = rd.load(path, device=device)
    assert_same(loaded, expected)
    assert all(tensor.device == device for tensor in loaded.values())


def test_shards_through_the_index_and_the_folder(cpu, tmp_path):
    expected = samples(cpu)
    weight_map = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(expected)}
    for shard in set(weight_map.values()):
        part = {name: tensor for name, tensor in expected.items() if weight_map[name] == shard}
        safetensors.torch.save_file(part, tmp_path / shard)
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    assert_same(rd.load(index), expected)
    assert_same(rd.load(str(tmp_path)), expected)


def test_refuses_the_same_cuts_as_safetensors(tmp_path):
    data = safetensors.torch.save({"a": torch.ones(3), "b": torch.ones(2, dtype=torch.int8)})
    path = tmp_path / "cut.safetensors"
    for damaged in [data + b"\0", *(data[:size] for size in range(len(data)))]:
        with pytest.raises(safetensors.SafetensorError):
            safetensors.torch.load(damaged)
        path.write_bytes(damaged)
        with pytest.raises(OSError, match=r"cut\.safetensors"):
            rd.load(path)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_is_named(zipped, tmp_path):
    torch.save({"a": torch.ones(3)}, tmp_path / "model.bin", _use_new_zipfile_serialization=zipped)
    for path in (tmp_path / "model.bin", tmp_path):
        with pytest.raises(OSError, match=r"model\.bin.*pickle"):
            rd.load(path)


def test_a_dtype_that_raddle_lacks_is_named(tmp_path):
    safetensors.torch.save_file(
        {"scales": torch.ones(2).to(torch.float8_e8m0fnu)}, tmp_path / "a.safetensors"
    )
    with pytest.raises(OSError, match=r'"scales" has the unsupported dtype "F8_E8M0"'):
        rd.load(tmp_path)
