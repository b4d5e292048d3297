#pragma once

#include <string>

#include "ir/ir.h"

namespace raddle::codegen {

inline constexpr const char* msl_entry_point = "raddle_kernel";

/// Metal Shading Language 3.1, to be compiled with fast math off, for SIMD-groups of 32 threads.
///
/// Buffer 0 holds 64-bit words: the number of the dispatch's first workgroup, each binding's GPU address, and
/// the scalars. Threadgroup memory 0 holds the shared arrays, if there are any. Throws DeviceError for
/// float64.
std::string emit_msl(const ir::Kernel& kernel);

}  // namespace raddle::codegen
