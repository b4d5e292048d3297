#include "raddle/random.h"

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>

#include "fusion/recorder.h"
#include "ir/ranged_math.h"
#include "ops/matmul_shapes.h"
#include "ops/pointwise.h"
#include "raddle/complex.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"

namespace raddle::random {
namespace {

using ops::ElementwiseOp;
using ops::OperationScope;
using ops::Value;

std::atomic<std::uint64_t>& next_key() {
  static std::atomic<std::uint64_t> key = [] {
    std::random_device entropy;
    return std::uint64_t{entropy()} << 32 | entropy();
  }();
  return key;
}

/// Threefry-2x32 with 20 rounds (Salmon et al., 2011). It needs only 32-bit additions, rotations and xor.
std::array<Value, 2> threefry(Value counter, Value key_low, Value key_high) {
  static constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const Value low_key = cast(key_low, uint32);
  const Value high_key = cast(key_high, uint32);
  const std::array<Value, 3> keys = {low_key, high_key, low_key ^ high_key ^ 0x1bd11bda};
  Value low = cast(counter, uint32) + keys[0];
  Value high = counter.dtype() == uint32 ? keys[1] : cast(counter >> 32, uint32) + keys[1];
  for (int round = 0; round < 20; ++round) {
    const int rotation = rotations[round % rotations.size()];
    low = low + high;
    high = (high << rotation | high >> (32 - rotation)) ^ low;
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    low = low + keys[injection % 3];
    high = high + keys[(injection + 1) % 3] + injection;
  }
  return {low, high};
}

/// As many random bits as the dtype holds exactly, so that rounding never gives 1.
template <DType dtype, int digits>
Value trace_uniform(Value counter, Value key_low, Value key_high) {
  const auto [low, high] = threefry(counter, key_low, key_high);
  const Value bits = digits <= 32 ? high >> (32 - std::min(digits, 32))
                                  : (cast(high, uint64) << 32 | cast(low, uint64)) >> (64 - digits);
  return cast(bits, accumulator_of(dtype)) * std::ldexp(1.0, -digits);
}

/// The cosine of `bits` times 2^-32 turns. Integers reduce that angle exactly, which the opcode could not.
Value cosine_of_turns(Value bits, DType dtype) {
  if (dtype == float64) return ir::apply(ir::Op::cos, {cast(bits, dtype) * (2 * std::numbers::pi * 0x1p-32)});
  const Value to_quarter = (1 << 30) - abs(bitcast(bits, int32));
  return ir::near_sin(cast(to_quarter, dtype) * (2 * std::numbers::pi * 0x1p-32));
}

/// Box and Muller's transform.
template <DType dtype>
Value trace_normal(Value counter, Value key_low, Value key_high) {
  const auto [low, high] = threefry(counter, key_low, key_high);
  const Value radius = ir::sqrt(ir::finite_log((cast(high, dtype) + 1) * 0x1p-32) * -2);
  return radius * cosine_of_turns(low, dtype);
}

Value trace_bits(Value counter, Value key_low, Value key_high) {
  const auto [low, high] = threefry(counter, key_low, key_high);
  return cast(high, uint64) << 32 | cast(low, uint64);
}

/// The upper half of a product of uint64.
Value multiply_high(Value a, Value b) {
  constexpr std::uint64_t lower = 0xffffffff;
  const Value first = (a >> 32) * (b & lower) + ((a & lower) * (b & lower) >> 32);
  const Value second = (a & lower) * (b >> 32) + (first & lower);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// The whole part of `range` times a fraction of 128 bits.
Value trace_below(Value upper, Value lower, Value range) {
  const Value rest = upper * range;
  return multiply_high(upper, range) + cast(rest + multiply_high(lower, range) < rest, uint64);
}

/// Large draws decide a maximum, so they come from the small uniform numbers, where floats are dense.
Value trace_gumbel(Value counter, Value key_low, Value key_high) {
  const Value fraction = (cast(threefry(counter, key_low, key_high)[1], float32) + 0.5) * 0x1p-32;
  return -ir::finite_log(-ir::finite_log1p(-minimum(fraction, 1 - 0x1p-24)));
}

std::uint64_t fresh_key() {
  // Odd and large, so that the sequences of nearby seeds do not overlap.
  constexpr std::uint64_t key_step = 0x9e3779b97f4a7c15;
  return next_key().fetch_add(key_step);
}

/// The key of one operation. In a recording, one with no seed lies on the device, where each replay renews
/// it.
class Key {
 public:
  Key(std::optional<std::uint64_t> seed, Device device) : device_(device) {
    fusion::Recorder* recorder = fusion::Recorder::current();
    if (seed || recorder == nullptr) {
      bits_ = seed ? *seed : fresh_key();
      return;
    }
    const auto renew = [](std::span<std::int32_t> words) {
      const std::uint64_t bits = fresh_key();
      for (int i = 0; i < std::ssize(words); ++i) words[i] = static_cast<std::int32_t>(half_of(bits, i));
    };
    halves_ = fusion::reinterpret(recorder->run_on_host({[] { return true; }, renew}, 4, device), uint32, {4},
                                  {{1}});
  }

  /// With `is_second`, by the key's complement.
  Tensor draw(const ElementwiseOp& op, const Shape& shape, DType dtype, bool is_second = false) const {
    const DType whole = fusion::integers_for(0, validate_shape(OperationScope::name(), shape));
    const Tensor counters = fusion::positions(shape, whole, device_);
    const auto with = [&](const Operand& low, const Operand& high) {
      return fusion::apply(op, std::array{Operand(counters), low, high}, whole == int32 ? uint32 : uint64,
                           dtype, shape, device_);
    };
    const int low = is_second ? 2 : 0;
    if (!halves_.defined()) return with(half_of(bits_, low), half_of(bits_, low + 1));
    return with(fusion::view(halves_, {}, {}, low), fusion::view(halves_, {}, {}, low + 1));
  }

 private:
  /// The low and the high half of the bits, and then those of their complement.
  static std::uint32_t half_of(std::uint64_t bits, int index) {
    return static_cast<std::uint32_t>((index < 2 ? bits : ~bits) >> (index % 2 * 32));
  }

  Device device_;
  std::uint64_t bits_ = 0;
  Tensor halves_;
};

Tensor generate(const ElementwiseOp& op, const Shape& shape, DType dtype, Device device, Options options) {
  if (!is_floating(dtype)) fail<TypeError>("{}: needs a float dtype, not {}.", OperationScope::name(), dtype);
  return astype(Key(options.seed, device).draw(op, shape, dtype), dtype);
}

}  // namespace

void seed(std::uint64_t value) {
  const OperationScope scope("seed");
  fusion::Recorder::refuse("changes the generator. Do that outside.");
  next_key() = value;
}

Tensor uniform(const Shape& shape, DType dtype, Device device, Options options) {
  static constexpr ElementwiseOp e4m3("uniform_4", trace_uniform<float8_e4m3fn, 4>, ElementwiseOp::costly);
  static constexpr ElementwiseOp e5m2("uniform_3", trace_uniform<float8_e5m2, 3>, ElementwiseOp::costly);
  static constexpr ElementwiseOp half("uniform_11", trace_uniform<float16, 11>, ElementwiseOp::costly);
  static constexpr ElementwiseOp brain("uniform_8", trace_uniform<bfloat16, 8>, ElementwiseOp::costly);
  static constexpr ElementwiseOp single("uniform_24", trace_uniform<float32, 24>, ElementwiseOp::costly);
  static constexpr ElementwiseOp twice("uniform_53", trace_uniform<float64, 53>, ElementwiseOp::costly);
  const OperationScope scope("uniform");
  if (is_complex(dtype))
    return view_as_complex(uniform(ops::with_last(shape, {2}), real_dtype_of(dtype), device, options));
  switch (dtype) {
    case float8_e4m3fn: return generate(e4m3, shape, dtype, device, options);
    case float8_e5m2: return generate(e5m2, shape, dtype, device, options);
    case float16: return generate(half, shape, dtype, device, options);
    case bfloat16: return generate(brain, shape, dtype, device, options);
    case float32: return generate(single, shape, dtype, device, options);
    default: return generate(twice, shape, dtype, device, options);
  }
}

Tensor normal(const Shape& shape, DType dtype, Device device, Options options) {
  static constexpr ElementwiseOp single("normal_32", trace_normal<float32>, ElementwiseOp::costly);
  static constexpr ElementwiseOp twice("normal_64", trace_normal<float64>, ElementwiseOp::costly);
  const OperationScope scope("normal");
  if (is_complex(dtype))
    return view_as_complex(normal(ops::with_last(shape, {2}), real_dtype_of(dtype), device, options) *
                           (1 / std::numbers::sqrt2));
  return generate(dtype == float64 ? twice : single, shape, dtype, device, options);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, DType dtype, Device device,
               Options options) {
  static constexpr ElementwiseOp bits("random_bits", trace_bits, ElementwiseOp::costly);
  static constexpr ElementwiseOp below("random_below", trace_below, ElementwiseOp::costly);
  const OperationScope scope("randint");
  if (!is_integer(dtype)) fail<TypeError>("randint: needs an integer dtype, not {}.", dtype);
  if (low >= high)
    fail<ValueError>("randint: there is no integer from {} up to {}, which is left out.", low, high);
  ops::require_fits(low, dtype);
  ops::require_fits(high - 1, dtype);
  const Key key(options.seed, device);
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  // With 32 bits more than the range has, no value is measurably more likely than another.
  const Tensor upper = key.draw(bits, shape, uint64);
  const Tensor lower = range >> 32 != 0 ? key.draw(bits, shape, uint64, true) : Tensor();
  const Tensor offsets =
      ops::pointwise(below, ops::Domain::integers, {upper, lower.defined() ? Operand(lower) : 0, range});
  return astype(offsets + static_cast<std::uint64_t>(low), dtype);
}

Tensor bernoulli(double p, const Shape& shape, Device device, Options options) {
  const OperationScope scope("bernoulli");
  if (!(p >= 0 && p <= 1)) fail<ValueError>("bernoulli: the probability {} must be from 0 to 1.", p);
  return uniform(shape, float32, device, options) < p;
}

Tensor bernoulli(const Tensor& p, Options options) {
  const OperationScope scope("bernoulli");
  return uniform(p.shape(), float32, p.device(), options) < p;
}

Tensor categorical(const Tensor& logits, CategoricalOptions options) {
  static constexpr ElementwiseOp gumbel("gumbel", trace_gumbel, ElementwiseOp::costly);
  const OperationScope scope("categorical");
  if (!is_floating(logits.dtype()))
    fail<TypeError>("categorical: logits must be floats, not {}.", logits.dtype());
  Tensor rows = moveaxis(logits, options.axis, -1);
  if (options.num_samples) {
    rows = expand_dims(rows, -2);
    Shape shape = rows.shape();
    shape[shape.size() - 2] = *options.num_samples;
    rows = broadcast_to(rows, shape);
  }
  return argmax(rows + Key(options.seed, logits.device()).draw(gumbel, rows.shape(), float32), -1);
}

}  // namespace raddle::random
