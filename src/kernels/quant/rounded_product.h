#pragma once

#include <cstdint>
#include <memory>

#include "kernels/quant/packed_layout.h"
#include "kernels/routine.h"

namespace raddle::kernels {

/// Whether `rounded_product_routine` takes rows of this layout on this device.
bool has_rounded_product(const PackedLayout& right, const runtime::Capabilities& capabilities);

/// Contiguous floats `[m, k]`, which it rounds to 8 bits, by the transpose of `n` packed rows. It is a
/// routine of its own so that autotune cannot choose it for a product that must not round.
std::shared_ptr<const Routine> rounded_product_routine(const PackedLayout& right, std::int64_t m,
                                                       std::int64_t n);

}  // namespace raddle::kernels
