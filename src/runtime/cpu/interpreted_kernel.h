#pragma once

#include "runtime/backend.h"

namespace raddle::runtime {

/// The subgroups that a kernel with threads gets on a CPU.
inline constexpr int imitated_subgroup_size = 32;
inline constexpr int imitated_max_threads = 1024;

/// Runs a kernel that was written for a GPU in the reference interpreter, which is right but slow.
std::unique_ptr<HostExecutable> interpret(const ir::Kernel& kernel);

}  // namespace raddle::runtime
