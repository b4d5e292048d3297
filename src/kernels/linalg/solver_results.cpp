// The small kernels that read what a solver leaves.

#include "core/arithmetic.h"
#include "kernels/linalg/solver.h"

namespace raddle::kernels {
namespace {

constexpr int tasks_per_group = 64;

/// Runs `body` for each of the launch's tasks, on a thread of its own.
ir::Kernel trace_tasks(const char* name, const Problem& problem, const runtime::Capabilities& capabilities,
                       FunctionRef<void(FusedCode&, Value task)> body) {
  Builder builder(name, capabilities.is_gpu() ? tasks_per_group : 1);
  FusedCode code(builder, problem);
  const Value count = code.next_argument();
  const Value first = builder.group_id(problem.index_dtype) * tasks_per_group;
  builder.loop(capabilities.is_gpu() ? first + cast(builder.thread_id(), problem.index_dtype) : first,
               minimum(first + tasks_per_group, count), builder.kernel().threads,
               [&](Value task) { body(code, task); });
  return builder.take();
}

class RowOrder final : public SingleKernelRoutine {
 public:
  RowOrder(std::int64_t batch, int count, int rows)
      : SingleKernelRoutine({.name = "row order", .own_bindings = 0}),
        batch_(batch),
        count_(count),
        rows_(rows) {}

  void write_key(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/,
                 KeyWriter& /*key*/) const override {}

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    return trace_tasks("row_order", problem, capabilities, [](FusedCode& code, Value matrix) {
      const Value count = code.next_argument();
      const Value rows = code.next_argument();
      const Array order = result_array(code);
      const Value first = matrix * rows;
      code.builder().loop(0, rows, 1, [&](Value row) { order.store(first + row, cast(row, int32)); });
      code.builder().loop(0, count, 1, [&](Value row) {
        const Value pivot = cast(operand_array(code, 0).load(matrix * count + row), row.dtype());
        // A solver may leave any pivot beside NaN.
        const Value other = first + minimum(maximum(pivot, 1), rows) - 1;
        const Value displaced = order.load(first + row);
        order.store(first + row, order.load(other));
        order.store(other, displaced);
      });
    });
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    launcher.add({batch_, count_, rows_});
    return ceil_div(batch_, tasks_per_group);
  }

 private:
  std::int64_t batch_;
  int count_;
  int rows_;
};

class Verdict final : public SingleKernelRoutine {
 public:
  explicit Verdict(std::vector<Failure> failures)
      : SingleKernelRoutine({.name = "verdict", .checked_extent = 0}), failures_(std::move(failures)) {}

  void write_key(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    for (const Failure failure : failures_) key.fields(failure);
  }

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    return trace_tasks("verdict", problem, capabilities, [&](FusedCode& code, Value zero) {
      for (int operand = static_cast<int>(failures_.size()) - 1; operand >= 0; --operand)
        report_failure(code, operand_array(code, operand).load(zero), failures_[operand]);
      result_array(code).store(zero, cast(zero, int32));
    });
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    launcher.add({1});
    return 1;
  }

 private:
  std::vector<Failure> failures_;
};

}  // namespace

std::shared_ptr<const Routine> row_order_routine(std::int64_t batch, int count, int rows) {
  return std::make_shared<RowOrder>(batch, count, rows);
}

std::shared_ptr<const Routine> verdict_routine(std::vector<Failure> failures) {
  return std::make_shared<Verdict>(std::move(failures));
}

}  // namespace raddle::kernels
