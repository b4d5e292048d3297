#pragma once

#include "ops/einsum_schedule.h"

namespace raddle::ops {

/// What the steps compute in: bool counts as numbers, and 8-bit floats are widened.
constexpr DType einsum_dtype(DType dtype) {
  return dtype == bool_ ? uint8 : dtype == float8_e4m3fn || dtype == float8_e5m2 ? float32 : dtype;
}

/// The operands have the network's shapes, and `dtype` holds them and the options.
Tensor run_schedule(const Network& network, const Schedule& schedule, std::vector<Tensor> operands,
                    DType dtype, const EinsumOptions& options);

}  // namespace raddle::ops
