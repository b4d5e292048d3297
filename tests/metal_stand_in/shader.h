#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace metal_stand_in {

inline constexpr int simd_width = 32;

/// Runs one thread of a kernel.
using Entry = void(const void* buffer, void* threadgroup_memory, std::uint32_t group, std::uint32_t thread);

/// MSL source with one kernel, compiled for the CPU.
struct Shader {
  /// Throws std::runtime_error with the compiler's log.
  explicit Shader(const std::string& source);

  std::string name;
  std::string digest;
  int max_threads = 1024;
  bool has_threadgroup_memory = false;
  /// For each 64-bit word of the structure in buffer 0.
  std::vector<bool> is_pointer;
  Entry* entry = nullptr;  ///< Null if the source was only checked.
};

/// Runs each SIMD-group in turn as far as the next barrier, so a missing barrier gives a wrong result.
void run_threadgroup(Entry* entry, const void* buffer, void* threadgroup_memory, std::uint32_t group,
                     int threads);

}  // namespace metal_stand_in
