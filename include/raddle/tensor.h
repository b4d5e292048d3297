#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "raddle/device.h"
#include "raddle/dtype.h"
#include "raddle/export.h"
#include "raddle/scalar.h"
#include "raddle/shape.h"

namespace raddle {

namespace fusion {
struct Node;
struct TensorAccess;
}  // namespace fusion

/// An n-dimensional array on one device.
///
/// A tensor is a value: copies and views share memory, and a write through one never shows in another.
/// Operations are queued, and run when a result is read, at `eval`, or when the queue fills. Any number of
/// threads may read one tensor, pending or not.
class RADDLE_API Tensor {
 public:
  /// A handle to nothing, to assign to later. Operations on it throw ValueError.
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  bool defined() const { return node_ != nullptr; }
  DType dtype() const { return dtype_; }
  Device device() const;
  const Shape& shape() const { return shape_; }
  /// The size of one axis; negative axes count from the end.
  std::int64_t shape(int axis) const;
  const Strides& strides() const { return strides_; }
  int ndim() const { return shape_.size(); }
  /// The number of elements.
  std::int64_t size() const;
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;

  /// The same values on `device`. Shares memory if it is there already.
  Tensor to_device(Device device) const;

  /// Waits for the values and writes them to host memory as `dtype`, in row-major order.
  /// `destination` must have room for `size()` elements.
  void copy_to_host(void* destination, DType dtype) const;

  /// Waits for the values and returns them in row-major order, converted as `astype` does.
  template <typename T>
  std::vector<T> to_vector() const {
    // std::vector<bool> has no data().
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(size());
    copy_to_host(values.data(), dtype_of<T>());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Waits for the only element and returns it. Throws ValueError unless there is exactly one.
  template <typename T>
  T item() const {
    require_one_element();
    T value{};
    copy_to_host(&value, dtype_of<T>());
    return value;
  }

 private:
  friend struct fusion::TensorAccess;
  void require_one_element() const;

  fusion::Node* node_ = nullptr;
  Shape shape_;
  Strides strides_;
  std::int64_t offset_ = 0;
  DType dtype_ = float32;
};

/// A parameter that takes a tensor or a number. It refers to its argument, so don't store one.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <typename T>
  requires std::is_arithmetic_v<T> Operand(T value) : scalar_(value) {}
  template <ComplexNumber T>
  Operand(T value) : scalar_(value) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Scalar scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_ = 0;
};

/// The values (shortened if there are many), the dtype and the device. Waits for the values.
RADDLE_API std::string to_string(const Tensor& tensor);

}  // namespace raddle
