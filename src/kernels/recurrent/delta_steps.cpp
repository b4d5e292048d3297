#include <utility>

#include "core/arithmetic.h"
#include "kernels/recurrent/delta_kernels.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

class StepTracer {
 public:
  StepTracer(const Problem& problem, const DeltaGeometry& geometry, const StepTiling& tiling,
             int subgroup_size)
      : tiling_(tiling),
        shares_memory_((tiling.team.interleaved ? tiling.team.threads() : tiling.team.size) > subgroup_size),
        builder_("gated_delta_steps", tiling.team.threads()),
        code_(builder_, problem),
        in_(code_, geometry),
        team_(builder_, subgroup_size, tiling.team, problem.index_dtype) {}

  ir::Kernel trace() {
    team_.for_each_task(code_.next_argument(), {}, [&](Value task) {
      const std::int64_t strips = in_.value_size / tiling_.lanes;
      head_ = in_.head(task / strips);
      column_ = task % strips * tiling_.lanes;
      start();
      // Registers cannot be indexed, so each time in flight has its own copy of the body.
      std::vector<std::vector<Variable>> waiting(tiling_.ahead);
      for (int i = 0; i < tiling_.ahead; ++i) {
        for (const Value value : load(code_.index(i))) waiting[i].emplace_back(value);
      }
      builder_.loop(0, in_.length, tiling_.ahead, [&](Value first) {
        for (int i = 0; i < tiling_.ahead; ++i) {
          std::vector<Value> inputs = load(first + (i + tiling_.ahead));
          for (std::size_t at = 0; at < inputs.size(); ++at) {
            const Value later = std::exchange(inputs[at], waiting[i][at].get());
            waiting[i][at].set(later);
          }
          step(first + i, inputs);
        }
        if (shares_memory_) lang::barrier(builder_);
      });
      finish();
    });
    return builder_.take();
  }

 private:
  /// The thread's runs of the state's rows.
  void for_each_run(FunctionRef<void(const Span&)> body) {
    const int items =
        static_cast<int>(ceil_div(in_.key_size, std::int64_t{tiling_.team.size} * tiling_.key_lanes));
    team_.for_each_unrolled(code_.index(0), code_.index(in_.key_size), tiling_.key_lanes, items, body);
  }

  void start() {
    const bool is_even = in_.key_size % (tiling_.team.size * tiling_.key_lanes) == 0;
    for_each_run([&](const Span& run) {
      runs_.push_back({.index = run.index, .lanes = run.lanes, .active = is_even ? Value() : run.active});
      for (int lane = 0; lane < run.lanes; ++lane) {
        state_.emplace_back(in_.has_first_state()
                                ? in_.array(DeltaCode::first_state)
                                      .load(in_.state_at(head_, run.index + lane, column_), tiling_.lanes)
                                : splat(builder_.constant(0, in_.wide), tiling_.lanes));
      }
    });
  }

  void finish() {
    for_each_run([&](const Span& run) {
      team_.commit(run, [this, run] {
        for (int lane = 0; lane < run.lanes; ++lane) {
          const Value values = state_[run.item * run.lanes + lane].get();
          in_.array(DeltaCode::last_state).store(in_.state_at(head_, run.index + lane, column_), values);
        }
      });
    });
  }

  /// The runs of `q`, then those of `k`, then `v`, `g` and `beta`. They stay as stored, since a cast would
  /// wait.
  std::vector<Value> load(Value wanted) const {
    const Value time = minimum(wanted, in_.length - 1);
    std::vector<Value> inputs;
    for (const auto operand : {DeltaCode::q, DeltaCode::k}) {
      for (const Span& run : runs_)
        inputs.push_back(in_.array(operand).load(in_.at(operand, head_, time) + run.index, run.lanes));
    }
    inputs.push_back(
        in_.array(DeltaCode::v).load(in_.at(DeltaCode::v, head_, time) + column_, tiling_.lanes));
    for (const auto operand : {DeltaCode::g, DeltaCode::beta})
      inputs.push_back(in_.gate(operand, head_, time));
    return inputs;
  }

  /// One number for each of the thread's rows.
  std::vector<Value> unpack(std::span<const Value> stored) const {
    std::vector<Value> rows;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const Value run = runs_[i].mask(cast(stored[i], in_.wide), 0);
      for (int lane = 0; lane < run.lanes(); ++lane) rows.push_back(extract(run, lane));
    }
    return rows;
  }

  Value dot(const std::vector<Value>& a, const std::vector<Value>& b) {
    Value sum = a[0] * b[0];
    for (std::size_t row = 1; row < a.size(); ++row) sum = fma(a[row], b[row], sum);
    return team_.reduce(Op::add, sum);
  }

  void step(Value time, std::span<const Value> inputs) {
    const std::vector<Value> q = unpack(inputs);
    const std::vector<Value> k = unpack(inputs.subspan(runs_.size()));
    const std::span<const Value> rest = inputs.last(3);
    const Value decay = in_.decay(rest[1], time);
    const Value key_factor = in_.norm_factor([&] { return dot(k, k); });
    const Value query_factor = in_.norm_factor([&] { return dot(q, q); }) * in_.scale;
    const Value rate = in_.rate(rest[2], time) * key_factor;

    std::vector<Value> state(state_.size());
    for (std::size_t row = 0; row < state.size(); ++row) state[row] = state_[row].get() * decay;
    const Value known = dot(k, state) * key_factor;
    const Value written = (cast(rest[0], in_.wide) - known) * rate;
    for (std::size_t row = 0; row < state.size(); ++row) {
      state[row] = fma(k[row], written, state[row]);
      state_[row].set(state[row]);
    }
    const Array result = result_array(code_);
    const Value output = cast(dot(q, state) * query_factor, result.dtype());
    builder_.when(time < in_.length,
                  [&] { team_.once([&] { result.store(in_.output_at(head_, time) + column_, output); }); });
  }

  StepTiling tiling_;
  bool shares_memory_;  ///< The team's sums go through shared memory.
  Builder builder_;
  FusedCode code_;
  DeltaCode in_;
  lang::Team team_;
  DeltaCode::Head head_;
  Value column_;
  std::vector<Span> runs_;
  std::vector<Variable> state_;
};

}  // namespace

ir::Kernel trace_delta_in_steps(const Problem& problem, const DeltaGeometry& geometry,
                                const StepTiling& tiling, int subgroup_size) {
  return StepTracer(problem, geometry, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
