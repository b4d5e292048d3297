#include "core/numbers.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "raddle/error.h"

namespace raddle {
namespace {

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

TEST(Promotion, GivesTheSmallestIntegerThatHoldsBoth) {
  const auto holds = [](DType outer, DType inner) {
    return lowest_of(outer).as<double>() <= lowest_of(inner).as<double>() &&
           highest_of(outer).as<double>() >= highest_of(inner).as<double>();
  };
  const auto by_size = {uint8, int8, uint16, int16, uint32, int32, uint64, int64};
  for (const DType a : by_size) {
    for (const DType b : by_size) {
      const DType* both = by_size.begin();
      while (both != by_size.end() && !(holds(*both, a) && holds(*both, b))) ++both;
      if (both == by_size.end()) {
        EXPECT_THROW(result_type(a, b), TypeError);
      } else {
        EXPECT_EQ(result_type(a, b), *both) << name_of(a) << " " << name_of(b);
      }
    }
  }
}

TEST(Promotion, LetsFloatsWinAndBoolLose) {
  EXPECT_EQ(result_type(float16, bfloat16), float32);
  EXPECT_EQ(result_type(int64, float16), float16);
  EXPECT_EQ(result_type(bfloat16, float64), float64);
  for (const DTypeInfo& info : dtype_table) {
    EXPECT_EQ(result_type(bool_, info.dtype), info.dtype);
    EXPECT_EQ(result_type(info.dtype, float32), result_type(float32, info.dtype));
    EXPECT_EQ(dtype_from_name(info.name), info.dtype);
  }
  EXPECT_THROW(dtype_from_name("float33"), TypeError);
}

TEST(Bits, EveryNarrowFloatRoundTripsAndTiesGoToEven) {
  for (const auto& [dtype, infinity] : {std::pair(float16, 0x7c00U), std::pair(bfloat16, 0x7f80U)}) {
    for (std::uint64_t bits = 0; bits < 0x10000; ++bits) {
      const auto value = from_bits(bits, dtype).as<double>();
      const std::uint64_t magnitude = bits & 0x7fff;
      ASSERT_EQ(std::isnan(value), magnitude > infinity) << bits;
      ASSERT_TRUE(std::isnan(value) ? (to_bits(value, dtype) & 0x7fff) > infinity
                                    : to_bits(value, dtype) == bits)
          << bits;
      if (magnitude + 1 >= infinity) continue;
      const auto tie = static_cast<float>((value + from_bits(bits + 1, dtype).as<double>()) / 2);
      ASSERT_EQ(to_bits(tie, dtype), bits + bits % 2) << bits;
      ASSERT_EQ(to_bits(std::nextafter(tie, 0.0F), dtype), bits) << bits;
      ASSERT_EQ(to_bits(std::nextafter(tie, tie * INFINITY), dtype), bits + 1) << bits;
    }
  }
}

TEST(Bits, MatchTheStandardsLandmarks) {
  EXPECT_EQ(to_bits(1.0, float16), 0x3c00);
  EXPECT_EQ(to_bits(0x1p-24, float16), 1);
  EXPECT_EQ(to_bits(65519.0, float16), 0x7bff);
  EXPECT_EQ(to_bits(-65520.0, float16), 0xfc00);
  EXPECT_EQ(to_bits(-2, bfloat16), 0xc000);
  EXPECT_EQ(to_bits(std::numeric_limits<float>::max(), bfloat16), 0x7f80);
}

TEST(Bits, IntegersWrapAndFloatsSaturate) {
  EXPECT_EQ(from_bits(to_bits(200, int8), int8).as<int>(), -56);
  EXPECT_EQ(from_bits(to_bits(200.0, int8), int8).as<int>(), 127);
  EXPECT_EQ(from_bits(to_bits(-2.9, int64), int64).as<int>(), -2);
  EXPECT_EQ(to_bits(-1.0, uint32), 0);
  EXPECT_EQ(to_bits(0x1p63, int64), largest);
  EXPECT_EQ(to_bits(0x1p63, uint64), std::uint64_t{1} << 63);
  EXPECT_EQ(to_bits(NAN, int32), 0);
  EXPECT_EQ(to_bits(NAN, bool_), 1);
}

TEST(Arithmetic, ReportsOverflow) {
  EXPECT_EQ(checked_multiply(largest / 2, 2), largest - 1);
  EXPECT_EQ(checked_multiply(largest / 2 + 1, 2), std::nullopt);
  EXPECT_EQ(checked_add(largest - 1, 1), largest);
  EXPECT_EQ(checked_add(largest, 1), std::nullopt);
}

}  // namespace
}  // namespace raddle
