#include "runtime/metal/gpu.h"

#include "core/fail.h"
#include "ir/builder.h"
#include "ir/passes.h"

namespace raddle::runtime::metal {
namespace {

ir::Kernel trace_byte_kernel(bool copies) {
  ir::Builder builder(copies ? "copy_bytes" : "fill_bytes", Gpu::byte_kernel_threads);
  const ir::Array destination = builder.global(0, uint8);
  const ir::Value at = builder.group_id(int64) * Gpu::byte_kernel_threads + cast(builder.thread_id(), int64);
  builder.when(at < builder.argument(0, int64), [&] {
    destination.store(at, copies ? builder.global(1, uint8).load(at) : builder.argument(1, uint8));
  });
  return ir::finalize(builder.take());
}

}  // namespace

void Gpu::mark_lost(const std::string& reason) {
  const std::lock_guard lock(loss_mutex_);
  if (!is_lost_) loss_ = reason;
  is_lost_ = true;
}

void Gpu::throw_if_lost() const {
  if (!is_lost_) return;
  const std::lock_guard lock(loss_mutex_);
  fail<DeviceError>("metal: the device is lost: {}. Restart the program to use it again.", loss_);
}

void Gpu::add(CommandStream& stream) {
  const std::lock_guard lock(streams_mutex_);
  streams_.push_back(&stream);
}

void Gpu::remove(CommandStream& stream) {
  const std::lock_guard lock(streams_mutex_);
  std::erase(streams_, &stream);
}

void Gpu::drain() noexcept {
  const std::lock_guard lock(streams_mutex_);
  for (CommandStream* stream : streams_) {
    try {
      stream->synchronize();
    } catch (const std::exception&) {
      // The stream's next user hears of it.
    }
  }
}

const Pipeline& Gpu::byte_kernel(ByteKernel which) {
  const std::lock_guard lock(kernels_mutex_);
  std::unique_ptr<Pipeline>& pipeline = byte_kernels_[static_cast<int>(which)];
  if (!pipeline)
    pipeline = std::make_unique<Pipeline>(compiler_, trace_byte_kernel(which == ByteKernel::copy));
  return *pipeline;
}

}  // namespace raddle::runtime::metal
