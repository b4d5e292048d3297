#pragma once

#include "host_testing.h"
#include "kernels/geometry.h"

namespace raddle::kernels {

enum class Order : std::uint8_t { rows, columns, padded_rows, padded_columns, reversed, spaced, repeated };
constexpr int order_count = 7;

inline Index strides_of(Order order, std::int64_t inner_batches, std::int64_t rows, std::int64_t columns) {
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

inline ContractionGeometry product(DType dtype, std::int64_t m, std::int64_t n, std::int64_t k, Order a,
                                   Order b, std::array<std::int64_t, 2> batches = {1, 1}) {
  return {dtype, batches, m, n, k, strides_of(a, batches[1], m, k), strides_of(b, batches[1], k, n)};
}

inline std::vector<double> plain_product(const ContractionGeometry& g, const Input& a, const Input& b) {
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
  return expected;
}

class HostProductTest : public HostKernelTest {
 protected:
  Input left(const ContractionGeometry& g) {
    return {g.dtype, {g.batches[0], g.batches[1], g.m, g.k}, g.a_strides, random_};
  }
  Input right(const ContractionGeometry& g) {
    return {g.dtype, {g.batches[0], g.batches[1], g.k, g.n}, g.b_strides, random_};
  }
  Order any_order() { return static_cast<Order>(between(0, order_count - 1)); }
};

}  // namespace raddle::kernels
