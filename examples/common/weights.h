#pragma once

#include <raddle/tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common.h"

namespace examples {

/// A run of a weight's rows or columns.
struct Share {
  int axis = 0;
  std::int64_t first = 0;
  std::int64_t stop = 0;

  std::int64_t size() const { return stop - first; }
  /// A view.
  rd::Tensor of(const rd::Tensor& weight) const;
};

/// A checkpoint, mapped from disk. Weights go to the device one at a time, so that loading needs little more
/// memory than the model itself.
class Weights {
 public:
  /// Without a dtype: float32 on the CPU; elsewhere the checkpoint's own if that has 16 bits.
  Weights(const std::string& folder, rd::Device device, std::optional<rd::DType> dtype);
  /// Tensors on the CPU from the file at `path`, whose `configuration` says what they should be.
  Weights(std::string path, std::string configuration, std::map<std::string, rd::Tensor> stored,
          rd::Device device, std::optional<rd::DType> dtype);

  rd::Device device() const { return device_; }
  rd::DType dtype() const { return dtype_; }
  /// The size of all that was taken, as it is on the device.
  std::int64_t bytes_taken() const { return bytes_taken_; }

  bool contains(const std::string& name) const { return stored_.contains(name); }
  /// Removes a weight and returns it on the device, in the dtype. Fails unless it has `shape`. With
  /// a `share`, the rest is never read.
  rd::Tensor take(const std::string& name, const rd::Shape& shape, std::optional<Share> share = {});
  /// Fails as `take` does if a weight has another shape than `expected`.
  void require_shape(const std::string& name, const rd::Shape& shape, const rd::Shape& expected) const;
  /// Fails if a weight whose name starts with `prefix` is left: the model would silently run without it.
  void require_none_under(const std::string& prefix) const;

 private:
  std::string path_;
  std::string configuration_;
  std::map<std::string, rd::Tensor> stored_;
  rd::Device device_;
  rd::DType dtype_;
  std::int64_t bytes_taken_ = 0;
};

}  // namespace examples
