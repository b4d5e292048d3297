#include <cmath>

#include "kernels/pooling/pooling.h"
#include "ops/pooling.h"
#include "raddle/creation.h"

namespace raddle::nn {
namespace {

using ops::OperationScope;

void require_images(const Tensor& x) {
  if (x.ndim() < 3 || ops::spatial_rank(x) > kernels::spatial_axes) {
    fail<ValueError>("{}: the input must be [batch, channels] and then 1 to 3 spatial axes, not {}.",
                     OperationScope::name(), x.shape());
  }
  ops::require_poolable(x);
}

double factor_along(const InterpolateOptions& options, int axis) {
  return options.scale_factor[options.scale_factor.size() == 1 ? 0 : axis];
}

Shape resized_sizes(const Tensor& x, const InterpolateOptions& options) {
  const int rank = ops::spatial_rank(x);
  if (options.size.empty() == options.scale_factor.empty())
    fail<ValueError>("interpolate: give either size or scale_factor.");
  if (!options.size.empty()) return ops::per_axis("size", options.size, rank, 1);
  if (options.scale_factor.size() != 1 && std::ssize(options.scale_factor) != rank)
    fail<ValueError>("interpolate: scale_factor must be one number, or one for each spatial axis of {}.",
                     x.shape());
  Shape sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const double size = std::floor(static_cast<double>(x.shape(2 + axis)) * factor_along(options, axis));
    if (std::isnan(size) || size < 1 || size > 0x1p40) {
      fail<ValueError>(
          "interpolate: a scale_factor of {} gives axis {} of {} the size {}. Use one that leaves pixels.",
          factor_along(options, axis), 2 + axis, x.shape(), size);
    }
    sizes.push_back(static_cast<std::int64_t>(size));
  }
  return sizes;
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const OperationScope scope("interpolate");
  require_images(x);
  const int rank = ops::spatial_rank(x);
  const Shape sizes = resized_sizes(x, options);
  const bool blends = options.mode == Interpolation::linear || options.mode == Interpolation::cubic;
  if (options.align_corners && !blends)
    fail<ValueError>("interpolate: align_corners only applies to the linear and cubic modes.");
  if (options.mode == Interpolation::area)
    return std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[rank - 1](x, sizes);

  const Tensor input = blends ? ops::as_floats(x) : x;
  const ops::Windows windows = ops::resized_windows(x.shape(), sizes);
  const Shape shape = ops::output_shape(x.shape(), x.shape(1), windows);
  if (x.size() == 0) return empty(shape, input.dtype(), x.device());
  kernels::Resizing resizing = {options.mode, options.align_corners, {}};
  for (int axis = 0; axis < rank; ++axis) {
    const auto inputs = static_cast<double>(x.shape(2 + axis));
    const auto outputs = static_cast<double>(sizes[axis]);
    resizing.steps[ops::window_index(rank, axis)] = options.align_corners
                                                        ? (inputs - 1) / std::fmax(outputs - 1, 1)
                                                    : options.size.empty() ? 1 / factor_along(options, axis)
                                                                           : inputs / outputs;
  }
  return ops::map_pixels(input, windows,
                         [&](const auto& geometry) { return kernels::resize(geometry, resizing); });
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const OperationScope scope("grid_sample");
  require_images(x);
  const int rank = ops::spatial_rank(x);
  if (grid.device() != x.device()) {
    fail<ValueError>(
        "grid_sample: the operands are on different devices, {} and {}. Move one with to_device.",
        x.device().name(), grid.device().name());
  }
  if (!is_floating(grid.dtype()))
    fail<TypeError>("grid_sample: the grid must hold floats, not {}.", grid.dtype());
  if (grid.ndim() != x.ndim() || grid.shape(0) != x.shape(0) || grid.shape(-1) != rank) {
    fail<ValueError>(
        "grid_sample: an input of shape {} needs a grid of shape [{}, {} spatial sizes, {}], not {}.",
        x.shape(), x.shape(0), rank, rank, grid.shape());
  }
  if (options.mode == Interpolation::area)
    fail<ValueError>("grid_sample: the mode must be nearest, linear or cubic.");

  const Tensor input = ops::as_floats(x);
  const ops::Windows windows =
      ops::resized_windows(x.shape(), Shape(std::span(grid.shape()).subspan(1, rank)));
  const Shape shape = ops::output_shape(x.shape(), x.shape(1), windows);
  if (element_count(shape) == 0) return empty(shape, input.dtype(), x.device());
  const Tensor places = is_float8(grid.dtype()) ? astype(grid, ops::float8_holder) : grid;
  std::array<std::int64_t, kernels::spatial_axes + 2> strides = {places.strides()[0]};
  for (int axis = 0; axis <= rank; ++axis)
    strides[1 + ops::window_index(rank, axis)] = places.strides()[1 + axis];
  return ops::map_pixels(
      input, windows,
      [&](const auto& geometry) { return kernels::sample_grid(geometry, rank, strides, options); }, places);
}

}  // namespace raddle::nn
