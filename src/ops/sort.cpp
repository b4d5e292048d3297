#include "raddle/sort.h"

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/sort/sort.h"
#include "ops/pointwise.h"
#include "ops/sort_rows.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using ops::OperationScope;

/// `x` as `dtype`, in a form whose bits make keys. Any non-zero byte is a true bool.
Tensor comparable(const Tensor& x, DType dtype) {
  if (is_complex(dtype)) {
    fail<TypeError>("{}: is not defined for {}, which has no order. Take real, imag or abs first.",
                    OperationScope::name(), dtype);
  }
  if (dtype == bool_) dtype = uint8;
  return x.dtype() == dtype ? x : astype(x, dtype);
}

/// A 0-d tensor has one axis to sort.
int sorted_axis(const Tensor& x, int axis) {
  return normalize_axis(OperationScope::name(), axis, std::max(x.ndim(), 1));
}

enum class Wanted : std::uint8_t { elements, positions };

Tensor sort_axis(const Tensor& x, int axis, Wanted wanted, bool descending,
                 std::optional<std::int64_t> kept = {}) {
  axis = sorted_axis(x, axis);
  if (x.ndim() == 0) return reshape(sort_axis(reshape(x, {1}), 0, wanted, descending), {});
  const Tensor rows = comparable(moveaxis(x, axis, -1), x.dtype());
  const DType dtype = wanted == Wanted::positions ? int64 : x.dtype();
  Shape shape = x.shape();
  shape[axis] = kept.value_or(shape[axis]);
  if (element_count(shape) == 0) return fusion::allocate(shape, dtype, x.device());
  const kernels::Ordering ordering{.dtype = rows.dtype(),
                                   .descending = descending,
                                   .tracks_positions = wanted == Wanted::positions,
                                   .bits = 8 * size_of(rows.dtype())};
  const Tensor result = moveaxis(ops::sort_rows(rows, ordering, shape[axis]), -1, axis);
  return result.dtype() == dtype ? contiguous(result) : astype(result, dtype);
}

}  // namespace

Tensor sort(const Tensor& x, int axis, SortOptions options) {
  const OperationScope scope("sort");
  return sort_axis(x, axis, Wanted::elements, options.descending);
}

Tensor argsort(const Tensor& x, int axis, SortOptions options) {
  const OperationScope scope("argsort");
  return sort_axis(x, axis, Wanted::positions, options.descending);
}

TopK top_k(const Tensor& x, std::int64_t k, int axis, TopKOptions options) {
  const OperationScope scope("top_k");
  axis = normalize_axis("top_k", axis, x.ndim());
  if (k < 0 || k > x.shape()[axis])
    fail<ValueError>("top_k: k must be from 0 to the size of axis {} of shape {}, not {}.", axis, x.shape(),
                     k);
  const Tensor indices = sort_axis(x, axis, Wanted::positions, options.largest, k);
  return {take_along_axis(x, indices, axis), indices};
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options) {
  const OperationScope scope("searchsorted");
  const Shape& shape = sorted.shape();
  const bool rows_match = sorted.ndim() > 1 && values.ndim() == sorted.ndim() &&
                          std::equal(shape.begin(), shape.end() - 1, values.shape().begin());
  if (sorted.ndim() != 1 && !rows_match) {
    fail<ValueError>(
        "searchsorted: the sorted shape {} must have one axis, or differ from the values' {} only in its "
        "last.",
        shape, values.shape());
  }
  if (options.sorter.defined() && options.sorter.shape() != shape)
    fail<ValueError>("searchsorted: the sorter's shape {} must be {}.", options.sorter.shape(), shape);
  const DType dtype = result_type(sorted.dtype(), values.dtype());
  const Tensor ordered = options.sorter.defined() ? take_along_axis(sorted, options.sorter) : sorted;
  const std::array operands = {contiguous(comparable(ordered, dtype)), contiguous(comparable(values, dtype))};
  if (sorted.size() == 0 || values.size() == 0) return ops::fill(0, values.shape(), int64, values.device());
  const std::int64_t rows = sorted.size() / shape.back();
  return fusion::run(
      kernels::search_sorted(operands[0].dtype(), rows, shape.back(), values.size() / rows, options.right),
      operands, values.shape(), int64, values.device());
}

}  // namespace raddle
