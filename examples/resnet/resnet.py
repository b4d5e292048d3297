"""Names what pictures show, with ResNet-18: python examples/resnet/resnet.py PICTURE..."""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import raddle as rd

MODEL = "timm/resnet18.a1_in1k"
LABELS = "microsoft/resnet-50"  # Its configuration names ImageNet's classes.
SIZE = 224
MEAN = [0.485, 0.456, 0.406]
DEVIATION = [0.229, 0.224, 0.225]

Weights = dict[str, rd.Tensor]


class Convolution:
    """A convolution with the batch norm that follows it folded in."""

    def __init__(self, weights: Weights, name: str, norm: str, dtype: rd.DType, stride: int = 1) -> None:
        scale = weights[f"{norm}.weight"] * rd.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
        weight = weights[f"{name}.weight"] * scale[:, None, None, None]
        # Channels-last is the layout that the kernels read, so no call has to copy it.
        self.weight = rd.moveaxis(rd.contiguous(rd.astype(rd.moveaxis(weight, 1, -1), dtype)), -1, 1)
        self.bias = rd.astype(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale, dtype)
        self.stride = stride

    def __call__(self, x: rd.Tensor) -> rd.Tensor:
        return rd.nn.conv2d(x, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2)


class Block:
    def __init__(self, weights: Weights, name: str, dtype: rd.DType) -> None:
        halves = f"{name}.downsample.0.weight" in weights
        self.first = Convolution(weights, f"{name}.conv1", f"{name}.bn1", dtype, 2 if halves else 1)
        self.second = Convolution(weights, f"{name}.conv2", f"{name}.bn2", dtype)
        self.shortcut = (
            Convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", dtype, 2) if halves else None
        )

    def __call__(self, x: rd.Tensor) -> rd.Tensor:
        skipped = self.shortcut(x) if self.shortcut else x
        return rd.nn.relu(self.second(rd.nn.relu(self.first(x))) + skipped)


class ResNet18:
    def __init__(self, weights: Weights, dtype: rd.DType = rd.float32) -> None:
        self.dtype = dtype
        self.stem = Convolution(weights, "conv1", "bn1", dtype, 2)
        self.blocks = [Block(weights, f"layer{layer}.{i}", dtype) for layer in (1, 2, 3, 4) for i in (0, 1)]
        self.classifier = weights["fc.weight"], weights["fc.bias"]

    def __call__(self, images: rd.Tensor) -> rd.Tensor:
        """From normalised `[batch, 3, height, width]` to the logits of 1000 classes."""
        x = rd.nn.max_pool2d(rd.nn.relu(self.stem(rd.astype(images, self.dtype))), 3, 2, 1)
        for block in self.blocks:
            x = block(x)
        return rd.nn.linear(rd.mean(x, axis=(2, 3)), *self.classifier)


def read_pictures(paths: list[Path]) -> rd.Tensor:
    """The central square of each, as the model takes it."""
    squares = [ImageOps.fit(Image.open(path).convert("RGB"), (SIZE, SIZE)) for path in paths]
    pixels = rd.asarray(np.stack([np.asarray(square) for square in squares])) / 255
    return rd.moveaxis((pixels - rd.asarray(MEAN)) / rd.asarray(DEVIATION), -1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--device", help="default: the fastest")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    arguments = parser.parse_args()
    try:
        if arguments.device:
            rd.set_default_device(arguments.device)
        images = read_pictures(arguments.pictures)
    except (OSError, RuntimeError, ValueError) as error:
        parser.error(str(error))

    model = ResNet18(rd.load(hf_hub_download(MODEL, "model.safetensors")), getattr(rd, arguments.dtype))
    labels = json.loads(Path(hf_hub_download(LABELS, "config.json")).read_text())["id2label"]
    chances = np.asarray(rd.nn.softmax(model(images)))
    for path, row in zip(arguments.pictures, chances, strict=True):
        print(path)
        for index in np.argsort(-row)[:5]:
            print(f"  {row[index]:6.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    main()
