#include "kernels/custom/source_routine.h"

#include "core/fail.h"

namespace raddle::kernels {
namespace {

class SourceRoutine final : public Routine {
 public:
  explicit SourceRoutine(SourceLaunch given)
      : Routine({.name = "user_source", .own_bindings = 0, .takes_complex = true}),
        launch(std::move(given)) {}

  void write_key(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.word(launch.identity.low);
    key.word(launch.identity.high);
  }
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;

  const SourceLaunch launch;
};

class SourceVariant final : public Variant {
 public:
  std::string name() const override { return "hand-written"; }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const SourceLaunch& launch = routine_of<SourceRoutine>(problem).launch;
    try {
      kernel_ = &compile(backend, launch.describe(), launch.identity);
    } catch (const DeviceError& error) {
      fail<KernelError>("{}: {}", launch.origin, error.what());
    } catch (const TypeError& error) {
      fail<KernelError>("{}: {}", launch.origin, error.what());
    }
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const SourceLaunch& launch = routine_of<SourceRoutine>(problem).launch;
    const std::int64_t window = launcher.backend().capabilities().max_binding_bytes;
    std::vector<runtime::Block> copies;
    launcher.begin();
    for (int i = 0; i < std::ssize(launch.bytes); ++i) {
      const std::int64_t bytes = launch.bytes[i];
      runtime::Binding binding = problem.bindings[i == launch.inputs  ? result_binding(problem)
                                                  : i < launch.inputs ? i
                                                                      : i - 1];
      if (i >= launch.inputs && launch.zeroes_outputs && bytes > 0) launcher.stream().fill(binding, 0, bytes);
      // Where buffers are bound and have no addresses, the source sees each from its start.
      if (i < launch.inputs && window > 0 && (binding.offset != 0 || binding.size > window)) {
        const runtime::Binding copy = copies.emplace_back(launcher.allocator().allocate(bytes)).binding();
        if (bytes > 0) launcher.stream().copy(copy, binding, bytes);
        binding = copy;
      }
      launcher.add(binding);
    }
    launcher.add(launch.scalars);
    if (launch.workgroups > 0) launcher.launch(*kernel_, launch.workgroups);
  }

 private:
  const runtime::Executable* kernel_ = nullptr;
};

Variants SourceRoutine::variants(const Problem& /*problem*/,
                                 const runtime::Capabilities& /*capabilities*/) const {
  Variants variants;
  variants.push_back(std::make_unique<SourceVariant>());
  return variants;
}

}  // namespace

std::shared_ptr<const Routine> source_routine(SourceLaunch launch) {
  return std::make_shared<SourceRoutine>(std::move(launch));
}

}  // namespace raddle::kernels
