#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <vector>

#include "kernels/fft/pass.h"

namespace raddle::kernels::fft {

/// A GPU's variants take the fewest stages whose radices are within one of these.
inline constexpr std::array radix_limits = {8, 16, 32};

/// The complex constants of a pass, all in one array, and where each kind starts in it. They are worked out
/// in float64, so each is rounded once.
///
/// The stages' twiddles come first. On a CPU they are every power of the padded length's root. A GPU has
/// `padded` entries for each of `radix_limits`, in the order that lets neighbouring threads read neighbours.
struct Tables {
  Tables(const Pass& pass, bool on_gpu);

  std::vector<std::complex<double>> values() const;

  bool convolves() const { return padded != length; }
  /// Where the twiddles of a GPU's stage start, given the product of the radices before it. Input `r` of
  /// butterfly `b` has its own `(r - 1) * done + b % done` further on.
  std::int64_t stage(int radix_limit, std::int64_t done) const;

  bool for_gpu;
  std::int64_t length;
  std::int64_t padded;
  std::int64_t twiddle_order;
  int fine_bits;

  std::int64_t half_roots;  ///< For pairs: the first `length` powers of the root of order `2 * length`.
  std::int64_t chirps;
  std::int64_t filter;  ///< The spectrum of `chirp_filter`.
  /// A power of the root of `twiddle_order` is the product of one of each, by its low and its high bits.
  std::int64_t fine;
  std::int64_t coarse;
  std::int64_t size;
};

}  // namespace raddle::kernels::fft
