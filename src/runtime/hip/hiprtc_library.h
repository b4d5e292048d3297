#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "runtime/driver/source_compiler.h"

namespace raddle::runtime::hip {

enum class ComgrStatus : int { success = 0 };

// What Raddle calls of comgr, the compiler behind hiprtc: X(member, symbol, signature)
// clang-format off
#define RADDLE_COMGR_FUNCTIONS(X)                                                       \
  X(get_version, amd_comgr_get_version, void(std::size_t*, std::size_t*))               \
  X(get_target_count, amd_comgr_get_isa_count, ComgrStatus(std::size_t*))               \
  X(get_target_name, amd_comgr_get_isa_name, ComgrStatus(std::size_t, const char**))
// clang-format on

struct Hiprtc : driver::Rtc {
  /// Such as "gfx942". hiprtc ends the process if it is asked for any other.
  std::vector<std::string> targets;
  std::string comgr_file;
};

/// Looks in `first_folder` before the usual places. If `RADDLE_HIPRTC_LIBRARY` is set, only that file is
/// tried. Throws DeviceError with the reason if there is none, or if it is too old to be called safely.
Hiprtc load_hiprtc(const std::string& first_folder = {});

}  // namespace raddle::runtime::hip
