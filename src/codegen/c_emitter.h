#pragma once

#include <string>

#include "ir/ir.h"

namespace raddle::codegen {

/// CUDA source with one entry point, `kernel.name`, that takes a `struct Arguments`. It includes no header.
std::string emit_cuda_kernel(const ir::Kernel& kernel);

/// The same as a device function for a native kernel to call: see `runtime::NativeKernel::function`.
std::string emit_cuda_function(const ir::Kernel& kernel);
/// A function that follows one from `emit_cuda_function`, and takes its `Arguments`.
std::string emit_further_cuda_function(const ir::Kernel& kernel);

struct HipTarget;

/// HIP source with one entry point, `kernel.name`, that takes a `struct Arguments` and then the 64-bit number
/// of the launch's first workgroup. It includes no header.
std::string emit_hip_kernel(const ir::Kernel& kernel, const HipTarget& target);

}  // namespace raddle::codegen
