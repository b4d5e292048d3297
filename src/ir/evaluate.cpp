#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>

#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::ir {
namespace {

constexpr std::uint64_t poison = ~std::uint64_t{0};

/// Applies functions of `T`, which is float, double, or a 64-bit integer that stands for any narrower one.
template <typename T>
struct Lanes {
  DType dtype;
  std::span<std::uint64_t> result;
  std::array<const std::uint64_t*, 3> operands;

  template <typename Function>
  void map(Function function) const {
    const int unused = 64 - 8 * size_of(dtype);
    const std::uint64_t mask = lane_mask(dtype);
    const auto [a, b, c] = operands;
    for (std::size_t i = 0; i < result.size(); ++i) {
      if constexpr (std::is_invocable_v<Function, T>) {
        result[i] = encode(function(decode(a[i], unused))) & mask;
      } else if constexpr (std::is_invocable_v<Function, T, T>) {
        result[i] = encode(function(decode(a[i], unused), decode(b[i], unused))) & mask;
      } else {
        result[i] = encode(function(decode(a[i], unused), decode(b[i], unused), decode(c[i], unused))) & mask;
      }
    }
  }

  static T decode(std::uint64_t bits, [[maybe_unused]] int unused) {
    if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      return static_cast<T>(bits << unused) >> unused;
    } else {
      return std::bit_cast<T>(bits);
    }
  }

  template <typename Result>
  static std::uint64_t encode(Result value) {
    if constexpr (!std::is_floating_point_v<Result>) {
      return static_cast<std::uint64_t>(value);
    } else if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    } else {
      return std::bit_cast<std::uint64_t>(value);
    }
  }
};

template <typename T>
void compare(Op op, const Lanes<T>& lanes) {
  switch (op) {
    case Op::equal: return lanes.map(std::equal_to<T>());
    case Op::not_equal: return lanes.map(std::not_equal_to<T>());
    case Op::less: return lanes.map(std::less<T>());
    case Op::less_equal: return lanes.map(std::less_equal<T>());
    default: fail<InternalError>("evaluate: {} does not apply to {}.", info(op).name, lanes.dtype);
  }
}

template <typename T>
void evaluate_floats(Op op, const Lanes<T>& lanes) {
  switch (op) {
    case Op::negate: return lanes.map(std::negate<T>());
    case Op::abs: return lanes.map([](T x) { return std::fabs(x); });
    case Op::add: return lanes.map(std::plus<T>());
    case Op::subtract: return lanes.map(std::minus<T>());
    case Op::multiply: return lanes.map(std::multiplies<T>());
    case Op::divide: return lanes.map(std::divides<T>());
    case Op::modulo: return lanes.map([](T a, T b) { return std::fmod(a, b); });
    case Op::minimum: return lanes.map([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case Op::maximum: return lanes.map([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Op::fma: return lanes.map([](T a, T b, T c) { return std::fma(a, b, c); });
    case Op::sqrt: return lanes.map([](T x) { return std::sqrt(x); });
    case Op::floor: return lanes.map([](T x) { return std::floor(x); });
    case Op::ceil: return lanes.map([](T x) { return std::ceil(x); });
    case Op::trunc: return lanes.map([](T x) { return std::trunc(x); });
    case Op::round: return lanes.map([](T x) { return std::nearbyint(x); });
    case Op::exp: return lanes.map([](T x) { return std::exp(x); });
    case Op::exp2: return lanes.map([](T x) { return std::exp2(x); });
    case Op::reciprocal: return lanes.map([](T x) { return 1 / x; });
    case Op::expm1: return lanes.map([](T x) { return std::expm1(x); });
    case Op::log: return lanes.map([](T x) { return std::log(x); });
    case Op::log1p: return lanes.map([](T x) { return std::log1p(x); });
    case Op::sin: return lanes.map([](T x) { return std::sin(x); });
    case Op::cos: return lanes.map([](T x) { return std::cos(x); });
    case Op::tanh: return lanes.map([](T x) { return std::tanh(x); });
    case Op::erf: return lanes.map([](T x) { return std::erf(x); });
    case Op::pow: return lanes.map([](T a, T b) { return std::pow(a, b); });
    default: return compare(op, lanes);
  }
}

template <typename T>
void evaluate_integers(Op op, const Lanes<T>& lanes) {
  // Unsigned arithmetic wraps, and gives the same low bits for either sign.
  using Bits = std::uint64_t;
  const Bits width = 8 * size_of(lanes.dtype);
  const auto divides = [&](Bits a, Bits b) { return can_divide(lanes.dtype, a, b); };
  switch (op) {
    case Op::negate: return lanes.map(std::negate<Bits>());
    case Op::abs: return lanes.map([](T x) { return x > 0 ? Bits(x) : 0 - Bits(x); });
    case Op::add: return lanes.map(std::plus<Bits>());
    case Op::subtract: return lanes.map(std::minus<Bits>());
    case Op::multiply: return lanes.map(std::multiplies<Bits>());
    case Op::divide: return lanes.map([&](T a, T b) { return divides(a, b) ? Bits(a / b) : poison; });
    case Op::modulo: return lanes.map([&](T a, T b) { return divides(a, b) ? Bits(a % b) : poison; });
    case Op::minimum: return lanes.map([](T a, T b) { return std::min(a, b); });
    case Op::maximum: return lanes.map([](T a, T b) { return std::max(a, b); });
    case Op::bit_not: return lanes.map(std::bit_not<Bits>());
    case Op::bit_and: return lanes.map(std::bit_and<Bits>());
    case Op::bit_or: return lanes.map(std::bit_or<Bits>());
    case Op::bit_xor: return lanes.map(std::bit_xor<Bits>());
    case Op::shift_left: return lanes.map([&](Bits x, Bits by) { return by < width ? x << by : poison; });
    case Op::shift_right: return lanes.map([&](T x, Bits by) { return by < width ? Bits(x >> by) : poison; });
    default: return compare(op, lanes);
  }
}

}  // namespace

bool can_divide(DType dtype, std::uint64_t dividend, std::uint64_t divisor) {
  if (is_floating(dtype)) return true;
  const std::uint64_t mask = lane_mask(dtype);
  const bool overflows = is_signed(dtype) && (dividend & mask) == mask / 2 + 1 && (divisor & mask) == mask;
  return divisor != 0 && !overflows;
}

void evaluate(Op op, DType dtype, std::span<std::uint64_t> result, const std::uint64_t* a,
              const std::uint64_t* b, const std::uint64_t* c) {
  if (dtype == float32) return evaluate_floats<float>(op, {dtype, result, {a, b, c}});
  if (dtype == float64) return evaluate_floats<double>(op, {dtype, result, {a, b, c}});
  if (is_signed(dtype)) return evaluate_integers<std::int64_t>(op, {dtype, result, {a, b, c}});
  evaluate_integers<std::uint64_t>(op, {dtype, result, {a, b, c}});
}

std::uint64_t evaluate_cast(std::uint64_t bits, DType from, DType to) {
  return to_bits(from_bits(bits, from), to);
}

}  // namespace raddle::ir
