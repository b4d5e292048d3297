#include "kernels/fft/line_code.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace raddle::kernels::fft {
namespace {

Traffic traffic_of(const Problem& problem, const Side& side, int binding, bool is_complex) {
  const Pass& pass = pass_of(problem);
  std::int64_t bits = side.point_stride | problem.bindings[binding].offset / size_of(precision_of(problem));
  for (const std::int64_t stride : side.line_strides) bits |= stride;
  const bool adjacent = is_complex && side.part_stride == 1;
  const bool dense = is_complex ? adjacent && side.point_stride == 2 : side.point_stride == 1;
  return {.dense = dense,
          .paired = adjacent && bits % 2 == 0,
          .across = !dense && pass.lines.back() > 1 &&
                    std::abs(side.line_strides.back()) < std::abs(side.point_stride)};
}

}  // namespace

Traffic input_traffic(const Problem& problem) {
  return traffic_of(problem, pass_of(problem).input, input_operand, pass_of(problem).reads_complex());
}

Traffic output_traffic(const Problem& problem) {
  return traffic_of(problem, pass_of(problem).output, result_binding(problem),
                    pass_of(problem).writes_complex());
}

LineCode::LineCode(FusedCode& code)
    : code_(code),
      pass_(pass_of(code.problem())),
      tables_(pass_, true),
      dtype_(precision_of(code.problem())) {
  constants_ = array(table_operand);
  if (pass_.windowed || pass_.weighting != Weighting::none) weights_ = array(weight_operand);
  const auto [origin, step] = code.next_arguments<2>();
  first_line_ = origin + code.builder().group_id(code.problem().index_dtype) * step;
  line_count_ = code.next_argument();
  columns_ = code.next_argument();
  signal_length_ = code.next_argument();
  extents_ = next_list();
  twiddle_strides_ = next_list();
  input_ = side(array(input_operand), input_traffic(code.problem()), pass_.reads_complex());
  output_ =
      side(array(result_binding(code.problem())), output_traffic(code.problem()), pass_.writes_complex());
  input_sign_ = code.next_argument(dtype_);
  scales_.re = code.next_argument(dtype_);
  scales_.im = code.next_argument(dtype_);
}

void LineCode::add_arguments(const Problem& problem, int lines_per_group, Launcher& launcher) {
  const Pass& pass = pass_of(problem);
  const std::int64_t last_origin = round_up(element_count(pass.lines), lines_per_group) - lines_per_group;
  launcher.add(
      {pass.runs_backward ? last_origin : 0, pass.runs_backward ? -lines_per_group : lines_per_group});
  launcher.add({element_count(pass.lines), pass.columns, pass.signal_length});
  launcher.add(pass.lines);
  launcher.add(pass.twiddle_strides);
  for (const Side* side : {&pass.input, &pass.output}) {
    launcher.add(side->line_strides);
    launcher.add({side->point_stride, side->part_stride});
  }
  const double scale = pass.form == Form::from_pairs ? pass.scale / 2 : pass.scale;
  for (const double number :
       {pass.input.conjugated ? -1.0 : 1.0, scale, pass.output.conjugated ? -scale : scale}) {
    launcher.add({static_cast<std::int64_t>(to_bits(number, precision_of(problem)))});
  }
}

std::vector<Value> LineCode::next_list() {
  std::vector<Value> values(pass_.lines.size());
  for (Value& value : values) value = code_.next_argument();
  return values;
}

LineCode::SideCode LineCode::side(Array memory, Traffic traffic, bool is_complex) {
  std::vector<Value> line_strides = next_list();
  const auto [point_stride, part_stride] = code_.next_arguments<2>();
  return {memory, traffic, std::move(line_strides),
          traffic.dense ? code_.index(is_complex ? 2 : 1) : point_stride,
          traffic.dense ? code_.index(1) : part_stride};
}

Complex LineCode::constant(std::int64_t start, Value index) const {
  return load_pair(constants_, index * 2 + 2 * start);
}

Value LineCode::line_index(const Run& run) const { return first_line_ + cast(run.line, first_line_.dtype()); }

Value LineCode::is_real(const Run& run) const {
  const Value exists = line_index(run) < line_count_;
  return run.active ? exists & run.active : exists;
}

/// Lines past the last repeat it.
Value LineCode::locate(const Run& run, const std::vector<Value>& strides) const {
  Value rest = minimum(line_index(run), line_count_ - 1);
  Value offset = code_.index(0);
  for (std::size_t axis = strides.size() - 1; axis > 0; --axis) {
    const Value quotient = rest / extents_[axis];
    offset = offset + (rest - quotient * extents_[axis]) * strides[axis];
    rest = quotient;
  }
  return offset + rest * strides[0];
}

Complex LineCode::load(Value start, Value position) const {
  const Value at = start + cast(position, start.dtype()) * input_.point_stride;
  if (input_.traffic.paired) return load_pair(input_.array, at);
  const Value re = input_.array.load(at);
  return {re, pass_.reads_complex() ? input_.array.load(at + input_.part_stride)
                                    : code_.builder().constant(0, dtype_)};
}

Complex LineCode::read_point(Value start, Value position) const {
  const std::int64_t length = pass_.length;
  if (pass_.form == Form::to_real) {
    const Complex bin = load(start, minimum(position, length - position));
    const Value sign = select(position <= length / 2, input_sign_, -input_sign_);
    return {bin.re, select(position == 0, 0, bin.im * sign)};
  }
  Complex point = load(start, position);
  if (pass_.form == Form::to_pairs) {
    Complex opposite = load(start, length - position);
    // A real signal's first and last bins are real.
    point.im = select(position == 0, 0, point.im * input_sign_);
    opposite.im = select(position == 0, 0, opposite.im * -input_sign_);
    return point + opposite + times_i(constant(tables_.half_roots, position) * (point - opposite));
  }
  if (pass_.form == Form::complex) return {point.re, point.im * input_sign_};
  if (!pass_.windowed) return point;
  if (pass_.form == Form::from_real) return {point.re * weights_.load(position), point.im};
  const Complex weights = is_piece_aligned(code_.problem(), weight_operand)
                              ? load_pair(weights_, position * 2)
                              : Complex{weights_.load(position * 2), weights_.load(position * 2 + 1)};
  return {point.re * weights.re, point.im * weights.im};
}

Complex LineCode::twiddle(Value power) const {
  const Complex fine = constant(tables_.fine, power & ((std::int64_t{1} << tables_.fine_bits) - 1));
  return fine * constant(tables_.coarse, power >> tables_.fine_bits);
}

Value LineCode::place_of(const Run& run, Value position) const {
  return cast(position, columns_.dtype()) * columns_ + locate(run, twiddle_strides_);
}

Complex LineCode::weight(const Run& run, Value position) const {
  return load_pair(weights_, place_of(run, position) * 2);
}

Points LineCode::read_weighted(const Run& run) const {
  const Value start = locate(run, input_.line_strides);
  const Value zero = code_.builder().constant(0, dtype_);
  Points points(run.count, {zero, zero});
  for (int i = 0; i < run.count && std::int64_t{i} * run.stride < pass_.input_points(); ++i) {
    const Value exists = place_of(run, run.first + i * run.stride) < signal_length_;
    const Value position = select(exists, run.first + i * run.stride, 0);
    const Complex point = read_point(start, position) * weight(run, position);
    points[i] = {select(exists, point.re, 0), select(exists, point.im, 0)};
  }
  return points;
}

Points LineCode::read(const Run& run) const {
  if (pass_.weighting == Weighting::input) return read_weighted(run);
  const std::int64_t length = pass_.length;
  const Value start = locate(run, input_.line_strides);
  const Value zero = code_.builder().constant(0, dtype_);
  const int inside = static_cast<int>(std::min<std::int64_t>(run.count, (length - 1) / run.stride + 1));
  const auto clamped = [&](int i) {
    const Value position = run.first + i * run.stride;
    return std::int64_t{i + 1} * run.stride > length ? minimum(position, length - 1) : position;
  };
  Points points(run.count, {zero, zero});
  for (int i = 0; i < inside; ++i) points[i] = read_point(start, clamped(i));

  if (pass_.twiddle_order > 1) {
    // Threads differ in their twiddles, so reading one is dear. Most are products of a few.
    const Value column = locate(run, twiddle_strides_);
    Points twiddles = {twiddle(column * cast(clamped(0), column.dtype()))};
    for (int half = 1; half < inside; half *= 2) {
      const Complex step = twiddle(column * (half * run.stride));
      for (int i = 0; i < half; ++i) twiddles.push_back(twiddles[i] * step);
    }
    for (int i = 0; i < inside; ++i) points[i] = points[i] * twiddles[i];
  }
  for (int i = 0; i < inside && tables_.convolves(); ++i) {
    const Complex point = points[i] * constant(tables_.chirps, clamped(i));
    const Value exists = run.first + i * run.stride < length;
    points[i] = i + 1 < inside ? point : Complex{select(exists, point.re, 0), select(exists, point.im, 0)};
  }
  return points;
}

void LineCode::store(Value start, Value position, Complex value) const {
  const Value at = start + cast(position, start.dtype()) * output_.point_stride;
  value = {value.re * scales_.re, value.im * scales_.im};
  if (output_.traffic.paired) return store_pair(output_.array, at, value);
  output_.array.store(at, pass_.squared ? fma(value.re, value.re, value.im * value.im) : value.re);
  if (pass_.writes_complex()) output_.array.store(at + output_.part_stride, value.im);
}

void LineCode::write(const Run& run, const Points& points) const {
  const std::int64_t stop = pass_.output_points();
  const Value start = locate(run, output_.line_strides);
  const int count = static_cast<int>(std::min<std::int64_t>(run.count, ceil_div(stop, run.stride)));
  const bool is_weighted = pass_.weighting == Weighting::output;
  Points values = points;
  std::vector<Value> exists(count);
  for (int i = 0; i < count; ++i) {
    const Value position = run.first + i * run.stride;
    if (is_weighted) {
      exists[i] = place_of(run, position) < signal_length_;
      values[i] = conjugate(points[i]) * weight(run, select(exists[i], position, 0));
    } else if (std::int64_t{i + 1} * run.stride > stop) {
      exists[i] = position < stop;
    }
  }
  code_.builder().when(is_real(run), [&] {
    for (int i = 0; i < count; ++i) {
      const auto store_point = [&] { store(start, run.first + i * run.stride, values[i]); };
      exists[i] ? code_.builder().when(exists[i], store_point) : store_point();
    }
  });
}

void LineCode::write_unfolded(const Run& run, Complex point, Complex opposite) const {
  const Complex sum = point + conjugate(opposite);
  const Complex turned = times_i(constant(tables_.half_roots, run.first) * (point - conjugate(opposite)));
  const Value start = locate(run, output_.line_strides);
  code_.builder().when(is_real(run), [&] {
    store(start, pass_.length - run.first, conjugate(sum + turned));
    store(start, run.first, sum - turned);
  });
}

}  // namespace raddle::kernels::fft
