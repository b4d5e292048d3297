#pragma once

#include <complex>
#include <cstdint>
#include <vector>

// The arithmetic of transform lengths.

namespace raddle::kernels::fft {

/// The largest prime that has a butterfly. A length with a larger factor takes Bluestein's algorithm.
inline constexpr int largest_radix = 31;

/// Largest first.
std::vector<std::int64_t> prime_factors(std::int64_t length);

/// The length that a kernel really transforms: `length` itself, or that of Bluestein's convolution.
std::int64_t padded_length(std::int64_t length);

/// Few and even factors of `length`, largest first. Only a prime may have a padded length above `limit`.
std::vector<std::int64_t> split_evenly(std::int64_t length, std::int64_t limit);

/// `exp(-2 pi i * power / order)`, exact on the axes. `power` is not negative.
std::complex<double> root_of_unity(std::int64_t power, std::int64_t order);

/// `exp(-pi i * k^2 / length)` for each `k` below `length`.
std::vector<std::complex<double>> chirp(std::int64_t length);

/// What Bluestein's algorithm convolves with: the conjugate chirp on both sides of 0, over `padded`.
std::vector<std::complex<double>> chirp_filter(std::int64_t length, std::int64_t padded);

}  // namespace raddle::kernels::fft
