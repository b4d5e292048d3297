#include "kernels/linalg/solver.h"

#include "core/counters.h"
#include "core/fail.h"

namespace raddle::kernels {
namespace {

class SolverRoutine final : public Routine {
 public:
  explicit SolverRoutine(const SolverTask& given)
      : Routine({.name = "solver", .own_bindings = 0, .takes_complex = true}), task(given) {}

  void write_key(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/,
                 KeyWriter& /*key*/) const override {}
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;

  const SolverTask task;
};

class LibraryCall final : public Variant {
 public:
  std::string name() const override { return "library"; }
  void build(const Problem& /*problem*/, runtime::Backend& /*backend*/) override {}
  void launch(const Problem& problem, Launcher& launcher) const override {
    SolverCall call = {routine_of<SolverRoutine>(problem).task};
    for (std::size_t array = 0; array < problem.operand_dtypes.size(); ++array)
      call.arrays[array] = problem.bindings[array].address();
    const runtime::Binding& statuses = problem.bindings[result_binding(problem)];
    call.statuses = reinterpret_cast<std::int32_t*>(statuses.address());
    launcher.stream().fill(statuses, 0, call.batch * size_of(int32));
    Solver::of(launcher.backend()).run(call, launcher);
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }
};

Variants SolverRoutine::variants(const Problem& /*problem*/,
                                 const runtime::Capabilities& /*capabilities*/) const {
  Variants variants;
  variants.push_back(std::make_unique<LibraryCall>());
  return variants;
}

}  // namespace

std::int64_t SolverCall::bytes_of(int array) const {
  const std::int64_t size = size_of(dtype);
  if (array == 0) return size * m * n;
  if (array == 2) return size * m * columns;
  if (array == 3) return size * n * n;
  switch (kind) {
    case Decomposition::lu:
    case Decomposition::solve: return std::int64_t{size_of(int32)} * rank();
    case Decomposition::qr: return size * rank();
    case Decomposition::expand_q: return size * columns;
    default: return std::int64_t{size_of(real_dtype_of(dtype))} * rank();
  }
}

SolverCall SolverCall::from(std::int64_t matrix) const {
  SolverCall rest = *this;
  rest.batch -= matrix;
  rest.statuses += matrix;
  for (int array = 0; array < std::ssize(arrays); ++array) {
    if (arrays[array] != nullptr) rest.arrays[array] += matrix * bytes_of(array);
  }
  return rest;
}

Solver& Solver::of(const runtime::Backend& backend) {
  if (backend.capabilities().native == runtime::NativeTarget::host) return lapack_solver();
  if (backend.runtime_name() == "cuda") return cusolver_for(backend);
  fail<DeviceError>("{} has neither LAPACK nor cuSOLVER. Move the tensor to cpu or cuda with to_device.",
                    backend.name());
}

std::shared_ptr<const Routine> solver_routine(const SolverTask& task) {
  return std::make_shared<SolverRoutine>(task);
}

}  // namespace raddle::kernels
