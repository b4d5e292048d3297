// Channels are independent, and those of a group share `b` and `c`. So a lane of a CPU's vector takes one
// channel through time with all its states at hand, and no sum ever crosses lanes. So does a GPU's thread,
// where the groups are too narrow for selective_chunks.cpp.

#include "kernels/recurrent/selective_scan.h"

#include <numbers>

#include "core/format.h"
#include "kernels/recurrent/selective_kernels.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;
using namespace selective;

struct SelectiveTiling {
  int width = 1;  ///< The channels of a task.
  int lanes = 1;
  int teams = 1;        ///< The tasks of a workgroup.
  int state_lanes = 1;  ///< What a load of `b` or `c` takes at once.

  std::string name() const { return text("{} tasks of {} channels", teams, width); }
};

class SelectiveTracer {
 public:
  SelectiveTracer(const Problem& problem, const SelectiveGeometry& geometry, const SelectiveTiling& tiling,
                  int subgroup_size)
      : tiling_(tiling),
        count_(static_cast<int>(geometry.states)),
        summarizes_(geometry.summarizes),
        wide_(problem.operand_dtypes[a_operand]),
        builder_("selective_scan", tiling.teams),
        code_(builder_, problem),
        team_(builder_, subgroup_size, {.teams = tiling.teams}, problem.index_dtype),
        in_(code_),
        states_(builder_.local(wide_, std::int64_t{count_} * tiling.width)),
        rates_(builder_.local(wide_, std::int64_t{count_} * tiling.width)),
        elapsed_(builder_.local(wide_, tiling.width)) {}

  ir::Kernel trace() {
    team_.for_each_task(code_.next_argument(), code_.index(1), [&](Value task) {
      task_ = in_.locate(task, tiling_.width);
      // With no barrier to reach, spare threads may leave.
      team_.once([&] {
        across([&](const Span& span) { start(span); });
        builder_.loop(task_.first, task_.stop, 1,
                      [&](Value time) { across([&](const Span& span) { step(time, span); }); });
        if (summarizes_) return across([&](const Span& span) { finish(span, task_.row); });
        builder_.when(task_.stop == in_.length,
                      [&] { across([&](const Span& span) { finish(span, task_.batch); }); });
      });
    });
    return builder_.take();
  }

 private:
  void across(FunctionRef<void(const Span&)> body) const {
    for_each_vector(task_.columns, tiling_.width, tiling_.lanes, body);
  }
  Value channel_of(const Span& span) const { return task_.first_channel + span.index; }
  Value slot(int state, const Span& span) const { return span.index + state * tiling_.width; }
  Value state_index(Value row, int state, const Span& span) const {
    return (row * count_ + state) * (in_.groups * in_.group_channels) + channel_of(span);
  }
  Value load(int operand, Value at, const Span& span) const {
    return cast(operand_array(code_, operand).load(at, span.lanes, span.count), wide_);
  }

  void start(const Span& span) {
    const Value zero = splat(builder_.constant(0, wide_), span.lanes);
    const bool has_first = code_.problem().operand_dtypes.size() > first_operand;
    const Value channels = channel_of(span) + builder_.iota(in_.length.dtype(), span.lanes);
    elapsed_.store(span.index, zero);
    for (int state = 0; state < count_; ++state) {
      rates_.store(slot(state, span), load(a_operand, channels * count_ + state, span) * std::numbers::log2e);
      states_.store(slot(state, span),
                    has_first ? load(first_operand, state_index(task_.row, state, span), span) : zero);
    }
  }

  void step(Value time, const Span& span) {
    const auto input = [&](int operand) {
      return load(operand, in_.input_index(operand, task_, time, channel_of(span)), span);
    };
    const auto projection = [&](int operand, int state) {
      const Value at = in_.projection_row(task_, time) * count_;
      const int lane = state % tiling_.state_lanes;
      return cast(operand_array(code_, operand).load(at + (state - lane), tiling_.state_lanes), wide_);
    };
    const Value delta = input(delta_operand);
    const Value drive = input(x_operand) * delta;
    Value output = splat(builder_.constant(0, wide_), span.lanes);
    Value b;
    Value c;
    for (int state = 0; state < count_; ++state) {
      const int lane = state % tiling_.state_lanes;
      if (lane == 0) b = projection(b_operand, state);
      if (lane == 0 && !summarizes_) c = projection(c_operand, state);
      const Value decay = exp2(delta * rates_.load(slot(state, span), span.lanes));
      const Value added = drive * extract(b, lane);
      const Value value = fma(decay, states_.load(slot(state, span), span.lanes), added);
      states_.store(slot(state, span), value);
      if (!summarizes_) output = fma(value, extract(c, lane), output);
    }
    if (summarizes_) return elapsed_.store(span.index, elapsed_.load(span.index, span.lanes) + delta);
    code_.finish_anchor(in_.locate_output(task_, time),
                        {.index = task_.first_column + span.index, .lanes = span.lanes, .count = span.count},
                        output);
  }

  void finish(const Span& span, Value row) {
    for (int state = 0; state < count_; ++state) {
      const Value at = state_index(row, state, span);
      operand_array(code_, last_operand).store(at, states_.load(slot(state, span), span.lanes), span.count);
      if (!summarizes_) continue;
      const Value rate = rates_.load(slot(state, span), span.lanes);
      result_array(code_).store(at, exp2(elapsed_.load(span.index, span.lanes) * rate), span.count);
    }
  }

  SelectiveTiling tiling_;
  int count_;  ///< Of a channel's states.
  bool summarizes_;
  DType wide_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  SelectiveCode in_;
  Array states_;
  Array rates_;    ///< `a`, in powers of two.
  Array elapsed_;  ///< The sum of `delta`.
  SelectiveCode::Task task_;
};

/// Whether a group's channels fill enough of a workgroup that shares `b` and `c`.
bool suits_chunks(const SelectiveGeometry& geometry, const Capabilities& capabilities) {
  return capabilities.is_gpu() && geometry.channels / geometry.groups > ChunkTiling::width / 4;
}

class SelectiveScan final : public Routine {
 public:
  explicit SelectiveScan(const SelectiveGeometry& at)
      : Routine({.name = "selective_scan",
                 .epilogue_space = at.summarizes ? std::nullopt
                                                 : std::optional(Shape{at.batch, at.length * at.groups,
                                                                       at.channels / at.groups}),
                 .work = at.batch * at.length * at.channels * at.states / 16,
                 .own_bindings = 0}),
        geometry_(at) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(geometry_.states, geometry_.summarizes, problem.operand_dtypes.size(),
               fair_share(capabilities));
    key.word(power_of_two_above(rows()));
    key.word(power_of_two_above(group_channels()));
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    Variants variants;
    if (capabilities.is_gpu()) {
      const bool is_aligned = is_piece_aligned(problem, b_operand) &&
                              (geometry_.summarizes || is_piece_aligned(problem, c_operand));
      const int state_lanes = is_aligned && geometry_.states % 4 == 0 ? 4 : 1;
      if (suits_chunks(geometry_, capabilities)) add_chunks(variants, problem, capabilities, state_lanes);
      if (variants.empty())
        add_tiling<SelectiveScan>(variants, SelectiveTiling{.teams = 64, .state_lanes = state_lanes});
      return variants;
    }
    const std::int64_t channels = power_of_two_above(group_channels());
    const int lanes = geometry_.summarizes
                          ? static_cast<int>(std::min<std::int64_t>(capabilities.vector_lanes, channels))
                          : problem.lanes;
    for (const int width : task_widths(power_of_two_above(rows()), channels, lanes, 128, capabilities))
      add_tiling<SelectiveScan>(variants, SelectiveTiling{.width = width, .lanes = lanes});
    return variants;
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities,
                   const SelectiveTiling& tiling) const {
    return SelectiveTracer(problem, geometry_, tiling, capabilities.subgroup_size).trace();
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& /*capabilities*/,
                   const ChunkTiling& tiling) const {
    return trace_selective_chunks(problem, geometry_, tiling);
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher,
                              const SelectiveTiling& tiling) const {
    SelectiveCode::add_arguments(geometry_, launcher);
    launcher.add({tasks(tiling.width)});
    return ceil_div(tasks(tiling.width), tiling.teams);
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher,
                              const ChunkTiling& /*tiling*/) const {
    SelectiveCode::add_arguments(geometry_, launcher);
    return tasks(ChunkTiling::width);
  }

 private:
  void add_chunks(Variants& variants, const Problem& problem, const Capabilities& capabilities,
                  int state_lanes) const {
    const int size = size_of(problem.operand_dtypes[a_operand]);
    const std::int64_t room = capabilities.shared_bytes / size;
    for (const auto& [thread_states, times] : {std::pair{4, 32}, {8, 16}, {4, 16}}) {
      const auto shares = static_cast<int>(power_of_two_above(ceil_div(geometry_.states, thread_states)));
      ChunkTiling tiling{thread_states, shares, times, state_lanes};
      if (tiling.threads() > capabilities.max_threads || tiling.shared_elements() > room ||
          times < 4 * shares)
        continue;
      if (const std::int64_t share = fair_share(capabilities); share > 0)
        tiling.spare_elements = std::max<std::int64_t>(room / (share + 1) - tiling.shared_elements(), 0);
      add_tiling<SelectiveScan>(variants, tiling);
    }
  }

  /// The most workgroups that a compute unit should take, or 0 for any number. Hopper starts them while the
  /// kernel before is ending, so the units that are free first would take more than their share of a few.
  std::int64_t fair_share(const Capabilities& capabilities) const {
    constexpr std::int64_t few = 4;
    const std::int64_t share = ceil_div(tasks(ChunkTiling::width), capabilities.compute_units);
    return capabilities.native == runtime::NativeTarget::hopper && share <= few ? share : 0;
  }

  std::int64_t tasks(int width) const { return rows() * ceil_div(group_channels(), width); }
  std::int64_t rows() const { return geometry_.batch * geometry_.parts() * geometry_.groups; }
  std::int64_t group_channels() const { return geometry_.channels / geometry_.groups; }

  SelectiveGeometry geometry_;
};

}  // namespace

SelectiveCode::SelectiveCode(FusedCode& code)
    : length(code.next_argument()),
      groups(code.next_argument()),
      group_channels(code.next_argument()),
      code_(code),
      part_length_(code.next_argument()),
      parts_(code.next_argument()),
      strides_{code.next_arguments<3>(), code.next_arguments<3>()} {}

void SelectiveCode::add_arguments(const SelectiveGeometry& at, Launcher& launcher) {
  launcher.add({at.length, at.groups, at.channels / at.groups, at.part_length, at.parts()});
  for (const Strides3& strides : at.strides) launcher.add(strides);
}

SelectiveCode::Task SelectiveCode::locate(Value task, int width) const {
  const Value blocks = (group_channels + (width - 1)) / width;
  Task found;
  found.first_column = task % blocks * width;
  found.group = task / blocks % groups;
  found.row = task / blocks / groups;
  found.batch = found.row / parts_;
  found.first_channel = found.group * group_channels + found.first_column;
  found.columns = minimum(group_channels - found.first_column, width);
  found.first = found.row % parts_ * part_length_;
  found.stop = minimum(found.first + part_length_, length);
  return found;
}

Value SelectiveCode::input_index(int operand, const Task& task, Value time, Value channel) const {
  const Value start = task.batch * strides_[operand][0] + channel;
  return start + time * strides_[operand][1];
}

Value SelectiveCode::projection_row(const Task& task, Value time) const {
  return (task.batch * groups + task.group) * length + time;
}

Point SelectiveCode::locate_output(const Task& task, Value time) const {
  const std::array<Axis, 3>& axes = code_.problem().axes;
  const Point point = code_.along(code_.origin(), axes[0], task.batch);
  return code_.along(point, axes[1], time * groups + task.group);
}

std::int64_t selective_part_length(const SelectiveGeometry& geometry, const Capabilities& capabilities) {
  constexpr std::int64_t shortest = 32;
  // Without chunks, a GPU needs many threads on each compute unit to hide the latency of a step's loads.
  const int unit_channels = suits_chunks(geometry, capabilities) ? 64 : capabilities.is_gpu() ? 1024 : 16;
  const std::int64_t wanted = std::int64_t{capabilities.compute_units} * unit_channels;
  const std::int64_t parts =
      std::min(wanted / (geometry.batch * geometry.channels), geometry.length / shortest);
  return parts < 3 ? geometry.length : ceil_div(geometry.length, parts);
}

std::shared_ptr<const Routine> selective_scan_routine(const SelectiveGeometry& geometry) {
  return std::make_shared<SelectiveScan>(geometry);
}

}  // namespace raddle::kernels
