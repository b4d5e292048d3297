// The reference interpreter as a device: a small GPU that reports what a real one would let pass.

#include "runtime/interpreter/interpreter_backend.h"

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

struct InterpretedKernel final : Executable {
  InterpretedKernel(const ir::Kernel& kernel, int subgroup_size) : interpreter(kernel, subgroup_size) {}

  ir::Interpreter interpreter;
};

/// What `instruction` needs that the device lacks; null for nothing.
const char* lacking_feature(const ir::Kernel& kernel, const ir::Instruction& instruction,
                            const Capabilities& has) {
  using ir::Op;
  const Op op = instruction.op;
  const bool is_fragment = instruction.type.role != ir::Role::none;
  if (instruction.type.dtype == float64 && !has.has_float64) return "float64";
  if (op == Op::shuffle_xor && has.subgroup_size == 1) return "subgroups";
  if (op == Op::atomic && kernel.memories[instruction.memory].dtype == float32 && !has.float_atomics)
    return "float atomics";
  if ((is_fragment || op >= Op::copy_async) && !has.matrix_fragments) return "matrix fragments";
  if (is_fragment && instruction.type.dtype == bfloat16 && !has.matrix_bfloat16) return "bfloat16 fragments";
  if (op >= Op::matrix_as_left && !has.matrix_rows) return "the rows of fragments";
  return nullptr;
}

class InterpreterBackend final : public HostBackend {
 public:
  InterpreterBackend(const Capabilities& capabilities, int index)
      : HostBackend("interpreter", index), capabilities_(capabilities) {}

  const Capabilities& capabilities() const override { return capabilities_; }

  DeviceInfo info() const override {
    std::vector<std::string> features = {"checked accesses"};
    if (capabilities_.matrix_fragments) features.emplace_back("matrix fragments");
    return {.description = "Simulated GPU",
            .compiler = "reference interpreter",
            .memory_bytes = capabilities_.max_buffer_bytes,
            .compute_units = capabilities_.compute_units,
            .features = std::move(features)};
  }

  /// From an address to a handle, and back. A device with no addresses gives handles that fault when
  /// followed.
  std::byte* translate(void* memory) const {
    constexpr std::uintptr_t unmapped_bit = std::uintptr_t{1} << 54;
    const std::uintptr_t flipped = capabilities_.has_addresses ? 0 : unmapped_bit;
    return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(memory) ^ flipped);
  }

  SharedWords allocate_shared_words(int count) override {
    const SharedWords words = HostBackend::allocate_shared_words(count);
    return {words.host, translate(words.memory)};
  }

  void* allocate(std::int64_t bytes) override {
    if (bytes > capabilities_.max_buffer_bytes) return nullptr;
    const std::int64_t total = round_up(bytes, alignment) + 2 * guard_bytes;
    auto* block = static_cast<std::byte*>(std::aligned_alloc(alignment, total));
    if (block == nullptr) return nullptr;
    std::byte* memory = block + guard_bytes;
    std::fill_n(block, guard_bytes, guard);
    std::fill_n(memory, bytes, std::byte{ir::poison_byte});
    std::fill_n(memory + bytes, guard_bytes, guard);
    const std::lock_guard lock(mutex_);
    sizes_[memory] = bytes;
    return translate(memory);
  }

  void free(void* memory, std::int64_t /*bytes*/) noexcept override {
    const std::lock_guard lock(mutex_);
    if (sizes_.erase(translate(memory)) != 0) std::free(translate(memory) - guard_bytes);
  }

  std::unique_ptr<CommandStream> create_stream(bool is_default) override;

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    const std::int64_t shared_bytes = ir::shared_offsets(kernel).back();
    if (kernel.threads > capabilities_.max_threads || shared_bytes > capabilities_.shared_bytes) {
      fail<DeviceError>("interpreter: {} wants {} threads and {} shared bytes, but the limits are {} and {}.",
                        kernel.name, kernel.threads, shared_bytes, capabilities_.max_threads,
                        capabilities_.shared_bytes);
    }
    for (const ir::Instruction& instruction : kernel.body) {
      if (const char* feature = lacking_feature(kernel, instruction, capabilities_))
        fail<DeviceError>("interpreter: {} needs {}, which this device lacks.", kernel.name, feature);
    }
    return std::make_unique<InterpretedKernel>(kernel, capabilities_.subgroup_size);
  }

  void check_binding_count(const ir::Kernel& kernel, std::span<const Binding> bindings) const {
    const std::lock_guard lock(mutex_);
    int count = 0;
    for (const Binding& binding : bindings) {
      const auto found = sizes_.find(translate(binding.memory));
      count += capabilities_.windows_of(found != sizes_.end() ? found->second : binding.size);
    }
    if (count > capabilities_.max_bindings) {
      fail<DeviceError>("interpreter: {} takes {} bindings, but the limit is {}.", kernel.name, count,
                        capabilities_.max_bindings);
    }
  }

  /// Catches the writes that a binding with too large a size let through. Borrowed memory has no guards.
  void check_guards(const Binding& binding) const {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(translate(binding.memory));
    if (found == sizes_.end()) return;
    const std::byte* memory = translate(binding.memory);
    for (const std::byte* start : {memory - guard_bytes, memory + found->second}) {
      if (std::count(start, start + guard_bytes, guard) == guard_bytes) continue;
      fail<DeviceError>("interpreter: the guard bytes around an allocation of {} bytes were overwritten.",
                        found->second);
    }
  }

 private:
  static constexpr std::int64_t guard_bytes = alignment;
  static constexpr std::byte guard{0xa5};

  Capabilities capabilities_;
  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::int64_t> sizes_;  ///< By address, for the leak checker to follow.
};

class InterpreterStream final : public HostStream {
 public:
  explicit InterpreterStream(const InterpreterBackend& backend) : backend_(backend) {}

  void launch(const Executable& executable, const Launch& launch) override {
    const ir::Interpreter& interpreter = static_cast<const InterpretedKernel&>(executable).interpreter;
    backend_.check_binding_count(interpreter.kernel(), launch.bindings);
    std::vector<ir::Interpreter::Buffer> buffers;
    buffers.reserve(launch.bindings.size());
    for (const Binding& binding : launch.bindings) {
      buffers.push_back({backend_.translate(binding.memory), binding.offset, binding.size});
    }
    interpreter.run(buffers, launch.scalars, 0, launch.groups);
    for (const Binding& binding : launch.bindings) backend_.check_guards(binding);
  }

 private:
  std::byte* locate(const Binding& binding, std::int64_t bytes) const override {
    if (binding.offset < 0 || bytes > binding.size - binding.offset) {
      fail<DeviceError>("interpreter: {} bytes at offset {} are out of bounds in an allocation of {}.", bytes,
                        binding.offset, binding.size);
    }
    return backend_.translate(binding.memory) + binding.offset;
  }

  const InterpreterBackend& backend_;
};

std::unique_ptr<CommandStream> InterpreterBackend::create_stream(bool /*is_default*/) {
  return std::make_unique<InterpreterStream>(*this);
}

}  // namespace

std::unique_ptr<Backend> make_interpreter(const Capabilities& capabilities) {
  return std::make_unique<InterpreterBackend>(capabilities, 0);
}

std::vector<std::unique_ptr<Backend>> discover_interpreter() {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_interpreter(full_gpu));
  backends.push_back(std::make_unique<InterpreterBackend>(baseline_gpu, 1));
  return backends;
}

}  // namespace raddle::runtime
