// The forward pass of CTC, a workgroup for each sample. Place `i` of a target has two states: the
// log-probability of being at the blank before label `i`, and at that label. A step needs only those and the
// label before, so each thread keeps a run of places to itself, and passes one number to its neighbour.

#include "kernels/softmax/ctc_loss.h"

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

Value log_add_exp(Value a, Value b) {
  const Value high = maximum(a, b);
  return select(high == lowest_of(high.dtype()), high, high + log(1 + exp(minimum(a, b) - high)));
}

struct Tiling {
  Tiling(const CtcGeometry& geometry, const Capabilities& capabilities) {
    const int places = static_cast<int>(power_of_two_above(geometry.longest_target() + 1));
    threads = capabilities.is_gpu() ? std::clamp(places, 32, std::min(capabilities.max_threads, 512)) : 1;
    lanes = capabilities.is_gpu() ? 1 : std::min(capabilities.vector_lanes, places);
    run = std::max(places / threads, 1);
  }

  int threads;
  int lanes;
  int run;  ///< A thread's places.
};

class CtcTracer {
 public:
  CtcTracer(const Problem& problem, const Tiling& tiling, bool is_packed)
      : tiling_(tiling),
        is_packed_(is_packed),
        wide_(accumulator_of(problem.operand_dtypes[0])),
        builder_("ctc_loss", tiling.threads),
        code_(builder_, problem),
        time_(code_.next_argument()),
        classes_(code_.next_argument()),
        row_length_(code_.next_argument()),
        blank_(code_.next_argument()),
        strides_(code_.next_arguments<3>()),
        sample_(builder_.group_id(problem.index_dtype)),
        first_(is_gpu() ? cast(builder_.thread_id(), problem.index_dtype) * tiling.run : code_.index(0)),
        at_blank_(builder_.local(wide_, tiling.run)),
        at_label_(builder_.local(wide_, tiling.run + 1)),
        labels_(builder_.local(problem.index_dtype, tiling.run + 1)) {}

  ir::Kernel trace() {
    read_sample();
    start();
    // Two sets, so that one barrier a step is enough.
    const Array passed = is_gpu() ? builder_.shared(wide_, 2 * std::int64_t{tiling_.threads}) : Array();
    builder_.loop(0, is_gpu() ? time_ : steps_, 1, [&](Value time) {
      builder_.when(time < steps_, [&] { step(time); });
      if (!is_gpu()) return;
      const Value thread = builder_.thread_id();
      const Value set = cast(time & 1, int32) * tiling_.threads;
      passed.store(set + thread, at_label_.load(tiling_.run));
      lang::barrier(builder_);
      at_label_.store(0, select(thread > 0, passed.load(set + maximum(thread - 1, 0)), lowest_of(wide_)));
    });
    const Value end = length_ - first_;
    builder_.when((end >= 0) & (end < tiling_.run), [&] {
      // A known index lets a GPU keep the arrays in registers.
      const Value slot = tiling_.run == 1 ? code_.index(0) : end;
      const Value loss = -log_add_exp(at_blank_.load(slot), at_label_.load(slot));
      result_array(code_).store(sample_, select(is_too_long_, highest_of(wide_), loss));
    });
    return builder_.take();
  }

 private:
  bool is_gpu() const { return tiling_.threads > 1; }

  /// An element of an integer operand, or 0 with a fault if it is not from 0 to `most`.
  Value checked(int operand, Value at, Value most) {
    Value given = operand_array(code_, operand).load(at);
    given = cast(given, size_of(given.dtype()) == 8 ? int64 : most.dtype());
    const Value is_bad = (given < 0) | (given > cast(most, given.dtype()));
    report_bad_index(code_, is_bad);
    return cast(select(is_bad, 0, given), most.dtype());
  }

  void read_sample() {
    const Variable row(is_packed_ ? code_.index(0) : sample_ * row_length_);
    if (is_packed_) {
      builder_.loop(0, sample_, 1, [&](Value earlier) {
        row.set(row.get() + checked(3, earlier, row_length_ - row.get()));
      });
    }
    steps_ = checked(2, sample_, time_);
    const Value length = checked(3, sample_, is_packed_ ? row_length_ - row.get() : row_length_);
    is_too_long_ = length > steps_;
    length_ = minimum(length, steps_);
    builder_.loop(0, code_.index(tiling_.run + 1), 1, [&](Value slot) {
      const Value place = first_ + slot - 1;
      const Variable label(blank_);
      builder_.when((place >= 0) & (place < length_),
                    [&] { label.set(checked(1, row.get() + place, classes_ - 1)); });
      labels_.store(slot, label.get());
    });
  }

  /// Before the first step, every path is at the first blank.
  void start() {
    const Value never = builder_.constant(lowest_of(wide_), wide_);
    at_label_.store(0, never);
    builder_.loop(0, code_.index(tiling_.run), 1, [&](Value slot) {
      at_blank_.store(slot, select(first_ + slot == 0, 0, never));
      at_label_.store(slot + 1, never);
    });
  }

  /// From the last place to the first, so that each still finds the old state of the label before.
  void step(Value time) {
    const int lanes = tiling_.lanes;
    const Array scores = operand_array(code_, 0);
    const Value row = time * strides_[0] + sample_ * strides_[1];
    const Value blank_score = cast(scores.load(row + blank_ * strides_[2]), wide_);
    const Value last = is_gpu() ? code_.index(tiling_.run - 1) : length_ / lanes * lanes;
    const auto advance = [&](Value slot) {
      const Value label = labels_.load(slot + 1, lanes);
      const Value score = cast(scores.load(row + label * strides_[2]), wide_);
      const Value blank = at_blank_.load(slot, lanes);
      const Value entering = log_add_exp(blank, at_label_.load(slot, lanes));
      // A repeated label can only be reached through the blank.
      const Value arriving = select(label == labels_.load(slot, lanes), blank, entering);
      at_label_.store(slot + 1, log_add_exp(at_label_.load(slot + 1, lanes), arriving) + score);
      at_blank_.store(slot, entering + blank_score);
    };
    if (tiling_.run == lanes) return advance(code_.index(0));
    builder_.loop(0, last + 1, lanes, [&](Value back) { advance(maximum(last - back, 0)); });
  }

  Tiling tiling_;
  bool is_packed_;
  DType wide_;
  Builder builder_;
  FusedCode code_;
  Value time_;
  Value classes_;
  Value row_length_;
  Value blank_;
  std::array<Value, 3> strides_;
  Value sample_;
  Value first_;  ///< The thread's first place.
  Array at_blank_;
  Array at_label_;  ///< This and `labels_` start with the place before the thread's first.
  Array labels_;
  Value steps_;
  Value length_;
  Value is_too_long_;
};

class CtcLoss final : public SingleKernelRoutine {
 public:
  explicit CtcLoss(const CtcGeometry& geometry)
      : SingleKernelRoutine({.name = "ctc_loss", .checked_extent = geometry.classes}), geometry_(geometry) {}

  void write_key(const Problem& /*problem*/, const Capabilities& capabilities,
                 KeyWriter& key) const override {
    const Tiling tiling(geometry_, capabilities);
    key.fields(tiling.threads, tiling.lanes, tiling.run, geometry_.is_packed);
    key.reach(std::max(geometry_.time, geometry_.classes));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    return CtcTracer(problem, Tiling(geometry_, capabilities), geometry_.is_packed).trace();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    launcher.add({geometry_.time, geometry_.classes, geometry_.labels, geometry_.blank});
    launcher.add(geometry_.strides);
    return geometry_.batch;
  }

 private:
  CtcGeometry geometry_;
};

}  // namespace

std::shared_ptr<const Routine> ctc_loss_routine(const CtcGeometry& geometry) {
  return std::make_shared<CtcLoss>(geometry);
}

}  // namespace raddle::kernels
