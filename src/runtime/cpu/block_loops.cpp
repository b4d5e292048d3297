#include "runtime/cpu/block_loops.h"

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/numbers.h"
#include "runtime/cpu/highway_targets.h"
#include "runtime/cpu/precompiled_dtypes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/block_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace raddle::runtime::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using ir::Op;
using Flag = std::uint8_t;

/// Enough lanes to fill a vector with the narrowest dtype. Compilers vectorise a loop of a fixed length
/// without any set-up or remainder.
constexpr int chunk = HWY_MAX_BYTES < block_padding_lanes ? HWY_MAX_BYTES : block_padding_lanes;

template <typename Result, typename... Operands>
struct Plain {
  template <Result (*function)(Operands...)>
  static HWY_INLINE void apply(int lanes, Result* HWY_RESTRICT result,
                               const Operands* HWY_RESTRICT... operands) {
    if (lanes == 1) {
      result[0] = function(operands[0]...);
      return;
    }
    for (std::ptrdiff_t first = 0; first < lanes; first += chunk) {
      for (std::ptrdiff_t i = 0; i < chunk; ++i) result[first + i] = function(operands[first + i]...);
    }
  }
};

template <typename Result, typename... Operands>
Plain<Result, Operands...> plain_for(Result (*)(Operands...));

/// Converts to whichever pointer a loop wants.
template <typename Void>
struct Untyped {
  Void* pointer;
  template <typename T>
  operator T*() const {
    return static_cast<T*>(pointer);
  }
};

/// A loop over a function of single lanes, which the compiler vectorises.
template <auto function>
void plain(void* result, const void* a, const void* b, const void* c, int lanes) {
  using Loop = decltype(plain_for(function));
  const Untyped<void> out{result};
  const Untyped<const void> x{a};
  const Untyped<const void> y{b};
  const Untyped<const void> z{c};
  if constexpr (std::is_invocable_v<decltype(function), int>) {
    Loop::template apply<function>(lanes, out, x);
  } else if constexpr (std::is_invocable_v<decltype(function), int, int>) {
    Loop::template apply<function>(lanes, out, x, y);
  } else {
    Loop::template apply<function>(lanes, out, x, y, z);
  }
}

template <typename T, Op op>
HWY_INLINE Flag compare(T a, T b) {
  if constexpr (op == Op::equal) return a == b;
  if constexpr (op == Op::not_equal) return a != b;
  if constexpr (op == Op::less) return a < b;
  if constexpr (op == Op::less_equal) return a <= b;
}

template <typename T>
HWY_INLINE T choose(Flag condition, T if_true, T if_false) {
  return condition != 0 ? if_true : if_false;
}

HWY_INLINE Flag invert(Flag x) { return x ^ 1; }

/// Padding holds anything, so no divisor may trap. Vectors have no integer division, but float64 is exact for
/// up to 32 bits.
template <typename T>
HWY_INLINE T quotient(T a, T b) {
  const bool overflows =
      std::is_signed_v<T> & (a == std::numeric_limits<T>::min()) & (b == static_cast<T>(-1));
  const T divisor = b + ((b == 0) | overflows) * 2;
  using Exact = std::conditional_t<sizeof(T) == 8, T, double>;
  return static_cast<T>(static_cast<Exact>(a) / static_cast<Exact>(divisor));
}

template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <typename T, Op op>
HWY_INLINE T integer_unary(T x) {
  if constexpr (op == Op::bit_not) return ~x;
  return op == Op::abs && x > 0 ? x : static_cast<T>(0 - static_cast<Wrapping<T>>(x));
}

template <typename T, Op op>
HWY_INLINE T integer_binary(T a, T b) {
  const Wrapping<T> bits = static_cast<std::make_unsigned_t<T>>(a);
  if constexpr (op == Op::add) return bits + b;
  if constexpr (op == Op::subtract) return bits - b;
  if constexpr (op == Op::multiply) return bits * b;
  if constexpr (op == Op::divide) return quotient(a, b);
  if constexpr (op == Op::modulo) return bits - static_cast<Wrapping<T>>(quotient(a, b)) * b;
  if constexpr (op == Op::minimum) return a < b ? a : b;
  if constexpr (op == Op::maximum) return a < b ? b : a;
  if constexpr (op == Op::bit_and) return a & b;
  if constexpr (op == Op::bit_or) return a | b;
  if constexpr (op == Op::bit_xor) return a ^ b;
  if constexpr (op == Op::shift_left) return bits << (b & (8 * sizeof(T) - 1));
  if constexpr (op == Op::shift_right) return a >> (b & (8 * sizeof(T) - 1));
}

template <typename From>
HWY_INLINE Flag is_nonzero(From x) {
  return x != 0;
}

template <typename From, typename To>
HWY_INLINE To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    const bool is_high = x >= static_cast<From>(Limits::max());
    const bool is_low = x <= static_cast<From>(Limits::min());
    const auto inside = static_cast<To>((is_high | is_low | std::isnan(x)) ? 0 : x);
    return is_high ? Limits::max() : is_low ? Limits::min() : inside;
  } else {
    return static_cast<To>(x);
  }
}

template <typename T>
void splat(void* result, const void* a, const void* /*b*/, const void* /*c*/, int lanes) {
  const hn::ScalableTag<T> tag;
  const auto value = hn::Set(tag, *static_cast<const T*>(a));
  for (int i = 0; i < lanes; i += hn::Lanes(tag)) hn::StoreU(value, tag, static_cast<T*>(result) + i);
}

/// Highway's rounding loses the sign of a zero where it has to be emulated.
template <Op op, typename Vector>
HWY_INLINE Vector float_vector(Vector a, [[maybe_unused]] Vector b, [[maybe_unused]] Vector c) {
  if constexpr (op == Op::negate) return hn::Neg(a);
  if constexpr (op == Op::abs) return hn::Abs(a);
  if constexpr (op == Op::add) return hn::Add(a, b);
  if constexpr (op == Op::subtract) return hn::Sub(a, b);
  if constexpr (op == Op::multiply) return hn::Mul(a, b);
  if constexpr (op == Op::divide) return hn::Div(a, b);
  if constexpr (op == Op::minimum) return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  if constexpr (op == Op::maximum) return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  if constexpr (op == Op::fma) return hn::MulAdd(a, b, c);
  if constexpr (op == Op::sqrt) return hn::Sqrt(a);
  if constexpr (op == Op::floor) return hn::CopySign(hn::Floor(a), a);
  if constexpr (op == Op::ceil) return hn::CopySign(hn::Ceil(a), a);
  if constexpr (op == Op::trunc) return hn::CopySign(hn::Trunc(a), a);
  if constexpr (op == Op::round) return hn::CopySign(hn::Round(a), a);
}

template <typename T, Op op>
void floats(void* result, const void* a, const void* b, const void* c, int lanes) {
  const hn::ScalableTag<T> tag;
  constexpr int operands = ir::info(op).operands;
  const auto* first = static_cast<const T*>(a);
  const auto* second = static_cast<const T*>(operands > 1 ? b : a);
  const auto* third = static_cast<const T*>(operands > 2 ? c : a);
  auto* out = static_cast<T*>(result);
  // Padding may hold subnormal numbers, which are slow, and a wide load would stall on a narrow store.
  if (lanes == 1) {
    return hn::StoreU(float_vector<op>(hn::Set(tag, *first), hn::Set(tag, *second), hn::Set(tag, *third)),
                      tag, out);
  }
  for (std::ptrdiff_t i = 0; i < lanes; i += hn::Lanes(tag)) {
    const auto x =
        float_vector<op>(hn::LoadU(tag, first + i), hn::LoadU(tag, second + i), hn::LoadU(tag, third + i));
    hn::StoreU(x, tag, out + i);
  }
}

/// Calls the C library for exactly `lanes` elements.
template <typename T, auto function>
void library(void* result, const void* a, const void* b, const void* /*c*/, int lanes) {
  for (int i = 0; i < lanes; ++i) {
    if constexpr (std::is_invocable_v<decltype(function), T>) {
      static_cast<T*>(result)[i] = function(static_cast<const T*>(a)[i]);
    } else {
      static_cast<T*>(result)[i] = function(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
    }
  }
}

/// The loop that `Family` has for `op`, if `op` is one of `ops`.
template <typename Family, Op... ops>
BlockLoop* find_among(Op op) {
  BlockLoop* found = nullptr;
  ((found = op == ops ? Family::template loop<ops> : found), ...);
  return found;
}

template <typename T>
struct Comparisons {
  template <Op op>
  static constexpr BlockLoop* loop = plain<compare<T, op>>;
};

template <typename T>
struct Integers {
  template <Op op>
  static constexpr BlockLoop* loop = plain<integer_binary<T, op>>;
};

template <typename T>
struct Floats {
  template <Op op>
  static constexpr BlockLoop* loop = floats<T, op>;
};

template <typename T>
BlockLoop* find_for_floats(Op op) {
  constexpr bool is_single = std::is_same_v<T, float>;
  using Unary = double (*)(double);
  using Binary = T (*)(T, T);
  if (op == Op::modulo) return library<T, Binary{std::fmod}>;
  if (op == Op::pow) return library<T, Binary{std::pow}>;
  // `lower_math` has expanded the rest for float32.
  if constexpr (!is_single) {
    switch (op) {
      case Op::exp: return library<T, Unary{std::exp}>;
      case Op::exp2: return library<T, Unary{std::exp2}>;
      case Op::expm1: return library<T, Unary{std::expm1}>;
      case Op::log: return library<T, Unary{std::log}>;
      case Op::log1p: return library<T, Unary{std::log1p}>;
      case Op::sin: return library<T, Unary{std::sin}>;
      case Op::cos: return library<T, Unary{std::cos}>;
      case Op::tanh: return library<T, Unary{std::tanh}>;
      case Op::erf: return library<T, Unary{std::erf}>;
      default: break;
    }
  }
  if (ir::info(op).form == ir::Form::comparison) {
    return find_among<Comparisons<T>, Op::equal, Op::not_equal, Op::less, Op::less_equal>(op);
  }
  return find_among<Floats<T>, Op::negate, Op::abs, Op::add, Op::subtract, Op::multiply, Op::divide,
                    Op::minimum, Op::maximum, Op::fma, Op::sqrt, Op::floor, Op::ceil, Op::trunc, Op::round>(
      op);
}

template <typename Bits>
BlockLoop* find_mover(Op op) {
  return op == Op::splat ? splat<Bits> : plain<choose<Bits>>;
}

template <typename T>
BlockLoop* find_for_integers(Op op) {
  // Where the sign makes no difference, both dtypes share a loop.
  using Bits = std::make_unsigned_t<T>;
  switch (op) {
    case Op::negate: return plain<integer_unary<Bits, Op::negate>>;
    case Op::bit_not: return plain<integer_unary<Bits, Op::bit_not>>;
    case Op::abs: return plain<integer_unary<T, Op::abs>>;
    case Op::equal:
    case Op::not_equal: return find_among<Comparisons<Bits>, Op::equal, Op::not_equal>(op);
    case Op::less:
    case Op::less_equal: return find_among<Comparisons<T>, Op::less, Op::less_equal>(op);
    default: break;
  }
  BlockLoop* loop =
      find_among<Integers<T>, Op::divide, Op::modulo, Op::minimum, Op::maximum, Op::shift_right>(op);
  if (loop != nullptr) return loop;
  return find_among<Integers<Bits>, Op::add, Op::subtract, Op::multiply, Op::bit_and, Op::bit_or, Op::bit_xor,
                    Op::shift_left>(op);
}

template <typename T, bool is_wanted, typename Find>
BlockLoop* find_if_wanted([[maybe_unused]] Find find) {
  if constexpr (is_wanted) return find(T{});
  return nullptr;
}

/// Calls `find` with a number of the C++ type that holds the dtype's bits or value, unless the build leaves
/// that type out.
template <typename Find>
BlockLoop* with_type(DType dtype, Find find) {
  constexpr bool has_16_bits = is_precompiled(uint16) || is_precompiled(float16) || is_precompiled(bfloat16);
  switch (dtype) {
    case int8: return find_if_wanted<std::int8_t, is_precompiled(int8)>(find);
    case int16: return find_if_wanted<std::int16_t, is_precompiled(int16)>(find);
    case int32: return find(std::int32_t{});
    case int64: return find(std::int64_t{});
    case bool_:
    case uint8: return find(std::uint8_t{});
    case uint32: return find(std::uint32_t{});
    case uint64: return find(std::uint64_t{});
    case float32: return find(float{});
    case float64: return find_if_wanted<double, is_precompiled(float64)>(find);
    default: return find_if_wanted<std::uint16_t, has_16_bits>(find);
  }
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
template <typename From, typename To>
void convert_float16(void* result, const void* a, const void* /*b*/, const void* /*c*/, int lanes) {
  const hn::Rebind<From, hn::ScalableTag<float>> from;
  const hn::Rebind<To, hn::ScalableTag<float>> to;
  for (int i = 0; i < lanes; i += hn::Lanes(from)) {
    const auto x = hn::LoadU(from, static_cast<const From*>(a) + i);
    if constexpr (std::is_same_v<To, float>) {
      hn::StoreU(hn::PromoteTo(to, x), to, static_cast<To*>(result) + i);
    } else {
      hn::StoreU(hn::DemoteTo(to, x), to, static_cast<To*>(result) + i);
    }
  }
}
#endif

}  // namespace

BlockLoop* find_block_loop(Op op, DType dtype) {
  if (op == Op::bit_not && dtype == bool_) return plain<invert>;
  if (op == Op::splat || op == Op::select) {
    switch (size_of(dtype)) {
      case 1: return find_mover<std::uint8_t>(op);
      case 2: return find_mover<std::uint16_t>(op);
      case 4: return find_mover<std::uint32_t>(op);
      default: return find_mover<std::uint64_t>(op);
    }
  }
  return with_type(dtype, [&]<typename T>(T) -> BlockLoop* {
    if constexpr (std::is_integral_v<T>) {
      return find_for_integers<T>(op);
    } else {
      return find_for_floats<T>(op);
    }
  });
}

BlockLoop* find_cast_loop(DType from, DType to) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if (from == float16 && to == float32) return convert_float16<hwy::float16_t, float>;
  if (from == float32 && to == float16) return convert_float16<float, hwy::float16_t>;
#endif
  if (is_narrow_float(from) || is_narrow_float(to)) return nullptr;
  return with_type(from, [&]<typename From>(From) -> BlockLoop* {
    if (to == bool_) return plain<is_nonzero<From>>;
    return with_type(to, []<typename To>(To) -> BlockLoop* {
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
        return plain<convert<From, std::make_unsigned_t<To>>>;
      } else {
        return plain<convert<From, To>>;
      }
    });
  });
}

}  // namespace raddle::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::runtime {

BlockLoop* find_block_loop(ir::Op op, DType dtype) { return RADDLE_DISPATCH(find_block_loop)(op, dtype); }
BlockLoop* find_cast_loop(DType from, DType to) { return RADDLE_DISPATCH(find_cast_loop)(from, to); }

}  // namespace raddle::runtime
#endif
