// Moves lines between memory and the lanes of vectors. Included once for each Highway target.

#if defined(RADDLE_HOST_LINES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RADDLE_HOST_LINES_H
#undef RADDLE_HOST_LINES_H
#else
#define RADDLE_HOST_LINES_H
#endif

#include <algorithm>
#include <bitset>
#include <cstdint>

#include "kernels/fft/host_butterflies.h"
#include "kernels/fft/pass.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {

/// One side of as many lines as a vector has lanes. A point has one real part, or two.
template <typename Real, int parts>
class HostLines {
 public:
  using Point = Phasors<Real>;
  using Part = typename Point::Part;
  static constexpr int width = Point::width;

  HostLines(const fft::Side& side, const std::int64_t* offsets, std::int64_t count)
      : offsets_(offsets), count_(count), point_stride_(side.point_stride), part_stride_(side.part_stride) {
    const bool adjacent = parts == 1 || part_stride_ == 1;
    along_ = adjacent && point_stride_ == parts && count >= chunk;
    across_ = adjacent;
    for (int lane = 1; lane < width; ++lane) across_ = across_ && offsets[lane] == offsets[lane - 1] + parts;
  }

  /// Multiplies imaginary parts by `sign`.
  HWY_NOINLINE void read(const Real* memory, Real sign, Point* HWY_RESTRICT points) const {
    const Part signs = Point::spread(sign);
    for (std::int64_t next = 0; next < count_; next += along_ ? chunk : 1) {
      if (along_) {
        const std::int64_t first = std::min(next, count_ - chunk);
        Part rows[width];
        RADDLE_UNROLL for (int lane = 0; lane < width; ++lane) {
          prefetch(memory, offsets_[lane] + first * parts + reals_ahead);
          rows[lane] = hn::LoadU(tag, memory + offsets_[lane] + first * parts);
        }
        transpose(rows);
        RADDLE_UNROLL for (int i = 0; i < chunk; ++i) points[first + i] = joined(rows + i * parts, signs);
        continue;
      }
      const Real* start = memory + next * point_stride_;
      Part values[parts];
      if (across_) {
        prefetch_across(start);
        if constexpr (parts == 2) {
          hn::LoadInterleaved2(tag, start + offsets_[0], values[0], values[1]);
        } else {
          values[0] = hn::LoadU(tag, start + offsets_[0]);
        }
        points[next] = joined(values, signs);
        continue;
      }
      for (int part = 0; part < parts; ++part) {
        Real gathered[width];
        for (int lane = 0; lane < width; ++lane) gathered[lane] = start[offsets_[lane] + part * part_stride_];
        values[part] = hn::LoadU(tag, gathered);
      }
      points[next] = joined(values, signs);
    }
  }

  /// The point after the others, which only the lines in `lanes` have. It is zero on the rest.
  Point read_extra(const Real* memory, Real sign, std::bitset<width> lanes) const {
    Real values[2][width] = {};
    for_each_extra(lanes, [&](int lane, int part, std::int64_t at) { values[part][lane] = memory[at]; });
    return {hn::LoadU(tag, values[0]), hn::Mul(hn::LoadU(tag, values[1]), Point::spread(sign))};
  }

  void write_extra(const Point& point, const Point& scales, std::bitset<width> lanes, Real* memory) const {
    Real values[2][width];
    hn::StoreU(hn::Mul(point.re, scales.re), tag, values[0]);
    hn::StoreU(hn::Mul(point.im, scales.im), tag, values[1]);
    for_each_extra(lanes, [&](int lane, int part, std::int64_t at) { memory[at] = values[part][lane]; });
  }

  /// Point `i` is `points[order[i]]`, with each part times that of `scales`.
  HWY_NOINLINE void write(const Point* HWY_RESTRICT points, const int* order, const Point& scales,
                          Real* memory) const {
    for (std::int64_t next = 0; next < count_; next += along_ ? chunk : 1) {
      if (along_) {
        const std::int64_t first = std::min(next, count_ - chunk);
        Part rows[width];
        RADDLE_UNROLL for (int i = 0; i < chunk; ++i)
            split(points[order[first + i]], scales, rows + i * parts);
        transpose(rows);
        RADDLE_UNROLL for (int lane = 0; lane < width; ++lane) {
          prefetch(memory, offsets_[lane] + first * parts + reals_ahead);
          hn::StoreU(rows[lane], tag, memory + offsets_[lane] + first * parts);
        }
        continue;
      }
      Real* start = memory + next * point_stride_;
      Part values[parts];
      split(points[order[next]], scales, values);
      if (across_) {
        prefetch_across(start);
        if constexpr (parts == 2) {
          hn::StoreInterleaved2(values[0], values[1], tag, start + offsets_[0]);
        } else {
          hn::StoreU(values[0], tag, start + offsets_[0]);
        }
        continue;
      }
      for (int part = 0; part < parts; ++part) {
        Real scattered[width];
        hn::StoreU(values[part], tag, scattered);
        for (int lane = 0; lane < width; ++lane)
          start[offsets_[lane] + part * part_stride_] = scattered[lane];
      }
    }
  }

 private:
  static constexpr typename Point::Tag tag = {};
  /// The points of a line that one vector holds. The last chunk overlaps the one before.
  static constexpr int chunk = width / parts;
  static constexpr std::int64_t reals_ahead = 128 / sizeof(Real);

  template <typename Visit>
  void for_each_extra(std::bitset<width> lanes, Visit visit) const {
    for (int lane = 0; lane < width; ++lane) {
      for (int part = 0; part < parts && lanes[lane]; ++part)
        visit(lane, part, offsets_[lane] + count_ * point_stride_ + part * part_stride_);
    }
  }

  static HWY_INLINE void transpose(Part (&rows)[width]) {
    RADDLE_UNROLL for (int round = 1; round < width; round *= 2) {
      Part next[width];
      RADDLE_UNROLL for (int i = 0; i < width / 2; ++i) {
        next[i] = hn::ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
        next[i + width / 2] = hn::ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
      }
      RADDLE_UNROLL for (int i = 0; i < width; ++i) rows[i] = next[i];
    }
  }

  static HWY_INLINE Point joined(const Part* values, Part signs) {
    return {values[0], parts == 2 ? hn::Mul(values[parts - 1], signs) : hn::Zero(tag)};
  }

  static HWY_INLINE void split(const Point& point, const Point& scales, Part* values) {
    values[0] = hn::Mul(point.re, scales.re);
    if constexpr (parts == 2) values[1] = hn::Mul(point.im, scales.im);
  }

  /// The processor's own prefetcher does not follow strides of a page or more. The same point of later lines
  /// has a whole transform's time to come from memory, and a later point of these then comes from a cache.
  HWY_INLINE void prefetch_across(const Real* start) const {
    constexpr int points_ahead = 8;
    constexpr int lines_ahead = 2 * width;
    constexpr int cache_line = 64 / sizeof(Real);
    for (int real = 0; real < parts * width; real += cache_line) {
      prefetch(start, offsets_[0] + points_ahead * point_stride_ + real);
      prefetch(start, offsets_[0] + lines_ahead * parts + real);
    }
  }

  const std::int64_t* offsets_;
  std::int64_t count_;
  std::int64_t point_stride_;
  std::int64_t part_stride_;
  bool along_;
  bool across_;
};

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
