#pragma once

#include "kernel.h"

namespace stand_in {

/// Runs a workgroup, each thread on a stack of its own. A wave goes all the way to the next barrier before
/// another starts, so a missing barrier shows. Returns what went wrong, or null. Only one thread may call it
/// at a time.
const char* run_workgroup(const StandInKernel& kernel, const void* arguments, long long first_group,
                          unsigned group);

}  // namespace stand_in
