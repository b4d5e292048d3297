#include "kernels/quant/dequantize.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/epilogue.h"
#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

class Dequantize final : public SingleKernelRoutine {
 public:
  explicit Dequantize(const Dequantization& work)
      : SingleKernelRoutine({.name = "dequantize",
                             .epilogue_space = Shape{1, work.rows, work.layout.columns},
                             .checked_extent = work.table_rows}),
        work_(work) {}

  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter& key) const override {
    work_.layout.write_key(key);
    key.fields(work_.table_rows.has_value(), work_.is_scaled);
  }

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    const Plan plan = plan_for(problem, capabilities);
    Builder builder("dequantize", plan.team.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, plan.team, problem.index_dtype);
    const PackedReader reader(builder, problem, work_.layout, 0);
    const Value runs = code.next_argument();
    const Value stored_rows = code.next_argument();
    const std::int64_t row_runs = work_.layout.columns / plan.run;
    const Value first = builder.group_id(problem.index_dtype) * plan.group_runs;
    team.for_each(first, minimum(first + plan.group_runs, runs), 1, [&](const Span& span) {
      const Value row = span.index / row_runs;
      const Value column = (span.index - row * row_runs) * plan.run;
      const PackedRun run =
          reader.read(work_.table_rows ? look_up(code, row, stored_rows) : row, column, plan.run, plan.lanes);
      team.commit(span, [&, run, row, column] {
        for (int at = 0; at < plan.run; at += plan.lanes) {
          const Value values = work_.is_scaled ? run.values(at, plan.lanes) : run.codes(at, plan.lanes);
          finish_run(code, code.index(0), row, column + at, values);
        }
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const override {
    const Plan plan = plan_for(problem, launcher.backend().capabilities());
    const std::int64_t runs = work_.rows * (work_.layout.columns / plan.run);
    launcher.add({runs, work_.table_rows.value_or(0)});
    return ceil_div(runs, plan.group_runs);
  }

 private:
  struct Plan {
    lang::TeamShape team;
    int run;
    int lanes;
    int group_runs;
  };

  Plan plan_for(const Problem& problem, const runtime::Capabilities& capabilities) const {
    const int lanes = work_.layout.longest_run(std::min(problem.lanes, PackedReader::most_lanes));
    if (!capabilities.is_gpu()) {
      const int run = work_.layout.longest_run(std::min(32, 4 * lanes));
      return {{}, run, lanes, (16 << 10) / run};
    }
    // A run is only a few bytes, so several must be in flight to keep memory busy.
    const bool is_large = power_of_two_above(work_.rows) * work_.layout.columns >= 1 << 20;
    const lang::TeamShape team{.size = 128, .unroll = is_large ? 4 : 1};
    return {team, lanes, lanes, team.size * team.unroll};
  }

  Value look_up(const FusedCode& code, Value row, Value table_rows) const {
    const Value index = operand_array(code, work_.layout.operands()).load(row);
    const Value wide = index.dtype() == int64 ? index : cast(index, table_rows.dtype());
    const Value is_bad = (wide < 0) | (wide >= cast(table_rows, wide.dtype()));
    report_bad_index(code, is_bad);
    return cast(select(is_bad, 0, wide), table_rows.dtype());
  }

  Dequantization work_;
};

}  // namespace

std::shared_ptr<const Routine> dequantize_routine(const Dequantization& work) {
  return std::make_shared<Dequantize>(work);
}

}  // namespace raddle::kernels
