#pragma once

#include <cstdint>
#include <vector>

#include "raddle/lease.h"

// The bridge to a renderer that uses wgpu-native 27 as a shared library. See docs/webgpu.md.
// A build with RADDLE_WITH_WEBGPU=OFF lacks these functions.

// What webgpu.h's handles point to, so that this header does not need it.
struct WGPUAdapterImpl;
struct WGPUBindGroupEntry;
struct WGPUBufferImpl;
struct WGPUCommandBufferImpl;
struct WGPUDeviceImpl;
struct WGPUInstanceImpl;
struct WGPUQueueImpl;

namespace raddle::webgpu {

/// What a renderer should ask for when it makes its device.
struct Requirements {
  /// The `WGPUFeatureName`s that the adapter has and Raddle uses. Raddle works without them, more slowly.
  /// Of the limits it needs WebGPU's defaults, and uses whatever more the device has.
  std::vector<std::uint32_t> features;
};

RADDLE_API Requirements requirements(WGPUAdapterImpl* adapter);

/// A renderer's own objects.
struct Handles {
  WGPUInstanceImpl* instance = nullptr;
  WGPUAdapterImpl* adapter = nullptr;
  WGPUDeviceImpl* device = nullptr;
  WGPUQueueImpl* queue = nullptr;
};

/// A device whose tensors live on the renderer's. Raddle keeps a reference to that for the rest of the
/// process, and adopting it again gives the same device. Throws BridgeError, naming each limit that is too
/// low.
RADDLE_API Device adopt(const Handles& handles);

/// A tensor's own buffer, for shaders to read. It also has vertex, index and copy-source usage, unless the
/// tensor wraps a buffer of the renderer's.
class RADDLE_API Lease : public raddle::Lease {
 public:
  /// Valid while the lease lives.
  WGPUBufferImpl* buffer() const;
  /// Of the first element, in bytes.
  std::uint64_t offset() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(byte_length()); }

  /// The entry for a `var<storage, read>` at `@binding(index)`.
  template <typename Entry = WGPUBindGroupEntry>
  Entry binding(std::uint32_t index) const {
    Entry entry = {};
    entry.binding = index;
    entry.buffer = buffer();
    entry.offset = offset();
    entry.size = size();
    return entry;
  }

 private:
  friend Lease export_tensor(Device, const Tensor&, const Shape&, const ExportOptions&);
  explicit Lease(const raddle::Lease& lease) : raddle::Lease(lease) {}
};

/// Submits the work that `tensor` waits for, and lends its buffer, with no copy and no wait. `renderer` is
/// what `adopt` gave. Throws BridgeError.
RADDLE_API Lease export_tensor(Device renderer, const Tensor& tensor, const Shape& expected_shape,
                               const ExportOptions& options = {});

/// Throws BridgeError with `Refusal::quantized`. Export `quant::dequantize(tensor)`, or the tensor's parts.
[[noreturn]] RADDLE_API Lease export_tensor(Device renderer, const quant::QuantizedTensor& tensor,
                                            const Shape& expected_shape, const ExportOptions& options = {});

/// Submits the renderer's commands, and keeps the leased values as they are until those have finished, even
/// if the leases and their tensors go. The caller still releases the command buffers.
RADDLE_API void submit_read(Device renderer, const std::vector<WGPUCommandBufferImpl*>& commands,
                            const std::vector<Lease>& leases);

/// A row-major tensor over a renderer's storage buffer, with no copy. Raddle keeps a reference to the buffer,
/// unmaps it if it is mapped when it is used, and writes to it only in `eval_into`. Throws BridgeError.
RADDLE_API Tensor wrap_buffer(Device renderer, WGPUBufferImpl* buffer, const Shape& shape,
                              const WrapOptions& options = {});

}  // namespace raddle::webgpu
