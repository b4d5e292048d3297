#include "lang/team.h"

#include <algorithm>
#include <utility>

#include "core/numbers.h"

namespace raddle::lang {
namespace {

Value both(Value a, Value b) {
  if (a && b) return a & b;
  return a ? a : b;
}

}  // namespace

Value Span::mask(Value value, Term otherwise) const {
  if (count) value = select(count.builder().iota(int32, lanes) < cast(count, int32), value, otherwise);
  return active ? select(active, value, otherwise) : value;
}

Scalar identity_of(Op combine, DType dtype) {
  switch (combine) {
    case Op::multiply: return 1;
    case Op::bit_and: return -1;
    case Op::minimum: return highest_of(dtype);
    case Op::maximum: return lowest_of(dtype);
    default: return 0;
  }
}

Team::Team(Builder& builder, int subgroup_size, TeamShape shape, DType index_dtype)
    : builder_(builder), subgroup_size_(subgroup_size), shape_(shape), index_dtype_(index_dtype) {
  if (shape.size == 1) {
    rank_ = builder.constant(0, index_dtype);
    return;
  }
  const Value thread = builder.thread_id();
  rank_ = cast(shape.interleaved ? thread / shape.teams : thread % shape.size, index_dtype);
}

void Team::for_each_task(Value count, Value per_group, FunctionRef<void(Value)> body) {
  const Value group = builder_.group_id(index_dtype_);
  if (!is_gpu()) {
    const Value first = group * per_group;
    return builder_.loop(first, minimum(first + per_group, count), 1, body);
  }
  if (shape_.teams == 1) return body(group);
  const Value thread = builder_.thread_id();
  const Value team = shape_.interleaved ? thread % shape_.teams : thread / shape_.size;
  const Value task = group * shape_.teams + cast(team, index_dtype_);
  // Spare teams repeat the last task, so that every thread reaches the barriers.
  task_active_ = task < count;
  body(minimum(task, count - 1));
}

void Team::run_spans(Value first, Value stop, int lanes, int items, bool guarded,
                     FunctionRef<void(const Span&)> body) {
  for (int item = 0; item < items; ++item) {
    Span span{.index = first + (rank_ + item * shape_.size) * lanes, .lanes = lanes, .item = item};
    if (guarded && (is_gpu() || lanes == 1)) {
      // Clamping instead of branching lets all the loads start before the first is needed.
      span.active = span.index < stop;
      span.index = minimum(span.index, stop - lanes);
    } else if (guarded) {
      span.count = minimum(stop - span.index, lanes);
    }
    body(span);
  }
  for (const auto& [condition, effect] : std::exchange(effects_, {})) {
    if (condition) {
      builder_.when(condition, effect);
    } else {
      effect();
    }
  }
}

void Team::for_each(Value first, Value stop, int lanes, FunctionRef<void(const Span&)> body) {
  const int stride = shape_.size * shape_.unroll * lanes;
  if (is_gpu()) {
    return builder_.loop(first, stop, stride,
                         [&](Value at) { run_spans(at, stop, lanes, shape_.unroll, true, body); });
  }
  const Value whole = stop - ((stop - first) & (stride - 1));
  builder_.loop(first, whole, stride,
                [&](Value at) { run_spans(at, stop, lanes, shape_.unroll, false, body); });
  if (stride > 1)
    builder_.loop(whole, stop, lanes, [&](Value at) { run_spans(at, stop, lanes, 1, lanes > 1, body); });
}

void Team::for_each_backward(Value first, Value stop, int lanes, FunctionRef<void(const Span&)> body) {
  const int stride = shape_.size * shape_.unroll * lanes;
  const Value length = stop - first;
  const Value last_round = first + (length - 1) / stride * stride;
  builder_.loop(0, length, stride, [&](Value back) {
    // Lavapipe runs one round more with every thread masked, and still makes the loads that they share.
    run_spans(maximum(last_round - back, first), stop, lanes, shape_.unroll, true, body);
  });
}

void Team::for_each_unrolled(Value first, Value stop, int lanes, int items,
                             FunctionRef<void(const Span&)> body) {
  run_spans(first, stop, lanes, items, true, body);
}

Value Team::is_real(const Span& span) const { return both(task_active_, span.active); }

void Team::commit(const Span& span, std::function<void()> effect) {
  effects_.emplace_back(is_real(span), std::move(effect));
}

void Team::once(FunctionRef<void()> effect) {
  const Value condition = both(task_active_, shape_.size > 1 ? rank_ == 0 : Value());
  return condition ? builder_.when(condition, effect) : effect();
}

Value Team::shuffle_reduce(Op combine, Value value, int first_distance, int stop_distance) {
  for (int distance = first_distance; distance < stop_distance; distance *= 2) {
    value = ir::apply(combine, {value, builder_.append(Op::shuffle_xor, value.type(), {value}, distance)});
  }
  return value;
}

Value Team::reduce(Op combine, Value value) {
  if (shape_.size == 1) return value;
  // The team's threads differ in the bits of their ids from `spacing` up to `reach`.
  const int spacing = shape_.interleaved ? shape_.teams : 1;
  const int reach = spacing * shape_.size;
  value = shuffle_reduce(combine, value, spacing, std::min(reach, subgroup_size_));
  if (reach <= subgroup_size_) return value;

  const int lanes = value.lanes();
  const Value thread = builder_.thread_id();
  const int step = std::max(spacing, subgroup_size_);
  const int holders = reach / step;
  // One slot for each team and each of its subgroups.
  const Array slots = builder_.shared(value.dtype(), shape_.teams * holders * lanes);
  const Value first_slot = (shape_.interleaved ? thread % spacing : thread / reach) * holders;
  const Value holder = thread % reach / step;
  const Value holds = thread % step < spacing;
  const auto fold = [&](Value first, int count, int distance) {
    Value total = slots.load(first * lanes, lanes);
    for (int i = 1; i < count; ++i)
      total = ir::apply(combine, {total, slots.load((first + i * distance) * lanes, lanes)});
    return total;
  };
  builder_.when(holds, [&] { slots.store((first_slot + holder) * lanes, value); });
  builder_.append(Op::barrier, {});

  // Narrow subgroups, or none, leave more slots than every thread should read. A few holders fold them first.
  constexpr int most_folded = 16;
  const int most_left = spacing == 1 ? std::max(subgroup_size_, most_folded) : most_folded;
  int left = holders;
  while (left > most_left) {
    const int count = std::min(left / most_left, most_folded);
    left /= count;
    builder_.when(holds & (holder < left), [&] {
      slots.store((first_slot + holder) * lanes, fold(first_slot + holder, count, left));
    });
    builder_.append(Op::barrier, {});
  }
  if (spacing > 1 || left > subgroup_size_) return fold(first_slot, left, 1);
  return shuffle_reduce(combine, slots.load((first_slot + thread % left) * lanes, lanes), 1, left);
}

Accumulator::Accumulator(Team& team, Op combine, DType dtype, int lanes, bool folds_lanes)
    : team_(&team),
      combine_(combine),
      identity_(identity_of(combine, dtype)),
      lanes_(lanes),
      folds_lanes_(folds_lanes) {
  // A CPU hides the latency of each step behind the other spans' steps; a GPU has other threads for that.
  const int count = team.is_gpu() ? 1 : team.unroll();
  const Value first =
      splat(team.builder().constant(identity_, dtype), team.is_gpu() && folds_lanes ? 1 : lanes);
  for (int i = 0; i < count; ++i) partials_.emplace_back(first);
}

void Accumulator::add(const Span& span, Value value) {
  value = splat(value, lanes_);
  if (team_->is_gpu() && folds_lanes_) value = reduce_lanes(combine_, value);
  const Variable& partial = partials_[span.item % partials_.size()];
  partial.set(ir::apply(combine_, {partial.get(), span.mask(value, identity_)}));
}

Value Accumulator::result() {
  Value total = partials_[0].get();
  for (std::size_t i = 1; i < partials_.size(); ++i) total = ir::apply(combine_, {total, partials_[i].get()});
  return team_->reduce(combine_, folds_lanes_ ? reduce_lanes(combine_, total) : total);
}

Scratch::Scratch(Team& team, DType dtype, std::int64_t capacity) : in_registers_(team.is_gpu()) {
  if (!in_registers_) array_ = team.builder().local(dtype, capacity);
}

void Scratch::store(const Span& span, Value value) {
  if (!in_registers_) return array_.store(span.index, splat(value, span.lanes), span.count);
  items_.resize(std::max<std::size_t>(items_.size(), span.item + 1));
  items_[span.item] = value;
}

Value Scratch::load(const Span& span) const {
  return in_registers_ ? items_[span.item] : array_.load(span.index, span.lanes, span.count);
}

}  // namespace raddle::lang
