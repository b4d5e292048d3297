#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "raddle/error.h"
#include "raddle/tensor.h"

// What the bridges to renderers have in common. Each graphics API has a header of its own, whose
// `export_tensor` lends a tensor's buffer to the renderer, and which wraps the renderer's buffers as tensors.

namespace raddle {

namespace interop {
struct LeaseAccess;
}
namespace quant {
class QuantizedTensor;
}

/// Why a renderer's device was not adopted, a tensor not exported, or a buffer not wrapped.
enum class Refusal : std::uint8_t {
  shape_differs,            ///< The tensor does not have the expected shape.
  shape_empty,              ///< The shape has no axes, or a size below 1.
  element_count_overflows,  ///< The shape's product does not fit in 63 bits.
  byte_count_overflows,     ///< The elements do, but their bytes do not.
  other_device,             ///< The tensor is not on the renderer's device.
  dtype_differs,            ///< The tensor's dtype was not asked for.
  quantized,                ///< The tensor is quantised, so its memory holds codes and not values.
  strided,                  ///< The elements are not in row-major order with no gaps.
  packed,                   ///< Narrow elements leave their last 32-bit word part full.
  out_of_range,             ///< The bytes do not lie within their buffer.
  misaligned_offset,        ///< The device cannot start a storage binding at the first element.
  over_binding_limit,       ///< The bytes are more than one storage binding can show.
  no_storage_usage,         ///< The buffer was not made for use as a storage buffer.
  missing_features,         ///< The renderer's device was made without something that Raddle needs.
};

/// A bridge refused its arguments. Nothing was exported, wrapped or adopted.
class RADDLE_API BridgeError : public ValueError {
 public:
  BridgeError(Refusal refusal, const std::string& message) : ValueError(message), refusal_(refusal) {}

  Refusal refusal() const { return refusal_; }

 private:
  Refusal refusal_;
};

struct ExportOptions {
  /// What the shader reads. A tensor of any other dtype is refused, never converted.
  DType dtype = float32;
};

struct WrapOptions {
  DType dtype = float32;
  std::int64_t offset = 0;  ///< Of the first element in the buffer, in bytes.
  /// A promise that the buffer does not change while the tensor or work on it is pending. It lets operations
  /// wait and fuse. Without it, each is put on the current stream before it returns.
  bool constant = false;
  /// Makes `eval_into` refuse it as a destination.
  bool read_only = false;
  /// Kept until Raddle has finished with the buffer.
  std::shared_ptr<void> owner = {};
};

/// The right to read a tensor's own memory, in row-major order. While a lease or a copy of it lives, Raddle
/// neither changes those bytes nor reuses them: a write to the tensor goes to a copy.
class RADDLE_API Lease {
 public:
  // No moves, so that a lease is never empty.
  Lease(const Lease&) = default;
  Lease& operator=(const Lease&) = default;
  ~Lease() = default;

  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  /// Exactly the elements' bytes, with no padding.
  std::int64_t byte_length() const;

 private:
  friend struct interop::LeaseAccess;
  struct State;
  explicit Lease(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace raddle
