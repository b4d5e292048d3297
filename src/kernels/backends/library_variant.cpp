#include <unordered_map>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "kernels/backends/tensor_plan.h"
#include "kernels/epilogue.h"

namespace raddle::kernels::vendor {
namespace {

constexpr int tasks_per_group = 128;

/// Runs the fused steps on a result that lies in memory. Each task takes `lanes` elements.
ir::Kernel trace_finish(const Problem& problem, const runtime::Capabilities& capabilities, int lanes) {
  const lang::TeamShape shape = {.teams = capabilities.is_gpu() ? tasks_per_group : 1};
  Builder builder("finish_contraction", shape.threads());
  FusedCode code(builder, problem);
  lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
  const Array sums = code.next_array(problem.operand_dtypes[0]);
  team.for_each_task(code.next_argument(), code.index(tasks_per_group), [&](Value task) {
    const Value rows = code.extent(problem.axes[1]);
    const Value columns = code.extent(problem.axes[2]);
    const Value first = task * lanes;
    const Value line = first / columns;
    const Value batch = line / rows;
    const Value row = line - batch * rows;
    const Value column = first - line * columns;
    const Value values = cast(sums.load(first, lanes), accumulator_of(sums.dtype()));
    team.once([&] { finish_run(code, batch, row, column, values); });
  });
  return builder.take();
}

std::int64_t bytes_of(const Task& task) {
  return element_count(Shape(task.result.extents)) * size_of(task.dtype);
}

class LibraryVariant final : public Variant {
 public:
  explicit LibraryVariant(const TensorLibrary& library) : library_(library) {}

  std::string name() const override { return text("{} {}", library_.make.prefix, library_.version); }

  void build(const Problem& problem, runtime::Backend& backend) override {
    own_ = std::move(variants_for(problem, backend.capabilities()).front());
    own_->build(problem, backend);
    if (problem.skeleton == Skeleton::row) return;
    // Another problem of this key may store its result otherwise.
    lanes_ = backend.capabilities().is_gpu() ? problem.lanes : 1;
    finish_ = &compile(backend, trace_finish(problem, backend.capabilities(), lanes_));
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const std::optional<Task> task = library_.accept(problem);
    if (!task) return own_->launch(problem, launcher);
    runtime::Block sums;
    if (task->result.binding < 0) sums = launcher.allocator().allocate(bytes_of(*task));
    const runtime::Binding result = sums ? sums.binding() : problem.bindings[task->result.binding];
    if (library_.make.is_limited && task->kind != Task::Kind::permutation)
      launcher.stream().fill(result, 0, bytes_of(*task));
    const Addresses addresses = {problem.bindings[task->a.binding].address(),
                                 task->b.binding >= 0 ? problem.bindings[task->b.binding].address() : nullptr,
                                 result.address()};
    bool has_run = false;
    launcher.stream().call_library(
        [&](Stream stream) { has_run = try_to_run(*task, addresses, launcher, stream); });
    if (!has_run) return own_->launch(problem, launcher);
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
    if (!sums) return;
    const std::int64_t tasks = element_count(problem.extents) / lanes_;
    launcher.begin(problem);
    launcher.add(result);
    launcher.add({tasks});
    launcher.launch(*finish_, ceil_div(tasks, tasks_per_group));
  }

 private:
  bool try_to_run(const Task& task, const Addresses& addresses, Launcher& launcher, Stream stream) const {
    constexpr std::size_t most_plans = 64;
    if (plans_.size() > most_plans) plans_.clear();
    const auto [entry, is_new] = plans_.try_emplace(Plan::key_of(task, addresses));
    std::optional<Plan>& plan = entry->second;
    try {
      Object handle = is_new ? library_.handle_for(launcher.backend()) : nullptr;
      if (handle != nullptr) plan.emplace(library_, handle, task, addresses);
      if (!plan) return false;
      runtime::Block workspace;
      if (plan->workspace_bytes() > 0) workspace = launcher.allocator().allocate(plan->workspace_bytes());
      plan->run(addresses, workspace.binding().memory, stream);
      return true;
    } catch (const Error&) {
      plan.reset();
      return false;
    }
  }

  const TensorLibrary& library_;
  std::unique_ptr<Variant> own_;
  const runtime::Executable* finish_ = nullptr;
  int lanes_ = 1;
  /// Empty for a task that the library has refused. A variant serves one stream.
  mutable std::unordered_map<Digest, std::optional<Plan>, DigestHash> plans_;
};

}  // namespace

std::unique_ptr<Variant> library_variant(const TensorLibrary& library) {
  return std::make_unique<LibraryVariant>(library);
}

}  // namespace raddle::kernels::vendor
