#pragma once

#include <optional>
#include <string>

#include "raddle/export.h"

// The libraries that can run contractions, reductions and permutations. See docs/backends.md.

namespace raddle::backends {

struct Backend {
  std::string name;  ///< `"raddle"`, `"cutensor"` or `"hiptensor"`.
  std::string version;
  std::string path;  ///< Of the file that was loaded; empty for Raddle's own kernels.
};

/// Raddle's own kernels, which are always there.
RADDLE_API Backend cpu();
/// Empty until `load_cutensor`. CUDA devices work without it.
RADDLE_API std::optional<Backend> cuda();
/// Empty until `load_hiptensor`.
RADDLE_API std::optional<Backend> rocm();

/// Opens exactly this file, and from then on lets autotune choose its kernels where they are the fastest. It
/// takes the place of any that was loaded before. Throws FileError, with the path and the cause, and then
/// changes nothing.
RADDLE_API Backend load_cutensor(const std::string& path);
RADDLE_API Backend load_hiptensor(const std::string& path);

}  // namespace raddle::backends
