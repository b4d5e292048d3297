#include "kernels/backends/tensor_plan.h"

#include "core/fail.h"

namespace raddle::kernels::vendor {
namespace {

void check(Status status) {
  if (status != 0) fail<DeviceError>("the tensor library failed with the status {}.", status);
}

std::uint32_t alignment_of(const std::byte* address) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(address) | 256;
  return static_cast<std::uint32_t>(bits & -bits);
}

DataType data_type_of(DType dtype) {
  switch (dtype) {
    case float16: return DataType::float16;
    case bfloat16: return DataType::bfloat16;
    case float64: return DataType::float64;
    case complex64: return DataType::complex64;
    case complex128: return DataType::complex128;
    default: return DataType::float32;
  }
}

}  // namespace

Plan::Plan(const TensorLibrary& library, Object handle, const Task& task, const Addresses& addresses)
    : api_(library.api), handle_(handle), kind_(task.kind), dtype_(task.dtype) {
  constexpr std::uint64_t most_workspace_bytes = 256 << 20;
  Object operation = describe(task, addresses, library.compute_for(task.dtype));
  Object preference = own(api_.DestroyPlanPreference, [&](Object* made) {
    return api_.CreatePlanPreference(handle_, made, Algorithm::heuristic, JitMode::none);
  });
  const bool takes_workspace = kind_ != Task::Kind::permutation;
  std::uint64_t limit = 0;
  if (takes_workspace)
    check(api_.EstimateWorkspaceSize(handle_, operation, preference, WorkspacePreference::usual, &limit));
  Object plan = own(api_.DestroyPlan, [&](Object* made) {
    return api_.CreatePlan(handle_, made, operation, preference, std::min(limit, most_workspace_bytes));
  });
  if (takes_workspace) {
    check(api_.PlanGetAttribute(handle_, plan, PlanAttribute::required_workspace, &workspace_bytes_,
                                sizeof(workspace_bytes_)));
  }
}

Object Plan::own(Status (*destroy)(Object), FunctionRef<Status(Object*)> create) {
  Object made = nullptr;
  check(create(&made));
  return objects_.emplace_back(made, destroy).get();
}

Object Plan::describe(const Task::Operand& operand, const std::byte* address) {
  return own(api_.DestroyTensorDescriptor, [&](Object* made) {
    return api_.CreateTensorDescriptor(handle_, made, static_cast<std::uint32_t>(operand.labels.size()),
                                       operand.extents.data(), operand.strides.data(), data_type_of(dtype_),
                                       alignment_of(address));
  });
}

Object Plan::describe(const Task& task, const Addresses& addresses, Compute compute) {
  const auto reading = [](const Task::Operand& operand) {
    return operand.is_conjugated ? Operator::conjugate : Operator::identity;
  };
  Object a = describe(task.a, addresses[0]);
  Object b = kind_ == Task::Kind::contraction ? describe(task.b, addresses[1]) : nullptr;
  Object result = describe(task.result, addresses[2]);
  const Labels of_a = task.a.labels.data();
  const Labels of_result = task.result.labels.data();
  return own(api_.DestroyOperationDescriptor, [&](Object* made) {
    if (kind_ == Task::Kind::permutation)
      return api_.CreatePermutation(handle_, made, a, of_a, reading(task.a), result, of_result, compute);
    if (kind_ == Task::Kind::reduction) {
      return api_.CreateReduction(handle_, made, a, of_a, reading(task.a), result, of_result,
                                  Operator::identity, result, of_result, Operator::add, compute);
    }
    return api_.CreateContraction(handle_, made, a, of_a, reading(task.a), b, task.b.labels.data(),
                                  reading(task.b), result, of_result, Operator::identity, result, of_result,
                                  compute);
  });
}

Digest Plan::key_of(const Task& task, const Addresses& addresses) {
  std::vector<std::int64_t> words = {static_cast<int>(task.kind), static_cast<int>(task.dtype)};
  auto address = addresses.begin();
  for (const Task::Operand* operand : {&task.a, &task.b, &task.result}) {
    words.insert(words.end(),
                 {std::ssize(operand->labels), operand->is_conjugated, alignment_of(*address++)});
    words.insert(words.end(), operand->labels.begin(), operand->labels.end());
    words.insert(words.end(), operand->extents.begin(), operand->extents.end());
    words.insert(words.end(), operand->strides.begin(), operand->strides.end());
  }
  return digest_of(words.data(), words.size() * sizeof(std::int64_t));
}

void Plan::run(const Addresses& addresses, void* workspace, Stream stream) const {
  // Each serves as a real number and as a complex one. 16-bit floats are scaled in float32.
  static constexpr std::array<float, 2> single_one = {1};
  static constexpr std::array<double, 2> double_one = {1};
  static constexpr std::array<double, 2> zero = {};
  const void* one = real_dtype_of(dtype_) == float64 ? static_cast<const void*>(&double_one) : &single_one;
  const auto [a, b, result] = addresses;
  Object plan = objects_.back().get();
  switch (kind_) {
    case Task::Kind::permutation: return check(api_.Permute(handle_, plan, one, a, result, stream));
    case Task::Kind::reduction:
      return check(
          api_.Reduce(handle_, plan, one, a, &zero, result, result, workspace, workspace_bytes_, stream));
    case Task::Kind::contraction:
      return check(api_.Contract(handle_, plan, one, a, b, &zero, result, result, workspace, workspace_bytes_,
                                 stream));
  }
}

}  // namespace raddle::kernels::vendor
