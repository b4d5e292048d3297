#include "kernels/fft/factors.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "core/arithmetic.h"

namespace raddle::kernels::fft {

std::vector<std::int64_t> prime_factors(std::int64_t length) {
  std::vector<std::int64_t> primes;
  for (std::int64_t prime = 2; prime <= length / prime; ++prime) {
    for (; length % prime == 0; length /= prime) primes.push_back(prime);
  }
  if (length > 1) primes.push_back(length);
  std::reverse(primes.begin(), primes.end());
  return primes;
}

std::int64_t padded_length(std::int64_t length) {
  std::int64_t rest = length;
  for (int factor = 2; factor <= largest_radix && rest > 1; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  if (rest == 1) return length;
  const auto fitting = [&](int odd) { return odd * power_of_two_above(ceil_div(2 * length - 1, odd)); };
  return std::min({fitting(1), fitting(3), fitting(5)});
}

std::vector<std::int64_t> split_evenly(std::int64_t length, std::int64_t limit) {
  const std::vector<std::int64_t> primes = prime_factors(length);
  for (std::size_t count = 1;; ++count) {
    std::vector<std::int64_t> parts(count, 1);
    bool fits = true;
    for (const std::int64_t prime : primes) {
      std::int64_t& least = *std::min_element(parts.begin(), parts.end());
      fits = fits && (least == 1 || padded_length(least * prime) <= limit);
      least *= prime;
    }
    std::sort(parts.begin(), parts.end(), std::greater());
    if (fits) return parts;
  }
}

std::complex<double> root_of_unity(std::int64_t power, std::int64_t order) {
  // Whole quarter turns come off in integers, so that the angle that is rounded is at most an eighth.
  const std::int64_t fourfold = power % order * 4;
  const std::int64_t quarters = (fourfold + order / 2) / order;
  const double angle =
      std::numbers::pi / 2 * (static_cast<double>(fourfold - quarters * order) / static_cast<double>(order));
  std::complex<double> root(std::cos(angle), -std::sin(angle));
  for (std::int64_t turn = 0; turn < quarters; ++turn) root = {root.imag(), -root.real()};
  return root;
}

std::vector<std::complex<double>> chirp(std::int64_t length) {
  std::vector<std::complex<double>> values(length);
  std::int64_t square = 0;
  for (std::int64_t k = 0; k < length; ++k) {
    values[k] = root_of_unity(square, 2 * length);
    square = (square + 2 * k + 1) % (2 * length);
  }
  return values;
}

std::vector<std::complex<double>> chirp_filter(std::int64_t length, std::int64_t padded) {
  const std::vector<std::complex<double>> values = chirp(length);
  std::vector<std::complex<double>> filter(padded);
  for (std::int64_t k = 0; k < length; ++k) {
    filter[k] = filter[(padded - k) % padded] = std::conj(values[k]) / static_cast<double>(padded);
  }
  return filter;
}

}  // namespace raddle::kernels::fft
