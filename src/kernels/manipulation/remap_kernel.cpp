#include "kernels/manipulation/remap_kernel.h"

#include <algorithm>

#include "kernels/divider.h"
#include "kernels/manipulation/remap.h"
#include "kernels/manipulation/words.h"

namespace raddle::kernels {
namespace {

using Rule = AxisMap::Rule;

/// A place in the source. It is always safe to load from.
struct Source {
  Value index;
  Value is_inside;  ///< False in constant padding.
};

class RemapTracer {
 public:
  RemapTracer(const Problem& problem, const RemapTiling& tiling)
      : maps_(routine_of<Remap>(problem).axes()),
        tiling_(tiling),
        index_dtype_(problem.index_dtype),
        coordinate_dtype_(tiling.has_long_axes ? int64 : int32),
        builder_("remap", tiling.threads),
        code_(builder_, problem),
        team_(builder_, 1, {.size = tiling.threads}, index_dtype_) {
    const DType word = word_for(problem.operand_dtypes[0]);
    source_ = builder_.global(0, word);
    result_ = builder_.global(result_binding(problem), word);
    fill_ = code_.next_argument(real_dtype_of(word));
    const Value imaginary = code_.next_argument(real_dtype_of(word));
    if (word == complex128) fill_ = make_complex(fill_, imaginary);
    rows_ = code_.next_argument();
    axes_.resize(maps_.size());
    for (AxisArguments& axis : axes_) {
      const auto [size, stride, shift] = code_.next_arguments<3>();
      const Divider divider(code_, tiling.divides_quickly);
      axis = {size, stride, divider.divisor(), shift, divider};
    }
  }

  /// Threads take aligned vectors of the flat result, so stores are whole however odd the rows are.
  ir::Kernel trace_gpu() {
    const int lanes = tiling_.lanes;
    const Value length = axes_.back().extent;
    const Value count = rows_ * length;
    const Value first = builder_.group_id(index_dtype_) * (tiling_.threads * tiling_.items * lanes);
    team_.for_each_unrolled(
        first, (count + (lanes - 1)) & -lanes, lanes, tiling_.items, [&](const Span& span) {
          Value row = axes_.size() > 1 ? span.index : code_.index(0);
          const Value column = axes_.size() > 1 ? axes_.back().divider.split(row) : span.index;
          const Value values = read_vector(row, column);
          team_.commit(span, [this, at = span.index, values, count, lanes] {
            const auto store_whole = [&] { result_.store(at, values); };
            if (!tiling_.straddles_rows) return store_whole();
            builder_.when(at + lanes <= count, store_whole, [&] { result_.store(at, values, count - at); });
          });
        });
    return builder_.take();
  }

  /// A row is a plain copy between two stretches of padding.
  ir::Kernel trace_cpu() {
    const std::array<Value, 3> arguments = code_.next_arguments<3>();
    const Value parts = arguments[0];
    const Value part_length = arguments[1];
    const AxisArguments& last = axes_.back();
    team_.for_each_task(rows_ * parts, arguments[2], [&](Value task) {
      const Value row = unsigned_quotient(task, parts);
      const Value first = minimum((task - row * parts) * part_length, last.extent);
      const Value stop = minimum(first + part_length, last.extent);
      const Source start = locate_row(row);
      const Value target = row * last.extent;
      if (maps_.back().rule == Rule::stretch) return write_padding(start, target, first, stop, last.size);
      const auto bounded = [&](Value column) {
        return select(start.is_inside, minimum(maximum(column, first), stop), stop);
      };
      const Value left = bounded(last.shift);
      const Value right = bounded(last.shift + last.size);
      write_padding(start, target, first, left, last.size);
      copy_run(start.index - last.shift, target, left, right);
      write_padding(start, target, right, stop, -last.size);
    });
    return builder_.take();
  }

 private:
  struct AxisArguments {
    Value size;
    Value stride;
    Value extent;
    Value shift;
    Divider divider;
  };

  Value truth() { return builder_.constant(true, bool_); }

  /// The source's position along an axis for the result's.
  Source locate(std::size_t axis, Value given) {
    const AxisMap& map = maps_[axis];
    const Value size = cast(axes_[axis].size, coordinate_dtype_);
    const Value coordinate = cast(given, coordinate_dtype_);
    const Value period = map.rule == Rule::reflect ? (size - 1) * 2 : size;
    Value at = coordinate - cast(axes_[axis].shift, coordinate_dtype_);
    if (map.goes_far()) at = at % period;
    Value is_inside = truth();
    switch (map.rule) {
      case Rule::same: at = coordinate; break;
      case Rule::constant:
        is_inside = as_unsigned(at) < as_unsigned(size);
        at = select(is_inside, at, 0);
        break;
      case Rule::reflect: at = minimum(abs(at), period - abs(at)); break;
      case Rule::edge: at = minimum(maximum(at, 0), size - 1); break;
      case Rule::wrap: at = select(at < 0, at + size, select(at < size, at, at - size)); break;
      case Rule::stretch:
        at = unsigned_quotient(coordinate, builder_.constant(map.extent / map.size, coordinate_dtype_));
    }
    return {cast(at, index_dtype_), is_inside};
  }

  Source locate_row(Value row) {
    Source start{code_.index(0), truth()};
    for (int axis = static_cast<int>(axes_.size()) - 2; axis >= 0; --axis) {
      const Source along = locate(axis, axis > 0 ? axes_[axis].divider.split(row) : row);
      start = {start.index + along.index * axes_[axis].stride, start.is_inside & along.is_inside};
    }
    return start;
  }

  Value read(const Source& start, Value columns) {
    const Source along = locate(axes_.size() - 1, columns);
    return select(start.is_inside & along.is_inside, source_.load(start.index + along.index, tiling_.lanes),
                  fill_);
  }

  /// Lanes that do not stay are in the `next` row. A row of padding counts as one with no columns, so that
  /// each lane makes one comparison.
  Value read_constant(const Source& start, const Source& next, Value stays, Value column) {
    const AxisArguments& last = axes_.back();
    const Value first = column - last.shift;
    const Value at = select(stays, first, first - last.extent) + builder_.iota(index_dtype_, tiling_.lanes);
    const Value size =
        select(stays, select(start.is_inside, last.size, 0), select(next.is_inside, last.size, 0));
    const Value is_inside = as_unsigned(at) < as_unsigned(size);
    return select(is_inside, source_.load(select(is_inside, select(stays, start.index, next.index) + at, 0)),
                  fill_);
  }

  Value read_vector(Value row, Value column) {
    const Source start = locate_row(row);
    if (tiling_.reads_vectors) return read(start, column);
    const Value columns = column + builder_.iota(index_dtype_, tiling_.lanes);
    if (!tiling_.straddles_rows) return read(start, columns);
    const Value length = axes_.back().extent;
    const Source next = locate_row(minimum(row + 1, rows_ - 1));
    const Value stays = builder_.iota(index_dtype_, tiling_.lanes) < length - column;
    if (maps_.back().rule == Rule::constant) return read_constant(start, next, stays, column);
    return read({select(stays, start.index, next.index), select(stays, start.is_inside, next.is_inside)},
                select(stays, columns, columns - length));
  }

  /// Writes the columns from `first` to `stop` of the row that starts at `to`.
  void write_run(Value to, Value first, Value stop, FunctionRef<Value(const Span&)> values_of) {
    const auto write = [&](const Span& span) {
      result_.store(to + span.index, values_of(span), span.count, tiling_.streams && !span.count);
    };
    if (tiling_.streams) {
      const Value head = minimum(-(to + first) & (tiling_.lanes - 1), stop - first);
      builder_.when(head > 0, [&] { write({.index = first, .lanes = tiling_.lanes, .count = head}); });
      first = first + head;
    }
    team_.for_each(first, stop, tiling_.lanes, write);
  }

  /// `from` is where column 0 would be in the source.
  void copy_run(Value from, Value to, Value first, Value stop) {
    constexpr std::int64_t bytes_ahead = 2 << 10;
    write_run(to, first, stop, [&](const Span& span) {
      return source_.load(from + span.index, span.lanes, span.count, tiling_.streams ? bytes_ahead : 0);
    });
  }

  /// `period` leads from these columns to their equals in a source that wraps.
  void write_padding(const Source& start, Value to, Value first, Value stop, Value period) {
    const bool is_constant = std::any_of(maps_.begin(), maps_.end(),
                                         [](const AxisMap& map) { return map.rule == Rule::constant; });
    const AxisMap& last = maps_.back();
    if (last.rule == Rule::same && !is_constant) return;
    if (last.rule == Rule::wrap && !last.goes_far())
      return copy_run(start.index - axes_.back().shift + period, to, first, stop);
    write_run(to, first, stop, [&](const Span& span) {
      if (is_constant) return splat(fill_, span.lanes);
      const Value columns =
          cast(span.index, coordinate_dtype_) + builder_.iota(coordinate_dtype_, span.lanes);
      return source_.load(start.index + locate(axes_.size() - 1, columns).index, span.lanes, span.count);
    });
  }

  const std::vector<AxisMap>& maps_;
  RemapTiling tiling_;
  DType index_dtype_;
  DType coordinate_dtype_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  Array source_;
  Array result_;
  Value fill_;
  Value rows_;
  std::vector<AxisArguments> axes_;
};

}  // namespace

ir::Kernel trace_remap(const Problem& problem, const RemapTiling& tiling) {
  RemapTracer tracer(problem, tiling);
  return tiling.threads > 1 ? tracer.trace_gpu() : tracer.trace_cpu();
}

}  // namespace raddle::kernels
