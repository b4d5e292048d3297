#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/host_tile.h"
#include "raddle/settings.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {

/// Runs a test on one instruction set.
class HostKernelTest : public testing::TestWithParam<runtime::InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > runtime::widest_instruction_set()) GTEST_SKIP() << "this instruction set is unavailable";
    runtime::cap_instruction_set(GetParam());
  }
  void TearDown() override {
    runtime::cap_instruction_set(runtime::InstructionSet::avx512);
    set_threads(threads_);
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  DType any_dtype() { return std::array{float32, float16, bfloat16}[between(0, 2)]; }

  std::mt19937 random_{1};

 private:
  int threads_ = threads();
};

inline auto every_instruction_set() {
  using enum runtime::InstructionSet;
  return testing::Values(baseline, avx2, avx512);
}

inline std::string instruction_set_name(const testing::TestParamInfo<runtime::InstructionSet>& test) {
  return std::array{"baseline", "avx2", "avx512"}[test.index];
}

using Index = std::array<std::int64_t, 4>;

/// A strided array of random values. Its gaps hold NaN, and it ends at a page that cannot be read.
class Input {
 public:
  Input(DType dtype, Index sizes, Index strides, std::mt19937& random) : dtype_(dtype), strides_(strides) {
    std::int64_t count = 1;
    for (int axis = 0; axis < 4; ++axis) {
      count += (sizes[axis] - 1) * std::abs(strides[axis]);
      origin_ -= (sizes[axis] - 1) * std::min<std::int64_t>(strides[axis], 0);
    }
    const std::int64_t page = sysconf(_SC_PAGESIZE);
    const std::int64_t readable = round_up(count * size_of(dtype), page);
    void* pages = mmap(nullptr, readable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages_.reset(pages, [=](void* start) { munmap(start, readable + page); });
    std::byte* end = static_cast<std::byte*>(std::memset(pages, 0xff, readable)) + readable;
    mprotect(end, page, PROT_NONE);
    bytes_ = end - count * size_of(dtype);
    values_.resize(count);
    std::uniform_real_distribution<double> uniform(-1, 1);
    fill(sizes, [&](Index) { return uniform(random); });
  }

  template <typename Value>
  void fill(Index sizes, const Value& value) {
    for (std::int64_t row = 0; row < sizes[0] * sizes[1] * sizes[2]; ++row) {
      Index index = {row / sizes[2] / sizes[1], row / sizes[2] % sizes[1], row % sizes[2], 0};
      for (; index[3] < sizes[3]; ++index[3]) set(index, value(index));
    }
  }

  void set(Index index, double value) {
    const std::uint64_t bits = to_bits(value, dtype_);
    std::memcpy(bytes_ + offset(index) * size_of(dtype_), &bits, size_of(dtype_));
    values_[offset(index)] = from_bits(bits, dtype_).as<double>();
  }

  double operator[](Index index) const { return values_[offset(index)]; }
  const void* data() const { return bytes_ + origin_ * size_of(dtype_); }

 private:
  std::int64_t offset(Index index) const {
    return origin_ + index[0] * strides_[0] + index[1] * strides_[1] + index[2] * strides_[2] +
           index[3] * strides_[3];
  }

  DType dtype_;
  Index strides_;
  std::int64_t origin_ = 0;
  std::shared_ptr<void> pages_;
  std::byte* bytes_;
  std::vector<double> values_;
};

/// Runs `kernel(output)` with a direct output between guards, and then with a consumer that checks the tiles.
/// Both must give `expected`, which is `[batches, rows, columns]`.
template <typename Kernel>
void expect_result(const Kernel& kernel, const std::vector<double>& expected, std::int64_t rows,
                   std::int64_t columns, double tolerance) {
  constexpr std::ptrdiff_t guard = 67;
  constexpr float untouched = -12345;
  for (const bool direct : {true, false}) {
    std::vector<float> memory(expected.size() + 2 * guard, untouched);
    float* result = memory.data() + guard;
    std::mutex mutex;
    std::size_t delivered = 0;
    const auto consume = [&](const HostTile& tile) {
      const std::lock_guard lock(mutex);
      ASSERT_TRUE(tile.row + tile.rows <= rows && tile.column + tile.columns <= columns);
      EXPECT_TRUE(tile.column % 16 == 0 && (tile.columns % 16 == 0 || tile.column + tile.columns == columns));
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        std::copy_n(tile.values + row * tile.row_stride, tile.columns,
                    result + (tile.batch * rows + tile.row + row) * columns + tile.column);
      }
      delivered += tile.rows * tile.columns;
    };
    kernel(HostOutput{consume, direct ? result : nullptr});
    ASSERT_EQ(delivered, direct ? 0 : expected.size());
    ASSERT_EQ(std::count(memory.begin(), memory.begin() + guard, untouched), guard);
    ASSERT_EQ(std::count(memory.end() - guard, memory.end(), untouched), guard);
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const double actual = result[index];
      const bool same = actual == expected[index] || (std::isnan(actual) && std::isnan(expected[index]));
      ASSERT_TRUE(same || std::abs(actual - expected[index]) <= tolerance)
          << actual << " is not " << expected[index] << " at " << index
          << (direct ? ", direct" : ", in tiles");
    }
  }
}

}  // namespace raddle::kernels
