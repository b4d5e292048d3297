#include "ops/sort_rows.h"

#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "kernels/sort/sort.h"
#include "ops/pointwise.h"
#include "raddle/manipulation.h"
#include "raddle/scan.h"

namespace raddle::ops {
namespace {

using kernels::SortTile;

/// Rows on their way through the stages of a sort.
class Pipeline {
 public:
  Pipeline(const Tensor& x, const kernels::Ordering& ordering, std::int64_t kept)
      : stage_{.ordering = ordering, .rows = x.size() / x.shape(-1), .length = x.shape(-1), .kept = kept},
        device_(x.device()),
        capabilities_(runtime::Backend::of(device_).capabilities()),
        operands_{contiguous(x)} {}

  /// The result's rows may be longer than what is kept.
  Tensor run() {
    if (!capabilities_.is_gpu()) return finish(host_sort(stage_), stage_.kept);
    narrow_down();
    if (stage_.length <= longest_short_row(stage_.ordering, capabilities_))
      return finish(short_sort(stage_), stage_.kept);
    const SortTile tile = radix_tile(stage_, capabilities_);
    const Shape table = {stage_.rows, kernels::radix * ceil_div(stage_.length, tile.capacity())};
    for (int shift = 0;; shift += kernels::radix_bits) {
      stage_.is_last = shift + kernels::radix_bits >= stage_.ordering.bits;
      const Tensor counts = fusion::run(count_digits(stage_, tile, shift), std::span(operands_).first(1),
                                        table, uint32, device_);
      operands_.push_back(cumulative_sum(counts, 1, {.dtype = uint32}));
      if (stage_.is_last) return finish(move_by_digit(stage_, tile, shift), stage_.length);
      advance(move_by_digit(stage_, tile, shift), stage_.length);
    }
  }

 private:
  /// Discards most of each tile, for as long as that is far cheaper than sorting it.
  void narrow_down() {
    constexpr std::int64_t always_sorted = 512;
    stage_.is_last = false;
    while (stage_.length > always_sorted) {
      const SortTile tile = selection_tile(stage_, capabilities_);
      const std::int64_t left = ceil_div(stage_.length, tile.capacity()) * stage_.kept;
      if (3 * left > stage_.length) break;
      advance(select_in_tiles(stage_, tile), left);
    }
    stage_.is_last = true;
  }

  void advance(std::shared_ptr<const kernels::Routine> routine, std::int64_t length) {
    const Shape shape = {stage_.rows, length};
    const Tensor positions =
        stage_.ordering.tracks_positions ? fusion::reserve(shape, uint32, device_) : Tensor();
    if (positions.defined()) operands_.push_back(positions);
    operands_ = {fusion::run(std::move(routine), operands_, shape, stage_.ordering.key_dtype(), device_)};
    if (positions.defined()) operands_.push_back(fusion::written_by(operands_[0], positions));
    stage_.length = length;
    stage_.is_first = false;
  }

  Tensor finish(std::shared_ptr<const kernels::Routine> routine, std::int64_t length) const {
    const DType dtype = stage_.ordering.tracks_positions ? int64 : stage_.ordering.dtype;
    return fusion::run(std::move(routine), operands_, {stage_.rows, length}, dtype, device_);
  }

  kernels::SortStage stage_;
  Device device_;
  const runtime::Capabilities& capabilities_;
  std::vector<Tensor> operands_;
};

}  // namespace

Tensor sort_rows(const Tensor& x, const kernels::Ordering& ordering, std::int64_t kept) {
  if (x.shape(-1) > std::numeric_limits<std::uint32_t>::max()) {
    fail<ValueError>("{}: an axis of size {} is too long. Sort it in parts of less than 2^32.",
                     OperationScope::name(), x.shape(-1));
  }
  const Tensor rows = Pipeline(x, ordering, kept).run();
  Shape shape = x.shape();
  shape.back() = rows.shape(-1);
  const Strides strides = row_major_strides(shape);
  shape.back() = kept;
  return contiguous(fusion::view(rows, shape, strides, 0));
}

}  // namespace raddle::ops
