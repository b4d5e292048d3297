#pragma once

#include <cstdint>
#include <span>

#include "ir/ir.h"

// The reference meaning of the elementwise opcodes. Lanes are bits, as in core/numbers.h.

namespace raddle::ir {

/// Fills the memory and the results that have no value. Floats read it as NaN.
inline constexpr std::uint8_t poison_byte = 0xff;

/// The bits that a lane of `dtype` has.
constexpr std::uint64_t lane_mask(DType dtype) {
  return dtype == bool_ ? 1 : ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
}

/// Whether `divide` and `modulo` are defined for these lanes.
bool can_divide(DType dtype, std::uint64_t dividend, std::uint64_t divisor);

/// Applies an opcode that is neither special nor an effect to operands of `dtype`, each as long as `result`.
/// The ones that it does not take are ignored. An undefined division or shift gives poison.
void evaluate(Op op, DType dtype, std::span<std::uint64_t> result, const std::uint64_t* a,
              const std::uint64_t* b = nullptr, const std::uint64_t* c = nullptr);

/// One lane of `cast`.
std::uint64_t evaluate_cast(std::uint64_t bits, DType from, DType to);

}  // namespace raddle::ir
