#include "kernels/fft/butterfly.h"

#include "kernels/fft/factors.h"

namespace raddle::kernels::fft {
namespace {

/// `x * root_of_unity(power, order)`, for a power below the order.
Complex rotated(Complex x, int power, int order) {
  if (4 * power % order == 0) {
    for (int turn = 0; turn < 4 * power / order; ++turn) x = {x.im, -x.re};
    return x;
  }
  const std::complex<double> root = root_of_unity(power, order);
  return {fma(x.re, root.real(), x.im * -root.imag()), fma(x.re, root.imag(), x.im * root.real())};
}

Complex add_scaled(Complex x, double factor, Complex sum) {
  if (!sum.re) return {x.re * factor, x.im * factor};
  return {fma(x.re, factor, sum.re), fma(x.im, factor, sum.im)};
}

/// Bins `k` and `n - k` share their products, once opposite points are added and subtracted.
Points odd_butterfly(const Points& x) {
  const int n = static_cast<int>(x.size());
  Points spectrum(n, x[0]);
  for (int k = 1; k <= n / 2; ++k) {
    spectrum[0] = spectrum[0] + (x[k] + x[n - k]);
    Complex even = x[0];
    Complex odd;
    for (int j = 1; j <= n / 2; ++j) {
      const std::complex<double> root = root_of_unity(j * k % n, n);
      even = add_scaled(x[j] + x[n - j], root.real(), even);
      odd = add_scaled(x[j] - x[n - j], root.imag(), odd);
    }
    spectrum[k] = even + times_i(odd);
    spectrum[n - k] = even - times_i(odd);
  }
  return spectrum;
}

}  // namespace

Points butterfly(const Points& x) {
  const int n = static_cast<int>(x.size());
  if (n == 1) return x;
  if (n == 2) return {x[0] + x[1], x[0] - x[1]};
  const int radix = n % 4 == 0 && n > 4 ? 4 : static_cast<int>(prime_factors(n).back());
  if (radix == n) return odd_butterfly(x);

  const int rest = n / radix;
  std::vector<Points> parts(radix, Points(rest));
  for (int i = 0; i < n; ++i) parts[i % radix][i / radix] = x[i];
  for (Points& part : parts) part = butterfly(part);
  Points spectrum(n);
  for (int k = 0; k < rest; ++k) {
    Points column(radix);
    for (int j = 0; j < radix; ++j) column[j] = rotated(parts[j][k], j * k, n);
    column = butterfly(column);
    for (int j = 0; j < radix; ++j) spectrum[k + j * rest] = column[j];
  }
  return spectrum;
}

Complex load_pair(ir::Array array, ir::Value index) {
  const ir::Value pair = array.load(index, 2);
  return {extract(pair, 0), extract(pair, 1)};
}

void store_pair(ir::Array array, ir::Value index, Complex value) {
  array.store(index, select(array.builder().iota(int32, 2) == 0, value.re, value.im));
}

}  // namespace raddle::kernels::fft
