#pragma once

#include "core/function_ref.h"
#include "raddle/device.h"

namespace raddle::runtime {

bool is_built_in(std::string_view runtime_name);

/// The first device that `accepts` takes, from the fastest runtime down, or else the CPU. Slower runtimes
/// than the one that has it stay unopened.
Device fastest_device(FunctionRef<bool(Device)> accepts);

}  // namespace raddle::runtime
