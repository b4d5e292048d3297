#include "kernels/moe/grouping.h"

#include <array>

#include "core/arithmetic.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

/// The sum of `value` over the workgroup's earlier threads.
Value sum_before(Value value, int threads) {
  Builder& builder = value.builder();
  if (threads == 1) return builder.constant(0, int32);
  const Value thread = builder.thread_id();
  const Array sums = builder.shared(int32, 2 * threads);
  Value sum = value;
  for (int distance = 1, half = 0; distance < threads; distance *= 2, half = threads - half) {
    sums.store(thread + half, sum);
    lang::barrier(builder);
    const Value earlier = sums.load(maximum(thread - distance, 0) + half);
    sum = sum + select(thread >= distance, earlier, 0);
  }
  return sum - value;
}

/// Each expert's workgroup reads all the choices twice: to count, and to place its own. No workgroup then
/// waits for another, and one launch does.
class GroupChoices final : public SingleKernelRoutine {
 public:
  GroupChoices(std::int64_t count, std::int64_t experts, std::int64_t repeats)
      : SingleKernelRoutine({.name = "group_choices", .checked_extent = experts}),
        count_(count),
        experts_(experts),
        repeats_(repeats) {}

  void write_key(const Problem&, const runtime::Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(threads_on(capabilities));
  }

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    const int threads = threads_on(capabilities);
    Builder builder("group_choices", threads);
    FusedCode code(builder, problem);
    const Value count = code.next_argument();
    const Value experts = code.next_argument(int32);
    const Value repeats = code.next_argument(int32);
    const Value expert = builder.group_id(int32);
    const Value thread = threads > 1 ? cast(builder.thread_id(), problem.index_dtype) : code.index(0);
    const DType wide = size_of(problem.operand_dtypes[0]) < 4 ? int32 : problem.operand_dtypes[0];
    const Variable is_bad(builder.constant(false, bool_));
    // Past the end, `body` is given `experts`.
    const auto for_each_choice = [&](FunctionRef<void(Value position, Value chosen)> body) {
      builder.loop(thread, count, threads * loads_in_flight, [&](Value first) {
        std::array<Value, loads_in_flight> loaded;
        for (int i = 0; i < loads_in_flight; ++i)
          loaded[i] = cast(operand_array(code, 0).load(minimum(first + i * threads, count - 1)), wide);
        for (int i = 0; i < loads_in_flight; ++i) {
          const Value nearest = minimum(maximum(loaded[i], 0), cast(experts - 1, wide));
          is_bad.set(is_bad.get() | (nearest != loaded[i]));
          const Value position = first + i * threads;
          body(position, select(position < count, cast(nearest, int32), experts));
        }
      });
    };

    const Variable lower(builder.constant(0, int32));
    const Variable own(builder.constant(0, int32));
    for_each_choice([&](Value /*position*/, Value chosen) {
      lower.set(lower.get() + cast(chosen < expert, int32));
      own.set(own.get() + cast(chosen == expert, int32));
    });
    report_bad_index(code, is_bad.get());
    lang::Team team(builder, capabilities.subgroup_size, {.size = threads}, problem.index_dtype);
    const Value start = team.reduce(Op::add, lower.get());
    const Variable place(start + sum_before(own.get(), threads));

    const Array result = result_array(code);
    builder.when(thread == 0, [&] {
      result.store(2 * count + cast(expert, problem.index_dtype), start);
      builder.when(expert == 0,
                   [&] { result.store(2 * count + cast(experts, problem.index_dtype), cast(count, int32)); });
    });
    for_each_choice([&](Value position, Value chosen) {
      builder.when(chosen == expert, [&] {
        result.store(cast(place.get(), problem.index_dtype), cast(position, int32) / repeats);
        result.store(count + position, place.get());
        place.set(place.get() + 1);
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem&, Launcher& launcher) const override {
    launcher.add({count_, experts_, repeats_});
    return experts_;
  }

 private:
  static constexpr int loads_in_flight = 8;

  int threads_on(const runtime::Capabilities& capabilities) const {
    return std::min(count_ <= 512 ? 32 : count_ <= 4096 ? 256 : 1024, capabilities.max_threads);
  }

  std::int64_t count_;
  std::int64_t experts_;
  std::int64_t repeats_;
};

}  // namespace

std::shared_ptr<const Routine> group_choices(std::int64_t count, std::int64_t experts, std::int64_t repeats) {
  return std::make_shared<GroupChoices>(count, experts, repeats);
}

}  // namespace raddle::kernels
