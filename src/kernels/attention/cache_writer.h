#pragma once

#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Writes keys and values of one `shape`, `[batch, heads, length, size]`, into a row-major `[2, batch, heads,
/// capacity, size]`. The third operand is the first position, as int32, and the caller has checked it.
std::shared_ptr<const Routine> cache_writer(const Shape& shape, std::int64_t capacity,
                                            const Strides& key_strides, const Strides& value_strides);

}  // namespace raddle::kernels
