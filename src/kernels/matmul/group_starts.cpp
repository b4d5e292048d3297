#include <array>

#include "kernels/matmul/ragged_gemm.h"

namespace raddle::kernels {
namespace {

/// There are few groups, so one thread adds them up.
class GroupStarts final : public SingleKernelRoutine {
 public:
  GroupStarts(std::int64_t groups, std::int64_t stride, std::int64_t rows, std::int64_t checked_extent)
      : SingleKernelRoutine({.name = "group_starts", .checked_extent = checked_extent}),
        groups_(groups),
        stride_(stride),
        rows_(rows) {}

  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter&) const override {}

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    const lang::TeamShape shape{.size = capabilities.is_gpu() ? 2 : 1};
    Builder builder("group_starts", shape.threads());
    FusedCode code(builder, problem);
    const Value groups = code.next_argument();
    const Value stride = code.next_argument();
    const Value rows = code.next_argument(int32);
    const DType wide = size_of(problem.operand_dtypes[0]) < 4 ? int32 : problem.operand_dtypes[0];
    const Array sizes = operand_array(code, 0);
    const Array starts = result_array(code);
    lang::Team(builder, capabilities.subgroup_size, shape, problem.index_dtype).once([&] {
      const Variable start(builder.constant(0, int32));
      const Variable is_bad(builder.constant(false, bool_));
      builder.loop(0, groups, sizes_in_flight, [&](Value first) {
        // A load that followed a store would wait for memory alone. Lavapipe makes them once more at the end.
        std::array<Value, sizes_in_flight> loaded;
        for (int i = 0; i < sizes_in_flight; ++i)
          loaded[i] = cast(sizes.load(minimum(first + i, groups - 1) * stride), wide);
        for (int i = 0; i < sizes_in_flight; ++i) {
          const Value size = select(first + i < groups, loaded[i], 0);
          const Value fitting = minimum(maximum(size, 0), cast(rows - start.get(), wide));
          starts.store(minimum(first + i, groups), start.get());
          start.set(start.get() + cast(fitting, int32));
          is_bad.set(is_bad.get() | (fitting != size));
        }
      });
      starts.store(groups, rows);
      report_bad_index(code, is_bad.get() | (start.get() != rows));
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem&, Launcher& launcher) const override {
    launcher.add({groups_, stride_, rows_});
    return 1;
  }

 private:
  static constexpr int sizes_in_flight = 16;

  std::int64_t groups_;
  std::int64_t stride_;
  std::int64_t rows_;
};

}  // namespace

std::shared_ptr<const Routine> group_starts(std::int64_t groups, std::int64_t stride, std::int64_t rows,
                                            std::int64_t checked_extent) {
  return std::make_shared<GroupStarts>(groups, stride, rows, checked_extent);
}

}  // namespace raddle::kernels
