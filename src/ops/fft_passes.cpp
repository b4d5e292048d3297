#include "ops/fft_passes.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "kernels/fft/factors.h"
#include "kernels/fft/tables.h"
#include "ops/pointwise.h"
#include "ops/table_cache.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::ops {
namespace {

using kernels::fft::Form;
using kernels::fft::padded_length;
using kernels::fft::Pass;
using kernels::fft::Weighting;
using Numbers = std::vector<std::complex<double>>;

const runtime::Capabilities& capabilities_of(const Tensor& x) {
  return runtime::Backend::of(x.device()).capabilities();
}

std::int64_t longest_pass(const Tensor& x) {
  return kernels::fft::longest_pass(capabilities_of(x), real_dtype_of(x.dtype()));
}

Shape with_length(Shape shape, int axis, std::int64_t length) {
  shape[axis] = length;
  return shape;
}

/// A list of values, to broadcast along `axis` of `x`.
Tensor along(const Tensor& values, const Tensor& x, int axis) {
  return reshape(values, with_length(Shape::filled(x.ndim() - axis, 1), 0, values.size()));
}

void add_lines(Pass& pass, std::int64_t count, std::int64_t input, std::int64_t output,
               std::int64_t twiddle = 0) {
  if (count == 1) return;
  if (!pass.lines.empty() && pass.input.line_strides.back() == count * input &&
      pass.output.line_strides.back() == count * output && pass.twiddle_strides.back() == count * twiddle) {
    count *= pass.lines.back();
    for (Shape* list :
         {&pass.lines, &pass.input.line_strides, &pass.output.line_strides, &pass.twiddle_strides}) {
      list->pop_back();
    }
  }
  pass.lines.push_back(count);
  pass.input.line_strides.push_back(input);
  pass.output.line_strides.push_back(output);
  pass.twiddle_strides.push_back(twiddle);
}

/// One step of Stockham's algorithm through memory, on `total` points of which runs of `done` are
/// transformed.
struct Progress {
  std::int64_t total;
  std::int64_t done = 1;
  int passes = 0;
};

/// Lays out `pass` along `axis`, and queues it. Where it takes complex points, a real array gives pairs.
Tensor run_pass(Pass pass, Tensor x, int axis, Progress progress, std::int64_t result_length, DType dtype,
                const Tensor& weights = {}) {
  // Each axis that cannot merge costs a kernel arguments and divisions.
  constexpr int most_axes = 6;
  if (x.ndim() > most_axes) x = contiguous(x);
  const Shape shape = with_length(x.shape(), axis, result_length);
  validate_shape(OperationScope::name(), shape);
  Strides from = x.strides();
  Strides to = row_major_strides(shape);
  const auto count_reals = [&](Strides& strides, kernels::fft::Side& side, DType stored, bool takes_complex) {
    if (is_complex(stored)) {
      for (std::int64_t& stride : strides) stride *= 2;
    } else if (takes_complex) {
      side.part_stride = strides[axis];
      strides[axis] *= 2;
    }
  };
  count_reals(from, pass.input, x.dtype(), pass.reads_complex());
  count_reals(to, pass.output, dtype, pass.writes_complex());

  const std::int64_t done = progress.done;
  const std::int64_t columns = progress.total / pass.length;
  pass.input.point_stride = from[axis] * columns;
  // The last pass of one transform has the lines of the next one's first, and then writes as that would.
  const bool starts_anew = pass.weighting == Weighting::spectrum;
  pass.output.point_stride = to[axis] * (starts_anew ? 1 : done);
  pass.columns = columns;
  // Both the passes of one axis and the axes of one transform take turns.
  pass.runs_backward = (progress.passes + x.ndim() - 1 - axis) % 2 == 1;
  pass.twiddle_order = done > 1 ? done * pass.length : 1;
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == axis) {
      add_lines(pass, columns / done, from[axis] * done, to[axis] * done * pass.length,
                pass.weighting == Weighting::input ? 1 : 0);
      add_lines(pass, done, from[axis], to[axis] * (starts_anew ? pass.length : 1), 1);
    } else {
      add_lines(pass, shape[other], from[other], to[other]);
    }
  }
  if (pass.lines.empty()) {
    pass.lines = {1};
    pass.input.line_strides = pass.output.line_strides = pass.twiddle_strides = {0};
  }

  const TableKey key = {
      "fft", x.device(), complex_dtype_of(dtype), {pass.length, pass.in_pairs() ? 1 : 0, pass.twiddle_order}};
  const Tensor tables = cached_table(key, [&] {
    return upload_table(key, kernels::fft::Tables(pass, capabilities_of(x).is_gpu()).values());
  });
  const std::array operands = {x, tables, weights};
  return fusion::run(std::make_shared<kernels::fft::PassRoutine>(std::move(pass)),
                     std::span(operands).first(weights.defined() ? 3 : 2), shape, dtype, x.device());
}

/// The longest padded length that is best left in one pass, where each line of `x` makes `parts` of its
/// lines.
std::int64_t longest_whole(const Tensor& x, int axis, std::int64_t parts = 1) {
  // A CPU's lanes and threads need lines, and a split makes many.
  constexpr std::int64_t enough_lines = 64;
  const bool lacks_lines = !capabilities_of(x).is_gpu() && x.size() / x.shape(axis) * parts < enough_lines;
  return lacks_lines ? 1024 : longest_pass(x);
}

/// The lengths of the passes that transform `total` points. Empty if a prime factor is too large for one.
std::vector<std::int64_t> plan_passes(const Tensor& x, int axis, std::int64_t total) {
  const std::int64_t longest = longest_pass(x);
  // Lines that are not contiguous must be taken several at once, to use whole cache lines.
  const bool is_strided =
      capabilities_of(x).is_gpu() && std::abs(x.strides()[axis]) > 1 && x.size() > x.shape(axis);
  const std::int64_t whole = is_strided ? longest / 4 : longest_whole(x, axis);
  if (padded_length(total) <= whole) return {total};
  std::vector<std::int64_t> lengths =
      kernels::fft::split_evenly(total, std::min<std::int64_t>({whole, longest / 4, 2048}));
  const auto fits = [&](std::int64_t length) {
    return padded_length(length) <= longest_whole(x, axis, total / length);
  };
  if (!std::all_of(lengths.begin(), lengths.end(), fits)) lengths.clear();
  return lengths;
}

/// A real `x` is read as pairs, and a real `dtype` is written so.
Tensor run_passes(Tensor x, const std::vector<std::int64_t>& lengths, Fourier fourier, DType dtype) {
  Progress progress{.total = x.shape(fourier.axis) / (is_complex(x.dtype()) ? 1 : 2)};
  for (const std::int64_t length : lengths) {
    const bool is_last = progress.done * length == progress.total;
    const DType result = is_last ? dtype : complex_dtype_of(dtype);
    x = run_pass({.length = length,
                  .input = {.conjugated = fourier.inverse},
                  .output = {.conjugated = fourier.inverse},
                  .scale = is_last ? fourier.scale : 1},
                 x, fourier.axis, progress, progress.total * (is_complex(result) ? 1 : 2), result);
    progress.done *= length;
    ++progress.passes;
  }
  return x;
}

/// Bluestein's algorithm, where it does not fit one pass. Its products ride on the passes, and the way there
/// and the way back share one.
Tensor convolve_with_chirp(const Tensor& x, Fourier fourier) {
  const int axis = fourier.axis;
  const std::int64_t length = x.shape(axis);
  const std::int64_t padded = padded_length(length);
  TableKey key = {"chirp", x.device(), x.dtype(), {length}};
  const Tensor chirp = cached_table(key, [&] { return upload_table(key, kernels::fft::chirp(length)); });
  key.name = "chirp_filter";
  const Tensor filter = cached_table(key, [&] {
    const Tensor exact = asarray(kernels::fft::chirp_filter(length, padded), Device::cpu());
    return upload_table(key, complex_transform(exact, {}).to_vector<std::complex<double>>());
  });

  const std::vector<std::int64_t> lengths = plan_passes(x, axis, padded);
  expect(lengths.size() > 1, "a convolution that fits one pass is left to that pass");
  Tensor points = x;
  Progress progress{.total = padded};
  const auto advance = [&](Pass pass, const Tensor& weights = {}) {
    const std::int64_t done = pass.length * (pass.weighting == Weighting::spectrum ? 1 : progress.done);
    const std::int64_t result_length = pass.weighting == Weighting::output ? length : padded;
    pass.signal_length = length;
    points = run_pass(std::move(pass), points, axis, progress, result_length, x.dtype(), weights);
    progress.done = done;
    ++progress.passes;
  };
  const std::span<const std::int64_t> between = std::span(lengths).subspan(1, lengths.size() - 2);
  advance({.length = lengths[0], .input = {.conjugated = fourier.inverse}, .weighting = Weighting::input},
          chirp);
  for (const std::int64_t part : between) advance({.length = part});
  advance({.length = lengths.back(), .weighting = Weighting::spectrum}, filter);
  for (const std::int64_t part : between) advance({.length = part});
  advance({.length = lengths[0],
           .output = {.conjugated = fourier.inverse},
           .scale = fourier.scale,
           .weighting = Weighting::output},
          chirp);
  return points;
}

/// `(1 - i * root^k) / 2` for each bin of a real signal, which parts its even samples from its odd ones.
Tensor fold_weights(const Tensor& x, int axis, std::int64_t length) {
  const TableKey key = {"fft_fold", x.device(), complex_dtype_of(x.dtype()), {length}};
  const auto make = [&] {
    Numbers weights(length / 2 + 1);
    for (std::int64_t k = 0; k < std::ssize(weights); ++k) {
      const std::complex<double> root = kernels::fft::root_of_unity(k, length);
      weights[k] = {(1 + root.imag()) / 2, -root.real() / 2};
    }
    return upload_table(key, weights);
  };
  return along(cached_table(key, make), x, axis);
}

std::vector<std::int64_t> plan_pairs(const Tensor& x, int axis, std::int64_t length) {
  return length % 2 == 0 ? plan_passes(x, axis, length / 2) : std::vector<std::int64_t>();
}

Tensor long_transform_from_real(const Tensor& x, Fourier fourier) {
  const int axis = fourier.axis;
  const std::int64_t length = x.shape(axis);
  const DType dtype = complex_dtype_of(x.dtype());
  const std::vector<std::int64_t> lengths = plan_pairs(x, axis, length);
  if (lengths.empty()) return span_of(complex_transform(astype(x, dtype), fourier), axis, 0, length / 2 + 1);
  const Tensor points = run_passes(x, lengths, {axis, false, fourier.scale}, dtype);
  // The transform of the pairs is periodic, so the last bin takes its first point again.
  const std::int64_t half = length / 2;
  const Tensor k = fusion::positions({half + 1}, fusion::integers_for(0, half), x.device());
  const Tensor opposite = conj(take(points, where(k == 0, 0, half - k), axis));
  const Tensor bins =
      opposite + fold_weights(x, axis, length) * (take(points, where(k == half, 0, k), axis) - opposite);
  return fourier.inverse ? conj(bins) : bins;
}

Tensor long_transform_to_real(const Tensor& given, std::int64_t length, Fourier fourier) {
  const int axis = fourier.axis;
  const std::int64_t count = given.shape(axis);
  const Tensor k =
      along(fusion::positions({count}, fusion::integers_for(0, 2 * length), given.device()), given, axis);
  const Tensor bins = where((k == 0) | (k * 2 == length), real(given), fourier.inverse ? conj(given) : given);
  const std::vector<std::int64_t> lengths = plan_pairs(given, axis, length);
  if (lengths.empty()) {
    const Tensor mirrored = conj(flip(span_of(bins, axis, 1, (length + 1) / 2), axis));
    return real(complex_transform(concat({bins, mirrored}, axis), {axis, false, fourier.scale}));
  }
  const auto head = [&](const Tensor& x) { return span_of(x, axis, 0, count - 1); };
  const Tensor weights = span_of(fold_weights(given, axis, length), 0, 0, count - 1);
  const Tensor points = head(bins) + weights * (conj(head(flip(bins, axis))) - head(bins));
  return run_passes(points, lengths, {axis, false, 2 * fourier.scale}, real_dtype_of(given.dtype()));
}

constexpr std::int64_t points_of_real(std::int64_t length) { return length % 2 == 0 ? length / 2 : length; }

}  // namespace

Tensor span_of(const Tensor& x, int axis, std::int64_t first, std::int64_t stop) {
  return fusion::view(x, with_length(x.shape(), axis, stop - first), x.strides(),
                      fusion::offset_of(x) + first * x.strides()[axis]);
}

Tensor resized(const Tensor& x, int axis, std::int64_t length) {
  if (length <= x.shape(axis)) return span_of(x, axis, 0, length);
  return concat({x, zeros(with_length(x.shape(), axis, length - x.shape(axis)), x.dtype(), x.device())},
                axis);
}

Tensor complex_transform(const Tensor& x, Fourier fourier) {
  if (x.size() == 0) return x;
  const std::vector<std::int64_t> lengths = plan_passes(x, fourier.axis, x.shape(fourier.axis));
  return lengths.empty() ? convolve_with_chirp(x, fourier) : run_passes(x, lengths, fourier, x.dtype());
}

Tensor transform_from_real(const Tensor& x, Fourier fourier, const RealExtras& extras) {
  const std::int64_t length = x.shape(fourier.axis);
  const std::int64_t points = points_of_real(length);
  const DType dtype = extras.squared ? x.dtype() : complex_dtype_of(x.dtype());
  if (x.size() == 0) return empty(with_length(x.shape(), fourier.axis, length / 2 + 1), dtype, x.device());
  const bool windowed = extras.window.defined();
  if (padded_length(points) > longest_whole(x, fourier.axis)) {
    const Tensor bins = long_transform_from_real(windowed ? x * extras.window : x, fourier);
    return extras.squared ? real(bins * conj(bins)) : bins;
  }
  return run_pass({.form = length % 2 == 0 ? Form::from_pairs : Form::from_real,
                   .length = points,
                   .output = {.conjugated = fourier.inverse},
                   .scale = fourier.scale,
                   .windowed = windowed,
                   .squared = extras.squared},
                  x, fourier.axis, {points}, length / 2 + 1, dtype,
                  windowed ? contiguous(extras.window) : Tensor());
}

Tensor transform_to_real(const Tensor& bins, std::int64_t length, Fourier fourier) {
  const std::int64_t points = points_of_real(length);
  const DType dtype = real_dtype_of(bins.dtype());
  if (bins.size() == 0) return empty(with_length(bins.shape(), fourier.axis, length), dtype, bins.device());
  if (padded_length(points) > longest_whole(bins, fourier.axis))
    return long_transform_to_real(bins, length, fourier);
  return run_pass({.form = length % 2 == 0 ? Form::to_pairs : Form::to_real,
                   .length = points,
                   .input = {.conjugated = fourier.inverse},
                   .scale = fourier.scale},
                  bins, fourier.axis, {points}, length, dtype);
}

}  // namespace raddle::ops
