#pragma once

#include <algorithm>
#include <cstdlib>

#include "codegen/lane_steps.h"
#include "kernels/problem.h"

// Rows of a few elements, such as points and pixels. A CPU takes a vector of them, one column after another.

namespace raddle::kernels {

/// Whether that stride along the vector dimension is compiled in. It is part of the problem's key.
inline bool is_small_stride(std::int64_t stride) { return std::abs(stride) <= codegen::widest_lane_step; }

/// Whether the rows are that short. The problem's key then fixes their length.
inline bool has_few_columns(const Problem& problem) {
  return problem.skeleton == Skeleton::row && problem.axes[1].dimensions() == 1 &&
         is_small_stride(problem.extents.back());
}

/// Whether such rows are many, and lie side by side in every array.
inline bool has_packed_rows(const Problem& problem) {
  constexpr std::int64_t least_rows = 32;
  const int outer = problem.axes[0].stop - 1;
  const auto is_packed = [&](const Access& access) {
    return access.gather_stride == 0 && is_small_stride(access.strides[outer]);
  };
  return has_few_columns(problem) && problem.extents.back() > 1 && problem.extents[outer] >= least_rows &&
         std::all_of(problem.accesses.begin(), problem.accesses.end(), is_packed);
}

}  // namespace raddle::kernels
