#include "kernels/scan/scan_kernel.h"

#include <numbers>
#include <vector>

#include "core/numbers.h"
#include "ir/passes.h"
#include "kernels/scan/hopper_scan.h"
#include "lang/gpu.h"
#include "lang/scan.h"

namespace raddle::kernels {
namespace {

using lang::last_lane;
using lang::Monoid;
using lang::Prefix;

Value log_add_exp(Value a, Value b) {
  // Equal infinities have no difference.
  const Value excess = select(a == b, std::numbers::ln2, ir::apply(Op::log1p, {exp(-abs(a - b))}));
  return maximum(a, b) + excess;
}

Monoid monoid_of(ScanKind kind, DType dtype) {
  switch (kind) {
    // Adding +0 would turn a -0 into it.
    case ScanKind::sum: return {lang::counting().combine, is_floating(dtype) ? Scalar(-0.0) : Scalar(0)};
    case ScanKind::product: return {[](Value a, Value b) { return a * b; }, 1};
    case ScanKind::maximum: return {[](Value a, Value b) { return maximum(a, b); }, lowest_of(dtype)};
    case ScanKind::minimum: return {[](Value a, Value b) { return minimum(a, b); }, highest_of(dtype)};
    default: return {log_add_exp, lowest_of(dtype)};
  }
}

class ScanTracer {
 public:
  ScanTracer(const char* name, const Problem& problem, const ScanTiling& tiling, int subgroup_size)
      : geometry_(scan_of(problem)),
        tiling_(tiling),
        subgroup_size_(subgroup_size),
        builder_(name, tiling.team.threads()),
        code_(builder_, problem),
        team_(builder_, subgroup_size, tiling.team, problem.index_dtype),
        input_(operand_array(code_, 0)),
        output_(result_array(code_)),
        wide_(scan_accumulator(output_.dtype())),
        monoid_(monoid_of(geometry_.kind, wide_)),
        totals_(tiling.split ? code_.next_array(wide_) : Array()) {}

  ir::Kernel trace(ScanStage stage) {
    const auto [tasks, per_group] = code_.next_arguments<2>();
    length_ = code_.next_argument();
    inner_ = code_.next_argument();
    parts_ = code_.next_argument();
    part_length_ = code_.next_argument();
    team_.for_each_task(tasks, per_group, [&](Value task) {
      if (geometry_.inner > 1) return tiling_.team.size > 1 ? share_strip(task) : walk_strip(task, stage);
      stage == ScanStage::totals ? sum_row(part_of(task)) : scan_row(part_of(task));
    });
    return builder_.take();
  }

  ir::Kernel trace_jobs() {
    const int lanes = tiling_.lanes;
    const int items = tiling_.team.unroll;
    length_ = code_.next_argument();
    const Array held = code_.next_array(wide_);
    const Value job = builder_.input({int32});
    const Value row = cast(builder_.input({int32}), length_.dtype());
    const Value run = cast(builder_.input({int32}), length_.dtype());
    const Value a = builder_.input({wide_});
    const Value b = builder_.input({wide_});
    const Part part{row, run, run * (tiling_.team.size * items * lanes), length_};
    const auto answer = [&](HopperScanJob name, FunctionRef<Value()> body) {
      builder_.when(job == int{name}, [&] { held.store(items * lanes, body()); });
    };
    answer(identity_job, [&] { return identities(1); });
    answer(combine_job, [&] { return monoid_.combine(a, b); });
    answer(load_job, [&] {
      const Variable carry(identities(1));
      scan_round(part, part.first, carry,
                 [&](const Span& span, Value sums) { held.store(span.item * lanes, sums); });
      return carry.get();
    });
    builder_.when(job == int{store_job}, [&] {
      const Value start = begin_output(part, code_.index(1), code_.index(0), 1, {});
      team_.for_each_unrolled(part.first, part.stop, lanes, items, [&](const Span& span) {
        store(span, start + span.index, monoid_.combine(splat(a, lanes), held.load(span.item * lanes, lanes)),
              {});
      });
    });
    return builder_.take();
  }

 private:
  struct Part {
    Value outer;
    Value number;
    Value first;
    Value stop;
  };

  Part part_of(Value task) const {
    if (!tiling_.split) return {task, code_.index(0), code_.index(0), length_};
    const Value number = task % parts_;
    return {task / parts_, number, number * part_length_, minimum((number + 1) * part_length_, length_)};
  }

  Value identities(int lanes) { return splat(builder_.constant(monoid_.identity, wide_), lanes); }
  Value load(Value index, Value count) const {
    return cast(cast(input_.load(index, tiling_.lanes, count), output_.dtype()), wide_);
  }
  Value load_row(const Part& part, const Span& span) const {
    return span.mask(load(part.outer * length_ + span.index, span.count), monoid_.identity);
  }
  void store(const Span& span, Value index, Value values, Value count) {
    team_.commit(span, [=, this] { output_.store(index, cast(values, output_.dtype()), count); });
  }
  void fold(const Variable& total, Value value) const { total.set(monoid_.combine(total.get(), value)); }
  Value team_total(Value value) const {
    return scan_team(monoid_, value, tiling_.team.size, subgroup_size_).total;
  }

  /// Writes the identity if the result starts with it, and returns where the result's other entries start.
  Value begin_output(const Part& part, Value inner, Value column, int lanes, Value count) {
    if (!geometry_.includes_initial) return part.outer * length_ * inner + column;
    const Value start = part.outer * (length_ + 1) * inner + column;
    const Value initial = builder_.constant(geometry_.kind == ScanKind::sum ? 0 : 1, output_.dtype());
    builder_.when(part.number == 0,
                  [&] { team_.once([&] { output_.store(start, splat(initial, lanes), count); }); });
    return start + inner;
  }

  /// The total of the parts before this one.
  Value carried(const Part& part, Value inner, Value column, int lanes, Value count) {
    if (!tiling_.split) return identities(lanes);
    const Variable total(identities(lanes));
    team_.for_each(code_.index(0), part.number + 1, 1, [&](const Span& span) {
      const Value other = totals_.load((part.outer * parts_ + span.index) * inner + column, lanes, count);
      fold(total, span.mask(select(span.index < part.number, other, monoid_.identity), monoid_.identity));
    });
    return total.get();
  }

  void sum_row(const Part& part) {
    const Variable sums(identities(tiling_.lanes));
    const auto add = [&](const Span& span) { fold(sums, load_row(part, span)); };
    // Backward leaves in the cache what the scan reads first.
    team_.is_gpu() ? team_.for_each_backward(part.first, part.stop, tiling_.lanes, add)
                   : team_.for_each(part.first, part.stop, tiling_.lanes, add);
    const Value total = team_total(last_lane(scan_lanes(monoid_, sums.get())));
    team_.once([&] { totals_.store(part.outer * parts_ + part.number, total); });
  }

  /// Scans the spans that the team has in flight from `at` on, and adds their total to `carry`.
  void scan_round(const Part& part, Value at, const Variable& carry,
                  FunctionRef<void(const Span&, Value sums)> keep) {
    const int lanes = tiling_.lanes;
    const int items = tiling_.team.unroll;
    std::vector<Value> runs;
    std::vector<Value> ends;
    team_.for_each_unrolled(at, part.stop, lanes, items, [&](const Span& span) {
      ends.push_back(last_lane(runs.emplace_back(scan_lanes(monoid_, load_row(part, span)))));
    });
    const std::vector<Prefix> prefixes = scan_team(monoid_, ends, tiling_.team.size, subgroup_size_);
    team_.for_each_unrolled(at, part.stop, lanes, items, [&](const Span& span) {
      const Prefix& prefix = prefixes[span.item];
      const Value before = tiling_.team.size > 1 ? monoid_.combine(carry.get(), prefix.before) : carry.get();
      keep(span, monoid_.combine(splat(before, lanes), runs[span.item]));
      fold(carry, prefix.total);
    });
  }

  void scan_row(const Part& part) {
    const Value start = begin_output(part, code_.index(1), code_.index(0), 1, {});
    const Value earlier = carried(part, code_.index(1), code_.index(0), 1, {});
    const Variable carry(tiling_.split ? team_total(earlier) : earlier);
    builder_.loop(part.first, part.stop, tiling_.team.size * tiling_.team.unroll * tiling_.lanes,
                  [&](Value at) {
                    scan_round(part, at, carry, [&](const Span& span, Value sums) {
                      store(span, start + span.index, sums, span.count);
                    });
                    if (tiling_.team.size > subgroup_size_) lang::barrier(builder_);
                  });
  }

  void walk_strip(Value task, ScanStage stage) {
    const int lanes = tiling_.lanes;
    const Value strips = (inner_ + (lanes - 1)) / lanes;
    const Value column = task % strips * lanes;
    const Value count = team_.is_gpu() ? Value() : minimum(inner_ - column, lanes);
    const Part part = part_of(task / strips);
    const bool scans = stage == ScanStage::scan;
    const Value start = scans ? begin_output(part, inner_, column, lanes, count) : Value();
    const Variable carry(scans ? carried(part, inner_, column, lanes, count) : identities(lanes));
    team_.for_each(part.first, part.stop, 1, [&](const Span& span) {
      const Value values = load((part.outer * length_ + span.index) * inner_ + column, count);
      fold(carry, span.mask(values, monoid_.identity));
      if (scans) store(span, start + span.index * inner_, carry.get(), count);
    });
    if (scans) return;
    team_.once(
        [&] { totals_.store((part.outer * parts_ + part.number) * inner_ + column, carry.get(), count); });
  }

  /// Each thread of an interleaved team scans a run of rows, and adds the totals of the runs above it.
  void share_strip(Value task) {
    const int lanes = tiling_.lanes;
    const lang::TeamShape& shape = tiling_.team;
    const Value strips = inner_ / lanes;
    const Value column = task % strips * lanes;
    const Part part = part_of(task / strips);
    const Value start = begin_output(part, inner_, column, lanes, {});
    const Value thread = builder_.thread_id();
    const Array totals = builder_.shared(wide_, std::int64_t{shape.threads()} * lanes);
    const Variable carry(identities(lanes));
    const Value runs = (length_ + (shape.unroll - 1)) / shape.unroll;
    builder_.loop(0, runs, shape.size, [&](Value at) {
      // What lies past the end only reaches totals that nothing uses.
      team_.for_each_unrolled(at, runs, 1, 1, [&](const Span& run) {
        const Value first = run.index * shape.unroll;
        std::vector<Value> sums(shape.unroll);
        for (int i = 0; i < shape.unroll; ++i) {
          sums[i] = load((part.outer * length_ + minimum(first + i, length_ - 1)) * inner_ + column, {});
          if (i > 0) sums[i] = monoid_.combine(sums[i - 1], sums[i]);
        }
        totals.store(thread * lanes, sums.back());
        lang::barrier(builder_);
        Value before = carry.get();
        for (int other = 0; other < shape.size; ++other) {
          before = select(thread / shape.teams == other, carry.get(), before);
          fold(carry, totals.load((thread % shape.teams + other * shape.teams) * lanes, lanes));
        }
        for (int i = 0; i < shape.unroll; ++i) {
          store({.index = {}, .active = run.active & (first + i < length_)}, start + (first + i) * inner_,
                monoid_.combine(before, sums[i]), {});
        }
      });
      lang::barrier(builder_);
    });
  }

  const ScanGeometry& geometry_;
  ScanTiling tiling_;
  int subgroup_size_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  Array input_;
  Array output_;
  DType wide_;
  Monoid monoid_;
  Array totals_;
  Value length_;
  Value inner_;
  Value parts_;
  Value part_length_;
};

}  // namespace

DType scan_accumulator(DType result) {
  return size_of(result) >= 4 ? result : is_floating(result) ? float32 : int32;
}

ir::Kernel trace_scan(const Problem& problem, const ScanTiling& tiling, ScanStage stage, int subgroup_size) {
  return ScanTracer("scan", problem, tiling, subgroup_size).trace(stage);
}

ir::Kernel trace_hopper_scan_jobs(const Problem& problem, const ScanTiling& tiling) {
  return ir::finalize(ScanTracer("scan_job", problem, tiling, tiling.team.size).trace_jobs());
}

}  // namespace raddle::kernels
