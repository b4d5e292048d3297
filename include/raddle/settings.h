#pragma once

#include <string>

#include "raddle/export.h"

namespace raddle {

/// Off gives one kernel for each operation. Starts from `RADDLE_FUSION`.
RADDLE_API void set_fusion(bool enabled);
RADDLE_API bool fusion_enabled();

/// Off leaves every choice to the heuristics, so each run gives the same bits. Starts from `RADDLE_AUTOTUNE`.
RADDLE_API void set_autotune(bool enabled);
RADDLE_API bool autotune_enabled();

/// Off keeps LLVM out of the process. Starts from `RADDLE_CPU_JIT`.
/// Throws ValueError if it would change after the CPU device has started.
RADDLE_API void set_cpu_jit(bool enabled);
RADDLE_API bool cpu_jit_enabled();

/// The threads that CPU kernels use; 0 asks for all that the affinity mask and the container allow.
/// Starts from `RADDLE_THREADS`.
RADDLE_API void set_threads(int count);
RADDLE_API int threads();

/// Where binaries and tuning results are kept; empty keeps nothing on disk. Starts from `RADDLE_CACHE_DIR`.
RADDLE_API void set_cache_dir(const std::string& path);
RADDLE_API std::string cache_dir();

/// The LAPACK library for the CPU's decompositions, with 32-bit integers; empty looks for the system's.
/// Starts from `RADDLE_LAPACK_LIBRARY`.
RADDLE_API void set_lapack_library(const std::string& path);
RADDLE_API std::string lapack_library();

/// For example `"0.1.0"`.
RADDLE_API const char* version();

}  // namespace raddle
