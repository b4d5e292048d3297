#include "runtime/cpu/interpreted_kernel.h"

#include <algorithm>
#include <mutex>

#include "core/fail.h"

#if RADDLE_WITH_INTERPRETER
#include "ir/interpreter.h"
#endif

namespace raddle::runtime {

#if RADDLE_WITH_INTERPRETER
namespace {

class InterpretedKernel final : public HostExecutable {
 public:
  explicit InterpretedKernel(const ir::Kernel& kernel)
      : interpreter_(kernel, kernel.threads > 1 ? imitated_subgroup_size : 1),
        takes_turns_(std::any_of(kernel.body.begin(), kernel.body.end(), [&](const ir::Instruction& at) {
          return at.op == ir::Op::atomic && kernel.memories[at.memory].space == ir::Space::global;
        })) {}

  void run(std::span<const Binding> bindings, std::span<const std::uint64_t> scalars, std::int64_t first,
           std::int64_t stop) const override {
    std::vector<ir::Interpreter::Buffer> buffers;
    buffers.reserve(bindings.size());
    for (const Binding& binding : bindings)
      buffers.push_back({static_cast<std::byte*>(binding.memory), binding.offset, binding.size});
    std::unique_lock turn(mutex_, std::defer_lock);
    if (takes_turns_) turn.lock();
    interpreter_.run(buffers, scalars, first, stop);
  }

 private:
  ir::Interpreter interpreter_;
  bool takes_turns_;  ///< The interpreter's atomics are plain updates.
  mutable std::mutex mutex_;
};

}  // namespace

std::unique_ptr<HostExecutable> interpret(const ir::Kernel& kernel) {
  if (kernel.threads > imitated_max_threads)
    fail<DeviceError>("cpu: {} has {} threads, and the limit is {}.", kernel.name, kernel.threads,
                      imitated_max_threads);
  return std::make_unique<InterpretedKernel>(kernel);
}
#else
std::unique_ptr<HostExecutable> interpret(const ir::Kernel& kernel) {
  fail<DeviceError>("cpu: {} needs the interpreter, and this build has RADDLE_WITH_INTERPRETER=OFF.",
                    kernel.name);
}
#endif

}  // namespace raddle::runtime
