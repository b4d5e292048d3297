// A binary search with no branches, in which every lane takes the same number of steps.

#include <bit>

#include "core/arithmetic.h"
#include "kernels/sort/sort.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

class Search final : public SingleKernelRoutine {
 public:
  Search(DType dtype, std::int64_t rows, std::int64_t length, std::int64_t count, bool right)
      : SingleKernelRoutine({.name = "search_sorted"}),
        ordering_{.dtype = dtype, .tracks_positions = true},
        rows_(rows),
        length_(length),
        count_(count),
        right_(right) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.fields(right_, rows_ > 1, is_narrow());
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const bool is_gpu = capabilities.is_gpu();
    // Each step waits for its load, so a CPU keeps several vectors going.
    const int lanes = is_gpu ? 1 : cpu_lanes;
    Builder builder("search_sorted", is_gpu ? gpu_threads : 1);
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, {.size = builder.kernel().threads},
                    problem.index_dtype);
    const DType narrow = is_narrow() ? int32 : problem.index_dtype;
    const Value total = code.next_argument();
    const Value per_row = code.next_argument();
    const Value per_group = code.next_argument();
    const Value length = code.next_argument(narrow);
    const Value steps = code.next_argument(narrow);
    const Array sorted = builder.global(0, ordering_.bits_dtype());
    const Array values = builder.global(1, ordering_.bits_dtype());
    const Value first = builder.group_id(problem.index_dtype) * per_group;
    const Value stop = minimum(first + per_group, total);
    team.for_each(first, stop, lanes, [&](const Span& span) {
      const Value key = key_of(ordering_, values.load(span.index, lanes, span.count));
      const Value own = minimum(span.index + builder.iota(problem.index_dtype, lanes), stop - 1);
      const Value start = rows_ > 1 ? cast(own / per_row, narrow) * length : builder.constant(0, narrow);
      const Variable place(splat(builder.constant(0, narrow), lanes));
      builder.loop(0, steps, 1, [&](Value done) {
        const Value further = minimum(place.get() + (1 << (steps - 1 - done)), length);
        const Value passed = key_of(ordering_, sorted.load(start + further - 1));
        place.set(select(right_ ? passed <= key : passed < key, further, place.get()));
      });
      const Value found = cast(place.get(), int64);
      team.commit(span, [&code, span, found] { result_array(code).store(span.index, found, span.count); });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    const std::int64_t per_group = launcher.backend().capabilities().is_gpu() ? gpu_threads : 64 * cpu_lanes;
    const auto steps = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(length_)));
    launcher.add({rows_ * count_, count_, per_group, length_, steps});
    return ceil_div(rows_ * count_, per_group);
  }

 private:
  static constexpr int gpu_threads = 128;
  static constexpr int cpu_lanes = 64;

  /// A CPU gathers twice as many lanes at once with int32 indices.
  bool is_narrow() const { return rows_ * length_ < std::int64_t{1} << 30; }

  Ordering ordering_;
  std::int64_t rows_;
  std::int64_t length_;
  std::int64_t count_;
  bool right_;
};

}  // namespace

std::shared_ptr<const Routine> search_sorted(DType dtype, std::int64_t rows, std::int64_t length,
                                             std::int64_t count, bool right) {
  return std::make_shared<Search>(dtype, rows, length, count, right);
}

}  // namespace raddle::kernels
