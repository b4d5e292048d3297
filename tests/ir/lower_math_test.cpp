#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/arithmetic.h"
#include "runtime/host_compilers.h"

namespace raddle::ir {
namespace {

struct Function {
  Op op;
  double (*reference)(double);
  double max_ulp;
};

constexpr std::array<Function, 9> functions = {{{Op::exp, std::exp, 2},
                                                {Op::exp2, std::exp2, 2},
                                                {Op::expm1, std::expm1, 3},
                                                {Op::log, std::log, 2},
                                                {Op::log1p, std::log1p, 2},
                                                {Op::sin, std::sin, 1},
                                                {Op::cos, std::cos, 1},
                                                {Op::tanh, std::tanh, 4},
                                                {Op::erf, std::erf, 3}}};

/// Bit patterns from the whole range, a dense sweep of where the functions bend, and the edges.
std::vector<float> sample_inputs() {
  std::vector<float> inputs;
  for (std::uint64_t bits = 0; bits >> 32 == 0; bits += 30011)
    inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  for (int i = -40000; i < 40000; ++i) inputs.push_back(static_cast<float>(i) * 1.1e-4F);
  for (int i = 1; i < 20000; ++i) inputs.push_back(static_cast<float>(i * 37 * std::numbers::pi / 2));
  using Limits = std::numeric_limits<float>;
  for (const float edge : {0.0F, 1.0F, 88.72283F, 88.72284F, 103.9F, 127.99999F, 128.0F, 149.0F, 0x1p24F,
                           Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
    inputs.insert(inputs.end(), {edge, -edge, std::nextafter(edge, 0.0F), -std::nextafter(edge, 0.0F)});
  }
  return inputs;
}

double error_in_ulp(float got, double exact) {
  constexpr double wrong = std::numeric_limits<double>::infinity();
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got) ? 0 : wrong;
  if (std::signbit(got) != std::signbit(exact)) return wrong;
  if (std::isinf(rounded) || exact == 0) return got == rounded ? 0 : wrong;
  return std::abs(got - exact) / std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
}

Kernel map_kernel(Op op, DType dtype, int lanes) {
  Builder builder("map");
  const Array array = builder.global(0, dtype);
  const Value at = builder.group_id(int32) * lanes;
  array.store(at, apply(op, {array.load(at, lanes)}));
  return builder.take();
}

class LoweredMath : public runtime::HostCompilerTest {
 protected:
  std::vector<float> map(Op op, std::vector<float> values) const {
    const int lanes = compiler->vector_lanes();
    const std::int64_t count = std::ssize(values);
    values.resize(round_up(count, lanes));
    run(map_kernel(op, float32, lanes), {buffer_of(values)}, ceil_div(count, lanes));
    values.resize(count);
    return values;
  }
};

TEST_P(LoweredMath, StaysCloseToTheCLibraryInFloat64) {
  const std::vector<float> inputs = sample_inputs();
  for (const Function& function : functions) {
    const std::vector<float> results = map(function.op, inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_LE(error_in_ulp(results[i], function.reference(inputs[i])), function.max_ulp)
          << text("{}({}) gave {}", info(function.op).name, inputs[i], results[i]);
    }
  }
}

TEST_P(LoweredMath, IsExactWhereCallersCountOnIt) {
  EXPECT_EQ(map(Op::exp, {0, -1e30F}), (std::vector<float>{1, 0}));
  EXPECT_EQ(map(Op::exp2, {-3, 0, 10}), (std::vector<float>{0.125, 1, 1024}));
  EXPECT_EQ(map(Op::expm1, {-100}), (std::vector<float>{-1}));
  EXPECT_EQ(map(Op::cos, {0}), (std::vector<float>{1}));
  EXPECT_EQ(map(Op::tanh, {-20, 100}), (std::vector<float>{-1, 1}));
  EXPECT_EQ(map(Op::erf, {-5, 100}), (std::vector<float>{-1, 1}));
}

INSTANTIATE_TEST_SUITE_P(Compilers, LoweredMath, testing::ValuesIn(runtime::compiler_choices()),
                         testing::PrintToStringParamName());

TEST(LowerMath, ExpandsFloat32Alone) {
  for (const Function& function : functions) {
    const Kernel lowered = lower_math(map_kernel(function.op, float32, 8));
    verify(lowered);
    for (const Instruction& instruction : lowered.body) {
      EXPECT_FALSE(info(instruction.op).form == Form::math && instruction.type.dtype == float32);
    }
    EXPECT_EQ(count_of(lower_math(map_kernel(function.op, float64, 8)), function.op), 1);
  }
}

}  // namespace
}  // namespace raddle::ir
