#include "kernels/moe/inverse_order.h"

#include "core/arithmetic.h"

namespace raddle::kernels {
namespace {

class InverseOrder final : public SingleKernelRoutine {
 public:
  explicit InverseOrder(std::int64_t count)
      : SingleKernelRoutine({.name = "inverse_order", .own_bindings = 0}), count_(count) {}

  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter&) const override {}

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    const lang::TeamShape shape{.teams = capabilities.is_gpu() ? gpu_group_tasks : 1};
    Builder builder("inverse_order", shape.threads());
    FusedCode code(builder, problem);
    const auto [count, per_group] = code.next_arguments<2>();
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    team.for_each_task(count, per_group, [&](Value place) {
      const Value position = cast(operand_array(code, 0).load(place), problem.index_dtype);
      team.once([&] { result_array(code).store(position, cast(place, int32)); });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem&, Launcher& launcher) const override {
    const std::int64_t per_group = launcher.backend().capabilities().is_gpu() ? gpu_group_tasks : 64 << 10;
    launcher.add({count_, per_group});
    return ceil_div(count_, per_group);
  }

 private:
  static constexpr int gpu_group_tasks = 128;

  std::int64_t count_;
};

}  // namespace

std::shared_ptr<const Routine> inverse_order(std::int64_t count) {
  return std::make_shared<InverseOrder>(count);
}

}  // namespace raddle::kernels
