#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/settings.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/cpu/host_machine.h"
#include "runtime/cpu/instruction_set.h"
#include "runtime/cpu/interpreted_kernel.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/host_backend.h"

#if RADDLE_WITH_CPU_JIT
#include "runtime/cpu/llvm_compiler.h"
#endif

namespace raddle::runtime {
namespace {

constexpr std::int64_t huge_page = 2 << 20;
/// A multiple of every system's page size.
constexpr std::int64_t mapping_unit = 64 << 10;

/// Huge pages take far fewer faults and TLB misses, but the kernel uses them only in aligned ranges.
void* map_huge_pages(std::int64_t bytes) {
  const std::int64_t size = round_up(bytes, mapping_unit);
  void* mapped = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto lead = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(mapped) % huge_page);
  std::byte* memory = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(memory + size, huge_page - lead);
#ifdef MADV_HUGEPAGE
  madvise(memory, size, MADV_HUGEPAGE);
#endif
  return memory;
}

std::vector<std::string> processor_features() {
#ifdef __x86_64__
  std::vector<std::string> features = {"ssse3"};
  if (instruction_set() >= InstructionSet::avx2) features.insert(features.end(), {"avx2", "fma", "f16c"});
  if (instruction_set() >= InstructionSet::avx512) features.emplace_back("avx512");
  return features;
#else
  return {"neon"};
#endif
}

class CpuStream final : public HostStream {
 public:
  void launch(const Executable& executable, const Launch& launch) override {
    const auto run = [&](std::int64_t first, std::int64_t stop) {
      static_cast<const HostExecutable&>(executable).run(launch.bindings, launch.scalars, first, stop);
    };
    if (launch.groups <= 1) return run(0, launch.groups);
    parallel_for(launch.groups, run);
  }
};

class CpuBackend final : public HostBackend {
 public:
  CpuBackend() : HostBackend("cpu") {}

  /// Follows `set_threads`. Callers may still hold earlier answers, so each one is kept.
  const Capabilities& capabilities() const override {
    const int count = threads();
    const Capabilities* latest = latest_capabilities_.load(std::memory_order_acquire);
    if (latest != nullptr && latest->compute_units == count) return *latest;
    const Capabilities current = {.vector_lanes = compiler().vector_lanes(),
                                  .compute_units = count,
                                  .max_buffer_bytes = max_buffer_bytes_,
                                  .host_memory = true,
                                  .native = NativeTarget::host};
    const std::lock_guard lock(mutex_);
    latest = &capabilities_by_threads_.try_emplace(count, current).first->second;
    latest_capabilities_.store(latest, std::memory_order_release);
    return *latest;
  }

  DeviceInfo info() const override {
    const std::string name = compiler().description();
    return {.description = processor_name(),
            .compiler = why_no_jit_.empty() ? name : text("{} ({})", name, why_no_jit_),
            .memory_bytes = physical_memory_bytes(),
            .compute_units = threads(),
            .features = processor_features()};
  }

  void* allocate(std::int64_t bytes) override {
    if (bytes > max_buffer_bytes_) return nullptr;
    if (bytes >= huge_page) return map_huge_pages(bytes);
    return std::aligned_alloc(alignment, round_up(std::max<std::int64_t>(bytes, 1), alignment));
  }

  void free(void* memory, std::int64_t bytes) noexcept override {
    if (bytes < huge_page) return std::free(memory);
    munmap(memory, round_up(bytes, mapping_unit));
  }

  std::unique_ptr<CommandStream> create_stream(bool /*is_default*/) override {
    return std::make_unique<CpuStream>();
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    return kernel.threads == 1 ? compiler().build(kernel) : interpret(kernel);
  }
  std::string source_of(const ir::Kernel& kernel) override {
    return kernel.threads == 1 ? compiler().source_of(kernel) : "";
  }
  bool can_compile() const override { return compiler().can_compile(); }

 private:
  /// Loading LLVM takes a while, and a process that only uses a GPU never needs it.
  HostCompiler& compiler() const {
    const std::lock_guard lock(mutex_);
    if (compiler_) return *compiler_;
#if RADDLE_WITH_CPU_JIT
    try {
      if (use_jit_) compiler_ = std::make_unique<LlvmCompiler>();
    } catch (const DeviceError& error) {
      why_no_jit_ = error.what();
    }
    if (!compiler_) compiler_ = make_bundled_compiler();
    if (!compiler_ && use_jit_) note(LogLevel::warning, "cpu: runs on precompiled loops: {}.", why_no_jit_);
#endif
    if (!use_jit_) why_no_jit_ = RADDLE_WITH_CPU_JIT ? "the JIT is turned off" : "this build has no JIT";
    if (!compiler_) compiler_ = make_block_compiler();
    return *compiler_;
  }

  const bool use_jit_ = commit_cpu_jit();
  const std::int64_t max_buffer_bytes_ = physical_memory_bytes() + swap_bytes();

  mutable std::mutex mutex_;
  mutable std::unique_ptr<HostCompiler> compiler_;
  mutable std::string why_no_jit_;
  mutable std::map<int, Capabilities> capabilities_by_threads_;
  mutable std::atomic<const Capabilities*> latest_capabilities_ = nullptr;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> discover_cpu() {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<CpuBackend>());
  return backends;
}

}  // namespace raddle::runtime
