#pragma once

#include <bit>
#include <cstdint>

#include "kernels/fused_code.h"
#include "kernels/variant.h"

namespace raddle::kernels {

/// Divides by a launch's argument with a product and a shift, where a division takes tens of instructions.
class Divider {
 public:
  /// Whether dividends and divisors up to `count` can do without a division.
  static constexpr bool is_quick_for(std::int64_t count) { return count < std::int64_t{1} << dividend_bits; }

  static void add_arguments(std::int64_t divisor, Launcher& launcher) {
    if (!is_quick_for(divisor)) return launcher.add({divisor, 0, 0});
    const int shift =
        dividend_bits + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
    launcher.add({divisor, ((std::int64_t{1} << shift) - 1) / divisor + 1, shift});
  }

  Divider() = default;
  Divider(FusedCode& code, bool is_quick)
      : divisor_(code.next_argument()),
        multiplier_(code.next_argument(uint32)),
        shift_(code.next_argument(uint32)),
        is_quick_(is_quick) {}

  Value divisor() const { return divisor_; }

  /// Returns the remainder of `number`, which is not negative, and leaves the quotient in it.
  Value split(Value& number) const {
    const Value dividend = number;
    number = is_quick_
                 ? cast((wide(cast(dividend, uint32)) * wide(multiplier_)) >> wide(shift_), dividend.dtype())
                 : dividend / divisor_;
    return dividend - number * divisor_;
  }

 private:
  static constexpr int dividend_bits = 31;

  static Value wide(Value value) { return cast(value, uint64); }

  Value divisor_;
  Value multiplier_;
  Value shift_;
  bool is_quick_ = false;
};

}  // namespace raddle::kernels
