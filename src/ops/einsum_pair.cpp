#include "ops/einsum_pair.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/numbers.h"
#include "kernels/contraction/semirings.h"
#include "kernels/einsum/mode_product.h"
#include "raddle/complex.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"

namespace raddle::ops {
namespace {

using runtime::Capabilities;

/// An index, and where it lies in the two operands.
struct PairAxis {
  int index;
  std::int64_t extent;
  std::array<std::int64_t, 2> strides;
};
using PairAxes = std::vector<PairAxis>;

std::int64_t distance(std::int64_t stride) { return stride == 0 ? INT64_MAX : std::abs(stride); }

void follow_memory(PairAxes& axes, int operand) {
  std::ranges::stable_sort(axes, std::greater(),
                           [=](const PairAxis& axis) { return distance(axis.strides[operand]); });
}

PairAxes joined(std::initializer_list<const PairAxes*> lists) {
  PairAxes all;
  for (const PairAxes* list : lists) all.insert(all.end(), list->begin(), list->end());
  return all;
}

Shape shape_of(const PairAxes& axes) {
  Shape shape;
  for (const PairAxis& axis : axes) shape.push_back(axis.extent);
  return shape;
}

std::int64_t count_of(const PairAxes& axes) { return element_count(shape_of(axes)); }

kernels::Modes modes_of(const PairAxes& axes) {
  kernels::Modes modes;
  for (const PairAxis& axis : axes) modes.push_back(axis.extent, axis.strides);
  return modes;
}

Factor factor_of(Tensor tensor, const PairAxes& axes) {
  Factor factor{std::move(tensor), {}};
  for (const PairAxis& axis : axes) factor.indices.push_back(axis.index);
  return factor;
}

/// Whether the native kernels gain more than it costs to copy the operands into matrices for them.
bool repays_copies(const PairSizes& sizes, DType dtype, const Capabilities& capabilities) {
  const bool is_faster = capabilities.native == runtime::NativeTarget::hopper
                             ? !is_integer(dtype)
                             : !capabilities.is_gpu() && is_narrow_float(dtype);
  const double least = capabilities.is_gpu() ? 128 : 16;
  // Less takes no longer than the copies' launches.
  constexpr double least_gpu_work = 1 << 22;
  if (capabilities.is_gpu() && sizes.batch * sizes.m * sizes.n * sizes.k < least_gpu_work) return false;
  return is_faster && std::min({sizes.m, sizes.n, 2 * sizes.k}) * (is_complex(dtype) ? 2 : 1) >= least;
}

/// Into how many parts a long sum is cut, so that a small result keeps the device busy.
double parts_for(const PairSizes& sizes, const Capabilities& capabilities) {
  const double tiles = sizes.batch * std::ceil(sizes.m / 64) * std::ceil(sizes.n / 64);
  const double wanted =
      std::min(capabilities.compute_units * (capabilities.is_gpu() ? 4 : 2) / tiles, sizes.k / 256);
  return wanted >= 8 || (wanted >= 4 && !capabilities.is_gpu()) ? std::floor(wanted) : 1;
}

/// `out[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]`, with no more rows than columns.
class Pair {
 public:
  Pair(Factor a, Factor b, const Legs& kept, Semiring semiring)
      : factors_{std::move(a), std::move(b)},
        semiring_(semiring),
        dtype_(factors_[0].tensor.dtype()),
        capabilities_(runtime::Backend::of(factors_[0].tensor.device()).capabilities()) {
    sort_axes(kept);
    if (count_of(m_) > count_of(n_)) {
      std::swap(factors_[0], factors_[1]);
      sort_axes(kept);
    }
  }

  Factor contract(bool has_room) {
    if (k_.empty() || is_reduction()) return without_tiles();
    const auto parts = static_cast<std::int64_t>(has_room ? parts_for(sizes(), capabilities_) : 1);
    const PairAxes axes = joined({&batch_, &m_, &n_});
    if (parts > 1) return factor_of(astype(in_parts(parts), dtype_), axes);
    if (has_room && suits_matmul()) return as_matrices();
    return factor_of(in_place(dtype_), axes);
  }

 private:
  void sort_axes(const Legs& kept) {
    batch_ = m_ = n_ = k_ = {};
    for (const int operand : {0, 1}) {
      const Factor& own = factors_[operand];
      const Factor& other = factors_[1 - operand];
      for (int axis = 0; axis < own.tensor.ndim(); ++axis) {
        PairAxis found = {own.indices[axis], own.tensor.shape()[axis], {}};
        found.strides[operand] = own.tensor.strides()[axis];
        const auto twin = std::ranges::find(other.indices, found.index) - other.indices.begin();
        if (twin == other.tensor.ndim()) {
          (operand == 0 ? m_ : n_).push_back(found);
        } else if (operand == 0) {
          found.strides[1] = other.tensor.strides()[twin];
          (std::ranges::binary_search(kept, found.index) ? batch_ : k_).push_back(found);
        }
      }
    }
    follow_memory(m_, 0);
    for (PairAxes* axes : {&batch_, &n_, &k_}) follow_memory(*axes, 1);
  }

  PairSizes sizes() const {
    const auto count = [](const PairAxes& axes) { return static_cast<double>(count_of(axes)); };
    return {count(batch_), count(m_), count(n_), count(k_)};
  }

  const PairAxes& outer(int operand) const { return operand == 0 ? m_ : n_; }

  bool runs_along_k(int operand) const {
    const auto nearest = [=](const PairAxes& axes) {
      std::int64_t least = INT64_MAX;
      for (const PairAxis& axis : axes) least = std::min(least, distance(axis.strides[operand]));
      return least;
    };
    return nearest(k_) <= nearest(outer(operand));
  }

  Tensor viewed(int operand, const PairAxes& axes) const {
    Strides strides;
    for (const PairAxis& axis : axes) strides.push_back(axis.strides[operand]);
    const Tensor& x = factors_[operand].tensor;
    return fusion::view(x, shape_of(axes), strides, fusion::offset_of(x));
  }

  Tensor values(int operand, const PairAxes& axes) const {
    return factors_[operand].is_conjugated ? conj(viewed(operand, axes)) : viewed(operand, axes);
  }

  /// Tiles would be mostly empty.
  bool is_reduction() const {
    const PairSizes size = sizes();
    return size.n == 1 || (size.k >= 64 && (size.m * size.n <= 16 || (size.m == 1 && runs_along_k(1))));
  }

  Factor without_tiles() const {
    PairAxes axes = joined({&m_, &batch_, &n_});
    follow_memory(axes, 1);
    const PairAxes space = joined({&axes, &k_});
    const Tensor a = values(0, space);
    const Tensor b = values(1, space);
    if (k_.empty()) return factor_of(multiply_in(semiring_, a, b), axes);
    const ir::Op sum = kernels::sum_in(semiring_);
    return factor_of(kernels::multiplies_by_adding(semiring_)
                         ? fusion::reduce(sum, kernels::Term::value, a + b, {}, shape_of(axes), dtype_)
                         : fusion::reduce(sum, kernels::Term::product, a, b, shape_of(axes), dtype_),
                     axes);
  }

  Tensor in_place(DType result) const {
    const std::array operands = {factors_[0].tensor, factors_[1].tensor};
    kernels::ModeGeometry geometry = {dtype_,       modes_of(batch_),
                                      modes_of(m_), modes_of(n_),
                                      modes_of(k_), {factors_[0].is_conjugated, factors_[1].is_conjugated},
                                      semiring_};
    return fusion::run(std::make_shared<kernels::ModeProduct>(std::move(geometry)), operands,
                       shape_of(joined({&batch_, &m_, &n_})), result, operands[0].device());
  }

  /// The outermost part of k becomes a batch, which is then summed. The result is in the accumulator's dtype.
  Tensor in_parts(std::int64_t wanted) const {
    const DType wide = accumulator_of(dtype_);
    Pair even = *this;
    std::optional<Pair> remainder;
    PairAxes parts;
    while (wanted > 1 && !remainder) {
      PairAxis& axis = even.k_.front();
      const std::int64_t count = std::min(wanted, axis.extent);
      const std::int64_t length = axis.extent / count;
      parts.push_back({axis.index, count, {axis.strides[0] * length, axis.strides[1] * length}});
      if (length > 1 && parts.size() == 1 && axis.extent % count != 0)
        remainder.emplace(from(count * length));
      // Only the first axis may leave a remainder, so a later one takes a count that divides it.
      if (!remainder && axis.extent % count != 0) {
        parts.pop_back();
        --wanted;
        continue;
      }
      axis.extent = length;
      wanted = length > 1 ? 1 : wanted / count;
      if (length == 1) even.k_.erase(even.k_.begin());
    }
    const PairAxes axes = joined({&batch_, &m_, &n_});
    even.batch_ = joined({&parts, &batch_});
    const Tensor partials = reshape(even.in_place(wide), {count_of(parts), count_of(axes)});
    const Tensor total = fusion::reduce(kernels::sum_in(semiring_), kernels::Term::value,
                                        matrix_transpose(partials), {}, shape_of(axes), wide);
    return remainder ? add_in(semiring_, total, remainder->in_place(wide)) : total;
  }

  /// The terms from this place along the outermost axis of k.
  Pair from(std::int64_t first) const {
    Pair rest = *this;
    rest.k_.front().extent -= first;
    for (const int operand : {0, 1}) {
      Tensor& x = rest.factors_[operand].tensor;
      x = fusion::view(x, {}, {}, fusion::offset_of(x) + first * k_.front().strides[operand]);
    }
    return rest;
  }

  bool is_matrix(int operand) const {
    const kernels::Modes lines = modes_of(outer(operand));
    const kernels::Modes k = modes_of(k_);
    return lines.count() == 1 && k.count() == 1 && modes_of(batch_).count() <= 1 &&
           (lines.strides[operand][0] == 1 || k.strides[operand][0] == 1);
  }

  bool suits_matmul() const {
    if (semiring_ != Semiring::plus_times) return false;
    const PairSizes size = sizes();
    if (repays_copies(size, dtype_, capabilities_)) return true;
    // With few rows and little depth, it only waits for memory.
    return is_floating(dtype_) && is_matrix(0) && is_matrix(1) && std::max(size.m, size.k) > 32 &&
           (size.batch == 1 || capabilities_.native != runtime::NativeTarget::hopper);
  }

  /// `[batch, outer, k]`. A copy keeps the innermost axis, so it fuses into the step that made the operand.
  Tensor matrix(int operand) const {
    const bool along_k = runs_along_k(operand);
    const PairAxes& lines = along_k ? outer(operand) : k_;
    const PairAxes& along = along_k ? k_ : outer(operand);
    Tensor x = reshape(values(operand, joined({&batch_, &lines, &along})),
                       {count_of(batch_), count_of(lines), count_of(along)});
    if (x.strides().back() != 1) x = contiguous(x);
    return along_k ? x : matrix_transpose(x);
  }

  Factor as_matrices() const {
    // A complex product leaves its left operand in place if that runs along k.
    const int left = is_complex(dtype_) && runs_along_k(1) ? 1 : 0;
    const PairAxes axes = joined({&batch_, &outer(left), &outer(1 - left)});
    const Tensor a = matrix(left);
    return factor_of(reshape(matmul(a, matrix_transpose(matrix(1 - left))), shape_of(axes)), axes);
  }

  std::array<Factor, 2> factors_;
  Semiring semiring_;
  DType dtype_;
  const Capabilities& capabilities_;
  PairAxes batch_;
  PairAxes m_;
  PairAxes n_;
  PairAxes k_;
};

}  // namespace

Tensor Factor::along(const std::vector<int>& axes, const Shape& shape) const {
  Strides strides;
  for (const int index : axes) {
    const auto axis = std::ranges::find(indices, index) - indices.begin();
    strides.push_back(axis < tensor.ndim() ? tensor.strides()[axis] : 0);
  }
  return fusion::view(tensor, shape, strides, fusion::offset_of(tensor));
}

double pair_workspace(PairSizes sizes, DType dtype, Device device) {
  const Capabilities& capabilities = runtime::Backend::of(device).capabilities();
  const double result = sizes.batch * sizes.m * sizes.n;
  if (const double parts = parts_for(sizes, capabilities); parts > 1)
    return (parts + 2) * result * size_of(accumulator_of(dtype)) / size_of(dtype);
  if (!repays_copies(sizes, dtype, capabilities)) return 0;
  const double small = sizes.batch * sizes.k * std::min(sizes.m, sizes.n);
  const double large = sizes.batch * sizes.k * std::max(sizes.m, sizes.n);
  // One operand of a complex product is doubled, or else the result.
  const double copies = small + large + (is_complex(dtype) ? 2 * std::min(large, small + result) : 0);
  const auto is_aligned = [&](double size) { return std::fmod(size * size_of(dtype), 16) == 0; };
  // Rows that are not aligned are copied once more, and padded.
  return is_aligned(sizes.m) && is_aligned(sizes.n) && is_aligned(sizes.k) ? copies : 3 * copies;
}

Factor contract_pair(Factor a, Factor b, const Legs& kept, Semiring semiring, bool has_room) {
  return Pair(std::move(a), std::move(b), kept, semiring).contract(has_room);
}

Factor sum_alone(Factor x, const Legs& kept, Semiring semiring) {
  std::array<PairAxes, 2> parts;
  auto& [axes, summed] = parts;
  for (int axis = 0; axis < x.tensor.ndim(); ++axis) {
    (std::ranges::binary_search(kept, x.indices[axis]) ? axes : summed)
        .push_back({x.indices[axis], x.tensor.shape()[axis], {x.tensor.strides()[axis], 0}});
  }
  if (summed.empty()) return x;
  for (PairAxes& part : parts) follow_memory(part, 0);
  const PairAxes space = joined({&axes, &summed});
  Factor total = factor_of(fusion::reduce(kernels::sum_in(semiring), kernels::Term::value,
                                          x.along(factor_of({}, space).indices, shape_of(space)), {},
                                          shape_of(axes), x.tensor.dtype()),
                           axes);
  total.is_conjugated = x.is_conjugated;
  return total;
}

Tensor add_in(Semiring semiring, const Operand& a, const Operand& b) {
  return semiring == Semiring::plus_times ? a + b
         : semiring == Semiring::min_plus ? minimum(a, b)
                                          : maximum(a, b);
}

Tensor multiply_in(Semiring semiring, const Operand& a, const Operand& b) {
  return kernels::multiplies_by_adding(semiring) ? a + b : a * b;
}

}  // namespace raddle::ops
