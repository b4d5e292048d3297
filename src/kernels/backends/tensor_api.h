#pragma once

#include <cstddef>
#include <cstdint>

// The interface of cuTENSOR 2, which hipTensor 2 follows but for its prefix and its compute descriptors.

namespace raddle::kernels::vendor {

using Status = int;
using Object = void*;
using Stream = void*;
/// cuTENSOR's points to an object that it exports. hipTensor's is an enumerator, which travels in the same
/// register, or the same slot of a little-endian stack.
using Compute = std::uintptr_t;

enum class DataType : int {
  float32 = 0,
  float64 = 1,
  float16 = 2,
  complex64 = 4,
  complex128 = 5,
  bfloat16 = 14
};
enum class Operator : int { identity = 1, add = 3, conjugate = 9 };
enum class Algorithm : int { heuristic = -1 };
enum class JitMode : int { none = 0 };
enum class WorkspacePreference : int { usual = 2 };
enum class PlanAttribute : int { required_workspace = 0 };

enum HipCompute : Compute { hip_32f = 1 << 2, hip_64f = 1 << 4, hip_c32f = 1 << 11, hip_c64f = 1 << 12 };

using Labels = const std::int32_t*;
using Sizes = const std::int64_t*;
using Input = const void*;

// X(name without its prefix, signature)
// clang-format off
#define RADDLE_TENSOR_FUNCTIONS(X)                                                                             \
  X(Create, Status(Object*))                                                                                   \
  X(CreateTensorDescriptor, Status(Object, Object*, std::uint32_t, Sizes, Sizes, DataType, std::uint32_t))     \
  X(DestroyTensorDescriptor, Status(Object))                                                                   \
  X(CreateContraction, Status(Object, Object*, Object, Labels, Operator, Object, Labels, Operator, Object,     \
                              Labels, Operator, Object, Labels, Compute))                                      \
  X(CreateReduction, Status(Object, Object*, Object, Labels, Operator, Object, Labels, Operator, Object,       \
                            Labels, Operator, Compute))                                                        \
  X(CreatePermutation, Status(Object, Object*, Object, Labels, Operator, Object, Labels, Compute))             \
  X(DestroyOperationDescriptor, Status(Object))                                                                \
  X(CreatePlanPreference, Status(Object, Object*, Algorithm, JitMode))                                         \
  X(DestroyPlanPreference, Status(Object))                                                                     \
  X(EstimateWorkspaceSize, Status(Object, Object, Object, WorkspacePreference, std::uint64_t*))                \
  X(CreatePlan, Status(Object, Object*, Object, Object, std::uint64_t))                                        \
  X(PlanGetAttribute, Status(Object, Object, PlanAttribute, void*, std::size_t))                               \
  X(DestroyPlan, Status(Object))                                                                               \
  X(Contract, Status(Object, Object, Input, Input, Input, Input, Input, void*, void*, std::uint64_t, Stream))  \
  X(Reduce, Status(Object, Object, Input, Input, Input, Input, void*, void*, std::uint64_t, Stream))           \
  X(Permute, Status(Object, Object, Input, Input, void*, Stream))
// clang-format on

template <typename Signature>
using PointerTo = Signature*;

struct Functions {
#define RADDLE_TENSOR_MEMBER(name, signature) PointerTo<signature> name = nullptr;
  RADDLE_TENSOR_FUNCTIONS(RADDLE_TENSOR_MEMBER)
#undef RADDLE_TENSOR_MEMBER
};

}  // namespace raddle::kernels::vendor
