#pragma once

#include <cstdint>
#include <string_view>

namespace raddle::runtime {

/// Puts one of LLVM's object files in executable memory, for the rest of the process, and returns the address
/// of `entry`. It stands in for LLVM's linker where there is no LLVM, and knows only ELF and the relocations
/// of the large code model. Throws DeviceError for anything else.
std::uint64_t link_object(std::string_view object, std::string_view entry);

}  // namespace raddle::runtime
