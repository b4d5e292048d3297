#include "raddle/scan.h"

#include <array>

#include "kernels/scan/scan.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using kernels::ScanKind;
using ops::OperationScope;

/// Whether there are too few columns to keep a device busy, or to fill its vectors.
bool is_better_transposed(const kernels::ScanGeometry& at) {
  return at.inner > 1 && ((at.inner < 8 && at.length > 64) || (at.outer * at.inner < 64 && at.length > 4096));
}

Tensor scan_axis(ScanKind kind, const Tensor& x, int axis, DType dtype, bool includes_initial) {
  Shape shape = x.shape();
  shape[axis] += includes_initial ? 1 : 0;
  if (x.size() == 0) return ops::fill(kind == ScanKind::product ? 1 : 0, shape, dtype, x.device());
  kernels::ScanGeometry geometry{
      .kind = kind, .length = x.shape()[axis], .includes_initial = includes_initial};
  for (int other = 0; other < axis; ++other) geometry.outer *= shape[other];
  geometry.inner = x.size() / geometry.outer / geometry.length;
  if (is_better_transposed(geometry)) {
    const Tensor rows = scan_axis(kind, moveaxis(x, axis, -1), x.ndim() - 1, dtype, includes_initial);
    return contiguous(moveaxis(rows, -1, axis));
  }
  return fusion::run(scan_routine(geometry), std::array{contiguous(x)}, shape, dtype, x.device());
}

Tensor scan(ScanKind kind, const Tensor& x, std::optional<int> axis, DType dtype,
            bool includes_initial = false) {
  const char* name = OperationScope::name();
  if (!axis && x.ndim() > 1) fail<ValueError>("{}: shape {} has several axes. Choose one.", name, x.shape());
  if (is_complex(x.dtype()) && (!is_complex(dtype) || (kind != ScanKind::sum && kind != ScanKind::product)))
    fail<TypeError>("{}: does not turn {} into {}. Take real, imag or abs first.", name, x.dtype(),
                    real_dtype_of(dtype));
  const Tensor source = x.ndim() == 0 ? reshape(x, {1}) : x;
  return scan_axis(kind, source, normalize_axis(name, axis.value_or(0), source.ndim()), dtype,
                   includes_initial);
}

Tensor accumulate(const char* name, ScanKind kind, const Tensor& x, std::optional<int> axis,
                  CumulativeOptions options) {
  const OperationScope scope(name);
  const DType whole = kind_of(x.dtype()) == DTypeKind::unsigned_integer ? uint64 : int64;
  const DType dtype =
      options.dtype.value_or(is_floating(x.dtype()) || is_complex(x.dtype()) ? x.dtype() : whole);
  if (dtype == bool_) fail<TypeError>("{}: is not defined for bool results. Use an integer dtype.", name);
  return scan(kind, x, axis, dtype, options.include_initial);
}

}  // namespace

Tensor cumulative_sum(const Tensor& x, std::optional<int> axis, CumulativeOptions options) {
  return accumulate("cumulative_sum", ScanKind::sum, x, axis, options);
}

Tensor cumulative_prod(const Tensor& x, std::optional<int> axis, CumulativeOptions options) {
  return accumulate("cumulative_prod", ScanKind::product, x, axis, options);
}

Tensor cumulative_max(const Tensor& x, std::optional<int> axis) {
  const OperationScope scope("cumulative_max");
  return scan(ScanKind::maximum, x, axis, x.dtype());
}

Tensor cumulative_min(const Tensor& x, std::optional<int> axis) {
  const OperationScope scope("cumulative_min");
  return scan(ScanKind::minimum, x, axis, x.dtype());
}

Tensor logcumsumexp(const Tensor& x, std::optional<int> axis) {
  const OperationScope scope("logcumsumexp");
  return scan(ScanKind::log_sum_exp, x, axis, ops::floating_dtype(x.dtype()));
}

}  // namespace raddle
