#pragma once

#include <span>

#include "fusion/group.h"

namespace raddle::fusion {

/// Compiles side by side the kernels that these groups will need. It changes nothing else, and leaves any
/// failure for the group's own run to meet.
void compile_ahead(std::span<const Group> groups, runtime::Backend& backend) noexcept;

}  // namespace raddle::fusion
