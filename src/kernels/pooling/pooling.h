#pragma once

#include <memory>

#include "kernels/spatial/geometry.h"
#include "raddle/pooling.h"

// Each is a `PixelRoutine` whose first operand is the images.

namespace raddle::kernels {

class Routine;

struct Pooling {
  bool averages = false;  ///< Or takes the maximum.
  bool counts_padding = true;
  std::int64_t divisor = 0;  ///< If not 0, it replaces the count.
};

std::shared_ptr<const Routine> window_pool(const SpatialGeometry& geometry, const Pooling& pooling);
std::shared_ptr<const Routine> adaptive_pool(const SpatialGeometry& geometry, bool averages);

struct Resizing {
  nn::Interpolation mode;
  bool aligns_corners;
  std::array<double, spatial_axes> steps;  ///< Between neighbouring outputs, in inputs.
};

std::shared_ptr<const Routine> resize(const SpatialGeometry& geometry, const Resizing& resizing);

/// The second operand is the grid, whose strides are along images, the spatial axes and coordinates.
std::shared_ptr<const Routine> sample_grid(const SpatialGeometry& geometry, int rank,
                                           const std::array<std::int64_t, spatial_axes + 2>& grid_strides,
                                           const nn::GridSampleOptions& options);

}  // namespace raddle::kernels
