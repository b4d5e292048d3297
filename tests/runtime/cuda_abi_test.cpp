// Compares the hand-written declarations with the toolkit's own headers. Nothing here calls the toolkit.

#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12000

#include <cstddef>
#include <type_traits>

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/nvrtc_library.h"
#include "runtime/toolkit_types.h"

namespace raddle::runtime::driver {
namespace {

using namespace cuda;

// NOLINTBEGIN(bugprone-sizeof-expression): handles are pointers, and their own size is what matters.
RADDLE_STANDS_FOR(Result, CUresult);
RADDLE_STANDS_FOR(ContextHandle, CUcontext);
RADDLE_STANDS_FOR(EventHandle, CUevent);
RADDLE_STANDS_FOR(FunctionHandle, CUfunction);
RADDLE_STANDS_FOR(GraphHandle, CUgraph);
RADDLE_STANDS_FOR(ReadyGraphHandle, CUgraphExec);
RADDLE_STANDS_FOR(CaptureMode, CUstreamCaptureMode);
RADDLE_STANDS_FOR(GraphFlags, unsigned long long);
RADDLE_STANDS_FOR(ModuleHandle, CUmodule);
RADDLE_STANDS_FOR(StreamHandle, CUstream);
RADDLE_STANDS_FOR(DeviceAttribute, CUdevice_attribute);
RADDLE_STANDS_FOR(FunctionAttribute, CUfunction_attribute);
RADDLE_STANDS_FOR(PointerAttribute, CUpointer_attribute);
RADDLE_STANDS_FOR(LaunchAttribute, CUlaunchAttribute);
RADDLE_STANDS_FOR(LaunchConfig, CUlaunchConfig);
RADDLE_STANDS_FOR(TensorMap, CUtensorMap);
RADDLE_STANDS_FOR(TensorType, CUtensorMapDataType);
RADDLE_STANDS_FOR(TensorInterleave, CUtensorMapInterleave);
RADDLE_STANDS_FOR(TensorSwizzle, CUtensorMapSwizzle);
RADDLE_STANDS_FOR(TensorPromotion, CUtensorMapL2promotion);
RADDLE_STANDS_FOR(TensorFill, CUtensorMapFloatOOBfill);
RADDLE_STANDS_FOR(RtcResult, nvrtcResult);
RADDLE_STANDS_FOR(Program, nvrtcProgram);
// NOLINTEND(bugprone-sizeof-expression)

TEST(CudaAbi, FunctionsHaveTheToolkitsSignatures) {
#define RADDLE_COMPARE(member, symbol, signature) \
  EXPECT_TRUE((std::is_same_v<ToolkitType<signature>, decltype(symbol)>)) << #symbol;
  RADDLE_CUDA_FUNCTIONS(RADDLE_COMPARE)
  RADDLE_NVRTC_FUNCTIONS(RADDLE_COMPARE)
#define RADDLE_COMPARE_SHARED(member, cuda, hip, signature) RADDLE_COMPARE(member, cuda, signature)
  RADDLE_DRIVER_FUNCTIONS(RADDLE_COMPARE_SHARED)
  RADDLE_RTC_FUNCTIONS(RADDLE_COMPARE_SHARED)
#undef RADDLE_COMPARE_SHARED
#undef RADDLE_COMPARE
}

TEST(CudaAbi, ConstantsHaveTheToolkitsValues) {
#define RADDLE_COMPARE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))
  RADDLE_COMPARE(Result::success, CUDA_SUCCESS);
  RADDLE_COMPARE(Result::invalid_value, CUDA_ERROR_INVALID_VALUE);
  RADDLE_COMPARE(Result::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  RADDLE_COMPARE(Result::no_device, CUDA_ERROR_NO_DEVICE);
  RADDLE_COMPARE(Result::not_ready, CUDA_ERROR_NOT_READY);
  RADDLE_COMPARE(CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  RADDLE_COMPARE(RtcResult::success, NVRTC_SUCCESS);
  RADDLE_COMPARE(DeviceAttribute::max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  RADDLE_COMPARE(DeviceAttribute::warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  RADDLE_COMPARE(DeviceAttribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  RADDLE_COMPARE(DeviceAttribute::major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  RADDLE_COMPARE(DeviceAttribute::minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  RADDLE_COMPARE(DeviceAttribute::max_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  RADDLE_COMPARE(FunctionAttribute::max_dynamic_shared_bytes,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  RADDLE_COMPARE(PointerAttribute::memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  RADDLE_COMPARE(PointerAttribute::is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  RADDLE_COMPARE(PointerAttribute::device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  RADDLE_COMPARE(MemoryType::device, CU_MEMORYTYPE_DEVICE);
  RADDLE_COMPARE(LaunchAttributeId::cluster_size, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  RADDLE_COMPARE(LaunchAttributeId::programmatic_serialization,
                 CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  RADDLE_COMPARE(TensorType::float16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
  RADDLE_COMPARE(TensorType::float32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
  RADDLE_COMPARE(TensorType::float64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64);
  RADDLE_COMPARE(TensorType::bfloat16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
  RADDLE_COMPARE(TensorInterleave::none, CU_TENSOR_MAP_INTERLEAVE_NONE);
  RADDLE_COMPARE(TensorSwizzle::bytes_128, CU_TENSOR_MAP_SWIZZLE_128B);
  RADDLE_COMPARE(TensorPromotion::bytes_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  RADDLE_COMPARE(TensorFill::zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  RADDLE_COMPARE(stream_non_blocking, CU_STREAM_NON_BLOCKING);
  RADDLE_COMPARE(event_without_timing, CU_EVENT_DISABLE_TIMING);
  RADDLE_COMPARE(host_memory_portable, CU_MEMHOSTALLOC_PORTABLE);
  RADDLE_COMPARE(host_memory_mapped, CU_MEMHOSTALLOC_DEVICEMAP);
  RADDLE_COMPARE(last_builtin_stream, address_of(CU_STREAM_PER_THREAD));
#undef RADDLE_COMPARE
}

TEST(CudaAbi, StructuresHaveTheToolkitsLayout) {
  EXPECT_EQ(offsetof(LaunchAttribute, id), offsetof(CUlaunchAttribute, id));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(offsetof(LaunchConfig, grid), offsetof(CUlaunchConfig, gridDimX));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

}  // namespace
}  // namespace raddle::runtime::driver

#else

TEST(CudaAbi, MatchesTheToolkit) { GTEST_SKIP() << "cuda.h and nvrtc.h of CUDA 12 or later were not found."; }

#endif
