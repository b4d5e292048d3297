#include "kernels/contraction/host_gemm.h"

#include <limits>

#include "host_testing.h"

namespace raddle::kernels {
namespace {

enum class Order : std::uint8_t { rows, columns, padded_rows, padded_columns, reversed, spaced, repeated };
constexpr int order_count = 7;

Index strides_of(Order order, std::int64_t inner_batches, std::int64_t rows, std::int64_t columns) {
  const auto batched = [&](std::int64_t size, std::int64_t row, std::int64_t column) {
    return Index{inner_batches * size, size, row, column};
  };
  switch (order) {
    case Order::rows: return batched(rows * columns, columns, 1);
    case Order::columns: return batched(rows * columns, 1, rows);
    case Order::padded_rows: return batched(rows * (columns + 3) + 1, columns + 3, 1);
    case Order::padded_columns: return batched((rows + 5) * columns, 1, rows + 5);
    case Order::reversed: return batched(-rows * columns, -columns, 1);
    case Order::spaced: return batched(2 * rows * columns, 2 * columns, -2);
    default: return {0, columns, 0, 1};
  }
}

ContractionGeometry product(DType dtype, std::int64_t m, std::int64_t n, std::int64_t k, Order a, Order b,
                            std::array<std::int64_t, 2> batches = {1, 1}) {
  return {dtype, batches, m, n, k, strides_of(a, batches[1], m, k), strides_of(b, batches[1], k, n)};
}

class HostGemm : public HostKernelTest {
 protected:
  Input left(const ContractionGeometry& g) {
    return {g.dtype, {g.batches[0], g.batches[1], g.m, g.k}, g.a_strides, random_};
  }
  Input right(const ContractionGeometry& g) {
    return {g.dtype, {g.batches[0], g.batches[1], g.k, g.n}, g.b_strides, random_};
  }
  Order any_order() { return static_cast<Order>(between(0, order_count - 1)); }

  void check(const ContractionGeometry& g, int blockings = 1) { check(g, left(g), right(g), blockings); }

  static void check(const ContractionGeometry& g, const Input& a, const Input& b, int blockings = 1) {
    std::vector<double> expected;
    for (std::int64_t batch = 0; batch < g.batches[0] * g.batches[1]; ++batch) {
      const std::int64_t outer = batch / g.batches[1];
      const std::int64_t inner = batch % g.batches[1];
      for (std::int64_t cell = 0; cell < g.m * g.n; ++cell) {
        double sum = 0;
        for (std::int64_t step = 0; step < g.k; ++step) {
          sum += a[{outer, inner, cell / g.n, step}] * b[{outer, inner, step, cell % g.n}];
        }
        expected.push_back(sum);
      }
    }
    for (const int count : {1, 6}) {
      set_threads(count);
      for (int blocking = 0; blocking < blockings; ++blocking) {
        SCOPED_TRACE(testing::Message()
                     << name_of(g.dtype) << " " << g.m << " x " << g.n << " x " << g.k << " "
                     << testing::PrintToString(std::tie(g.batches, g.a_strides, g.b_strides)) << " threads "
                     << count << " blocking " << blocking);
        expect_result([&](const HostOutput& output) { host_gemm(g, a.data(), b.data(), output, blocking); },
                      expected, g.m, g.n, 1e-7 * static_cast<double>(g.k + 4));
      }
    }
  }
};

TEST_P(HostGemm, EveryEdgeOfTheRegisterBlock) {
  for (std::int64_t m = 1; m <= 14; ++m) {
    for (const std::int64_t n : {1, 3, 4, 8, 15, 16, 17, 32, 33, 48, 63, 64, 65}) {
      check(product(float32, m, n, 5, Order::rows, Order::rows));
    }
  }
}

TEST_P(HostGemm, RandomSizesStridesAndBatches) {
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const auto size = [&] { return between(1, std::array{2, 18, 70}[between(0, 2)]); };
    const Index sizes = {size(), size(), size(), 0};
    const std::array orders = {any_order(), any_order()};
    check(product(any_dtype(), sizes[0], sizes[1], sizes[2], orders[0], orders[1],
                  {trial % 2 + 1, trial % 3 + 1}));
  }
}

TEST_P(HostGemm, SkinnyInBothLayoutsAndOnBothSides) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    for (const Order order : {Order::padded_rows, Order::columns}) {
      for (const std::int64_t few : {1, 7}) {
        check(product(dtype, few, 531, 203, Order::rows, order));
        check(product(dtype, 275, few, 301, order, Order::rows));
      }
    }
  }
  check(product(float32, 16, 1100, 130, Order::spaced, Order::rows));
  check(product(float32, 15, 1100, 130, Order::columns, Order::columns));
}

TEST_P(HostGemm, DeepAndNarrowSplitsTheDepth) {
  check(product(float32, 1, 1, 100003, Order::rows, Order::rows));
  check(product(bfloat16, 2, 5, 20011, Order::rows, Order::columns, {1, 2}));
  check(product(float16, 3, 19, 9001, Order::rows, Order::rows));
}

TEST_P(HostGemm, SeveralBlocksOnEachAxisWithEveryBlocking) {
  const int blockings = host_gemm_blockings(product(float32, 2048, 2048, 2048, Order::rows, Order::rows));
  ASSERT_GT(blockings, 1);
  check(product(float32, 101, 131, 1031, Order::rows, Order::rows), blockings);
  check(product(bfloat16, 19, 1101, 530, Order::rows, Order::columns), blockings);
  check(product(float16, 1601, 70, 33, Order::columns, Order::rows), blockings);
  check(product(float32, 50, 2100, 20, Order::reversed, Order::padded_rows), blockings);
}

TEST_P(HostGemm, BatchesThatShareWeights) {
  for (const std::int64_t m : {1, 5, 50}) {
    for (const Order order : {Order::rows, Order::padded_rows}) {
      ContractionGeometry geometry = product(float32, m, 83, 71, order, Order::columns, {2, 3});
      geometry.b_strides[0] = geometry.b_strides[1] = 0;
      check(geometry);
    }
  }
  check(product(float32, 4, 4, 4, Order::rows, Order::rows, {40, 50}));
}

TEST_P(HostGemm, SpecialValuesStayInTheirRowsAndColumns) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    for (const Order order : {Order::rows, Order::columns}) {
      for (const std::int64_t m : {2, 21}) {
        const ContractionGeometry geometry = product(dtype, m, 230, 37, Order::rows, order);
        Input a = left(geometry);
        Input b = right(geometry);
        a.set({0, 0, 1, 36}, std::numeric_limits<double>::infinity());
        b.set({0, 0, 36, 3}, -0x1p-24);
        b.set({0, 0, 0, 229}, std::numeric_limits<double>::quiet_NaN());
        b.set({0, 0, 35, 7}, -std::numeric_limits<double>::infinity());
        check(geometry, a, b);
      }
    }
  }
}

TEST_P(HostGemm, RepeatsBitForBit) {
  set_threads(6);
  for (const std::int64_t m : {1, 60}) {
    const ContractionGeometry geometry = product(float32, m, 100, 4000, Order::rows, Order::rows);
    const Input a = left(geometry);
    const Input b = right(geometry);
    const auto run = [&] {
      std::vector<float> result(m * geometry.n);
      host_gemm(geometry, a.data(), b.data(), {[](const HostTile&) {}, result.data()}, 0);
      return result;
    };
    const std::vector<float> first = run();
    for (int repeat = 0; repeat < 10; ++repeat) ASSERT_EQ(run(), first);
  }
}

TEST_P(HostGemm, OnlyLargeProductsAreTuned) {
  EXPECT_EQ(host_gemm_blockings(product(float32, 1, 49152, 4096, Order::rows, Order::columns)), 1);
  EXPECT_EQ(host_gemm_blockings(product(float32, 64, 64, 64, Order::rows, Order::rows)), 1);
}

INSTANTIATE_TEST_SUITE_P(On, HostGemm, every_instruction_set(), instruction_set_name);

}  // namespace
}  // namespace raddle::kernels
