#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/ir.h"

// Finds the indices whose lanes are a constant distance apart. A CPU serves those with whole vectors and
// shuffles, several times faster than with a gather.

namespace raddle::codegen {

/// The largest distance that is worth it, since the elements in between are moved too.
inline constexpr int widest_lane_step = 4;

class LaneSteps {
 public:
  explicit LaneSteps(const ir::Kernel& kernel);

  /// From each lane of the integer `index` to the next, if that is known and at most `widest_lane_step`.
  std::optional<int> step_of(ir::ValueId index) const;

  /// The stores from `first` on that together fill one run of memory, and can all wait for the last of them.
  /// Empty if there are none.
  std::vector<ir::ValueId> stores_filling_run(ir::ValueId first) const;

 private:
  /// Lane `i` holds `offset + i * step`, plus the first lane of `root` if there is one. Sums wrap.
  struct Line {
    ir::ValueId root = ir::no_value;
    std::uint64_t offset = 0;
    std::uint64_t step = 0;
  };

  std::optional<Line> derive(ir::ValueId id) const;

  const std::vector<ir::Instruction>& body_;
  const std::vector<ir::Memory>& memories_;
  std::vector<std::optional<Line>> lines_;
};

}  // namespace raddle::codegen
