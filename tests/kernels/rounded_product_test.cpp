// The integer products against sums in float64, on each instruction set. The Python tests compare them with
// the gguf package; these also reach Arm and the sanitizers.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/quant/packed_layout.h"
#include "raddle/creation.h"
#include "raddle/quant.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

using runtime::InstructionSet;

/// Without this bit in its odd bytes, a block's float16 factors are finite.
constexpr unsigned top_exponent_bit = 0x40;

quant::QuantizedTensor random_blocks(Format format, std::int64_t n, std::int64_t k, std::mt19937& random) {
  const std::int64_t row_bytes = k / info(format).block_codes * info(format).block_bytes;
  std::vector<std::uint8_t> bytes(n * row_bytes);
  for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = random() & ~(at % 2 * top_exponent_bit);
  return quant::from_packed(asarray(bytes, {n, row_bytes}, Device::cpu()), format);
}

/// Rounding leaves these as they are.
Tensor integers_up_to_127(std::int64_t m, std::int64_t k, std::mt19937& random) {
  std::vector<float> values(m * k);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = at % 4 == 0 ? 127 : static_cast<float>(random() % 255) - 127;
  return asarray(values, {m, k}, Device::cpu());
}

double relative_error(const std::vector<double>& actual, const std::vector<double>& expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    error = std::hypot(error, actual[at] - expected[at]);
    norm = std::hypot(norm, expected[at]);
  }
  return error / norm;
}

TEST(RoundedProducts, AreExactForInputsThatNeedNoRounding) {
  std::mt19937 random(0);
  for (const Format format : {Format::q8_0, Format::q5_0, Format::q4_0, Format::q4_k, Format::q6_k}) {
    const std::int64_t k = info(format).block_codes == 32 ? 608 : 768;
    const quant::QuantizedTensor weight = random_blocks(format, 19, k, random);
    const std::vector<float> values = quant::dequantize(weight).to_vector<float>();
    for (const std::int64_t m : {4, 35}) {
      const Tensor x = integers_up_to_127(m, k, random);
      const std::vector<double> rows = x.to_vector<double>();
      std::vector<double> expected;
      for (auto row = rows.begin(); row != rows.end(); row += k) {
        for (auto line = values.begin(); line != values.end(); line += k)
          expected.push_back(std::inner_product(row, row + k, line, 0.0));
      }
      for (const auto set : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
        runtime::cap_instruction_set(set);
        const Tensor result = nn::linear(x, weight, {}, {.allow_rounding = true});
        EXPECT_LT(relative_error(result.to_vector<double>(), expected), 1e-5)
            << info(format).name << ", " << m << " rows, set " << static_cast<int>(set);
      }
    }
  }
}

}  // namespace
}  // namespace raddle::kernels
