#pragma once

#include <cstdint>
#include <optional>

#include "raddle/manipulation.h"
#include "raddle/matmul.h"
#include "raddle/tensor.h"

namespace raddle {

/// Sums products over the last `axes` axes of `a` and the first of `b`.
RADDLE_API Tensor tensordot(const Tensor& a, const Tensor& b, int axes = 2);
/// The same over these pairs of axes. The result has the other axes of `a`, then those of `b`.
RADDLE_API Tensor tensordot(const Tensor& a, const Tensor& b, const Shape& a_axes, const Shape& b_axes);

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
RADDLE_API Tensor vecdot(const Tensor& a, const Tensor& b, int axis = -1);

/// A matrix is the last two axes, and any others are a batch.
namespace linalg {

using raddle::matmul;
using raddle::matrix_transpose;
using raddle::tensordot;
using raddle::vecdot;

/// The cross product along an axis of size 3 in each. The other axes broadcast.
RADDLE_API Tensor cross(const Tensor& a, const Tensor& b, int axis = -1);
/// The product of each element of the vector `a` with each of the vector `b`.
RADDLE_API Tensor outer(const Tensor& a, const Tensor& b);
/// A view of the diagonal, above the main one if `offset` is positive.
RADDLE_API Tensor diagonal(const Tensor& x, std::int64_t offset = 0);

struct TraceOptions {
  std::int64_t offset = 0;
  std::optional<DType> dtype = {};  ///< What the elements are cast to. By default as for `sum`.
};
RADDLE_API Tensor trace(const Tensor& x, TraceOptions options = {});

/// `n` must not be negative.
RADDLE_API Tensor matrix_power(const Tensor& x, std::int64_t n);

// A norm overflows or underflows only if its result does. It is real, and float32 for integers.

struct VectorNormOptions {
  double ord =
      2;  ///< 0 counts what is not zero, and the infinities take the largest and the least magnitude.
  bool keepdims = false;
};
RADDLE_API Tensor vector_norm(const Tensor& x, const Axes& axes = {}, VectorNormOptions options = {});

struct MatrixNormOptions {
  /// 1 and -1 take the largest and the least sum of a column's magnitudes, and the infinities of a row's.
  /// By default, the Frobenius norm.
  std::optional<double> ord = {};
  bool keepdims = false;
};
RADDLE_API Tensor matrix_norm(const Tensor& x, MatrixNormOptions options = {});

}  // namespace linalg
}  // namespace raddle
