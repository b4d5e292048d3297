#include "raddle/random.h"

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"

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

/// Box and Muller's transform.
template <DType dtype>
Value trace_normal(Value counter, Value key_low, Value key_high) {
  const auto [low, high] = threefry(counter, key_low, key_high);
  const Value radius = ir::sqrt(ir::log((cast(high, dtype) + 1) * 0x1p-32) * -2);
  return radius * ir::apply(ir::Op::cos, {cast(low, dtype) * (2 * std::numbers::pi * 0x1p-32)});
}

Tensor generate(const ElementwiseOp& op, const Shape& shape, DType dtype, Device device, Options options) {
  // Odd and large, so that the sequences of nearby seeds do not overlap.
  constexpr std::uint64_t key_step = 0x9e3779b97f4a7c15;
  if (!is_floating(dtype)) fail<TypeError>("{}: needs a float dtype, not {}.", OperationScope::name(), dtype);
  const std::uint64_t key = options.seed ? *options.seed : next_key().fetch_add(key_step);
  const DType whole = fusion::integers_for(0, validate_shape(OperationScope::name(), shape));
  const Tensor counters = fusion::positions(shape, whole, device);
  const std::array<Operand, 3> operands = {counters, static_cast<std::uint32_t>(key), key >> 32};
  const Tensor values = fusion::apply(op, operands, whole == int32 ? uint32 : uint64, dtype, shape, device);
  return astype(values, dtype);
}

}  // namespace

void seed(std::uint64_t value) { next_key() = value; }

Tensor uniform(const Shape& shape, DType dtype, Device device, Options options) {
  static constexpr ElementwiseOp half("uniform_11", trace_uniform<float16, 11>, ElementwiseOp::costly);
  static constexpr ElementwiseOp brain("uniform_8", trace_uniform<bfloat16, 8>, ElementwiseOp::costly);
  static constexpr ElementwiseOp single("uniform_24", trace_uniform<float32, 24>, ElementwiseOp::costly);
  static constexpr ElementwiseOp twice("uniform_53", trace_uniform<float64, 53>, ElementwiseOp::costly);
  const OperationScope scope("uniform");
  const ElementwiseOp& op = dtype == float16    ? half
                            : dtype == bfloat16 ? brain
                            : dtype == float32  ? single
                                                : twice;
  return generate(op, shape, dtype, device, options);
}

Tensor normal(const Shape& shape, DType dtype, Device device, Options options) {
  static constexpr ElementwiseOp single("normal_32", trace_normal<float32>, ElementwiseOp::costly);
  static constexpr ElementwiseOp twice("normal_64", trace_normal<float64>, ElementwiseOp::costly);
  const OperationScope scope("normal");
  return generate(dtype == float64 ? twice : single, shape, dtype, device, options);
}

}  // namespace raddle::random
