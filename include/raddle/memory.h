#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "raddle/tensor.h"

namespace raddle {

struct BorrowOptions {
  /// In elements; row-major if absent.
  std::optional<Strides> strides = {};
  /// A promise that the memory does not change while the tensor or work on it is pending. It lets operations
  /// wait and fuse. Without it, each is finished (on a GPU: put on the current stream) before it returns.
  bool constant = false;
  /// Makes `eval_into` refuse it as a destination.
  bool read_only = false;
  /// Kept until Raddle has finished with the memory.
  std::shared_ptr<void> owner = {};
};

/// A tensor over the caller's memory on `device`, with no copy. `data` is the first element, and must be
/// aligned to the element's size. Raddle writes there only in `eval_into`. Throws ValueError unless the
/// device has addresses (`DeviceInfo::has_addresses`).
RADDLE_API Tensor borrow(void* data, const Shape& shape, DType dtype, Device device,
                         const BorrowOptions& options = {});

/// Computes `value` into the memory of `destination`, a borrowed or exported tensor or a view of one. The
/// dtypes must match, and `value` broadcasts. On return the work is finished (on a GPU: on the current
/// stream).
RADDLE_API void eval_into(const Tensor& value, const Tensor& destination);

/// A tensor's own memory. Its layout is the tensor's `shape()` and `strides()`.
struct ExportedMemory {
  void* data = nullptr;         ///< The first element.
  bool read_only = false;       ///< True for mapped files, and for memory borrowed as read-only.
  std::shared_ptr<void> owner;  ///< Keeps `data` alive.
};

/// Evaluates `tensor` and shares its memory, with no copy. On a GPU the values are ready in the order of the
/// current stream. From then on Raddle treats the memory as borrowed, since the caller may write to it.
/// Throws ValueError unless the device has addresses.
RADDLE_API ExportedMemory export_memory(const Tensor& tensor);

/// Returns cached memory to the devices.
RADDLE_API void trim();

/// Caps what Raddle holds on `device`, cached memory included; 0 lifts the cap. Past it, MemoryError.
RADDLE_API void set_memory_limit(Device device, std::int64_t bytes);

}  // namespace raddle
