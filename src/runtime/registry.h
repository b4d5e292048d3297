#pragma once

#include "core/function_ref.h"
#include "raddle/device.h"

namespace raddle::runtime {

/// The first device that `accepts` takes, from the fastest runtime down, or else the CPU. Slower runtimes
/// than the one that has it stay unopened.
Device fastest_device(FunctionRef<bool(Device)> accepts);

}  // namespace raddle::runtime
