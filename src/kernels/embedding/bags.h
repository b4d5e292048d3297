#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

struct BagGeometry {
  std::int64_t bags = 0;
  std::int64_t indices = 0;  ///< In all the bags.
  std::int64_t table_rows = 0;
  std::int64_t width = 0;
  ir::Op combine = ir::Op::add;
  bool averages = false;
  bool is_ragged = false;
};

/// Folds each bag's rows, reading every row once and whole. The operands are row-major: the table,
/// the indices, each bag's int64 start if they are ragged, and any factors for the rows.
std::shared_ptr<const Routine> fold_bags(const BagGeometry& geometry);

}  // namespace raddle::kernels
