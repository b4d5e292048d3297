#include "kernels/contraction/pair.h"

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/contraction/contraction_kernels.h"
#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/hopper_gemm.h"

namespace raddle::kernels {
namespace {

class WithPairs final : public Variant {
 public:
  explicit WithPairs(std::unique_ptr<Variant> single) : single_(std::move(single)) {}

  std::string name() const override { return single_->name(); }

  void build(const Problem& problem, runtime::Backend& backend) override {
    if (!is_pair(problem)) return single_->build(problem, backend);
    const runtime::Capabilities& capabilities = backend.capabilities();
    const lang::TeamShape shape{.teams = capabilities.is_gpu() ? tasks_per_group : 1};
    Builder builder("portable_pair", shape.threads());
    FusedCode code(builder, problem);
    const std::unique_ptr<GemmCode> in = problem.routine ? routine_of<PairableGemm>(problem).trace(code)
                                                         : std::make_unique<ContractionCode>(code);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    team.for_each_task(code.next_argument(), code.index(tasks_per_group), [&](Value task) {
      const GemmTile tile = in->locate_tile(task, 1, 1);
      when_active(tile, [&] {
        const std::array<Value, 2> sums = sum_both(*in, tile);
        // The batches of a ragged product share out the rows of one result.
        const Value batch = problem.routine ? code.index(0) : tile.batch;
        team.once([&] {
          const Point point = evaluate_run(code, batch, tile.row, tile.column, sums);
          for (const Store store : problem.stores) code.store(point, store);
        });
      });
    });
    kernel_ = &compile(backend, builder.take());
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    if (!is_pair(problem)) return single_->launch(problem, launcher);
    launcher.begin(problem);
    std::int64_t tasks = element_count(problem.extents);
    if (problem.routine) {
      tasks = routine_of<PairableGemm>(problem).prepare_launch(problem, launcher, 1, 1);
    } else {
      ContractionCode::add_arguments(problem.contraction, launcher);
    }
    launcher.add({tasks});
    launcher.launch(*kernel_, ceil_div(tasks, tasks_per_group));
  }

 private:
  static constexpr int tasks_per_group = 128;

  static std::array<Value, 2> sum_both(const GemmCode& in, const GemmTile& tile) {
    Builder& builder = in.code.builder();
    const std::array operands = {in.left(tile), in.right(tile)};
    const std::array lines = {operands[0]->locate(tile.row), operands[1]->locate(tile.column)};
    const auto& left = dynamic_cast<const StoredOperand&>(*operands[0]);
    const auto& right = dynamic_cast<const StoredOperand&>(*operands[1]);
    const std::array rights = {right.array, operand_array(in.code, last_right_operand(in.code.problem()))};
    const DType wide = accumulator_of(left.array.dtype());
    const std::array sums = {Variable(builder.constant(0, wide)), Variable(builder.constant(0, wide))};
    builder.loop(0, tile.k, 1, [&](Value k) {
      const Value factor = cast(left.array.load(left.address(lines[0], k).index), wide);
      const Value index = right.address(lines[1], k).index;
      for (const int i : {0, 1}) {
        const Value other = cast(rights[i].load(index), wide);
        sums[i].set(fma(factor, other, sums[i].get()));
      }
    });
    return {sums[0].get(), sums[1].get()};
  }

  std::unique_ptr<Variant> single_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool takes_pairs(const ContractionGeometry& geometry, const runtime::Capabilities& capabilities) {
  return capabilities.native == runtime::NativeTarget::hopper && is_narrow_float(geometry.dtype) &&
         hopper_gemm_accepts(geometry, {}, {});
}

Point evaluate_run(const FusedCode& code, Value batch, Value row, Value column, std::span<const Value> sums) {
  const Problem& problem = code.problem();
  Point point = code.along(code.along(code.origin(), problem.axes[0], batch), problem.axes[1], row);
  auto sum = sums.begin();
  for (std::size_t i = 0; i < problem.steps.size(); ++i) {
    if (problem.steps[i].kind == StepKind::anchor) point.values[i] = *sum++;
  }
  return code.along(std::move(point), problem.axes[2], Span{.index = column, .lanes = sums[0].lanes()});
}

std::unique_ptr<Variant> with_pairs(std::unique_ptr<Variant> single) {
  return std::make_unique<WithPairs>(std::move(single));
}

}  // namespace raddle::kernels
