#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// shaderc and SPIRV-Tools, which are opened at first use. Raddle's own kernels need neither.

namespace raddle::runtime::vulkan {

/// Throws DeviceError with the compiler's log, or if there is no shaderc.
std::vector<std::uint32_t> compile_glsl(const std::string& name, const std::string& source);

/// Throws DeviceError with the broken rule. Without SPIRV-Tools it checks nothing.
void validate_spirv(std::span<const std::uint32_t> words);

/// Or a line that says what is missing.
std::string disassemble_spirv(std::span<const std::uint32_t> words);

}  // namespace raddle::runtime::vulkan
