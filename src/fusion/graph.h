#pragma once

#include <limits>
#include <optional>
#include <span>

#include "fusion/node.h"
#include "fusion/operation_scope.h"

// The primitives that all operations are composed of. Their callers have checked shapes and dtypes; they
// check devices and sizes, and refuse complex numbers where they have no meaning.
// Each result is row-major, and goes to this thread's stream for its device.

namespace raddle::fusion {

inline std::int64_t offset_of(const Tensor& x) { return TensorAccess::offset(x); }
/// Another view of the same elements.
inline Tensor view(const Tensor& x, Shape shape, Strides strides, std::int64_t offset) {
  return TensorAccess::make(TensorAccess::node(x), std::move(shape), std::move(strides), offset);
}

inline bool is_same_view(const Tensor& a, const Tensor& b) {
  return &TensorAccess::node(a) == &TensorAccess::node(b) && a.shape() == b.shape() &&
         a.strides() == b.strides() && offset_of(a) == offset_of(b);
}

/// Throws TypeError if the device lacks the dtype.
void require_dtype(DType dtype, Device device);

/// Memory with no values yet.
Tensor allocate(const Shape& shape, DType dtype, Device device);
/// Fills the memory of a tensor from `allocate`, from the element `first` on.
void upload(const Tensor& x, std::int64_t first, const void* source, std::int64_t count);
/// `0, 1, 2, ...` as int32, which wraps, or as int64.
Tensor positions(const Shape& shape, DType dtype, Device device);
/// int32 if that holds every number from `low` to `high`, else int64, which GPUs pay dearly for.
constexpr DType integers_for(std::int64_t low, std::int64_t high) {
  return low >= std::numeric_limits<std::int32_t>::min() && high <= std::numeric_limits<std::int32_t>::max()
             ? int32
             : int64;
}

/// The operands broadcast to `shape`, and are promoted to `operand_dtype`.
Tensor apply(const kernels::ElementwiseOp& op, std::span<const Operand> operands, DType operand_dtype,
             DType dtype, const Shape& shape, Device device);
Tensor cast(const Tensor& x, DType dtype);
/// The parts are real, and broadcast to `shape`.
Tensor make_complex(const Operand& real, const Operand& imaginary, DType dtype, const Shape& shape,
                    Device device);

/// A view of the memory behind `x` as elements of `dtype`, which `layout` counts in.
Tensor reinterpret(const Tensor& x, DType dtype, const Shape& shape, const Layout& layout);
/// Takes over the memory of a new, row-major result, which must not be used again.
Tensor take_as(const Tensor& result, DType dtype, const Shape& shape);

/// `source` moved by `indices` steps along `axis`. Both already have the result's shape.
Tensor gather(const Tensor& source, const Tensor& indices, GatherAxis axis);

/// Folds a term of `x`, and of `y` unless it is `Term::value`, over the last axes, down to `shape`. Each
/// result must take at least two elements.
Tensor reduce(ir::Op combine, kernels::Term term, const Tensor& x, const Tensor& y, const Shape& shape,
              DType dtype);

/// The tensors give the operands' memory and first elements.
Tensor contract(const kernels::ContractionGeometry& geometry, const Tensor& a, const Tensor& b,
                const Shape& shape);

/// The result of a routine, whose operands are given as for `contract`. None of them is empty.
Tensor run(std::shared_ptr<const kernels::Routine> routine, std::span<const Tensor> operands,
           const Shape& shape, DType dtype, Device device);
/// Rebinds `x`, which must be writable, to what a routine makes of it. The routine finds the elements of `x`
/// in its result, from the first one on and with the strides of `x`, and must have nothing to tune.
void update(Tensor& x, std::shared_ptr<const kernels::Routine> routine, std::span<const Tensor> operands);
/// Memory for a further result: a routine takes it as an operand, and writes it.
Tensor reserve(const Shape& shape, DType dtype, Device device);
/// The values that the routine behind `result` leaves in `reserved`, which must not be used again.
Tensor written_by(const Tensor& result, const Tensor& reserved);

/// A 0-d argument for a caller's function. What the function computes from it is never queued and has no
/// value: it only records its operations, for a routine to splice into its kernels.
Tensor placeholder(DType dtype, Device device);

/// Rebinds `x` to its own next value, so that recordings which use it follow.
void replace(Tensor& x, Tensor value);

/// If `x` is a view of `op(y)` that has not run yet, and can be had as `op` of a view of `y`: that view.
std::optional<Tensor> pending_argument(const Tensor& x, std::string_view op);

/// Whether some element may appear more than once in `x`.
bool repeats_elements(const Tensor& x);
/// Whether `write` may reuse the memory of `x`: Raddle owns it, `x` alone refers to it, and no element
/// repeats.
bool is_writable(const Tensor& x);
/// Rebinds `x`, which must be writable, to its values with a region replaced. `value` has the dtype of `x`.
void write(Tensor& x, const Shape& shape, const Layout& region, const Tensor& value);
/// Queues a write into the memory behind `destination`. The result only carries its faults.
Tensor write_through(const Tensor& destination, const Tensor& value);

}  // namespace raddle::fusion
