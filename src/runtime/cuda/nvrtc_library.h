#pragma once

#include <cstddef>
#include <type_traits>

// The part of NVRTC's published ABI that Raddle calls. A test compares it with the toolkit's header.

namespace raddle::runtime::cuda {

/// 0 is success.
enum class NvrtcResult : int { success = 0 };
using Program = struct OpaqueProgram*;

// X(member, symbol, signature)
// clang-format off
#define RADDLE_NVRTC_FUNCTIONS(X)                                                                           \
  X(get_version, nvrtcVersion, NvrtcResult(int*, int*))                                                     \
  X(get_error_string, nvrtcGetErrorString, const char*(NvrtcResult))                                        \
  X(get_architecture_count, nvrtcGetNumSupportedArchs, NvrtcResult(int*))                                   \
  X(get_architectures, nvrtcGetSupportedArchs, NvrtcResult(int*))                                           \
  X(create_program, nvrtcCreateProgram,                                                                     \
    NvrtcResult(Program*, const char*, const char*, int, const char* const*, const char* const*))           \
  X(destroy_program, nvrtcDestroyProgram, NvrtcResult(Program*))                                            \
  X(compile_program, nvrtcCompileProgram, NvrtcResult(Program, int, const char* const*))                    \
  X(get_log_size, nvrtcGetProgramLogSize, NvrtcResult(Program, std::size_t*))                               \
  X(get_log, nvrtcGetProgramLog, NvrtcResult(Program, char*))                                               \
  X(get_cubin_size, nvrtcGetCUBINSize, NvrtcResult(Program, std::size_t*))                                  \
  X(get_cubin, nvrtcGetCUBIN, NvrtcResult(Program, char*))
// clang-format on

struct Nvrtc {
#define RADDLE_NVRTC_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_NVRTC_FUNCTIONS(RADDLE_NVRTC_MEMBER)
#undef RADDLE_NVRTC_MEMBER

  int major = 0;
  int minor = 0;

  /// Throws DeviceError unless `result` is success.
  void check(NvrtcResult result) const;
};

/// The first NVRTC that builds for `architecture` and is no newer than `driver_major`. If
/// `RADDLE_NVRTC_LIBRARY` is set, only that file is tried. Throws DeviceError with the reason if none fits.
Nvrtc load_nvrtc(int architecture, int driver_major);

}  // namespace raddle::runtime::cuda
