#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "raddle/lease.h"

// The bridge to a renderer that uses Vulkan 1.2 or later. See docs/vulkan.md.
// A build with RADDLE_WITH_VULKAN=OFF lacks these functions.

// What vulkan.h's handles point to, so that this header does not need it.
struct VkBuffer_T;
struct VkCommandBuffer_T;
struct VkDescriptorBufferInfo;
struct VkDevice_T;
struct VkDeviceCreateInfo;
struct VkFence_T;
struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkQueue_T;
struct VkSubmitInfo;

namespace raddle::vulkan {

/// A renderer's physical device.
struct Adapter {
  /// The renderer's `vkGetInstanceProcAddr`, through which Raddle makes every call.
  void (*(*get_instance_proc_addr)(VkInstance_T*, const char*))() = nullptr;
  VkInstance_T* instance = nullptr;  ///< Made with an `apiVersion` of 1.2 or later.
  VkPhysicalDevice_T* physical_device = nullptr;
};

/// What a renderer should ask for when it makes its device.
class RADDLE_API Requirements {
 public:
  /// The features that Raddle cannot work without, by their names in Vulkan.
  std::vector<std::string> required() const;
  /// Those that the adapter has and Raddle uses, the required ones included.
  std::vector<std::string> features() const;

  /// Turns on `features()` and their extensions, and keeps what `create_info` asks for already. Feature
  /// structures in its `pNext` chain are written to, and the missing ones are linked in. Those belong to this
  /// object, which must live until `adopt` has returned.
  void add_to(VkDeviceCreateInfo& create_info);

 private:
  friend Requirements requirements(const Adapter& adapter);
  struct State;
  explicit Requirements(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Throws BridgeError, naming what it lacks, if Raddle cannot work on the adapter.
RADDLE_API Requirements requirements(const Adapter& adapter);

/// A renderer's own objects.
struct Handles {
  Adapter adapter;
  VkDevice_T* device = nullptr;
  /// What the device was made with, since Vulkan cannot be asked which features are on. Only `adopt` reads
  /// it.
  const VkDeviceCreateInfo* create_info = nullptr;
  VkQueue_T* queue = nullptr;
  std::uint32_t queue_family = 0;
  /// Any call of Raddle's may submit to the queue, and holds this meanwhile. A renderer that uses the queue
  /// on one thread and Raddle on another holds it around its own uses, but never around a call of Raddle's.
  std::mutex* queue_mutex = nullptr;
};

/// A device whose tensors live on the renderer's. Throws BridgeError, naming each feature that is missing.
RADDLE_API Device adopt(const Handles& handles);

/// Waits for Raddle's work, and destroys all that it made on an adopted device. It must come before
/// `vkDestroyDevice`, while no other thread is using `renderer`. Tensors and leases may outlive it, but then
/// have no values: using them throws DeviceError.
RADDLE_API void release(Device renderer);

/// A tensor's own buffer, for shaders to read. It also has uniform, vertex, index, indirect, transfer and
/// device-address usage, unless the tensor wraps a buffer of the renderer's.
class RADDLE_API Lease : public raddle::Lease {
 public:
  /// Valid while the lease lives. Other tensors may lie in other parts of it.
  VkBuffer_T* buffer() const;
  /// Of the first element, in bytes.
  std::uint64_t offset() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(byte_length()); }

  /// For a descriptor of a `readonly buffer`.
  template <typename Info = VkDescriptorBufferInfo>
  Info binding() const {
    return {buffer(), offset(), size()};
  }

 private:
  friend Lease export_tensor(Device, const Tensor&, const Shape&, const ExportOptions&);
  explicit Lease(const raddle::Lease& lease) : raddle::Lease(lease) {}
};

/// Submits the work that `tensor` waits for, and lends its buffer, with no copy and no wait. Commands that
/// are submitted to the queue afterwards need no barrier to read it. `renderer` is what `adopt` gave. Throws
/// BridgeError.
RADDLE_API Lease export_tensor(Device renderer, const Tensor& tensor, const Shape& expected_shape,
                               const ExportOptions& options = {});

/// Throws BridgeError with `Refusal::quantized`. Export `quant::dequantize(tensor)`, or the tensor's parts.
[[noreturn]] RADDLE_API Lease export_tensor(Device renderer, const quant::QuantizedTensor& tensor,
                                            const Shape& expected_shape, const ExportOptions& options = {});

/// Submits the renderer's work, and keeps the leased values as they are until that has finished, even if the
/// leases and their tensors go.
RADDLE_API void submit_read(Device renderer, const VkSubmitInfo& work, const std::vector<Lease>& leases,
                            VkFence_T* fence = nullptr);
/// The same for command buffers that wait for no semaphore and signal none.
RADDLE_API void submit_read(Device renderer, const std::vector<VkCommandBuffer_T*>& commands,
                            const std::vector<Lease>& leases, VkFence_T* fence = nullptr);

/// A renderer's buffer, which is bound to memory, and what it was created with.
struct Buffer {
  VkBuffer_T* handle = nullptr;
  std::uint64_t size = 0;
  std::uint32_t usage = 0;  ///< Raddle needs storage, device-address and transfer-source usage.
};

/// A row-major tensor over a renderer's buffer, with no copy. Raddle writes to it only in `eval_into`. The
/// buffer must live until `options.owner` is released. Throws BridgeError.
RADDLE_API Tensor wrap_buffer(Device renderer, const Buffer& buffer, const Shape& shape,
                              const WrapOptions& options = {});

}  // namespace raddle::vulkan
