#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "runtime/driver/api.h"
#include "runtime/shared_library.h"

// The calls of HIP's published ABI that CUDA's driver lacks. A test compares them with HIP's header.

namespace raddle::runtime::hip {

using driver::FunctionHandle;
using driver::Result;
using driver::StreamHandle;

inline constexpr unsigned host_memory_coherent = 0x40000000;
inline constexpr std::uintptr_t legacy_stream = 1;
/// A launch's groups times their threads may not pass this.
inline constexpr std::int64_t max_launch_threads = (std::int64_t{1} << 32) - 1;

enum class MemoryType : int { unregistered = 0, host = 1, device = 2, managed = 3 };

struct PointerAttributes {
  MemoryType type = MemoryType::unregistered;
  int device = -1;
  void* device_pointer = nullptr;
  void* host_pointer = nullptr;
  int is_managed = 0;
  unsigned allocation_flags = 0;
};

/// The layout of HIP 6.0, which later releases keep.
struct DeviceProperties {
  std::array<char, 256> name;
  std::array<std::byte, 32> identity;
  std::size_t memory_bytes;
  std::size_t shared_bytes;
  std::array<std::byte, 16> before_max_threads;
  int max_threads;
  std::array<std::byte, 64> before_compute_units;
  int compute_units;
  std::array<std::byte, 768> before_architecture;
  std::array<char, 256> architecture;  ///< With its modes, as in "gfx942:sramecc+:xnack-".
  std::array<std::byte, 56> rest;
};

// X(member, symbol, signature)
// clang-format off
#define RADDLE_HIP_FUNCTIONS(X)                                                                             \
  X(get_device, hipGetDevice, Result(int*))                                                                 \
  X(set_device, hipSetDevice, Result(int))                                                                  \
  X(get_properties, hipGetDevicePropertiesR0600, Result(DeviceProperties*, int))                            \
  X(get_pointer_attributes, hipPointerGetAttributes, Result(PointerAttributes*, const void*))               \
  X(get_stream_device, hipStreamGetDevice, Result(StreamHandle, int*))                                      \
  X(launch, hipModuleLaunchKernel,                                                                          \
    Result(FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,            \
           StreamHandle, void**, void**))
// clang-format on

struct Driver : driver::Api {
#define RADDLE_HIP_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_HIP_FUNCTIONS(RADDLE_HIP_MEMBER)
#undef RADDLE_HIP_MEMBER

  std::string file;  ///< The library's path. The hiprtc of the same release lies beside it.
};

/// Binds HIP's runtime, but does not start it. Throws DeviceError with the reason if it cannot.
Driver open_driver(const SharedLibrary& library);

/// Opens and starts it on the first call. Throws DeviceError with the reason if it cannot.
const Driver& load_driver();

/// Whether the process is ending, so that HIP may have destroyed its own state.
bool has_shut_down();

}  // namespace raddle::runtime::hip
