#pragma once

#include <cstdint>
#include <string>

// What the operating system says about this computer.

namespace raddle::runtime {

std::string processor_name();
std::int64_t physical_memory_bytes();
/// 0 where the system does not say.
std::int64_t swap_bytes();

}  // namespace raddle::runtime
