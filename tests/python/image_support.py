"""What the tests of convolution and pooling share."""

import numpy as np
import torch

import raddle as rd
from support import operand, sized

LAYOUTS = ["contiguous", "channels_last"]
ODD_LAYOUTS = ["sliced", "flipped", "transposed", "misaligned", "broadcast"]


def images(rng, shape, dtype, layout="contiguous", low=None, high=None):
    """A random tensor in one of the layouts above, and its values for PyTorch."""
    if layout != "channels_last":
        tensor, values = operand(rng, shape, dtype, layout, low, high)
        return tensor, torch.from_numpy(values)
    tensor, values = operand(rng, (shape[0], *shape[2:], shape[1]), dtype, low=low, high=high)
    return rd.moveaxis(tensor, -1, 1), torch.from_numpy(np.moveaxis(values, -1, 1).copy())


def has_layout(tensor, layout):
    """Whether a result is dense in the layout that an input of `layout` leads to."""
    if layout not in LAYOUTS:
        return True
    dense = rd.moveaxis(tensor, 1, -1) if layout == "channels_last" else tensor
    strides = [stride for stride, size in zip(dense.strides, dense.shape, strict=True) if size > 1]
    return strides == sorted(strides, reverse=True)


def many_images(device):
    """How many images of 17,000 outputs it takes for a GPU's threads to work on bands of rows."""
    return sized(device, simulated=1, cpu=1, gpu=device.info().compute_units)
