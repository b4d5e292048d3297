// Sparsemax is `max(x - threshold, 0)` for the threshold that makes a row sum to 1. That sum is convex and
// piecewise linear in the threshold, so Newton's method reaches it from below, exactly and with no sort.

#include "kernels/normalization/sparsemax.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// The largest of a thread's elements, and a bound on the others.
class Leaders {
 public:
  /// A CPU's thread has the whole row, so the bound would spare it nothing.
  Leaders(const lang::Team& team, DType dtype, int lanes)
      : is_gpu_(team.is_gpu()),
        lowest_(lowest_of(dtype)),
        best_(splat(team.builder().constant(lowest_, dtype), is_gpu_ ? 1 : lanes)),
        second_(team.builder().constant(lowest_, dtype)) {}

  void add(const Span& span, Value values) const {
    if (!is_gpu_) return best_.set(maximum(best_.get(), span.mask(values, lowest_)));
    Value best = extract(values, 0);
    Value second = best.builder().constant(lowest_, best.dtype());
    for (int lane = 1; lane < values.lanes(); ++lane) {
      const Value loser = minimum(best, extract(values, lane));
      second = lane == 1 ? loser : maximum(second, loser);
      best = maximum(best, extract(values, lane));
    }
    best = span.mask(best, lowest_);
    second_.set(maximum(maximum(second_.get(), span.mask(second, lowest_)), minimum(best_.get(), best)));
    best_.set(maximum(best_.get(), best));
  }

  Value best() const { return reduce_lanes(Op::maximum, best_.get()); }
  Value second() const { return is_gpu_ ? second_.get() : best(); }

 private:
  bool is_gpu_;
  Scalar lowest_;
  Variable best_;
  Variable second_;
};

class Sparsemax final : public SingleKernelRoutine {
 public:
  Sparsemax(std::int64_t rows, std::int64_t length)
      : SingleKernelRoutine({.name = "sparsemax", .own_bindings = 0}), rows_(rows), length_(length) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.word(power_of_two_above(length_));
    key.fields(lanes_for(problem, capabilities));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const lang::TeamShape shape = team_for(capabilities);
    const int lanes = lanes_for(problem, capabilities);
    const DType wide = accumulator_of(problem.operand_dtypes[0]);
    Builder builder("sparsemax", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const Value rows = code.next_argument();
    const Value length = code.next_argument();
    const Array x = operand_array(code, 0);
    const Array result = result_array(code);

    const auto teams_of = [&](int size) {
      return lang::Team(builder, capabilities.subgroup_size,
                        {.size = size, .teams = shape.threads() / size, .unroll = shape.unroll},
                        problem.index_dtype);
    };
    constexpr int quarters = 4;
    lang::Team alone = teams_of(1);
    lang::Team quarter = teams_of(std::max(shape.size / quarters, 1));
    // Its threads go round together, since a finished row's must still reach the others' reductions.
    lang::Team workgroup = teams_of(shape.threads());
    const Value lowest = builder.constant(lowest_of(wide), wide);

    team.for_each_task(rows, code.next_argument(), [&](Value row) {
      const auto load = [&](Value index, const Span& span) {
        return cast(x.load(row * length + index, lanes, span.count), wide);
      };
      const auto across = [&](FunctionRef<void(const Span&)> body) {
        team.for_each(code.index(0), length, lanes, body);
      };
      Leaders leaders(team, wide, lanes);
      across([&](const Span& span) { leaders.add(span, load(span.index, span)); });
      const Value best = leaders.best();
      const Value second = leaders.second();
      const Value peak = team.reduce(Op::maximum, best);

      // Counted from the peak, so that large inputs lose nothing.
      const Variable threshold(builder.constant(-1, wide));
      if (shape.size >= 2 * quarters) {
        // The threshold of any subset is a lower bound, and the peaks of the row's quarters give a close one.
        const Value depths = team.reduce(Op::add, quarter.reduce(Op::maximum, best) - peak);
        const Value bound = depths * (1.0 / shape.size) - 1.0 / quarters;
        threshold.set(select(bound > -1, bound, -1));
      }
      const Variable kept(builder.constant(-1, wide));
      const Variable is_moving(builder.constant(1, bool_));
      const Variable any_is_moving(builder.constant(1, bool_));
      const auto improve = [&] {
        const Value level = threshold.get();
        // Each thread sums for itself, so that one reduction can carry both sums.
        lang::Accumulator excess(alone, Op::add, wide, lanes, true);
        lang::Accumulator above(alone, Op::add, wide, lanes, true);
        const auto add = [&](const Span& span, Value value) {
          const Value over = value - peak - level;
          excess.add(span, select(over > 0, over, 0));
          above.add(span, cast(over > 0, wide));
        };
        // Few elements are above the level, so most threads of a GPU have at most one, and need not look.
        builder.when(
            is_moving.get() & (second - peak - level > 0),
            [&] { across([&](const Span& span) { add(span, load(span.index, span)); }); },
            [&] { add({}, select(builder.iota(int32, lanes) == 0, best, lowest)); });
        const Value own_excess = excess.result();
        const Value sums =
            team.reduce(Op::add, select(builder.iota(int32, 2) == 0, own_excess, above.result()));
        const Value total = extract(sums, 0);
        const Value count = extract(sums, 1);
        const Value moves = is_moving.get() & (count > 0);
        threshold.set(select(moves, level + (total - 1) * ir::apply(Op::reciprocal, {count}), level));
        is_moving.set(moves & (count != kept.get()));
        kept.set(count);
        const Value movers = cast(is_moving.get(), int32);
        any_is_moving.set((shape.teams > 1 ? workgroup.reduce(Op::maximum, movers) : movers) != 0);
        if (team.is_gpu() && shape.threads() > capabilities.subgroup_size) builder.append(Op::barrier, {});
      };
      builder.loop(0, builder.constant(most_rounds(wide), int32), 1,
                   [&](Value) { builder.when(any_is_moving.get(), improve); });

      const Value level =
          select(abs(peak) < highest_of(wide), threshold.get(), std::numeric_limits<double>::quiet_NaN());
      // A thread that only has zeros to write reads the row's first elements, like most of its neighbours.
      const Value has_zeros = best - peak - level <= 0;
      const Value own_level = select(has_zeros, highest_of(wide), level);
      across([&](const Span& span) {
        const Value value = load(select(has_zeros, 0, span.index), span);
        const Value share = cast(maximum(value - peak - own_level, 0), result.dtype());
        team.commit(span, [&, span, share] { result.store(row * length + span.index, share, span.count); });
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    constexpr std::int64_t cpu_group_elements = 8 << 10;
    const Capabilities& capabilities = launcher.backend().capabilities();
    const std::int64_t per_group =
        capabilities.is_gpu() ? team_for(capabilities).teams : ceil_div(cpu_group_elements, length_ + 32);
    launcher.add({rows_, length_, per_group});
    return ceil_div(rows_, per_group);
  }

 private:
  /// Each round but the last drops an element, and shrinks the excess times the count kept at least fourfold.
  /// That product starts below the square of the length.
  std::int64_t most_rounds(DType wide) const {
    const std::int64_t length = power_of_two_above(length_);
    return std::min<std::int64_t>(length,
                                  std::countr_zero<std::uint64_t>(length) + (wide == float64 ? 28 : 13));
  }

  int lanes_for(const Problem& problem, const Capabilities& capabilities) const {
    if (!capabilities.is_gpu()) return capabilities.vector_lanes;
    int lanes = !is_piece_aligned(problem, 0) ? 1 : size_of(problem.operand_dtypes[0]) <= 2 ? 8 : 4;
    while (length_ % lanes != 0) lanes /= 2;
    return lanes;
  }

  lang::TeamShape team_for(const Capabilities& capabilities) const {
    if (!capabilities.is_gpu()) return {.unroll = 2};
    const int most = std::min(capabilities.max_threads, 256);
    const int size = static_cast<int>(std::clamp<std::int64_t>(power_of_two_above(length_) / 32, 1, most));
    return {.size = size, .teams = std::max(64 / size, 1), .unroll = 4};
  }

  std::int64_t rows_;
  std::int64_t length_;
};

}  // namespace

std::shared_ptr<const Routine> sparsemax_routine(std::int64_t rows, std::int64_t length) {
  return std::make_shared<Sparsemax>(rows, length);
}

}  // namespace raddle::kernels
