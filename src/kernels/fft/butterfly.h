#pragma once

#include <vector>

#include "ir/builder.h"

// Complex arithmetic in a kernel's registers.

namespace raddle::kernels::fft {

struct Complex {
  ir::Value re;
  ir::Value im;
};
using Points = std::vector<Complex>;

inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator*(Complex a, Complex b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}
inline Complex conjugate(Complex a) { return {a.re, -a.im}; }
inline Complex times_i(Complex a) { return {-a.im, a.re}; }

/// The forward transform of a few points, with every twiddle a constant.
Points butterfly(const Points& x);

/// A complex number that lies at an even `index`, in one access.
Complex load_pair(ir::Array array, ir::Value index);
void store_pair(ir::Array array, ir::Value index, Complex value);

}  // namespace raddle::kernels::fft
