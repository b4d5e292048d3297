// A pass on the CPU. Each lane of a vector has a line of its own, so the butterflies need no shuffles and
// every length runs at full width.

#include "kernels/fft/host_pass.h"

#include <algorithm>
#include <bitset>

#include "core/arithmetic.h"
#include "kernels/contraction/host_work.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft/host_pass.cpp"
#include <hwy/foreach_target.h>

#include "kernels/fft/host_lines.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using fft::Form;
using fft::Weighting;

/// What one thread needs to run a pass on some of its lines.
template <typename Real>
class LineWorker {
 public:
  using Point = Phasors<Real>;
  static constexpr int width = Point::width;

  LineWorker(const Problem& problem, const fft::HostPlan& plan)
      : problem_(problem),
        pass_(fft::pass_of(problem)),
        plan_(plan),
        tables_(plan.tables),
        length_(pass_.length),
        constants_(memory(fft::table_operand)) {
    const bool needs_spare = tables_.convolves() || pass_.weighting != Weighting::none;
    const std::int64_t points = (tables_.padded + 1) * (needs_spare ? 2 : 1);
    points_ = reinterpret_cast<Point*>(scratch(Scratch::task, points * std::int64_t{sizeof(Point) / 4}));
    spare_ = points_ + tables_.padded + 1;
  }

  void run(std::int64_t first_line) {
    locate(first_line);
    pass_.weighting == Weighting::input ? read_weighted() : read();
    if (pass_.twiddle_order > 1) twiddle();
    Point* spectrum = tables_.convolves() ? convolve() : transform(points_);
    if (pass_.form == Form::from_pairs) unfold(spectrum);
    if (pass_.weighting == Weighting::spectrum) spectrum = filter(spectrum);
    pass_.weighting == Weighting::output ? write_weighted(spectrum) : write(spectrum);
  }

 private:
  Real* memory(int binding) const { return reinterpret_cast<Real*>(problem_.bindings[binding].address()); }
  HWY_INLINE Point constant(std::int64_t index) const { return Point::entry(constants_, index); }

  /// Lanes past the last line repeat it.
  void locate(std::int64_t first_line) {
    const std::int64_t lines = element_count(pass_.lines);
    const int last = pass_.lines.size() - 1;
    for (int lane = 0; lane < width;) {
      std::int64_t rest = std::min(first_line + lane, lines - 1);
      const std::int64_t stop =
          std::min<std::int64_t>(width, lane + pass_.lines[last] - rest % pass_.lines[last]);
      inputs_[lane] = outputs_[lane] = columns_[lane] = 0;
      for (int axis = last; axis >= 0; rest /= pass_.lines[axis--]) {
        advance(lane, lane, axis, rest % pass_.lines[axis]);
      }
      for (++lane; lane < stop; ++lane) advance(lane, lane - 1, last, 1);
    }
  }

  HWY_INLINE void advance(int lane, int from, int axis, std::int64_t steps) {
    inputs_[lane] = inputs_[from] + steps * pass_.input.line_strides[axis];
    outputs_[lane] = outputs_[from] + steps * pass_.output.line_strides[axis];
    columns_[lane] = columns_[from] + steps * pass_.twiddle_strides[axis];
  }

  Real input_sign() const { return pass_.input.conjugated ? -1 : 1; }

  Point output_scales() const {
    const auto scale = static_cast<Real>(pass_.form == Form::from_pairs ? pass_.scale / 2 : pass_.scale);
    return {Point::spread(scale), Point::spread(pass_.output.conjugated ? -scale : scale)};
  }

  void read() const {
    const Real* input = memory(fft::input_operand);
    const Real sign = input_sign();
    if (pass_.reads_complex()) {
      HostLines<Real, 2>(pass_.input, inputs_, pass_.input_points()).read(input, sign, points_);
    } else {
      HostLines<Real, 1>(pass_.input, inputs_, length_).read(input, sign, points_);
    }
    if (pass_.windowed) apply_window(memory(fft::weight_operand));
    if (pass_.form == Form::to_pairs) fold();
    if (pass_.form != Form::to_real) return;
    points_[0].im = Point::spread(0);
    for (std::int64_t k = 1; k <= length_ / 2; ++k) points_[length_ - k] = points_[k].conjugate();
  }

  void apply_window(const Real* window) const {
    const int parts = pass_.in_pairs() ? 2 : 1;
    for (std::int64_t i = 0; i < length_; ++i) {
      points_[i].re = hn::Mul(points_[i].re, Point::spread(window[i * parts]));
      if (parts == 2) points_[i].im = hn::Mul(points_[i].im, Point::spread(window[i * parts + 1]));
    }
  }

  /// From the bins of a real signal to the points whose transform is its pairs.
  void fold() const {
    points_[0].im = points_[length_].im = Point::spread(0);
    for (std::int64_t k = 0; k <= length_ / 2; ++k) {
      const Point opposite = points_[length_ - k].conjugate();
      const Point sum = points_[k] + opposite;
      const Point turned = (points_[k] - opposite) * constant(tables_.half_roots + k);
      points_[length_ - k] = sum.minus_i(turned).conjugate();
      points_[k] = sum.plus_i(turned);
    }
  }

  /// From the transform of a real signal's pairs to twice its bins.
  void unfold(Point* spectrum) const {
    const int* order = plan_.order.data();
    spectrum[order[length_]] = spectrum[0];
    for (std::int64_t k = 0; k <= length_ / 2; ++k) {
      const Point opposite = spectrum[order[length_ - k]].conjugate();
      const Point sum = spectrum[order[k]] + opposite;
      const Point turned = (spectrum[order[k]] - opposite) * constant(tables_.half_roots + k);
      spectrum[order[length_ - k]] = sum.plus_i(turned).conjugate();
      spectrum[order[k]] = sum.minus_i(turned);
    }
  }

  /// For each line, the twiddle of its point `position`.
  Point twiddles_at(std::int64_t position) const {
    const typename Point::Tag tag;
    Real parts[4][width];
    for (int lane = 0; lane < width; ++lane) {
      const std::int64_t power = columns_[lane] * position;
      const std::int64_t high = power >> tables_.fine_bits;
      for (int part = 0; part < 2; ++part) {
        parts[part][lane] = constants_[2 * (tables_.fine + power - (high << tables_.fine_bits)) + part];
        parts[2 + part][lane] = constants_[2 * (tables_.coarse + high) + part];
      }
    }
    return Point{hn::LoadU(tag, parts[0]), hn::LoadU(tag, parts[1])} *
           Point{hn::LoadU(tag, parts[2]), hn::LoadU(tag, parts[3])};
  }

  /// Lanes differ in their twiddles, so reading one is dear. Most are products of two.
  void twiddle() const {
    constexpr std::int64_t group = 16;
    Point steps[group];
    for (std::int64_t i = 0; i < group; ++i) steps[i] = twiddles_at(std::min(i, length_ - 1));
    for (std::int64_t first = 0; first < length_; first += group) {
      const Point start = twiddles_at(first);
      for (std::int64_t i = 0; i < std::min(group, length_ - first); ++i) {
        points_[first + i] = points_[first + i] * (start * steps[i]);
      }
    }
  }

  Point* transform(Point* points) const {
    InPlaceTransform<Real>{constants_, tables_.padded}.run(points, tables_.padded, plan_.radices);
    return points;
  }

  /// Bluestein's algorithm: transforms, filters, and transforms back by conjugating.
  Point* convolve() const {
    const int* order = plan_.order.data();
    for (std::int64_t i = 0; i < tables_.padded; ++i) {
      points_[i] = i < length_ ? points_[i] * constant(tables_.chirps + i) : Point::zero();
    }
    transform(points_);
    Point* filtered = spare_;
    for (std::int64_t k = 0; k < tables_.padded; ++k) {
      filtered[k] = (points_[order[k]] * constant(tables_.filter + k)).conjugate();
    }
    transform(filtered);
    for (std::int64_t k = 0; k < length_; ++k) {
      filtered[order[k]] = filtered[order[k]].conjugate() * constant(tables_.chirps + k);
    }
    return filtered;
  }

  void write(Point* spectrum) const {
    const int* order = plan_.order.data();
    const std::int64_t count = pass_.output_points();
    Point scales = output_scales();
    Real* output = memory(result_binding(problem_));
    if (pass_.writes_complex()) {
      return HostLines<Real, 2>(pass_.output, outputs_, count).write(spectrum, order, scales, output);
    }
    if (pass_.squared) {
      for (std::int64_t k = 0; k < count; ++k) {
        const Point bin = spectrum[order[k]].scaled(scales.re);
        spectrum[order[k]].re = hn::MulAdd(bin.re, bin.re, hn::Mul(bin.im, bin.im));
      }
      scales.re = Point::spread(1);
    }
    HostLines<Real, 1>(pass_.output, outputs_, count).write(spectrum, order, scales, output);
  }

  /// The points that every line has among the first `places`, and the lines that have one more.
  struct Reach {
    std::int64_t points;
    std::bitset<width> longer;
  };

  Reach reach_of(std::int64_t places) const {
    Reach reach{ceil_div(places - *std::max_element(columns_, columns_ + width), pass_.columns), {}};
    for (int lane = 0; lane < width; ++lane)
      reach.longer[lane] = reach.points * pass_.columns + columns_[lane] < places;
    return reach;
  }

  /// Into the spare points.
  void read_weights(const Reach& reach) const {
    std::int64_t offsets[width];
    for (int lane = 0; lane < width; ++lane) offsets[lane] = 2 * columns_[lane];
    const HostLines<Real, 2> lines({.point_stride = 2 * pass_.columns}, offsets, reach.points);
    lines.read(memory(fft::weight_operand), 1, spare_);
    spare_[reach.points] = lines.read_extra(memory(fft::weight_operand), 1, reach.longer);
  }

  void read_weighted() const {
    const Reach reach = reach_of(pass_.signal_length);
    const HostLines<Real, 2> lines(pass_.input, inputs_, reach.points);
    lines.read(memory(fft::input_operand), input_sign(), points_);
    points_[reach.points] = lines.read_extra(memory(fft::input_operand), input_sign(), reach.longer);
    read_weights(reach);
    for (std::int64_t i = 0; i < length_; ++i)
      points_[i] = i <= reach.points ? points_[i] * spare_[i] : Point::zero();
  }

  Point* filter(const Point* spectrum) const {
    const int* order = plan_.order.data();
    read_weights({length_, {}});
    for (std::int64_t k = 0; k < length_; ++k) spare_[k] = (spectrum[order[k]] * spare_[k]).conjugate();
    return transform(spare_);
  }

  void write_weighted(Point* spectrum) const {
    const int* order = plan_.order.data();
    const Reach reach = reach_of(pass_.signal_length);
    read_weights(reach);
    for (std::int64_t k = 0; k <= reach.points; ++k)
      spectrum[order[k]] = spectrum[order[k]].conjugate() * spare_[k];
    Real* output = memory(result_binding(problem_));
    const HostLines<Real, 2> lines(pass_.output, outputs_, reach.points);
    lines.write(spectrum, order, output_scales(), output);
    lines.write_extra(spectrum[order[reach.points]], output_scales(), reach.longer, output);
  }

  const Problem& problem_;
  const fft::Pass& pass_;
  const fft::HostPlan& plan_;
  const fft::Tables& tables_;
  std::int64_t length_;
  const Real* constants_;
  Point* points_;
  Point* spare_;  ///< As many again, where the pass convolves or has weights.
  std::int64_t inputs_[width] = {};
  std::int64_t outputs_[width] = {};
  std::int64_t columns_[width] = {};
};

template <typename Real>
void run_lines(const Problem& problem, const fft::HostPlan& plan) {
  constexpr int width = LineWorker<Real>::width;
  constexpr double work_per_point = 100;
  const std::int64_t blocks = ceil_div(element_count(fft::pass_of(problem).lines), width);
  const std::int64_t team =
      threads_for(static_cast<double>(blocks * width * plan.tables.padded) * work_per_point);
  run_tasks(blocks, team, [&](std::int64_t first, std::int64_t stop) HWY_ATTR {
    LineWorker<Real> worker(problem, plan);
    for (std::int64_t block = first; block < stop; ++block) worker.run(block * width);
  });
}

}  // namespace

void run_fft_pass(const Problem& problem, const fft::HostPlan& plan) {
  (fft::precision_of(problem) == float64 ? run_lines<double> : run_lines<float>)(problem, plan);
}

}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void fft::run_on_host(const Problem& problem, const HostPlan& plan) {
  RADDLE_DISPATCH(run_fft_pass)(problem, plan);
}

}  // namespace raddle::kernels
#endif
