#include "kernels/row/row_kernel.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "core/numbers.h"
#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "kernels/row/few_columns.h"
#include "kernels/row/paired_halves.h"
#include "kernels/row/staged_row.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

bool is_along_inner(const Problem& problem, Store store) {
  const Strides& strides = problem.accesses[store.access].strides;
  return std::any_of(strides.begin() + problem.axes[1].first, strides.end(),
                     [](std::int64_t s) { return s != 0; });
}

class RowTracer {
 public:
  RowTracer(const char* name, const Problem& problem, const RowTiling& tiling, int subgroup_size)
      : problem_(problem),
        tiling_(tiling),
        passes_(problem),
        builder_(name, tiling.team.threads()),
        code_(builder_, problem),
        team_(builder_, subgroup_size, tiling.team, problem.index_dtype),
        row_lanes_(is_across_rows(problem) ? problem.lanes : 1),
        inner_lanes_(is_across_rows(problem) ? 1 : problem.lanes) {
    if (tiling.split) {
      for (const int step : passes_.reductions) workspaces_.push_back(code_.next_array(dtype_of_step(step)));
    }
    if (tiling.staged_parts > 0) staged_.emplace(code_, tiling.staged_parts);
    row_tasks_ = code_.next_argument();
    parts_ = code_.next_argument();
    part_length_ = code_.next_argument();
    tasks_per_group_ = code_.next_argument();
  }

  ir::Kernel trace_main() {
    const int rank = problem_.extents.size();
    const Value length = code_.extent(tiling_.pairs ? Axis{rank - 1, rank} : problem_.axes[1]);
    team_.for_each_task(tiling_.split ? row_tasks_ * parts_ : row_tasks_, tasks_per_group_, [&](Value task) {
      Value row = task;
      Value part = code_.index(0);
      if (tiling_.split) {
        // Neighbouring tasks read neighbouring memory.
        const bool goes_down = tiling_.goes_down || is_across_rows(problem_);
        row = goes_down ? task % row_tasks_ : task / parts_;
        part = goes_down ? task / row_tasks_ : task % parts_;
        if (problem_.extent(problem_.axes[0]) == 1) std::tie(row, part) = std::pair(code_.index(0), task);
      }
      const Value first = part * part_length_;
      if (tiling_.fetches_early) prefetch_row(row, length);
      Point point = enter_row(row);
      plan_scratch();
      for (int pass = 0; pass < passes_.count; ++pass) {
        run_pass(pass, point, first, tiling_.split ? minimum(first + part_length_, length) : length);
      }
      if (workspaces_.empty()) return store_row_outputs(point);
      team_.once([&] {
        for (std::size_t i = 0; i < workspaces_.size(); ++i) {
          workspaces_[i].store(workspace_index(part, row), point.values[passes_.reductions[i]]);
        }
      });
    });
    return builder_.take();
  }

  ir::Kernel trace_part_of_cluster() {
    const Value current_pass = builder_.input({int32});
    const Value group = builder_.group_id(problem_.index_dtype);
    const Value first = group % tiling_.staged_parts * part_length_;
    const Value stop = minimum(first + part_length_, code_.extent(problem_.axes[1]));
    const Point start = enter_row(group / tiling_.staged_parts);
    for (int pass = 0; pass <= passes_.count; ++pass) {
      builder_.when(current_pass == pass, [&] {
        Point row = start;
        for (const int step : passes_.reductions) {
          if (passes_.pass_of[step] <= pass) row.values[step] = staged_->receive(step);
        }
        code_.evaluate(row);
        if (pass == passes_.count) return builder_.when(first == 0, [&] { store_row_outputs(row); });
        run_pass(pass, row, first, stop);
        for (const int step : reductions_of(pass)) team_.once([&] { staged_->send(step, row.values[step]); });
      });
    }
    return builder_.take();
  }

  ir::Kernel trace_finish() {
    team_.for_each_task(row_tasks_, tasks_per_group_, [&](Value row) {
      Point point = enter_row(row);
      for (std::size_t i = 0; i < workspaces_.size(); ++i) {
        const int step = passes_.reductions[i];
        lang::Accumulator total(team_, problem_.steps[step].combine, dtype_of_step(step), row_lanes_, false);
        team_.for_each(code_.index(0), parts_, 1, [&](const Span& span) {
          total.add(span, workspaces_[i].load(workspace_index(span.index, row), row_lanes_));
        });
        point.values[step] = total.result();
      }
      code_.evaluate(point);
      store_row_outputs(point);
    });
    return builder_.take();
  }

 private:
  DType dtype_of_step(int step) const { return accumulator_of(problem_.steps[step].dtype); }
  Value workspace_index(Value part, Value row) const { return (part * row_tasks_ + row) * row_lanes_; }

  void prefetch_row(Value row, Value length) {
    Point point = code_.origin();
    code_.fix(point, problem_.axes[0], {.index = row});
    team_.once([&] {
      for (const Step& step : problem_.steps) {
        if (step.kind != StepKind::load) continue;
        const Access& access = problem_.accesses[step.access];
        if (access.aligned && problem_.lanes * size_of(access.dtype) >= piece_bytes &&
            !is_complex(access.dtype) && code_.varies_along(access, problem_.axes[0]))
          lang::prefetch(builder_.global(access.binding, access.dtype), point.offsets[step.access], length);
      }
    });
  }

  Point enter_row(Value row) {
    const Axis rows = rows_of(problem_, tiling_);
    if (tiling_.table_dimension > 0) {
      Point point = code_.origin();
      const int table = tiling_.table_dimension;
      for (const Axis axis : {Axis{table + 1, rows.stop}, Axis{0, table}}) {
        const Value rest = row / code_.extent(axis);
        code_.fix(point, axis, {.index = row - rest * code_.extent(axis)});
        row = rest;
      }
      return code_.along(point, {table, table + 1}, row);
    }
    if (!is_across_rows(problem_)) return code_.along(code_.origin(), rows, row);
    const Axis last{rows.stop - 1, rows.stop};
    const Value extent = code_.extent(last);
    const Value blocks = (extent + (row_lanes_ - 1)) / row_lanes_;
    Span span{.index = (rows.dimensions() > 1 ? row % blocks : row) * row_lanes_, .lanes = row_lanes_};
    if (problem_.has_tail) span.count = minimum(extent - span.index, row_lanes_);
    return code_.along(code_.along(code_.origin(), {rows.first, last.first}, row / blocks), last, span);
  }

  /// Finds the values that one pass computes and a later one needs, and gives them scratch where there is
  /// room.
  void plan_scratch() {
    const std::size_t steps = problem_.steps.size();
    scratch_.resize(steps);
    computed_in_.assign(steps, -1);
    if (tiling_.pairs) return;
    std::int64_t room = tiling_.scratch > 0 ? max_scratch_bytes : 0;
    for (int pass = 0; pass < passes_.count; ++pass) {
      std::vector<bool> needed = roots_of(pass);
      for (int i = static_cast<int>(steps) - 1; i >= 0; --i) {
        const Step& step = problem_.steps[i];
        if (!needed[i] || !code_.varies_along(i, problem_.axes[1]) || scratch_[i]) continue;
        const std::int64_t bytes = tiling_.scratch * size_of(dtype_of_step(i));
        const bool costly = step.op != nullptr && step.op->flags == ElementwiseOp::costly;
        if (computed_in_[i] >= 0 && (tiling_.items > 0 || (costly && room > 0 && bytes <= room))) {
          scratch_[i].emplace(team_, dtype_of_step(i), tiling_.scratch);
          room -= bytes;
          continue;
        }
        computed_in_[i] = pass;
        need_arguments(step, needed);
      }
    }
  }

  static void need_arguments(const Step& step, std::vector<bool>& needed) {
    for (const int argument : step.arguments) {
      if (argument >= 0) needed[argument] = true;
    }
  }

  std::vector<bool> roots_of(int pass) const {
    std::vector<bool> needed(problem_.steps.size());
    for (const int step : reductions_of(pass)) need_arguments(problem_.steps[step], needed);
    for (const Store store : inner_stores_of(pass)) needed[store.step] = true;
    return needed;
  }

  std::vector<int> reductions_of(int pass) const {
    std::vector<int> steps = passes_.reductions;
    std::erase_if(steps, [&](int step) { return passes_.pass_of[step] != pass + 1; });
    return steps;
  }

  std::vector<Store> inner_stores_of(int pass) const {
    std::vector<Store> stores = problem_.stores;
    std::erase_if(stores,
                  [&](Store store) { return pass != passes_.count - 1 || !is_along_inner(problem_, store); });
    return stores;
  }

  /// Later passes find their row in the cache, so they fetch the next one while they compute.
  std::int64_t prefetch_distance(int pass) const {
    constexpr std::int64_t near = 2 << 10;
    constexpr std::int64_t longest_row = 256 << 10;
    const std::int64_t row =
        size_class(problem_.extent(problem_.axes[1])) * size_of(problem_.accesses[0].dtype);
    return pass == 0 || is_across_rows(problem_) || row > longest_row ? near : std::max(row, near);
  }

  void run_pass(int pass, Point& row, Value first, Value stop) {
    if (tiling_.streams) code_.stream(prefetch_distance(pass));
    if (staged_ && pass == 0) staged_->fetch(team_, row, first, stop);
    const std::vector<int> reductions = reductions_of(pass);
    const std::vector<Store> stores = inner_stores_of(pass);
    std::vector<lang::Accumulator> totals;
    totals.reserve(reductions.size());
    for (const int step : reductions) {
      totals.emplace_back(team_, problem_.steps[step].combine, dtype_of_step(step), problem_.lanes,
                          !is_across_rows(problem_));
    }
    const auto visit = [&](Point point, const Span& span) {
      if (staged_) staged_->read(point, span.index - first);
      for (std::size_t i = 0; i < scratch_.size(); ++i) {
        if (scratch_[i] && computed_in_[i] < pass) point.values[i] = scratch_[i]->load(span);
      }
      code_.evaluate(point);
      for (std::size_t i = 0; i < scratch_.size(); ++i) {
        if (scratch_[i] && computed_in_[i] == pass) scratch_[i]->store(span, point.values[i]);
      }
      for (std::size_t i = 0; i < totals.size(); ++i) {
        totals[i].add(span, code_.reduction_term(point, span, problem_.steps[reductions[i]]));
      }
      if (stores.empty()) return;
      team_.commit(span, [this, &stores, point] {
        for (const Store store : stores) code_.store(point, store);
      });
    };
    const auto body = [&](const Span& span) {
      if (tiling_.pairs) {
        for (const int half : {0, 1}) visit(halves_.enter(row, half, span), span);
        return;
      }
      Point point = row;
      code_.fix(point, problem_.axes[1], span);
      visit(std::move(point), span);
    };
    if (tiling_.items > 0) {
      team_.for_each_unrolled(first, stop, inner_lanes_, tiling_.items, body);
    } else if (!team_.is_gpu() && is_across_rows(problem_) && has_few_columns(problem_)) {
      // With no loop or condition between them, the stores of the columns merge.
      const std::int64_t columns = problem_.extents.back();
      team_.for_each_unrolled(code_.index(0), code_.index(columns), 1, static_cast<int>(columns),
                              [&](const Span& span) { body({.index = span.index}); });
    } else if (team_.is_gpu() && !staged_ && pass % 2 == 1) {
      // Rows that outgrow the cache would miss it throughout, unless a pass starts where the last one ended.
      team_.for_each_backward(first, stop, inner_lanes_, body);
    } else {
      team_.for_each(first, stop, inner_lanes_, body);
    }
    for (std::size_t i = 0; i < totals.size(); ++i) row.values[reductions[i]] = totals[i].result();
    const bool has_whole_row = workspaces_.empty() && tiling_.staged_parts <= 1;
    if (has_whole_row) code_.evaluate(row);
  }

  void store_row_outputs(const Point& row) {
    for (const Store store : problem_.stores) {
      if (!is_along_inner(problem_, store)) team_.once([&] { code_.store(row, store); });
    }
  }

  static constexpr std::int64_t max_scratch_bytes = 128 << 10;

  const Problem& problem_;
  RowTiling tiling_;
  RowPasses passes_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  int row_lanes_;
  int inner_lanes_;
  std::vector<Array> workspaces_;
  std::optional<StagedRow> staged_;
  PairedHalves halves_{code_};
  Value row_tasks_;
  Value parts_;
  Value part_length_;
  Value tasks_per_group_;
  std::vector<std::optional<lang::Scratch>> scratch_;
  std::vector<int> computed_in_;
};

}  // namespace

RowPasses::RowPasses(const Problem& problem) {
  for (const Step& step : problem.steps) {
    int pass = 0;
    for (const int argument : step.arguments) pass = std::max(pass, argument >= 0 ? pass_of[argument] : 0);
    if (step.kind == StepKind::reduce) {
      reductions.push_back(static_cast<int>(pass_of.size()));
      count = std::max(count, ++pass);
    }
    pass_of.push_back(pass);
  }
  for (const Store store : problem.stores) {
    if (is_along_inner(problem, store)) count = std::max(count, pass_of[store.step] + 1);
  }
}

ir::Kernel trace_row(const Problem& problem, const RowTiling& tiling, int subgroup_size) {
  const RowPasses passes(problem);
  const char* name = passes.reductions.empty() ? "map" : passes.count == 1 ? "reduce" : "row";
  RowTracer tracer(name, problem, tiling, subgroup_size);
  return tiling.staged_parts > 1 ? tracer.trace_part_of_cluster() : tracer.trace_main();
}

ir::Kernel trace_row_finish(const Problem& problem, lang::TeamShape team, int subgroup_size) {
  return RowTracer("reduce_parts", problem, {.team = team, .split = true}, subgroup_size).trace_finish();
}

}  // namespace raddle::kernels
