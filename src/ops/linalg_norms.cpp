#include <cmath>
#include <limits>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/linalg.h"
#include "raddle/reduction.h"

namespace raddle::linalg {
namespace {

using ops::OperationScope;

constexpr double infinity = std::numeric_limits<double>::infinity();

DType norm_dtype(const Tensor& x) { return ops::floating_dtype(real_dtype_of(x.dtype())); }

/// Real values with the magnitudes of `x`, in the dtype that they are summed in.
Tensor real_values(const Tensor& x) { return is_complex(x.dtype()) ? abs(x) : ops::widened(x); }

/// Sums squares at three scales and takes the one that stayed in range. Scaling by the largest magnitude
/// would take a second pass.
Tensor euclidean_norm(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const Tensor values = real_values(x);
  const Tensor plain = sum(square(values), axes, options);
  // Their squares are always in float32's range.
  if (size_of(x.dtype()) <= 2 && x.dtype() != bfloat16) return sqrt(plain);
  const bool is_single = values.dtype() == float32;
  const double scale = is_single ? 0x1p90 : 0x1p600;
  const Tensor shrunk = sum(square(values * (1 / scale)), axes, options);
  const Tensor grown = sum(square(values * scale), axes, options);
  const Tensor is_tiny = plain < (is_single ? 0x1p-80 : 0x1p-800);
  return where(isinf(plain), sqrt(shrunk) * scale, where(is_tiny, sqrt(grown) * (1 / scale), sqrt(plain)));
}

/// The largest or the least of magnitudes, of which there may be none.
Tensor extreme(const Tensor& magnitudes, bool is_largest, const Axes& axes, ReduceOptions options) {
  if (magnitudes.size() == 0) return sum(magnitudes, axes, options) + (is_largest ? 0 : infinity);
  return is_largest ? max(magnitudes, axes, options) : min(magnitudes, axes, options);
}

Tensor wide_vector_norm(const Tensor& x, const Axes& axes, double ord, ReduceOptions options) {
  if (ord == 2) return euclidean_norm(x, axes, options);
  if (ord == 0) return sum(astype(x, bool_), axes, options);
  const Tensor magnitudes = abs(real_values(x));
  if (ord == 1) return sum(magnitudes, axes, options);
  if (std::isinf(ord)) return extreme(magnitudes, ord > 0, axes, options);
  // The term that dominates becomes 1.
  const Tensor peak = extreme(magnitudes, ord > 0, axes, keep_dims);
  const Tensor scale = where((peak > 0) & (peak < infinity), peak, 1);
  const Tensor total = sum(pow(magnitudes / scale, ord), axes, options);
  return pow(total, 1 / ord) * reshape(scale, total.shape());
}

}  // namespace

Tensor vector_norm(const Tensor& x, const Axes& axes, VectorNormOptions options) {
  const OperationScope scope("vector_norm");
  if (std::isnan(options.ord)) fail<ValueError>("vector_norm: the order must not be NaN.");
  return astype(wide_vector_norm(x, axes, options.ord, {.keepdims = options.keepdims}), norm_dtype(x));
}

Tensor matrix_norm(const Tensor& x, MatrixNormOptions options) {
  const OperationScope scope("matrix_norm");
  if (x.ndim() < 2) fail<ValueError>("matrix_norm: needs at least two axes, but the shape is {}.", x.shape());
  if (options.nuclear && options.ord) fail<ValueError>("matrix_norm: the nuclear norm takes no order.");
  if (options.nuclear || std::abs(options.ord.value_or(0)) == 2) {
    const Tensor values = expand_dims(svdvals(astype(x, accumulator_of(x.dtype()))), -1);
    const ReduceOptions reduce = {.keepdims = options.keepdims};
    return astype(
        options.nuclear ? sum(values, {-2, -1}, reduce) : extreme(values, *options.ord > 0, {-2, -1}, reduce),
        norm_dtype(x));
  }
  if (!options.ord) return vector_norm(x, {-2, -1}, {.keepdims = options.keepdims});
  const double ord = *options.ord;
  if (std::abs(ord) != 1 && !std::isinf(ord)) {
    fail<ValueError>(
        "matrix_norm: the order {} is not supported. Use the Frobenius or nuclear norm, 1, -1, 2, -2, inf or "
        "-inf.",
        ord);
  }
  const Tensor lines = wide_vector_norm(x, std::isinf(ord) ? -1 : -2, 1, keep_dims);
  return astype(extreme(lines, ord > 0, {-2, -1}, {.keepdims = options.keepdims}), norm_dtype(x));
}

}  // namespace raddle::linalg
