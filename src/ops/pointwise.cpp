#include "ops/pointwise.h"

#include <algorithm>
#include <vector>

#include "ops/channels_last.h"
#include "raddle/dtype_info.h"
#include "raddle/elementwise.h"

namespace raddle::ops {
namespace {

bool fits(Scalar value, DType dtype) {
  if (!is_integer(dtype) || !is_integer(default_dtype(value))) return true;
  if (value.as<double>() < 0) return value.as<std::int64_t>() >= lowest_of(dtype).as<std::int64_t>();
  return value.as<std::uint64_t>() <= highest_of(dtype).as<std::uint64_t>();
}

DType promote(std::span<const Operand> operands) {
  DType dtype = bool_;
  for (const Operand& operand : operands) {
    if (operand.tensor() != nullptr) dtype = result_type(dtype, operand.tensor()->dtype());
  }
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) dtype = result_type(dtype, operand.scalar());
  }
  return dtype;
}

DType operand_dtype_for(Domain domain, std::span<const Operand> operands) {
  if (domain == Domain::logic) return bool_;
  DType dtype = promote(operands);
  if (is_complex(dtype)) return dtype;
  if (domain == Domain::floats) return floating_dtype(dtype);
  const bool needs_bits = domain == Domain::bits || domain == Domain::integers;
  const bool needs_numbers = domain == Domain::numbers || domain == Domain::integers;
  if ((needs_bits && is_floating(dtype)) || (needs_numbers && dtype == bool_)) {
    fail<TypeError>("{}: is not defined for {}. Cast to an integer dtype with astype.",
                    OperationScope::name(), dtype);
  }
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr && domain != Domain::predicate) require_fits(operand.scalar(), dtype);
  }
  return dtype;
}

/// The first operand, if all are tensors of one shape and one float dtype, which leaves nothing to work out.
const Tensor* common_float_tensor(std::span<const Operand> operands) {
  const Tensor* first = operands[0].tensor();
  if (first == nullptr || !is_floating(first->dtype())) return nullptr;
  for (const Operand& operand : operands.subspan(1)) {
    const Tensor* other = operand.tensor();
    if (other == nullptr || other->dtype() != first->dtype() || other->shape() != first->shape())
      return nullptr;
  }
  return first;
}

/// `fusion::apply`, in the layout of the first operand that has the result's shape.
Tensor apply_in_layout(const ElementwiseOp& op, std::span<const Operand> operands, DType operand_dtype,
                       DType dtype, const Shape& shape, Device device) {
  const auto leader = std::find_if(operands.begin(), operands.end(), [&](const Operand& operand) {
    return shape.size() > 3 && operand.tensor() != nullptr && operand.tensor()->shape() == shape;
  });
  if (leader == operands.end() || !passes_on_channels_last(*leader->tensor()))
    return fusion::apply(op, operands, operand_dtype, dtype, shape, device);
  std::vector<Tensor> tensors(operands.size());
  std::vector<Operand> moved(operands.begin(), operands.end());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].tensor() != nullptr)
      moved[i] = tensors[i] = channels_to_end(broadcast_to(*operands[i].tensor(), shape));
  }
  return channels_from_end(
      fusion::apply(op, moved, operand_dtype, dtype, tensors[leader - operands.begin()].shape(), device));
}

}  // namespace

DType default_dtype(Scalar value) {
  if (value.kind() == DTypeKind::complex) return complex64;
  return value.kind() == DTypeKind::boolean ? bool_ : value.kind() == DTypeKind::floating ? float32 : int64;
}

void require_fits(Scalar value, DType dtype) {
  if (fits(value, dtype)) return;
  fail<ValueError>(
      "{}: {} is out of range for {}. Use a wider dtype.", OperationScope::name(),
      value.as<double>() < 0 ? text("{}", value.as<std::int64_t>()) : text("{}", value.as<std::uint64_t>()),
      dtype);
}

Tensor pointwise(const ElementwiseOp& op, Domain domain, std::initializer_list<Operand> operands) {
  const OperationScope scope(op.name.data());
  if (const Tensor* model = common_float_tensor(operands);
      model != nullptr && (domain == Domain::numbers || domain == Domain::floats || domain == Domain::any))
    return apply_in_layout(op, operands, model->dtype(), model->dtype(), model->shape(), model->device());
  const Tensor* first = nullptr;
  Shape shape;
  for (const Operand& operand : operands) {
    const Tensor* tensor = operand.tensor();
    if (tensor == nullptr) continue;
    if (first == nullptr) {
      first = tensor;
      shape = tensor->shape();
    } else if (shape != tensor->shape()) {
      std::optional<Shape> both = try_broadcast(shape, tensor->shape());
      if (!both) {
        fail<ValueError>(
            "{}: shapes {} and {} do not broadcast. Counting from the last axis, sizes must be equal or 1.",
            OperationScope::name(), shape, tensor->shape());
      }
      shape = std::move(*both);
    }
  }
  if (first == nullptr) fail<TypeError>("{}: at least one operand must be a tensor.", OperationScope::name());
  const std::span<const Operand> all(operands.begin(), operands.size());
  const DType dtype = operand_dtype_for(domain, all.subspan(op.flags == ElementwiseOp::selects ? 1 : 0));
  for (std::size_t i = 0; domain == Domain::predicate && i < all.size(); ++i) {
    if (all[i].tensor() != nullptr || fits(all[i].scalar(), dtype)) continue;
    // A number beyond the dtype's range compares with each element as the infinity on its side does.
    std::array<Operand, 2> sides = {all[0], all[1]};
    sides[i] = all[i].scalar().as<double>() < 0 ? lowest_of(float32) : highest_of(float32);
    return fusion::apply(op, sides, float32, bool_, shape, first->device());
  }
  const DType result = domain == Domain::predicate ? bool_
                       : domain == Domain::to_real ? real_dtype_of(dtype)
                                                   : dtype;
  return apply_in_layout(op, all, dtype, result, shape, first->device());
}

Tensor fill(const Operand& operand, const Shape& shape, DType dtype, Device device) {
  static constexpr ElementwiseOp::Trace same = [](Value x, Value, Value) { return x; };
  static constexpr ElementwiseOp copy_op("copy", same, ElementwiseOp::plain, same);
  Operand source = operand;
  if (operand.tensor() == nullptr && !is_complex(dtype) && operand.scalar().kind() != DTypeKind::complex) {
    require_fits(operand.scalar(), dtype);
    source = from_bits(to_bits(operand.scalar(), dtype), dtype);
  }
  return fusion::apply(copy_op, {&source, 1}, dtype, dtype, shape, device);
}

Tensor widened(const Tensor& x) { return astype(x, accumulator_of(floating_dtype(x.dtype()))); }

}  // namespace raddle::ops
