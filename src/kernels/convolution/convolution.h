#pragma once

#include <memory>

#include "kernels/spatial/geometry.h"

namespace raddle::kernels {

class Routine;

/// The ways in which a convolution is a matrix product. "Patches" is the matrix that is never stored: a row
/// for each output pixel of each image, holding the group's channels at each tap.
enum class ConvolutionProduct : std::uint8_t {
  pixels_by_outputs,  ///< Patches times the weights, which are dense `[outputs, taps, inputs]`.
  outputs_by_pixels,  ///< Its transpose.
  weight_gradient,    ///< The result's gradient, dense `[pixels, outputs]`, transposed, times the patches.
};

/// Sets of outputs that read the same channels. Along an axis, the windows of the sets from `first_moved` on
/// start one input later.
struct PhaseAxis {
  std::int64_t count = 1;
  std::int64_t first_moved = 1;

  bool moves() const { return first_moved < count; }
};
using Phases = std::array<PhaseAxis, spatial_axes>;
inline std::int64_t count_of(const Phases& phases) {
  return phases[0].count * phases[1].count * phases[2].count;
}

/// The operands are the images, and the other factor. The product's batch is `part * groups + group`.
struct ConvolutionGeometry : SpatialGeometry {
  ConvolutionProduct product = ConvolutionProduct::pixels_by_outputs;
  std::int64_t groups = 1;
  std::int64_t parts = 1;  ///< Equal shares of the pixels of all images.
  /// If not 0, a third operand moves the taps of each such group of channels. It is dense
  /// `[images, offset_groups, taps, 2, pixels]`, in the accumulator's dtype.
  std::int64_t offset_groups = 0;
  bool has_mask = false;  ///< A fourth, `[images, offset_groups, taps, pixels]`, scales them.

  /// If there are several, they are the groups, in row-major order. Only for `pixels_by_outputs` on a GPU.
  Phases phases = {};

  bool has_phases() const { return count_of(phases) > 1; }
  std::int64_t group_inputs() const { return has_phases() ? channels : channels / groups; }
  std::int64_t group_outputs() const { return output_channels / groups; }
  std::int64_t patch_size() const { return taps() * group_inputs(); }
  std::int64_t part_pixels() const { return images * pixels() / parts; }

  std::int64_t batches() const { return parts * groups; }
  std::int64_t m() const {
    return product == ConvolutionProduct::pixels_by_outputs ? part_pixels() : group_outputs();
  }
  std::int64_t n() const {
    if (product == ConvolutionProduct::weight_gradient) return patch_size();
    return product == ConvolutionProduct::pixels_by_outputs ? group_outputs() : part_pixels();
  }
  std::int64_t k() const {
    return product == ConvolutionProduct::weight_gradient ? part_pixels() : patch_size();
  }
};

/// Its result is `[batches, m, n]`. A CPU needs the images' channels side by side, and a GPU is faster so.
std::shared_ptr<const Routine> implicit_gemm(const ConvolutionGeometry& geometry);

/// For groups of very few channels. The weights are dense `[taps, inputs, outputs]` if the result is
/// channels-last, and else `[outputs, taps, inputs]`.
std::shared_ptr<const Routine> direct_convolution(const SpatialGeometry& geometry, std::int64_t groups);

}  // namespace raddle::kernels
