#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/driver/api.h"

// The calls of the CUDA driver's published ABI that HIP lacks. A test compares them with the toolkit's
// header.

namespace raddle::runtime {
struct TensorMap;
}

namespace raddle::runtime::cuda {

using driver::Address;
using driver::FunctionHandle;
using driver::Result;
using driver::StreamHandle;
using ContextHandle = struct OpaqueContext*;

enum class DeviceAttribute : int {
  max_threads = 1,
  warp_size = 10,
  multiprocessors = 16,
  major = 75,
  minor = 76,
  max_shared_bytes = 97,
};
enum class FunctionAttribute : int { max_dynamic_shared_bytes = 8 };
enum class PointerAttribute : int { memory_type = 2, is_managed = 8, device_ordinal = 9 };
enum class MemoryType : int { unknown = 0, device = 2 };
enum class LaunchAttributeId : int { cluster_size = 4, programmatic_serialization = 6 };

enum class TensorType : int { float16 = 6, float32 = 7, float64 = 8, bfloat16 = 9 };
enum class TensorInterleave : int { none = 0 };
enum class TensorSwizzle : int { bytes_128 = 3 };
enum class TensorPromotion : int { bytes_128 = 2 };
enum class TensorFill : int { zeros = 0 };

struct LaunchAttribute {
  LaunchAttributeId id = {};
  alignas(8) std::array<unsigned, 16> value = {};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  StreamHandle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

// X(member, symbol, signature)
// clang-format off
#define RADDLE_CUDA_FUNCTIONS(X)                                                                            \
  X(get_device, cuDeviceGet, Result(int*, int))                                                             \
  X(get_device_name, cuDeviceGetName, Result(char*, int, int))                                              \
  X(get_device_memory, cuDeviceTotalMem_v2, Result(std::size_t*, int))                                      \
  X(get_device_attribute, cuDeviceGetAttribute, Result(int*, DeviceAttribute, int))                         \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, Result(ContextHandle*, int))                          \
  X(get_current_context, cuCtxGetCurrent, Result(ContextHandle*))                                           \
  X(push_context, cuCtxPushCurrent_v2, Result(ContextHandle))                                               \
  X(pop_context, cuCtxPopCurrent_v2, Result(ContextHandle*))                                                \
  X(get_pointer_attributes, cuPointerGetAttributes, Result(unsigned, PointerAttribute*, void**, Address))   \
  X(get_stream_context, cuStreamGetCtx, Result(StreamHandle, ContextHandle*))                               \
  X(set_function_attribute, cuFuncSetAttribute, Result(FunctionHandle, FunctionAttribute, int))             \
  X(launch, cuLaunchKernelEx, Result(const LaunchConfig*, FunctionHandle, void**, void**))                  \
  X(encode_tensor_map, cuTensorMapEncodeTiled,                                                              \
    Result(TensorMap*, TensorType, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,        \
           const std::uint32_t*, const std::uint32_t*, TensorInterleave, TensorSwizzle, TensorPromotion,    \
           TensorFill))                                                                                     \
  X(encode_window_map, cuTensorMapEncodeIm2col,                                                             \
    Result(TensorMap*, TensorType, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,        \
           const int*, const int*, std::uint32_t, std::uint32_t, const std::uint32_t*, TensorInterleave,    \
           TensorSwizzle, TensorPromotion, TensorFill))
// clang-format on

struct Driver : driver::Api {
#define RADDLE_CUDA_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_CUDA_FUNCTIONS(RADDLE_CUDA_MEMBER)
#undef RADDLE_CUDA_MEMBER

  int major = 0;  ///< The newest CUDA release that it supports.
};

/// Loads and starts the driver on the first call. Throws DeviceError with the reason if it cannot.
const Driver& load_driver();

}  // namespace raddle::runtime::cuda
