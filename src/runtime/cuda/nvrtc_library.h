#pragma once

#include <type_traits>

#include "runtime/driver/source_compiler.h"

// The calls of NVRTC's published ABI that hiprtc lacks. A test compares them with the toolkit's header.

namespace raddle::runtime::cuda {

using driver::RtcResult;

// X(member, symbol, signature)
// clang-format off
#define RADDLE_NVRTC_FUNCTIONS(X)                                       \
  X(get_version, nvrtcVersion, RtcResult(int*, int*))                   \
  X(get_architecture_count, nvrtcGetNumSupportedArchs, RtcResult(int*)) \
  X(get_architectures, nvrtcGetSupportedArchs, RtcResult(int*))
// clang-format on

struct Nvrtc : driver::Rtc {
#define RADDLE_NVRTC_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_NVRTC_FUNCTIONS(RADDLE_NVRTC_MEMBER)
#undef RADDLE_NVRTC_MEMBER

  int major = 0;
  int minor = 0;
};

/// The first NVRTC that builds for `architecture` and is no newer than `driver_major`. If
/// `RADDLE_NVRTC_LIBRARY` is set, only that file is tried. Throws DeviceError with the reason if none fits.
Nvrtc load_nvrtc(int architecture, int driver_major);

}  // namespace raddle::runtime::cuda
