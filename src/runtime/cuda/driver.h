#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// The part of the CUDA driver's published ABI that Raddle calls. A test compares it with the toolkit's
// header.

namespace raddle::runtime {
struct TensorMap;
}

namespace raddle::runtime::cuda {

enum class Result : int { success = 0, out_of_memory = 2, no_device = 100, not_ready = 600 };

using Address = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using EventHandle = struct OpaqueEvent*;
using FunctionHandle = struct OpaqueFunction*;
using ModuleHandle = struct OpaqueModule*;
using StreamHandle = struct OpaqueStream*;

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

enum class TensorType : int { float16 = 6, float32 = 7, bfloat16 = 9 };
enum class TensorInterleave : int { none = 0 };
enum class TensorSwizzle : int { bytes_128 = 3 };
enum class TensorPromotion : int { bytes_128 = 2 };
enum class TensorFill : int { zeros = 0 };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_memory_portable = 1;
inline constexpr unsigned host_memory_mapped = 2;
/// Handles up to this one name the legacy and per-thread default streams of the current context.
inline constexpr std::uintptr_t last_builtin_stream = 2;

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
  X(initialize, cuInit, Result(unsigned))                                                                   \
  X(get_error_string, cuGetErrorString, Result(Result, const char**))                                       \
  X(get_device_count, cuDeviceGetCount, Result(int*))                                                       \
  X(get_device, cuDeviceGet, Result(int*, int))                                                             \
  X(get_device_name, cuDeviceGetName, Result(char*, int, int))                                              \
  X(get_device_memory, cuDeviceTotalMem_v2, Result(std::size_t*, int))                                      \
  X(get_device_attribute, cuDeviceGetAttribute, Result(int*, DeviceAttribute, int))                         \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, Result(ContextHandle*, int))                          \
  X(get_current_context, cuCtxGetCurrent, Result(ContextHandle*))                                           \
  X(push_context, cuCtxPushCurrent_v2, Result(ContextHandle))                                               \
  X(pop_context, cuCtxPopCurrent_v2, Result(ContextHandle*))                                                \
  X(synchronize_context, cuCtxSynchronize, Result())                                                        \
  X(allocate, cuMemAlloc_v2, Result(Address*, std::size_t))                                                 \
  X(free, cuMemFree_v2, Result(Address))                                                                    \
  X(allocate_host, cuMemHostAlloc, Result(void**, std::size_t, unsigned))                                   \
  X(get_mapped_address, cuMemHostGetDevicePointer_v2, Result(Address*, void*, unsigned))                    \
  X(get_pointer_attributes, cuPointerGetAttributes, Result(unsigned, PointerAttribute*, void**, Address))   \
  X(upload, cuMemcpyHtoDAsync_v2, Result(Address, const void*, std::size_t, StreamHandle))                  \
  X(download, cuMemcpyDtoHAsync_v2, Result(void*, Address, std::size_t, StreamHandle))                      \
  X(copy, cuMemcpyAsync, Result(Address, Address, std::size_t, StreamHandle))                               \
  X(fill, cuMemsetD8Async, Result(Address, unsigned char, std::size_t, StreamHandle))                       \
  X(create_stream, cuStreamCreate, Result(StreamHandle*, unsigned))                                         \
  X(destroy_stream, cuStreamDestroy_v2, Result(StreamHandle))                                               \
  X(get_stream_context, cuStreamGetCtx, Result(StreamHandle, ContextHandle*))                               \
  X(synchronize_stream, cuStreamSynchronize, Result(StreamHandle))                                          \
  X(wait_for_event, cuStreamWaitEvent, Result(StreamHandle, EventHandle, unsigned))                         \
  X(create_event, cuEventCreate, Result(EventHandle*, unsigned))                                            \
  X(destroy_event, cuEventDestroy_v2, Result(EventHandle))                                                  \
  X(record_event, cuEventRecord, Result(EventHandle, StreamHandle))                                         \
  X(query_event, cuEventQuery, Result(EventHandle))                                                         \
  X(synchronize_event, cuEventSynchronize, Result(EventHandle))                                             \
  X(get_elapsed_milliseconds, cuEventElapsedTime, Result(float*, EventHandle, EventHandle))                 \
  X(load_module, cuModuleLoadData, Result(ModuleHandle*, const void*))                                      \
  X(unload_module, cuModuleUnload, Result(ModuleHandle))                                                    \
  X(get_function, cuModuleGetFunction, Result(FunctionHandle*, ModuleHandle, const char*))                  \
  X(set_function_attribute, cuFuncSetAttribute, Result(FunctionHandle, FunctionAttribute, int))             \
  X(launch, cuLaunchKernelEx, Result(const LaunchConfig*, FunctionHandle, void**, void**))                  \
  X(encode_tensor_map, cuTensorMapEncodeTiled,                                                              \
    Result(TensorMap*, TensorType, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,        \
           const std::uint32_t*, const std::uint32_t*, TensorInterleave, TensorSwizzle, TensorPromotion,    \
           TensorFill))
// clang-format on

struct Driver {
#define RADDLE_CUDA_MEMBER(member, symbol, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_CUDA_FUNCTIONS(RADDLE_CUDA_MEMBER)
#undef RADDLE_CUDA_MEMBER

  int major = 0;  ///< The newest CUDA release that it supports.

  const char* describe(Result result) const;

  /// Throws MemoryError or DeviceError unless `result` is success. `action` completes "could not ...".
  void check(Result result, const char* action) const {
    if (result != Result::success) report(result, action);
  }

 private:
  [[noreturn]] void report(Result result, const char* action) const;
};

/// Loads and starts the driver on the first call. Throws DeviceError with the reason if it cannot.
const Driver& load_driver();

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

}  // namespace raddle::runtime::cuda
