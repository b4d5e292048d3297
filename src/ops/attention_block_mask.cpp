#include <algorithm>

#include "ops/attention_layout.h"
#include "ops/attention_program.h"
#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"

namespace raddle::nn {

Tensor block_mask(const MaskFunction& function, const Shape& shape, BlockSize block_size, Device device) {
  const ops::OperationScope scope("block_mask");
  if (!function) fail<ValueError>("block_mask: needs a function.");
  if (shape.size() != 4)
    fail<ValueError>("block_mask: the shape must be [batch, heads, queries, keys], not {}.", shape);
  validate_shape("block_mask", shape);
  ops::check_block_size(block_size);
  ops::require_narrow_positions({.queries = shape[2], .keys = shape[3]});
  // Axes: batch, head, block of queries, block of keys, and the query and the key within them.
  const Shape space = {shape[0],
                       shape[1],
                       ceil_div(shape[2], block_size.queries),
                       ceil_div(shape[3], block_size.keys),
                       std::min(block_size.queries, shape[2]),
                       std::min(block_size.keys, shape[3])};
  const auto index_along = [&](int axis) {
    Shape own = {1, 1, 1, 1, 1, 1};
    own[axis] = space[axis];
    if (axis >= 2) own[axis + 2] = space[axis + 2];
    // A last block that is not whole repeats its end.
    return minimum(fusion::positions(own, int32, device), shape[axis] - 1);
  };
  const Tensor kept = function(index_along(0), index_along(1), index_along(2), index_along(3));
  ops::require_bool_result(kept);
  if (!broadcasts_to(kept.shape(), space) || (kept.ndim() != 6 && kept.size() != 1)) {
    fail<ValueError>("block_mask: the function must work element by element, but it gave shape {} for {}.",
                     kept.shape(), space);
  }
  const Tensor blocks = kept.ndim() == 6 ? any(kept, {4, 5}) : reshape(kept, {});
  return contiguous(broadcast_to(blocks, {space[0], space[1], space[2], space[3]}));
}

}  // namespace raddle::nn
