#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/metal/pipeline.h"

namespace raddle::runtime::metal {

/// What the streams of one device share.
class Gpu {
 public:
  Gpu(Id device, std::string toolchain)
      : device_(retained(device)), compiler_(device, std::move(toolchain)) {}

  Id device() const { return device_.get(); }
  const Compiler& compiler() const { return compiler_; }

  /// Once a command buffer has failed, no buffer's contents can be trusted.
  void mark_lost(const std::string& reason);
  void throw_if_lost() const;

  void add(CommandStream& stream);
  void remove(CommandStream& stream);
  /// Waits for all that any stream has been given.
  void drain() noexcept;

  /// Blits move whole words, so these do the rest. The scalars are the count of bytes and the filler; the
  /// bindings are the destination and the source.
  enum class ByteKernel : std::uint8_t { fill, copy };
  static constexpr int byte_kernel_threads = 256;
  const Pipeline& byte_kernel(ByteKernel which);

 private:
  Owned device_;
  Compiler compiler_;

  mutable std::mutex loss_mutex_;
  std::atomic<bool> is_lost_ = false;
  std::string loss_;

  std::mutex streams_mutex_;
  std::vector<CommandStream*> streams_;

  std::mutex kernels_mutex_;
  std::array<std::unique_ptr<Pipeline>, 2> byte_kernels_;
};

}  // namespace raddle::runtime::metal
