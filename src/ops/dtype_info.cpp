#include "raddle/dtype_info.h"

#include "ops/pointwise.h"

namespace raddle {

FloatInfo finfo(DType dtype) {
  dtype = real_dtype_of(dtype);
  const auto with = [&](double eps, double largest, double smallest_normal) {
    return FloatInfo{8 * size_of(dtype), eps, largest, -largest, smallest_normal, dtype};
  };
  switch (dtype) {
    case float8_e4m3fn: return with(0x1p-3, 0x1.cp8, 0x1p-6);
    case float8_e5m2: return with(0x1p-2, 0x1.cp15, 0x1p-14);
    case float16: return with(0x1p-10, 0x1.ffcp15, 0x1p-14);
    case bfloat16: return with(0x1p-7, 0x1.fep127, 0x1p-126);
    case float32: return with(0x1p-23, 0x1.fffffep127, 0x1p-126);
    case float64: return with(0x1p-52, 0x1.fffffffffffffp1023, 0x1p-1022);
    default: fail<TypeError>("finfo: {} is not a float. Use iinfo for integers.", dtype);
  }
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("iinfo: {} is not an integer. Use finfo for floats.", dtype);
  return {8 * size_of(dtype), highest_of(dtype).as<std::uint64_t>(), lowest_of(dtype).as<std::int64_t>(),
          dtype};
}

bool can_cast(DType from, DType to) {
  if (from == bool_ || to == bool_ || is_integer(from) != is_integer(to)) return from == to;
  if (is_integer(from) && is_signed(from) != is_signed(to))
    return is_signed(to) && size_of(to) > size_of(from);
  return result_type(from, to) == to;
}

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_signed(dtype);
  if (kind == "unsigned integer") return kind_of(dtype) == DTypeKind::unsigned_integer;
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_floating(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  fail<ValueError>(
      "isdtype: '{}' is not a kind. Use 'bool', 'signed integer', 'unsigned integer', 'integral', "
      "'real floating', 'complex floating' or 'numeric'.",
      kind);
}

DType result_type(DType dtype, Scalar number) {
  const DType own = ops::default_dtype(number);
  if (is_complex(own) || is_complex(dtype)) return complex_dtype_of(dtype);
  return dtype == bool_ || (is_floating(own) && !is_floating(dtype)) ? own : dtype;
}

}  // namespace raddle
