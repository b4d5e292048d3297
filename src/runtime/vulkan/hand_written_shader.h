#pragma once

#include "codegen/hand_written.h"
#include "codegen/spirv_emitter.h"

namespace raddle::runtime::vulkan {

/// The caller's GLSL compiled, or its SPIR-V with the parameters filled in. Throws DeviceError if a launch
/// could not run it.
codegen::SpirvKernel shader_of(const codegen::HandWritten& kernel, const codegen::SpirvTarget& target);

}  // namespace raddle::runtime::vulkan
