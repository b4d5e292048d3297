#pragma once

#include <cstdint>
#include <memory>
#include <string>

// The part of Metal, Foundation and the Objective-C runtime that Raddle uses, declared from their published
// interfaces.

namespace raddle::runtime::metal {

using Id = struct ObjcObject*;
using Selector = struct ObjcSelector*;
using UInteger = std::uint64_t;

struct Size {
  UInteger width, height, depth;
};
struct Range {
  UInteger location, length;
};
struct SystemVersion {
  std::int64_t major, minor, patch;
};

enum class Family : std::int64_t { apple7 = 1007, metal3 = 5001 };
enum class Status : UInteger { completed = 4, error = 5 };
enum class LanguageVersion : UInteger { v3_1 = (3 << 16) + 1 };
enum class MathMode : std::int64_t { safe = 0 };
enum class MathFunctions : std::int64_t { precise = 1 };
enum class PipelineOptions : UInteger { none = 0, fail_on_archive_miss = 4 };
/// With Metal tracking hazards, which is the default.
enum class ResourceOptions : UInteger { shared_storage = 0 };
enum class Usage : UInteger { read_and_write = 3 };

// X(name, selector, signature after the receiver)
// The caller owns what `create` and `new_*` return. Other objects last until the thread's pool is drained.
// clang-format off
#define RADDLE_METAL_MESSAGES(X)                                                                             \
  X(create, "new", Id())                                                                                     \
  X(responds_to, "respondsToSelector:", bool(Selector))                                                      \
  X(string_with, "stringWithUTF8String:", Id(const char*))                                                   \
  X(utf8, "UTF8String", const char*())                                                                       \
  X(int_value, "intValue", int())                                                                            \
  X(file_url, "fileURLWithPath:", Id(Id))                                                                    \
  X(array_with, "arrayWithObject:", Id(Id))                                                                  \
  X(count, "count", UInteger())                                                                              \
  X(object_at, "objectAtIndex:", Id(UInteger))                                                               \
  X(description, "localizedDescription", Id())                                                               \
  X(process_info, "processInfo", Id())                                                                       \
  X(system_version, "operatingSystemVersionString", Id())                                                    \
  X(system_is_at_least, "isOperatingSystemAtLeastVersion:", bool(SystemVersion))                             \
  X(name, "name", Id())                                                                                      \
  X(supports, "supportsFamily:", bool(Family))                                                               \
  X(working_set_bytes, "recommendedMaxWorkingSetSize", UInteger())                                           \
  X(allocated_bytes, "currentAllocatedSize", UInteger())                                                     \
  X(max_buffer_bytes, "maxBufferLength", UInteger())                                                         \
  X(max_shared_bytes, "maxThreadgroupMemoryLength", UInteger())                                              \
  X(new_queue, "newCommandQueue", Id())                                                                      \
  X(new_event, "newSharedEvent", Id())                                                                       \
  X(new_buffer, "newBufferWithLength:options:", Id(UInteger, ResourceOptions))                               \
  X(new_library, "newLibraryWithSource:options:error:", Id(Id, Id, Id*))                                     \
  X(new_function, "newFunctionWithName:", Id(Id))                                                            \
  X(set_function, "setComputeFunction:", void(Id))                                                           \
  X(set_archives, "setBinaryArchives:", void(Id))                                                            \
  X(new_pipeline, "newComputePipelineStateWithDescriptor:options:reflection:error:",                         \
    Id(Id, PipelineOptions, Id*, Id*))                                                                       \
  X(set_url, "setUrl:", void(Id))                                                                            \
  X(new_archive, "newBinaryArchiveWithDescriptor:error:", Id(Id, Id*))                                       \
  X(add_pipeline, "addComputePipelineFunctionsWithDescriptor:error:", bool(Id, Id*))                         \
  X(serialize, "serializeToURL:error:", bool(Id, Id*))                                                       \
  X(set_language_version, "setLanguageVersion:", void(LanguageVersion))                                      \
  X(set_fast_math, "setFastMathEnabled:", void(bool))                                                        \
  X(set_math_mode, "setMathMode:", void(MathMode))                                                           \
  X(set_math_functions, "setMathFloatingPointFunctions:", void(MathFunctions))                               \
  X(max_threads, "maxTotalThreadsPerThreadgroup", UInteger())                                                \
  X(simd_width, "threadExecutionWidth", UInteger())                                                          \
  X(contents, "contents", void*())                                                                           \
  X(gpu_address, "gpuAddress", std::uint64_t())                                                              \
  X(set_signaled_value, "setSignaledValue:", void(std::uint64_t))                                            \
  X(command_buffer, "commandBuffer", Id())                                                                   \
  X(compute_encoder, "computeCommandEncoder", Id())                                                          \
  X(blit_encoder, "blitCommandEncoder", Id())                                                                \
  X(encode_signal, "encodeSignalEvent:value:", void(Id, std::uint64_t))                                      \
  X(encode_wait, "encodeWaitForEvent:value:", void(Id, std::uint64_t))                                       \
  X(commit, "commit", void())                                                                                \
  X(wait_until_completed, "waitUntilCompleted", void())                                                      \
  X(status, "status", Status())                                                                              \
  X(error, "error", Id())                                                                                    \
  X(start_time, "GPUStartTime", double())                                                                    \
  X(end_time, "GPUEndTime", double())                                                                        \
  X(end_encoding, "endEncoding", void())                                                                     \
  X(set_pipeline, "setComputePipelineState:", void(Id))                                                      \
  X(set_bytes, "setBytes:length:atIndex:", void(const void*, UInteger, UInteger))                            \
  X(set_shared_bytes, "setThreadgroupMemoryLength:atIndex:", void(UInteger, UInteger))                       \
  X(use_resources, "useResources:count:usage:", void(const Id*, UInteger, Usage))                            \
  X(dispatch, "dispatchThreadgroups:threadsPerThreadgroup:", void(Size, Size))                               \
  X(fill, "fillBuffer:range:value:", void(Id, Range, std::uint8_t))                                          \
  X(copy, "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",                                    \
    void(Id, UInteger, Id, UInteger, UInteger))
// clang-format on

template <typename Signature>
struct Message;

/// `objc_msgSend` jumps to the method, so it has to be called with the method's own type. No message here
/// returns a structure, which some processors send another way.
template <typename Result, typename... Parameters>
struct Message<Result(Parameters...)> {
  Result operator()(Id receiver, Parameters... arguments) const {
    return reinterpret_cast<Result (*)(Id, Selector, Parameters...)>(send)(receiver, selector, arguments...);
  }

  void (*send)() = nullptr;
  Selector selector = nullptr;
};

struct Api {
#define RADDLE_METAL_MEMBER(name, selector, ...) Message<__VA_ARGS__> name;
  RADDLE_METAL_MESSAGES(RADDLE_METAL_MEMBER)
#undef RADDLE_METAL_MEMBER

  Id (*find_class)(const char*) = nullptr;
  Id (*retain)(Id) = nullptr;
  void (*release)(Id) = nullptr;
  void* (*push_pool)() = nullptr;
  void (*pop_pool)(void*) = nullptr;
  Id (*copy_all_devices)() = nullptr;

  /// From the I/O registry, since Metal does not tell. 0 if it is not there.
  int gpu_cores = 0;
};

/// Throws DeviceError where there is no Metal.
void load_api();
/// Only after `load_api` has returned.
const Api& api();

struct Release {
  void operator()(Id object) const noexcept { api().release(object); }
};
using Owned = std::unique_ptr<ObjcObject, Release>;
inline Owned retained(Id object) { return Owned(api().retain(object)); }

/// The threads that call us have no autorelease pool, and Metal would leak without one.
class Pool {
 public:
  Pool() : token_(api().push_pool()) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { api().pop_pool(token_); }

 private:
  void* token_;
};

// These need a pool.
Id make_string(const char* utf8);
std::string string_of(Id string);
std::string describe_error(Id error);

}  // namespace raddle::runtime::metal
