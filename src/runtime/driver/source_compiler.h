#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/stored_entries.h"

namespace raddle::runtime::driver {

enum class RtcResult : int { success = 0 };
using Program = struct OpaqueProgram*;

// The calls that NVRTC and hiprtc both have: X(member, NVRTC's symbol, hiprtc's symbol, signature)
// clang-format off
#define RADDLE_RTC_FUNCTIONS(X)                                                                               \
  X(get_error_string, nvrtcGetErrorString, hiprtcGetErrorString, const char*(RtcResult))                      \
  X(create_program, nvrtcCreateProgram, hiprtcCreateProgram,                                                  \
    RtcResult(Program*, const char*, const char*, int, const char* const*, const char* const*))               \
  X(destroy_program, nvrtcDestroyProgram, hiprtcDestroyProgram, RtcResult(Program*))                          \
  X(compile_program, nvrtcCompileProgram, hiprtcCompileProgram, RtcResult(Program, int, const char* const*))  \
  X(get_log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, RtcResult(Program, std::size_t*))          \
  X(get_log, nvrtcGetProgramLog, hiprtcGetProgramLog, RtcResult(Program, char*))                              \
  X(get_code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, RtcResult(Program, std::size_t*))                    \
  X(get_code, nvrtcGetCUBIN, hiprtcGetCode, RtcResult(Program, char*))
// clang-format on

struct Rtc {
#define RADDLE_RTC_MEMBER(member, cuda, hip, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_RTC_FUNCTIONS(RADDLE_RTC_MEMBER)
#undef RADDLE_RTC_MEMBER

  const char* runtime = "";  ///< What its errors are named after.
  std::string name;          ///< With its version, as in "NVRTC 13.0".

  /// Throws DeviceError unless `result` is success.
  void check(RtcResult result) const;
};

struct Binary {
  std::string code;
  std::string log;  ///< Warnings, and what the compiler says about registers and spills.
};

/// Turns source into machine code for one target. It needs no driver and no GPU. Results go through the disk
/// cache, and any number of threads may compile at once.
class SourceCompiler {
 public:
  const std::string& name() const { return rtc_.name; }
  /// For example "sm_90a" or "gfx942".
  const std::string& target() const { return target_; }

  /// False if it is not installed, and has only the binaries in the loaded bundles.
  bool is_installed() const { return absence_.empty(); }

  enum Author : bool { emitter, caller };
  /// Throws DeviceError, with the compiler's log, if the source does not compile.
  Binary compile_source(const std::string& entry, const std::string& source, Author author = emitter) const;

 protected:
  struct Options {
    std::vector<std::string> common;
    std::vector<std::string> for_emitted;  ///< A caller's source gets the compiler's defaults instead.
  };

  SourceCompiler(Rtc rtc, std::string target, Options options, int needed_driver = 0, int driver = 0);
  /// One that is not installed, for the reason `absence`. Throws that unless a bundle serves the target.
  SourceCompiler(const char* runtime, std::string target, int driver, std::string absence);

 private:
  Binary run(const std::string& entry, const std::string& source, Author author) const;

  Rtc rtc_;
  std::string target_;
  Options options_;
  Toolchain toolchain_;
  std::string absence_;
};

}  // namespace raddle::runtime::driver
