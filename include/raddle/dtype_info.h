#pragma once

#include <cstdint>
#include <string_view>

#include "raddle/dtype.h"
#include "raddle/export.h"
#include "raddle/scalar.h"

namespace raddle {

struct FloatInfo {
  int bits = 0;
  double eps = 0;  ///< The distance from 1 to the next larger number.
  double max = 0;  ///< The largest finite number.
  double min = 0;  ///< The lowest.
  double smallest_normal = 0;
  DType dtype = float32;
};
/// For a complex dtype, the limits of its parts. Throws TypeError for integers and bool.
RADDLE_API FloatInfo finfo(DType dtype);

struct IntegerInfo {
  int bits = 0;
  std::uint64_t max = 0;
  std::int64_t min = 0;
  DType dtype = int64;
};
/// Throws TypeError unless `dtype` is an integer.
RADDLE_API IntegerInfo iinfo(DType dtype);

/// Whether `from` promotes to `to`. As in the Array API standard, bool, integers and floats do not mix.
RADDLE_API bool can_cast(DType from, DType to);

/// `kind` is `"bool"`, `"signed integer"`, `"unsigned integer"`, `"integral"`, `"real floating"`,
/// `"complex floating"` or `"numeric"`. Throws ValueError for any other.
RADDLE_API bool isdtype(DType dtype, std::string_view kind);

/// The dtype of an operation on a tensor and a number, which only counts if it is of a higher kind.
RADDLE_API DType result_type(DType dtype, Scalar number);

}  // namespace raddle
