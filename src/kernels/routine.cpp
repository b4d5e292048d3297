#include "kernels/routine.h"

namespace raddle::kernels {
namespace {

class SingleKernel final : public Variant {
 public:
  std::string name() const override { return "single"; }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ =
        &compile(backend, routine_of<SingleKernelRoutine>(problem).trace(problem, backend.capabilities()));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    const std::int64_t groups = routine_of<SingleKernelRoutine>(problem).prepare_launch(problem, launcher);
    launcher.launch(*kernel_, groups);
  }

 private:
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

Variants SingleKernelRoutine::variants(const Problem& /*problem*/,
                                       const runtime::Capabilities& /*capabilities*/) const {
  Variants variants;
  variants.push_back(std::make_unique<SingleKernel>());
  return variants;
}

void report_bad_index(const FusedCode& code, Value is_bad) {
  report_failure(code, is_bad, Failure::bad_index);
}

void report_failure(const FusedCode& code, Value has_failed, Failure failure) {
  for (const Step& step : code.problem().steps) {
    if (step.kind == StepKind::anchor) code.report_fault(step, has_failed, failure);
  }
}

}  // namespace raddle::kernels
