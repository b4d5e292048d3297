#pragma once

#include <vector>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Says which of the source's positions along an axis each of the result's takes.
struct AxisMap {
  enum class Rule : std::uint8_t {
    same,
    // The source starts at `shift`, and these say what lies beyond its ends.
    constant,
    reflect,
    edge,
    wrap,
    stretch,  ///< Each element comes `extent / size` times.
  };

  Rule rule = Rule::same;
  std::int64_t size = 1;  ///< Of the source.
  std::int64_t stride = 1;
  std::int64_t extent = 1;  ///< Of the result.
  std::int64_t shift = 0;

  /// Whether the result reaches further than one mirror image or one period beyond the source.
  bool goes_far() const;
};

/// Drops axes of one element, and merges those that can count as one. At least one is left.
std::vector<AxisMap> collapse(const std::vector<AxisMap>& axes);

/// Copies its operand with each axis mapped on its own: a pad, a roll or a repeat in one pass. It moves bits,
/// so dtypes of one size share their kernels.
class Remap final : public Routine {
 public:
  /// The last axis has the stride 1, and none is empty. The mapped axes have one rule.
  Remap(std::vector<AxisMap> axes, Scalar fill);

  const std::vector<AxisMap>& axes() const { return axes_; }
  Scalar fill() const { return fill_; }
  std::int64_t count() const { return traits().work; }

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;

 private:
  std::vector<AxisMap> axes_;
  Scalar fill_;
};

}  // namespace raddle::kernels
