#pragma once

#include <span>

#include "kernels/variant.h"

namespace raddle::tune {

struct Build {
  const kernels::Problem* problem = nullptr;
  kernels::Variant* variant = nullptr;
  bool is_done = false;  ///< It stays false if the device refuses the variant.
};

/// On up to `threads()` threads.
void build_all(std::span<Build> builds, runtime::Backend& backend);

}  // namespace raddle::tune
