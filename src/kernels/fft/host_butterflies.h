// Transforms of as many lines as a vector has lanes, in place. Included once for each Highway target.

#if defined(RADDLE_HOST_BUTTERFLIES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RADDLE_HOST_BUTTERFLIES_H
#undef RADDLE_HOST_BUTTERFLIES_H
#else
#define RADDLE_HOST_BUTTERFLIES_H
#endif

#include <cstdint>
#include <numbers>
#include <span>

#include "kernels/contraction/host_vectors.h"
#include "kernels/fft/factors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {

/// One complex point of each line.
template <typename Real>
struct Phasors {
  using Tag = hn::ScalableTag<Real>;
  using Part = hn::Vec<Tag>;
  static constexpr int width = hn::MaxLanes(Tag());

  // GCC would compile an implicit constructor for the default target, where it cannot inline NEON's.
  HWY_INLINE Phasors() {}
  HWY_INLINE Phasors(Part real, Part imaginary) : re(real), im(imaginary) {}

  static HWY_INLINE Part spread(Real value) { return hn::Set(Tag(), value); }
  static HWY_INLINE Phasors zero() { return {spread(0), spread(0)}; }
  /// The entry of a table of complex numbers, in every lane.
  static HWY_INLINE Phasors entry(const Real* table, std::int64_t index) {
    return {spread(table[2 * index]), spread(table[2 * index + 1])};
  }

  HWY_INLINE Phasors operator+(const Phasors& other) const {
    return {hn::Add(re, other.re), hn::Add(im, other.im)};
  }
  HWY_INLINE Phasors operator-(const Phasors& other) const {
    return {hn::Sub(re, other.re), hn::Sub(im, other.im)};
  }
  HWY_INLINE Phasors operator*(const Phasors& other) const {
    return {hn::NegMulAdd(im, other.im, hn::Mul(re, other.re)),
            hn::MulAdd(im, other.re, hn::Mul(re, other.im))};
  }
  HWY_INLINE Phasors conjugate() const { return {re, hn::Neg(im)}; }
  HWY_INLINE Phasors scaled(Part factor) const { return {hn::Mul(re, factor), hn::Mul(im, factor)}; }
  HWY_INLINE Phasors plus_scaled(const Phasors& other, Part factor) const {
    return {hn::MulAdd(other.re, factor, re), hn::MulAdd(other.im, factor, im)};
  }
  /// This plus, or minus, `i * other`.
  HWY_INLINE Phasors plus_i(const Phasors& other) const {
    return {hn::Sub(re, other.im), hn::Add(im, other.re)};
  }
  HWY_INLINE Phasors minus_i(const Phasors& other) const {
    return {hn::Add(re, other.im), hn::Sub(im, other.re)};
  }

  Part re;
  Part im;
};

template <typename Real>
HWY_INLINE void butterfly(Phasors<Real>& a, Phasors<Real>& b, Phasors<Real>& c, Phasors<Real>& d) {
  const Phasors<Real> even_sum = a + c;
  const Phasors<Real> even_difference = a - c;
  const Phasors<Real> odd_sum = b + d;
  const Phasors<Real> odd_difference = b - d;
  a = even_sum + odd_sum;
  b = even_difference.minus_i(odd_difference);
  c = even_sum - odd_sum;
  d = even_difference.plus_i(odd_difference);
}

/// Bins `k` and `radix - k` share their products, once opposite points are added and subtracted.
template <typename Real>
HWY_INLINE void odd_butterfly(const Phasors<Real>* x, Phasors<Real>* y, int radix, const Real* roots,
                              std::int64_t step) {
  using Point = Phasors<Real>;
  y[0] = x[0];
  for (int k = 1; k <= radix / 2; ++k) {
    y[0] = y[0] + (x[k] + x[radix - k]);
    Point even = x[0];
    Point odd = Point::zero();
    for (int j = 1, power = k; j <= radix / 2; ++j, power += power + k < radix ? k : k - radix) {
      const Point root = Point::entry(roots, power * step);
      even = even.plus_scaled(x[j] + x[radix - j], root.re);
      odd = odd.plus_scaled(x[j] - x[radix - j], root.im);
    }
    y[k] = even.plus_i(odd);
    y[radix - k] = even.minus_i(odd);
  }
}

/// Decimation in frequency, which leaves the bins in the order of their reversed digits.
template <typename Real>
struct InPlaceTransform {
  using Point = Phasors<Real>;

  /// One stage on each block of `size` among `count` points. A `fixed_radix` of 0 takes any odd one.
  template <int fixed_radix>
  HWY_NOINLINE void stage(Point* HWY_RESTRICT points, std::int64_t count, std::int64_t size,
                          int any_radix) const {
    constexpr int capacity = fixed_radix > 0 ? fixed_radix : fft::largest_radix;
    const int radix = fixed_radix > 0 ? fixed_radix : any_radix;
    const std::int64_t stride = size / radix;
    const std::int64_t step = length / size;
    const Real* HWY_RESTRICT table = roots;
    for (Point* block = points; block < points + count; block += size) {
      for (std::int64_t j = 0; j < stride; ++j) {
        Point x[capacity];
        Point y[capacity];
        RADDLE_UNROLL for (int r = 0; r < radix; ++r) x[r] = block[j + r * stride];
        if constexpr (fixed_radix == 2) {
          y[0] = x[0] + x[1];
          y[1] = x[0] - x[1];
        } else if constexpr (fixed_radix == 4) {
          butterfly(x[0], x[1], x[2], x[3]);
          RADDLE_UNROLL for (int k = 0; k < 4; ++k) y[k] = x[k];
        } else if constexpr (fixed_radix == 8) {
          butterfly(x[0], x[2], x[4], x[6]);
          butterfly(x[1], x[3], x[5], x[7]);
          const auto half = Point::spread(std::numbers::sqrt2_v<Real> / 2);
          const Point first = x[3].minus_i(x[3]).scaled(half);
          const Point third = x[7].plus_i(x[7]).scaled(half);
          y[0] = x[0] + x[1];
          y[1] = x[2] + first;
          y[2] = x[4].minus_i(x[5]);
          y[3] = x[6] - third;
          y[4] = x[0] - x[1];
          y[5] = x[2] - first;
          y[6] = x[4].plus_i(x[5]);
          y[7] = x[6] + third;
        } else {
          odd_butterfly(x, y, radix, table, step * stride);
        }
        if (j > 0) {
          RADDLE_UNROLL for (int k = 1; k < radix; ++k) y[k] = y[k] * Point::entry(table, j * k * step);
        }
        RADDLE_UNROLL for (int k = 0; k < radix; ++k) block[j + k * stride] = y[k];
      }
    }
  }

  void stage(Point* points, std::int64_t count, std::int64_t size, int radix) const {
    switch (radix) {
      case 2: return stage<2>(points, count, size, radix);
      case 3: return stage<3>(points, count, size, radix);
      case 4: return stage<4>(points, count, size, radix);
      case 5: return stage<5>(points, count, size, radix);
      case 8: return stage<8>(points, count, size, radix);
      default: return stage<0>(points, count, size, radix);
    }
  }

  /// Depth first, until a block fits the level 1 cache.
  void run(Point* points, std::int64_t count, std::span<const int> radices) const {
    constexpr std::size_t cached_bytes = 16 << 10;
    std::int64_t size = count;
    for (std::size_t level = 0; level < radices.size(); ++level) {
      stage(points, count, size, radices[level]);
      size /= radices[level];
      if (count * sizeof(Point) <= cached_bytes) continue;
      for (std::int64_t first = 0; first < count; first += size)
        run(points + first, size, radices.subspan(1));
      return;
    }
  }

  const Real* roots;  ///< Every power of the root of order `length`.
  std::int64_t length;
};

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
