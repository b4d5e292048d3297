#pragma once

#include <optional>

#include "kernels/problem.h"

namespace raddle::kernels::vendor {

/// A problem in the terms of a tensor library.
struct Task {
  enum class Kind : std::uint8_t { contraction, reduction, permutation };

  /// Its modes go from the innermost out, and all have positive strides.
  struct Operand {
    std::vector<std::int32_t> labels;
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
    int binding = -1;  ///< -1 for a result that the fused steps still have to read.
    bool is_conjugated = false;
  };

  Kind kind;
  DType dtype;
  Operand a = {};
  Operand b = {};
  Operand result = {};
  bool has_batch = false;  ///< A mode is in all three.
};

/// Empty unless it is a contraction, a plain sum, or a copy that transposes.
std::optional<Task> task_of(const Problem& problem);

}  // namespace raddle::kernels::vendor
