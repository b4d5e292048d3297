#pragma once

#include <vector>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Copies several matrices into ranges of the result's columns in one launch. It is for GPUs, where a launch
/// can take longer than a part.
class Join final : public SingleKernelRoutine {
 public:
  /// An operand whose rows are runs of consecutive elements.
  struct Part {
    std::int64_t width = 0;
    std::int64_t pitch = 0;   ///< From one row to the next.
    std::int64_t column = 0;  ///< Its first, in the result.
  };

  Join(std::int64_t rows, std::int64_t width, std::vector<Part> parts);

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const override;

 private:
  /// The longest vector that is aligned in every part and in the result.
  int lanes_for(const Problem& problem) const;

  std::int64_t rows_;
  std::int64_t width_;
  std::vector<Part> parts_;
};

}  // namespace raddle::kernels
