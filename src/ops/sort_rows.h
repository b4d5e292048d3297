#pragma once

#include <cstdint>

#include "kernels/sort/keys.h"
#include "raddle/tensor.h"

namespace raddle::ops {

/// The first `kept` entries of each row along the last axis, in order: elements, or their int64 positions.
/// Only positions can be cut short. `x` has the ordering's dtype, and neither it nor the result is empty.
Tensor sort_rows(const Tensor& x, const kernels::Ordering& ordering, std::int64_t kept);

}  // namespace raddle::ops
