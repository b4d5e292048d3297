#include "runtime/metal/pipeline.h"

#include <algorithm>
#include <array>

#include "codegen/hand_written.h"
#include "codegen/msl_dialect.h"
#include "core/fail.h"
#include "runtime/metal/buffer.h"

namespace raddle::runtime::metal {
namespace {

/// `setBytes` takes less than 4 KiB.
constexpr int max_argument_words = 511;
/// A thread's place in the grid has 32 bits, so a larger launch takes several dispatches.
constexpr std::int64_t max_grid_threads = std::int64_t{1} << 31;

}  // namespace

Pipeline::Pipeline(const Compiler& compiler, const ir::Kernel& kernel)
    : threads_(kernel.threads),
      binding_count_(kernel.binding_count),
      scalar_count_(kernel.scalar_count),
      shared_bytes_(ir::shared_offsets(kernel).back()) {
  compile(compiler, kernel.name, [&] { return codegen::emit_msl(kernel); });
}

Pipeline::Pipeline(const Compiler& compiler, const codegen::HandWritten& kernel)
    : threads_(kernel.threads),
      binding_count_(kernel.binding_count()),
      scalar_count_(kernel.scalar_count()),
      shared_bytes_(0) {
  compile(compiler, kernel.name, [&] { return codegen::emit_hand_written(kernel, "msl"); });
}

void Pipeline::compile(const Compiler& compiler, const std::string& name, FunctionRef<std::string()> emit) {
  const Pool pool;
  const auto require_within = [&](std::int64_t needed, UInteger limit, const char* what) {
    if (needed > static_cast<std::int64_t>(limit))
      fail<DeviceError>("metal: {} needs {} {}; the limit is {}.", name, needed, what, limit);
  };
  require_within(binding_count_ + scalar_count_, max_argument_words - 1, "arguments");
  require_within(shared_bytes_, api().max_shared_bytes(compiler.device()), "bytes of shared memory");
  require_within(threads_, max_threads, "threads in a workgroup");
  state_ = compiler.compile(name, emit());
  require_within(threads_, api().max_threads(state_.get()), "threads with its use of registers");
  if (const UInteger width = api().simd_width(state_.get()); width != simd_width)
    fail<DeviceError>("metal: {} got subgroups of {} threads, not {}.", name, width, simd_width);
}

void Pipeline::check(const Launch& launch) const {
  if (launch.groups > std::int64_t{1} << 32)
    fail<DeviceError>("metal: {} workgroups are more than one launch can have.", launch.groups);
  expect(std::ssize(launch.bindings) >= binding_count_ && std::ssize(launch.scalars) >= scalar_count_,
         "a launch has all of its kernel's arguments");
}

void Pipeline::encode(Id encoder, const Launch& launch) const {
  std::array<std::uint64_t, max_argument_words> arguments;
  std::array<Id, max_argument_words> resources;
  int resource_count = 0;
  for (int i = 0; i < binding_count_; ++i) {
    const Binding& binding = launch.bindings[i];
    arguments[1 + i] = 0;
    if (binding.memory == nullptr) continue;  // An empty tensor.
    arguments[1 + i] = Buffer::of(binding).address + binding.offset;
    resources[resource_count++] = Buffer::of(binding).object.get();
  }
  std::copy_n(launch.scalars.data(), scalar_count_, arguments.data() + 1 + binding_count_);

  const Api& send = api();
  send.set_pipeline(encoder, state_.get());
  // Metal sees only addresses. This makes the buffers resident, and orders their use between encoders.
  if (resource_count > 0)
    send.use_resources(encoder, resources.data(), resource_count, Usage::read_and_write);
  send.set_shared_bytes(encoder, shared_bytes_, 0);
  const std::int64_t most_groups = max_grid_threads / threads_;
  for (std::int64_t first = 0; first < launch.groups; first += most_groups) {
    arguments[0] = first;
    send.set_bytes(encoder, arguments.data(), (1 + binding_count_ + scalar_count_) * sizeof arguments[0], 0);
    send.dispatch(encoder, {static_cast<UInteger>(std::min(most_groups, launch.groups - first)), 1, 1},
                  {static_cast<UInteger>(threads_), 1, 1});
  }
}

}  // namespace raddle::runtime::metal
