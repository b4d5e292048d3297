#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "runtime/webgpu/api.h"

namespace raddle::runtime::webgpu {

/// Copies and bindings start and end at multiples of this.
inline constexpr std::int64_t word_bytes = 4;

/// What `Binding::memory` points to.
struct Buffer {
  Owned<BufferHandle> handle;
  std::int64_t size = 0;    ///< A multiple of `word_bytes`.
  bool is_foreign = false;  ///< A renderer's, which may change or destroy it between any two of our calls.
  /// For shared words, the host's copy. WebGPU has no memory that both sides see.
  std::vector<std::int32_t> shadow = {};
  std::uint64_t last_batch = 0;
};

/// A shader whose binding 0 holds its arguments, and whose other bindings are windows of buffers.
struct Pipeline {
  Owned<BindGroupLayoutHandle> layout;
  Owned<ComputePipelineHandle> handle;
  std::int64_t argument_bytes = 0;
};

/// What WebGPU had against a call.
struct Complaint {
  ErrorType type = ErrorType::none;
  std::string message;
};

/// One WebGPU device. Not thread-safe.
///
/// wgpu-native ends the process on an error that no scope catches, and on any error at all while it submits,
/// polls or shows mapped memory. So every call that can fail goes through `attempt`, and those three come
/// right after `require_alive`.
class Context {
 public:
  Context(const std::string& name, Owned<DeviceHandle> device);

  const std::string& name() const { return name_; }
  DeviceHandle device() const { return device_.get(); }
  QueueHandle queue() const { return queue_.get(); }
  const Limits& limits() const { return limits_; }
  bool has(Feature feature) const { return api().device_has(device(), feature) != 0; }
  /// The part of a large buffer that one binding shows: a power of two.
  std::int64_t window_bytes() const { return window_bytes_; }

  /// The first error of `calls`. A lost device may report none.
  std::optional<Complaint> attempt(FunctionRef<void()> calls) const;
  /// Throws MemoryError or DeviceError if `calls` fail. `action` completes "could not ...".
  void check(std::string_view action, FunctionRef<void()> calls);
  /// Throws DeviceError if the device is lost, now and from then on.
  void require_alive();
  /// The same for a loss that is known already, which costs nothing.
  void require_no_known_loss() const;
  /// Gives the device up, for when work that others depend on has been dropped.
  [[noreturn]] void lose(std::string_view reason);

  /// Null if the device is out of memory.
  std::unique_ptr<Buffer> try_create_buffer(std::int64_t bytes, Flags usage);
  std::unique_ptr<Buffer> create_buffer(std::int64_t bytes, Flags usage);
  /// What stands against binding a renderer's buffer as storage.
  std::optional<Complaint> try_to_bind(BufferHandle buffer);
  /// It lives as long as the device, so that recorded work needs no reference to it.
  const Pipeline& create_pipeline(std::string_view name, std::string_view source, std::int64_t argument_bytes,
                                  std::span<const BindingType> windows);

 private:
  const std::string& name_;  ///< The backend's, which changes when it is registered.
  Owned<DeviceHandle> device_;
  Owned<QueueHandle> queue_;
  Limits limits_;
  std::int64_t window_bytes_ = 0;
  std::string loss_;
  std::deque<Pipeline> pipelines_;
};

}  // namespace raddle::runtime::webgpu
