#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <variant>
#include <vector>

#include "raddle/indexing.h"

// Reads and writes at positions that tensors hold. Negative indices count from the end. One that is out of
// range touches no memory, and throws IndexError when the result is read.
//
// Written values broadcast, and are cast to the dtype of `x`. The functions that take `Tensor& x` treat its
// memory as `write_slice` does; the others leave `x` as it is.

namespace raddle {

/// What becomes of an element of `x` and the values that are sent to it.
enum class ScatterReduce : std::uint8_t {
  none,  ///< The last value along the indices replaces it.
  add,
  max,
  min,
};

struct ScatterOptions {
  ScatterReduce reduce = ScatterReduce::none;
  /// A promise that no element gets two values, which saves looking for those. If it is broken, the values of
  /// such elements are unspecified.
  bool unique_indices = false;
};

/// The inverse of `take_along_axis`: for axis 1, `x[i, indices[i, j]] = values[i, j]`.
RADDLE_API void scatter_into(Tensor& x, const Tensor& indices, const Operand& values, int axis = -1,
                             WriteOptions write = {}, ScatterOptions options = {});
RADDLE_API Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& values, int axis = -1,
                          ScatterOptions options = {});
RADDLE_API Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& values, int axis = -1);

/// The inverse of `take`, which moves whole rows: for axis 0, `x[indices[i]] = values[i]`.
RADDLE_API void index_copy_into(Tensor& x, const Tensor& indices, const Operand& values, int axis = 0,
                                WriteOptions write = {}, ScatterOptions options = {});
RADDLE_API Tensor index_copy(const Tensor& x, const Tensor& indices, const Operand& values, int axis = 0,
                             ScatterOptions options = {});
RADDLE_API Tensor index_add(const Tensor& x, const Tensor& indices, const Operand& values, int axis = 0);

// The last axis of `indices` holds coordinates on the first axes of `x`.
RADDLE_API Tensor gather_nd(const Tensor& x, const Tensor& indices);
RADDLE_API Tensor scatter_nd(const Tensor& x, const Tensor& indices, const Operand& values,
                             ScatterOptions options = {});

/// An `Index`, or a tensor of integers or a mask, with NumPy's meaning.
using AdvancedIndex = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Tensor>;

/// `x[indices]`. A mask makes it wait for the device, to learn the result's size.
RADDLE_API Tensor index(const Tensor& x, std::span<const AdvancedIndex> indices);
inline Tensor index(const Tensor& x, std::initializer_list<AdvancedIndex> indices) {
  return index(x, std::span(indices.begin(), indices.size()));
}

/// `x[indices] = values`. A mask makes it wait too, unless it is the only tensor and is given a single value.
RADDLE_API void write_index(Tensor& x, std::span<const AdvancedIndex> indices, const Operand& values,
                            WriteOptions write = {}, ScatterOptions options = {});
inline void write_index(Tensor& x, std::initializer_list<AdvancedIndex> indices, const Operand& values,
                        WriteOptions write = {}, ScatterOptions options = {}) {
  write_index(x, std::span(indices.begin(), indices.size()), values, write, options);
}

// The sizes of the results below depend on the values, so these wait for the device.

/// For each axis, the int64 coordinates of the elements that are not zero, in row-major order.
RADDLE_API std::vector<Tensor> nonzero(const Tensor& x);
/// The elements of `x` where `mask` is true, in row-major order. The two broadcast.
RADDLE_API Tensor masked_select(const Tensor& x, const Tensor& mask);

/// Each function fills in what its name says. All but the values are int64.
struct Unique {
  Tensor values = {};           ///< Ascending, and complex ones by real part first. No two NaNs are equal.
  Tensor indices = {};          ///< Where each value first occurs in the flattened `x`.
  Tensor inverse_indices = {};  ///< For each element of `x`, its place among the values.
  Tensor counts = {};
};
RADDLE_API Tensor unique_values(const Tensor& x);
RADDLE_API Unique unique_counts(const Tensor& x);
RADDLE_API Unique unique_inverse(const Tensor& x);
RADDLE_API Unique unique_all(const Tensor& x);

}  // namespace raddle
