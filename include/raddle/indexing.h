#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <variant>

#include "raddle/tensor.h"

namespace raddle {

/// Python's `start:stop:step`. `Slice{}` takes a whole axis.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis newaxis;
inline constexpr Ellipsis ellipsis;

/// One entry of a subscript, with NumPy's meaning.
using Index = std::variant<std::int64_t, Slice, NewAxis, Ellipsis>;

/// The view `x[indices]`.
RADDLE_API Tensor slice(const Tensor& x, std::span<const Index> indices);
inline Tensor slice(const Tensor& x, std::initializer_list<Index> indices) {
  return slice(x, std::span(indices.begin(), indices.size()));
}

struct WriteOptions {
  /// Throws ValueError instead of copying `x`.
  bool in_place = false;
};

/// `x[indices] = value`, where `value` broadcasts and is cast to the dtype of `x`. It reuses the memory of
/// `x` if no other tensor refers to it, and otherwise gives `x` a copy. Borrowed and mapped memory is never
/// written.
RADDLE_API void write_slice(Tensor& x, std::span<const Index> indices, const Operand& value,
                            WriteOptions options = {});
inline void write_slice(Tensor& x, std::initializer_list<Index> indices, const Operand& value,
                        WriteOptions options = {}) {
  write_slice(x, std::span(indices.begin(), indices.size()), value, options);
}

// Negative indices count from the end. One that is out of range throws IndexError when the result is read.

/// Replaces `axis` of `x` with the axes of `indices`.
RADDLE_API Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);
/// Picks along `axis` with indices of the same rank; the other axes broadcast.
RADDLE_API Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis = -1);

}  // namespace raddle
