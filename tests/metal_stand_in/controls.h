#pragma once

#include <cstdint>
#include <string>

// A shared library that stands in for Metal, Foundation and the Objective-C runtime on Linux. It compiles MSL
// with Clang and runs it on the CPU. Like Metal's validation layer, it ends the process when it is misused.

namespace metal_stand_in {

/// What a test can make the stand-in do.
struct Settings {
  int system_version = 15;
  int apple_family = 7;  ///< 0 for the GPU of an Intel Mac.
  int devices = 1;
  std::uint64_t working_set_bytes = std::uint64_t{6} << 30;
  std::string failing;        ///< A selector whose method returns nil or NO.
  bool gpu_faults = false;    ///< Command buffers end in an error.
  bool apple_layout = true;   ///< Otherwise a thread holds a column's elements of a matrix, not a row's.
  bool only_checks = false;   ///< Kernels are checked, and do nothing when they are dispatched.
  int max_threads = 1024;     ///< What a pipeline's registers leave room for.
  std::string source_suffix;  ///< Added to each source.
};

/// What it has seen.
struct Counts {
  std::int64_t live_objects = 0;
  std::int64_t commits = 0;
  std::int64_t threadgroups = 0;
  std::int64_t archive_hits = 0;
  std::int64_t fast_math_libraries = 0;
};

struct Controls {
  Settings settings;
  Counts counts;
};

}  // namespace metal_stand_in

extern "C" [[gnu::visibility("default")]] metal_stand_in::Controls* metal_stand_in_controls();
