#pragma once

#include "raddle/dtype.h"

namespace raddle {

/// What rounding a float32 to an 8-bit float needs to know, on the host and in kernels.
struct Float8Format {
  int fraction_bits;
  int bias;
  float least_normal;
  int overflow;  ///< The bits of a magnitude that is too large.
  int nan;

  constexpr int dropped_bits() const { return 23 - fraction_bits; }
  constexpr int bias_difference() const { return (127 - bias) << 23; }
  constexpr float least_subnormal() const { return least_normal / static_cast<float>(1 << fraction_bits); }
};

constexpr Float8Format float8_format(DType dtype) {
  return dtype == float8_e4m3fn ? Float8Format{3, 7, 0x1p-6F, 0x7f, 0x7f}
                                : Float8Format{2, 15, 0x1p-14F, 0x7c, 0x7e};
}

}  // namespace raddle
