#include "kernels/contraction/host_gemm.h"

#include <limits>

#include "host_product_testing.h"

namespace raddle::kernels {
namespace {

class HostGemm : public HostProductTest {
 protected:
  void check(const ContractionGeometry& g, int blockings = 1) { check(g, left(g), right(g), blockings); }

  static void check(const ContractionGeometry& g, const Input& a, const Input& b, int blockings = 1) {
    const std::vector<double> expected = plain_product(g, a, b);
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

TEST_P(HostGemm, Float64) {
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    set_threads(static_cast<int>(between(1, 6)));
    Index sizes = {between(1, 50), between(1, 50), between(1, 20), 0};
    if (trial % 4 == 0) sizes[trial % 3] += 800;
    const std::array orders = {any_order(), any_order()};
    ContractionGeometry g =
        product(float64, sizes[0], sizes[1], sizes[2], orders[0], orders[1], {1, between(1, 3)});
    if (trial % 2 == 1) g.b_strides[1] = 0;
    const Input a = left(g);
    const Input b = right(g);
    const std::vector<double> expected = plain_product(g, a, b);
    std::vector<double> result(expected.size());
    const auto consume = [&](const HostTile& tile) {
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        std::copy_n(reinterpret_cast<const double*>(tile.values) + row * tile.row_stride, tile.columns,
                    &result[(tile.batch * g.m + tile.row + row) * g.n + tile.column]);
      }
    };
    host_gemm(g, a.data(), b.data(), {consume}, 0);
    for (std::size_t index = 0; index < result.size(); ++index)
      ASSERT_NEAR(result[index], expected[index], 1e-15 * static_cast<double>(g.k)) << "trial " << trial;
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
