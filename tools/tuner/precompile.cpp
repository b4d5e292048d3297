#include "precompile.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "codegen/c_emitter.h"
#include "idle_backend.h"
#include "raddle/error.h"
#include "runtime/cuda/compiler.h"
#include "tune/choice.h"

namespace raddle::tuner {
namespace {

/// In memory that the processes share.
struct Progress {
  /// True for the first caller with this source, unless another source has taken its place.
  bool claim(const std::string& source) {
    const Digest digest = digest_of(source);
    return claims[digest.low % claims.size()].exchange(digest.high) != digest.high;
  }

  std::atomic<std::size_t> next_case;
  std::array<std::atomic<std::uint64_t>, 1 << 18> claims;
};

/// Stands in for a card, so that no process needs a context or memory on it.
class CompilingBackend final : public IdleBackend {
 public:
  CompilingBackend(const runtime::Backend& card, Progress& progress)
      : IdleBackend(card.info(), card.capabilities()),
        // The target is called "sm_90a", or the like.
        compiler_(std::stoi(card.info().features.at(0).substr(3))),
        progress_(progress) {}

  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) override {
    if (progress_.claim(codegen::emit_cuda_kernel(kernel))) compiler_.compile(kernel);
    return std::make_unique<runtime::Executable>();
  }
  std::unique_ptr<runtime::Executable> build_native(const runtime::NativeKernel& kernel) override {
    if (progress_.claim((kernel.function ? codegen::emit_cuda_function(*kernel.function) : "") +
                        kernel.source))
      compiler_.compile(kernel);
    return std::make_unique<runtime::Executable>();
  }

 private:
  runtime::CudaCompiler compiler_;
  Progress& progress_;
};

std::unique_ptr<kernels::Variant> build_for_trials(const kernels::Problem& problem,
                                                   kernels::Variants variants, bool is_tuned,
                                                   kernels::Launcher& launcher) {
  runtime::Backend& backend = launcher.backend();
  variants.resize(is_tuned ? variants.size() : 1);
  if (is_tuned) variants.push_back(kernels::reference_for(problem, backend.capabilities()));
  for (const std::unique_ptr<kernels::Variant>& variant : variants) {
    try {
      if (variant) variant->build(problem, backend);
    } catch (const DeviceError&) {
      // The table will say so.
    }
  }
  return idle_variant();
}

[[noreturn]] void work(std::span<const Case> cases, const std::string& device, Progress& progress) {
  try {
    CompilingBackend backend(runtime::Backend::of(Device(device)), progress);
    const tune::ChooserScope scope(build_for_trials);
    for (std::size_t i = progress.next_case++; i < cases.size(); i = progress.next_case++) {
      try {
        cases[i].run(backend.device());
      } catch (const Error&) {
        // It fails again where it is timed.
      }
    }
    _exit(0);
  } catch (const std::exception&) {
    _exit(1);
  }
}

}  // namespace

void precompile(std::span<const Case> cases, const std::string& device, int jobs) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return;
  auto* progress = new (shared) Progress{};
  for (int job = 0; job < jobs; ++job) {
    if (fork() == 0) work(cases, device, *progress);
  }
  while (wait(nullptr) > 0) {
  }
  munmap(shared, sizeof(Progress));
}

}  // namespace raddle::tuner
