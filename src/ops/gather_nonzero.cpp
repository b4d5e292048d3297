// Results whose sizes depend on the values.

#include <array>
#include <optional>
#include <vector>

#include "core/arithmetic.h"
#include "kernels/gather/compact.h"
#include "ops/gather.h"
#include "ops/pointwise.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/scan.h"
#include "raddle/sort.h"

namespace raddle {
namespace {

using ops::OperationScope;

Tensor flattened(const Tensor& x) { return reshape(x, {x.size()}); }

Tensor stable_order(const Tensor& flat) {
  if (!is_complex(flat.dtype())) return argsort(flat);
  const Tensor by_imaginary = argsort(imag(flat));
  return take(by_imaginary, argsort(take(real(flat), by_imaginary)));
}

/// The runs of equal values in the sorted elements of a tensor.
class Runs {
 public:
  Runs(const Tensor& x, bool needs_order) : shape_(x.shape()), sorted_(flattened(x)) {
    if (needs_order || is_complex(x.dtype())) order_ = stable_order(sorted_);
    sorted_ = order_.defined() ? take(sorted_, order_) : sort(sorted_);
    is_start_ = x.size() == 0 ? zeros({0}, bool_, x.device())
                              : concat({ones({1}, bool_, x.device()),
                                        slice(sorted_, {Slice{1}}) != slice(sorted_, {Slice{0, -1}})});
    starts_ = ops::true_positions(is_start_);
  }

  Tensor values() const { return take(sorted_, starts_); }
  Tensor indices() const { return take(order_, starts_); }
  Tensor counts() const {
    if (starts_.size() == 0) return starts_;
    return concat({slice(starts_, {Slice{1}}), full({1}, sorted_.size(), int64, sorted_.device())}) - starts_;
  }
  Tensor inverse_indices() const {
    Tensor inverse = empty_like(order_);
    scatter_into(inverse, order_, cumulative_sum(is_start_) - 1, 0, {}, {.unique_indices = true});
    return reshape(inverse, shape_);
  }

 private:
  Shape shape_;
  Tensor sorted_;
  Tensor order_;
  Tensor is_start_;
  Tensor starts_;
};

/// A mask that is not empty, with the running count of its tiles' true entries.
struct CountedMask {
  explicit CountedMask(const Tensor& x) : mask(contiguous(x.dtype() == bool_ ? x : astype(x, bool_))) {
    const Shape tiles = {ceil_div(x.size(), kernels::mask_tile)};
    const Tensor counts =
        fusion::run(kernels::count_true(x.size()), std::array{mask}, tiles, int32, x.device());
    ends = cumulative_sum(counts, 0, {.dtype = fusion::integers_for(0, x.size())});
    total = slice(ends, {-1}).item<std::int64_t>();
  }

  Tensor positions() const { return list(std::array{mask, ends}, int64); }
  Tensor elements_of(const Tensor& x) const { return list(std::array{mask, ends, x}, x.dtype()); }
  Tensor list(std::span<const Tensor> operands, DType dtype) const {
    return fusion::run(kernels::list_true(mask.size()), operands, {total}, dtype, mask.device());
  }

  Tensor mask;
  Tensor ends;
  std::int64_t total = 0;
};

}  // namespace

Tensor ops::true_positions(const Tensor& x) {
  return x.size() == 0 ? fusion::allocate({0}, int64, x.device()) : CountedMask(x).positions();
}

Tensor ops::true_elements(const Tensor& x, const Tensor& mask) {
  return x.size() == 0 ? flattened(x) : CountedMask(mask).elements_of(x);
}

std::vector<Tensor> ops::unravel(Tensor positions, const Shape& shape) {
  std::vector<Tensor> coordinates(shape.size());
  for (int axis = shape.size() - 1; axis > 0; --axis) {
    const Tensor rest = floor_divide(positions, shape[axis]);
    coordinates[axis] = positions - rest * shape[axis];
    positions = rest;
  }
  coordinates[0] = positions;
  return coordinates;
}

std::vector<Tensor> nonzero(const Tensor& x) {
  const OperationScope scope("nonzero");
  if (x.ndim() == 0) fail<ValueError>("nonzero: a tensor of shape [] has no coordinates. Reshape it to [1].");
  return ops::unravel(ops::true_positions(x), x.shape());
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const OperationScope scope("masked_select");
  if (mask.dtype() != bool_) fail<TypeError>("masked_select: the mask must be bool, not {}.", mask.dtype());
  const std::optional<Shape> shape = try_broadcast(x.shape(), mask.shape());
  if (!shape) fail<ValueError>("masked_select: shapes {} and {} do not broadcast.", x.shape(), mask.shape());
  return index(broadcast_to(x, *shape), {broadcast_to(mask, *shape)});
}

Tensor unique_values(const Tensor& x) {
  const OperationScope scope("unique_values");
  return Runs(x, false).values();
}

Unique unique_counts(const Tensor& x) {
  const OperationScope scope("unique_counts");
  const Runs runs(x, false);
  return {.values = runs.values(), .counts = runs.counts()};
}

Unique unique_inverse(const Tensor& x) {
  const OperationScope scope("unique_inverse");
  const Runs runs(x, true);
  return {.values = runs.values(), .inverse_indices = runs.inverse_indices()};
}

Unique unique_all(const Tensor& x) {
  const OperationScope scope("unique_all");
  const Runs runs(x, true);
  return {runs.values(), runs.indices(), runs.inverse_indices(), runs.counts()};
}

}  // namespace raddle
