#include <algorithm>
#include <limits>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/manipulation/join.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using ops::OperationScope;

/// Writes parts side by side into a row-major result. A pending part is computed straight into its place. On
/// a GPU, parts that are in memory already share launches.
class Joiner {
 public:
  Joiner(Tensor& result, int axis)
      : result_(result),
        capabilities_(runtime::Backend::of(result.device()).capabilities()),
        width_(result.shape()[axis] * result.strides()[axis]),
        rows_(result.size() / width_) {}

  void add(const Tensor& part) {
    if (part.size() == 0) return;
    const std::int64_t width = part.size() / rows_;
    const std::int64_t column = std::exchange(next_column_, next_column_ + width);
    const std::optional<std::int64_t> pitch = pitch_to_share(part, width);
    if (!pitch) return write(part, column);
    waiting_.push_back(part);
    places_.push_back({width, *pitch, column});
    if (std::ssize(waiting_) == std::min(most_parts, capabilities_.max_bindings - 1)) flush();
  }

  void flush() {
    if (waiting_.size() == 1) write(waiting_[0], places_[0].column);
    if (waiting_.size() > 1)
      fusion::update(result_, std::make_shared<kernels::Join>(rows_, width_, places_), waiting_);
    waiting_.clear();
    places_.clear();
  }

 private:
  static constexpr int most_parts = 16;

  /// Empty unless the part is ready, takes one binding, and has rows of consecutive elements.
  std::optional<std::int64_t> pitch_to_share(const Tensor& part, std::int64_t width) const {
    const fusion::Node& node = fusion::TensorAccess::node(part);
    if (!capabilities_.is_gpu() || !node.is_ready()) return std::nullopt;
    // An allocation may be larger than what was asked for.
    const std::int64_t result_bytes = 2 * result_.size() * size_of(result_.dtype());
    if (capabilities_.windows_of(std::max(node.binding.size, result_bytes)) > 1) return std::nullopt;
    const std::optional<Strides> strides = reshaped_strides(part.shape(), part.strides(), {rows_, width});
    if (!strides || (width > 1 && (*strides)[1] != 1)) return std::nullopt;
    return rows_ > 1 ? (*strides)[0] : 0;
  }

  void write(const Tensor& part, std::int64_t column) {
    fusion::write(result_, part.shape(), {result_.strides(), column}, part);
  }

  Tensor& result_;
  const runtime::Capabilities& capabilities_;
  std::int64_t width_;
  std::int64_t rows_;
  std::int64_t next_column_ = 0;
  std::vector<Tensor> waiting_;
  std::vector<kernels::Join::Part> places_;
};

}  // namespace

Tensor concat(const std::vector<Tensor>& tensors, int axis) {
  const OperationScope scope("concat");
  const char* name = OperationScope::name();
  if (tensors.empty()) fail<ValueError>("{}: needs at least one tensor.", name);
  const Tensor& first = tensors[0];
  const Device device = first.device();
  axis = normalize_axis(name, axis, first.ndim());
  Shape shape = first.shape();
  DType dtype = first.dtype();
  std::int64_t length = 0;
  for (const Tensor& part : tensors) {
    if (part.ndim() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      fail<ValueError>("{}: shapes {} and {} differ beyond axis {}.", name, first.shape(), part.shape(),
                       axis);
    }
    length = checked_add(length, shape[axis]).value_or(std::numeric_limits<std::int64_t>::max());
    dtype = result_type(dtype, part.dtype());
  }
  shape[axis] = length;

  Tensor result = fusion::allocate(shape, dtype, device);
  if (result.size() == 0) return result;
  Joiner joiner(result, axis);
  for (const Tensor& part : tensors) joiner.add(part.dtype() == dtype ? part : astype(part, dtype));
  joiner.flush();
  return result;
}

Tensor stack(const std::vector<Tensor>& tensors, int axis) {
  const OperationScope scope("stack");
  std::vector<Tensor> parts;
  for (const Tensor& part : tensors) {
    if (part.shape() != tensors[0].shape()) {
      fail<ValueError>("stack: shapes {} and {} differ.", tensors[0].shape(), part.shape());
    }
    parts.push_back(expand_dims(part, axis));
  }
  return concat(parts, axis);
}

}  // namespace raddle
