#include "kernels/fft/tables.h"

#include <algorithm>
#include <bit>

#include "kernels/fft/factors.h"

namespace raddle::kernels::fft {
namespace {

using Numbers = std::vector<std::complex<double>>;

Numbers powers(std::int64_t count, std::int64_t step, std::int64_t order) {
  Numbers roots(count);
  for (std::int64_t i = 0; i < count; ++i) roots[i] = root_of_unity(i * step, order);
  return roots;
}

/// A plain transform in float64. The length of `x` divides that of `roots`.
Numbers spectrum_of(const Numbers& x, const Numbers& roots) {
  const std::size_t length = x.size();
  if (length == 1) return x;
  const std::size_t radix = length % 2 == 0 ? 2 : length;
  const std::size_t rest = length / radix;
  Numbers spectrum(length);
  for (std::size_t first = 0; first < radix; ++first) {
    Numbers part(rest);
    for (std::size_t i = 0; i < rest; ++i) part[i] = x[first + i * radix];
    part = spectrum_of(part, roots);
    for (std::size_t k = 0; k < length; ++k) {
      spectrum[k] += part[k % rest] * roots[first * k % length * (roots.size() / length)];
    }
  }
  return spectrum;
}

}  // namespace

Tables::Tables(const Pass& pass, bool on_gpu)
    : for_gpu(on_gpu),
      length(pass.length),
      padded(padded_length(length)),
      twiddle_order(pass.twiddle_order),
      fine_bits(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(twiddle_order))) / 2),
      half_roots(padded * (on_gpu ? std::ssize(radix_limits) : 1)),
      chirps(half_roots + (pass.in_pairs() ? length : 0)),
      filter(chirps + (convolves() ? length : 0)),
      fine(filter + (convolves() ? padded : 0)),
      coarse(fine + (std::int64_t{1} << fine_bits)),
      size(coarse + (twiddle_order >> fine_bits) + 1) {}

std::int64_t Tables::stage(int radix_limit, std::int64_t done) const {
  // Each stage has `(radix - 1) * done` twiddles, so those before it have `done - 1` together.
  return (std::find(radix_limits.begin(), radix_limits.end(), radix_limit) - radix_limits.begin()) * padded +
         done;
}

Numbers Tables::values() const {
  Numbers all(size);
  const auto place = [&](std::int64_t start, const Numbers& part) {
    std::copy(part.begin(), part.end(), all.begin() + start);
  };
  const Numbers roots = powers(padded, 1, padded);
  if (for_gpu) {
    for (const int limit : radix_limits) {
      std::int64_t done = 1;
      for (const std::int64_t radix : split_evenly(padded, limit)) {
        const std::int64_t start = stage(limit, done);
        for (std::int64_t i = 0; i < (radix - 1) * done; ++i) {
          all[start + i] = roots[(i / done + 1) * (i % done) * (padded / done / radix)];
        }
        done *= radix;
      }
    }
  } else {
    place(0, roots);
  }
  place(half_roots, powers(chirps - half_roots, 1, 2 * length));
  if (convolves()) {
    place(chirps, chirp(length));
    place(filter, spectrum_of(chirp_filter(length, padded), roots));
  }
  place(fine, powers(coarse - fine, 1, twiddle_order));
  place(coarse, powers(size - coarse, coarse - fine, twiddle_order));
  return all;
}

}  // namespace raddle::kernels::fft
