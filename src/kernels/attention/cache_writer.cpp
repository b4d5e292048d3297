#include "kernels/attention/cache_writer.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

class CacheWriter final : public SingleKernelRoutine {
 public:
  CacheWriter(Shape shape, std::int64_t capacity, std::array<Strides, 2> strides)
      : SingleKernelRoutine({.name = "append_to_cache", .own_bindings = 0}),
        shape_(std::move(shape)),
        capacity_(capacity),
        strides_(std::move(strides)) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(lanes_of(problem, capabilities));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const lang::TeamShape shape = capabilities.is_gpu() ? gpu_team : lang::TeamShape{};
    const int lanes = lanes_of(problem, capabilities);
    Builder builder("append_to_cache", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const auto tasks = code.next_arguments<2>();
    const Value heads = code.next_argument();
    const Value length = code.next_argument();
    const Value size = code.next_argument();
    const Value capacity = code.next_argument();
    const Value half = code.next_argument();
    const std::array strides = {code.next_arguments<4>(), code.next_arguments<4>()};
    const Value first = cast(operand_array(code, 2).load(code.index(0)), problem.index_dtype);

    team.for_each_task(tasks[0], tasks[1], [&](Value task) {
      const Value token = task % length;
      const Value line = task / length;
      const Value target = (line * capacity + first + token) * size;
      team.for_each(code.index(0), size, lanes, [&](const Span& span) {
        for (const int operand : {0, 1}) {
          const std::array<Value, 4>& from = strides[operand];
          const Value source = line / heads * from[0] + line % heads * from[1] + token * from[2];
          const Value column = lanes > 1 ? span.index : span.index * from[3];
          const Value values = operand_array(code, operand).load(source + column, lanes, span.count);
          team.commit(span, [&, span, values, place = half * operand + target + span.index] {
            result_array(code).store(place, values, span.count);
          });
        }
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    const std::int64_t lines = shape_[0] * shape_[1];
    const std::int64_t per_group = launcher.backend().capabilities().is_gpu() ? gpu_team.teams : cpu_tasks;
    launcher.add({lines * shape_[2], per_group, shape_[1], shape_[2], shape_[3], capacity_,
                  lines * capacity_ * shape_[3]});
    for (const Strides& strides : strides_) launcher.add(strides);
    return ceil_div(lines * shape_[2], per_group);
  }

 private:
  static constexpr lang::TeamShape gpu_team{.size = 16, .teams = 8};
  static constexpr int cpu_tasks = 256;

  int lanes_of(const Problem& problem, const Capabilities& capabilities) const {
    if (strides_[0][3] != 1 || strides_[1][3] != 1) return 1;
    if (!capabilities.is_gpu()) return capabilities.vector_lanes;
    const int bytes = size_of(problem.operand_dtypes[0]);
    std::int64_t bits = shape_[3];
    for (int axis = 0; axis < 3; ++axis) bits |= shape_[axis] > 1 ? strides_[0][axis] | strides_[1][axis] : 0;
    const bool is_aligned =
        bits * bytes % piece_bytes == 0 && is_piece_aligned(problem, 0) && is_piece_aligned(problem, 1);
    return is_aligned ? std::min(piece_bytes / bytes, 8) : 1;
  }

  Shape shape_;
  std::int64_t capacity_;
  std::array<Strides, 2> strides_;
};

}  // namespace

std::shared_ptr<const Routine> cache_writer(const Shape& shape, std::int64_t capacity,
                                            const Strides& key_strides, const Strides& value_strides) {
  return std::make_shared<CacheWriter>(shape, capacity, std::array{key_strides, value_strides});
}

}  // namespace raddle::kernels
