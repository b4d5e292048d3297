// Channels are independent, and those of a group share `b` and `c`. So a GPU's thread, or a lane of a CPU's
// vector, takes one channel through time with all its states at hand, and no sum ever crosses threads or
// lanes.

#include "kernels/recurrent/selective_scan.h"

#include <numbers>

#include "core/format.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

enum Operand : std::uint8_t {
  x_operand,
  delta_operand,
  a_operand,
  b_operand,
  last_operand,
  c_operand,
  first_operand
};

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
        length_(code_.next_argument()),
        groups_(code_.next_argument()),
        group_channels_(code_.next_argument()),
        part_length_(code_.next_argument()),
        parts_(code_.next_argument()),
        strides_{code_.next_arguments<3>(), code_.next_arguments<3>()},
        states_(builder_.local(wide_, std::int64_t{count_} * tiling.width)),
        rates_(builder_.local(wide_, std::int64_t{count_} * tiling.width)),
        elapsed_(builder_.local(wide_, tiling.width)) {}

  ir::Kernel trace() {
    team_.for_each_task(code_.next_argument(), code_.index(1), [&](Value task) {
      const Value blocks = (group_channels_ + (tiling_.width - 1)) / tiling_.width;
      first_column_ = task % blocks * tiling_.width;
      group_ = task / blocks % groups_;
      row_ = task / blocks / groups_;
      batch_ = row_ / parts_;
      const Value first = row_ % parts_ * part_length_;
      const Value stop = minimum(first + part_length_, length_);
      // With no barrier to reach, spare threads may leave.
      team_.once([&] {
        across([&](const Span& span) { start(span); });
        builder_.loop(first, stop, 1,
                      [&](Value time) { across([&](const Span& span) { step(time, span); }); });
        if (summarizes_) return across([&](const Span& span) { finish(span, row_); });
        builder_.when(stop == length_, [&] { across([&](const Span& span) { finish(span, batch_); }); });
      });
    });
    return builder_.take();
  }

 private:
  void across(FunctionRef<void(const Span&)> body) const {
    for_each_vector(minimum(group_channels_ - first_column_, tiling_.width), tiling_.width, tiling_.lanes,
                    body);
  }
  Value channel_of(const Span& span) const { return group_ * group_channels_ + first_column_ + span.index; }
  Value slot(int state, const Span& span) const { return span.index + state * tiling_.width; }
  Value state_index(Value row, int state, const Span& span) const {
    return (row * count_ + state) * (groups_ * group_channels_) + channel_of(span);
  }
  Value load(int operand, Value at, const Span& span) const {
    return cast(operand_array(code_, operand).load(at, span.lanes, span.count), wide_);
  }

  void start(const Span& span) {
    const Value zero = splat(builder_.constant(0, wide_), span.lanes);
    const bool has_first = code_.problem().operand_dtypes.size() > first_operand;
    const Value channels = channel_of(span) + builder_.iota(length_.dtype(), span.lanes);
    elapsed_.store(span.index, zero);
    for (int state = 0; state < count_; ++state) {
      rates_.store(slot(state, span), load(a_operand, channels * count_ + state, span) * std::numbers::log2e);
      states_.store(slot(state, span),
                    has_first ? load(first_operand, state_index(row_, state, span), span) : zero);
    }
  }

  void step(Value time, const Span& span) {
    const auto input = [&](int operand) {
      return load(operand, batch_ * strides_[operand][0] + time * strides_[operand][1] + channel_of(span),
                  span);
    };
    const auto projection = [&](int operand, int state) {
      const Value at = ((batch_ * groups_ + group_) * length_ + time) * count_;
      const int lane = state % tiling_.state_lanes;
      return operand_array(code_, operand).load(at + (state - lane), tiling_.state_lanes);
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
    const std::array<Axis, 3>& axes = code_.problem().axes;
    const Point point =
        code_.along(code_.along(code_.origin(), axes[0], batch_), axes[1], time * groups_ + group_);
    code_.finish_anchor(
        point, {.index = first_column_ + span.index, .lanes = span.lanes, .count = span.count}, output);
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
  Value length_;
  Value groups_;
  Value group_channels_;
  Value part_length_;
  Value parts_;
  std::array<std::array<Value, 3>, 2> strides_;
  Array states_;
  Array rates_;    ///< `a`, in powers of two.
  Array elapsed_;  ///< The sum of `delta`.
  Value row_;      ///< The batch and the part.
  Value batch_;
  Value group_;
  Value first_column_;  ///< Within the group.
};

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

  void write_key(const Problem& problem, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.fields(geometry_.states, geometry_.summarizes, problem.operand_dtypes.size());
    key.word(power_of_two_above(rows()));
    key.word(power_of_two_above(group_channels()));
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    Variants variants;
    if (capabilities.is_gpu()) {
      const bool is_aligned = is_piece_aligned(problem, b_operand) &&
                              (geometry_.summarizes || is_piece_aligned(problem, c_operand));
      const int state_lanes = is_aligned && geometry_.states % 4 == 0 ? 4 : 1;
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

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher,
                              const SelectiveTiling& tiling) const {
    const std::int64_t tasks = rows() * ceil_div(group_channels(), tiling.width);
    launcher.add(
        {geometry_.length, geometry_.groups, group_channels(), geometry_.part_length, geometry_.parts()});
    for (const Strides3& strides : geometry_.strides) launcher.add(strides);
    launcher.add({tasks});
    return ceil_div(tasks, tiling.teams);
  }

 private:
  std::int64_t rows() const { return geometry_.batch * geometry_.parts() * geometry_.groups; }
  std::int64_t group_channels() const { return geometry_.channels / geometry_.groups; }

  SelectiveGeometry geometry_;
};

}  // namespace

std::int64_t selective_part_length(const SelectiveGeometry& geometry, const Capabilities& capabilities) {
  constexpr std::int64_t shortest = 32;
  // A GPU needs many threads on each compute unit to hide the latency of a step's loads.
  const std::int64_t wanted = std::int64_t{capabilities.compute_units} * (capabilities.is_gpu() ? 1024 : 16);
  const std::int64_t parts =
      std::min(wanted / (geometry.batch * geometry.channels), geometry.length / shortest);
  return parts < 3 ? geometry.length : ceil_div(geometry.length, parts);
}

std::shared_ptr<const Routine> selective_scan_routine(const SelectiveGeometry& geometry) {
  return std::make_shared<SelectiveScan>(geometry);
}

}  // namespace raddle::kernels
