"""Pooling and resampling against PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import raddle as rd
from image_support import LAYOUTS, ODD_LAYOUTS, has_layout, images, many_images
from support import COMPLEXES, FLOAT8S, FLOATS, check, combinations, kernels_for

# The function without its rank, the input's shape, and the arguments.
POOLS = {
    "max_stem": ("max_pool", (2, 8, 9, 16), {"kernel_size": 3, "stride": 2, "padding": 1}),
    "adaptive_avg": ("adaptive_avg_pool", (2, 12, 7, 23), {"output_size": (9, 6)}),
    "avg_ceil": (
        "avg_pool",
        (2, 19, 8, 10),
        {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True},
    ),
    "max_dilated": ("max_pool", (2, 5, 45), {"kernel_size": 4, "stride": 1, "padding": 2, "dilation": 3}),
    "max_ceil": (
        "max_pool",
        (1, 3, 5, 6, 7),
        {"kernel_size": (2, 3, 2), "padding": (1, 0, 0), "ceil_mode": True},
    ),
    "avg_inside": (
        "avg_pool",
        (2, 4, 40),
        {"kernel_size": 19, "stride": 1, "padding": 9, "count_include_pad": False},
    ),
    "avg_divisor": ("avg_pool", (1, 2, 4, 5, 9), {"kernel_size": 2, "divisor_override": 3}),
    "adaptive_max": ("adaptive_max_pool", (1, 3, 5, 4, 10), {"output_size": (2, 3, 4)}),
    "adaptive_even": ("adaptive_max_pool", (2, 3, 12), {"output_size": 4}),
    "adaptive_tiles": ("adaptive_avg_pool", (1, 3, 32, 34), {"output_size": 2}),
    "global": ("adaptive_avg_pool", (2, 5, 7, 7), {"output_size": 1}),
}
RESIZES = {
    "bilinear": ((2, 16, 6, 7), {"size": (4, 20), "mode": "bilinear", "align_corners": True}),
    "nearest": ((2, 9, 5, 8), {"scale_factor": 2}),
    "nearest_uneven": ((1, 3, 4, 7, 9), {"size": (6, 3, 13)}),
    "nearest_exact": ((2, 3, 31), {"scale_factor": 0.7, "mode": "nearest-exact"}),
    "linear": ((2, 3, 11), {"scale_factor": 2.3, "mode": "linear"}),
    "trilinear": ((1, 2, 3, 1, 5), {"size": (5, 2, 4), "mode": "trilinear"}),
    "bicubic": ((1, 4, 5, 6), {"scale_factor": (1.5, 3), "mode": "bicubic"}),
    "area": ((1, 2, 7, 9), {"size": 4, "mode": "area"}),
}


def pool_and_check(rng, case, dtype, layout):
    name, shape, options = POOLS[case]
    name = f"{name}{len(shape) - 2}d"
    x, values = images(rng, shape, dtype, layout)
    result = getattr(rd.nn, name)(x, **options)
    check(
        result,
        getattr(functional, name)(values, **options).numpy(),
        dtype,
        ulps=0 if "max" in name else 4,
        scale=1,
    )
    assert has_layout(result, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=1, on_software=3, case=list(POOLS), dtype=FLOATS)
def test_pools(device, rng, case, dtype, layout):
    pool_and_check(rng, case, dtype, layout)


@combinations(
    limit=1,
    on_software=0,
    layout=ODD_LAYOUTS,
    case=["max_stem", "avg_inside", "adaptive_avg"],
    dtype=FLOATS[:2],
)
def test_pools_of_views(device, rng, layout, case, dtype):
    pool_and_check(rng, case, dtype, layout)


@combinations(limit=1, on_software=0, dtype=[rd.int8, rd.uint8, rd.int64], layout=LAYOUTS)
def test_integers(device, rng, dtype, layout):
    x, values = images(rng, (1, 8, 5, 8), dtype, layout, -120, 100)
    check(rd.nn.max_pool2d(x, 2, 1, 1), functional.max_pool2d(values.double(), 2, 1, 1).numpy(), dtype)
    check(rd.nn.interpolate(x, scale_factor=2), values.numpy().repeat(2, 2).repeat(2, 3), dtype)
    check(rd.nn.avg_pool2d(x, 2), functional.avg_pool2d(values.double(), 2).numpy(), rd.float32)


@combinations(
    each=2, on_software=0, dtype=FLOAT8S, layout=LAYOUTS, case=["max_stem", "adaptive_max", "global"]
)
def test_pools_of_8_bit_floats(device, rng, dtype, layout, case):
    pool_and_check(rng, case, dtype, layout)


@combinations(on_software=0, dtype=FLOAT8S + COMPLEXES, layout=LAYOUTS)
def test_blends_of_8_bit_floats_and_complex_numbers(device, rng, dtype, layout):
    x, values = images(rng, (2, 4, 6, 7), dtype, layout)
    grid, points = images(rng, (2, 3, 5, 2), dtype if dtype in FLOAT8S else rd.float32, low=-1, high=1)
    for name, ours, theirs in [
        ("avg_pool2d", (3, 2, 1), (3, 2, 1)),
        ("adaptive_avg_pool2d", (4,), (4,)),
        ("interpolate", ((9, 5), None, "bilinear"), ((9, 5), None, "bilinear")),
        ("grid_sample", (grid,), (points, "bilinear", "zeros", False)),
    ]:
        parts = torch.view_as_real(values.cdouble()).unbind(-1)
        real, imag = (getattr(functional, name)(part, *theirs).numpy() for part in parts)
        result = getattr(rd.nn, name)(x, *ours)
        check(result, real + 1j * imag if dtype in COMPLEXES else real, dtype, ulps=32, scale=1)
        assert has_layout(result, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=1, on_software=1, window=[(3, 2, 1), (3, 1, 0), (2, 2, 1)], dtype=FLOATS[:3])
def test_maxima_of_many_pixels(device, rng, window, dtype, layout):
    x, values = images(rng, (many_images(device), 12, 75, 80), dtype, layout)
    check(rd.nn.max_pool2d(x, *window), functional.max_pool2d(values, *window).numpy(), dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@combinations(limit=1, on_software=1, mode=["bilinear", "bicubic", "nearest"], dtype=FLOATS[:3])
def test_enlarging_to_many_pixels(device, rng, mode, dtype, layout):
    x, values = images(rng, (many_images(device), 12, 23, 13), dtype, layout)
    expected = functional.interpolate(values, (37, 40), mode=mode).numpy()
    check(rd.nn.interpolate(x, (37, 40), mode=mode), expected, dtype, ulps=32 * (mode != "nearest"), scale=4)


def test_nan_passes_through_a_maximum(device):
    x = rd.asarray([[[1.0, rd.nan, -rd.inf, -rd.inf, 2.0]]])
    check(rd.nn.max_pool1d(x, 2, 1), [[[np.nan, np.nan, -np.inf, 2]]])


@combinations(each=2, limit=2, on_software=2, case=list(RESIZES), dtype=FLOATS, layout=[*LAYOUTS, "sliced"])
def test_interpolate(device, rng, case, dtype, layout):
    shape, options = RESIZES[case]
    x, values = images(rng, shape, dtype, layout)
    result = rd.nn.interpolate(x, **options)
    expected = functional.interpolate(values, **options).numpy()
    check(result, expected, dtype, ulps=0 if "nearest" in case else 16, scale=4)
    assert has_layout(result, layout)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@combinations(
    each=2,
    limit=2,
    on_software=1,
    padding=["zeros", "border", "reflection"],
    aligned=[False, True],
    dtype=FLOATS,
    layout=[*LAYOUTS, "flipped"],
)
def test_grid_sample(device, rng, mode, padding, aligned, dtype, layout):
    x, values = images(rng, (2, 12, 5, 7), dtype, layout)
    grid, points = images(rng, (2, 3, 6, 2), dtype, layout, -3.5, 3.5 if padding == "reflection" else 1.5)
    result = rd.nn.grid_sample(x, grid, mode, padding, aligned)
    check(
        result,
        functional.grid_sample(values, points, mode, padding, aligned).numpy(),
        dtype,
        ulps=32,
        scale=4,
    )
    assert has_layout(result, layout)


@combinations(limit=1, on_software=0, mode=["bilinear", "nearest", "bicubic"], dtype=FLOATS[:3])
def test_smooth_warps_of_many_planes(device, rng, mode, dtype):
    """A GPU stages the taps of each patch, except in the corner where they are scattered."""
    x, values = images(rng, (-(-many_images(device) // 3), 35, 53, 72), dtype)
    turn = torch.tensor([[0.5, 0.3, 0.5], [-0.3, 0.7, -0.2]]).expand(x.shape[0], 2, 3)
    points = functional.affine_grid(turn, [x.shape[0], 1, 35, 46], align_corners=False)
    points[:, 33:, 40:] = torch.from_numpy(rng.uniform(-1, 1, (2, 6, 2)))
    # Multiples of 1/256 make the places exact, so that none rounds to another pixel.
    points = (points * 256).round() / 256
    expected = functional.grid_sample(values, points.double(), mode, align_corners=False).numpy()
    check(rd.nn.grid_sample(x, rd.asarray(points.numpy()), mode), expected, dtype, ulps=32, scale=4)


@combinations(limit=1, on_software=0, layout=LAYOUTS, aligned=[False, True])
def test_grid_sample_of_volumes_with_a_finer_grid(device, rng, layout, aligned):
    x, values = images(rng, (2, 3, 4, 1, 5), rd.bfloat16, layout)
    grid, points = images(rng, (2, 2, 3, 4, 3), rd.float32, low=-1.2, high=1.2)
    expected = functional.grid_sample(values, points, align_corners=aligned).numpy()
    check(rd.nn.grid_sample(x, grid, align_corners=aligned), expected, rd.bfloat16, ulps=1, scale=1)


def test_points_that_are_nowhere_give_zero(device):
    grid = rd.asarray([[[[rd.nan, 0.0], [0.0, rd.inf], [-1e30, 0.0], [3e9, 0.0], [0.0, 0.0]]]])
    check(rd.nn.grid_sample(rd.ones((1, 1, 3, 3)), grid), [[[[0, 0, 0, 0, 1]]]])


@combinations(on_software=0, layout=LAYOUTS, dtype=[rd.float32])
def test_later_steps_fuse(device, rng, fused, layout, dtype):
    x, _ = images(rng, (2, 4, 6, 8), dtype, layout)
    assert kernels_for(lambda: rd.nn.relu(rd.nn.max_pool2d(x, 3, 1, 1) - x)) == 1


def test_empty_and_unbatched(cpu):
    check(rd.nn.max_pool2d(rd.ones((0, 2, 4, 4)), 2), np.zeros((0, 2, 2, 2)))
    check(rd.nn.avg_pool1d(rd.ones((2, 5)), 2), np.ones((2, 2)))
    check(rd.nn.adaptive_avg_pool1d(rd.ones((1, 2, 5)), 0), np.zeros((1, 2, 0)))
    check(rd.nn.interpolate(rd.ones((1, 0, 5)), 3), np.zeros((1, 0, 3)))
    check(rd.nn.grid_sample(rd.ones((1, 2, 3, 3)), rd.ones((1, 0, 4, 2))), np.zeros((1, 2, 0, 4)))


def test_sizes_match_in_ceil_mode(cpu):
    for length, size, stride in np.ndindex(5, 4, 4):
        arguments = (size + 1, stride + 1, (size + 1) // 2, 1, True)
        expected = functional.max_pool1d(torch.ones(1, 1, length + 1), *arguments).shape
        assert rd.nn.max_pool1d(rd.ones((0, 1, length + 1)), *arguments).shape[1:] == expected[1:]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rd.nn.max_pool1d(x, 2), ValueError, r"max_pool1d: .* not \[1, 2, 4, 4\]"),
        (lambda x: rd.nn.max_pool2d(x, 5), ValueError, "spans 5 does not fit"),
        (lambda x: rd.nn.max_pool2d(x, 2, padding=2), ValueError, "at most half"),
        (lambda x: rd.nn.max_pool2d(x > 0, 2), TypeError, "not defined for bool"),
        (lambda x: rd.nn.max_pool2d(x * 1j, 2), TypeError, "complex numbers have no order"),
        (lambda x: rd.nn.avg_pool2d(x, 0), ValueError, "size must be from 1"),
        (lambda x: rd.nn.avg_pool2d(x, 2, divisor_override=0), ValueError, "must not be 0"),
        (lambda x: rd.nn.adaptive_max_pool2d(x[..., :0], 2), ValueError, "must not be empty"),
        (lambda x: rd.nn.interpolate(x), ValueError, "either size or scale_factor"),
        (lambda x: rd.nn.interpolate(x, scale_factor=0.1), ValueError, "scale_factor of 0.1"),
        (lambda x: rd.nn.interpolate(x, 2, mode="sinc"), ValueError, "no mode 'sinc'"),
        (lambda x: rd.nn.interpolate(x, 2, align_corners=True), ValueError, "only applies"),
        (lambda x: rd.nn.grid_sample(x, x), ValueError, r"grid of shape \[1, 2 spatial sizes, 2\]"),
        (lambda x: rd.nn.grid_sample(x, x[..., :2], padding_mode="wrap"), ValueError, "padding_mode"),
    ],
)
def test_errors(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call(rd.ones((1, 2, 4, 4)))
