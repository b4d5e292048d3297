// The calls of cuTENSOR 2, or of hipTensor 2, as plain loops on the host. It holds its caller to the
// documented rules, and shares no declaration with Raddle. It takes floats and complex numbers of 32 and 64
// bits.

#include <algorithm>
#include <atomic>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#ifdef IS_HIPTENSOR
#define NAME(function) hiptensor##function
using Compute = unsigned;
#else
#define NAME(function) cutensor##function
using Compute = const int*;
#endif

namespace {

using Number = std::complex<double>;

enum Status : int { success = 0, invalid_value = 7, not_supported = 15, insufficient_workspace = 19 };
enum Type : int { r_32f = 0, r_64f = 1, c_32f = 4, c_64f = 5 };
enum Operator : int { identity = 1, add = 3, conjugate = 9 };

constexpr std::uint64_t workspace_bytes = 1000;
std::atomic<int> live_objects = 0;
std::atomic<int> executions = 0;

struct Counted {
  Counted() { ++live_objects; }
  Counted(const Counted& /*other*/) : Counted() {}
  ~Counted() { --live_objects; }
};

struct Descriptor {
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> strides;
  Type type;
  std::uint32_t alignment;
  Counted counted = {};
};

/// As hipTensor's do, it refers to its descriptor.
struct Tensor {
  const Descriptor* descriptor;
  std::vector<std::int32_t> modes;
  Operator reading;

  Tensor(const Descriptor* given, const std::int32_t* names, Operator op = identity)
      : descriptor(given), modes(names, names + given->extents.size()), reading(op) {}

  bool has(std::int32_t mode) const { return std::ranges::count(modes, mode) > 0; }
};

struct Operation {
  std::vector<Tensor> inputs;
  Tensor result;
  std::map<std::int32_t, std::int64_t> extents = {};
  Counted counted = {};
};

struct Plan {
  const Operation* operation;
  std::uint64_t workspace;
  Counted counted = {};
};

bool is_complex(Type type) { return type == c_32f || type == c_64f; }
bool is_double(Type type) { return type == r_64f || type == c_64f; }

Number read(Type type, const void* data, std::int64_t index) {
  switch (type) {
    case r_32f: return static_cast<const float*>(data)[index];
    case r_64f: return static_cast<const double*>(data)[index];
    case c_32f: return static_cast<const std::complex<float>*>(data)[index];
    default: return static_cast<const Number*>(data)[index];
  }
}

void write(Type type, void* data, std::int64_t index, Number value) {
  switch (type) {
    case r_32f: static_cast<float*>(data)[index] = static_cast<float>(value.real()); break;
    case r_64f: static_cast<double*>(data)[index] = value.real(); break;
    case c_32f: static_cast<std::complex<float>*>(data)[index] = value; break;
    default: static_cast<Number*>(data)[index] = value;
  }
}

/// For each point of these modes, its offset in the tensor.
std::vector<std::int64_t> offsets(const Operation& operation, const Tensor& tensor, bool of_result_modes) {
  std::vector<std::int64_t> all = {0};
  for (const auto& [mode, extent] : operation.extents) {
    if (operation.result.has(mode) != of_result_modes) continue;
    const std::int64_t stride =
        tensor.has(mode)
            ? tensor.descriptor->strides[std::ranges::find(tensor.modes, mode) - tensor.modes.begin()]
            : 0;
    const std::size_t count = all.size();
    for (std::size_t i = count; i < count * extent; ++i) all.push_back(all[i - count] + stride);
  }
  return all;
}

bool is_aligned(const void* data, const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(data) % tensor.descriptor->alignment == 0;
}

Status execute(const Plan* plan, const void* alpha, const std::vector<const void*>& inputs, const void* beta,
               const void* before, void* result, void* workspace, std::uint64_t room) {
  const Operation& operation = *plan->operation;
  const Type type = operation.result.descriptor->type;
  if (room < plan->workspace) return insufficient_workspace;
  if (plan->workspace > 0) std::memset(workspace, 0xff, plan->workspace);
  if (!is_aligned(result, operation.result) || inputs.size() != operation.inputs.size()) return invalid_value;
  std::vector<std::vector<std::int64_t>> kept;
  std::vector<std::vector<std::int64_t>> summed;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_aligned(inputs[i], operation.inputs[i])) return invalid_value;
    kept.push_back(offsets(operation, operation.inputs[i], true));
    summed.push_back(offsets(operation, operation.inputs[i], false));
  }
#ifdef IS_HIPTENSOR
  const bool reads_before = beta != nullptr;
#else
  const bool reads_before = beta != nullptr && read(type, beta, 0) != 0.0;
#endif
  const std::vector<std::int64_t> places = offsets(operation, operation.result, true);
  for (std::size_t point = 0; point < places.size(); ++point) {
    Number total = 0;
    for (std::size_t term = 0; term < summed[0].size(); ++term) {
      Number product = read(type, alpha, 0);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Number factor = read(type, inputs[i], kept[i][point] + summed[i][term]);
        product *= operation.inputs[i].reading == conjugate ? std::conj(factor) : factor;
      }
      total += product;
    }
    if (reads_before) total += read(type, beta, 0) * read(type, before, places[point]);
    write(type, result, places[point], total);
  }
  ++executions;
  return success;
}

Compute compute_for(Type type);

/// `least_holders` is how many of the tensors must have each mode.
Status create(Operation** made, Operation operation, Compute compute, int least_holders) {
  const Type type = operation.result.descriptor->type;
  if (compute != compute_for(type)) return not_supported;
  std::vector<Tensor> tensors = operation.inputs;
  tensors.push_back(operation.result);
  for (const Tensor& tensor : tensors) {
    if (tensor.descriptor->type != type || (tensor.reading != identity && !is_complex(type)))
      return not_supported;
    for (std::size_t i = 0; i < tensor.modes.size(); ++i) {
      const std::int32_t mode = tensor.modes[i];
      const std::int64_t extent = tensor.descriptor->extents[i];
      const auto holders =
          std::ranges::count_if(tensors, [&](const Tensor& other) { return other.has(mode); });
      if (operation.extents.try_emplace(mode, extent).first->second != extent || holders < least_holders ||
          std::ranges::count(tensor.modes, mode) != 1)
        return invalid_value;
    }
  }
  *made = new Operation(operation);
  return success;
}

template <typename Object>
Status destroy(Object* object) {
  delete object;
  return success;
}

}  // namespace

extern "C" {

int stand_in_live_objects() { return live_objects; }
int stand_in_executions() { return executions; }

#ifdef IS_HIPTENSOR
constexpr std::size_t own_version = 2'002'001;
#else
constexpr std::size_t own_version = 2'02'01;
constexpr int computes[2] = {};
extern const Compute CUTENSOR_COMPUTE_DESC_32F = &computes[0];
extern const Compute CUTENSOR_COMPUTE_DESC_64F = &computes[1];
#endif

std::size_t NAME(GetVersion)() {
  const char* claimed = std::getenv("TENSOR_STAND_IN_VERSION");
  return claimed != nullptr ? std::strtoul(claimed, nullptr, 10) : own_version;
}

Status NAME(Create)(void** handle) {
  *handle = &executions;
  return success;
}

Status NAME(CreateTensorDescriptor)(void* /*handle*/, Descriptor** made, std::uint32_t count,
                                    const std::int64_t* extents, const std::int64_t* strides, Type type,
                                    std::uint32_t alignment) {
  if (type != r_32f && type != r_64f && !is_complex(type)) return not_supported;
  const auto is_positive = [](std::int64_t value) { return value > 0; };
  if (!std::all_of(extents, extents + count, is_positive) ||
      !std::all_of(strides, strides + count, is_positive))
    return invalid_value;
  *made = new Descriptor{{extents, extents + count}, {strides, strides + count}, type, alignment};
  return success;
}

Status NAME(CreateContraction)(void* /*handle*/, Operation** made, const Descriptor* a,
                               const std::int32_t* a_modes, Operator a_op, const Descriptor* b,
                               const std::int32_t* b_modes, Operator b_op, const Descriptor* c,
                               const std::int32_t* c_modes, Operator c_op, const Descriptor* d,
                               const std::int32_t* d_modes, Compute compute) {
  if (c != d || c_modes != d_modes || c_op != identity) return not_supported;
  return create(made, {{{a, a_modes, a_op}, {b, b_modes, b_op}}, {d, d_modes}}, compute, 2);
}

Status NAME(CreateReduction)(void* /*handle*/, Operation** made, const Descriptor* a,
                             const std::int32_t* a_modes, Operator a_op, const Descriptor* c,
                             const std::int32_t* c_modes, Operator c_op, const Descriptor* d,
                             const std::int32_t* d_modes, Operator fold, Compute compute) {
  if (c != d || c_modes != d_modes || c_op != identity || fold != add) return not_supported;
  return create(made, {{{a, a_modes, a_op}}, {d, d_modes}}, compute, 1);
}

Status NAME(CreatePermutation)(void* /*handle*/, Operation** made, const Descriptor* a,
                               const std::int32_t* a_modes, Operator a_op, const Descriptor* b,
                               const std::int32_t* b_modes, Compute compute) {
  return create(made, {{{a, a_modes, a_op}}, {b, b_modes}}, compute, 2);
}

Status NAME(CreatePlanPreference)(void* /*handle*/, Counted** made, int algorithm, int jit) {
  if (algorithm != -1 || jit != 0) return not_supported;
  *made = new Counted;
  return success;
}

Status NAME(EstimateWorkspaceSize)(void* /*handle*/, const Operation* /*operation*/,
                                   const Counted* /*preference*/, int wish, std::uint64_t* bytes) {
  *bytes = 2 * workspace_bytes;
  return wish == 2 ? success : not_supported;
}

Status NAME(CreatePlan)(void* /*handle*/, Plan** made, const Operation* operation,
                        const Counted* /*preference*/, std::uint64_t limit) {
  *made = new Plan{operation, std::min(limit, workspace_bytes)};
  return success;
}

Status NAME(PlanGetAttribute)(void* /*handle*/, const Plan* plan, int attribute, void* value,
                              std::size_t size) {
  if (attribute != 0 || size != sizeof(plan->workspace)) return invalid_value;
  std::memcpy(value, &plan->workspace, size);
  return success;
}

Status NAME(Contract)(void* /*handle*/, const Plan* plan, const void* alpha, const void* a, const void* b,
                      const void* beta, const void* c, void* d, void* workspace, std::uint64_t room,
                      void* /*stream*/) {
  return execute(plan, alpha, {a, b}, beta, c, d, workspace, room);
}

Status NAME(Reduce)(void* /*handle*/, const Plan* plan, const void* alpha, const void* a, const void* beta,
                    const void* c, void* d, void* workspace, std::uint64_t room, void* /*stream*/) {
  return execute(plan, alpha, {a}, beta, c, d, workspace, room);
}

Status NAME(Permute)(void* /*handle*/, const Plan* plan, const void* alpha, const void* a, void* b,
                     void* /*stream*/) {
  return execute(plan, alpha, {a}, nullptr, nullptr, b, nullptr, 0);
}

Status NAME(DestroyTensorDescriptor)(Descriptor* descriptor) { return destroy(descriptor); }
Status NAME(DestroyOperationDescriptor)(Operation* operation) { return destroy(operation); }
Status NAME(DestroyPlanPreference)(Counted* preference) { return destroy(preference); }
Status NAME(DestroyPlan)(Plan* plan) { return destroy(plan); }

}  // extern "C"

namespace {

Compute compute_for(Type type) {
#ifdef IS_HIPTENSOR
  return 1U << (is_complex(type) ? (is_double(type) ? 12 : 11) : (is_double(type) ? 4 : 2));
#else
  return is_double(type) ? CUTENSOR_COMPUTE_DESC_64F : CUTENSOR_COMPUTE_DESC_32F;
#endif
}

}  // namespace
