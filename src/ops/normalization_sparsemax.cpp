#include <array>

#include "kernels/normalization/sparsemax.h"
#include "ops/layer_arguments.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/normalization.h"

namespace raddle::nn {

Tensor sparsemax(const Tensor& x, int axis) {
  const ops::OperationScope scope("sparsemax");
  ops::require_real(x);
  const DType dtype = ops::floating_dtype(x.dtype());
  axis = normalize_axis(ops::OperationScope::name(), axis, x.ndim());
  const Tensor moved = moveaxis(x, axis, -1);
  if (x.size() == 0) return astype(x, dtype);
  const Tensor rows = contiguous(x.dtype() == dtype ? moved : astype(moved, dtype));
  const auto routine = kernels::sparsemax_routine(x.size() / rows.shape(-1), rows.shape(-1));
  return moveaxis(fusion::run(routine, std::array{rows}, rows.shape(), dtype, x.device()), -1, axis);
}

}  // namespace raddle::nn
