#pragma once

#include "ops/einsum_order.h"

namespace raddle::ops {

/// The steps of a contraction, and the slices that they run on.
struct Schedule {
  struct Step {
    std::array<int, 2> tensors;  ///< Numbered as in an `Order`.
    double flops = 0;            ///< In one slice.
    double size = 0;
    bool has_room = true;  ///< For `pair_workspace`.
  };

  std::vector<Step> steps;
  std::vector<Legs> legs;            ///< Of each tensor; an operand's, once it has summed what it alone has.
  std::vector<std::int64_t> chunks;  ///< How much of each index a slice takes.
  double slices = 1;
  double flops = 0;
  double peak_bytes = 0;
};

/// Throws MemoryError if no slicing keeps to the limit.
Schedule make_schedule(const Network& network, const Groups& groups, DType dtype, Device device,
                       const EinsumPlanOptions& options);

EinsumPath path_of(const Schedule& schedule);

}  // namespace raddle::ops
