"""The ResNet-18 example against transformers, on published weights."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import errors, hf_hub_download
from PIL import Image
from safetensors.torch import load_file

import raddle as rd
from support import is_simulated, is_software, kernels_for, sized

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "resnet" / "resnet.py")
example = runpy.run_path(EXAMPLE)

# From timm's names to transformers', in order.
RENAMES = [
    (r"^conv1", "resnet.embedder.embedder.convolution"),
    (r"^bn1", "resnet.embedder.embedder.normalization"),
    (r"^layer(\d)", lambda match: f"resnet.encoder.stages.{int(match[1]) - 1}.layers"),
    (r"conv(\d)", lambda match: f"layer.{int(match[1]) - 1}.convolution"),
    (r"bn(\d)", lambda match: f"layer.{int(match[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
    (r"^fc", "classifier.1"),
]


def fetched(name, file):
    try:
        return hf_hub_download(name, file)
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        pytest.skip(f"cannot fetch {name}: the hub cannot be reached, or the hub does not serve it")


def renamed(name):
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


@pytest.fixture(scope="module")
def weights():
    return fetched(example["MODEL"], "model.safetensors")


@pytest.fixture(scope="module")
def reference(weights):
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config).eval().requires_grad_(False)
    model.load_state_dict({renamed(name): value for name, value in load_file(weights).items()})
    return lambda images: model(torch.from_numpy(images)).logits.numpy()


@pytest.mark.parametrize("dtype", [rd.float32, rd.float16], ids=str)
@pytest.mark.full_on_software
def test_logits_equal_transformers(device, rng, fused, weights, reference, dtype):
    if is_simulated(device):
        pytest.skip("the interpreter would take hours")
    batch, size = (
        (1, 33) if is_software(device) else sized(device, simulated=None, cpu=(2, 224), gpu=(8, 224))
    )
    images = rng.standard_normal((batch, 3, size, size), dtype=np.float32)
    model = example["ResNet18"](rd.load(weights), dtype)
    logits = np.asarray(model(rd.asarray(images)))
    np.testing.assert_allclose(logits, reference(images), atol=1e-4 if dtype == rd.float32 else 0.1)


def test_each_convolution_is_one_kernel(cpu, fused, weights):
    model = example["ResNet18"](rd.load(weights))
    images = rd.moveaxis(rd.ones((1, 64, 64, 3)), -1, 1)
    rd.eval(images)
    # Twenty convolutions, two pools and the classifier, with one to spare.
    assert kernels_for(lambda: model(images)) <= 24


def test_the_program_names_a_picture(cpu, rng, weights, reference, tmp_path, monkeypatch, capsys):
    labels = transformers.ResNetConfig.from_json_file(fetched(example["LABELS"], "config.json")).id2label
    path = tmp_path / "picture.png"
    Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8)).save(path)
    monkeypatch.setattr(sys, "argv", [EXAMPLE, str(path)])
    example["main"]()
    best = reference(np.array(example["read_pictures"]([path]))).argmax()
    assert capsys.readouterr().out.splitlines()[1].endswith(labels[best])
