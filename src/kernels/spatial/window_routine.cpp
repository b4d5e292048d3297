#include "kernels/spatial/window_routine.h"

#include <algorithm>
#include <map>
#include <vector>

#include "core/layout.h"
#include "kernels/row/few_columns.h"

namespace raddle::kernels {
namespace {

constexpr std::int64_t most_unrolled_taps = 16;

/// Folds the windows of one run, in each row of its band. A CPU's run of columns is one vector. Otherwise
/// each column has a total of its own: a vector of channels, or a scalar.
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
        down_(in.geometry.axes[1]),
        across_(in.geometry.axes[width_axis]),
        lanes_(in.grain.lanes),
        is_channels_last_(in.geometry.channels_last),
        has_column_vectors_(!is_channels_last_ && !in.is_gpu && lanes_ > 1) {
    const int columns = is_channels_last_ ? in.grain.strip : has_column_vectors_ ? 1 : lanes_;
    const Value identity = builder_.constant(routine.identity(), accumulator_of(in.geometry.dtype));
    totals_.resize(in.grain.rows);
    for (Totals& totals : totals_) {
      for (int column = 0; column < columns; ++column)
        totals.emplace_back(splat(identity, is_channels_last_ || has_column_vectors_ ? lanes_ : 1));
    }
  }

  void trace() {
    const WindowRoutine::Grouping& grouping = routine_.grouping();
    const bool unrolls = in_.geometry.taps() <= most_unrolled_taps;
    repeat(grouping.group_inputs, false, [&](Value member) {
      repeat(in_.geometry.axes[0].taps, unrolls, [&](Value plane) {
        if (in_.grain.rows > 1) return fold_band(member, plane);
        repeat(down_.taps, unrolls, [&](Value tap) {
          fold_row(member, plane, tap * down_.dilation, {{0, first_tap(plane, tap)}});
        });
      });
    });
    finish(pixel_, totals_[0]);
    for (int row = 1; row < in_.grain.rows; ++row) {
      Pixel pixel = pixel_;
      pixel.position[1] = pixel.position[1] + row;
      builder_.when(pixel.position[1] < in_.outputs[1].divisor(), [&] { finish(pixel, totals_[row]); });
    }
  }

 private:
  using Totals = std::vector<Variable>;

  /// A row of the band whose windows lie over a row of the input.
  struct Reader {
    int row = 0;
    Value first_tap;
  };

  /// A row of the input under the windows.
  struct Row {
    Value member;  ///< Of the group of channels.
    Value offset;
    Value real;
    std::vector<Reader> readers;
  };

  void repeat(std::int64_t count, bool unrolls, FunctionRef<void(Value)> body) const {
    if (!unrolls && count > 1) return builder_.loop(in_.code.index(0), count, 1, body);
    for (std::int64_t at = 0; at < count; ++at) body(in_.code.index(at));
  }

  Value first_tap(Value plane, Value row) const { return (plane * down_.taps + row) * across_.taps; }

  void fold_band(Value member, Value plane) {
    std::map<std::int64_t, std::vector<Reader>> readers_at;
    for (std::int64_t tap = 0; tap < down_.taps; ++tap) {
      const Value first = first_tap(plane, in_.code.index(tap));
      for (int row = 0; row < in_.grain.rows; ++row)
        readers_at[row * down_.stride + tap * down_.dilation].push_back({row, first});
    }
    for (const auto& [distance, readers] : readers_at)
      fold_row(member, plane, in_.code.index(distance), readers);
  }

  /// The row is `distance` below the top of the band's first windows.
  void fold_row(Value member, Value plane, Value distance, const std::vector<Reader>& readers) {
    const Value depth = in_.window_start(0, pixel_.position[0]) + plane * in_.geometry.axes[0].dilation;
    const Value height = in_.window_start(1, pixel_.position[1]) + distance;
    // The end of a band may be outside, even if no window is.
    const Value real = both(in_.window_contains(0, depth),
                            in_.grain.rows > 1 ? in_.contains(1, height) : in_.window_contains(1, height));
    Row row = {member, depth * in_.strides[0] + height * in_.strides[1], real, readers};
    if (real && !in_.grain.skips_loads) row.offset = select(real, row.offset, 0);
    const Value start = in_.window_start(width_axis, pixel_.position[width_axis]);
    if (across_.taps <= most_unrolled_taps) return fold_taps(row, start, across_.taps);
    repeat(across_.taps, false, [&](Value tap) {
      for (Reader& reader : row.readers) reader.first_tap = reader.first_tap + tap;
      fold_taps(row, start + tap * across_.dilation, 1);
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
    const Value steps = builder_.iota(start.dtype(), lanes_) * across_.stride;
    const Value columns = start + steps;
    const auto gather = [&] {
      fold(row, taps, [&](std::int64_t distance) { return load(row, columns + distance, 1); });
    };
    if (!is_small_stride(across_.stride) || in_.geometry.strides[width_axis] != 1) return gather();
    // Whole vectors may reach into other rows, though not out of the tensor.
    const Value first = origin(row) + row.offset + start;
    const Value last = first + ((taps - 1) * across_.dilation + (lanes_ - 1) * across_.stride);
    const auto load_vectors = [&] {
      fold(row, taps, [&](std::int64_t distance) {
        const Value at = first + distance;
        const Value values = in_.array.load(across_.stride == 1 ? at : at + steps, lanes_);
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
  void fold(const Row& row, std::int64_t taps, FunctionRef<Value(std::int64_t distance)> element) {
    for (const Reader& reader : row.readers) {
      const Totals& totals = totals_[reader.row];
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const Value weight = weight_of(row.member, reader.first_tap, tap);
        for (std::int64_t column = 0; column < std::ssize(totals); ++column) {
          const Value value = element(column * across_.stride + tap * across_.dilation);
          totals[column].set(routine_.fold(totals[column].get(), value, weight));
        }
      }
    }
  }

  /// The rows of a band share their weights.
  Value weight_of(Value member, Value first_tap, std::int64_t tap) {
    Value& weight = band_weights_[{first_tap.id(), tap}];
    if (!weight || in_.grain.rows == 1)
      weight = routine_.weight(in_, pixel_, (first_tap + tap) * routine_.grouping().group_inputs + member);
    return weight;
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
    const auto load_from = [&](Value place) {
      const Value offset = row.offset + place * in_.strides[width_axis];
      return is_channels_last_ && !maps_channels() ? in_.load(pixel_, offset)
                                                   : in_.array.load(origin(row) + offset, column_lanes);
    };
    if (!in_.grain.skips_loads) {
      return or_identity(both(row.real, across_.leaves_input() ? inside : Value()),
                         load_from(select(inside, column, 0)));
    }
    const Variable values(splat(builder_.constant(routine_.identity(), in_.geometry.dtype),
                                is_channels_last_ ? lanes_ : column_lanes));
    builder_.when(both(row.real, inside), [&] { values.set(load_from(column)); });
    return widen(values.get());
  }

  Value or_identity(Value real, Value values) const {
    return real ? select(real, widen(values), routine_.identity()) : widen(values);
  }

  void finish(const Pixel& first, const Totals& totals) const {
    if (is_channels_last_) {
      for (int column = 0; column < std::ssize(totals); ++column) {
        Pixel pixel = first;
        Value& position = pixel.position[width_axis];
        position = position + column;
        const auto store = [&] {
          in_.finish(pixel, routine_.conclude(in_, pixel.position, totals[column].get()));
        };
        column == 0 ? store() : builder_.when(position < in_.outputs[width_axis].divisor(), store);
      }
      return;
    }
    Value run = splat(totals[0].get(), lanes_);
    for (int lane = 1; lane < std::ssize(totals); ++lane)
      run = select(builder_.iota(int32, lanes_) == lane, totals[lane].get(), run);
    const Position position = {first.position[0], first.position[1], in_.lane_indices(first.span)};
    in_.finish(first, routine_.conclude(in_, position, run));
  }

  const WindowRoutine& routine_;
  const PixelCode& in_;
  Builder& builder_;
  Pixel pixel_;
  std::array<Value, 2> bounds_;
  WindowAxis down_;
  WindowAxis across_;
  int lanes_;
  bool is_channels_last_;
  bool has_column_vectors_;
  std::vector<Totals> totals_;  ///< For each row of the band.
  std::map<std::pair<ir::ValueId, std::int64_t>, Value> band_weights_;
};

}  // namespace

void WindowRoutine::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                              KeyWriter& key) const {
  PixelRoutine::write_key(problem, capabilities, key);
  key.word(grouping_.group_inputs);
  key.word(grouping_.group_outputs);
}

PixelGrains WindowRoutine::grains(const Problem& problem, const runtime::Capabilities& capabilities) const {
  constexpr std::int64_t most_band_taps = 9;
  const SpatialGeometry& at = geometry();
  const WindowAxis& down = at.axes[1];
  const WindowAxis& across = at.axes[width_axis];
  const PixelGrain plain = {problem.lanes, !at.channels_last || across.output < 4 ? 1
                                           : across.stride == 1                   ? 4
                                                                                  : 2};
  const bool shares_rows = down.taps > down.stride && down.dilation == 1 && down.output >= 4;
  const bool fits_registers =
      at.taps() <= most_band_taps && grouping_.group_inputs == 1 && size_of(at.dtype) <= 4;
  PixelGrains grains;
  if (!fills(capabilities)) {
    grains.add(plain);
  } else if (!shares_rows || !fits_registers) {
    grains.add(plain);
    grains.add({.lanes = plain.lanes, .strip = plain.strip, .skips_loads = true});
  } else if (plain.strip == 4 && down.stride == 1) {
    // With this many loads, branches around them cost more than they save.
    grains.add({.lanes = std::min(plain.lanes, 4), .strip = 4, .rows = 4, .resident_groups = 4});
    grains.add(plain);
  } else {
    grains.add({.lanes = plain.lanes, .rows = down.stride == 1 ? 4 : 2, .skips_loads = true});
    grains.add(plain);
  }
  return grains;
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
