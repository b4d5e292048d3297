#include "kernels/gather/scatter_kernel.h"

#include <array>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

enum Input : std::uint8_t { values_operand, indices_operand, order_operand, stops_operand, folds_operand };
constexpr Input claims_operand = order_operand;
enum Walk : std::uint8_t { in_values, in_indices, in_target, in_table, walks };

/// A point of the space. The offsets leave its step along the axis out.
struct Place {
  std::array<Value, walks> offsets;
  Value step;
};

struct Choice {
  Value position;  ///< In range, even if the index is not.
  Value writes;
};

class ScatterTracer {
 public:
  ScatterTracer(const Problem& problem, const ScatterGeometry& geometry, const ScatterTiling& tiling,
                int subgroup_size)
      : geometry_(geometry),
        tiling_(tiling),
        row_(geometry.shape.size() - 1),
        builder_("scatter", tiling.team.threads()),
        code_(builder_, problem),
        team_(builder_, subgroup_size, tiling.team, problem.index_dtype),
        values_(operand_array(code_, values_operand)),
        result_(result_array(code_)) {
    for (Value* argument :
         {&tasks_, &per_group_, &part_length_, &parts_, &owners_, &target_offset_, &extent_, &block_})
      *argument = code_.next_argument();
    for (int dimension = 0; dimension <= row_; ++dimension) shape_.push_back(code_.next_argument());
    const std::array given = {&geometry.values, &geometry.indices, &geometry.target, &geometry.table};
    for (int walk = 0; walk < walks; ++walk) {
      for (const std::int64_t stride : *given[walk]) {
        const Value argument = code_.next_argument();
        strides_[walk].push_back(stride == 0 || stride == 1 ? code_.index(stride) : argument);
      }
    }
  }

  ir::Kernel trace(bool folds_blocks) {
    team_.for_each_task(tasks_, per_group_, [&](Value task) {
      const bool walks_axis = geometry_.method == ScatterMethod::in_order;
      if (tiling_.shares_targets) owner_ = take_digit(task, owners_);
      first_ = tiling_.is_split ? take_digit(task, parts_) * part_length_ : code_.index(0);
      stop_ = tiling_.is_split ? minimum(first_ + part_length_, shape_[row_]) : shape_[row_];
      const Value steps = shape_[geometry_.axis];
      if (folds_blocks) return for_each_span(locate(task, steps / block_), &ScatterTracer::fold_block);
      if (geometry_.method == ScatterMethod::in_shared) return add_in_shared(locate(task, code_.index(1)));
      if (geometry_.copies) {
        const Place target = locate(task, extent_);
        return geometry_.method == ScatterMethod::claimed ? copy_claimant(target) : copy_with_run(target);
      }
      Place place = locate(task, walks_axis ? code_.index(1) : steps);
      if (geometry_.method == ScatterMethod::sorted) return for_each_span(place, &ScatterTracer::write_run);
      if (!walks_axis) return write_row(place);
      builder_.loop(0, steps, 1, [&](Value step) {
        place.step = step;
        write_row(place);
      });
    });
    return builder_.take();
  }

 private:
  /// Takes the lowest digit off `number`.
  static Value take_digit(Value& number, Value base) {
    const Value whole = std::exchange(number, number / base);
    return whole - number * base;
  }

  Place moved(Place place, int dimension, Value coordinate) const {
    for (int walk = 0; walk < walks; ++walk)
      place.offsets[walk] = place.offsets[walk] + coordinate * strides_[walk][dimension];
    return place;
  }

  Place locate(Value task, Value steps) const {
    Place place{{code_.index(0), code_.index(0), target_offset_, code_.index(0)}, {}};
    for (int dimension = row_ - 1; dimension >= 0; --dimension) {
      const bool is_axis = dimension == geometry_.axis;
      const Value coordinate = dimension == 0 ? task : take_digit(task, is_axis ? steps : shape_[dimension]);
      if (is_axis) {
        place.step = coordinate;
      } else {
        place = moved(place, dimension, coordinate);
      }
    }
    return place;
  }

  Value at(const Place& place, Walk walk, Value step) const {
    return place.offsets[walk] + step * strides_[walk][geometry_.axis];
  }

  /// A number of steps from an operand that is laid out like the indices.
  Value steps_at(Input operand, const Place& place, Value step) const {
    return cast(operand_array(code_, operand).load(at(place, in_indices, step)), code_.problem().index_dtype);
  }

  Value load_values(const Place& place, Value step, const Span& span) const {
    const Value index = at(place, in_values, step);
    return geometry_.values[row_] == 0 ? splat(values_.load(index), span.lanes)
                                       : values_.load(index, span.lanes, span.count);
  }

  Choice resolve(const Place& place, Value step) const {
    const Value given = operand_array(code_, indices_operand).load(at(place, in_indices, step));
    const DType wide = size_of(given.dtype()) == 8 ? int64 : code_.problem().index_dtype;
    const Value extent = cast(extent_, wide);
    Value position = cast(given, wide);
    if (is_signed(given.dtype())) position = select(position < 0, position + extent, position);
    const DType bits = unsigned_of_size(size_of(wide));
    const Value is_inside = bitcast(position, bits) < bitcast(extent, bits);
    return {cast(select(is_inside, position, 0), code_.problem().index_dtype), is_inside};
  }

  static Value claim_of(const Place& place) { return cast(place.step + 1, uint32); }

  Choice choose(const Place& place) {
    auto [position, writes] = resolve(place, place.step);
    report_bad_index(code_, ~writes);
    if (tiling_.shares_targets) {
      writes = writes & ((position & (owners_ - 1)) == owner_);
    } else if (geometry_.method == ScatterMethod::claimed) {
      writes = writes &
               (operand_array(code_, claims_operand).load(at(place, in_table, position)) == claim_of(place));
    } else if (geometry_.method == ScatterMethod::look_ahead) {
      writes = writes & (last_step_with(place, position) == place.step);
    }
    return {position, writes};
  }

  Value last_step_with(const Place& place, Value position) {
    lang::Accumulator last(team_, Op::maximum, position.dtype(), 1, true);
    team_.for_each(code_.index(0), shape_[geometry_.axis], 1, [&](const Span& span) {
      last.add(span, select(resolve(place, span.index).position == position, span.index, 0));
    });
    return last.result();
  }

  Value combined(Value total, Value more) const {
    total = cast(total, fold_dtype(values_.dtype()));
    more = cast(more, total.dtype());
    if (geometry_.reduce == ScatterReduce::add) return total + more;
    return geometry_.reduce == ScatterReduce::max ? maximum(total, more) : minimum(total, more);
  }

  DType atomic_dtype() const { return is_floating(values_.dtype()) ? float32 : uint32; }
  Array old_values() const {
    return geometry_.copies ? operand_array(code_, old_values_operand(geometry_)) : result_;
  }

  void write(Value index, Value values, const Span& span) {
    if (geometry_.method == ScatterMethod::claiming) return lang::atomic(Op::maximum, result_, index, values);
    if (geometry_.method == ScatterMethod::atomic) {
      return lang::atomic(Op::add, builder_.global(result_binding(code_.problem()), atomic_dtype()), index,
                          bitcast(values, atomic_dtype()));
    }
    if (geometry_.reduce != ScatterReduce::none)
      values = cast(combined(result_.load(index, span.lanes, span.count), values), result_.dtype());
    result_.store(index, values, span.count);
  }

  void write_row(const Place& row) {
    const auto write_span = [&](const Place& place, const Choice& choice, const Span& span) {
      const Value values = geometry_.method == ScatterMethod::claiming ? claim_of(place)
                                                                       : load_values(place, place.step, span);
      const Value index = at(place, in_target, choice.position);
      return [=, this] { builder_.when(choice.writes, [&] { write(index, values, span); }); };
    };
    if (geometry_.shape[row_] == 1) return team_.once(write_span(row, choose(row), {}));
    const Choice shared = geometry_.indices[row_] == 0 ? choose(row) : Choice();
    const auto write_spans = [&] {
      team_.for_each(first_, stop_, tiling_.lanes, [&](const Span& span) {
        const Place place = moved(row, row_, span.index);
        team_.commit(span, write_span(place, shared.writes ? shared : choose(place), span));
      });
    };
    // A GPU loads the values while it waits for the index.
    shared.writes && !team_.is_gpu() ? builder_.when(shared.writes, write_spans) : write_spans();
  }

  void add_in_shared(const Place& line) {
    const Array totals = builder_.shared(atomic_dtype(), power_of_two_above(geometry_.extent));
    team_.for_each(code_.index(0), extent_, 1, [&](const Span& span) {
      const Value old = bitcast(old_values().load(at(line, in_target, span.index)), totals.dtype());
      team_.commit(span, [=] { totals.store(span.index, old); });
    });
    lang::barrier(builder_);
    team_.for_each(code_.index(0), shape_[geometry_.axis], 1, [&](const Span& span) {
      const Choice choice = resolve(line, span.index);
      const Value value = bitcast(load_values(line, span.index, span), totals.dtype());
      team_.commit(span, [=, this] {
        report_bad_index(code_, ~choice.writes);
        lang::atomic(Op::add, totals, choice.position, value);
      });
    });
    lang::barrier(builder_);
    team_.for_each(code_.index(0), extent_, 1, [&](const Span& span) {
      const Value total = bitcast(totals.load(span.index), result_.dtype());
      team_.commit(span, [=, this] { result_.store(at(line, in_target, span.index), total); });
    });
  }

  /// Writes the row of a `target`, whose step is its position.
  void fill_row(const Place& target, FunctionRef<Value(const Place&, const Span&)> values_of) {
    team_.for_each(first_, stop_, tiling_.lanes, [&](const Span& span) {
      const Place place = moved(target, row_, span.index);
      const Value values = values_of(place, span);
      team_.commit(span, [=, this] { result_.store(at(place, in_target, place.step), values); });
    });
  }

  Value load_old(const Place& target, const Span& span) const {
    return old_values().load(at(target, in_target, target.step), span.lanes);
  }

  void copy_claimant(const Place& target) {
    const Value claim = cast(operand_array(code_, claims_operand).load(at(target, in_table, target.step)),
                             code_.problem().index_dtype);
    const auto load_claimant = [&](const Place& place, const Span& span) {
      return load_values(place, maximum(claim - 1, 0), span);
    };
    const auto keep = [&](const Place& place, const Span& span) { return load_old(place, span); };
    builder_.when(
        claim > 0, [&] { fill_row(target, load_claimant); }, [&] { fill_row(target, keep); });
  }

  void copy_with_run(const Place& target) {
    const Value first = steps_at(indices_operand, target, target.step);
    const Value stop = steps_at(indices_operand, target, target.step + 1);
    // Indices that are out of range come last.
    report_bad_index(code_, (target.step + 1 == extent_) & (stop != shape_[geometry_.axis]));
    fill_row(target, [&](const Place& place, const Span& span) {
      const Variable values(load_old(place, span));
      builder_.when(first < stop, [&] {
        const Value run = fold_run(place, first, stop, span);
        values.set(cast(combined(values.get(), run), result_.dtype()));
      });
      return values.get();
    });
  }

  void for_each_span(const Place& row, void (ScatterTracer::*body)(const Place&, const Span&)) {
    team_.for_each(first_, stop_, tiling_.lanes, [&](const Span& span) {
      team_.commit(span, [=, this] { (this->*body)(moved(row, row_, span.index), span); });
    });
  }

  Value sorted_values(const Place& place, Value step, const Span& span) const {
    return load_values(place, steps_at(order_operand, place, step), span);
  }

  void fold_steps(const Variable& total, const Place& place, Value first, Value stop, const Span& span) {
    builder_.loop(first, stop, 1, [&](Value step) {
      const Value more = sorted_values(place, step, span);
      total.set(combined(total.get(), more));
    });
  }

  void fold_block(const Place& place, const Span& span) {
    const Value first = place.step * block_;
    builder_.when(
        steps_at(indices_operand, place, first) == steps_at(indices_operand, place, first + block_ - 1), [&] {
          const Variable total(cast(sorted_values(place, first, span), result_.dtype()));
          fold_steps(total, place, first + 1, first + block_, span);
          result_.store(at(place, in_table, place.step), total.get(), span.count);
        });
  }

  /// The run is not empty.
  Value fold_run(const Place& place, Value first, Value stop, const Span& span) {
    const Variable total(cast(sorted_values(place, first, span), fold_dtype(values_.dtype())));
    Value rest = first + 1;
    if (geometry_.block > 0) {
      const Value first_block = first / block_ + 1;
      const Value stop_block = maximum(stop / block_, first_block);
      fold_steps(total, place, rest, minimum(first_block * block_, stop), span);
      builder_.loop(first_block, stop_block, 1, [&](Value block) {
        const Value more =
            operand_array(code_, folds_operand).load(at(place, in_table, block), span.lanes, span.count);
        total.set(combined(total.get(), more));
      });
      rest = stop_block * block_;
    }
    fold_steps(total, place, rest, stop, span);
    return total.get();
  }

  /// The first step of each run does all its work.
  void write_run(const Place& place, const Span& span) {
    const Choice choice = choose(place);
    const Value first = place.step;
    const Value follows_other = steps_at(stops_operand, place, maximum(first - 1, 0)) == first;
    builder_.when(choice.writes & ((first == 0) | follows_other), [&] {
      const Value index = at(place, in_target, choice.position);
      const Value stop = steps_at(stops_operand, place, first);
      write(index,
            geometry_.reduce == ScatterReduce::none ? sorted_values(place, stop - 1, span)
                                                    : fold_run(place, first, stop, span),
            span);
    });
  }

  const ScatterGeometry& geometry_;
  ScatterTiling tiling_;
  int row_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  Array values_;
  Array result_;
  Value tasks_, per_group_, part_length_, parts_, owners_, target_offset_, extent_, block_;
  std::vector<Value> shape_;
  std::array<std::vector<Value>, walks> strides_;
  // Of the task.
  Value owner_, first_, stop_;
};

}  // namespace

DType fold_dtype(DType dtype) { return dtype == bool_ ? int32 : accumulator_of(dtype); }

ir::Kernel trace_scatter(const Problem& problem, const ScatterGeometry& geometry, const ScatterTiling& tiling,
                         bool folds_blocks, int subgroup_size) {
  return ScatterTracer(problem, geometry, tiling, subgroup_size).trace(folds_blocks);
}

}  // namespace raddle::kernels
