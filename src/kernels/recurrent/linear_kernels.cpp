#include "kernels/recurrent/linear_kernels.h"

#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

using Mode = LinearGeometry::Mode;

/// The arguments and arrays of a workgroup, which takes some channels of one part.
class LinearCode {
 public:
  LinearCode(FusedCode& code, const LinearGeometry& geometry, const LinearTiling& tiling)
      : wide(code.problem().operand_dtypes[2]),
        code_(code),
        mode_(geometry.mode),
        tiling_(tiling),
        arrays_{operand_array(code, 0), operand_array(code, 1), result_array(code)} {
    const auto [length, all_channels, part_length, parts] = code.next_arguments<4>();
    for (std::array<Value, 3>& strides : strides_) strides = code.next_arguments<3>();
    channels = all_channels;
    const Value group = code.builder().group_id(channels.dtype());
    const Value blocks = (channels + (tiling.width - 1)) / tiling.width;
    row_ = group / blocks;
    batch_ = row_ / parts;
    first_channel = group % blocks * tiling.width;
    first = row_ % parts * part_length;
    stop = minimum(first + part_length, length);
    is_last_ = stop == length;
  }

  Value offset(int array, Value time, Value channel) const {
    const auto& [batch_stride, time_stride, channel_stride] = strides_[array];
    return batch_ * batch_stride + time * time_stride + channel * channel_stride;
  }
  Array array(int which) const { return arrays_[which]; }
  Value time_stride(int array) const { return strides_[array][1]; }

  Value fetch(int array, Value time, const Span& span) const {
    return arrays_[array].load(across(array, time, span), span.lanes, span.count);
  }
  Value load(int array, Value time, const Span& span) const { return cast(fetch(array, time, span), wide); }
  void store(Value time, const Span& span, Value state) const {
    arrays_[2].store(across(2, time, span), cast(state, arrays_[2].dtype()), span.count);
  }

  Value constant(double value) const { return splat(code_.builder().constant(value, wide), tiling_.lanes); }
  Value first_state(const Span& span) const {
    if (code_.problem().operand_dtypes.size() < 4) return constant(0);
    return operand_array(code_, 3).load(row_ * channels + span.index, span.lanes, span.count);
  }

  void finish(const Span& span, Value product, Value state) const {
    const Array last = operand_array(code_, 2);
    if (mode_ != Mode::summaries)
      return code_.builder().when(is_last_,
                                  [&] { last.store(batch_ * channels + span.index, state, span.count); });
    last.store(row_ * channels + span.index, state, span.count);
    arrays_[2].store(row_ * channels + span.index, product, span.count);
  }

  DType wide;
  Value channels;
  Value first_channel;
  Value first;  ///< The part's times.
  Value stop;

 private:
  Value across(int array, Value time, const Span& span) const {
    const Value at = offset(array, time, span.index);
    if (span.lanes == 1 || tiling_.is_consecutive[array]) return at;
    return at + code_.builder().iota(at.dtype(), span.lanes) * strides_[array][2];
  }

  FusedCode& code_;
  Mode mode_;
  LinearTiling tiling_;
  std::array<Array, 3> arrays_;
  std::array<std::array<Value, 3>, 3> strides_;
  Value row_;
  Value batch_;
  Value is_last_;
};

/// A run of steps, which takes `h` to `factor * h + sum`.
struct Run {
  Value factor;
  Value sum;

  Value after(Value state) const { return fma(factor, state, sum); }
  Run then(const Run& later) const {
    const Value product = factor * later.factor;
    return {product, later.after(sum)};
  }
};

/// In each round, a thread folds its few steps into one run, the workgroup scans those, and the thread goes
/// through its steps again from the state that it then knows. Memory is read once.
class GpuTracer {
 public:
  GpuTracer(const Problem& problem, const LinearGeometry& geometry, const LinearTiling& tiling)
      : tiling_(tiling),
        mode_(geometry.mode),
        is_time_last_(geometry.is_time_last()),
        spacing_(is_time_last_ ? 1 : tiling.width / tiling.lanes),
        builder_("linear_recurrence", tiling.threads()),
        code_(builder_, problem),
        in_(code_, geometry, tiling),
        thread_(builder_.thread_id()),
        slice_(thread_ / spacing_ % tiling.slices),
        factors_(builder_.shared(in_.wide, std::int64_t{tiling.threads()} * tiling.lanes)),
        sums_(builder_.shared(in_.wide, std::int64_t{tiling.threads()} * tiling.lanes)) {}

  ir::Kernel trace() {
    const Value column = is_time_last_ ? thread_ / tiling_.slices : thread_ % spacing_;
    const Value channel = in_.first_channel + cast(column, in_.stop.dtype()) * tiling_.lanes;
    is_real_ = channel < in_.channels;
    span_ = {.index = minimum(channel, in_.channels - tiling_.lanes), .lanes = tiling_.lanes};
    const Variable product(in_.constant(1));
    const Variable carried(in_.first_state(span_));
    const int round_steps = tiling_.slices * tiling_.steps;
    const Value own_time = cast(slice_, in_.first.dtype()) * tiling_.steps;
    std::array<std::vector<Variable>, 2> fetched;
    for (const int array : {0, 1}) {
      for (const Value value : fetch_steps(array, in_.first + own_time)) fetched[array].emplace_back(value);
    }
    builder_.loop(in_.first, in_.stop, round_steps, [&](Value round) {
      const Value time = round + own_time;
      const std::vector<Value> a = widen_steps(0, fetched[0], time, 1);
      const std::vector<Value> b = widen_steps(1, fetched[1], time, 0);
      // The next round's loads are in flight during this one's barriers.
      for (const int array : {0, 1}) {
        const std::vector<Value> next = fetch_steps(array, time + round_steps);
        for (std::size_t i = 0; i < next.size(); ++i) fetched[array][i].set(next[i]);
      }
      Run own{a[0], b[0]};
      for (int step = 1; step < tiling_.steps; ++step) own = own.then({a[step], b[step]});
      const auto [earlier, whole] = scan(own);
      std::vector<Value> states = {earlier.after(carried.get())};
      for (int step = 0; step < tiling_.steps; ++step) states.push_back(fma(a[step], states.back(), b[step]));
      if (mode_ != Mode::summaries)
        store_steps(time, std::span(states).subspan(mode_ == Mode::states_after ? 1 : 0));
      carried.set(whole.after(carried.get()));
      product.set(product.get() * whole.factor);
    });
    builder_.when(is_real_ & (slice_ == 0), [&] { in_.finish(span_, product.get(), carried.get()); });
    return builder_.take();
  }

 private:
  bool runs_along_time(int array) const { return is_time_last_ && tiling_.is_consecutive[array]; }

  /// As they are stored, since a cast would wait for them: one run, or a value for each step.
  std::vector<Value> fetch_steps(int array, Value time) const {
    if (runs_along_time(array)) {
      const Value at = in_.offset(array, minimum(time, in_.stop - tiling_.steps), span_.index);
      return {in_.array(array).load(at, tiling_.steps)};
    }
    std::vector<Value> values(tiling_.steps);
    for (int step = 0; step < tiling_.steps; ++step)
      values[step] = in_.fetch(array, minimum(time + step, in_.stop - 1), span_);
    return values;
  }

  std::vector<Value> widen_steps(int array, const std::vector<Variable>& fetched, Value time,
                                 double past_the_end) const {
    const Value run = runs_along_time(array) ? cast(fetched[0].get(), in_.wide) : Value();
    std::vector<Value> values(tiling_.steps);
    for (int step = 0; step < tiling_.steps; ++step) {
      const Value value = run ? extract(run, step) : cast(fetched[step].get(), in_.wide);
      values[step] = select(time + step < in_.stop, value, past_the_end);
    }
    return values;
  }

  void store_steps(Value time, std::span<const Value> states) {
    if (!runs_along_time(2)) {
      for (int step = 0; step < tiling_.steps; ++step)
        builder_.when(is_real_ & (time + step < in_.stop),
                      [&] { in_.store(time + step, span_, states[step]); });
      return;
    }
    Value run = splat(states[0], tiling_.steps);
    for (int step = 1; step < tiling_.steps; ++step)
      run = select(builder_.iota(int32, tiling_.steps) == step, states[step], run);
    const Array result = in_.array(2);
    builder_.when(is_real_ & (time < in_.stop),
                  [&] { result.store(in_.offset(2, time, span_.index), cast(run, result.dtype())); });
  }

  void publish(const Run& run) {
    lang::barrier(builder_);
    factors_.store(thread_ * tiling_.lanes, run.factor);
    sums_.store(thread_ * tiling_.lanes, run.sum);
    lang::barrier(builder_);
  }

  /// What another slice of this channel has published; before the first, a run that changes nothing.
  Run published(Value slice) const {
    const Value at = (thread_ + (maximum(slice, 0) - slice_) * spacing_) * tiling_.lanes;
    return {select(slice >= 0, factors_.load(at, tiling_.lanes), 1),
            select(slice >= 0, sums_.load(at, tiling_.lanes), 0)};
  }

  /// The run of the slices before this one, and that of them all. Four runs join at a time, to save barriers.
  std::pair<Run, Run> scan(Run run) {
    constexpr int radix = 4;
    for (int distance = 1; distance < tiling_.slices; distance *= radix) {
      publish(run);
      for (int back = distance; back < std::min(radix * distance, tiling_.slices); back += distance)
        run = published(slice_ - back).then(run);
    }
    publish(run);
    return {published(slice_ - 1), published(builder_.constant(tiling_.slices - 1, int32))};
  }

  LinearTiling tiling_;
  Mode mode_;
  bool is_time_last_;
  int spacing_;  ///< Between the threads of neighbouring slices.
  Builder builder_;
  FusedCode code_;
  LinearCode in_;
  Value thread_;
  Value slice_;
  Array factors_;
  Array sums_;
  Value is_real_;
  Span span_;
};

/// For a CPU: one channel, with a scan across the lanes of each vector of times.
ir::Kernel trace_along_time(const Problem& problem, const LinearGeometry& geometry,
                            const LinearTiling& tiling) {
  const int lanes = tiling.steps;
  Builder builder("linear_recurrence");
  FusedCode code(builder, problem);
  const LinearCode in(code, geometry, tiling);
  const Span channel{.index = in.first_channel};
  const Variable product(in.constant(1));
  const Variable carried(in.first_state(channel));
  lang::Team(builder, 1, {}, problem.index_dtype).for_each(in.first, in.stop, lanes, [&](const Span& times) {
    const auto load = [&](int array) {
      Value at = in.offset(array, times.index, channel.index);
      if (!tiling.is_consecutive[array]) at = at + builder.iota(at.dtype(), lanes) * in.time_stride(array);
      return cast(in.array(array).load(at, lanes, times.count), in.wide);
    };
    Run run{times.mask(load(0), 1), load(1)};
    for (int distance = 1; distance < lanes; distance *= 2)
      run = Run{shift_lanes(run.factor, distance, 1), shift_lanes(run.sum, distance, 0)}.then(run);
    const Value before = carried.get();
    const Run whole{extract(run.factor, lanes - 1), extract(run.sum, lanes - 1)};
    carried.set(whole.after(before));
    if (geometry.mode == Mode::summaries) return product.set(product.get() * whole.factor);
    const Value states = cast(run.after(before), in.array(2).dtype());
    in.array(2).store(in.offset(2, times.index, channel.index), states, times.count);
  });
  const Value whole_product = product.get();
  in.finish(channel, whole_product, carried.get());
  return builder.take();
}

}  // namespace

ir::Kernel trace_linear_on_cpu(const Problem& problem, const LinearGeometry& geometry,
                               const LinearTiling& tiling) {
  if (geometry.is_time_last()) return trace_along_time(problem, geometry, tiling);
  Builder builder("linear_recurrence");
  FusedCode code(builder, problem);
  const LinearCode in(code, geometry, tiling);
  const Array states = builder.local(in.wide, tiling.width);
  const Array products = builder.local(in.wide, tiling.width);
  const Value count = minimum(in.channels - in.first_channel, tiling.width);
  const auto across = [&](FunctionRef<void(Value slot, const Span&)> body) {
    for_each_vector(count, tiling.width, tiling.lanes, [&](const Span& span) {
      body(span.index, {.index = in.first_channel + span.index, .lanes = span.lanes, .count = span.count});
    });
  };
  across([&](Value slot, const Span& span) {
    states.store(slot, in.first_state(span));
    products.store(slot, in.constant(1));
  });
  builder.loop(in.first, in.stop, 1, [&](Value time) {
    across([&](Value slot, const Span& span) {
      const Run step{in.load(0, time, span), in.load(1, time, span)};
      const Value before = states.load(slot, span.lanes);
      const Value after = step.after(before);
      states.store(slot, after);
      if (geometry.mode == Mode::summaries)
        return products.store(slot, products.load(slot, span.lanes) * step.factor);
      in.store(time, span, geometry.mode == Mode::states_after ? after : before);
    });
  });
  across([&](Value slot, const Span& span) {
    const Value product = products.load(slot, span.lanes);
    in.finish(span, product, states.load(slot, span.lanes));
  });
  return builder.take();
}

ir::Kernel trace_linear_on_gpu(const Problem& problem, const LinearGeometry& geometry,
                               const LinearTiling& tiling) {
  return GpuTracer(problem, geometry, tiling).trace();
}

std::int64_t prepare_linear_launch(const LinearGeometry& geometry, const LinearTiling& tiling,
                                   Launcher& launcher) {
  launcher.add({geometry.length, geometry.channels, geometry.part_length, geometry.parts()});
  for (const Strides3& strides : geometry.strides) launcher.add(strides);
  return geometry.batch * geometry.parts() * ceil_div(geometry.channels, tiling.width);
}

}  // namespace raddle::kernels
