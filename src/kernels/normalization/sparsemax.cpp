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

    team.for_each_task(rows, code.next_argument(), [&](Value row) {
      const auto across = [&](Value stop, FunctionRef<void(const Span&, Value)> body) {
        team.for_each(code.index(0), stop, lanes, [&](const Span& span) {
          body(span, cast(x.load(row * length + span.index, lanes, span.count), wide));
        });
      };
      lang::Accumulator highest(team, Op::maximum, wide, lanes, true);
      across(length, [&](const Span& span, Value value) { highest.add(span, value); });
      const Value peak = highest.result();

      // Counted from the peak, so that large inputs lose nothing.
      const Variable threshold(builder.constant(-1, wide));
      const Variable kept(builder.constant(-1, wide));
      const Variable is_moving(builder.constant(1, bool_));
      const auto improve = [&] {
        const Value level = threshold.get();
        lang::Accumulator excess(team, Op::add, wide, lanes, true);
        lang::Accumulator above(team, Op::add, wide, lanes, true);
        builder.when(is_moving.get(), [&] {
          across(length, [&](const Span& span, Value value) {
            const Value over = value - peak - level;
            excess.add(span, select(over > 0, over, 0));
            above.add(span, cast(over > 0, wide));
          });
        });
        const Value total = excess.result();
        const Value count = above.result();
        threshold.set(select(count > 0, level + (total - 1) / count, level));
        is_moving.set((count > 0) & (count != kept.get()));
        kept.set(count);
      };
      builder.loop(0, builder.constant(most_rounds(wide), int32), 1, [&](Value) {
        if (!team.is_gpu()) return builder.when(is_moving.get(), improve);
        // A finished row skips its loads, but every thread must reach the reductions' barriers.
        improve();
        if (shape.size > capabilities.subgroup_size) builder.append(Op::barrier, {});
      });

      const Value level =
          select(abs(peak) < highest_of(wide), threshold.get(), std::numeric_limits<double>::quiet_NaN());
      across(length, [&](const Span& span, Value value) {
        const Value share = cast(maximum(value - peak - level, 0), result.dtype());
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
    return is_piece_aligned(problem, 0) && length_ % 4 == 0 ? 4 : 1;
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
