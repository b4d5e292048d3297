// Compares the hand-written declarations with AMD's own headers. Nothing here calls AMD's libraries.

#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>

#include "runtime/hip/driver.h"
#include "runtime/hip/hiprtc_library.h"
#include "runtime/toolkit_types.h"

#if __has_include(<hip/hip_version.h>)
#include <hip/hip_version.h>
#endif
#if defined(HIP_VERSION_MAJOR) && HIP_VERSION_MAJOR >= 6
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#endif
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#endif

namespace raddle::runtime::driver {
namespace {

using namespace hip;

/// By conversion, since C++ overloads some of the names.
// NOLINTBEGIN(bugprone-macro-parentheses): a signature is a type.
#define RADDLE_HAS_SIGNATURE(member, symbol, signature)     \
  EXPECT_TRUE([]<typename Function>(Function*) {            \
    return requires { static_cast<Function*>(&(symbol)); }; \
  }(std::add_pointer_t<ToolkitType<signature>>()))          \
      << #symbol;
// NOLINTEND(bugprone-macro-parentheses)
#define RADDLE_COMPARE(ours, theirs) \
  EXPECT_EQ(static_cast<std::int64_t>(ours), static_cast<std::int64_t>(theirs))

#ifdef __HIP_PLATFORM_AMD__

// NOLINTBEGIN(bugprone-sizeof-expression): handles are pointers, and their own size is what matters.
RADDLE_STANDS_FOR(Result, hipError_t);
RADDLE_STANDS_FOR(Address, hipDeviceptr_t);
RADDLE_STANDS_FOR(EventHandle, hipEvent_t);
RADDLE_STANDS_FOR(FunctionHandle, hipFunction_t);
RADDLE_STANDS_FOR(GraphHandle, hipGraph_t);
RADDLE_STANDS_FOR(ReadyGraphHandle, hipGraphExec_t);
RADDLE_STANDS_FOR(CaptureMode, hipStreamCaptureMode);
RADDLE_STANDS_FOR(GraphFlags, unsigned long long);
RADDLE_STANDS_FOR(ModuleHandle, hipModule_t);
RADDLE_STANDS_FOR(StreamHandle, hipStream_t);
RADDLE_STANDS_FOR(PointerAttributes, hipPointerAttribute_t);
RADDLE_STANDS_FOR(DeviceProperties, hipDeviceProp_tR0600);
// NOLINTEND(bugprone-sizeof-expression)

TEST(HipAbi, FunctionsHaveTheHeadersSignatures) {
  RADDLE_HIP_FUNCTIONS(RADDLE_HAS_SIGNATURE)
  RADDLE_HAS_SIGNATURE(, hipGetLastError, Result())
  RADDLE_HAS_SIGNATURE(, hipRuntimeGetVersion, Result(int*))
  // Before HIP 7 the source of an upload was not const.
#define RADDLE_SHARED(member, cuda, hip, signature)                      \
  if (HIP_VERSION_MAJOR >= 7 || #member != std::string_view("upload")) { \
    RADDLE_HAS_SIGNATURE(member, hip, signature)                         \
  }
  RADDLE_DRIVER_FUNCTIONS(RADDLE_SHARED)
#undef RADDLE_SHARED
}

TEST(HipAbi, ConstantsHaveTheHeadersValues) {
  RADDLE_COMPARE(Result::success, hipSuccess);
  RADDLE_COMPARE(Result::invalid_value, hipErrorInvalidValue);
  RADDLE_COMPARE(Result::out_of_memory, hipErrorOutOfMemory);
  RADDLE_COMPARE(CaptureMode::relaxed, hipStreamCaptureModeRelaxed);
  RADDLE_COMPARE(Result::no_device, hipErrorNoDevice);
  RADDLE_COMPARE(Result::not_ready, hipErrorNotReady);
  RADDLE_COMPARE(MemoryType::unregistered, hipMemoryTypeUnregistered);
  RADDLE_COMPARE(MemoryType::host, hipMemoryTypeHost);
  RADDLE_COMPARE(MemoryType::device, hipMemoryTypeDevice);
  RADDLE_COMPARE(MemoryType::managed, hipMemoryTypeManaged);
  RADDLE_COMPARE(stream_non_blocking, hipStreamNonBlocking);
  RADDLE_COMPARE(event_without_timing, hipEventDisableTiming);
  RADDLE_COMPARE(host_memory_portable, hipHostMallocPortable);
  RADDLE_COMPARE(host_memory_mapped, hipHostMallocMapped);
  RADDLE_COMPARE(host_memory_coherent, hipHostMallocCoherent);
  RADDLE_COMPARE(legacy_stream, address_of(hipStreamLegacy));
  RADDLE_COMPARE(last_builtin_stream, address_of(hipStreamPerThread));
}

TEST(HipAbi, StructuresHaveTheHeadersLayout) {
#define RADDLE_SAME_FIELD(Ours, ours, theirs)                           \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(ToolkitType<Ours>, theirs)); \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(ToolkitType<Ours>::theirs))
  RADDLE_SAME_FIELD(PointerAttributes, type, type);
  RADDLE_SAME_FIELD(PointerAttributes, device, device);
  RADDLE_SAME_FIELD(PointerAttributes, is_managed, isManaged);
  RADDLE_SAME_FIELD(DeviceProperties, name, name);
  RADDLE_SAME_FIELD(DeviceProperties, memory_bytes, totalGlobalMem);
  RADDLE_SAME_FIELD(DeviceProperties, shared_bytes, sharedMemPerBlock);
  RADDLE_SAME_FIELD(DeviceProperties, max_threads, maxThreadsPerBlock);
  RADDLE_SAME_FIELD(DeviceProperties, compute_units, multiProcessorCount);
  RADDLE_SAME_FIELD(DeviceProperties, architecture, gcnArchName);
#undef RADDLE_SAME_FIELD
}

#else
TEST(HipAbi, MatchesTheHeader) { GTEST_SKIP() << "hip_runtime_api.h of HIP 6 or later was not found."; }
#endif

#ifdef AMD_COMGR_H_
RADDLE_STANDS_FOR(ComgrStatus, amd_comgr_status_t);

TEST(HipAbi, ComgrMatchesItsHeader) {
  RADDLE_COMGR_FUNCTIONS(RADDLE_HAS_SIGNATURE)
  RADDLE_COMPARE(ComgrStatus::success, AMD_COMGR_STATUS_SUCCESS);
}
#else
TEST(HipAbi, ComgrMatchesItsHeader) { GTEST_SKIP() << "amd_comgr.h was not found."; }
#endif

}  // namespace
}  // namespace raddle::runtime::driver
