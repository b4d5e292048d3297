#pragma once

#include <array>
#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Writes `[batch, heads, length, size]` as the last positions of each sequence, in `[pages, heads,
/// page_size, size]`. If it is ragged, `length` counts all sequences, as attention's queries do.
struct PageWrite {
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t length = 0;
  std::int64_t size = 0;
  std::int64_t page_size = 0;
  std::int64_t sequence_stride = 0;
  bool is_ragged = false;
  std::array<std::int64_t, 4> value_strides = {};
  std::array<std::int64_t, 4> page_strides = {};
};

/// For `fusion::update` of the pages. Operands: the values, and the sequence table.
std::shared_ptr<const Routine> page_writer(const PageWrite& write);

}  // namespace raddle::kernels
