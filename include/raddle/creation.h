#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "raddle/tensor.h"

namespace raddle {

/// A snapshot of row-major host memory, which need not be aligned.
RADDLE_API Tensor asarray(const void* data, const Shape& shape, DType dtype, Device device = {});

/// A snapshot of `count` host values. Throws ValueError unless `shape` holds that many.
RADDLE_API Tensor asarray(const void* data, std::int64_t count, const Shape& shape, DType dtype,
                          Device device);

template <typename T>
Tensor asarray(const std::vector<T>& values, const Shape& shape, Device device = {}) {
  return asarray(values.data(), std::ssize(values), shape, dtype_of<T>(), device);
}
template <typename T>
Tensor asarray(const std::vector<T>& values, Device device = {}) {
  return asarray(values, {std::ssize(values)}, device);
}
template <typename T>
Tensor asarray(std::initializer_list<T> values, const Shape& shape, Device device = {}) {
  return asarray(values.begin(), std::ssize(values), shape, dtype_of<T>(), device);
}
template <typename T>
Tensor asarray(std::initializer_list<T> values, Device device = {}) {
  return asarray(values, {std::ssize(values)}, device);
}

/// Without a dtype: bool, int64 or float32, after the kind of `value`.
RADDLE_API Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {}, Device device = {});
RADDLE_API Tensor zeros(const Shape& shape, DType dtype = float32, Device device = {});
RADDLE_API Tensor ones(const Shape& shape, DType dtype = float32, Device device = {});
/// A tensor whose values are unspecified.
RADDLE_API Tensor empty(const Shape& shape, DType dtype = float32, Device device = {});

RADDLE_API Tensor full_like(const Tensor& x, Scalar value);
RADDLE_API Tensor zeros_like(const Tensor& x);
RADDLE_API Tensor ones_like(const Tensor& x);
RADDLE_API Tensor empty_like(const Tensor& x);

/// `start, start + step, ...` short of `stop`. Without a dtype: int64, or float32 if any argument is a float.
RADDLE_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {},
                         Device device = {});
RADDLE_API Tensor arange(Scalar stop, std::optional<DType> dtype = {}, Device device = {});

struct LinspaceOptions {
  bool endpoint = true;
};
/// Without a dtype: float32, or complex64 if an end is complex.
RADDLE_API Tensor linspace(Scalar start, Scalar stop, std::int64_t num, std::optional<DType> dtype = {},
                           Device device = {}, LinspaceOptions options = {});

/// Ones on diagonal `k`, which is above the main one if positive.
RADDLE_API Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t k = 0, DType dtype = float32,
                      Device device = {});

enum class MeshIndexing : std::uint8_t {
  xy,  ///< The first vector runs along the columns, and the second along the rows.
  ij,  ///< Each vector runs along the axis of its position.
};
/// Views that spread each vector over the grid of them all.
RADDLE_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors,
                                        MeshIndexing indexing = MeshIndexing::xy);

/// The last two axes with zeros above (`tril`) or below (`triu`) diagonal `k`.
RADDLE_API Tensor tril(const Tensor& x, std::int64_t k = 0);
RADDLE_API Tensor triu(const Tensor& x, std::int64_t k = 0);

}  // namespace raddle
