#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// The calls that CUDA's driver and HIP's runtime both have, with the same meanings, constants and ABI. Tests
// compare them with each vendor's header.

namespace raddle::runtime::driver {

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  no_device = 100,
  not_ready = 600
};

/// HIP spells it as a pointer, which is passed in the same way.
using Address = unsigned long long;
static_assert(sizeof(Address) == sizeof(void*));

using EventHandle = struct OpaqueEvent*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using ReadyGraphHandle = struct OpaqueReadyGraph*;
using ModuleHandle = struct OpaqueModule*;
using StreamHandle = struct OpaqueStream*;

/// Relaxed capture forbids no call of any thread.
enum class CaptureMode : int { relaxed = 2 };
enum class GraphFlags : unsigned long long { none };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_memory_portable = 1;
inline constexpr unsigned host_memory_mapped = 2;
/// Handles up to this one name the legacy and per-thread default streams of the current device.
inline constexpr std::uintptr_t last_builtin_stream = 2;

// X(member, CUDA's symbol, HIP's symbol, signature)
// clang-format off
#define RADDLE_DRIVER_FUNCTIONS(X)                                                                            \
  X(initialize, cuInit, hipInit, Result(unsigned))                                                            \
  X(get_error_string, cuGetErrorString, hipDrvGetErrorString, Result(Result, const char**))                   \
  X(get_device_count, cuDeviceGetCount, hipGetDeviceCount, Result(int*))                                      \
  X(synchronize_device, cuCtxSynchronize, hipDeviceSynchronize, Result())                                     \
  X(allocate, cuMemAlloc_v2, hipMalloc, Result(Address*, std::size_t))                                        \
  X(free, cuMemFree_v2, hipFree, Result(Address))                                                             \
  X(allocate_host, cuMemHostAlloc, hipHostMalloc, Result(void**, std::size_t, unsigned))                      \
  X(get_mapped_address, cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer,                                \
    Result(Address*, void*, unsigned))                                                                        \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                                                         \
    Result(Address, const void*, std::size_t, StreamHandle))                                                  \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, Result(void*, Address, std::size_t, StreamHandle))    \
  X(copy, cuMemcpyAsync, hipMemcpyDtoDAsync, Result(Address, Address, std::size_t, StreamHandle))             \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, Result(Address, unsigned char, std::size_t, StreamHandle))       \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, Result(StreamHandle*, unsigned))                 \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, Result(StreamHandle))                               \
  X(synchronize_stream, cuStreamSynchronize, hipStreamSynchronize, Result(StreamHandle))                      \
  X(wait_for_event, cuStreamWaitEvent, hipStreamWaitEvent, Result(StreamHandle, EventHandle, unsigned))       \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, Result(EventHandle*, unsigned))                     \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, Result(EventHandle))                                   \
  X(record_event, cuEventRecord, hipEventRecord, Result(EventHandle, StreamHandle))                           \
  X(query_event, cuEventQuery, hipEventQuery, Result(EventHandle))                                            \
  X(synchronize_event, cuEventSynchronize, hipEventSynchronize, Result(EventHandle))                          \
  X(get_elapsed_milliseconds, cuEventElapsedTime, hipEventElapsedTime,                                        \
    Result(float*, EventHandle, EventHandle))                                                                 \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Result(StreamHandle, CaptureMode))         \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, Result(StreamHandle, GraphHandle*))                 \
  X(destroy_graph, cuGraphDestroy, hipGraphDestroy, Result(GraphHandle))                                      \
  X(ready_graph, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                                   \
    Result(ReadyGraphHandle*, GraphHandle, GraphFlags))                                               \
  X(launch_graph, cuGraphLaunch, hipGraphLaunch, Result(ReadyGraphHandle, StreamHandle))                      \
  X(destroy_ready_graph, cuGraphExecDestroy, hipGraphExecDestroy, Result(ReadyGraphHandle))                   \
  X(load_module, cuModuleLoadData, hipModuleLoadData, Result(ModuleHandle*, const void*))                     \
  X(unload_module, cuModuleUnload, hipModuleUnload, Result(ModuleHandle))                                     \
  X(get_function, cuModuleGetFunction, hipModuleGetFunction,                                                  \
    Result(FunctionHandle*, ModuleHandle, const char*))
// clang-format on

struct Api {
#define RADDLE_DRIVER_MEMBER(member, cuda, hip, signature) std::add_pointer_t<signature> member = nullptr;
  RADDLE_DRIVER_FUNCTIONS(RADDLE_DRIVER_MEMBER)
#undef RADDLE_DRIVER_MEMBER

  const char* runtime = "";  ///< What its devices and its errors are named after.
  /// HIP keeps each thread's last error, which other libraries would take for their own. Null for CUDA.
  Result (*take_last_error)() = nullptr;

  const char* describe(Result result) const;

  /// Throws MemoryError or DeviceError unless `result` is success. `action` completes "could not ...".
  void check(Result result, const char* action) const {
    if (result != Result::success) report(result, action);
  }
  /// As `check`, but returns false for the one failure that is an answer.
  bool check_unless(Result answer, Result result, const char* action) const;
  /// For a failure that the caller deals with itself.
  bool succeeded(Result result) const;

 private:
  [[noreturn]] void report(Result result, const char* action) const;
};

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

}  // namespace raddle::runtime::driver
