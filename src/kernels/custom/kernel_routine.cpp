// A caller's kernel as a routine. Each of its variants, with each tiling of its skeleton, is a candidate.

#include <algorithm>

#include "ir/passes.h"
#include "kernels/custom/tracer.h"

namespace raddle::kernel::detail {
namespace {

using kernels::Problem;

class KernelRoutine final : public CallRoutine<KernelRoutine, kernels::Routine> {
 public:
  explicit KernelRoutine(Call given, bool has_fused = false) : CallRoutine(std::move(given), has_fused) {}

  kernels::Variants variants(const Problem& problem,
                             const runtime::Capabilities& capabilities) const override;
};

class TracedVariant final : public kernels::Variant {
 public:
  TracedVariant(std::string name, ir::Kernel traced, GridSize grid)
      : name_(std::move(name)), traced_(std::move(traced)), grid_(std::move(grid)) {}

  std::string name() const override { return name_; }
  void build(const Problem& /*problem*/, runtime::Backend& backend) override {
    try {
      kernel_ = &kernels::compile(backend, traced_);
    } catch (const DeviceError& error) {
      fail<DeviceError>("{}: {}", traced_.origins[0], error.what());
    }
  }
  void launch(const Problem& problem, kernels::Launcher& launcher) const override {
    const Call& call = kernels::routine_of<KernelRoutine>(problem).call;
    for (int i = 0; call.definition->accumulates && i < std::ssize(call.outputs); ++i) {
      const kernels::View& output = call.outputs[i];
      const std::int64_t bytes = element_count(output.shape) * size_of(output.dtype);
      if (bytes > 0)
        launcher.stream().fill(problem.bindings[i == 0 ? kernels::result_binding(problem) : i - 1], 0, bytes);
    }
    launcher.begin(problem);
    call.add_arguments(launcher);
    if (const std::int64_t groups = grid_.evaluate(launcher.scalars()); groups > 0)
      launcher.launch(*kernel_, groups);
  }

 private:
  std::string name_;
  ir::Kernel traced_;
  GridSize grid_;
  const runtime::Executable* kernel_ = nullptr;
};

/// Why the device cannot run the kernel; empty if it can.
std::string objection_to(const ir::Kernel& kernel, const Tracer& tracer) {
  const Target& target = tracer.target;
  for (const ir::Instruction& at : kernel.body) {
    if (at.type.dtype == float64 && !target.has_float64)
      return text("{}: this device has no float64.", kernel.origins[std::max(at.origin, 0)]);
  }
  const std::int64_t shared_bytes = ir::shared_offsets(kernel).back();
  if (kernel.threads <= target.max_threads && shared_bytes <= target.shared_bytes) return {};
  return text(
      "{}: a workgroup needs {} threads and {} bytes of shared memory, and this device has {} and {}.",
      to_string(tracer.skeleton), kernel.threads, shared_bytes, target.max_threads, target.shared_bytes);
}

kernels::Variants KernelRoutine::variants(const Problem& problem,
                                          const runtime::Capabilities& capabilities) const {
  const Definition& definition = *call.definition;
  kernels::Variants found;
  std::string objection;
  for (const Variant& variant : definition.variants) {
    for (int tiling = 0, tilings = 1; tiling < tilings; ++tiling) {
      ir::Builder builder(text("user_{}", definition.name));
      kernels::FusedCode main(builder, problem);
      Tracer tracer(main, call, capabilities, &variant, tiling);
      tracer.run([&](const Code& code) { variant.body(code); });
      if (!tracer.grid) {
        fail<KernelError>("{}: its body calls none of for_each_element, for_each_row and for_each_workgroup.",
                          definition.origin);
      }
      tilings = tracer.tiling_count;
      if (std::string reason = objection_to(builder.kernel(), tracer); !reason.empty()) {
        objection = std::move(reason);
        continue;
      }
      const std::string name = variant.name + (tracer.tiling_name.empty() ? "" : ", " + tracer.tiling_name);
      found.push_back(std::make_unique<TracedVariant>(name, builder.take(), *tracer.grid));
    }
  }
  if (found.empty()) throw KernelError(objection);
  return found;
}

}  // namespace

std::shared_ptr<const kernels::Routine> kernel_routine(Call call) {
  return std::make_shared<KernelRoutine>(std::move(call));
}

}  // namespace raddle::kernel::detail
