#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/builder.h"

namespace raddle::kernels {

/// A kernel's number of workgroups, as the instructions that work it out. The host runs them at each launch.
class GridSize {
 public:
  /// Empty if `count` depends on more than the launch's scalars.
  static std::optional<GridSize> of(ir::Value count);

  std::int64_t evaluate(std::span<const std::uint64_t> scalars) const;

 private:
  std::vector<ir::Instruction> steps_;
};

}  // namespace raddle::kernels
