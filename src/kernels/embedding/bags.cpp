#include "kernels/embedding/bags.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

class Bags final : public SingleKernelRoutine {
 public:
  explicit Bags(const BagGeometry& geometry)
      : SingleKernelRoutine({.name = "fold_bags", .checked_extent = geometry.table_rows}),
        geometry_(geometry) {}

  void write_key(const Problem& /*problem*/, const Capabilities& capabilities,
                 KeyWriter& key) const override {
    key.fields(geometry_.combine, geometry_.averages, lanes(capabilities));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    Builder builder("fold_bags");
    FusedCode code(builder, problem);
    lang::Team team(builder, 1, {}, int64);
    const Value bags = code.next_argument();
    const Value per_group = code.next_argument();
    const Value indices = code.next_argument();
    const Value table_rows = code.next_argument();
    const Value width = code.next_argument();
    const Array starts = operand_array(code, 2);
    team.for_each_task(bags, per_group, [&](Value bag) {
      const Value first = minimum(maximum(starts.load(bag), 0), indices);
      const Value next = starts.load(minimum(bag + 1, bags - 1));
      const Value stop = select(bag + 1 < bags, minimum(next, indices), indices);
      team.for_each(code.index(0), width, lanes(capabilities), [&](const Span& span) {
        Value total = fold(code, first, stop, table_rows, width, span);
        if (geometry_.averages) total = total / cast(stop - first, total.dtype());
        const Array result = result_array(code);
        result.store(bag * width + span.index, cast(select(first < stop, total, 0), result.dtype()),
                     span.count);
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    constexpr std::int64_t group_elements = 32 << 10;
    const BagGeometry& at = geometry_;
    const std::int64_t per_group = ceil_div(group_elements, (at.indices / at.bags + 1) * at.width);
    launcher.add({at.bags, per_group, at.indices, at.table_rows, at.width});
    return ceil_div(at.bags, per_group);
  }

 private:
  /// As many sums as stay in registers.
  int lanes(const Capabilities& capabilities) const {
    const int widest = std::min(8 * capabilities.vector_lanes, 256);
    return static_cast<int>(std::min<std::int64_t>(widest, power_of_two_above(geometry_.width)));
  }

  Value fold(const FusedCode& code, Value first, Value stop, Value table_rows, Value width,
             const Span& span) const {
    Builder& builder = code.builder();
    const Array table = operand_array(code, 0);
    const DType wide = accumulator_of(table.dtype());
    const Variable total(
        splat(builder.constant(lang::identity_of(geometry_.combine, wide), wide), span.lanes));
    builder.loop(first, stop, 1, [&](Value at) {
      const Value row = cast(operand_array(code, 1).load(at), int64);
      const Value is_bad = bitcast(row, uint64) >= bitcast(table_rows, uint64);
      report_bad_index(code, is_bad);
      Value values =
          cast(table.load(select(is_bad, 0, row) * width + span.index, span.lanes, span.count), wide);
      if (code.problem().operand_dtypes.size() > 3)
        values = values * cast(operand_array(code, 3).load(at), wide);
      total.set(ir::apply(geometry_.combine, {total.get(), values}));
    });
    return total.get();
  }

  BagGeometry geometry_;
};

}  // namespace

std::shared_ptr<const Routine> fold_bags(const BagGeometry& geometry) {
  return std::make_shared<Bags>(geometry);
}

}  // namespace raddle::kernels
