#pragma once

#include <string>
#include <string_view>

#include "runtime/shared_library.h"

namespace raddle::runtime::hip {

/// The oldest release whose hiprtc is known to compile without its built-in header.
inline constexpr int oldest_major = 6;
inline constexpr int oldest_minor = 3;

/// Opens the file that `variable` names, if it is set. Otherwise it looks for `stem`.so in `first_folder`, on
/// the loader's path, and where ROCm and conda put it. Throws DeviceError if there is none.
SharedLibrary open_rocm_library(std::string_view stem, const char* variable,
                                const std::string& first_folder = {});

/// With its closing slash; empty for a bare name.
inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace raddle::runtime::hip
