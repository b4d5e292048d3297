// A kernel's arguments, control flow and arrays.

#include "kernels/custom/tracer.h"

#include <algorithm>

#include "core/numbers.h"
#include "core/observers.h"
#include "lang/gpu.h"
#include "runtime/cpu/interpreted_kernel.h"

namespace raddle::kernel {
namespace detail {
namespace {

constexpr int least_subgroup = 8;

Target target_of(const runtime::Capabilities& has) {
  if (!has.is_gpu())
    return {false, runtime::imitated_max_threads, 96 << 10, runtime::imitated_subgroup_size, true, true,
            true};
  return {.is_gpu = true,
          .max_threads = has.max_threads,
          .shared_bytes = has.shared_bytes,
          .subgroup_size =
              has.subgroup_size >= least_subgroup ? has.subgroup_size : runtime::imitated_subgroup_size,
          .has_float64 = has.has_float64,
          .has_float_atomics = has.float_atomics,
          .has_matrix_units = has.matrix_fragments && has.subgroup_size >= least_subgroup};
}

}  // namespace

Tracer::Tracer(kernels::FusedCode& main, const Call& of_call, const runtime::Capabilities& of_device,
               const Variant* of_variant, int chosen_tiling)
    : builder(main.builder()),
      call(of_call),
      capabilities(of_device),
      variant(of_variant),
      index_dtype(main.problem().index_dtype),
      target(target_of(of_device)),
      tiling(chosen_tiling),
      needs_alignment(of_device.is_gpu()) {
  builder.origin = builder.add_origin(call.definition->origin);
  for (int i = 0; i < call.view_count(); ++i) views.emplace_back(main, call.view(i), capabilities);
  first_scalar = main.reserve_arguments(3 * static_cast<int>(call.options.scalars.size()));
}

void Tracer::run(FunctionRef<void(const Code&)> body) {
  const CallbackScope scope;
  try {
    body(Access::view_of<Code>(*this));
  } catch (const KernelError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail<KernelError>("{}: its body threw: {}", call.definition->origin, error.what());
  } catch (...) {
    fail<KernelError>("{}: its body threw something that is no exception.", call.definition->origin);
  }
}

ir::Value Tracer::index(const Term& term) const { return index(term, index_dtype); }

ir::Value Tracer::index(const Term& term, DType dtype) const {
  const bool is_float = Access::is_number(term) ? Access::number(term).kind() == DTypeKind::floating
                                                : is_floating(Access::value(term).dtype());
  if (is_float) mistake(Access::where(term), "an index or a count is an integer, not a float. Cast it.");
  return Access::value(term, dtype, builder);
}

void Tracer::begin_skeleton(Where where) {
  if (is_in_skeleton || grid || blocks > 0 || variant == nullptr)
    mistake(where, "only the body of a Kernel calls a skeleton, once, and outside any loop or branch.");
  skeleton = where;
  is_in_skeleton = true;
  locate(builder, where);
}

void Tracer::launch(ir::Value groups, int threads, Where where) {
  builder.kernel().threads = threads;
  grid = GridSize::of(groups);
  if (!grid)
    mistake(where, "the number of workgroups is a scalar that follows from sizes and scalars alone.");
}

void Tracer::probe(FunctionRef<void()> body) {
  ir::Kernel& kernel = builder.kernel();
  const std::size_t instructions = kernel.body.size();
  const std::size_t memories = kernel.memories.size();
  const bool was_probing = std::exchange(is_probing, true);
  body();
  is_probing = was_probing;
  kernel.body.resize(instructions);
  kernel.memories.resize(memories);
}

void Tracer::write(Where where, std::function<void()> effect) {
  if (!is_in_skeleton) mistake(where, "an output is written only inside a skeleton of a Kernel.");
  if (is_probing) return;
  std::function<void()> located = [this, where, effect = std::move(effect)] {
    locate(builder, where);
    effect();
  };
  if (team == nullptr) return located();
  if (position == nullptr) return team->once(located);
  if (blocks == blocks_at_position) return team->commit(position->span, std::move(located));
  const ir::Value is_real = team->is_real(position->span);
  is_real ? builder.when(is_real, located) : located();
}

void Tracer::for_each_lane(const std::vector<ir::Value>& values, ir::Value count,
                           FunctionRef<void(const std::vector<ir::Value>&)> effect) {
  constexpr int most_unrolled = 16;
  int lanes = 1;
  for (const ir::Value value : values) lanes = std::max(lanes, value.lanes());
  std::vector<ir::Value> scalars(values.size());
  if (lanes <= most_unrolled) {
    for (int lane = 0; lane < lanes; ++lane) {
      std::transform(values.begin(), values.end(), scalars.begin(),
                     [&](ir::Value x) { return extract(x, lane); });
      count&& lane > 0 ? builder.when(count > lane, [&] { effect(scalars); }) : effect(scalars);
    }
    return;
  }
  std::vector<ir::Array> spilled;
  for (const ir::Value value : values)
    spilled.emplace_back(builder.local(value.dtype(), lanes)).store(0, ir::splat(value, lanes));
  builder.loop(0, count ? count : index(lanes), 1, [&](ir::Value lane) {
    std::transform(spilled.begin(), spilled.end(), scalars.begin(),
                   [&](ir::Array x) { return x.load(lane); });
    effect(scalars);
  });
}

void Tracer::check(ir::Value coordinate, ir::Value extent, int view, std::string_view axis) {
  if (!capabilities.checks) return;
  const int inputs = static_cast<int>(call.inputs.size());
  const int subject = builder.add_origin(
      text("{} of {} {}", axis, view < inputs ? "input" : "output", view < inputs ? view : view - inputs));
  const auto append = [&] {
    builder.append(ir::Op::check, {}, {coordinate, ir::splat(extent, coordinate.lanes())}, subject);
  };
  position != nullptr && position->span.active ? builder.when(position->span.active, append) : append();
}

ir::Value Tracer::count_for(ir::Value value) const {
  return position != nullptr && value.lanes() == position->span.lanes ? position->span.count : ir::Value();
}

void Tracer::atomic(Fold fold, ir::Array array, DType dtype, ir::Value place, ir::Value value, Where where) {
  const bool is_sum = fold == Fold::sum && (dtype == int32 || dtype == uint32 || dtype == float32);
  if (!is_sum && !(fold == Fold::maximum && dtype == uint32))
    mistake(where, "an atomic is a sum of int32, uint32 or float32, or a maximum of uint32.");
  if (dtype == float32 && !target.has_float_atomics)
    mistake(where,
            "this device has no atomic sum of float32. Add integers, or see Target::has_float_atomics.");
  if (place.lanes() > 1 && value.lanes() > 1 && place.lanes() != value.lanes())
    mistake(where, "vectors of {} and {} lanes do not combine.", place.lanes(), value.lanes());
  const ir::Value count = count_for(place.lanes() > 1 ? place : value);
  write(where, [=, this] {
    for_each_lane({place, ir::bitcast(value, array.dtype())}, count, [&](const std::vector<ir::Value>& at) {
      lang::atomic(opcode_of(fold), array, at[0], at[1]);
    });
  });
}

}  // namespace detail

using detail::Access;
using detail::mistake;

const Target& Code::target() const { return tracer_.target; }

std::int64_t Code::constant(std::string_view name, Where where) const {
  for (const auto* constants : {tracer_.variant != nullptr ? &tracer_.variant->constants : nullptr,
                                &tracer_.call.options.constants}) {
    if (constants == nullptr) continue;
    for (const Constant& constant : *constants) {
      if (constant.name == name) return constant.value;
    }
  }
  mistake(where, "neither the variant nor the call has a constant called {}.", name);
}

Value Code::scalar(int index, DType dtype, Where where) const {
  const auto count = std::ssize(tracer_.call.options.scalars);
  if (index < 0 || index >= count)
    mistake(where, "there is no scalar {}, since the call has {}.", index, count);
  detail::require_real(dtype, where);
  detail::locate(tracer_.builder, where);
  const DType passed = is_integer(dtype) || dtype == float64 ? dtype : float32;
  const int slot = tracer_.first_scalar + 3 * index + (is_integer(dtype) ? 0 : passed == float32 ? 1 : 2);
  return Access::wrap(detail::widened(ir::cast(tracer_.builder.argument(slot, passed), dtype)));
}

int Code::input_count() const { return static_cast<int>(tracer_.call.inputs.size()); }

Input Code::input(int index, Where where) const {
  if (index < 0 || index >= input_count())
    mistake(where, "there is no input {}, since the call has {}.", index, input_count());
  return Access::argument<Input>(tracer_, index);
}

Output Code::output(int index, Where where) const {
  const auto count = std::ssize(tracer_.call.outputs);
  if (index < 0 || index >= count)
    mistake(where, "there is no output {}, since the call has {}.", index, count);
  return Access::argument<Output>(tracer_, input_count() + index);
}

Value Code::value(const Term& number, DType dtype) const {
  detail::require_real(dtype, Access::where(number));
  return Access::wrap(detail::widened(Access::value(number, dtype, tracer_.builder)));
}

Variable Code::variable(const Term& first) const {
  const DTypeKind kind = Access::number(first).kind();
  const DType dtype = !Access::is_number(first)     ? Access::value(first).dtype()
                      : kind == DTypeKind::floating ? float32
                      : kind == DTypeKind::boolean  ? bool_
                                                    : tracer_.index_dtype;
  return Access::variable(Access::value(first, dtype, tracer_.builder));
}

Array Code::local(DType dtype, std::int64_t elements, Where where) const {
  constexpr std::int64_t most_bytes = 64 << 10;
  detail::require_real(dtype, where);
  if (elements < 1 || elements > most_bytes / size_of(dtype))
    mistake(where, "a local array has from 1 element up to 64 KiB, not {} of {}.", elements, dtype);
  return Access::array(tracer_, tracer_.builder.local(dtype, elements).memory(), dtype);
}

void Code::loop(const Term& first, const Term& stop, const Term& step,
                const std::function<void(Value)>& body) const {
  std::array<ir::Value, 3> bounds;
  std::size_t next = 0;
  for (const Term* term : {&first, &stop, &step}) {
    bounds[next] = tracer_.index(*term);
    if (bounds[next++].lanes() > 1)
      mistake(Access::where(*term), "a loop's bounds are scalars, not vectors.");
  }
  ++tracer_.blocks;
  tracer_.builder.loop(bounds[0], bounds[1], bounds[2],
                       [&](ir::Value counter) { body(Access::wrap(counter)); });
  --tracer_.blocks;
}

void Code::when(const Term& condition, const std::function<void()>& body,
                const std::function<void()>& otherwise) const {
  const ir::Value holds = Access::value(condition, bool_, tracer_.builder);
  if (holds.lanes() > 1) mistake(Access::where(condition), "when takes a scalar, not a vector. Use select.");
  ++tracer_.blocks;
  ++tracer_.branches;
  otherwise ? tracer_.builder.when(holds, body, otherwise) : tracer_.builder.when(holds, body);
  --tracer_.branches;
  --tracer_.blocks;
}

Value Array::load(const Term& index, int lanes) const {
  detail::require_lanes(lanes, Access::where(index));
  const ir::Value place = tracer_->index(index, int32);
  const ir::Value loaded =
      ir::Array(&tracer_->builder, memory_)
          .load(place, lanes, place.lanes() > 1 ? tracer_->count_for(place) : ir::Value());
  return Access::wrap(detail::widened(ir::bitcast(loaded, dtype_)));
}

void Array::store(const Term& index, const Term& value) const {
  const ir::Array array(&tracer_->builder, memory_);
  const ir::Value place = tracer_->index(index, int32);
  const ir::Value stored = ir::bitcast(Access::value(value, dtype_, tracer_->builder), array.dtype());
  if (place.lanes() == 1) return array.store(place, stored);
  array.store(place, ir::splat(stored, place.lanes()), tracer_->count_for(place));
}

void Array::atomic(Fold fold, const Term& index, const Term& value) const {
  const Where where = Access::where(index);
  if (tracer_->builder.kernel().memories[memory_].space != ir::Space::shared)
    mistake(where, "only a shared array takes atomics.");
  const ir::Value place = tracer_->index(index, int32);
  tracer_->atomic(fold, {&tracer_->builder, memory_}, dtype_, place,
                  Access::value(value, dtype_, tracer_->builder), where);
}

}  // namespace raddle::kernel
