#include "core/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "core/float8.h"

namespace raddle {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::uint64_t mask_of(DType dtype) { return ~std::uint64_t{0} >> (64 - 8 * size_of(dtype)); }

std::uint32_t round_off_bits(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

std::uint32_t to_bfloat16(float value) {
  return std::isnan(value) ? 0x7fc0 : round_off_bits(std::bit_cast<std::uint32_t>(value), 16);
}

std::uint32_t to_float16(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return 0x7e00;
  if (magnitude >= 65520.0F) return sign | 0x7c00;
  if (magnitude < 0x1p-14F) return sign | static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return sign | round_off_bits(std::bit_cast<std::uint32_t>(magnitude) - ((127 - 15) << 23), 13);
}

double from_float16(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = exponent == 0 ? fraction * 0x1p-24 : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? infinity : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

std::uint32_t to_float8(float value, DType dtype) {
  const Float8Format format = float8_format(dtype);
  const std::uint32_t sign = std::signbit(value) ? 0x80 : 0;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | format.nan;
  if (magnitude < format.least_normal)
    return sign | static_cast<std::uint32_t>(std::nearbyint(magnitude / format.least_subnormal()));
  const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - format.bias_difference();
  return sign | std::min<std::uint32_t>(round_off_bits(rebiased, format.dropped_bits()), format.overflow);
}

/// Both formats are the upper bits of a float16, once the exponent of e4m3 is moved.
double from_float8(std::uint64_t bits, DType dtype) {
  if (dtype == float8_e5m2) return from_float16(bits << 8);
  if ((bits & 0x7f) == 0x7f) return std::numeric_limits<double>::quiet_NaN();
  return 256 * from_float16((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

std::uint64_t saturate(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  if (value <= lowest_of(dtype).as<double>()) return lowest_of(dtype).as<std::uint64_t>();
  if (value >= highest_of(dtype).as<double>()) return highest_of(dtype).as<std::uint64_t>();
  return is_signed(dtype) ? static_cast<std::int64_t>(value) : static_cast<std::uint64_t>(value);
}

DType integer_of_size(int size) {
  return static_cast<DType>(static_cast<int>(int8) + std::countr_zero(static_cast<unsigned>(size)));
}

}  // namespace

std::uint64_t to_bits(Scalar value, DType dtype) {
  switch (dtype) {
    case bool_: return value.as<bool>() ? 1 : 0;
    case float16: return to_float16(value.as<float>());
    case bfloat16: return to_bfloat16(value.as<float>());
    case float32: return std::bit_cast<std::uint32_t>(value.as<float>());
    case float64: return std::bit_cast<std::uint64_t>(value.as<double>());
    case float8_e4m3fn:
    case float8_e5m2: return to_float8(value.as<float>(), dtype);
    case complex64: return to_bits(value, float32) | to_bits(value.imag(), float32) << 32;
    default: break;
  }
  expect(dtype != complex128, "an element fits in 64 bits");
  const bool from_float = value.kind() == DTypeKind::floating || value.kind() == DTypeKind::complex;
  return (from_float ? saturate(value.as<double>(), dtype) : value.as<std::uint64_t>()) & mask_of(dtype);
}

Scalar from_bits(std::uint64_t bits, DType dtype) {
  switch (dtype) {
    case bool_: return (bits & 0xff) != 0;
    case float16: return from_float16(bits);
    case bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case float64: return std::bit_cast<double>(bits);
    case float8_e4m3fn:
    case float8_e5m2: return from_float8(bits, dtype);
    case complex64:
      return Scalar::complex(from_bits(bits, float32).as<double>(),
                             from_bits(bits >> 32, float32).as<double>());
    default: break;
  }
  expect(dtype != complex128, "an element fits in 64 bits");
  if (!is_signed(dtype)) return bits & mask_of(dtype);
  const int unused = 64 - 8 * size_of(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

Scalar lowest_of(DType dtype) {
  if (is_floating(dtype) || is_complex(dtype)) return -highest_of(dtype).as<double>();
  return from_bits(is_signed(dtype) ? mask_of(dtype) / 2 + 1 : 0, dtype);
}

Scalar highest_of(DType dtype) {
  if (dtype == float8_e4m3fn) return 448.0;
  if (is_floating(dtype) || is_complex(dtype)) return infinity;
  return from_bits(is_signed(dtype) ? mask_of(dtype) / 2 : mask_of(dtype), dtype);
}

DType dtype_from_name(std::string_view name) {
  std::string known;
  for (const DTypeInfo& info : dtype_table) {
    if (info.name == name) return info.dtype;
    known += text("{}{}", known.empty() ? "" : ", ", info.name);
  }
  fail<TypeError>("dtype: '{}' is not one of {}.", name, known);
}

DType result_type(DType a, DType b) {
  if (a == b || b == bool_) return a;
  if (a == bool_) return b;
  if (is_complex(a) || is_complex(b))
    return complex_dtype_of(result_type(real_dtype_of(a), real_dtype_of(b)));
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (is_floating(a) && size_of(a) == size_of(b)) return float32;
  if (kind_of(a) == kind_of(b)) return size_of(a) > size_of(b) ? a : b;
  const auto [with_sign, without_sign] = is_signed(a) ? std::pair(a, b) : std::pair(b, a);
  if (without_sign == uint64) {
    fail<TypeError>("result_type: no dtype holds both {} and {}. Cast one with astype.", a, b);
  }
  return integer_of_size(std::max(size_of(with_sign), 2 * size_of(without_sign)));
}

}  // namespace raddle
