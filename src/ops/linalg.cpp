#include "raddle/linalg.h"

#include <algorithm>
#include <vector>

#include "ops/pointwise.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/reduction.h"

namespace raddle {
namespace {

using ops::OperationScope;

/// One side of a `tensordot` as a matrix, with the summed axes along its rows.
struct Factor {
  Factor(const Tensor& x, const Shape& axes) {
    const std::uint64_t mask = axis_mask("tensordot", Axes(axes), x.ndim());
    Shape order;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (has_axis(mask, axis)) continue;
      order.push_back(axis);
      kept.push_back(x.shape()[axis]);
    }
    for (const std::int64_t axis : axes) {
      order.push_back(axis);
      summed.push_back(x.shape(static_cast<int>(axis)));
    }
    matrix = reshape(permute_dims(x, order), {element_count(kept), element_count(summed)});
  }

  Shape kept;
  Shape summed;
  Tensor matrix;
};

/// Two operands with `axis` last.
struct Vectors {
  Vectors(const Tensor& a, const Tensor& b, int axis) : dtype(result_type(a.dtype(), b.dtype())) {
    const char* name = OperationScope::name();
    if (dtype == bool_)
      fail<TypeError>("{}: is not defined for bool. Cast to a number dtype with astype.", name);
    left = moveaxis(a, axis, -1);
    right = moveaxis(b, axis, -1);
    const std::optional<Shape> both = try_broadcast(left.shape(), right.shape());
    if (left.shape(-1) != right.shape(-1) || !both) {
      fail<ValueError>("{}: shapes {} and {} must be equal along axis {}, and broadcast along the others.",
                       name, a.shape(), b.shape(), axis);
    }
    shape = *both;
  }

  /// `x` in the dtype that products are summed in.
  Tensor wide(const Tensor& x) const {
    return x.dtype() == accumulator_of(dtype) ? x : astype(x, accumulator_of(dtype));
  }

  DType dtype;
  Tensor left;
  Tensor right;
  Shape shape;
};

}  // namespace

Tensor tensordot(const Tensor& a, const Tensor& b, int axes) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    fail<ValueError>("tensordot: shapes {} and {} cannot be summed over {} axes.", a.shape(), b.shape(),
                     axes);
  }
  Shape last;
  Shape first;
  for (int axis = 0; axis < axes; ++axis) {
    last.push_back(axis - axes);
    first.push_back(axis);
  }
  return tensordot(a, b, last, first);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Shape& a_axes, const Shape& b_axes) {
  const OperationScope scope("tensordot");
  const Factor left(a, a_axes);
  const Factor right(b, b_axes);
  if (left.summed != right.summed) {
    fail<ValueError>("tensordot: axes {} of shape {} and axes {} of shape {} must have the same sizes.",
                     a_axes, a.shape(), b_axes, b.shape());
  }
  Shape shape = left.kept;
  for (const std::int64_t size : right.kept) shape.push_back(size);
  return reshape(matmul(left.matrix, matrix_transpose(right.matrix)), shape);
}

Tensor vecdot(const Tensor& a, const Tensor& b, int axis) {
  const OperationScope scope("vecdot");
  const Vectors pair(a, b, axis);
  const Tensor left = pair.wide(pair.left);
  return astype(sum((is_complex(pair.dtype) ? conj(left) : left) * pair.wide(pair.right), -1), pair.dtype);
}

Tensor linalg::cross(const Tensor& a, const Tensor& b, int axis) {
  const OperationScope scope("cross");
  const Vectors pair(a, b, axis);
  if (pair.shape.back() != 3)
    fail<ValueError>("cross: axis {} of shapes {} and {} must have size 3.", axis, a.shape(), b.shape());
  // Every element picks from all three components of its row, so that the product is one kernel. A cast
  // before the broadcast would take a kernel of its own.
  const auto components = [&](const Tensor& x) {
    std::vector<Tensor> parts = split(broadcast_to(x, pair.shape), 3, -1);
    for (Tensor& part : parts) part = pair.wide(broadcast_to(part, pair.shape));
    return parts;
  };
  const std::vector<Tensor> u = components(pair.left);
  const std::vector<Tensor> v = components(pair.right);
  const auto area = [&](int i, int j) { return u[i] * v[j] - u[j] * v[i]; };
  const Tensor position = fusion::positions({3}, int32, a.device());
  const Tensor product = where(position == 0, area(1, 2), where(position == 1, area(2, 0), area(0, 1)));
  return moveaxis(astype(product, pair.dtype), -1, axis);
}

Tensor linalg::outer(const Tensor& a, const Tensor& b) {
  const OperationScope scope("outer");
  if (a.ndim() != 1 || b.ndim() != 1)
    fail<ValueError>("outer: needs two vectors, not shapes {} and {}. Reshape them.", a.shape(), b.shape());
  return expand_dims(a, 1) * b;
}

Tensor linalg::diagonal(const Tensor& x, std::int64_t offset) { return raddle::diagonal(x, offset, -2, -1); }

Tensor linalg::trace(const Tensor& x, TraceOptions options) {
  const OperationScope scope("trace");
  const Tensor elements = linalg::diagonal(x, options.offset);
  return options.dtype ? astype(sum(astype(elements, *options.dtype), -1), *options.dtype)
                       : sum(elements, -1);
}

Tensor linalg::matrix_power(const Tensor& x, std::int64_t n) {
  const OperationScope scope("matrix_power");
  if (x.ndim() < 2 || x.shape(-1) != x.shape(-2))
    fail<ValueError>("matrix_power: needs square matrices, not the shape {}.", x.shape());
  if (n < 0) {
    const Tensor inverse = inv(x);
    // The lowest integer has no negative.
    return n == -1 ? inverse : matmul(matrix_power(inverse, -(n + 1)), inverse);
  }
  if (n == 0) return broadcast_to(eye(x.shape(-1), x.shape(-1), 0, x.dtype(), x.device()), x.shape());
  if (n == 1) return astype(x, x.dtype());
  const Tensor root = matrix_power(x, n / 2);
  const Tensor even = matmul(root, root);
  return n % 2 == 0 ? even : matmul(even, x);
}

}  // namespace raddle
