"""Convolutions against PyTorch."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import raddle as rd
from image_support import LAYOUTS, ODD_LAYOUTS, has_layout, images, many_images
from support import (
    COMPLEXES,
    FLOAT8S,
    FLOATS,
    check,
    combinations,
    extra_peak_bytes,
    is_simulated,
    is_software,
    kernels_for,
    sized,
)

# The input's shape, the weight's, and the options.
CASES = {
    "runs": ((2, 8, 5, 7), (24, 8, 3, 3), {"padding": 1}),
    "depthwise": ((2, 8, 5, 16), (8, 1, 3, 3), {"groups": 8, "padding": 1}),
    "stem": ((2, 3, 9, 8), (10, 3, 5, 4), {"stride": (2, 1), "padding": (2, 3)}),
    "grouped": ((2, 16, 11), (6, 8, 3), {"groups": 2, "dilation": 2, "stride": 2, "padding": 3}),
    "same": ((1, 19, 3, 4, 5), (5, 19, 2, 1, 2), {"padding": "same", "dilation": (1, 1, 3)}),
    "pointwise": ((2, 9, 3, 5), (7, 9, 1, 1), {}),
    "depthwise_strided": ((1, 19, 7, 21), (19, 1, 5, 5), {"groups": 19, "padding": 2, "stride": 2}),
    "small_groups": ((2, 6, 41), (12, 2, 18), {"groups": 3, "padding": 5}),
}
# Large enough for Hopper's copy engine.
LAYERS = {
    "images": ((5, 72, 21, 30), (136, 72, 3, 2), {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}),
    "sequence": ((2, 80, 3000), (96, 80, 3), {"stride": 2, "padding": 1}),
    "volumes": ((2, 192, 5, 6, 7), (40, 192, 2, 3, 3), {"stride": (1, 2, 1), "padding": (0, 1, 2)}),
    "stem": ((3, 3, 90, 91), (64, 3, 7, 7), {"stride": 2, "padding": 3}),
}
TRANSPOSED_CASES = {
    "doubling": ((2, 8, 3, 4), (8, 4, 4, 4), {"stride": 2, "padding": 1}),
    "uneven": (
        (2, 6, 5),
        (6, 5, 3),
        {"stride": 3, "padding": 4, "output_padding": 2, "dilation": 2, "groups": 2},
    ),
    "mixed": (
        (1, 3, 2, 3, 4),
        (3, 4, 2, 3, 1),
        {"stride": (2, 1, 3), "padding": (0, 3, 0), "dilation": (1, 3, 1)},
    ),
    "depthwise": ((2, 4, 4, 5), (4, 1, 3, 3), {"stride": 2, "groups": 4, "output_padding": (1, 0)}),
    "moved": ((2, 8, 3, 4), (8, 64, 4, 3), {"stride": 2, "padding": 1, "output_padding": (0, 1)}),
    "moved_further": ((2, 8, 3, 4), (8, 72, 3, 6), {"stride": (1, 4), "padding": (0, 5)}),
    "unstrided": ((2, 4, 6), (4, 5, 3), {"padding": 1}),
}


def check_sums(tensor, expected, dtype, terms):
    """Both the sum and the roundings on the way to it grow with the root of its terms."""
    check(tensor, expected.numpy(), dtype, ulps=8 + 2 * math.sqrt(terms), scale=math.sqrt(terms))


def convolve_and_check(rng, name, case, dtype, layout, weight_layout="contiguous"):
    shape, weight_shape, options = case
    name = f"{name}{len(shape) - 2}d"
    x, x_values = images(rng, shape, dtype, layout)
    weight, weight_values = images(rng, weight_shape, dtype, weight_layout)
    expected = getattr(functional, name)(x_values, weight_values, **options)
    bias, bias_values = images(rng, expected.shape[1:2], dtype)
    result = getattr(rd.nn, name)(x, weight, bias, **options)
    check_sums(
        result, (expected.movedim(1, -1) + bias_values).movedim(-1, 1), dtype, math.prod(weight_shape[1:])
    )
    assert has_layout(result, layout)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=2, on_software=2, case=list(CASES), dtype=FLOATS)
def test_convolution(device, rng, case, dtype, layout):
    convolve_and_check(rng, "conv", CASES[case], dtype, layout)


@combinations(
    limit=1,
    on_software=0,
    layout=ODD_LAYOUTS,
    case=["runs", "depthwise", "small_groups"],
    dtype=[rd.float32, rd.float16],
)
def test_views(device, rng, layout, case, dtype):
    convolve_and_check(rng, "conv", CASES[case], dtype, layout, layout)


@combinations(limit=1, on_software=0, layout=LAYOUTS, dtype=FLOATS[:3])
def test_many_tiles(device, rng, layout, dtype):
    channels, outputs = sized(device, simulated=(8, 12), cpu=(72, 136))
    case = ((2, channels, 33, 34), (outputs, channels, 3, 2), {"padding": 1})
    convolve_and_check(rng, "conv", case, dtype, layout, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=1, on_software=0, taps=[3, 5], dtype=FLOATS[:3])
def test_depthwise_of_many_pixels(device, rng, taps, dtype, layout):
    case = ((many_images(device), 12, 37, 42), (12, 1, taps, taps), {"groups": 12, "padding": (taps // 2, 0)})
    convolve_and_check(rng, "conv", case, dtype, layout)


@combinations(limit=1, on_software=0, stride=[2, 3], dtype=FLOATS[1:3], layout=LAYOUTS)
def test_transposed_layers_that_are_tuned(device, rng, stride, dtype, layout):
    if is_simulated(device) or is_software(device):
        pytest.skip("the interpreter would take minutes, as would a software GPU")
    case = ((3, 72, 21, 30), (72, 136, stride + 2, stride + 2), {"stride": stride, "padding": 1})
    convolve_and_check(rng, "conv_transpose", case, dtype, layout)


@combinations(limit=1, on_software=0, channels=[3, 21], dtype=FLOATS[:3], layout=LAYOUTS)
def test_channels_that_fill_no_whole_run(device, rng, channels, dtype, layout):
    case = ((1, channels, 30, 31), (32, channels, 7 if channels == 3 else 1, 7), {"stride": 2, "padding": 3})
    convolve_and_check(rng, "conv", case, dtype, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=1, on_software=0, case=list(LAYERS), dtype=FLOATS[1:3])
def test_layers_that_are_tuned(device, rng, case, dtype, layout):
    if is_simulated(device) or is_software(device):
        pytest.skip("the interpreter would take minutes, as would a software GPU")
    convolve_and_check(rng, "conv", LAYERS[case], dtype, layout)


@combinations(limit=1, on_software=0, case=["stem", "depthwise"], dtype=[rd.int32, rd.int8, rd.int64])
def test_integers_wrap(device, rng, case, dtype):
    shape, weight_shape, options = CASES[case]
    x, x_values = images(rng, shape, dtype, low=-50, high=50)
    weight, weight_values = images(rng, weight_shape, dtype, low=-50, high=50)
    expected = functional.conv2d(x_values.long(), weight_values.long(), **options)
    check(rd.nn.conv2d(x, weight, **options), expected.numpy().astype(dtype.name), dtype)


@combinations(each=2, limit=2, on_software=1, case=list(TRANSPOSED_CASES), dtype=FLOATS, layout=LAYOUTS)
def test_transposed(device, rng, case, dtype, layout):
    convolve_and_check(rng, "conv_transpose", TRANSPOSED_CASES[case], dtype, layout)


def check_gradients(rng, case, dtype, layout):
    shape, weight_shape, options = case
    x, x_values = images(rng, shape, dtype, layout)
    weight, weight_values = images(rng, weight_shape, dtype)
    y = getattr(functional, f"conv{len(shape) - 2}d")(
        x_values.requires_grad_(), weight_values.requires_grad_(), **options
    )
    gradient, gradient_values = images(rng, tuple(y.shape), dtype, layout)
    y.backward(gradient_values)
    check_sums(
        rd.nn.conv_input_gradient(shape, weight, gradient, **options), x_values.grad, dtype, weight.size
    )
    check_sums(
        rd.nn.conv_weight_gradient(x, weight_shape, gradient, **options), weight_values.grad, dtype, y.numel()
    )


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@combinations(
    limit=1,
    on_software=1,
    case=["runs", "stem", "grouped", "same", "depthwise_strided"],
    dtype=FLOATS,
    layout=LAYOUTS,
)
def test_gradients(device, rng, case, dtype, layout):
    check_gradients(rng, CASES[case], dtype, layout)


@combinations(each=2, on_software=0, dtype=FLOAT8S + COMPLEXES, layout=LAYOUTS, case=["grouped", "depthwise"])
def test_8_bit_floats_and_complex_numbers(device, rng, dtype, layout, case):
    convolve_and_check(rng, "conv", CASES[case], dtype, layout)
    convolve_and_check(rng, "conv_transpose", TRANSPOSED_CASES["doubling"], dtype, layout)
    check_gradients(rng, CASES[case], dtype, layout)
    check_causal_steps(rng, case, dtype, layout, [(2, 3, 24)])


@combinations(on_software=0, dtypes=[(rd.complex64, rd.float16), (rd.int8, rd.complex64)], layout=LAYOUTS)
def test_complex_numbers_with_real_ones(device, rng, dtypes, layout):
    x, x_values = images(rng, (2, 5, 9), dtypes[0], layout, -3, 3)
    weight, weight_values = images(rng, (6, 5, 3), dtypes[1])
    expected = functional.conv1d(x_values.cdouble(), weight_values.cdouble())
    check_sums(rd.nn.conv1d(x, weight), expected, rd.complex64, 60)


@combinations(limit=1, on_software=0, groups=[2, 16], dtype=FLOATS[:3], layout=LAYOUTS)
def test_weight_gradient_of_many_pixels(device, rng, groups, dtype, layout):
    x, x_values = images(rng, (3, 16, 700), dtype, layout)
    gradient, gradient_values = images(rng, (3, 32, 699), dtype, layout)
    shape = (32, 16 // groups, 2)
    expected = torch.nn.grad.conv1d_weight(x_values, shape, gradient_values, groups=groups)
    check_sums(rd.nn.conv_weight_gradient(x, shape, gradient, groups=groups), expected, dtype, 4 * 2100)


def check_causal_steps(rng, kind, dtype, layout, splits):
    weight_shape, dilation = ((8, 4), 1) if kind == "depthwise" else ((6, 4, 3), 2)
    x, x_values = images(rng, (2, 8, 24), dtype, layout)
    weight, weight_values = images(rng, weight_shape, dtype)
    bias, bias_values = images(rng, weight_shape[:1], dtype)
    kernel = weight_values.reshape(weight_shape[0], -1, weight_shape[-1])
    padded = functional.pad(x_values, ((weight_shape[-1] - 1) * dilation, 0))
    expected = functional.conv1d(padded, kernel, bias_values, dilation=dilation, groups=8 // kernel.shape[1])
    check_sums(rd.nn.causal_conv1d(x, weight, bias, dilation=dilation), expected, dtype, 12)
    for stops in splits:
        state, start = None, 0
        for stop in stops:
            y, state = rd.nn.causal_conv1d_step(x[..., start:stop], state, weight, bias, dilation=dilation)
            check_sums(y, expected[..., start:stop], dtype, 12)
            start = stop


@combinations(each=2, limit=2, on_software=1, kind=["depthwise", "grouped"], dtype=FLOATS, layout=LAYOUTS)
def test_causal_steps_continue_the_sequence(device, rng, kind, dtype, layout):
    splits = [(2, 3, 4, 24), (22, 24)][: sized(device, simulated=2, cpu=2, software=1)]
    check_causal_steps(rng, kind, dtype, layout, splits)


def deformed_by_grid_sample(x, offset, weight, mask, stride, padding):
    batch, _, height, width = x.shape
    rows, columns = offset.shape[2:]
    taps = math.prod(weight.shape[2:])
    offset = offset.reshape(-1, taps, 2, rows, columns)
    down, across = np.indices(weight.shape[2:]).reshape(2, taps, 1, 1)
    y = offset[:, :, 0] + torch.from_numpy(down + np.arange(rows)[:, None] * stride - padding)
    z = offset[:, :, 1] + torch.from_numpy(across + np.arange(columns) * stride - padding)
    grid = torch.stack([2 * z / (width - 1) - 1, 2 * y / (height - 1) - 1], -1).flatten(1, 2)
    samples = functional.grid_sample(x.reshape(len(offset), -1, height, width), grid, align_corners=True)
    samples = samples * mask.reshape(len(offset), 1, -1, columns)
    patches = samples.reshape(batch, -1, rows, columns)
    return functional.conv2d(
        patches, weight.flatten(1)[..., None, None], groups=x.shape[1] // weight.shape[1]
    )


@combinations(
    each=2,
    limit=2,
    on_software=1,
    channels=[16, 6],
    dtype=FLOATS + FLOAT8S,
    layout=LAYOUTS,
    masked=[True, False],
)
def test_deformable(device, rng, channels, dtype, layout, masked):
    groups, offset_groups = (1, 2) if channels == 16 else (2, 3)
    x, x_values = images(rng, (2, channels, 6, 7), dtype, layout)
    weight, weight_values = images(rng, (10, channels // groups, 3, 2), dtype)
    offset, offset_values = images(rng, (2, offset_groups * 12, 3, 4), dtype, layout, -3, 3)
    mask, mask_values = images(rng, (2, offset_groups * 6, 3, 4), dtype)
    result = rd.nn.deform_conv2d(x, offset, weight, stride=2, padding=1, mask=mask if masked else None)
    scales = mask_values if masked else torch.ones_like(mask_values)
    expected = deformed_by_grid_sample(x_values, offset_values, weight_values, scales, 2, 1)
    check_sums(result, expected, dtype, 4 * channels * 6)


@pytest.mark.full_on_software
def test_deformed_taps_far_outside_are_zero(device):
    offset = rd.reshape(rd.asarray([1e30, -1e30, rd.inf, -rd.inf, 3e9, 0.0, 0.0, 0.0]), (1, 2, 1, 4))
    check(rd.nn.deform_conv2d(rd.ones((1, 1, 1, 4)), offset, rd.ones((1, 1, 1, 1))), np.zeros((1, 1, 1, 4)))


@combinations(on_software=0, groups=[1, 2, 16], dtype=[rd.float32])
def test_channels_last_layer_is_one_kernel(device, rng, fused, groups, dtype):
    x, _ = images(rng, (2, 16, 4, 5), dtype, "channels_last")
    bias, _ = images(rng, (16,), dtype)
    taps_first = rd.permute_dims(images(rng, (3, 3, 1, 16), dtype)[0], (3, 2, 0, 1))
    weight = taps_first if groups == 16 else images(rng, (16, 16 // groups, 3, 3), dtype, "channels_last")[0]

    def layer():
        return rd.nn.relu(rd.nn.conv2d(x, weight, bias, padding=1, groups=groups) + x)

    assert kernels_for(layer) == 1
    assert has_layout(layer(), "channels_last")


def test_patches_are_never_stored(cpu):
    x, weight = rd.ones((1, 16, 64, 64)), rd.ones((16, 16, 5, 5))
    rd.eval(x, weight)
    assert extra_peak_bytes(lambda: rd.eval(rd.nn.conv2d(x, weight))) < 4 * x.size * 4


def test_empty_and_unbatched(cpu):
    check(rd.nn.conv2d(rd.ones((0, 2, 4, 4)), rd.ones((3, 2, 3, 3))), np.zeros((0, 3, 2, 2)))
    check(rd.nn.conv1d(rd.ones((1, 0, 4)), rd.ones((2, 0, 3)), rd.ones(2)), np.ones((1, 2, 2)))
    check(rd.nn.conv1d(rd.ones((2, 4)), rd.ones((3, 2, 3))), np.full((3, 2), 6))
    check(rd.nn.conv_transpose1d(rd.ones((0, 2, 4)), rd.ones((2, 3, 2)), stride=2), np.zeros((0, 3, 8)))
    check(rd.nn.conv_weight_gradient(rd.ones((0, 2, 4)), (3, 2, 2), rd.ones((0, 3, 3))), np.zeros((3, 2, 2)))
    check(rd.nn.causal_conv1d(rd.ones((1, 2, 0)), rd.ones((2, 3))), np.zeros((1, 2, 0)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, w: rd.nn.conv1d(x, w), ValueError, r"conv1d: .* 1 spatial axes, not \[1, 4, 5, 5\]"),
        (
            lambda x, w: rd.nn.conv2d(x, w, groups=2),
            ValueError,
            r"\[a multiple of 2, 2\] .* not \[6, 4, 3, 3\]",
        ),
        (lambda x, w: rd.nn.conv2d(x, w, groups=0), ValueError, "groups must divide"),
        (lambda x, w: rd.nn.conv2d(x, w, rd.ones(4)), ValueError, r"bias must have the shape \[6\]"),
        (lambda x, w: rd.nn.conv2d(x, w, stride=0), ValueError, "stride must be from 1"),
        (lambda x, w: rd.nn.conv2d(x, w, padding=(1, 1, 1)), ValueError, "padding must be one number"),
        (lambda x, w: rd.nn.conv2d(x, w, padding="full"), ValueError, "'same' or 'valid'"),
        (lambda x, w: rd.nn.conv2d(x, w, padding="same", stride=2), ValueError, "stride of 1"),
        (lambda x, w: rd.nn.conv2d(x, w, dilation=3), ValueError, "spans 7 does not fit"),
        (lambda x, w: rd.nn.conv2d(x > 0, w > 0), TypeError, "conv2d: is not defined for bool"),
        (lambda x, w: rd.nn.conv_transpose2d(x, w), ValueError, r"weight of shape \[4, outputs"),
        (lambda x, w: rd.nn.conv_transpose2d(x, w[:4], output_padding=1), ValueError, "less than the stride"),
        (lambda x, w: rd.nn.conv_input_gradient(x.shape, w, x), ValueError, r"give the shape \[1, 6, 3, 3\]"),
        (lambda x, w: rd.nn.deform_conv2d(x, x, w), ValueError, "offsets must have the shape"),
        (
            lambda x, w: rd.nn.causal_conv1d_step(x[0], x[0], w[:5, 0, 0]),
            ValueError,
            r"state of shape \[4, 5, 2\]",
        ),
    ],
)
def test_errors(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call(rd.ones((1, 4, 5, 5)), rd.ones((6, 4, 3, 3)))
