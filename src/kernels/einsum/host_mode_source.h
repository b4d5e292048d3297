#pragma once

#include "kernels/contraction/host_problem.h"
#include "kernels/geometry.h"

namespace raddle::kernels {

/// An operand of a `ModeGeometry`, as the CPU's real products pack it. A complex product is a real one with
/// twice the depth and twice the columns: a row of `a` is taken as it is, and a row z of `b` becomes the two
/// rows z and i z.
class HostModeSource final : public HostSource {
 public:
  HostModeSource(const ModeGeometry& geometry, int operand, const void* data)
      : HostSource(operand == 0), geometry_(geometry), operand_(operand), data_(data) {}

  void fill(const Block& block, HostRows target) const override;
  void fill_panels(const Block& block, float* panels, std::int64_t width, std::int64_t lanes) const override;

  /// Lines of elements on their way into panels. All but `width` and the strides counts whole elements.
  struct Transfer {
    DType dtype;
    bool conjugates;
    bool doubles_lines;
    const void* source;
    const std::int64_t* line_offsets;
    std::int64_t lines;
    const std::int64_t* offsets;
    std::int64_t length;
    bool has_runs;       ///< Whether the offsets are mostly consecutive.
    std::int64_t ahead;  ///< How much further on the source is likely to be read soon.
    void* target;
    std::int64_t line_stride;
    std::int64_t width;
    std::int64_t panel_stride;
  };

 private:
  void transfer(const Block& block, float* target, std::int64_t line_stride, std::int64_t width) const;

  const ModeGeometry& geometry_;
  int operand_;
  const void* data_;
};

}  // namespace raddle::kernels
