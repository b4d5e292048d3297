#pragma once

#include <memory>

#include "kernels/quant/packed_layout.h"
#include "kernels/routine.h"

// Products of a packed matrix with a plain or a packed one.

namespace raddle::kernels {

struct PackedOperand {
  PackedLayout layout;
  bool along_k = true;  ///< Whether its rows run along the axis that is summed over. A plain one's do.
};

/// `[m, k]` by `[k, n]`. The left one's operands come first.
struct PackedProduct {
  PackedOperand left;
  PackedOperand right;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  DType dtype = float32;       ///< What decoded operands may be rounded to.
  bool sums_integers = false;  ///< The result is int32. Only where `can_sum_integers`.
  /// The result is rounded to 16 bits, which hides the few that some tensor cores drop from 8-bit floats'
  /// sums.
  bool has_narrow_result = false;

  bool lies_along_k() const { return left.along_k && right.along_k; }
  int first_right_operand() const { return left.layout.operands(); }
};

/// For unscaled int8 operands. Elsewhere their float32 sums are exact up to a k of `exact_float_depth`.
bool can_sum_integers(const PackedProduct& product, const runtime::Capabilities& capabilities);
inline constexpr std::int64_t exact_float_depth = 1024;

std::shared_ptr<const Routine> packed_product_routine(const PackedProduct& product);

// For the variants.

const PackedProduct& product_of(const Problem& problem);
/// For a few rows, whose product is bound by reading the right operand. Both must lie along k.
Variants packed_matvec_variants(const PackedProduct& product, const runtime::Capabilities& capabilities);
/// Whether the device is a Hopper whose copy engine can read 8- or 16-bit operands of these sizes.
bool suits_hopper(const PackedProduct& product, const runtime::Capabilities& capabilities);
/// None if its native product does not take these formats.
Variants packed_hopper_variants(const Problem& problem, const runtime::Capabilities& capabilities);
/// For up to 16 rows of 16-bit floats by 4-bit codes on a Hopper, and else none.
Variants hopper_matvec_variants(const Problem& problem, const runtime::Capabilities& capabilities);
/// The CPU's blocked product, which decodes a block at a time into its cache.
Variants packed_host_variants(const PackedProduct& product);

}  // namespace raddle::kernels
