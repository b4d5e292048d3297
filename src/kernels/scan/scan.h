#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

enum class ScanKind : std::uint8_t { sum, product, maximum, minimum, log_sum_exp };

/// The operand is row-major `[outer, length, inner]`, and is scanned along its middle axis.
struct ScanGeometry {
  ScanKind kind = ScanKind::sum;
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  bool includes_initial = false;  ///< The result is one longer, and starts with the identity.
};

/// Elements are cast to the result's dtype as they are read.
std::shared_ptr<const Routine> scan_routine(const ScanGeometry& geometry);

}  // namespace raddle::kernels
