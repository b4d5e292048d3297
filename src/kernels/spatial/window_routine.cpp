#include "kernels/spatial/window_routine.h"

#include <algorithm>
#include <map>
#include <vector>

#include "core/layout.h"

namespace raddle::kernels {
namespace {

constexpr std::int64_t most_unrolled_taps = 16;

/// Folds the windows of one run. A CPU's run of columns is one vector. Otherwise each column has a total of
/// its own: a vector of channels, or a scalar.
class WindowTracer {
 public:
  /// `bounds` are the least and the greatest index of the input.
  WindowTracer(const WindowRoutine& routine, const PixelCode& in, const Pixel& pixel,
               const std::array<Value, 2>& bounds)
      : routine_(routine),
        in_(in),
        builder_(in.code.builder()),
        pixel_(pixel),
        bounds_(bounds),
        across_(in.geometry.axes[width_axis]),
        lanes_(in.grain.lanes),
        is_channels_last_(in.geometry.channels_last),
        has_column_vectors_(!is_channels_last_ && !in.is_gpu && lanes_ > 1) {
    const int columns = is_channels_last_ ? in.grain.strip : has_column_vectors_ ? 1 : lanes_;
    const Value identity = builder_.constant(routine.identity(), accumulator_of(in.geometry.dtype));
    totals_.reserve(columns);
    for (int column = 0; column < columns; ++column)
      totals_.emplace_back(splat(identity, is_channels_last_ || has_column_vectors_ ? lanes_ : 1));
  }

  void trace() {
    const WindowRoutine::Grouping& grouping = routine_.grouping();
    const bool unrolls = in_.geometry.taps() <= most_unrolled_taps;
    repeat(grouping.group_inputs, false, [&](Value member) {
      repeat(in_.geometry.axes[0].taps, unrolls, [&](Value plane) {
        repeat(in_.geometry.axes[1].taps, unrolls, [&](Value row) { fold_row(member, {plane, row}); });
      });
    });
    finish();
  }

 private:
  /// A row of the input under the windows.
  struct Row {
    Value member;  ///< Of the group of channels.
    Value offset;
    Value real;
    Value first_tap;
  };

  void repeat(std::int64_t count, bool unrolls, FunctionRef<void(Value)> body) const {
    if (!unrolls && count > 1) return builder_.loop(in_.code.index(0), count, 1, body);
    for (std::int64_t at = 0; at < count; ++at) body(in_.code.index(at));
  }

  void fold_row(Value member, const std::array<Value, 2>& taps) {
    Row row = {member, in_.code.index(0), {}, (taps[0] * in_.geometry.axes[1].taps + taps[1]) * across_.taps};
    for (const int axis : {0, 1}) {
      const Value coordinate =
          in_.window_start(axis, pixel_.position[axis]) + taps[axis] * in_.geometry.axes[axis].dilation;
      row.offset = row.offset + coordinate * in_.strides[axis];
      row.real = both(row.real, in_.window_contains(axis, coordinate));
    }
    if (row.real) row.offset = select(row.real, row.offset, 0);
    const Value start = in_.window_start(width_axis, pixel_.position[width_axis]);
    if (across_.taps <= most_unrolled_taps) return fold_taps(row, start, across_.taps);
    repeat(across_.taps, false, [&](Value tap) {
      fold_taps({row.member, row.offset, row.real, row.first_tap + tap}, start + tap * across_.dilation, 1);
    });
  }

  /// Folds `taps` of each window, where the first window's first is in column `start`.
  void fold_taps(const Row& row, Value start, std::int64_t taps) {
    if (has_column_vectors_) return fold_column_vectors(row, start, taps);
    const bool has_runs = !is_channels_last_ && lanes_ > 1 && taps == across_.taps &&
                          ImageCode::has_column_runs(in_.code.problem(), in_.geometry, lanes_);
    std::map<std::int64_t, Value> loaded;
    const auto load_once = [&](std::int64_t distance, int lanes) {
      Value& values = loaded[distance];
      if (!values) values = load(row, start + distance, lanes);
      return values;
    };
    fold(row, taps, [&](std::int64_t distance) {
      if (!has_runs) return load_once(distance, 1);
      const int lane = static_cast<int>((distance - across_.padding) & (lanes_ - 1));
      return extract(load_once(distance - lane, lanes_), lane);
    });
  }

  void fold_column_vectors(const Row& row, Value start, std::int64_t taps) {
    const Value columns = start + builder_.iota(start.dtype(), lanes_) * across_.stride;
    const auto gather = [&] {
      fold(row, taps, [&](std::int64_t distance) { return load(row, columns + distance, 1); });
    };
    if (across_.stride != 1 || in_.geometry.strides[width_axis] != 1) return gather();
    // Whole vectors may reach into other rows, though not out of the tensor.
    const Value first = origin(row) + row.offset + start;
    const Value last = first + ((taps - 1) * across_.dilation + lanes_ - 1);
    const auto load_vectors = [&] {
      fold(row, taps, [&](std::int64_t distance) {
        const Value values = in_.array.load(first + distance, lanes_);
        if (!across_.leaves_input()) return or_identity(row.real, values);
        // One comparison for both conditions: a row outside the input has no columns.
        const Value width = in_.inputs[width_axis];
        return or_identity(is_below(columns + distance, row.real ? select(row.real, width, 0) : width),
                           values);
      });
    };
    builder_.when((first >= bounds_[0]) & (last <= bounds_[1]), load_vectors, gather);
  }

  /// `element` takes a distance in columns from the first window's first tap.
  void fold(const Row& row, std::int64_t taps, FunctionRef<Value(std::int64_t distance)> element) const {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const Value weight =
          routine_.weight(in_, pixel_, (row.first_tap + tap) * routine_.grouping().group_inputs + row.member);
      for (std::int64_t column = 0; column < std::ssize(totals_); ++column) {
        const Value value = element(column * across_.stride + tap * across_.dilation);
        totals_[column].set(routine_.fold(totals_[column].get(), value, weight));
      }
    }
  }

  bool maps_channels() const {
    return routine_.grouping().group_inputs > 1 || routine_.grouping().group_outputs > 1;
  }

  Value origin(const Row& row) const {
    const Value channel = is_channels_last_ ? in_.lane_indices(pixel_.span) : pixel_.channel;
    const WindowRoutine::Grouping& grouping = routine_.grouping();
    return in_.origin(pixel_.image, channel / grouping.group_outputs * grouping.group_inputs + row.member);
  }

  Value load(const Row& row, Value column, int column_lanes) const {
    // Spare lanes and the end of a strip may be outside, even if no window is.
    const Value inside = in_.contains(width_axis, column);
    const Value offset = row.offset + select(inside, column, 0) * in_.strides[width_axis];
    const Value values = is_channels_last_ && !maps_channels()
                             ? in_.load(pixel_, offset)
                             : in_.array.load(origin(row) + offset, column_lanes);
    return or_identity(both(row.real, across_.leaves_input() ? inside : Value()), values);
  }

  Value or_identity(Value real, Value values) const {
    return real ? select(real, widen(values), routine_.identity()) : widen(values);
  }

  void finish() const {
    if (is_channels_last_) {
      for (int column = 0; column < std::ssize(totals_); ++column) {
        Pixel pixel = pixel_;
        Value& position = pixel.position[width_axis];
        position = position + column;
        const auto store = [&] {
          in_.finish(pixel, routine_.conclude(in_, pixel.position, totals_[column].get()));
        };
        column == 0 ? store() : builder_.when(position < in_.outputs[width_axis].divisor(), store);
      }
      return;
    }
    Value totals = splat(totals_[0].get(), lanes_);
    for (int lane = 1; lane < std::ssize(totals_); ++lane)
      totals = select(builder_.iota(int32, lanes_) == lane, totals_[lane].get(), totals);
    const Position position = {pixel_.position[0], pixel_.position[1], in_.lane_indices(pixel_.span)};
    in_.finish(pixel_, routine_.conclude(in_, position, totals));
  }

  const WindowRoutine& routine_;
  const PixelCode& in_;
  Builder& builder_;
  Pixel pixel_;
  std::array<Value, 2> bounds_;
  WindowAxis across_;
  int lanes_;
  bool is_channels_last_;
  bool has_column_vectors_;
  std::vector<Variable> totals_;
};

}  // namespace

void WindowRoutine::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                              KeyWriter& key) const {
  PixelRoutine::write_key(problem, capabilities, key);
  key.word(grouping_.group_inputs);
  key.word(grouping_.group_outputs);
}

PixelGrain WindowRoutine::grain(const Problem& problem, bool /*is_gpu*/) const {
  const WindowAxis& across = geometry().axes[width_axis];
  if (!geometry().channels_last || across.output < 4) return {problem.lanes, 1};
  return {problem.lanes, across.stride == 1 ? 4 : 2};
}

void WindowRoutine::trace_task(const PixelCode& in, const Pixel& first) const {
  const std::array<Value, 2> bounds = in.code.next_arguments<2>();
  in.for_each_run(first, [&](const Pixel& pixel) { WindowTracer(*this, in, pixel, bounds).trace(); });
}

void WindowRoutine::add_arguments(Launcher& launcher) const {
  const SpatialGeometry& at = geometry();
  const Reach reach =
      reach_of({at.images, at.channels, at.axes[0].input, at.axes[1].input, at.axes[2].input},
               {at.image_stride, at.channel_stride, at.strides[0], at.strides[1], at.strides[2]});
  launcher.add({reach.first, reach.last});
}

}  // namespace raddle::kernels
