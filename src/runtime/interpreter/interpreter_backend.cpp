// The reference interpreter as a device: a small GPU that reports what a real one would let pass.

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ir/evaluate.h"
#include "ir/interpreter.h"
#include "runtime/host_backend.h"

namespace raddle::runtime {
namespace {

constexpr Capabilities simulated_gpu = {
    .subgroup_size = 32,
    .max_threads = 1024,
    .shared_bytes = 96 << 10,
    .compute_units = 4,
    .max_buffer_bytes = 1 << 30,
    .matrix_fragments = true,
    .matrix_bfloat16 = true,
    .matrix_rows = true,
    .async_copies = true,
    .simulated = true,
};

struct InterpretedKernel final : Executable {
  explicit InterpretedKernel(const ir::Kernel& kernel) : interpreter(kernel, simulated_gpu.subgroup_size) {}

  ir::Interpreter interpreter;
};

class InterpreterBackend final : public HostBackend {
 public:
  InterpreterBackend() : HostBackend("interpreter") {}

  const Capabilities& capabilities() const override { return simulated_gpu; }

  DeviceInfo info() const override {
    return {.description = "Simulated GPU",
            .compiler = "reference interpreter",
            .memory_bytes = simulated_gpu.max_buffer_bytes,
            .compute_units = simulated_gpu.compute_units,
            .features = {"matrix fragments", "checked accesses"}};
  }

  void* allocate(std::int64_t bytes) override {
    if (bytes > simulated_gpu.max_buffer_bytes) return nullptr;
    const std::int64_t total = round_up(bytes, alignment) + 2 * guard_bytes;
    auto* block = static_cast<std::byte*>(std::aligned_alloc(alignment, total));
    if (block == nullptr) return nullptr;
    std::byte* memory = block + guard_bytes;
    std::fill_n(block, guard_bytes, guard);
    std::fill_n(memory, bytes, std::byte{ir::poison_byte});
    std::fill_n(memory + bytes, guard_bytes, guard);
    const std::lock_guard lock(mutex_);
    sizes_[memory] = bytes;
    return memory;
  }

  void free(void* memory, std::int64_t /*bytes*/) noexcept override {
    const std::lock_guard lock(mutex_);
    if (sizes_.erase(memory) != 0) std::free(static_cast<std::byte*>(memory) - guard_bytes);
  }

  std::unique_ptr<CommandStream> create_stream(bool is_default) override;

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    const std::int64_t shared_bytes = ir::shared_offsets(kernel).back();
    if (kernel.threads > simulated_gpu.max_threads || shared_bytes > simulated_gpu.shared_bytes) {
      fail<DeviceError>("interpreter: {} wants {} threads and {} shared bytes, but the limits are {} and {}.",
                        kernel.name, kernel.threads, shared_bytes, simulated_gpu.max_threads,
                        simulated_gpu.shared_bytes);
    }
    return std::make_unique<InterpretedKernel>(kernel);
  }

  /// Catches the writes that a binding with too large a size let through. Borrowed memory has no guards.
  void check_guards(const Binding& binding) const {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(binding.memory);
    if (found == sizes_.end()) return;
    const auto* memory = static_cast<const std::byte*>(binding.memory);
    for (const std::byte* start : {memory - guard_bytes, memory + found->second}) {
      if (std::count(start, start + guard_bytes, guard) == guard_bytes) continue;
      fail<DeviceError>("interpreter: the guard bytes around an allocation of {} bytes were overwritten.",
                        found->second);
    }
  }

 private:
  static constexpr std::int64_t guard_bytes = alignment;
  static constexpr std::byte guard{0xa5};

  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::int64_t> sizes_;
};

class InterpreterStream final : public HostStream {
 public:
  explicit InterpreterStream(const InterpreterBackend& backend) : backend_(backend) {}

  void launch(const Executable& executable, const Launch& launch) override {
    std::vector<ir::Interpreter::Buffer> buffers;
    buffers.reserve(launch.bindings.size());
    for (const Binding& binding : launch.bindings) {
      buffers.push_back({static_cast<std::byte*>(binding.memory), binding.offset, binding.size});
    }
    static_cast<const InterpretedKernel&>(executable)
        .interpreter.run(buffers, launch.scalars, 0, launch.groups);
    for (const Binding& binding : launch.bindings) backend_.check_guards(binding);
  }

 private:
  std::byte* locate(const Binding& binding, std::int64_t bytes) const override {
    if (binding.offset < 0 || bytes > binding.size - binding.offset) {
      fail<DeviceError>("interpreter: {} bytes at offset {} are out of bounds in an allocation of {}.", bytes,
                        binding.offset, binding.size);
    }
    return binding.address();
  }

  const InterpreterBackend& backend_;
};

std::unique_ptr<CommandStream> InterpreterBackend::create_stream(bool /*is_default*/) {
  return std::make_unique<InterpreterStream>(*this);
}

}  // namespace

std::vector<std::unique_ptr<Backend>> discover_interpreter() {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<InterpreterBackend>());
  return backends;
}

}  // namespace raddle::runtime
