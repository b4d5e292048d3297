// The selective scan on a GPU. Its exponentials bound it, so a second pass over time doubles its cost, and
// the threads must come from elsewhere: several share a channel, each with a few of its states. A chunk of
// times passes through shared memory, where their outputs also meet.

#include <limits>
#include <numbers>
#include <vector>

#include "core/format.h"
#include "kernels/recurrent/selective_kernels.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

using namespace selective;

/// What a thread takes of shared memory at once.
constexpr int run = 4;

/// The gap moves each channel's times to other banks.
int channel_stride(const ChunkTiling& tiling) { return tiling.times + run; }

class ChunkTracer {
 public:
  ChunkTracer(const Problem& problem, const SelectiveGeometry& geometry, const ChunkTiling& tiling)
      : tiling_(tiling),
        count_(static_cast<int>(geometry.states)),
        summarizes_(geometry.summarizes),
        wide_(problem.operand_dtypes[a_operand]),
        builder_("selective_chunks", tiling.threads()),
        code_(builder_, problem),
        in_(code_),
        task_(in_.locate(builder_.group_id(problem.index_dtype), tiling.width)),
        thread_(builder_.thread_id()),
        column_(thread_ % tiling.width),
        share_(thread_ / tiling.width),
        channel_(task_.first_channel + minimum(wide_index(column_), task_.columns - 1)),
        deltas_(builder_.shared(wide_, std::int64_t{tiling.width} * channel_stride(tiling))),
        drives_(builder_.shared(wide_, std::int64_t{tiling.width} * channel_stride(tiling))),
        writes_(builder_.shared(wide_, std::int64_t{tiling.times} * tiling.states())),
        reads_(builder_.shared(wide_, std::int64_t{tiling.times} * tiling.states())),
        outputs_(
            builder_.shared(wide_, std::int64_t{tiling.times} * tiling.threads() + tiling.spare_elements)),
        elapsed_(builder_.constant(0, wide_)) {}

  ir::Kernel trace() {
    start();
    const std::vector<Value> first = fetch(task_.first);
    const std::vector<Variable> fetched(first.begin(), first.end());
    builder_.loop(task_.first, task_.stop, tiling_.times, [&](Value time) {
      stage(fetched, time);
      // Few threads share a compute unit, so every load starts a chunk's work before it is needed. The
      // barrier keeps the compiler from putting them off.
      const std::vector<Value> next = fetch(time + tiling_.times);
      const std::vector<Output> outputs = summarizes_ ? std::vector<Output>() : locate_outputs(time);
      lang::barrier(builder_);
      advance();
      lang::barrier(builder_);
      for (const Output& output : outputs) write(output);
      for (std::size_t i = 0; i < next.size(); ++i) fetched[i].set(next[i]);
    });
    finish();
    return builder_.take();
  }

 private:
  /// A run of channels at one time, with the loads of the fused steps under way.
  struct Output {
    Point point;
    Value slot;
    Value exists;
  };

  Value wide_index(Value narrow) const { return cast(narrow, code_.problem().index_dtype); }
  Value state_of(int own) const { return wide_index(share_ * tiling_.thread_states + own); }
  int own_times() const { return tiling_.times / tiling_.shares; }
  Value first_own_time(int pass) const { return share_ * own_times() + pass * run; }
  int projection_passes() const {
    return static_cast<int>(
        ceil_div(tiling_.times * tiling_.states(), tiling_.threads() * tiling_.state_lanes));
  }
  Value projection_slot(int pass) const { return (thread_ + pass * tiling_.threads()) * tiling_.state_lanes; }
  std::vector<int> projections() const {
    return summarizes_ ? std::vector<int>{b_operand} : std::vector<int>{b_operand, c_operand};
  }

  /// States past the last repeat it, but add nothing to the output.
  void start() {
    const bool has_first = code_.problem().operand_dtypes.size() > first_operand;
    for (int own = 0; own < tiling_.thread_states; ++own) {
      const Value state = minimum(state_of(own), count_ - 1);
      const Value rate =
          operand_array(code_, a_operand).load(channel_ * count_ + state) * std::numbers::log2e;
      // A time past the end is a step of 0, which must change nothing even where the rate is infinite.
      rates_.push_back(maximum(rate, std::numeric_limits<float>::lowest()));
      states_.emplace_back(has_first ? operand_array(code_, first_operand).load(state_index(task_.row, state))
                                     : builder_.constant(0, wide_));
    }
  }

  Value state_index(Value row, Value state) const {
    return (row * count_ + state) * (in_.groups * in_.group_channels) + channel_;
  }

  /// This thread's share of a chunk, as it lies in memory. Times past the end repeat the last.
  std::vector<Value> fetch(Value time) {
    std::vector<Value> values;
    for (int pass = 0; pass < own_times() / run; ++pass) {
      const Value times =
          minimum(time + wide_index(first_own_time(pass) + builder_.iota(int32, run)), task_.stop - 1);
      for (const int operand : {delta_operand, x_operand})
        values.push_back(
            operand_array(code_, operand).load(in_.input_index(operand, task_, times, channel_)));
    }
    for (int pass = 0; pass < projection_passes(); ++pass) {
      const Value slot = wide_index(projection_slot(pass));
      const Value at =
          in_.projection_row(task_, minimum(time + slot / tiling_.states(), task_.stop - 1)) * count_ +
          minimum(slot % tiling_.states(), count_ - tiling_.state_lanes);
      for (const int operand : projections())
        values.push_back(operand_array(code_, operand).load(at, tiling_.state_lanes));
    }
    return values;
  }

  void stage(const std::vector<Variable>& fetched, Value time) {
    auto next = fetched.begin();
    for (int pass = 0; pass < own_times() / run; ++pass) {
      const Value exists = wide_index(first_own_time(pass) + builder_.iota(int32, run)) < task_.stop - time;
      const Value delta = select(exists, cast((next++)->get(), wide_), 0);
      const Value slot = column_ * channel_stride(tiling_) + first_own_time(pass);
      deltas_.store(slot, delta);
      drives_.store(slot, select(exists, cast((next++)->get(), wide_) * delta, 0));
    }
    for (int pass = 0; pass < projection_passes(); ++pass) {
      const Value slot = projection_slot(pass);
      for (const int operand : projections()) {
        const Value values = select(slot % tiling_.states() < count_, cast((next++)->get(), wide_), 0);
        builder_.when(slot < tiling_.times * tiling_.states(),
                      [&] { (operand == b_operand ? writes_ : reads_).store(slot, values); });
      }
    }
  }

  void advance() {
    std::vector<Value> outputs(tiling_.times, builder_.constant(0, wide_));
    for (int first = 0; first < tiling_.times; first += run) {
      const Value deltas = deltas_.load(column_ * channel_stride(tiling_) + first, run);
      const Value drives = drives_.load(column_ * channel_stride(tiling_) + first, run);
      for (int i = 0; i < run; ++i)
        step(first + i, extract(deltas, i), extract(drives, i), outputs[first + i]);
    }
    // A store among the steps would keep the later ones' loads behind it.
    for (int time = 0; time < tiling_.times && !summarizes_; ++time)
      outputs_.store(thread_ + time * tiling_.threads(), outputs[time]);
  }

  void step(int time, Value delta, Value drive, Value& output) {
    if (summarizes_) elapsed_.set(elapsed_.get() + delta);
    for (int first = 0; first < tiling_.thread_states; first += run) {
      const Value slot = share_ * tiling_.thread_states + (time * tiling_.states() + first);
      const Value b = writes_.load(slot, run);
      const Value c = summarizes_ ? Value() : reads_.load(slot, run);
      for (int i = 0; i < run; ++i) {
        const Variable& state = states_[first + i];
        state.set(fma(exp2(delta * rates_[first + i]), state.get(), drive * extract(b, i)));
        if (c) output = fma(state.get(), extract(c, i), output);
      }
    }
  }

  std::vector<Output> locate_outputs(Value time) {
    const Problem& problem = code_.problem();
    const int runs = tiling_.width / problem.lanes;
    std::vector<Output> outputs;
    for (int first = 0; first < tiling_.times * runs; first += tiling_.threads()) {
      const Value own = (thread_ + first) / runs;
      const Value column = (thread_ + first) % runs * problem.lanes;
      const Value at = time + wide_index(own);
      Point point = in_.locate_output(task_, minimum(at, task_.stop - 1));
      code_.fix(point, problem.axes[2],
                {.index = task_.first_column + minimum(wide_index(column), task_.columns - problem.lanes),
                 .lanes = problem.lanes});
      for (std::size_t i = 0; i < problem.steps.size(); ++i) {
        if (problem.steps[i].kind == StepKind::load && !point.values[i])
          point.values[i] = code_.trace(point, problem.steps[i]);
      }
      outputs.push_back({std::move(point), own * tiling_.threads() + column,
                         (own < tiling_.times) & (at < task_.stop) & (wide_index(column) < task_.columns)});
    }
    return outputs;
  }

  void write(Output output) {
    const Problem& problem = code_.problem();
    builder_.when(output.exists, [&] {
      Value sum = outputs_.load(output.slot, problem.lanes);
      for (int share = 1; share < tiling_.shares; ++share)
        sum = sum + outputs_.load(output.slot + share * tiling_.width, problem.lanes);
      for (std::size_t i = 0; i < problem.steps.size(); ++i) {
        if (problem.steps[i].kind == StepKind::anchor) output.point.values[i] = sum;
      }
      code_.evaluate(output.point);
      for (const Store store : problem.stores) code_.store(output.point, store);
    });
  }

  void finish() {
    Value is_wanted = wide_index(column_) < task_.columns;
    if (!summarizes_) is_wanted = is_wanted & (task_.stop == in_.length);
    for (int own = 0; own < tiling_.thread_states; ++own) {
      builder_.when(is_wanted & (state_of(own) < count_), [&] {
        const Value at = state_index(summarizes_ ? task_.row : task_.batch, state_of(own));
        operand_array(code_, last_operand).store(at, states_[own].get());
        if (summarizes_) result_array(code_).store(at, exp2(elapsed_.get() * rates_[own]));
      });
    }
  }

  ChunkTiling tiling_;
  int count_;  ///< Of a channel's states.
  bool summarizes_;
  DType wide_;
  Builder builder_;
  FusedCode code_;
  SelectiveCode in_;
  SelectiveCode::Task task_;
  Value thread_;
  Value column_;
  Value share_;
  Value channel_;  ///< Threads past the group's last channel repeat it.
  Array deltas_;
  Array drives_;  ///< `x * delta`.
  Array writes_;  ///< `b`.
  Array reads_;   ///< `c`.
  Array outputs_;
  Variable elapsed_;          ///< The sum of `delta`.
  std::vector<Value> rates_;  ///< `a`, in powers of two.
  std::vector<Variable> states_;
};

}  // namespace

std::string ChunkTiling::name() const {
  return text("chunks of {} times, {} states a thread", times, thread_states);
}

std::int64_t ChunkTiling::shared_elements() const {
  return 2 * width * channel_stride(*this) + times * (2 * states() + threads());
}

ir::Kernel trace_selective_chunks(const Problem& problem, const SelectiveGeometry& geometry,
                                  const ChunkTiling& tiling) {
  return ChunkTracer(problem, geometry, tiling).trace();
}

}  // namespace raddle::kernels
